//! The process's address space.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::ptr;

use once_cell::sync::Lazy;

use super::{PAGE, Span};
use crate::{Error, Result};

/// The machine's memory in bytes.
pub fn physical_memory() -> u64 {
    // SAFETY: the call takes no address.
    static PAGES: Lazy<i64> = Lazy::new(|| unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) });
    *PAGES as u64 * PAGE as u64
}

/// Readable and writable pages, unmapped on drop.
#[derive(Debug)]
pub struct Mapping {
    whole: Span<'static>,
    used: Span<'static>,
}

impl Mapping {
    pub fn anonymous(size: usize) -> Result<Self> {
        Self::map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0, size)
    }

    /// Pages that will mostly stay untouched, from a multiple of `alignment` on.
    pub fn sparse(size: usize, alignment: usize) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let mut mapping = Self::map(flags, -1, 0, size.saturating_add(alignment - PAGE))?;
        mapping.used = mapping
            .whole
            .slice(mapping.whole.address().wrapping_neg() % alignment, size);
        Ok(mapping)
    }

    pub fn shared(file: BorrowedFd<'_>, offset: u64, size: usize) -> Result<Self> {
        Self::map(libc::MAP_SHARED, file.as_raw_fd(), offset, size)
    }

    /// # Safety
    /// The range must be a readable and writable mapping that nothing else will unmap.
    pub unsafe fn adopt(address: usize, size: usize) -> Self {
        // SAFETY: it stays mapped until `self` is dropped, and no span outlives that.
        let whole = unsafe { Span::new(ptr::with_exposed_provenance_mut(address), size) };
        Self { whole, used: whole }
    }

    fn map(flags: i32, file: RawFd, offset: u64, size: usize) -> Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: Linux chooses an unused address.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, file, offset as libc::off_t) };
        if start == libc::MAP_FAILED {
            return Err(Error::last("mmap"));
        }
        // SAFETY: it was mapped just now.
        Ok(unsafe { Self::adopt(start.expose_provenance(), size) })
    }

    pub fn span(&self) -> Span<'_> {
        self.used
    }

    /// Gives its private pages back to the system. They read as zeros afterwards.
    pub fn discard(&self) {
        // SAFETY: the mapping is ours and stays, and others may change a span's bytes at any time.
        unsafe { libc::madvise(self.whole.as_ptr().cast(), self.whole.len(), libc::MADV_DONTNEED) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no span of it outlives `self`.
        unsafe { libc::munmap(self.whole.as_ptr().cast(), self.whole.len()) };
    }
}
