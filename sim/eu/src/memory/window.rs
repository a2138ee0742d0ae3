//! Bounds-checked access to host memory that other threads, and the application, may use at the same time.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering};

use bytemuck::Pod;

use crate::step::Lane;

mod reach;

pub use reach::Reach;

/// A range of host memory. An access that does not lie wholly inside it gives `None` and does nothing.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    start: *mut u8,
    size: u64,
    /// The size again, or zero if the memory is only for reading.
    writable_size: u64,
    memory: PhantomData<&'a Cell<u8>>,
}

impl Window<'_> {
    pub const EMPTY: Self = Self {
        start: ptr::dangling_mut(),
        size: 0,
        writable_size: 0,
        memory: PhantomData,
    };

    /// # Safety
    /// For the window's lifetime the memory must be readable, and writable if `writable`, and no Rust reference to it
    /// may be in use.
    pub unsafe fn new(start: *mut u8, size: u64, writable: bool) -> Self {
        Self {
            start,
            size,
            writable_size: if writable { size } else { 0 },
            memory: PhantomData,
        }
    }

    #[inline(always)]
    pub fn size(self) -> u64 {
        self.size
    }

    pub fn as_ptr(self) -> *mut u8 {
        self.start
    }

    /// As much as there is of the `size` bytes at `offset`.
    #[inline(always)]
    pub fn part(self, offset: u64, size: u64) -> Self {
        let offset = offset.min(self.size);
        let size = size.min(self.size - offset);
        let start = self.start.wrapping_add(offset as usize);
        Self {
            start,
            size,
            writable_size: size.min(self.writable_size),
            ..self
        }
    }

    #[inline(always)]
    fn pointer(self, offset: u64, size: usize, limit: u64) -> Option<*mut u8> {
        (offset.checked_add(size as u64)? <= limit).then(|| self.start.wrapping_add(offset as usize))
    }

    #[inline(always)]
    pub fn read<T: Pod>(self, offset: u64) -> Option<T> {
        let pointer = self.pointer(offset, size_of::<T>(), self.size)?;
        // SAFETY: the bytes are inside the window, and any bytes are a valid `T`.
        Some(unsafe { pointer.cast::<T>().read_unaligned() })
    }

    #[inline(always)]
    pub fn write<T: Pod>(self, offset: u64, value: T) -> Option<()> {
        let pointer = self.pointer(offset, size_of::<T>(), self.writable_size)?;
        // SAFETY: the bytes are inside the window, which is writable.
        unsafe { pointer.cast::<T>().write_unaligned(value) };
        Some(())
    }

    #[inline(always)]
    pub fn read_bytes(self, offset: u64, bytes: &mut [u8]) -> Option<()> {
        let pointer = self.pointer(offset, bytes.len(), self.size)?;
        // SAFETY: the source is inside the window, to which `bytes` cannot refer.
        unsafe { ptr::copy_nonoverlapping(pointer, bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }

    #[inline(always)]
    pub fn write_bytes(self, offset: u64, bytes: &[u8]) -> Option<()> {
        let pointer = self.pointer(offset, bytes.len(), self.writable_size)?;
        // SAFETY: the destination is inside the window, which is writable and to which `bytes` cannot refer.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), pointer, bytes.len()) };
        Some(())
    }

    /// Changes an aligned value atomically, and returns what it was.
    #[inline(always)]
    pub fn update<T: Atomic>(self, offset: u64, change: impl Fn(T) -> T) -> Option<T> {
        let pointer = self.pointer(offset, size_of::<T>(), self.writable_size)?.cast::<T>();
        // SAFETY: the value is aligned and inside the window, which is writable.
        pointer.is_aligned().then(|| unsafe { T::update(pointer, change) })
    }
}

/// An integer that has an atomic form.
pub trait Atomic: Lane {
    /// # Safety
    /// `pointer` must be aligned, and valid for reads and writes.
    unsafe fn update(pointer: *mut Self, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! atomics {
    ($($integer:ty: $atomic:ty),*) => {$(
        impl Atomic for $integer {
            #[inline(always)]
            unsafe fn update(pointer: *mut Self, change: impl Fn(Self) -> Self) -> Self {
                // SAFETY: the caller vouches for the pointer.
                unsafe { <$atomic>::from_ptr(pointer) }.update(Ordering::SeqCst, Ordering::SeqCst, change)
            }
        }
    )*};
}

atomics!(u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

/// The shared local memory of the work-groups that one host thread runs.
#[derive(Default)]
pub struct LocalMemory(Vec<CacheLine>);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "it is read through windows")] [u8; 64]);

impl LocalMemory {
    /// A window on `size` bytes, which hold whatever earlier launches left there.
    pub fn window(&mut self, size: usize) -> Window<'_> {
        self.0.resize(
            self.0.len().max(size.div_ceil(size_of::<CacheLine>())),
            CacheLine([0; _]),
        );
        // SAFETY: the vector has that many bytes, and stays borrowed for the window's lifetime.
        unsafe { Window::new(self.0.as_mut_ptr().cast(), size as u64, true) }
    }
}
