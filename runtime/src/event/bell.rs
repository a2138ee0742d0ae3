//! Lets threads sleep until something may have changed. Ringing costs no system call unless one does.

use std::sync::PoisonError;
use std::time::Duration;

use super::sync::standard::atomic::{AtomicU32, Ordering};
use super::sync::standard::{Condvar, Mutex};

/// A sleeper takes a ticket, checks its condition, and only then sleeps; a ring in between is not lost.
#[derive(Default)]
pub struct Bell {
    rings: AtomicU32,
    sleepers: AtomicU32,
    lock: Mutex<()>,
    wake: Condvar,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Ticket(u32);

impl Bell {
    #[inline]
    pub fn ticket(&self) -> Ticket {
        Ticket(self.rings.load(Ordering::SeqCst))
    }

    #[inline]
    pub fn ring(&self) {
        self.rings.fetch_add(1, Ordering::SeqCst);
        if self.sleepers.load(Ordering::SeqCst) > 0 && self.sleepers.swap(0, Ordering::SeqCst) > 0 {
            drop(self.lock.lock());
            self.wake.notify_all();
        }
    }

    /// Sleeps until the bell has rung since `ticket` was taken, or `timeout` has passed. It may also wake early.
    pub fn sleep(&self, ticket: Ticket, timeout: Option<Duration>) {
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.sleepers.fetch_add(1, Ordering::SeqCst);
        match timeout {
            _ if self.ticket() != ticket => {}
            Some(timeout) => drop(
                self.wake
                    .wait_timeout(guard, timeout)
                    .unwrap_or_else(PoisonError::into_inner),
            ),
            None => drop(self.wake.wait(guard).unwrap_or_else(PoisonError::into_inner)),
        }
    }
}
