//! The ioctls that make GEM objects.

use std::sync::Arc;

use niobe_commands::Generation;
use niobe_i915_sys::*;

use super::File;
use super::error::{Refusal, Result, ensure, refuse_if, require};
use super::user::UserMemory;
use crate::faults::Feature;
use crate::memory::host::PAGE;
use crate::memory::{DEVICE_PAGE, Home, Object, Region};
use crate::process::Process;

/// i915 counts an object's pages in an `int`.
const MAX_OBJECT_BYTES: u64 = i32::MAX as u64 * PAGE;
/// The entries of Meteor Lake's page attribute table with which the GPU snoops the CPU's caches. They are the last.
const COHERENT_PATS: std::ops::RangeInclusive<u32> = 3..=4;

impl File {
    pub(super) fn create(&self, argument: &mut drm_i915_gem_create) -> Result {
        (argument.handle, argument.size) = self.allocate(argument.size, Home::in_system(&self.gpu.memory), None)?;
        Ok(())
    }

    pub(super) fn create_ext(&self, user: &UserMemory, argument: &mut drm_i915_gem_create_ext) -> Result {
        require(Feature::CreateExt, libc::EINVAL)?;
        let flags = argument.flags;
        ensure!(
            flags & !I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS == 0,
            "flags {flags:#x} are unknown"
        );
        let (mut regions, mut pat) = (None, None);
        for (name, address) in user.extensions(argument.extensions)? {
            match name {
                I915_GEM_CREATE_EXT_MEMORY_REGIONS => {
                    ensure!(
                        regions.replace(self.regions(user, address)?).is_none(),
                        "regions are listed twice"
                    );
                }
                I915_GEM_CREATE_EXT_SET_PAT => pat = Some(self.pat(user, address)?),
                // Drivers probe for the other extensions.
                _ => return Err(Refusal::expected(libc::EINVAL)),
            }
        }
        let regions = regions.unwrap_or_else(|| vec![Region::System]);
        ensure!(
            flags == 0 || regions.len() > 1,
            "CPU access needs both device and system memory as regions"
        );
        let home = Home {
            memory: &self.gpu.memory,
            regions,
            needs_cpu_access: flags != 0,
        };
        (argument.handle, argument.size) = self.allocate(argument.size, home, pat)?;
        Ok(())
    }

    fn regions(&self, user: &UserMemory, address: u64) -> Result<Vec<Region>> {
        let list: drm_i915_gem_create_ext_memory_regions = user.read(address)?;
        ensure!(
            list.pad == 0 && (1..=2).contains(&list.num_regions),
            "{} regions, or padding",
            list.num_regions
        );
        let mut regions = Vec::new();
        for entry in user.read_array::<drm_i915_gem_memory_class_instance>(list.regions, list.num_regions)? {
            let region = match (entry.memory_class, entry.memory_instance) {
                (I915_MEMORY_CLASS_SYSTEM, 0) => Region::System,
                (I915_MEMORY_CLASS_DEVICE, 0) if self.is_discrete() => Region::Device,
                _ => return Err(Refusal::invalid(format_args!("there is no region {entry:?}"))),
            };
            ensure!(!regions.contains(&region), "{region:?} memory is listed twice");
            regions.push(region);
        }
        Ok(regions)
    }

    fn pat(&self, user: &UserMemory, address: u64) -> Result<u32> {
        refuse_if(!self.gpu.device.product.info().is_xe_lpg, libc::ENODEV)?;
        let index = user.read::<drm_i915_gem_create_ext_set_pat>(address)?.pat_index;
        ensure!(index <= *COHERENT_PATS.end(), "there is no PAT index {index}");
        Ok(index)
    }

    fn allocate(&self, size: u64, home: Home, pat: Option<u32>) -> Result<(u32, u64)> {
        ensure!(size > 0, "the size is zero");
        let size = checked_size(size)?.next_multiple_of(if home.allows(Region::Device) { DEVICE_PAGE } else { PAGE });
        let is_coherent_by_default = self.gpu.device.product.info().has_llc || self.is_xe_hpg();
        let coherent = pat.map_or(is_coherent_by_default, |index| COHERENT_PATS.contains(&index));
        let mut object = Object::allocate(size, home, coherent).ok_or(Refusal::expected(libc::ENOMEM))?;
        object.has_own_pat = pat.is_some();
        Ok((self.tables().objects.insert(Arc::new(object)), size))
    }

    pub(super) fn userptr(&self, argument: &mut drm_i915_gem_userptr) -> Result {
        let &mut drm_i915_gem_userptr {
            user_ptr: address,
            user_size: size,
            flags,
            ..
        } = argument;
        let (read_only, probe) = (flags & I915_USERPTR_READ_ONLY != 0, flags & I915_USERPTR_PROBE != 0);
        let known_flags = I915_USERPTR_READ_ONLY | I915_USERPTR_PROBE | I915_USERPTR_UNSYNCHRONIZED;
        ensure!(flags & !known_flags == 0, "flags {flags:#x} are unknown");
        if probe {
            require(Feature::UserptrProbe, libc::EINVAL)?;
        }
        ensure!(checked_size(size)? > 0, "the size is zero");
        ensure!(
            (address | size) % PAGE == 0,
            "{size:#x} bytes at {address:#x} are not whole pages"
        );
        require(Feature::Userptr, libc::ENODEV)?;
        let has_read_only_pages = self.gpu.device.generation() == Generation::Gen9;
        if flags & I915_USERPTR_UNSYNCHRONIZED != 0 || read_only && !has_read_only_pages {
            return Err(Refusal::expected(libc::ENODEV));
        }
        if address.checked_add(size).is_none() || probe && !Process::current().mappings.can_back_userptr(address, size)
        {
            return Err(Refusal::expected(libc::EFAULT));
        }
        let object = Object::from_user_memory(address, size, Home::in_system(&self.gpu.memory), read_only);
        argument.handle = self.tables().objects.insert(Arc::new(object));
        Ok(())
    }
}

fn checked_size(size: u64) -> Result<u64> {
    if size > MAX_OBJECT_BYTES {
        Err(Refusal::expected(libc::E2BIG))
    } else {
        Ok(size)
    }
}
