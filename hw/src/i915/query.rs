//! What the kernel says about itself and the GPU.

use niobe_commands::{DeviceInfo, Generation, register};
use niobe_i915_sys::*;

use super::File;
use crate::{Error, Result, Units};

/// The first version of the mapping interface that has `MMAP_OFFSET`.
const MMAP_OFFSET_VERSION: i32 = 4;
/// Room for the reply to any query that is made here. The longest, a topology, takes under 200 bytes.
const REPLY_BYTES: usize = 1024;

/// How memory is mapped on this kernel and GPU.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    /// Whether new objects are coherent with the CPU's caches.
    pub coherent: bool,
    /// Whether the kernel has `MMAP_OFFSET`, which came with Linux 5.6.
    pub mmap_offset: bool,
    /// A card's own memory.
    pub device_memory: Option<Region>,
}

/// A region of a card's memory.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub instance: u16,
    pub size: u64,
    /// How much of it the BAR shows to the CPU.
    pub visible: u64,
}

impl File {
    /// The name of the kernel driver behind the node.
    pub fn driver_name(&self) -> Result<String> {
        let mut name = [0u8; 32];
        let request = drm_version {
            name_len: name.len() as _,
            name: name.as_mut_ptr().cast(),
            ..Default::default()
        };
        // SAFETY: the kernel writes at most `name_len` bytes to `name`, and nothing to the other, empty strings.
        let version = unsafe { self.ioctl(DRM_IOCTL_VERSION, request) }?;
        Ok(String::from_utf8_lossy(&name[..name.len().min(version.name_len as usize)]).into_owned())
    }

    pub fn parameter(&self, param: i32) -> Result<i32> {
        let mut value = 0i32;
        let request = drm_i915_getparam {
            param,
            value: (&raw mut value).expose_provenance(),
        };
        // SAFETY: the kernel writes one `int` to `value`.
        unsafe { self.ioctl(DRM_IOCTL_I915_GETPARAM, request) }?;
        Ok(value)
    }

    pub fn features(&self, info: DeviceInfo) -> Result<Features> {
        Ok(Features {
            // From Xe-HPG on, i915 has the GPU snoop the CPU's caches by default.
            coherent: info.generation() >= Generation::XeHpg || self.parameter(I915_PARAM_HAS_LLC)? != 0,
            mmap_offset: self.parameter(I915_PARAM_MMAP_GTT_VERSION)? >= MMAP_OFFSET_VERSION,
            device_memory: info
                .product
                .has_device_memory()
                .then(|| self.device_memory())
                .transpose()?,
        })
    }

    fn device_memory(&self) -> Result<Region> {
        self.query(
            "DRM_I915_QUERY_MEMORY_REGIONS",
            DRM_I915_QUERY_MEMORY_REGIONS,
            |reply| {
                let regions = reply[size_of::<drm_i915_query_memory_regions>()..]
                    .chunks_exact(size_of::<drm_i915_memory_region_info>());
                // SAFETY: each chunk is as long as the structure, which any bytes are a valid value of.
                let mut regions = regions
                    .map(|bytes| unsafe { bytes.as_ptr().cast::<drm_i915_memory_region_info>().read_unaligned() });
                let info = regions.find(|info| info.region.memory_class == I915_MEMORY_CLASS_DEVICE)?;
                Some(Region {
                    instance: info.region.memory_instance,
                    size: info.probed_size,
                    visible: info.probed_cpu_visible_size,
                })
            },
        )
    }

    /// The size of a GPU address space.
    pub fn address_space_size(&self) -> Result<u64> {
        let request = drm_i915_gem_context_param {
            param: I915_CONTEXT_PARAM_GTT_SIZE,
            ..Default::default()
        };
        // SAFETY: this parameter comes back in the argument itself.
        Ok(unsafe { self.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM, request) }?.value)
    }

    /// The GPU's clock, in ticks. The call wakes the device.
    pub fn timestamp(&self) -> Result<u64> {
        let request = drm_i915_reg_read {
            offset: u64::from(register::TIMESTAMP) | I915_REG_READ_8B_WA,
            val: 0,
        };
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.ioctl(DRM_IOCTL_I915_REG_READ, request) }?.val)
    }

    /// The execution units that are not fused off.
    pub fn units(&self) -> Result<Units> {
        self.query("DRM_I915_QUERY_TOPOLOGY_INFO", DRM_I915_QUERY_TOPOLOGY_INFO, |reply| {
            // SAFETY: `reply` is longer than the header, which any bytes are a valid value of.
            let header = unsafe { reply.as_ptr().cast::<drm_i915_query_topology_info>().read_unaligned() };
            count_units(&header, &reply[size_of_val(&header)..])
        })
    }

    /// Makes a query, whose reply `read` is given padded with zeros.
    fn query<T>(
        &self,
        call: &'static str,
        query_id: u64,
        read: impl FnOnce(&[u8; REPLY_BYTES]) -> Option<T>,
    ) -> Result<T> {
        let mut reply = [0u8; REPLY_BYTES];
        let data_ptr = reply.as_mut_ptr().expose_provenance() as u64;
        let mut item = drm_i915_query_item {
            query_id,
            length: REPLY_BYTES as i32,
            flags: 0,
            data_ptr,
        };
        let request = drm_i915_query {
            num_items: 1,
            flags: 0,
            items_ptr: (&raw mut item).expose_provenance() as u64,
        };
        // SAFETY: the kernel updates the one item, and writes at most its `length` bytes to `reply`.
        unsafe { self.ioctl(DRM_IOCTL_I915_QUERY, request) }?;
        read(&reply).ok_or(Error::System {
            call,
            errno: if item.length < 0 { -item.length } else { libc::ENODEV },
        })
    }
}

/// Counts the bits of the masks of slices, subslices and execution units, which follow each other in `masks`.
fn count_units(header: &drm_i915_query_topology_info, masks: &[u8]) -> Option<Units> {
    let count = |start: u16, bytes: usize| -> Option<u32> {
        Some(
            masks
                .get(start.into()..)?
                .get(..bytes)?
                .iter()
                .map(|byte| byte.count_ones())
                .sum(),
        )
    };
    let slices = usize::from(header.max_slices);
    let units = Units {
        slices: count(0, slices.div_ceil(8))?,
        subslices: count(header.subslice_offset, slices * usize::from(header.subslice_stride))?,
        eus: count(
            header.eu_offset,
            slices * usize::from(header.max_subslices) * usize::from(header.eu_stride),
        )?,
    };
    (units.slices > 0 && units.subslices > 0 && units.eus > 0).then_some(units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fused_off_units_are_not_counted() {
        let header = drm_i915_query_topology_info {
            max_slices: 1,
            max_subslices: 3,
            subslice_offset: 1,
            subslice_stride: 1,
            eu_offset: 2,
            eu_stride: 2,
            ..Default::default()
        };
        let masks = [0b1, 0b101, 0xff, 0xff, 0, 0, 0xff, 0x3f];
        assert_eq!(
            count_units(&header, &masks),
            Some(Units {
                slices: 1,
                subslices: 2,
                eus: 30
            })
        );
        assert_eq!(count_units(&header, &masks[..7]), None);
    }
}
