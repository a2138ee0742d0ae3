//! What the end-to-end tests share: a way to run a test's body under `niobe run`, and a small OpenCL client.
//!
//! The client reaches the driver as an application does, through the system's ICD loader. It panics on any error that
//! a test did not ask to see.

mod child;
mod client;
pub mod i915;
mod igc;
mod observe;
pub mod programs;
mod run;
pub mod suite;
pub mod trials;
pub mod unstable;

pub use child::input;
pub use client::*;
pub use igc::Igc;
pub use observe::*;
pub use run::{Driver, Outcome, Run, built, run, run_both_ways};

/// All that a test module needs: `use niobe_tests::prelude::*`.
pub mod prelude {
    pub use std::ffi::c_void;
    pub use std::ptr::{null, null_mut};
    pub use std::time::Duration;

    pub use cl3::ext::*;
    pub use niobe_probe::{Counter, statistics};

    pub use crate::*;
}
