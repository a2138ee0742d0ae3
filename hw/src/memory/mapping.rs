//! The process's address space.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr;
use std::sync::LazyLock;

use super::{PAGE, Span};
use crate::{Error, Result};

/// The machine's memory in bytes.
pub fn physical_memory() -> u64 {
    // SAFETY: the call takes no address.
    static PAGES: LazyLock<i64> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) });
    *PAGES as u64 * PAGE as u64
}

/// Readable and writable pages, unmapped on drop.
#[derive(Debug)]
pub struct Mapping(Span<'static>);

impl Mapping {
    pub fn anonymous(size: usize) -> Result<Self> {
        Self::map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0, size)
    }

    pub fn shared(file: BorrowedFd<'_>, offset: u64, size: usize) -> Result<Self> {
        Self::map(libc::MAP_SHARED, file.as_raw_fd(), offset, size)
    }

    /// # Safety
    /// The range must be a readable and writable mapping that nothing else will unmap.
    pub unsafe fn adopt(address: usize, size: usize) -> Self {
        // SAFETY: it stays mapped until `self` is dropped, and `span` lends it for no longer.
        Self(unsafe { Span::new(ptr::with_exposed_provenance_mut(address), size) })
    }

    fn map(flags: i32, file: RawFd, offset: u64, size: usize) -> Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses an unused address.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, file, offset as libc::off_t) };
        if start == libc::MAP_FAILED {
            return Err(Error::last("mmap"));
        }
        // SAFETY: it was mapped just now.
        Ok(unsafe { Self::adopt(start.expose_provenance(), size) })
    }

    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.0
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no span of it outlives `self`.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len()) };
    }
}
