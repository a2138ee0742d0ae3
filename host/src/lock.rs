//! The driver's lock.
//!
//! An atomic read-modify-write costs about as much as all the rest of a short call, so this lock takes one to lock and
//! none to unlock, where the standard one takes two. A panic does not poison it, since the application goes on calling
//! after an entry point has caught one. Unlike `parking_lot`'s it has no global table that a fork could leave locked.

use std::sync::atomic::{AtomicU32, Ordering, compiler_fence};
use std::{hint, ptr};

use crate::is_single_threaded;

/// A lock around a value.
pub type Mutex<T> = lock_api::Mutex<RawLock, T>;

/// Holds a [`Mutex`].
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawLock, T>;

const FREE: u32 = 0;
const TAKEN: u32 = 1;
const SPINS: u32 = 200;
/// No fence lies between an unlock and its look for sleepers, so it can miss one that arrives in those nanoseconds.
/// That one wakes by itself after this long.
const LONGEST_SLEEP: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 2_000_000,
};

/// The lock itself.
#[derive(Debug)]
pub struct RawLock {
    state: AtomicU32,
    /// Not 0 if a thread may be asleep.
    contended: AtomicU32,
}

// SAFETY: the lock is taken only by changing `state` from free to taken, atomically unless no other thread exists. That
// acquires what the last unlock released.
unsafe impl lock_api::RawMutex for RawLock {
    const INIT: Self = Self {
        state: AtomicU32::new(FREE),
        contended: AtomicU32::new(0),
    };

    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.wait();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        if !is_single_threaded() {
            return self.state.swap(TAKEN, Ordering::Acquire) == FREE;
        }
        let was_free = self.state.load(Ordering::Acquire) == FREE;
        self.state.store(TAKEN, Ordering::Relaxed);
        was_free
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.state.store(FREE, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
        if self.contended.load(Ordering::Relaxed) != 0 {
            self.wake();
        }
    }
}

impl RawLock {
    #[cold]
    fn wait(&self) {
        let take = || self.state.load(Ordering::Relaxed) == FREE && self.state.swap(TAKEN, Ordering::Acquire) == FREE;
        if (0..SPINS).inspect(|_| hint::spin_loop()).any(|_| take()) {
            return;
        }
        // A thread that has slept leaves the mark set, since others may still be asleep.
        loop {
            self.contended.store(1, Ordering::SeqCst);
            if take() {
                return;
            }
            self.futex(libc::FUTEX_WAIT, TAKEN, &LONGEST_SLEEP);
        }
    }

    #[cold]
    fn wake(&self) {
        self.contended.store(0, Ordering::SeqCst);
        self.futex(libc::FUTEX_WAKE, 1, ptr::null());
    }

    fn futex(&self, operation: i32, value: u32, timeout: *const libc::timespec) {
        // SAFETY: the kernel reads the word, and the timeout if there is one.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.state.as_ptr(),
                operation | libc::FUTEX_PRIVATE_FLAG,
                value,
                timeout,
            )
        };
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn one_thread_holds_the_lock_at_a_time() {
        let count = Mutex::new(0);
        let add = || {
            for round in 0..20_000 {
                let mut count = count.lock();
                let seen = *count;
                if round % 500 == 0 {
                    thread::yield_now();
                }
                *count = seen + 1;
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(add)));
        assert_eq!(*count.lock(), 80_000);
    }
}
