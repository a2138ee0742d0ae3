//! The application's pointers. Any of them may be null, and none need be aligned unless it is a list.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::slice;

use niobe_runtime::{Result, Span};
use opencl_sys::{CL_INVALID_VALUE, cl_buffer_region, cl_uint};

use super::argument::Argument;

/// Something for the driver to read during the call `'a`.
#[repr(transparent)]
pub struct In<'a, T>(*const T, PhantomData<&'a ()>);

/// A place for the driver to write during the call `'a`. It is not `Copy`, so nothing writes through it while a slice
/// from [`Out::into_input`] exists.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a ()>);

/// A type that an untyped argument of the call `'a` may be read as.
///
/// # Safety
/// Any bytes must be a valid value, which reaches no memory beyond `'a`.
pub unsafe trait Plain<'a> {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: it consists of integers and raw pointers.
        unsafe impl<'a> Plain<'a> for $type {}
    )*};
}

plain!(
    u8,
    u32,
    usize,
    *mut c_void,
    cl_buffer_region,
    In<'a, c_char>,
    In<'a, u8>,
    Out<'a, u8>
);

// SAFETY: as for its elements.
unsafe impl<'a, T: Plain<'a>, const N: usize> Plain<'a> for [T; N] {}

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

macro_rules! pointers {
    ($($name:ident($raw:ty);)*) => {$(
        impl<T> Argument for $name<'_, T> {
            type C = $raw;

            unsafe fn from_c(pointer: $raw) -> Result<Self> {
                Ok(Self(pointer, PhantomData))
            }
        }

        impl<'a, T> $name<'a, T> {
            pub fn is_null(&self) -> bool {
                self.0.is_null()
            }

            pub fn address(&self) -> usize {
                self.0.expose_provenance()
            }

            /// The same address, for a parameter whose type depends on another.
            pub fn cast<U: Plain<'a>>(self) -> $name<'a, U> {
                $name(self.0.cast(), PhantomData)
            }
        }
    )*};
}

pointers! {
    In(*const T);
    Out(*mut T);
}

impl<'a, T> In<'a, T> {
    /// The `count` values, unless it is null.
    pub fn slice(self, count: usize) -> Option<&'a [T]> {
        // SAFETY: see the module's parent. C requires a list to be aligned.
        (!self.is_null()).then(|| unsafe { slice::from_raw_parts(self.0, count) })
    }

    /// The `count` values of `what`, of which there must be some.
    pub fn list(self, count: cl_uint, what: &str) -> Result<&'a [T]> {
        self.slice(count as usize)
            .filter(|list| !list.is_empty())
            .ok_or_else(|| error!(CL_INVALID_VALUE, "{what} is null or empty"))
    }

    /// The same for a list that may be left out, with a null pointer and a count of 0.
    pub fn optional_list(self, count: cl_uint, what: &str) -> Result<&'a [T]> {
        if self.is_null() && count == 0 {
            return Ok(&[]);
        }
        self.list(count, what)
    }
}

impl<'a, T: Copy> In<'a, T> {
    /// The value, unless it is null.
    pub fn read(self) -> Option<T> {
        // SAFETY: see the module's parent.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// The value of `what`.
    pub fn required(self, what: &str) -> Result<T> {
        self.read().ok_or_else(|| error!(CL_INVALID_VALUE, "{what} is null"))
    }

    /// The three values of `what`.
    pub fn triple(self, what: &str) -> Result<[T; 3]>
    where
        T: Plain<'a>,
    {
        self.cast().required(what)
    }
}

impl<'a, T: Copy + Default + PartialEq> In<'a, T> {
    /// A list of names and values that ends with a zero name, that zero included. It is empty if it is null.
    pub fn properties(self) -> &'a [T] {
        let is_end = |&index: &usize| In(self.0.wrapping_add(index), self.1).read() == Some(T::default());
        let length = || (0..).step_by(2).find(is_end).map_or(0, |end| end + 1);
        if self.is_null() {
            &[]
        } else {
            self.slice(length()).unwrap_or_default()
        }
    }
}

impl<'a> In<'a, c_char> {
    /// The string, unless it is null.
    pub fn string(self) -> Option<&'a CStr> {
        // SAFETY: see the module's parent; a string ends with a zero.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }
}

impl<'a> In<'a, c_void> {
    /// The `size` bytes, unless it is null.
    pub fn bytes(self, size: usize) -> Option<&'a [u8]> {
        self.cast().slice(size)
    }

    /// The `size` bytes of host memory that a command reads or writes, or that an object lives in.
    pub fn span(self, size: usize) -> Result<Span<'static>> {
        ensure!(!self.is_null(), CL_INVALID_VALUE, "the host pointer is null");
        ensure!(
            self.address().checked_add(size).is_some(),
            CL_INVALID_VALUE,
            "{size} bytes at {:p} leave the address space",
            self.0
        );
        // SAFETY: OpenCL has the application keep such memory valid until the command ends or the object is destroyed.
        Ok(unsafe { Span::new(self.0.cast_mut().cast(), size) })
    }
}

impl<'a, T> Out<'a, T> {
    /// For a parameter that the headers declare writable although it is only read, or that is both.
    pub fn into_input(self) -> In<'a, T> {
        In(self.0, self.1)
    }

    /// Writes `value`, unless it is null.
    pub fn set(&self, value: T) {
        self.set_at(0, value);
    }

    /// Writes the element `index` of a list, unless it is null.
    pub fn set_at(&self, index: usize, value: T) {
        if !self.is_null() {
            // SAFETY: see the module's parent.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
    }

    /// Answers a call that lists things: up to `room` of them here, and how many there are in `count`.
    pub fn list(&self, room: cl_uint, count: &Out<cl_uint>, items: impl ExactSizeIterator<Item = T>) {
        count.set(items.len() as cl_uint);
        items
            .take(room as usize)
            .enumerate()
            .for_each(|(index, item)| self.set_at(index, item));
    }

    /// Fails unless a call that lists things has somewhere to put them or their number.
    pub fn check_list(&self, room: cl_uint, count: &Out<cl_uint>) -> Result<()> {
        ensure!(
            self.is_null() || room > 0,
            CL_INVALID_VALUE,
            "the list has room for no entry"
        );
        ensure!(
            !(self.is_null() && count.is_null()),
            CL_INVALID_VALUE,
            "both the list and its count are null"
        );
        Ok(())
    }
}

impl Out<'_, u8> {
    /// Writes `bytes`, unless it is null.
    pub fn set_bytes(&self, bytes: &[u8]) {
        if !self.is_null() {
            // SAFETY: see the module's parent. The driver's own bytes are never the application's.
            unsafe { self.0.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    }
}
