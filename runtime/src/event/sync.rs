//! The primitives under the state machine and the wake-ups. In unit tests they are `shuttle`'s, which explores the
//! orders in which threads can run.

#[cfg(not(test))]
pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};

#[cfg(test)]
pub use shuttle::sync::{Condvar, Mutex, MutexGuard, atomic};

/// Locks `mutex`, whether or not a panic has poisoned it.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
