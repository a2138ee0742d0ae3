//! Memory that the host shares with the driver.

use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;
use cl3::ext::{cl_int, cl_uint};

use crate::{Argument, Kernel, cl};

/// An address from a mapping, SVM or USM. The test vouches that what it touches through it is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer(pub *mut c_void);

impl Pointer {
    /// So many bytes further on.
    pub fn at(self, offset: usize) -> Self {
        Self(self.0.wrapping_byte_add(offset))
    }

    /// Copies values out.
    pub fn load<T: Pod>(self, count: usize) -> Vec<T> {
        // SAFETY: see the type. Any bytes are a `T`.
        bytemuck::pod_collect_to_vec(unsafe { std::slice::from_raw_parts(self.0.cast::<u8>(), count * size_of::<T>()) })
    }

    /// Copies values in.
    pub fn store<T: Pod>(self, values: &[T]) {
        // SAFETY: see the type.
        unsafe {
            self.0
                .cast::<u8>()
                .copy_from(values.as_ptr().cast(), size_of_val(values))
        }
    }
}

impl Argument for Pointer {
    fn set(&self, kernel: &Kernel, index: cl_uint) -> cl_int {
        cl!(clSetKernelArgSVMPointer(kernel.raw(), index, self.0))
    }
}

/// Fresh pages of zeros, which are unmapped on drop.
#[derive(Debug)]
pub struct HostMemory {
    /// The first byte.
    pub start: Pointer,
    size: usize,
}

impl HostMemory {
    /// Pages for at least `size` bytes.
    pub fn new(size: usize) -> Self {
        let (access, kind) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start = unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Self {
            start: Pointer(start),
            size,
        }
    }

    /// Makes any further write a fault.
    pub fn make_read_only(&self) {
        self.make_read_only_from(0);
    }

    /// The same for the pages from `offset` on.
    pub fn make_read_only_from(&self, offset: usize) {
        // SAFETY: these are this value's own pages.
        let status = unsafe { libc::mprotect(self.start.at(offset).0, self.size - offset, libc::PROT_READ) };
        assert_eq!(status, 0);
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: these are this value's own pages.
        unsafe { libc::munmap(self.start.0, self.size) };
    }
}
