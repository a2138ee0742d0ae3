//! Tells a forked child from its parent.
//!
//! A child inherits descriptors that still name the parent's GPU objects, and locks that were held by threads it does
//! not have. It never touches either: whatever was made in another [`Epoch`] is leaked.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use once_cell::race::OnceBool;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// The life of one process in a line of forks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epoch(u32);

impl Epoch {
    /// This process's epoch. From the first call on, a forked child gets another.
    pub fn watch() -> Self {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // Unlike a `Once`, this never blocks, so a fork cannot leave it stuck. A second handler does no harm.
        static REGISTERED: OnceBool = OnceBool::new();
        // SAFETY: the handler only touches an atomic, and libc drops it if this library is unloaded.
        REGISTERED.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0);
        Self::current()
    }

    /// This process's epoch, to compare with one from [`Epoch::watch`].
    #[inline]
    pub fn current() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Whether this process was forked from one that had used the driver.
    #[inline]
    pub(crate) fn is_child() -> bool {
        Self::current().0 != 0
    }

    /// A number that differs from that of every ancestor.
    #[inline]
    pub fn forks(self) -> u32 {
        self.0
    }
}

/// A value that each process makes for itself on first use, and never drops.
#[derive(Debug)]
pub struct PerProcess<T> {
    current: AtomicPtr<(Epoch, T)>,
    shared: PhantomData<T>,
}

impl<T: Send + Sync + Default> PerProcess<T> {
    /// A value that is not made yet.
    pub const fn new() -> Self {
        Self {
            current: AtomicPtr::new(std::ptr::null_mut()),
            shared: PhantomData,
        }
    }

    /// This process's value.
    #[inline]
    pub fn get(&self) -> &T {
        let seen = self.current.load(Ordering::Acquire);
        // SAFETY: the pointer is null or comes from a box that was published below and is never freed.
        match unsafe { seen.as_ref() } {
            Some((epoch, value)) if *epoch == Epoch::current() => value,
            _ => self.replace(seen),
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (Epoch, T)) -> &T {
        let fresh = Box::into_raw(Box::new((Epoch::watch(), T::default())));
        if self
            .current
            .compare_exchange(stale, fresh, Ordering::AcqRel, Ordering::Acquire)
            .is_err()
        {
            // SAFETY: another thread won, so this box was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
        self.get()
    }
}

impl<T: Send + Sync + Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}
