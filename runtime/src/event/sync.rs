//! The primitives under the state machine and the wake-ups. In unit tests they are `shuttle`'s, which explores the
//! orders in which threads can run.

#[cfg(not(test))]
pub use std::sync as standard;

#[cfg(not(test))]
pub use niobe_host::{Mutex, MutexGuard};
#[cfg(test)]
pub use shuttle::sync::{self as standard, Mutex, MutexGuard};

#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    cfg_select! {
        test => mutex.lock().unwrap(),
        _ => mutex.lock(),
    }
}
