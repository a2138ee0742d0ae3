//! OpenCL's objects and their rules, in safe Rust.
//!
//! Locks are taken in this order: kernel, queue, then one of event, job or stream. None of the application's code runs
//! under a lock, and since dropping an object can run its destructor callbacks, none is dropped under one either.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

pub mod builtin;
mod command_buffer;
pub mod context;
pub mod device;
pub mod event;
pub mod image;
pub mod kernel;
pub mod memory;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod transfer;

pub use command_buffer::CommandBuffer;
pub use context::Context;
pub use device::{Device, Platform};
pub use error::{Error, Result};
pub use event::Event;
pub use kernel::Kernel;
pub use memory::Mem;
pub use niobe_handles::Ref;
pub use niobe_hw::{Span, VaDisplay};
pub use program::Program;
pub use queue::Queue;
pub use sampler::Sampler;
