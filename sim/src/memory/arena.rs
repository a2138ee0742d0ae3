//! The memory of GEM objects: ranges of one sparse file, so that only the pages that were touched cost anything.
//!
//! No range is used twice, so a new object is all zeros.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::host::{self, Placement};

const ARENA_BYTES: u64 = 1 << 60;

#[derive(Debug)]
pub struct Arena {
    file: File,
    used: AtomicU64,
}

impl Arena {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: host::memory_file(c"niobe-sim-memory", ARENA_BYTES, true)?,
            used: AtomicU64::new(0),
        })
    }

    /// Takes whole pages.
    pub fn allocate(&'static self, size: u64) -> Option<Pages> {
        let advance = |used: u64| used.checked_add(size).filter(|&end| end <= ARENA_BYTES);
        let offset = self.used.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(Pages {
            arena: self,
            offset,
            size,
            own_view: OnceLock::new(),
        })
    }
}

/// One object's range of the arena, freed on drop.
#[derive(Debug)]
pub struct Pages {
    arena: &'static Arena,
    offset: u64,
    size: u64,
    own_view: OnceLock<usize>,
}

impl Pages {
    /// Maps the pages from `offset` on.
    ///
    /// # Safety
    /// As for [`host::map`].
    pub unsafe fn map(&self, placement: Placement, offset: u64) -> Result<*mut c_void, c_int> {
        // SAFETY: the caller's promise.
        unsafe {
            host::map(
                placement,
                self.arena.file.as_raw_fd(),
                (self.offset + offset).cast_signed(),
            )
        }
    }

    /// The address at which the GPU finds the pages. They are mapped on first need, under their file's lock.
    pub fn host_address(&self) -> Result<u64, c_int> {
        if let Some(&address) = self.own_view.get() {
            return Ok(address as u64);
        }
        // SAFETY: the mapping is not a fixed one.
        let address = unsafe { self.map(Placement::anywhere(self.size), 0) }?;
        Ok(*self.own_view.get_or_init(|| address.expose_provenance()) as u64)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: batches and the program's mappings hold the object, so none is left to use the view or the range.
        unsafe {
            if let Some(&address) = self.own_view.get() {
                _ = host::unmap(address as *mut c_void, self.size as usize);
            }
            libc::fallocate(
                self.arena.file.as_raw_fd(),
                punch,
                self.offset.cast_signed(),
                self.size.cast_signed(),
            );
        }
    }
}
