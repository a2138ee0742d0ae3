//! One walker: what describes it, and how its state is laid out.

use std::sync::Arc;

use niobe_commands::{BindingTableEntry, Layout, RenderSurfaceState, SamplerState, WalkOrder};

use super::chunk::STATE_ALIGNMENT;
use super::local_ids::{GroupShape, LocalIds};
use super::{Batch, Chunk, DurationEstimate, Mode};
use crate::{Adapter, Memory, Span};

pub const REGISTER_BYTES: u32 = 32;
/// A border colour of all zeros, which precedes the samplers.
const BORDER_COLOR_BYTES: usize = STATE_ALIGNMENT;

/// What a compiled kernel asks of the hardware.
#[derive(Clone, Copy, Debug)]
pub struct KernelShape {
    /// The address of its first instruction.
    pub start: u64,
    /// Work-items in a hardware thread: 8, 16 or 32.
    pub simd: u32,
    /// Bytes of each slot of scratch memory for each thread.
    pub scratch_sizes: [u32; 2],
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
    /// How many of those bytes it takes from the walker itself.
    pub inline_size: u32,
    /// The size of the code at its start that loads local ids, if the dispatcher can make them in its place.
    pub local_id_loader: Option<u32>,
    /// Whether each thread needs 256 registers.
    pub large_registers: bool,
    /// Whether it has matrix instructions.
    pub uses_systolic_array: bool,
    /// Whether its threads must not run in lockstep.
    pub needs_unfused: bool,
    /// How many of the local ids x, y and z it is given.
    pub local_id_channels: u32,
    /// The dimensions in the order in which local ids advance.
    pub walk_order: [u8; 3],
    /// Entries in its binding table.
    pub binding_count: u32,
    /// Entries in its sampler table.
    pub sampler_count: u32,
}

impl KernelShape {
    /// The local ids of a group of `size`, as a function that is not inlined looks them up.
    pub fn local_id_table(&self, size: [u32; 3]) -> Vec<u16> {
        GroupShape::new(self, size).table()
    }
}

/// Names a launch. Two launches with one key have the same kernel, sizes, state and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepeatKey(pub u64, pub u64);

/// A grid of work-groups of one size.
#[derive(Clone, Debug)]
pub struct Dispatch<'a> {
    /// The kernel.
    pub kernel: &'a KernelShape,
    /// How long the kernel takes.
    pub estimate: &'a Arc<DurationEstimate>,
    /// The size of each group.
    pub local_size: [u32; 3],
    /// The first group id in each dimension.
    pub first_group: [u32; 3],
    /// One past the last group id in each dimension.
    pub end_group: [u32; 3],
    /// Bytes of local memory for each group.
    pub local_memory: u32,
    /// What the kernel expects before the payload that it loads, in whole registers.
    pub prefix: &'a [u8],
    /// Set if the walker is a whole launch that may be repeated.
    pub key: Option<RepeatKey>,
}

impl Dispatch<'_> {
    pub(super) fn items(&self) -> u64 {
        let along =
            |axis: usize| u64::from(self.end_group[axis] - self.first_group[axis]) * u64::from(self.local_size[axis]);
        along(0).saturating_mul(along(1)).saturating_mul(along(2))
    }

    pub(super) fn mode(&self, adapter: &Adapter) -> Mode {
        let kernel = self.kernel;
        // On DG2 a fused pair shares one systolic array, so Intel's driver leaves no work-item without a partner.
        let has_odd_one = || match self.local_size.iter().product::<u32>() {
            1 => (self.end_group[0] - self.first_group[0]) % 2 == 1,
            items => items % 2 == 1,
        };
        let is_unpaired = kernel.uses_systolic_array && adapter.product().has_vram && has_odd_one();
        Mode {
            local_memory: self.local_memory > 0,
            large_registers: kernel.large_registers,
            systolic: kernel.uses_systolic_array,
            unfused: adapter.product().fused_threads > 1 && (kernel.needs_unfused || is_unpaired),
        }
    }
}

/// Where the parts of a walker's state lie: first as offsets from the descriptor, then in the chunk.
#[derive(Clone, Copy, Debug)]
pub struct StateLayout {
    pub group: GroupShape,
    /// Set if the dispatcher makes the local ids.
    pub generated_order: Option<WalkOrder>,
    /// The binding table, or 0.
    pub table: u32,
    pub descriptor: usize,
    surfaces: usize,
    border_color: usize,
    samplers_end: usize,
    /// The start of what the threads are given from memory.
    pub indirect: usize,
    /// The payload that all threads share. What goes inline lies before the place where they look for the rest.
    pub payload: usize,
    local_ids: usize,
    pub end: usize,
}

impl StateLayout {
    #[inline(always)]
    pub fn new(dispatch: &Dispatch<'_>) -> Self {
        let kernel = dispatch.kernel;
        let group = GroupShape::new(kernel, dispatch.local_size);
        let generated_order = kernel.local_id_loader.and_then(|_| group.generated_order());
        let surfaces = STATE_ALIGNMENT;
        let border_color = surfaces + kernel.binding_count as usize * RenderSurfaceState::BYTES;
        let sampler_bytes = match kernel.sampler_count as usize {
            0 => 0,
            count => BORDER_COLOR_BYTES + (count * SamplerState::BYTES).next_multiple_of(STATE_ALIGNMENT),
        };
        let (samplers_end, inline) = (border_color + sampler_bytes, kernel.inline_size as usize);
        let indirect = samplers_end + inline.next_multiple_of(STATE_ALIGNMENT);
        let payload = indirect + dispatch.prefix.len() - inline;
        let local_ids = payload + (kernel.cross_thread_size as usize).max(inline);
        let id_bytes = if generated_order.is_some() {
            0
        } else {
            group.threads() * group.registers() * REGISTER_BYTES
        };
        let end = (local_ids + id_bytes as usize).next_multiple_of(STATE_ALIGNMENT);
        Self {
            group,
            generated_order,
            table: 0,
            descriptor: 0,
            surfaces,
            border_color,
            samplers_end,
            indirect,
            payload,
            local_ids,
            end,
        }
    }

    pub fn table_bytes(kernel: &KernelShape) -> usize {
        kernel.binding_count as usize * BindingTableEntry::BYTES
    }

    /// The sampler table, or 0.
    pub fn samplers(&self) -> u32 {
        if self.samplers_end == self.border_color {
            0
        } else {
            (self.border_color + BORDER_COLOR_BYTES) as u32
        }
    }

    /// Takes room in `chunk`, and writes the tables and the local ids.
    #[inline(always)]
    pub fn place(self, kernel: &KernelShape, ids: &mut LocalIds, chunk: &mut Chunk) -> Self {
        let table_bytes = Self::table_bytes(kernel);
        let (table, base) = (chunk.take_table(table_bytes), chunk.take_state(self.end));
        let placed = Self {
            table: if table_bytes == 0 { 0 } else { table as u32 },
            descriptor: base,
            surfaces: base + self.surfaces,
            border_color: base + self.border_color,
            samplers_end: base + self.samplers_end,
            indirect: base + self.indirect,
            payload: base + self.payload,
            local_ids: base + self.local_ids,
            end: base + self.end,
            ..self
        };
        for index in 0..kernel.binding_count as usize {
            let surface = placed.surfaces + index * RenderSurfaceState::BYTES;
            let entry = chunk.span(table + index * BindingTableEntry::BYTES, BindingTableEntry::BYTES);
            entry.write(BindingTableEntry::new().with_surface_state(surface as u32).bytes());
        }
        chunk.span(base, self.payload).zero();
        if self.generated_order.is_none() {
            let ids = ids.get(self.group);
            chunk.span(placed.local_ids, ids.len()).write(ids);
        }
        placed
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
    /// Calls `fill` with the state that `layout` has placed in `chunk`. The payload is built in `payload` and then copied.
    pub(super) fn with<R>(
        layout: &StateLayout,
        chunk: &Chunk,
        payload: &mut Vec<u8>,
        (batch, gpu, adapter): (&mut Batch, usize, &'static Adapter),
        private_address: u64,
        fill: impl FnOnce(&mut DispatchState<'_>) -> R,
    ) -> R {
        let between = |start: usize, end: usize| chunk.span(start, end - start);
        payload.clear();
        payload.resize(layout.local_ids - layout.payload, 0);
        let filled = fill(&mut DispatchState {
            payload,
            adapter,
            private_address,
            surfaces: between(layout.surfaces, layout.border_color),
            samplers: between(layout.border_color, layout.samplers_end),
            border_color: layout.border_color as u32,
            batch,
            gpu,
        });
        between(layout.payload, layout.local_ids).write(payload);
        filled
    }

    /// Lets the kernel reach `memory`, and keeps that alive until the kernel has run.
    pub fn uses(&mut self, memory: &Arc<Memory>) {
        self.batch.uses(memory, self.gpu);
    }

    /// Sets an entry of the binding table.
    pub fn bind(&mut self, index: u8, surface: &RenderSurfaceState) {
        let size = RenderSurfaceState::BYTES;
        self.surfaces
            .slice(usize::from(index) * size, size)
            .write(surface.bytes());
    }

    /// Sets an entry of the sampler table. Its border colour is all zeros.
    pub fn set_sampler(&mut self, index: u8, sampler: SamplerState) {
        let offset = BORDER_COLOR_BYTES + usize::from(index) * SamplerState::BYTES;
        self.samplers
            .slice(offset, SamplerState::BYTES)
            .write(sampler.with_border_color(self.border_color).bytes());
    }
}
