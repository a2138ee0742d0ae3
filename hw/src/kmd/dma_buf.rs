//! Memory of another driver's, which comes as a dma-buf.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use niobe_i915_sys::*;

use super::Object;
use crate::cpu::Mapping;
use crate::{Error, PAGE, Result, Span};

/// A dma-buf and the CPU's view of it.
///
/// That view need not be coherent, and others' work on the memory may be unfinished. Linux sees to both when the
/// CPU says where its accesses begin and end.
#[derive(Debug)]
pub struct DmaBuf {
    file: File,
    /// If it cannot be mapped, anonymous pages that only give the memory an address on the CPU.
    mapping: Mapping,
    refusal: Option<Error>,
}

impl DmaBuf {
    /// Takes a descriptor of its own. `object` is the dma-buf's import. One that may be in VRAM is not mapped.
    pub fn open(descriptor: BorrowedFd<'_>, object: &Object, is_device_local: bool) -> Result<Self> {
        let mut file = File::from(descriptor.try_clone_to_owned().map_err(|_| Error::last("dup"))?);
        let size = file.seek(SeekFrom::End(0)).map_err(|_| Error::last("lseek"))? as usize;
        if is_device_local {
            return Ok(Self {
                file,
                mapping: Mapping::sparse(size, PAGE)?,
                refusal: Some(Error::DeviceLocal),
            });
        }
        // Intel's VA-API driver exports read-only descriptors, but its surfaces are i915's own objects.
        let (mapping, refusal) = match Mapping::shared(file.as_fd(), 0, size).or_else(|_| object.map(size)) {
            Ok(mapping) => (mapping, None),
            Err(refusal) => (Mapping::sparse(size, PAGE)?, Some(refusal)),
        };
        Ok(Self { file, mapping, refusal })
    }

    pub fn span(&self) -> Span<'_> {
        self.mapping.span()
    }

    /// Waits for all work on the memory, and lets the CPU see what that wrote.
    pub fn begin_cpu_access(&self) -> Result<()> {
        self.refusal.map_or_else(|| self.sync(DMA_BUF_SYNC_START), Err)
    }

    /// Lets devices see what the CPU wrote.
    pub fn end_cpu_access(&self) -> Result<()> {
        self.sync(DMA_BUF_SYNC_END)
    }

    fn sync(&self, edge: u64) -> Result<()> {
        let mut argument = dma_buf_sync {
            flags: edge | DMA_BUF_SYNC_RW,
        };
        let Request { code, name, .. } = DMA_BUF_IOCTL_SYNC;
        // SAFETY: the argument is the request's, and holds no address.
        unsafe { super::ioctl::retry_ioctl(self.file.as_raw_fd(), code, name, (&raw mut argument).cast()) }
    }
}
