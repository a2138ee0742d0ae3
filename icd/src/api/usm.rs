//! `cl_intel_unified_shared_memory`.

use std::ffi::c_void;

use niobe_runtime::commands::Migration;
use niobe_runtime::memory::{AllocationKind, Operand, shared};
use niobe_runtime::scheduling::Marker;
use niobe_runtime::{Context, Device, Queue, Ref, Result};
use opencl_sys::*;

use super::{pairs, svm, transfer};
use crate::abi::{Address, Enqueue, In, Out, Reply};

type Properties<'a> = In<'a, cl_mem_properties_intel>;

pub fn allocate_host(
    context: Ref<Context>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<Address> {
    allocate(&context, AllocationKind::Host, None, properties, size, alignment)
}

pub fn allocate_device(
    context: Ref<Context>,
    device: Ref<Device>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<Address> {
    let device = Some(device);
    allocate(&context, AllocationKind::Device, device, properties, size, alignment)
}

pub fn allocate_shared(
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<Address> {
    allocate(&context, AllocationKind::Shared, device, properties, size, alignment)
}

fn allocate(
    context: &Context,
    kind: AllocationKind,
    device: Option<Ref<Device>>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<Address> {
    /// The property in which programs pass ordinary memory flags to Intel's driver.
    const MEM_FLAGS: u64 = CL_MEM_FLAGS as u64;
    const PLACEMENTS: u64 = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    device.as_ref().map(|device| context.index_of(device)).transpose()?;
    let mut flags = 0;
    for pair in pairs(properties.properties(), CL_INVALID_PROPERTY) {
        match pair? {
            (CL_MEM_ALLOC_FLAGS_INTEL, value)
                if value & !(CL_MEM_ALLOC_WRITE_COMBINED_INTEL | PLACEMENTS) == 0
                    && value & PLACEMENTS != PLACEMENTS =>
            {
                flags = value;
            }
            (MEM_FLAGS, _) => {}
            (name, value) => {
                fail!(
                    CL_INVALID_PROPERTY,
                    "an allocation has no property {name:#x} with the value {value:#x}"
                )
            }
        }
    }
    shared::allocate(context, size, alignment as usize, kind, device, flags).map(Address)
}

pub fn free(context: Ref<Context>, pointer: Out<c_void>) -> Result<()> {
    shared::free(&context, pointer.address())
}

pub fn blocking_free(context: Ref<Context>, pointer: Out<c_void>) -> Result<()> {
    context.wait_for_gpus();
    free(context, pointer)
}

pub fn get_info(context: Ref<Context>, pointer: In<c_void>, name: cl_mem_info_intel, reply: Reply) -> Result<()> {
    let allocation =
        shared::find(&context, pointer.address()).filter(|allocation| allocation.kind != AllocationKind::Svm);
    let allocation = allocation.as_ref();
    match name {
        CL_MEM_ALLOC_TYPE_INTEL => reply.uint(match allocation.map(|allocation| allocation.kind) {
            Some(AllocationKind::Host) => CL_MEM_TYPE_HOST_INTEL,
            Some(AllocationKind::Device) => CL_MEM_TYPE_DEVICE_INTEL,
            Some(AllocationKind::Shared) => CL_MEM_TYPE_SHARED_INTEL,
            Some(AllocationKind::Svm) | None => CL_MEM_TYPE_UNKNOWN_INTEL,
        }),
        CL_MEM_ALLOC_BASE_PTR_INTEL => reply.size(allocation.map_or(0, |allocation| allocation.address())),
        CL_MEM_ALLOC_SIZE_INTEL => reply.size(allocation.map_or(0, |allocation| allocation.memory.size())),
        CL_MEM_ALLOC_DEVICE_INTEL => reply.object(allocation.and_then(|allocation| allocation.device.as_ref())),
        _ if name == CL_MEM_ALLOC_FLAGS_INTEL as cl_mem_info_intel => {
            reply.ulong(allocation.map_or(0, |allocation| allocation.flags))
        }
        _ => reply.unknown(name),
    }
}

pub fn copy(
    queue: Ref<Queue>,
    blocking: bool,
    target: Out<c_void>,
    source: In<c_void>,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    let command = svm::copy_command(&queue, target, source, size)?;
    enqueue.submit(&queue, CL_COMMAND_MEMCPY_INTEL, blocking, command)
}

pub fn fill(
    queue: Ref<Queue>,
    target: Out<c_void>,
    pattern: In<c_void>,
    pattern_size: usize,
    size: usize,
    enqueue: Enqueue,
) -> Result<()> {
    fill_with(&queue, target, transfer::pattern(pattern, pattern_size)?, size, enqueue)
}

pub fn set(queue: Ref<Queue>, target: Out<c_void>, value: cl_int, size: usize, enqueue: Enqueue) -> Result<()> {
    fill_with(&queue, target, &[value as u8], size, enqueue)
}

fn fill_with(queue: &Ref<Queue>, target: Out<c_void>, pattern: &[u8], size: usize, enqueue: Enqueue) -> Result<()> {
    let fill = svm::fill_command(queue, target, pattern, size)?;
    enqueue.submit(queue, CL_COMMAND_MEMFILL_INTEL, false, fill)
}

pub fn migrate(
    queue: Ref<Queue>,
    pointer: In<c_void>,
    size: usize,
    flags: cl_mem_migration_flags,
    enqueue: Enqueue,
) -> Result<()> {
    let mut migration = Migration::new(&queue, flags)?;
    if let Operand::Gpu(part) = svm::operand(&queue, pointer, size)? {
        migration.add(&part.memory);
    }
    enqueue.submit(&queue, CL_COMMAND_MIGRATEMEM_INTEL, false, migration)
}

pub fn advise(
    queue: Ref<Queue>,
    pointer: In<c_void>,
    size: usize,
    advice: cl_mem_advice_intel,
    enqueue: Enqueue,
) -> Result<()> {
    svm::operand(&queue, pointer, size)?;
    ensure!(
        advice == 0,
        CL_INVALID_VALUE,
        "the extension defines no advice {advice:#x}"
    );
    enqueue.submit(&queue, CL_COMMAND_MEMADVISE_INTEL, false, Marker)
}
