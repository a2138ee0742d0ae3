//! What a device says about itself.

use niobe_commands::Generation;
use niobe_compiler::SPIRV_VERSIONS;
use niobe_hw::{Adapter, CACHE_LINE};
use niobe_runtime::memory::image::limits;
use niobe_runtime::{Device, Mem, Platform, Result};
use opencl_sys::*;

use crate::abi::{Borrowed, Reply};
use crate::api::{extensions, platform, queue};

/// Applications key their own caches of binaries on this.
const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");
const INTEL: u16 = 0x8086;
/// The widths that the compiler chooses from.
const SUB_GROUP_SIZES: [usize; 3] = [8, 16, 32];
const FP_CONFIG: cl_device_fp_config =
    CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;

/// Each group of queries answers its own, and gives nothing for the rest.
type Answer = Option<Result<()>>;

pub fn get_info(device: Borrowed<Device>, name: cl_device_info, reply: Reply) -> Result<()> {
    identity(&device, name, &reply)
        .or_else(|| execution(&device, name, &reply))
        .or_else(|| memory(&device, name, &reply))
        .or_else(|| images(&device, name, &reply))
        .or_else(|| language(&device, name, &reply))
        .or_else(|| absent(name, &reply))
        .unwrap_or_else(|| reply.unknown(name))
}

fn identity(device: &Device, name: cl_device_info, reply: &Reply) -> Answer {
    let (adapter, info) = (device.adapter(), device.adapter().info);
    Some(match name {
        CL_DEVICE_TYPE => reply.ulong(CL_DEVICE_TYPE_GPU),
        CL_DEVICE_NAME => reply.text(info.name),
        CL_DEVICE_VENDOR => reply.text(platform::VENDOR),
        CL_DEVICE_VENDOR_ID => reply.uint(INTEL.into()),
        CL_DEVICE_ID_INTEL => reply.uint(info.pci_id.into()),
        CL_DEVICE_IP_VERSION_INTEL => reply.uint(ip_version(adapter)),
        CL_DEVICE_PLATFORM => reply.object(Platform::get()),
        CL_DEVICE_PROFILE => reply.text(platform::PROFILE),
        CL_DEVICE_VERSION => reply.text(platform::VERSION),
        CL_DEVICE_NUMERIC_VERSION => reply.uint(platform::NUMERIC_VERSION),
        CL_DRIVER_VERSION => reply.text(DRIVER_VERSION),
        // The form that the specification requires, with a date that says that none has been.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => reply.text("v0000-01-01-00"),
        CL_DEVICE_EXTENSIONS => reply.text(
            device
                .extension_names
                .get_or_init(|| extensions::names(extensions::of(device))),
        ),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => extensions::reply_versions(reply, extensions::of(device)),
        CL_DEVICE_AVAILABLE => reply.flag(true),
        CL_DEVICE_REFERENCE_COUNT => reply.uint(1),
        CL_DEVICE_UUID_KHR => {
            // As Mesa and Intel's newer drivers lay it out, so that programs can match a GPU across APIs.
            let pci = adapter.pci_address();
            let place = [pci.domain, pci.bus | pci.device << 8, pci.function, 0].map(|part| part as u16);
            reply.list(&[&[INTEL, info.pci_id, adapter.revision], &place[..], &[0]].concat())
        }
        CL_DRIVER_UUID_KHR => reply.value(padded::<CL_UUID_SIZE_KHR>(&format!("Niobe {DRIVER_VERSION}"))),
        CL_DEVICE_LUID_VALID_KHR => reply.flag(false),
        CL_DEVICE_LUID_KHR => reply.value([0u8; CL_LUID_SIZE_KHR]),
        CL_DEVICE_NODE_MASK_KHR => reply.uint(0),
        CL_DEVICE_PCI_BUS_INFO_KHR => {
            let pci = adapter.pci_address();
            reply.list(&[pci.domain, pci.bus, pci.device, pci.function])
        }
        _ => return None,
    })
}

/// The number that Intel's driver gives, by which libraries choose their kernels.
fn ip_version(adapter: &Adapter) -> cl_uint {
    let release = adapter.product().ip_release;
    match adapter.info.generation() {
        Generation::Gen9 => 9 << 16,
        Generation::Gen11 => 11 << 16,
        Generation::Gen12Lp => 12 << 16,
        // Its later releases pack an architecture, a release and a revision.
        Generation::XeHpg => 12 << 22 | release << 14 | u32::from(adapter.revision) & 0x3f,
    }
}

fn padded<const LENGTH: usize>(text: &str) -> [u8; LENGTH] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

fn execution(device: &Device, name: cl_device_info, reply: &Reply) -> Answer {
    let (adapter, units) = (device.adapter(), device.adapter().units);
    let group_size = || adapter.max_work_group_size() as usize;
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => reply.uint(units.eus),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => reply.uint(adapter.max_frequency().unwrap_or(0)),
        CL_DEVICE_NUM_SLICES_INTEL => reply.uint(units.slices),
        CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL => reply.uint(units.subslices.div_ceil(units.slices)),
        CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL => reply.uint(units.eus.div_ceil(units.subslices)),
        CL_DEVICE_NUM_THREADS_PER_EU_INTEL => reply.uint(adapter.product().threads_per_eu),
        CL_DEVICE_FEATURE_CAPABILITIES_INTEL => reply.ulong(
            u64::from(adapter.info.generation() >= Generation::Gen12Lp) * CL_DEVICE_FEATURE_FLAG_DP4A_INTEL
                + u64::from(adapter.product().has_systolic_array) * CL_DEVICE_FEATURE_FLAG_DPAS_INTEL,
        ),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => reply.uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => reply.list(&[group_size(); 3]),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => reply.size(group_size()),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            reply.size(SUB_GROUP_SIZES[2] * adapter.product().fused_threads as usize)
        }
        CL_DEVICE_MAX_NUM_SUB_GROUPS => reply.uint(if device.language().has("__opencl_c_subgroups") {
            (group_size() / SUB_GROUP_SIZES[0]) as u32
        } else {
            0
        }),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => reply.list(&SUB_GROUP_SIZES),
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => reply.flag(device.language().has("cl_khr_subgroups")),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => reply.flag(true),
        CL_DEVICE_MAX_PARAMETER_SIZE => reply.size(2048),
        CL_DEVICE_EXECUTION_CAPABILITIES => reply.ulong(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES | CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => {
            reply.ulong(queue::SUPPORTED_FLAGS)
        }
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => reply.ulong(0),
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => reply.ulong(CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR),
        CL_DEVICE_QUEUE_FAMILY_PROPERTIES_INTEL => {
            let mut family = [queue::SUPPORTED_FLAGS, CL_QUEUE_DEFAULT_CAPABILITIES_INTEL]
                .map(u64::to_ne_bytes)
                .concat();
            let is_compute = adapter.product().has_compute_engine;
            let engine = if is_compute { b"ccs" } else { b"rcs" };
            family.extend(1u32.to_ne_bytes().iter().chain(engine));
            family.resize(size_of::<cl_queue_family_properties_intel>(), 0);
            reply.list(&family)
        }
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => reply.size(adapter.clock.resolution_ns() as usize),
        CL_DEVICE_PRINTF_BUFFER_SIZE => reply.size(niobe_runtime::program::printf::BUFFER_SIZE),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => reply.flag(true),
        _ => return None,
    })
}

fn memory(device: &Device, name: cl_device_info, reply: &Reply) -> Answer {
    const USM_ACCESS: cl_bitfield =
        CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    let if_svm = |capabilities| reply.ulong(if device.has_svm() { capabilities } else { 0 });
    let has_globals = || device.language().has("__opencl_c_program_scope_global_variables");
    let if_globals = |size| reply.size(if has_globals() { size } else { 0 });
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => reply.uint(64),
        CL_DEVICE_ENDIAN_LITTLE => reply.flag(true),
        CL_DEVICE_HOST_UNIFIED_MEMORY => reply.flag(device.adapter().device_memory().is_none()),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => reply.flag(false),
        CL_DEVICE_GLOBAL_MEM_SIZE => reply.ulong(device.adapter().memory_size()),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE | CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => reply.ulong(device.max_allocation()),
        CL_DEVICE_MAX_CONSTANT_ARGS => reply.uint(8),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => reply.uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => reply.ulong(device.adapter().l3_size()),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE
        | CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => reply.uint(CACHE_LINE as u32),
        CL_DEVICE_LOCAL_MEM_TYPE => reply.uint(CL_LOCAL),
        CL_DEVICE_LOCAL_MEM_SIZE => reply.ulong(Device::LOCAL_MEMORY.into()),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => reply.uint(Mem::ALIGNMENT as u32),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => reply.uint(Mem::ALIGNMENT as u32 * u8::BITS),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE => if_globals(64 << 10),
        CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => if_globals(device.max_allocation() as usize),
        CL_DEVICE_SVM_CAPABILITIES => if_svm(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
        // As in Intel's driver, a discrete GPU promises no atomics on the host's memory.
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL if device.adapter().device_memory().is_some() => {
            if_svm(CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL)
        }
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => if_svm(USM_ACCESS),
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            reply.ulong(0)
        }
        _ => return None,
    })
}

fn images(device: &Device, name: cl_device_info, reply: &Reply) -> Answer {
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => reply.flag(true),
        CL_DEVICE_MAX_SAMPLERS => reply.uint(limits::SAMPLERS),
        CL_DEVICE_MAX_READ_IMAGE_ARGS | CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            reply.uint(limits::ARGUMENTS)
        }
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => reply.uint(limits::ALIGNMENT as _),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT | CL_DEVICE_PLANAR_YUV_MAX_WIDTH_INTEL => {
            reply.size(limits::SIDE)
        }
        CL_DEVICE_PLANAR_YUV_MAX_HEIGHT_INTEL => reply.size(limits::PLANAR_HEIGHT),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            reply.size(limits::SIDE_3D)
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => {
            reply.size(limits::BUFFER.min(device.max_allocation() as usize / limits::PIXEL))
        }
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR
        | CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => {
            reply.list(&crate::api::external::HANDLE_TYPES)
        }
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => reply.size(limits::LAYERS),
        _ => return None,
    })
}

fn language(device: &Device, name: cl_device_info, reply: &Reply) -> Answer {
    let language = device.language();
    let atomics = |least: cl_device_atomic_capabilities| {
        let optional = [
            ("__opencl_c_atomic_order_acq_rel", CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
            ("__opencl_c_atomic_order_seq_cst", CL_DEVICE_ATOMIC_ORDER_SEQ_CST),
            ("__opencl_c_atomic_scope_device", CL_DEVICE_ATOMIC_SCOPE_DEVICE),
            (
                "__opencl_c_atomic_scope_all_devices",
                CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES,
            ),
        ];
        let least = least | CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
        reply.ulong(
            optional
                .iter()
                .filter(|(feature, _)| language.has(feature))
                .fold(least, |all, (_, bit)| all | bit),
        )
    };
    Some(match name {
        CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => {
            reply.flag(niobe_compiler::is_available(device.target().product.family()))
        }
        // The newest version that is wholly there: OpenCL C 2.0 needs pipes and device-side enqueue.
        CL_DEVICE_OPENCL_C_VERSION => reply.text("OpenCL C 1.2 "),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => extensions::reply_versions(
            reply,
            language.c_versions().iter().map(|&version| ("OpenCL C", version)),
        ),
        CL_DEVICE_OPENCL_C_FEATURES => extensions::reply_versions(
            reply,
            language.features().map(|feature| (feature.name, feature.version)),
        ),
        CL_DEVICE_IL_VERSION => reply.text(String::from_iter(
            SPIRV_VERSIONS
                .iter()
                .map(|(major, minor, _)| format!("SPIR-V_{major}.{minor} ")),
        )),
        CL_DEVICE_ILS_WITH_VERSION => {
            extensions::reply_versions(reply, SPIRV_VERSIONS.iter().map(|&version| ("SPIR-V", version)))
        }
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => reply.flag(language.has("__opencl_c_generic_address_space")),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            reply.flag(language.has("__opencl_c_work_group_collective_functions"))
        }
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => atomics(0),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            atomics(CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        CL_DEVICE_HALF_FP_CONFIG | CL_DEVICE_SINGLE_FP_CONFIG => reply.ulong(FP_CONFIG),
        CL_DEVICE_DOUBLE_FP_CONFIG => reply.ulong(if language.has_doubles() { FP_CONFIG } else { 0 }),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => reply.uint(16),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => reply.uint(8),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT => reply.uint(4),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => reply.uint(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            reply.uint(language.has_doubles().into())
        }
        _ => return None,
    })
}

/// Partitions, pipes, device-side queues and built-in kernels, as OpenCL 3.0 reports their absence.
fn absent(name: cl_device_info, reply: &Reply) -> Answer {
    Some(match name {
        CL_DEVICE_PARTITION_MAX_SUB_DEVICES
        | CL_DEVICE_PIPE_SUPPORT
        | CL_DEVICE_MAX_PIPE_ARGS
        | CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS => reply.uint(0),
        CL_DEVICE_PARTITION_AFFINITY_DOMAIN
        | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES
        | CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => reply.ulong(0),
        CL_DEVICE_PARENT_DEVICE | CL_DEVICE_PARTITION_PROPERTIES => reply.size(0),
        CL_DEVICE_PARTITION_TYPE | CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => reply.list::<u8>(&[]),
        CL_DEVICE_BUILT_IN_KERNELS => reply.text(""),
        _ => return None,
    })
}
