//! A software i915 and GPU, preloaded under any OpenCL driver.
//!
//! A call passes through these modules in order:
//!
//! - [`preload`] takes over libc's calls on `/dev/dri`.
//! - [`i915`] answers the ioctls, with the objects of [`memory`].
//! - [`engine`] schedules the batches and runs their commands; walkers go on to `niobe-eu`.
//! - [`strict`] watches each command and walker for what would break on silicon.
//!
//! Whatever is not modelled ends the process with a message ([`report`]); nothing is guessed. All state belongs to
//! one [`process::Process`], which a forked child abandons. The locks are `std`'s, which share nothing between them
//! that a fork could catch half-changed.

mod engine;
mod faults;
mod i915;
mod memory;
mod preload;
mod probe;
mod process;
mod report;
mod settings;
mod statistics;
mod strict;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. A panic in this library ends the process, so poison has nothing to say.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
