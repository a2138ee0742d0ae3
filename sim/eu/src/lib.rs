//! The software GPU's execution units: an interpreter for Intel GPU machine code.
//!
//! A launch is spread over the host's cores (`dispatch`). Each core runs a few work-groups at a time (`wave`), and
//! the hardware threads among them that are at the same instruction run it together. Code is decoded once (`code`) and
//! lowered (`lower`) to specialised operations on sixteen lanes (`step`, `message`).
//!
//! Every instruction takes effect at once and in order: there are no caches, pipelines or scoreboards. An access
//! outside the listed objects, or anything that is not modelled, stops the launch with a [`Fault`].

#![expect(
    clippy::needless_range_loop,
    reason = "loops over lane numbers are the form that the compiler vectorises"
)]

mod arithmetic;
mod code;
mod dispatch;
#[cfg(test)]
mod equivalence;
mod fault;
mod launch;
mod lower;
mod matrix;
mod memory;
mod message;
mod payload;
mod registers;
mod step;
mod thread;
mod wave;

pub use dispatch::ExecutionUnits;
pub use fault::{Cause, Fault, Finding, Mistake, Site};
pub use launch::{
    Access, Bases, Binding, Checks, Counters, Descriptor, Launch, LocalIds, Path, Report, Scratch, ThreadData, Walker,
};
pub use memory::{AddressSpace, Mapping};
pub use niobe_isa::Isa;
