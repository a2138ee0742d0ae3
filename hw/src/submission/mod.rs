//! Takes batches to the kernel driver, and finds out when they have run.

mod budget;
mod copy_engine;
mod fence;
mod state;
mod stream;
mod submit_thread;
mod timeline;

pub use copy_engine::{CopyEngine, Direction, create_address_space};
pub use fence::{Fence, FenceRef, Progress};
pub use stream::{Recorder, Stream};
