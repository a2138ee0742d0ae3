//! PRIME: GEM objects pass between files as dma-bufs.
//!
//! Both files then hold the one object, with its tiling and the fences of implicit synchronisation.

use std::sync::Arc;

use niobe_i915_sys::drm_prime_handle;

use super::File;
use super::error::{Refusal, Result, ensure};
use crate::memory::DmaBuf;

const CLOSE_ON_EXEC: u32 = libc::O_CLOEXEC.cast_unsigned();
const WRITABLE: u32 = libc::O_RDWR.cast_unsigned();

impl File {
    pub(super) fn export(&self, argument: &mut drm_prime_handle) -> Result {
        ensure!(argument.flags & !(CLOSE_ON_EXEC | WRITABLE) == 0, "flags {:#x} are unknown", argument.flags);
        let object = self.object(argument.handle)?;
        ensure!(!object.is_userptr(), "a userptr cannot be exported");
        let exported = DmaBuf::export(object, argument.flags & CLOSE_ON_EXEC != 0);
        argument.fd = exported.map_err(|error| Refusal::expected(error.raw_os_error().unwrap_or(libc::ENOMEM)))?;
        Ok(())
    }

    /// A file that has the object already gets the same handle again, and one `GEM_CLOSE` still ends it.
    pub(super) fn import(&self, argument: &mut drm_prime_handle) -> Result {
        let object = DmaBuf::of(argument.fd).ok_or(Refusal::expected(libc::EINVAL))?.object();
        let objects = &mut self.tables().objects;
        argument.handle = objects.find(|held| Arc::ptr_eq(held, &object)).unwrap_or_else(|| objects.insert(object));
        Ok(())
    }
}
