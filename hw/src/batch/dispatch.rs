//! One walker: what describes it, and how its state is laid out.

use std::sync::Arc;

use niobe_commands::{
    BindingTableEntry, GpgpuWalker, InterfaceDescriptor, Layout, RenderSurfaceState, SamplerState, SimdSize,
};

use super::chunk::STATE_ALIGNMENT;
use super::local_ids::GroupShape;
use super::{Batch, Chunk, Gauge};
use crate::generation::Facts;
use crate::{Adapter, Memory, Span};

const REGISTER_BYTES: u32 = 32;
/// A border colour of all zeros, which precedes the samplers.
const BORDER_COLOR_BYTES: usize = STATE_ALIGNMENT;

/// What a compiled kernel asks of the hardware.
#[derive(Clone, Copy, Debug)]
pub struct KernelShape {
    /// The address of its first instruction.
    pub start: u64,
    /// Work-items in a hardware thread: 8, 16 or 32.
    pub simd: u32,
    /// Bytes of scratch memory for each thread.
    pub scratch_size: u32,
    /// Bytes of private memory for each thread.
    pub private_size: u32,
    /// Whether it has a work-group barrier.
    pub uses_barrier: bool,
    /// Whether it may read through the sampler, whose cache does not see writes.
    pub uses_sampler: bool,
    /// Whether it may read back what it has written to an image.
    pub rereads_images: bool,
    /// Bytes of payload that all threads share, in whole registers.
    pub cross_thread_size: u32,
    /// How many of the local ids x, y and z it is given.
    pub local_id_channels: u32,
    /// The dimensions in the order in which local ids advance.
    pub walk_order: [u8; 3],
    /// Entries in its binding table.
    pub binding_count: u32,
    /// Entries in its sampler table.
    pub sampler_count: u32,
}

/// Names a launch. Two launches with one key have the same kernel, sizes, state and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepeatKey(pub u64, pub u64);

/// A grid of work-groups of one size.
#[derive(Clone, Debug)]
pub struct Dispatch<'a> {
    /// The kernel.
    pub kernel: &'a KernelShape,
    /// The kernel's speed.
    pub gauge: &'a Arc<Gauge>,
    /// The size of each group.
    pub local_size: [u32; 3],
    /// The first group id in each dimension.
    pub first_group: [u32; 3],
    /// One past the last group id in each dimension.
    pub end_group: [u32; 3],
    /// Bytes of local memory for each group.
    pub local_memory: u32,
    /// Set if the walker is a whole launch that may be repeated.
    pub key: Option<RepeatKey>,
}

impl Dispatch<'_> {
    #[inline]
    pub(super) fn items(&self) -> u64 {
        let along =
            |axis: usize| u64::from(self.end_group[axis] - self.first_group[axis]) * u64::from(self.local_size[axis]);
        along(0).saturating_mul(along(1)).saturating_mul(along(2))
    }
}

/// Where the parts of a walker's state lie: first as offsets from the descriptor, then in the chunk.
#[derive(Clone, Copy, Debug)]
pub(super) struct StateLayout {
    pub group: GroupShape,
    pub table: usize,
    pub descriptor: usize,
    surfaces: usize,
    border_color: usize,
    payload: usize,
    local_ids: usize,
    pub end: usize,
}

impl StateLayout {
    #[inline]
    pub fn new(dispatch: &Dispatch<'_>) -> Self {
        let kernel = dispatch.kernel;
        let group = GroupShape::new(kernel, dispatch.local_size);
        let surfaces = STATE_ALIGNMENT;
        let border_color = surfaces + kernel.binding_count as usize * RenderSurfaceState::BYTES;
        let sampler_bytes = match kernel.sampler_count as usize {
            0 => 0,
            count => BORDER_COLOR_BYTES + (count * SamplerState::BYTES).next_multiple_of(STATE_ALIGNMENT),
        };
        let payload = border_color + sampler_bytes;
        let local_ids = payload + kernel.cross_thread_size as usize;
        let end = local_ids + (group.threads() * group.registers() * REGISTER_BYTES) as usize;
        let end = end.next_multiple_of(STATE_ALIGNMENT);
        Self { group, table: 0, descriptor: 0, surfaces, border_color, payload, local_ids, end }
    }

    #[inline]
    pub fn table_bytes(kernel: &KernelShape) -> usize {
        kernel.binding_count as usize * BindingTableEntry::BYTES
    }

    /// Takes room in `chunk`, and writes all the state that does not depend on arguments.
    #[inline]
    pub fn place(self, dispatch: &Dispatch<'_>, facts: &Facts, ids: &[u8], chunk: &mut Chunk) -> Self {
        let table_bytes = Self::table_bytes(dispatch.kernel);
        let (table, base) = (chunk.take_table(table_bytes), chunk.take_state(self.end));
        let placed = Self {
            group: self.group,
            table,
            descriptor: base,
            surfaces: base + self.surfaces,
            border_color: base + self.border_color,
            payload: base + self.payload,
            local_ids: base + self.local_ids,
            end: base + self.end,
        };
        chunk.span(table, table_bytes).with_bytes_mut(|table| {
            for (index, entry) in table.chunks_exact_mut(BindingTableEntry::BYTES).enumerate() {
                let surface = placed.surfaces + index * RenderSurfaceState::BYTES;
                entry.copy_from_slice(BindingTableEntry::new().with_surface_state(surface as u32).bytes());
            }
        });
        chunk.span(base, self.local_ids).with_bytes_mut(|state| state.fill(0));
        chunk.span(base, InterfaceDescriptor::BYTES).write(placed.describe(dispatch, facts).bytes());
        chunk.span(placed.local_ids, ids.len()).write(ids);
        placed
    }

    #[inline]
    fn describe(&self, dispatch: &Dispatch<'_>, facts: &Facts) -> InterfaceDescriptor {
        let kernel = dispatch.kernel;
        let samplers = if kernel.sampler_count == 0 { 0 } else { self.border_color + BORDER_COLOR_BYTES };
        facts
            .descriptor
            .with_kernel_start(kernel.start)
            .with_sampler_state(samplers as u32)
            .with_binding_table(if kernel.binding_count == 0 { 0 } else { self.table as u32 })
            .with_binding_table_entries(kernel.binding_count.min(facts.prefetched_bindings))
            .with_per_thread_registers(self.group.registers())
            .with_cross_thread_registers(kernel.cross_thread_size / REGISTER_BYTES)
            .with_threads_per_group(self.group.threads())
            .with_slm_bytes(dispatch.local_memory)
            .with_barrier(kernel.uses_barrier)
    }

    #[inline]
    pub fn walker(&self, dispatch: &Dispatch<'_>) -> GpgpuWalker {
        let simd = dispatch.kernel.simd;
        let last_lanes = self.group.items() & (simd - 1);
        GpgpuWalker::new()
            .with_indirect_data_start(self.payload as u32)
            .with_indirect_data_length((self.end - self.payload) as u32)
            .with_thread_width_minus_one(self.group.threads() - 1)
            .with_simd_size(match simd {
                8 => SimdSize::Simd8,
                16 => SimdSize::Simd16,
                _ => SimdSize::Simd32,
            })
            .with_group_start_x(dispatch.first_group[0])
            .with_groups_x(dispatch.end_group[0])
            .with_group_start_y(dispatch.first_group[1])
            .with_groups_y(dispatch.end_group[1])
            .with_group_start_z(dispatch.first_group[2])
            .with_groups_z(dispatch.end_group[2])
            .with_right_mask(if last_lanes == 0 { u32::MAX } else { (1 << last_lanes) - 1 })
            .with_bottom_mask(u32::MAX)
    }
}

/// The state of a walker that depends on its arguments. It starts as zeros.
pub struct DispatchState<'a> {
    /// The payload that all threads share.
    pub payload: &'a mut [u8],
    /// The GPU that it is for.
    pub adapter: &'static Adapter,
    /// The address of the threads' private memory, if the kernel has any.
    pub private_address: u64,
    surfaces: Span<'a>,
    samplers: Span<'a>,
    border_color: u32,
    batch: &'a mut Batch,
    gpu: usize,
}

impl DispatchState<'_> {
    /// Calls `fill` with the state that `layout` has placed in `chunk`.
    #[inline]
    pub(super) fn with<R>(
        layout: &StateLayout,
        chunk: &Chunk,
        (batch, gpu, adapter): (&mut Batch, usize, &'static Adapter),
        private_address: u64,
        fill: impl FnOnce(&mut DispatchState<'_>) -> R,
    ) -> R {
        let between = |start: usize, end: usize| chunk.span(start, end - start);
        between(layout.payload, layout.local_ids).with_bytes_mut(|payload| {
            fill(&mut DispatchState {
                payload,
                adapter,
                private_address,
                surfaces: between(layout.surfaces, layout.border_color),
                samplers: between(layout.border_color, layout.payload),
                border_color: layout.border_color as u32,
                batch,
                gpu,
            })
        })
    }

    /// Lets the kernel reach `memory`, and keeps that alive until the kernel has run.
    #[inline]
    pub fn uses(&mut self, memory: &Arc<Memory>) {
        self.batch.uses(memory, self.gpu);
    }

    /// Sets an entry of the binding table.
    #[inline]
    pub fn bind(&mut self, index: u8, surface: &RenderSurfaceState) {
        self.surfaces
            .slice(usize::from(index) * RenderSurfaceState::BYTES, RenderSurfaceState::BYTES)
            .write(surface.bytes());
    }

    /// Sets an entry of the sampler table. Its border colour is all zeros.
    pub fn set_sampler(&mut self, index: u8, sampler: SamplerState) {
        let offset = BORDER_COLOR_BYTES + usize::from(index) * SamplerState::BYTES;
        self.samplers.slice(offset, SamplerState::BYTES).write(sampler.with_border_color(self.border_color).bytes());
    }
}
