//! Shared virtual memory and Intel's unified shared memory: allocations that the application names by address.
//!
//! All are memory with the same address on the CPU and the GPU. Host and shared USM stays out of VRAM, since the CPU may
//! touch it at any time.

use std::collections::BTreeMap;
use std::sync::Arc;

use niobe_host::{Mutex, rank};
use niobe_hw::{Memory, PAGE};
use opencl_sys::*;

use super::{Maps, Operand, Part};
use crate::context::Placement;
use crate::{Context, Device, Ref, Result, Span};

/// Which call made an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    /// `clSVMAlloc`.
    Svm,
    /// `clHostMemAllocINTEL`.
    Host,
    /// `clDeviceMemAllocINTEL`.
    Device,
    /// `clSharedMemAllocINTEL`.
    Shared,
}

/// Memory that the application names by address.
#[derive(Clone)]
pub struct Allocation {
    /// The memory.
    pub memory: Arc<Memory>,
    /// Which call made it.
    pub kind: AllocationKind,
    /// The device that the application named.
    pub device: Option<Ref<Device>>,
    /// The allocation flags that the application gave.
    pub flags: cl_mem_alloc_flags_intel,
    /// Its maps, if it is in VRAM. Those of system memory only wait.
    maps: Option<Arc<Maps>>,
}

impl Allocation {
    /// Its first address.
    pub fn address(&self) -> usize {
        self.memory.address() as usize
    }
}

/// A context's allocations, by their addresses.
#[derive(Default)]
struct Allocations(Mutex<BTreeMap<usize, Allocation>, rank::Allocations>);

fn allocations(context: &Context) -> Option<&Allocations> {
    Some(context.resources_if_made()?.extension(Allocations::default))
}

/// Calls `visit` with the memory of every allocation of one of these `kinds`.
pub(crate) fn for_each(context: &Context, kinds: &[AllocationKind], mut visit: impl FnMut(&Arc<Memory>)) {
    let Some(allocations) = allocations(context) else {
        return;
    };
    for allocation in allocations.0.lock().values() {
        if kinds.contains(&allocation.kind) {
            visit(&allocation.memory);
        }
    }
}

/// Allocates `size` bytes, and returns their address. An `alignment` of 0 asks for the default.
pub fn allocate(
    context: &Context,
    size: usize,
    alignment: usize,
    kind: AllocationKind,
    device: Option<Ref<Device>>,
    flags: cl_mem_alloc_flags_intel,
) -> Result<usize> {
    let all_share = context.devices().iter().all(|device| device.has_svm());
    ensure!(
        all_share,
        CL_INVALID_OPERATION,
        "a device of the context has no shared virtual memory"
    );
    let limit = context.max_allocation();
    ensure!(
        size > 0 && size as u64 <= limit,
        CL_INVALID_BUFFER_SIZE,
        "an allocation has 1 to {limit} bytes, not {size}"
    );
    let is_possible = alignment == 0 || (alignment.is_power_of_two() && alignment <= PAGE);
    ensure!(
        is_possible,
        CL_INVALID_VALUE,
        "the alignment {alignment} is not a power of two up to {PAGE}"
    );
    let placement = match kind {
        AllocationKind::Svm | AllocationKind::Device => Placement::Device,
        AllocationKind::Host | AllocationKind::Shared => Placement::Host,
    };
    let memory = context.allocate(placement, size.max(alignment))?;
    ensure!(
        memory.shares_address(),
        CL_OUT_OF_RESOURCES,
        "the process's memory lies at addresses that the GPU reserves"
    );
    let memory = if size < alignment {
        memory.slice(0, size)
    } else {
        memory
    };
    let allocation = Allocation {
        maps: memory.is_device_local().then(Arc::default),
        memory,
        kind,
        device,
        flags,
    };
    let address = allocation.address();
    let allocations = context.resources()?.extension(Allocations::default);
    allocations.0.lock().insert(address, allocation);
    Ok(address)
}

/// Frees the allocation that starts at `address`, unless that is 0. Commands that use it keep it until they have run.
pub fn free(context: &Context, address: usize) -> Result<()> {
    match allocations(context).and_then(|allocations| allocations.0.lock().remove(&address)) {
        Some(freed) => context.note_release(&freed.memory),
        None => ensure!(
            address == 0,
            CL_INVALID_VALUE,
            "{address:#x} is not the start of an allocation of the context"
        ),
    }
    Ok(())
}

/// The allocation that holds `address`.
pub fn find(context: &Context, address: usize) -> Option<Allocation> {
    let allocations = allocations(context)?.0.lock();
    let (start, allocation) = allocations.range(..=address).next_back()?;
    (address - start < allocation.memory.size()).then(|| allocation.clone())
}

/// The maps of the allocation that holds `address`, if that is in VRAM.
pub(crate) fn maps_at(context: &Context, address: usize) -> Option<Arc<Maps>> {
    context.resources_if_made()?.space.vram_gpu()?;
    find(context, address)?.maps
}

/// The memory at `span`, as GPU memory if it starts in an allocation.
pub fn operand(context: &Context, span: Span<'static>) -> Result<Operand> {
    let Some(allocation) = find(context, span.address()) else {
        return Ok(Operand::Host(span));
    };
    let (offset, size) = (span.address() - allocation.address(), span.len());
    ensure!(
        size <= allocation.memory.size() - offset,
        CL_INVALID_VALUE,
        "{size} bytes at {:p} leave their allocation",
        span.as_ptr()
    );
    Ok(Operand::Gpu(Part::new(allocation.memory, offset, size)))
}
