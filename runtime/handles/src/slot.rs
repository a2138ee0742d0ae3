//! The memory that a handle points at.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use niobe_host::Epoch;

use crate::Object;

static DISPATCH_TABLE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// Sets the table that the ICD loader finds at the start of every object made from now on.
pub fn set_dispatch_table<T>(table: &'static T) {
    DISPATCH_TABLE.store(std::ptr::from_ref(table).cast_mut().cast(), Ordering::Relaxed);
}

/// One of the driver's references in [`Slot::counts`].
pub const INTERNAL: u64 = 1;
/// One of the application's references in [`Slot::counts`].
pub const APPLICATION: u64 = 1 << 32;

/// All zeros is a valid, empty slot. `value` is initialised exactly while `counts` is not zero.
#[repr(C)]
pub struct Slot<T> {
    /// Stays set when the slot is freed, since the loader reads it before the driver can refuse the handle.
    dispatch: AtomicPtr<c_void>,
    tag: AtomicU32,
    /// How many objects the slot has held.
    pub serial: AtomicU32,
    pub counts: AtomicU64,
    /// The free list that it returns to.
    pub home: AtomicU32,
    pub value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `value` is written only while no reference to the object exists, and shared only as `&T`.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T: Object> Slot<T> {
    #[inline]
    fn live_tag() -> u32 {
        if T::SURVIVES_FORK {
            T::MAGIC
        } else {
            T::MAGIC.wrapping_add(Epoch::current().forks())
        }
    }

    /// Whether it holds an object that this process may use.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.tag.load(Ordering::Acquire) == Self::live_tag()
    }

    /// Puts `value` in, with one internal reference.
    ///
    /// # Safety
    /// The slot must be empty, and the caller's alone.
    #[inline]
    pub unsafe fn fill(&self, value: T) {
        // SAFETY: nobody else reads `value` until `counts` is set below.
        unsafe { (*self.value.get()).write(value) };
        self.dispatch
            .store(DISPATCH_TABLE.load(Ordering::Relaxed), Ordering::Relaxed);
        self.counts.store(INTERNAL, Ordering::Release);
        self.tag.store(Self::live_tag(), Ordering::Release);
    }

    /// Adds an internal reference, unless the object is gone.
    #[inline]
    pub fn acquire(&self) -> bool {
        self.update_counts(|counts| (counts != 0).then_some(counts + INTERNAL))
            .is_some()
    }

    /// Changes the counts to what `next` makes of them, unless that is `None`, and returns the old ones.
    #[inline]
    pub fn update_counts(&self, next: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        self.counts.fetch_update(Ordering::AcqRel, Ordering::Acquire, next).ok()
    }

    /// Drops the object.
    ///
    /// # Safety
    /// The caller must have taken `counts` to zero.
    #[inline]
    pub unsafe fn clear(&self) {
        self.tag.store(0, Ordering::Release);
        self.serial
            .store(self.serial.load(Ordering::Relaxed).wrapping_add(1), Ordering::Release);
        // SAFETY: the object was live until the caller's reference went, and no other can be made.
        unsafe { (*self.value.get()).assume_init_drop() };
    }
}
