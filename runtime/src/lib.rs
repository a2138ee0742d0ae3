//! OpenCL's objects and their rules, in safe Rust.
//!
//! The modules are layers, each using only those after it: `interop`, `commands`, `builtin`, `kernel`, `program`,
//! `sampler`, `memory`, `scheduling`, `context`, `device` and `error`.
//!
//! None of the application's code runs under a lock. Dropping an object can run its destructor callbacks, so none is
//! dropped under one either. [`niobe_host::rank`] has the order of the locks.
//!
//! Here and in `hw`, `inline(always)` marks the functions on the path of an enqueue that take or return structs. In
//! profiles of the benchmarks, those copies stalled on store forwarding.

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod builtin;
pub mod commands;
pub mod context;
pub mod device;
pub mod interop;
pub mod kernel;
pub mod memory;
pub mod program;
pub mod sampler;
pub mod scheduling;

pub use commands::CommandBuffer;
pub use context::Context;
pub use device::{Device, Platform};
pub use error::{Error, Result};
pub use kernel::Kernel;
pub use memory::Mem;
pub use niobe_handles::Ref;
pub use niobe_hw::Span;
pub use program::Program;
pub use sampler::Sampler;
pub use scheduling::{Event, Queue};
