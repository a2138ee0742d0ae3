//! The ways in which the CPU maps GEM objects.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use niobe_i915_sys::*;
use niobe_probe::Rule;

use super::File;
use super::error::{Refusal, Result, ensure, refuse_if};
use crate::faults::Feature;
use crate::memory::Object;
use crate::memory::host::{self, PAGE, Placement};
use crate::process::Process;
use crate::report;

/// A mapping's offset holds the handle above this bit and the kind of mapping below it.
const OFFSET_HANDLE_SHIFT: u32 = 32;

impl File {
    pub(super) fn mmap_offset(&self, argument: &mut drm_i915_gem_mmap_offset) -> Result {
        // An older kernel takes this number for a mapping through the aperture, and does not see the flags.
        let kind = if Feature::MmapOffset.is_present() {
            argument.flags
        } else {
            I915_MMAP_OFFSET_GTT
        };
        ensure!(
            kind <= I915_MMAP_OFFSET_FIXED && argument.extensions == 0,
            "flags {kind:#x} are unknown"
        );
        let object = self.object(argument.handle)?;
        let is_possible = match kind {
            I915_MMAP_OFFSET_GTT => !self.is_xe_hpg(),
            _ => self.gpu.memory.owns(&object) && (kind == I915_MMAP_OFFSET_FIXED) == self.is_discrete(),
        };
        refuse_if(!is_possible || object.is_userptr(), libc::ENODEV)?;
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
            ensure!(
                kind <= I915_MMAP_OFFSET_FIXED,
                "offset {offset:#x} is not the start of an object"
            );
            if kind == I915_MMAP_OFFSET_GTT && object.tiling.load(Relaxed) != I915_TILING_NONE {
                report::stop(Rule::NotModelled, "a mapping of a tiled object through the aperture");
            }
            // SAFETY: the caller's promise.
            unsafe { map(object, placement, 0, kind == I915_MMAP_OFFSET_WB, true) }
        };
        mapping()
            .inspect_err(|refusal| refusal.report("mmap"))
            .map_err(|refusal| refusal.errno)
    }

    pub(super) fn legacy_mmap(&self, argument: &mut drm_i915_gem_mmap) -> Result {
        refuse_if(self.is_xe_hpg(), libc::EOPNOTSUPP)?;
        ensure!(
            argument.flags & !I915_MMAP_WC == 0,
            "flags {:#x} are unknown",
            argument.flags
        );
        let (object, placement) = (self.object(argument.handle)?, Placement::anywhere(argument.size));
        // SAFETY: the mapping is not a fixed one.
        argument.addr_ptr = unsafe { map(object, placement, argument.offset, argument.flags == 0, false) }? as u64;
        Ok(())
    }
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
    ensure!(
        offset.saturating_add(size) <= object.size,
        "{size:#x} bytes at {offset:#x} exceed the object"
    );
    if process.faults.mapping_fails() {
        return Err(Refusal::expected(libc::ENOMEM));
    }
    let home = &object.home;
    if home.prefers_device() && home.memory.has_small_bar() && !home.needs_cpu_access {
        report::finding(
            Rule::CpuAccess,
            format_args!("an object of {:#x} bytes is mapped", object.size),
        );
    }
    let is_reachable = home.memory.expose(&object);
    // SAFETY: the caller's promise.
    let address = unsafe {
        if is_reachable {
            pages.map(placement, offset)
        } else {
            host::map_bus_error(placement)
        }
    };
    let address = address.map_err(Refusal::expected)?;
    object.mapped_write_back.fetch_or(write_back, Relaxed);
    process.mappings.insert(address as u64, size, object, through_node);
    Ok(address)
}
