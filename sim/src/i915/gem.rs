//! The ioctls that make, map and wait for GEM objects.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use niobe_commands::Generation;
use niobe_i915_sys::*;
use niobe_probe::Rule;

use super::File;
use super::error::{Refusal, Result, ensure, require};
use super::user::UserMemory;
use crate::faults::Feature;
use crate::memory::host::{PAGE, Placement};
use crate::memory::{Object, Usage};
use crate::process::Process;
use crate::report;

/// i915 counts an object's pages in an `int`.
const MAX_OBJECT_BYTES: u64 = i32::MAX as u64 * PAGE;
/// A mapping's offset holds the handle above this bit and the kind of mapping below it.
const OFFSET_HANDLE_SHIFT: u32 = 32;
/// `GEM_BUSY`: the render engine reads the object, or writes it.
const BUSY_READING: u32 = 1 << 16;
const BUSY_WRITING: u32 = 1;

impl File {
    pub(super) fn object(&self, handle: u32) -> Result<Arc<Object>> {
        self.tables().objects.get(handle).cloned()
    }

    pub(super) fn create(&self, argument: &mut drm_i915_gem_create) -> Result {
        (argument.handle, argument.size) = self.allocate(argument.size)?;
        Ok(())
    }

    pub(super) fn create_ext(&self, user: &UserMemory, argument: &mut drm_i915_gem_create_ext) -> Result {
        require(Feature::CreateExt, libc::EINVAL)?;
        ensure!(argument.flags == 0, "flags {:#x} need device memory", argument.flags);
        // System memory is the only region to choose; drivers probe for the other extensions.
        if user.extensions(argument.extensions)?.iter().any(|&(name, _)| name != I915_GEM_CREATE_EXT_MEMORY_REGIONS) {
            return Err(Refusal::expected(libc::EINVAL));
        }
        (argument.handle, argument.size) = self.allocate(argument.size)?;
        Ok(())
    }

    fn allocate(&self, size: u64) -> Result<(u32, u64)> {
        ensure!(size > 0, "the size is zero");
        let size = checked_size(size)?.next_multiple_of(PAGE);
        let object = Object::allocate(size, self.engine.device.product.has_llc());
        let object = object.ok_or(Refusal::expected(libc::ENOMEM))?;
        Ok((self.tables().objects.insert(Arc::new(object)), size))
    }

    pub(super) fn userptr(&self, argument: &mut drm_i915_gem_userptr) -> Result {
        let &mut drm_i915_gem_userptr { user_ptr: address, user_size: size, flags, .. } = argument;
        let (read_only, probe) = (flags & I915_USERPTR_READ_ONLY != 0, flags & I915_USERPTR_PROBE != 0);
        let known_flags = I915_USERPTR_READ_ONLY | I915_USERPTR_PROBE | I915_USERPTR_UNSYNCHRONIZED;
        ensure!(flags & !known_flags == 0, "flags {flags:#x} are unknown");
        if probe {
            require(Feature::UserptrProbe, libc::EINVAL)?;
        }
        ensure!(checked_size(size)? > 0, "the size is zero");
        ensure!((address | size) % PAGE == 0, "{size:#x} bytes at {address:#x} are not whole pages");
        require(Feature::Userptr, libc::ENODEV)?;
        let has_read_only_pages = self.engine.device.generation() == Generation::Gen9;
        if flags & I915_USERPTR_UNSYNCHRONIZED != 0 || read_only && !has_read_only_pages {
            return Err(Refusal::expected(libc::ENODEV));
        }
        if address.checked_add(size).is_none() || probe && !Process::current().mappings.can_back_userptr(address, size)
        {
            return Err(Refusal::expected(libc::EFAULT));
        }
        argument.handle = self.tables().objects.insert(Arc::new(Object::from_user_memory(address, size, read_only)));
        Ok(())
    }

    pub(super) fn close_object(&self, argument: &mut drm_gem_close) -> Result {
        let object = self.tables().objects.remove(argument.handle);
        object.map(drop).map_err(|refusal| refusal.with_errno(libc::EINVAL))
    }

    pub(super) fn mmap_offset(&self, argument: &mut drm_i915_gem_mmap_offset) -> Result {
        // An older kernel takes this number for a mapping through the aperture, and does not see the flags.
        let kind = if Feature::MmapOffset.is_present() { argument.flags } else { I915_MMAP_OFFSET_GTT };
        ensure!(kind <= I915_MMAP_OFFSET_FIXED && argument.extensions == 0, "flags {kind:#x} are unknown");
        if kind == I915_MMAP_OFFSET_FIXED || self.object(argument.handle)?.is_userptr() {
            return Err(Refusal::expected(libc::ENODEV));
        }
        argument.offset = u64::from(argument.handle) << OFFSET_HANDLE_SHIFT | (kind * PAGE);
        Ok(())
    }

    /// Answers `mmap` on the render node; the error is an error number.
    ///
    /// # Safety
    /// Nothing may rely on the memory that a fixed mapping replaces.
    pub unsafe fn mmap(&self, placement: Placement, offset: u64) -> std::result::Result<*mut c_void, c_int> {
        let mapping = || {
            let object = self
                .object((offset >> OFFSET_HANDLE_SHIFT) as u32)
                .map_err(|unknown| unknown.with_errno(libc::EINVAL))?;
            let kind = u64::from(offset as u32) / PAGE;
            ensure!(kind < I915_MMAP_OFFSET_FIXED, "offset {offset:#x} is not the start of an object");
            if kind == I915_MMAP_OFFSET_GTT && object.tiling.load(Relaxed) != I915_TILING_NONE {
                report::stop(Rule::NotModelled, "a mapping of a tiled object through the aperture");
            }
            // SAFETY: the caller's promise.
            unsafe { map(object, placement, 0, kind == I915_MMAP_OFFSET_WB, true) }
        };
        mapping().inspect_err(|refusal| refusal.report("mmap")).map_err(|refusal| refusal.errno)
    }

    pub(super) fn legacy_mmap(&self, argument: &mut drm_i915_gem_mmap) -> Result {
        ensure!(argument.flags & !I915_MMAP_WC == 0, "flags {:#x} are unknown", argument.flags);
        let (object, placement) = (self.object(argument.handle)?, Placement::anywhere(argument.size));
        // SAFETY: the mapping is not a fixed one.
        argument.addr_ptr = unsafe { map(object, placement, argument.offset, argument.flags == 0, false) }? as u64;
        Ok(())
    }

    pub(super) fn set_domain(&self, argument: &mut drm_i915_gem_set_domain) -> Result {
        let &mut drm_i915_gem_set_domain { handle, read_domains: read, write_domain: write } = argument;
        let cpu_domains = I915_GEM_DOMAIN_CPU | I915_GEM_DOMAIN_GTT | I915_GEM_DOMAIN_WC;
        ensure!(read & !cpu_domains == 0 && (write == 0 || write == read), "domains {read:#x} and {write:#x}");
        if read == 0 {
            return Ok(());
        }
        let object = self.object(handle)?;
        self.engine.wait_for(&object.conflicts(if write == 0 { Usage::Read } else { Usage::Write }), None);
        if object.is_userptr() { object.pin().map(drop).map_err(Refusal::expected) } else { Ok(()) }
    }

    pub(super) fn set_caching(&self, argument: &mut drm_i915_gem_caching) -> Result {
        ensure!(argument.caching <= I915_CACHING_DISPLAY, "there is no caching mode {}", argument.caching);
        let (object, coherent) = (self.object(argument.handle)?, argument.caching == I915_CACHING_CACHED);
        if object.is_userptr() && !coherent {
            return Err(Refusal::invalid("a userptr is always cached").with_errno(libc::ENXIO));
        }
        object.coherent.store(coherent, Relaxed);
        Ok(())
    }

    pub(super) fn get_caching(&self, argument: &mut drm_i915_gem_caching) -> Result {
        let coherent = self.object(argument.handle)?.coherent.load(Relaxed);
        argument.caching = if coherent { I915_CACHING_CACHED } else { I915_CACHING_NONE };
        Ok(())
    }

    /// The mode matters only to mappings through the aperture; the GPU goes by its surface states.
    pub(super) fn set_tiling(&self, argument: &mut drm_i915_gem_set_tiling) -> Result {
        let object = self.object(argument.handle)?;
        if object.is_userptr() {
            return Err(Refusal::expected(libc::ENXIO));
        }
        let tile_width = match argument.tiling_mode {
            I915_TILING_NONE => 1,
            I915_TILING_X => 512,
            I915_TILING_Y => 128,
            mode => return Err(Refusal::invalid(format_args!("there is no tiling mode {mode}"))),
        };
        ensure!(argument.stride.is_multiple_of(tile_width), "a stride of {} is not whole tiles", argument.stride);
        object.tiling.store(argument.tiling_mode, Relaxed);
        argument.swizzle_mode = 0;
        Ok(())
    }

    pub(super) fn get_tiling(&self, argument: &mut drm_i915_gem_get_tiling) -> Result {
        let tiling_mode = self.object(argument.handle)?.tiling.load(Relaxed);
        *argument = drm_i915_gem_get_tiling { handle: argument.handle, tiling_mode, ..Default::default() };
        Ok(())
    }

    /// Memory is never short here, so nothing is purged.
    pub(super) fn madvise(&self, argument: &mut drm_i915_gem_madvise) -> Result {
        ensure!(argument.madv <= I915_MADV_DONTNEED, "there is no advice {}", argument.madv);
        argument.retained = 1;
        self.object(argument.handle).map(drop)
    }

    pub(super) fn busy(&self, argument: &mut drm_i915_gem_busy) -> Result {
        let object = self.object(argument.handle)?;
        let flag_if_blocked = |usage, flag| if object.conflicts(usage).is_empty() { 0 } else { flag };
        argument.busy = flag_if_blocked(Usage::Write, BUSY_READING) | flag_if_blocked(Usage::Read, BUSY_WRITING);
        Ok(())
    }

    /// Succeeds for a batch that was killed, too.
    pub(super) fn wait_for_object(&self, argument: &mut drm_i915_gem_wait) -> Result {
        ensure!(argument.flags == 0, "the flags are not zero");
        let users = self.object(argument.bo_handle)?.conflicts(Usage::Write);
        let timeout = u64::try_from(argument.timeout_ns).ok().map(Duration::from_nanos);
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let is_idle = self.engine.wait_for(&users, deadline);
        if let Some(deadline) = deadline {
            argument.timeout_ns = deadline.saturating_duration_since(Instant::now()).as_nanos() as i64;
        }
        if is_idle { Ok(()) } else { Err(Refusal::expected(libc::ETIME)) }
    }
}

fn checked_size(size: u64) -> Result<u64> {
    if size > MAX_OBJECT_BYTES { Err(Refusal::expected(libc::E2BIG)) } else { Ok(size) }
}

/// # Safety
/// Nothing may rely on the memory that a fixed mapping replaces.
pub(super) unsafe fn map(
    object: Arc<Object>,
    placement: Placement,
    offset: u64,
    write_back: bool,
    through_node: bool,
) -> Result<*mut c_void> {
    let (process, size) = (Process::current(), placement.size as u64);
    let pages = object.pages().ok_or(Refusal::expected(libc::ENXIO))?;
    ensure!(offset.saturating_add(size) <= object.size, "{size:#x} bytes at {offset:#x} exceed the object");
    if process.faults.mapping_fails() {
        return Err(Refusal::expected(libc::ENOMEM));
    }
    // SAFETY: the caller's promise.
    let address = unsafe { pages.map(placement, offset) }.map_err(Refusal::expected)?;
    object.mapped_write_back.fetch_or(write_back, Relaxed);
    process.mappings.insert(address as u64, size, object, through_node);
    Ok(address)
}
