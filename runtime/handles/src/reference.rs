//! The ways to hold an object.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::Ordering;

use crate::slot::{APPLICATION, INTERNAL, Slot};
use crate::{Handle, Object};

/// One of the driver's own references to an object.
pub struct Ref<T: Object>(&'static Slot<T>);

impl<T: Object> Ref<T> {
    /// Moves `value` into its slab. The application has no reference to it yet.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        let slot = T::slab().take();
        // SAFETY: the slab hands out only empty slots, each to one caller.
        unsafe { slot.fill(value) };
        Self(slot)
    }

    /// The object that `handle` names, if it is a live one of this type. Any address is safe to pass.
    #[inline]
    pub fn from_handle(handle: Handle) -> Option<Self> {
        let slot = T::slab().find(handle)?;
        slot.acquire().then(|| Self(slot))
    }

    /// Like [`Ref::from_handle`], but without the cost of counting.
    ///
    /// # Safety
    /// If `handle` is live, it must stay so for `'a`.
    #[inline]
    pub unsafe fn borrow<'a>(handle: Handle) -> Option<Borrowed<'a, T>> {
        let slot = T::slab().find(handle)?;
        Some(Borrowed(ManuallyDrop::new(Self(slot)), PhantomData))
    }

    /// Takes over one of the application's references, if it has any, and also returns how many it has left.
    ///
    /// # Safety
    /// No [`Borrowed`] may rely on that reference.
    #[inline]
    pub unsafe fn take_from_application(handle: Handle) -> Option<(Self, u32)> {
        let slot = T::slab().find(handle)?;
        let before = slot.update_counts(|counts| Some(counts.checked_sub(APPLICATION)? + INTERNAL))?;
        Some((Self(slot), (before / APPLICATION) as u32 - 1))
    }

    /// Its handle. The application gains no reference.
    #[inline]
    pub fn handle(&self) -> Handle {
        std::ptr::from_ref(self.0).cast_mut().cast()
    }

    /// Turns this reference into one of the application's.
    #[inline]
    pub fn into_handle(self) -> Handle {
        self.0.counts.fetch_add(APPLICATION - INTERNAL, Ordering::AcqRel);
        ManuallyDrop::new(self).handle()
    }

    /// How many references the application has.
    pub fn application_count(&self) -> u32 {
        (self.0.counts.load(Ordering::Relaxed) / APPLICATION) as u32
    }

    /// A way to find the object again that does not keep it alive.
    #[inline]
    pub fn downgrade(&self) -> Weak<T> {
        Weak {
            slot: self.0,
            serial: self.0.serial.load(Ordering::Relaxed),
        }
    }

    #[inline(never)]
    fn destroy(&self) {
        // SAFETY: it is called only by whoever has taken the counts to zero.
        unsafe { self.0.clear() };
        T::slab().give_back(self.0);
    }
}

impl<T: Object> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this reference keeps the counts above zero, so the value is initialised.
        unsafe { (*self.0.value.get()).assume_init_ref() }
    }
}

impl<T: Object> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        self.0.counts.fetch_add(INTERNAL, Ordering::Relaxed);
        Self(self.0)
    }
}

impl<T: Object> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.counts.fetch_sub(INTERNAL, Ordering::AcqRel) == INTERNAL {
            self.destroy();
        }
    }
}

impl<T: Object> PartialEq for Ref<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<T: Object> Eq for Ref<T> {}

impl<T: Object> fmt::Debug for Ref<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle().fmt(out)
    }
}

/// An object that the application's own reference keeps alive.
pub struct Borrowed<'a, T: Object>(ManuallyDrop<Ref<T>>, PhantomData<&'a T>);

impl<T: Object> Deref for Borrowed<'_, T> {
    type Target = Ref<T>;

    #[inline]
    fn deref(&self) -> &Ref<T> {
        &self.0
    }
}

/// Names an object without keeping it alive.
pub struct Weak<T: Object> {
    slot: &'static Slot<T>,
    serial: u32,
}

impl<T: Object> Weak<T> {
    /// The object, unless it is gone.
    #[inline]
    pub fn upgrade(self) -> Option<Ref<T>> {
        let is_same = || self.slot.serial.load(Ordering::Acquire) == self.serial;
        // The slot can change hands between the first check and the count.
        (is_same() && self.slot.acquire())
            .then(|| Ref(self.slot))
            .filter(|_| is_same())
    }
}

impl<T: Object> Clone for Weak<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Object> Copy for Weak<T> {}

impl<T: Object> PartialEq for Weak<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.slot, other.slot) && self.serial == other.serial
    }
}
