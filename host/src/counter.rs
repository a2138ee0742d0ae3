//! A count that is atomic only once the process has a second thread.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::is_single_threaded;

/// A reference count. Each change acquires and releases.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    /// Its value.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    /// Sets it while no other thread can change it.
    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Release);
    }

    /// Adds `change`, and returns the new value.
    #[inline]
    pub fn add(&self, change: i64) -> u64 {
        if !is_single_threaded() {
            return self
                .0
                .fetch_add(change as u64, Ordering::AcqRel)
                .wrapping_add_signed(change);
        }
        let value = self.get().wrapping_add_signed(change);
        self.set(value);
        value
    }

    /// Sets it to what `next` makes of it, unless that is nothing, and returns the old value.
    #[inline]
    pub fn update(&self, next: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        if !is_single_threaded() {
            return self.0.fetch_update(Ordering::AcqRel, Ordering::Acquire, next).ok();
        }
        let old = self.get();
        self.set(next(old)?);
        Some(old)
    }
}
