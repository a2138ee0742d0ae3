//! Shared virtual memory and Intel's unified shared memory: allocations that the application names by address.
//!
//! All are memory with the same address on both sides. Host and shared allocations stay out of a card's own memory, since
//! the CPU may touch them at any time.

use std::collections::BTreeMap;
use std::sync::Arc;

use niobe_host::Mutex;
use niobe_hw::{Memory, PAGE};
use opencl_sys::*;

use crate::context::Placement;
use crate::transfer::{Operand, Part};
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
}

impl Allocation {
    /// Its first address.
    #[inline]
    pub fn address(&self) -> usize {
        self.memory.address() as usize
    }
}

/// A context's allocations, by their addresses.
#[derive(Default)]
pub struct SharedAllocations(Mutex<BTreeMap<usize, Allocation>>);

impl SharedAllocations {
    /// Calls `visit` with the memory of every allocation of a kind that `is_wanted`.
    pub(crate) fn for_each(&self, is_wanted: impl Fn(AllocationKind) -> bool, visit: impl FnMut(&Arc<Memory>)) {
        self.0
            .lock()
            .values()
            .filter(|allocation| is_wanted(allocation.kind))
            .map(|allocation| &allocation.memory)
            .for_each(visit);
    }
}

impl Context {
    /// Allocates `size` bytes, and returns their address. An `alignment` of 0 asks for the default.
    pub fn allocate_shared(
        &self,
        size: usize,
        alignment: usize,
        kind: AllocationKind,
        device: Option<Ref<Device>>,
        flags: cl_mem_alloc_flags_intel,
    ) -> Result<usize> {
        let all_share = self.devices().iter().all(|device| device.has_svm());
        ensure!(
            all_share,
            CL_INVALID_OPERATION,
            "a device of the context has no shared virtual memory"
        );
        let limit = self.max_allocation();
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
        let memory = self.allocate(placement, size.max(alignment))?;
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
            memory,
            kind,
            device,
            flags,
        };
        let address = allocation.address();
        self.resources()?.shared.0.lock().insert(address, allocation);
        Ok(address)
    }

    /// Frees the allocation that starts at `address`, unless that is 0. Commands that use it keep it until they have run.
    pub fn free_shared(&self, address: usize) -> Result<()> {
        let freed = self
            .resources_if_made()
            .and_then(|resources| resources.shared.0.lock().remove(&address));
        if let Some(Allocation { memory, .. }) = &freed {
            self.note_release(memory);
            if memory.is_hidden() {
                self.resources()?.shared_maps.forget(memory.span());
            }
        }
        ensure!(
            freed.is_some() || address == 0,
            CL_INVALID_VALUE,
            "{address:#x} is not the start of an allocation of the context"
        );
        Ok(())
    }

    /// Waits for all that the context's queues have sent to the GPU.
    pub fn wait_for_gpus(&self) {
        // A failure is the concern of the queue that it happened on.
        self.streams()
            .iter()
            .for_each(|stream| _ = stream.wait(stream.last_seqno()));
    }

    /// The allocation that holds `address`.
    pub fn find_shared(&self, address: usize) -> Option<Allocation> {
        let allocations = self.resources_if_made()?.shared.0.lock();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        (address - start < allocation.memory.size()).then(|| allocation.clone())
    }

    /// The memory at `span`, as GPU memory if it starts in an allocation and the CPU has no newer copy of it.
    pub fn operand(&self, span: Span<'static>) -> Result<Operand> {
        Ok(match self.shared_part(span)? {
            Some(part) if !(part.memory.is_hidden() && self.resources()?.shared_maps.cover(span.address())) => {
                Operand::Gpu(part)
            }
            _ => Operand::Host(span),
        })
    }

    /// The part of an allocation that `span` stands for, if it starts in one.
    pub(super) fn shared_part(&self, span: Span<'_>) -> Result<Option<Part>> {
        let Some(allocation) = self.find_shared(span.address()) else {
            return Ok(None);
        };
        let (offset, size) = (span.address() - allocation.address(), span.len());
        ensure!(
            size <= allocation.memory.size() - offset,
            CL_INVALID_VALUE,
            "{size} bytes at {:p} leave their allocation",
            span.as_ptr()
        );
        Ok(Some(Part::new(allocation.memory, offset, size)))
    }
}
