//! Events, queues, held commands and the async events handler. Commands are known here only as a trait.

pub(crate) mod callbacks;
mod command;
mod dispatch;
mod event;
mod event_count;
pub(crate) mod handler;
mod held;
mod lifecycle;
#[cfg(test)]
mod model_tests;
mod profile;
mod queue;
mod status;
#[cfg_attr(test, path = "sync_model.rs")]
mod sync;
mod trace;
mod tracker;

pub(crate) use command::Keeping;
pub use command::{BoxedCommand, Command, EnqueueOptions, Executor, Marker, OnCpu};
pub use event::{Callback, Event};
pub use profile::Times;
pub(crate) use queue::Admitted;
pub use queue::{Properties, Queue};
pub use status::{Status, Trigger};
