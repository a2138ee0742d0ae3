//! PRIME: GEM objects pass between files as dma-bufs.
//!
//! Both files then hold the one object, with its tiling and the fences of implicit synchronisation. An object that
//! goes to another GPU moves to system memory.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use niobe_i915_sys::{DMA_BUF_SYNC_END, DMA_BUF_SYNC_RW, DMA_BUF_SYNC_WRITE, dma_buf_sync, drm_prime_handle};

use super::File;
use super::error::{Refusal, Result, ensure, refuse_if};
use crate::engine;
use crate::memory::host::Placement;
use crate::memory::{DmaBuf, Export, Usage};

const CLOSE_ON_EXEC: u32 = libc::O_CLOEXEC.cast_unsigned();
const WRITABLE: u32 = libc::O_RDWR.cast_unsigned();

impl File {
    pub(super) fn export(&self, argument: &mut drm_prime_handle) -> Result {
        ensure!(
            argument.flags & !(CLOSE_ON_EXEC | WRITABLE) == 0,
            "flags {:#x} are unknown",
            argument.flags
        );
        let object = self.object(argument.handle)?;
        ensure!(!object.is_userptr(), "a userptr cannot be exported");
        object.exported.store(true, Relaxed);
        let export = Export {
            object,
            writable: argument.flags & WRITABLE != 0,
        };
        let exported = DmaBuf::create(export, argument.flags & CLOSE_ON_EXEC != 0);
        argument.fd = exported.map_err(|error| Refusal::expected(error.raw_os_error().unwrap_or(libc::ENOMEM)))?;
        Ok(())
    }

    /// A file that has the object already gets the same handle again, and one `GEM_CLOSE` still ends it.
    pub(super) fn import(&self, argument: &mut drm_prime_handle) -> Result {
        let object = DmaBuf::of(argument.fd)
            .ok_or(Refusal::expected(libc::EINVAL))?
            .export()
            .object;
        refuse_if(
            !self.gpu.memory.owns(&object) && !object.home.memory.share(&object),
            libc::EOPNOTSUPP,
        )?;
        let objects = &mut self.tables().objects;
        argument.handle = objects
            .find(|held| Arc::ptr_eq(held, &object))
            .unwrap_or_else(|| objects.insert(object));
        Ok(())
    }
}

/// The calls on a dma-buf itself. Their errors are error numbers.
impl Export {
    /// # Safety
    /// Nothing may rely on the memory that a fixed mapping replaces.
    pub unsafe fn mmap(self, placement: Placement, offset: u64) -> std::result::Result<*mut c_void, c_int> {
        if placement.prot & libc::PROT_WRITE != 0 && !self.writable {
            return Err(libc::EACCES);
        }
        // SAFETY: the caller's promise.
        unsafe { super::mmap::map(self.object, placement, offset, true, false) }.map_err(|refusal| refusal.errno)
    }

    /// `DMA_BUF_IOCTL_SYNC`: the start of the CPU's access waits for the batches that it conflicts with.
    pub fn sync(self, dma_buf_sync { flags }: dma_buf_sync) -> std::result::Result<(), c_int> {
        if flags & DMA_BUF_SYNC_RW == 0 || flags & !(DMA_BUF_SYNC_RW | DMA_BUF_SYNC_END) != 0 {
            return Err(libc::EINVAL);
        }
        if flags & DMA_BUF_SYNC_END == 0 {
            let usage = if flags & DMA_BUF_SYNC_WRITE == 0 {
                Usage::Read
            } else {
                Usage::Write
            };
            engine::wait_for(&self.object.conflicts(usage), None);
        }
        Ok(())
    }
}
