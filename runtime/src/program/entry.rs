//! A compiled kernel on the GPU, and all that a launch of it needs apart from its arguments.

use std::sync::Arc;

use niobe_compiler::kernel::{self as compiled, ArgumentKind, Implicit};
use niobe_debug_flags as flags;
use niobe_hw::{Adapter, Dispatch, DispatchState, DurationEstimate, Encoder, KernelShape, Memory, RepeatKey};
use opencl_sys::*;

use super::Segments;
use super::argument_block::ArgumentBlock;
use super::grid::{Grid, GroupLimits, NdRange, Region};
use crate::Result;
use crate::sampler::Sampling;

/// The default size of a group whose work-items share nothing. It fills the dispatcher and keeps the payload small.
const INDEPENDENT_GROUP: u32 = 256;

/// A thread that needs more registers than these takes the room of two.
const USUAL_REGISTERS: u32 = 128;

/// A compiled kernel on the GPU.
pub struct Entry {
    /// What the compiler says about it.
    pub description: Arc<compiled::Kernel>,
    /// Its module's memory.
    pub segments: Segments,
    shape: KernelShape,
    estimate: Arc<DurationEstimate>,
}

impl Entry {
    /// The kernel that `description` places in `segments`.
    pub fn new(description: Arc<compiled::Kernel>, segments: Segments) -> Self {
        let shape = KernelShape {
            start: segments.code.address() + u64::from(description.code.start),
            simd: description.simd_size,
            scratch_sizes: [description.scratch_size, description.private_scratch_size],
            private_size: description.private_size,
            uses_barrier: description.uses_barrier,
            uses_sampler: description
                .arguments
                .iter()
                .any(|argument| matches!(argument.kind, ArgumentKind::Image(_))),
            rereads_images: description
                .arguments
                .iter()
                .any(|argument| argument.info.access == Some(compiled::Access::ReadWrite)),
            cross_thread_size: description.cross_thread_size,
            inline_size: description.inline_data_size,
            local_id_loader: Some(description.local_id_load_size).filter(|&size| size > 0),
            large_registers: description.register_count > USUAL_REGISTERS,
            uses_systolic_array: description.uses_dpas,
            needs_unfused: description.needs_unfused_eus,
            local_id_channels: description.local_id_channels,
            walk_order: description.walk_order,
            binding_count: description.binding_count,
            sampler_count: description.sampler_count,
        };
        Self {
            description,
            segments,
            shape,
            estimate: Arc::default(),
        }
    }

    /// The most work-items that its groups can have.
    pub fn max_group_size(&self, adapter: &Adapter) -> u32 {
        adapter
            .max_work_group_size()
            .min(adapter.threads_per_subslice(self.shape.large_registers) * self.shape.simd)
    }

    /// The group size for `global` work-items when the application names none.
    pub fn choose_local_size(&self, adapter: &Adapter, global: [u32; 3], local_memory: u32) -> [u32; 3] {
        self.description.attributes.required_work_group_size.unwrap_or_else(|| {
            let largest = self.max_group_size(adapter);
            let preferred = if self.shape.uses_barrier || local_memory > 0 {
                largest
            } else {
                // A group runs on one subslice, so a small launch is split until each has two.
                let items = global.iter().fold(1u32, |items, &size| items.saturating_mul(size));
                let share = (items / (2 * adapter.units.subslices)).max(2 * self.shape.simd);
                (1 << share.ilog2()).min(INDEPENDENT_GROUP).min(largest)
            };
            GroupLimits {
                simd: self.shape.simd,
                preferred,
                largest,
                wants_tiles: self.shape.uses_sampler,
            }
            .choose(global)
        })
    }

    /// Checks `range`, which is not empty, against the kernel.
    pub(crate) fn grid(&self, adapter: &Adapter, range: &NdRange, local_memory: u32) -> Result<Grid> {
        let (offset, global) = range.narrow()?;
        let local = range.local.unwrap_or_else(|| {
            self.choose_local_size(adapter, global, local_memory)
                .map(|size| size as usize)
        });
        let (name, limit) = (&self.description.name, self.max_group_size(adapter) as usize);
        let items = local.iter().fold(1usize, |items, &size| items.saturating_mul(size));
        ensure!(
            local.iter().all(|&size| size <= limit),
            CL_INVALID_WORK_ITEM_SIZE,
            "the local size {local:?} exceeds {limit}"
        );
        ensure!(
            (1..=limit).contains(&items),
            CL_INVALID_WORK_GROUP_SIZE,
            "a group has 1 to {limit} work-items, not {local:?}"
        );
        let local = local.map(|size| size as u32);
        if let Some(required) = self.description.attributes.required_work_group_size {
            ensure!(
                local == required,
                CL_INVALID_WORK_GROUP_SIZE,
                "the kernel {name} requires the local size {required:?}"
            );
        }
        let divides = global
            .iter()
            .zip(local)
            .all(|(global, local)| global.is_multiple_of(local));
        ensure!(
            divides || !self.description.uniform_work_groups,
            CL_INVALID_WORK_GROUP_SIZE,
            "the local size {local:?} does not divide {global:?}, and the kernel {name} was built for uniform groups"
        );
        Ok(Grid::new(range.dimensions, offset, global, local))
    }

    /// Adds the walkers for `grid`. `arguments` writes the arguments of each.
    #[inline]
    pub fn encode(
        &self,
        encoder: &mut Encoder,
        grid: &Grid,
        local_memory: u32,
        key: Option<RepeatKey>,
        printf: Option<&Arc<Memory>>,
        arguments: impl Fn(&mut DispatchState<'_>) -> Result<()>,
    ) -> Result<()> {
        let key = key.filter(|_| grid.regions.len() == 1 && !flags::PrintDispatchParameters.get());
        for region in &grid.regions {
            self.print(grid, region);
            let Region {
                local,
                first_group,
                end_group,
            } = *region;
            let block = ArgumentBlock::new(encoder.space(), (&self.description, &self.shape), grid, local, printf)?;
            let dispatch = Dispatch {
                kernel: &self.shape,
                estimate: &self.estimate,
                local_size: local,
                first_group,
                end_group,
                local_memory,
                prefix: block.as_ref().map_or(&[], |block| &block.prefix),
                key,
            };
            encoder.dispatch(&dispatch, |state| {
                self.write_implicit(
                    state,
                    grid,
                    &region.local,
                    [block.as_ref().map(|block| &block.memory), printf],
                );
                arguments(state)
            })?;
        }
        Ok(())
    }

    fn write_implicit(
        &self,
        state: &mut DispatchState<'_>,
        grid: &Grid,
        local: &[u32; 3],
        [block, printf]: [Option<&Arc<Memory>>; 2],
    ) {
        let Segments {
            code,
            constants,
            globals,
        } = &self.segments;
        state.uses(code);
        for memory in [constants.as_ref(), globals.as_ref(), block, printf].iter().flatten() {
            state.uses(memory);
        }
        let address = |memory: Option<&Arc<Memory>>| memory.map_or(0, |memory| memory.address());
        for &(implicit, field) in &self.description.implicit {
            let value = match implicit {
                Implicit::GlobalOffset => bytemuck::bytes_of(&grid.offset),
                Implicit::LocalSize => bytemuck::bytes_of(local),
                Implicit::EnqueuedLocalSize => bytemuck::bytes_of(&grid.local),
                Implicit::GlobalSize => bytemuck::bytes_of(&grid.global),
                Implicit::GroupCount => bytemuck::bytes_of(&grid.groups),
                Implicit::WorkDimensions => bytemuck::bytes_of(&grid.dimensions),
                Implicit::PrivateBase => &state.private_address.to_le_bytes(),
                Implicit::ArgumentBlock => &address(block).to_le_bytes(),
                Implicit::ConstantBase => &address(constants.as_ref()).to_le_bytes(),
                Implicit::GlobalBase => &address(globals.as_ref()).to_le_bytes(),
                Implicit::PrintfBuffer => &address(printf).to_le_bytes(),
            };
            field.write(state.payload, value);
        }
        self.description
            .inline_samplers
            .iter()
            .for_each(|sampler| Sampling::bind_inline(sampler, state));
        for &(segment, index) in &self.description.segment_bindings {
            let size = self.segments.get(segment).map_or(0, |memory| memory.size());
            state.bind(
                index,
                &state.adapter.buffer_surface(self.segments.address(segment), size),
            );
        }
    }

    #[inline]
    fn print(&self, grid: &Grid, region: &Region) {
        if flags::PrintDispatchParameters.get() {
            let (Grid { offset, global, .. }, compiled::Kernel { name, simd_size, .. }) = (grid, &*self.description);
            flags::report!(
                "kernel {name}: global {global:?}, offset {offset:?}, local {:?}, SIMD{simd_size}",
                region.local
            );
        }
    }
}
