//! What i915 says about itself and the GPU.

use niobe_commands::{DeviceInfo, Generation};
use niobe_i915_sys::*;

use super::{Features, I915};
use crate::kmd::ioctl::File;
use crate::kmd::{KernelDriver, ProbeError, Properties, Units};
use crate::{Error, Result};

/// The first version of the mapping interface that has `MMAP_OFFSET`.
const MMAP_OFFSET_VERSION: i32 = 4;
/// Room for the reply to any query that is made here. The longest, a topology, takes under 200 bytes.
const REPLY_BYTES: usize = 1024;

/// Queries the GPU behind `file`.
pub fn probe(file: File) -> std::result::Result<(Box<dyn KernelDriver>, Properties), ProbeError> {
    let pci_id = file.parameter(I915_PARAM_CHIPSET_ID)? as u16;
    let info = DeviceInfo::from_pci_id(pci_id).ok_or(ProbeError::Unsupported(pci_id))?;
    let vram = info.product.info().has_vram.then(|| file.vram()).transpose()?;
    let properties = Properties {
        info,
        revision: file.parameter(I915_PARAM_REVISION)? as u16,
        units: file.units()?,
        address_space_size: file.address_space_size()?,
        timestamp_hertz: file.parameter(I915_PARAM_CS_TIMESTAMP_FREQUENCY)?.max(1) as u64,
        vram: vram.map(|vram| (vram.probed_size, vram.probed_cpu_visible_size)),
    };
    let features = Features {
        // From Xe-HPG on, i915 has the GPU snoop the CPU's caches by default.
        coherent: info.generation() >= Generation::XeHpg || file.parameter(I915_PARAM_HAS_LLC)? != 0,
        mmap_offset: file.parameter(I915_PARAM_MMAP_GTT_VERSION)? >= MMAP_OFFSET_VERSION,
        vram_instance: vram.map(|vram| vram.region.memory_instance),
    };
    Ok((Box::new(I915 { file, features }), properties))
}

impl File {
    fn parameter(&self, param: i32) -> Result<i32> {
        let mut value = 0i32;
        let request = drm_i915_getparam {
            param,
            value: (&raw mut value).expose_provenance(),
        };
        // SAFETY: i915 writes one `int` to `value`.
        unsafe { self.ioctl(DRM_IOCTL_I915_GETPARAM, request) }?;
        Ok(value)
    }

    fn vram(&self) -> Result<drm_i915_memory_region_info> {
        self.query(
            "DRM_I915_QUERY_MEMORY_REGIONS",
            DRM_I915_QUERY_MEMORY_REGIONS,
            |reply| {
                let regions = &reply[size_of::<drm_i915_query_memory_regions>()..];
                regions
                    .chunks_exact(size_of::<drm_i915_memory_region_info>())
                    // SAFETY: each chunk is as long as the structure, which any bytes are a valid value of.
                    .map(|bytes| unsafe { bytes.as_ptr().cast::<drm_i915_memory_region_info>().read_unaligned() })
                    .find(|info| info.region.memory_class == I915_MEMORY_CLASS_DEVICE)
            },
        )
    }

    /// The size of a GPU address space.
    fn address_space_size(&self) -> Result<u64> {
        let request = drm_i915_gem_context_param {
            param: I915_CONTEXT_PARAM_GTT_SIZE,
            ..Default::default()
        };
        // SAFETY: this parameter comes back in the argument itself.
        Ok(unsafe { self.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM, request) }?.value)
    }

    /// The execution units that are not fused off.
    fn units(&self) -> Result<Units> {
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
        // SAFETY: i915 updates the one item, and writes at most its `length` bytes to `reply`.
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
        let mask = masks.get(start.into()..)?.get(..bytes)?;
        Some(mask.iter().map(|byte| byte.count_ones()).sum())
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
