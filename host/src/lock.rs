//! `parking_lot`'s mutex, with a [rank](crate::rank) and made safe for forked children.
//!
//! `parking_lot` queues waiting threads in a global table with locks of its own. A fork can copy one of those while it
//! is held, and then a thread of the child that has to wait never wakes. So in a forked child a thread first takes a
//! standard mutex, which needs no table, and never finds the inner one contended.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{self, PoisonError, TryLockError};

use crate::Epoch;
use crate::rank::{self, Held, Rank};

/// A lock of rank `R` around a value. A panic does not poison it.
#[derive(Debug)]
pub struct Mutex<T, R = rank::Leaf> {
    inner: parking_lot::Mutex<T>,
    after_fork: sync::Mutex<()>,
    rank: PhantomData<R>,
}

/// Holds a [`Mutex`]. The fields drop in order.
#[derive(Debug)]
pub struct MutexGuard<'a, T> {
    inner: parking_lot::MutexGuard<'a, T>,
    _after_fork: Option<sync::MutexGuard<'a, ()>>,
    _held: Held,
}

impl<T, R: Rank> Mutex<T, R> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self {
            inner: parking_lot::Mutex::new(value),
            after_fork: sync::Mutex::new(()),
            rank: PhantomData,
        }
    }

    /// Waits for the lock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        rank::assert_none_from(R::BIT, type_name::<Self>());
        let after_fork = Epoch::is_child().then(|| self.lock_in_child());
        MutexGuard {
            inner: self.inner.lock(),
            _after_fork: after_fork,
            _held: Held::new(R::BIT),
        }
    }

    #[cold]
    fn lock_in_child(&self) -> sync::MutexGuard<'_, ()> {
        self.after_fork.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the lock if it is free. That cannot deadlock, so the order does not apply.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let after_fork = match Epoch::is_child().then(|| self.after_fork.try_lock()).transpose() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(MutexGuard {
            inner: self.inner.try_lock()?,
            _after_fork: after_fork,
            _held: Held::new(R::BIT),
        })
    }

    /// The value, to which nobody else has access.
    #[inline]
    pub fn get_mut(&mut self) -> &mut T {
        self.inner.get_mut()
    }
}

impl<T: Default, R: Rank> Default for Mutex<T, R> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "under a lock of rank Stream")]
    fn a_lock_cannot_be_taken_under_an_inner_one() {
        let (outer, inner) = (Mutex::<(), rank::Queue>::new(()), Mutex::<(), rank::Stream>::new(()));
        drop((outer.lock(), inner.lock()));
        let _inner = inner.lock();
        drop(outer.lock());
    }

    /// Without `after_fork` the child hangs until the alarm ends it.
    #[test]
    fn a_child_can_wait_for_a_lock_whose_wait_queue_was_locked_at_the_fork() {
        let (mutex, barrier) = (Mutex::<u32>::new(0), Barrier::new(2));
        Epoch::watch();
        // SAFETY: only the address is used.
        let key = std::ptr::from_ref(unsafe { mutex.inner.raw() }).addr();
        let hold_wait_queue = |_| {
            barrier.wait();
            barrier.wait();
            parking_lot_core::DEFAULT_UNPARK_TOKEN
        };
        let child = thread::scope(|scope| {
            // SAFETY: no thread is parked on the key, and the callback does not use `parking_lot`.
            scope.spawn(|| unsafe { parking_lot_core::unpark_one(key, hold_wait_queue) });
            barrier.wait();
            // SAFETY: the child uses only this mutex and threads of its own, and leaves through `_exit`.
            let child = unsafe { libc::fork() };
            if child == 0 {
                // SAFETY: the call has no precondition.
                unsafe { libc::alarm(60) };
                thread::scope(|scope| {
                    let _guard = mutex.lock();
                    scope.spawn(|| *mutex.lock() = 7);
                    thread::sleep(Duration::from_millis(100));
                });
                // SAFETY: as above.
                unsafe { libc::_exit(*mutex.lock() as i32) };
            }
            barrier.wait();
            child
        });
        let mut status = 0;
        // SAFETY: `status` is a place for an int.
        unsafe { libc::waitpid(child, &raw mut status, 0) };
        assert_eq!(status, 7 << 8);
    }
}
