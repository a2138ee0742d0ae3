//! The ioctls that describe the kernel and the GPU.

use niobe_commands::{DeviceInfo, Generation, Topology, register};
use niobe_i915_sys::*;

use super::File;
use super::error::{Refusal, Result, ensure, require};
use super::user::UserMemory;
use crate::faults::Feature;

const APERTURE_BYTES: u64 = 4 << 30;
/// The registers that detile mappings through the aperture. Where there are none, drivers record no tiling.
const FENCE_REGISTERS: i32 = 32;
/// `HAS_ALIASING_PPGTT`: each context can have an address space of its own.
const FULL_PPGTT: i32 = 2;
/// `HAS_GPU_RESET`: one engine can be reset alone.
const ENGINE_RESET: i32 = 2;
/// `MMAP_GTT_VERSION` from which `MMAP_OFFSET` exists.
const MMAP_OFFSET_VERSION: i32 = 4;

/// Xe-HPG's mask of subslices has this many bits.
const XE_HPG_SUBSLICE_BITS: u32 = 32;

/// The classes of a part's engines. It has one of each, as i915 also joins DG2's compute engines into one.
pub fn engine_classes(device: DeviceInfo) -> &'static [u16] {
    const CLASSES: [u16; 5] = [
        I915_ENGINE_CLASS_RENDER,
        I915_ENGINE_CLASS_COPY,
        I915_ENGINE_CLASS_VIDEO,
        I915_ENGINE_CLASS_VIDEO_ENHANCE,
        I915_ENGINE_CLASS_COMPUTE,
    ];
    &CLASSES[..CLASSES.len() - usize::from(device.generation() < Generation::XeHpg)]
}

impl File {
    pub(super) fn version(&self, user: &UserMemory, version: &mut drm_version) -> Result {
        (version.version_major, version.version_minor, version.version_patchlevel) = (1, 6, 0);
        for (buffer, length, text) in [
            (version.name, &mut version.name_len, "i915"),
            (version.date, &mut version.date_len, "20201103"),
            (version.desc, &mut version.desc_len, "Intel Graphics"),
        ] {
            if !buffer.is_null() {
                user.write(buffer as u64, &text.as_bytes()[..text.len().min(*length as usize)])?;
            }
            *length = text.len() as _;
        }
        Ok(())
    }

    pub(super) fn get_cap(&self, cap: &mut drm_get_cap) -> Result {
        cap.value = match u32::try_from(cap.capability) {
            Ok(DRM_CAP_SYNCOBJ) => Feature::Syncobj.is_present().into(),
            Ok(DRM_CAP_SYNCOBJ_TIMELINE) => 0,
            _ => return Err(Refusal::expected(libc::EINVAL)),
        };
        Ok(())
    }

    pub(super) fn get_param(&self, user: &UserMemory, argument: &mut drm_i915_getparam) -> Result {
        let device = self.gpu.device;
        let if_present = |feature, value| require(feature, libc::EINVAL).map(|()| value);
        let value = match argument.param {
            I915_PARAM_CHIPSET_ID => device.pci_id.into(),
            I915_PARAM_REVISION => production_revision(device.product),
            I915_PARAM_EU_TOTAL => device.topology.eus().cast_signed(),
            I915_PARAM_SUBSLICE_TOTAL => device.topology.subslices().cast_signed(),
            I915_PARAM_SLICE_MASK | I915_PARAM_SUBSLICE_MASK if self.is_xe_hpg() => {
                return Err(Refusal::expected(libc::EINVAL));
            }
            I915_PARAM_NUM_FENCES_AVAIL if self.is_xe_hpg() => 0,
            I915_PARAM_SLICE_MASK => low_bits(device.topology.slices) as i32,
            I915_PARAM_SUBSLICE_MASK => low_bits(device.topology.subslices_per_slice) as i32,
            I915_PARAM_NUM_FENCES_AVAIL => FENCE_REGISTERS,
            I915_PARAM_HAS_LLC => device.product.info().has_llc.into(),
            I915_PARAM_HAS_ALIASING_PPGTT => FULL_PPGTT,
            I915_PARAM_HAS_GPU_RESET => ENGINE_RESET,
            I915_PARAM_HAS_SCHEDULER => {
                I915_SCHEDULER_CAP_ENABLED | I915_SCHEDULER_CAP_PRIORITY | I915_SCHEDULER_CAP_PREEMPTION
            }
            I915_PARAM_MMAP_GTT_VERSION => MMAP_OFFSET_VERSION - i32::from(!Feature::MmapOffset.is_present()),
            I915_PARAM_CS_TIMESTAMP_FREQUENCY => {
                if_present(Feature::TimestampFrequency, self.gpu.clock.frequency.cast_signed())?
            }
            I915_PARAM_HAS_USERPTR_PROBE => if_present(Feature::UserptrProbe, 1)?,
            I915_PARAM_HAS_EXEC_FENCE_ARRAY => if_present(Feature::Syncobj, 1)?,
            I915_PARAM_HAS_EXECBUF2
            | I915_PARAM_HAS_BSD
            | I915_PARAM_HAS_VEBOX
            | I915_PARAM_HAS_WAIT_TIMEOUT
            | I915_PARAM_HAS_EXEC_NO_RELOC
            | I915_PARAM_HAS_EXEC_HANDLE_LUT
            | I915_PARAM_HAS_EXEC_SOFTPIN
            | I915_PARAM_HAS_EXEC_ASYNC
            | I915_PARAM_HAS_EXEC_BATCH_FIRST
            | I915_PARAM_HAS_EXEC_CAPTURE
            | I915_PARAM_HAS_CONTEXT_ISOLATION
            | I915_PARAM_MMAP_VERSION => 1,
            I915_PARAM_HAS_POOLED_EU
            | I915_PARAM_MIN_EU_IN_POOL
            | I915_PARAM_HAS_EXEC_FENCE
            | I915_PARAM_HAS_EXEC_TIMELINE_FENCES => 0,
            _ => return Err(Refusal::expected(libc::EINVAL)),
        };
        user.write(argument.value as u64, &[value]).map(drop)
    }

    /// An item that fails gets the negated error number as its length; the ioctl still succeeds.
    pub(super) fn query(&self, user: &UserMemory, query: &mut drm_i915_query) -> Result {
        ensure!(query.flags == 0, "the flags are not zero");
        let mut items: Vec<drm_i915_query_item> = user.read_array(query.items_ptr, query.num_items)?;
        for item in &mut items {
            ensure!(item.query_id != 0, "there is no query 0");
            item.length = self.answer(user, item).unwrap_or_else(|refusal| -refusal.errno);
        }
        user.write(query.items_ptr, &items).map(drop)
    }

    fn answer(&self, user: &UserMemory, item: &drm_i915_query_item) -> Result<i32> {
        match item.query_id {
            DRM_I915_QUERY_TOPOLOGY_INFO if Feature::Topology.is_present() => {
                let (header, masks) = topology(self.gpu.device);
                reply(user, item, header, &masks)
            }
            DRM_I915_QUERY_GEOMETRY_SUBSLICES if self.is_xe_hpg() => {
                let (header, masks) = topology(self.gpu.device);
                reply(user, item, header, &masks)
            }
            DRM_I915_QUERY_HWCONFIG_BLOB if self.is_xe_hpg() => reply(user, item, (), &firmware_table(self.gpu.device)),
            DRM_I915_QUERY_ENGINE_INFO => {
                let engines = engine_classes(self.gpu.device)
                    .iter()
                    .map(|&engine_class| drm_i915_engine_info {
                        engine: i915_engine_class_instance {
                            engine_class,
                            engine_instance: 0,
                        },
                        // VA-API drivers look for video engines that have a scaler.
                        capabilities: I915_VIDEO_AND_ENHANCE_CLASS_CAPABILITY_SFC
                            * u64::from(matches!(
                                engine_class,
                                I915_ENGINE_CLASS_VIDEO | I915_ENGINE_CLASS_VIDEO_ENHANCE
                            )),
                        ..Default::default()
                    });
                let engines: Vec<_> = engines.collect();
                let header = drm_i915_query_engine_info {
                    num_engines: engines.len() as u32,
                    rsvd: [0; _],
                };
                reply(user, item, header, &engines)
            }
            DRM_I915_QUERY_MEMORY_REGIONS if Feature::CreateExt.is_present() => {
                // SAFETY: `sysconf` has no precondition.
                let size = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as u64;
                let device = &self.gpu.memory;
                let regions = [
                    region(I915_MEMORY_CLASS_SYSTEM, size, size),
                    region(I915_MEMORY_CLASS_DEVICE, device.size, device.visible_size),
                ];
                let num_regions = 1 + u32::from(self.is_discrete());
                let header = drm_i915_query_memory_regions {
                    num_regions,
                    rsvd: [0; _],
                };
                reply(user, item, header, &regions[..num_regions as usize])
            }
            _ => Err(Refusal::expected(libc::EINVAL)),
        }
    }

    pub(super) fn read_register(&self, argument: &mut drm_i915_reg_read) -> Result {
        require(Feature::RegisterRead, libc::EINVAL)?;
        if argument.offset & !I915_REG_READ_8B_WA != register::TIMESTAMP.into() {
            return Err(Refusal::expected(libc::EINVAL));
        }
        argument.val = self.gpu.clock.timestamp();
        Ok(())
    }

    pub(super) fn get_aperture(&self, aperture: &mut drm_i915_gem_get_aperture) -> Result {
        *aperture = drm_i915_gem_get_aperture {
            aper_size: APERTURE_BYTES,
            aper_available_size: APERTURE_BYTES,
        };
        Ok(())
    }
}

/// A stepping that was sold, so that drivers leave out the workarounds for prototypes.
fn production_revision(product: niobe_commands::Product) -> i32 {
    use niobe_commands::Product::*;
    match product {
        AlderLakeS | AlderLakeP => 12,
        AlderLakeN | Dg2G12 => 0,
        Dg2G10 | MeteorLakeH | MeteorLakeU => 8,
        Dg2G11 => 5,
        ArrowLakeS | ArrowLakeH => 3,
        IceLake => 7,
        _ if product.generation() == Generation::Gen9 => 6,
        _ => 1,
    }
}

pub fn low_bits(count: u32) -> u64 {
    (1 << count) - 1
}

/// Only a privileged process is told how much is free.
fn region(memory_class: u16, size: u64, visible_size: u64) -> drm_i915_memory_region_info {
    drm_i915_memory_region_info {
        region: drm_i915_gem_memory_class_instance {
            memory_class,
            memory_instance: 0,
        },
        probed_size: size,
        unallocated_size: size,
        probed_cpu_visible_size: visible_size,
        unallocated_cpu_visible_size: visible_size,
        ..Default::default()
    }
}

/// The entries of the firmware's description of the chip that compute drivers read: key, length and value.
fn firmware_table(device: DeviceInfo) -> [[u32; 3]; 7] {
    const MAX_SLICES: u32 = 1;
    const MAX_SUBSLICES: u32 = 2;
    const EUS_PER_SUBSLICE: u32 = 3;
    const THREADS_PER_EU: u32 = 15;
    const RENDER_ENGINES: u32 = 23;
    const COMPUTE_ENGINES: u32 = 24;
    const LOCAL_MEMORY_KIB: u32 = 65;
    [
        (MAX_SLICES, device.chip_subslices() / 4),
        (MAX_SUBSLICES, device.chip_subslices()),
        (EUS_PER_SUBSLICE, device.topology.eus_per_subslice),
        (THREADS_PER_EU, device.product.info().threads_per_eu),
        (RENDER_ENGINES, 1),
        (COMPUTE_ENGINES, 1),
        (LOCAL_MEMORY_KIB, 128),
    ]
    .map(|(key, value)| [key, 1, value])
}

/// The shape in which i915 reports a part, and each slice's mask of subslices. On Xe-HPG that is one slice, in which
/// the model puts the fused-off subslices first.
pub fn reported_shape(device: DeviceInfo) -> (Topology, u64) {
    let shape = device.topology;
    if device.generation() < Generation::XeHpg {
        return (shape, low_bits(shape.subslices_per_slice));
    }
    let mask = low_bits(shape.subslices()) << (device.chip_subslices() - shape.subslices());
    (
        Topology {
            slices: 1,
            subslices_per_slice: XE_HPG_SUBSLICE_BITS,
            ..shape
        },
        mask,
    )
}

/// Gives the reply's length, and writes it unless the item only asks for that.
fn reply<H: Copy, T: Copy>(user: &UserMemory, item: &drm_i915_query_item, header: H, rest: &[T]) -> Result<i32> {
    let length = (size_of::<H>() + size_of_val(rest)) as i32;
    if item.length != 0 {
        ensure!(
            item.length >= length && item.flags == 0,
            "the buffer is too short, or a flag is set"
        );
        user.write(user.write(item.data_ptr, &[header])?, rest)?;
    }
    Ok(length)
}

/// The mask of slices, then each slice's mask of subslices, then each subslice's mask of execution units.
fn topology(device: DeviceInfo) -> (drm_i915_query_topology_info, Vec<u8>) {
    let (shape, present) = reported_shape(device);
    let mask = |bits: u32, set: u64| (low_bits(bits) & set).to_le_bytes()[..bits.div_ceil(8) as usize].to_vec();
    let (slices, subslices) = (mask(shape.slices, u64::MAX), mask(shape.subslices_per_slice, present));
    let is_present = |subslice| present >> (subslice % shape.subslices_per_slice) & 1 != 0;
    let eus =
        (0..shape.subslices()).flat_map(|at| mask(shape.eus_per_subslice, if is_present(at) { u64::MAX } else { 0 }));
    let all_subslices = subslices.repeat(shape.slices as usize);
    let header = drm_i915_query_topology_info {
        flags: 0,
        max_slices: shape.slices as u16,
        max_subslices: shape.subslices_per_slice as u16,
        max_eus_per_subslice: shape.eus_per_subslice as u16,
        subslice_offset: slices.len() as u16,
        subslice_stride: subslices.len() as u16,
        eu_offset: (slices.len() + all_subslices.len()) as u16,
        eu_stride: shape.eus_per_subslice.div_ceil(8) as u16,
    };
    (header, [slices, all_subslices, eus.collect()].concat())
}
