//! Lets threads sleep until something may have changed. A notification makes no system call unless one sleeps.

use std::sync::PoisonError;
use std::time::Duration;

use super::sync::standard::atomic::{AtomicU32, Ordering};
use super::sync::standard::{Condvar, Mutex};

/// A sleeper takes a key, checks its condition, and only then waits. A notification in between is not lost.
///
/// The condition variable is the standard one. `parking_lot`'s keeps its sleepers in a global table, where a forked
/// child would find those of its parent.
#[derive(Default)]
pub struct EventCount {
    notifications: AtomicU32,
    sleepers: AtomicU32,
    lock: Mutex<()>,
    wake: Condvar,
}

impl EventCount {
    pub fn key(&self) -> u32 {
        self.notifications.load(Ordering::SeqCst)
    }

    pub fn notify_all(&self) {
        self.notifications.fetch_add(1, Ordering::SeqCst);
        if self.sleepers.load(Ordering::SeqCst) > 0 && self.sleepers.swap(0, Ordering::SeqCst) > 0 {
            drop(self.lock.lock());
            self.wake.notify_all();
        }
    }

    /// Sleeps until there has been a notification since `key` was taken, or `timeout` has passed. It may wake early.
    pub fn wait(&self, key: u32, timeout: Option<Duration>) {
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.sleepers.fetch_add(1, Ordering::SeqCst);
        match timeout {
            _ if self.key() != key => {}
            Some(timeout) => drop(self.wake.wait_timeout(guard, timeout)),
            None => drop(self.wake.wait(guard)),
        }
    }
}
