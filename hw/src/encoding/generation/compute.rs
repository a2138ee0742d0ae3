//! The compute front end, through which Xe-HPG launches kernels. A walker holds its own descriptor and the first of its
//! payload, and the kernel loads the rest from the general state base.

use niobe_commands::{
    CfeState, ComputeDescriptor, ComputeWalker, DispatchSize, InlineData, L1Policy, Layout, RenderSurfaceState,
    SlmPartition, SurfaceType,
};

use super::FrontEnd;
use super::xe_hpg::AROUND_STATE;
use crate::Adapter;
use crate::encoding::{Chunk, Dispatch, Scratch, StateLayout};

const KIB: u32 = 1024;
/// The dispatcher's usual reserve of work-groups for each subslice.
const NORMAL_OVERDISPATCH: u32 = 2;

#[derive(Debug)]
pub struct Compute;

impl FrontEnd for Compute {
    fn general_base(&self, chunk: &Chunk, _: &Scratch) -> u64 {
        chunk.memory().address()
    }

    fn set_dispatcher(&self, adapter: &Adapter, scratch: &Scratch, unfused: bool, out: &mut Chunk) {
        let mut state = CfeState::new()
            .with_max_threads(adapter.units.eus * adapter.product().threads_per_eu)
            .with_overdispatch(NORMAL_OVERDISPATCH)
            // As Intel's driver does on every stepping that was sold.
            .with_overdispatch_disable(true)
            .with_fused_eu_dispatch_disable(unfused);
        if scratch.iter().any(|slot| slot.bytes > 0) {
            let surfaces = out.take_state(scratch.len() * RenderSurfaceState::BYTES);
            for (index, slot) in scratch.iter().enumerate() {
                let address = slot.memory.as_ref().map(|memory| memory.address());
                let place = out.span(surfaces + index * RenderSurfaceState::BYTES, RenderSurfaceState::BYTES);
                place.write(scratch_surface(adapter, address, slot.bytes).bytes());
            }
            state = state.with_scratch_surface(surfaces as u32);
        }
        out.emit(AROUND_STATE);
        out.emit(state);
    }

    fn walk(&self, adapter: &Adapter, dispatch: &Dispatch<'_>, layout: &StateLayout, out: &mut Chunk) -> u32 {
        let (kernel, group) = (dispatch.kernel, layout.group);
        let mut walker = ComputeWalker::new()
            .with_descriptor(describe(adapter, dispatch, layout))
            .with_systolic_mode(kernel.uses_systolic_array)
            .with_indirect_data_start(layout.indirect as u32)
            .with_indirect_data_length((layout.end - layout.indirect) as u32)
            .with_simd_size(group.simd_size())
            .with_message_simd(group.simd_size())
            .with_execution_mask(group.last_lanes())
            .with_group_start_x(dispatch.first_group[0])
            .with_groups_x(dispatch.end_group[0])
            .with_group_start_y(dispatch.first_group[1])
            .with_groups_y(dispatch.end_group[1])
            .with_group_start_z(dispatch.first_group[2])
            .with_groups_z(dispatch.end_group[2]);
        if let Some(order) = layout.generated_order.filter(|_| kernel.local_id_channels > 0) {
            let [x, y, z] = dispatch.local_size.map(|size| size - 1);
            walker = walker
                .with_local_x_minus_one(x)
                .with_local_y_minus_one(y)
                .with_local_z_minus_one(z);
            walker = walker.with_generate_local_ids(true).with_walk_order(order);
            walker = walker.with_emit_local_ids((1 << kernel.local_id_channels) - 1);
        }
        if kernel.inline_size > 0 {
            let inline = out.span(layout.payload, InlineData::BYTES);
            let [first, second, third, fourth] = std::array::from_fn(|index| inline.load(index));
            let data = InlineData::new()
                .with_first(first)
                .with_second(second)
                .with_third(third)
                .with_fourth(fourth);
            walker = walker.with_emit_inline_data(true).with_inline_data(data);
        }
        // The end of the prefix takes the place of what has gone inline.
        out.span(layout.indirect, dispatch.prefix.len()).write(dispatch.prefix);
        let start = out.position();
        out.emit(walker);
        start
    }
}

fn describe(adapter: &Adapter, dispatch: &Dispatch<'_>, layout: &StateLayout) -> ComputeDescriptor {
    let (kernel, threads) = (dispatch.kernel, layout.group.threads());
    let skipped = kernel
        .local_id_loader
        .filter(|_| layout.generated_order.is_some())
        .unwrap_or(0);
    let descriptor = ComputeDescriptor::new()
        .with_kernel_start(kernel.start as u32 + skipped)
        .with_denorm_set_by_kernel(true)
        .with_preemption_disable(true)
        .with_sampler_state(layout.samplers())
        .with_binding_table(layout.table)
        .with_threads_per_group(threads)
        .with_slm_bytes(dispatch.local_memory)
        .with_barriers(kernel.uses_barrier.into())
        .with_dispatch_size(if threads == 1 {
            DispatchSize::Two
        } else {
            DispatchSize::One
        });
    let groups_in_subslice = adapter.threads_per_subslice(kernel.large_registers) / threads;
    descriptor.with_slm_partition(partition(descriptor.slm_bytes() as u32 * groups_in_subslice))
}

/// The least share of the L1 cache that holds `bytes` of local memory.
fn partition(bytes: u32) -> SlmPartition {
    match bytes.div_ceil(KIB) {
        0 => SlmPartition::None,
        1..=16 => SlmPartition::Kib16,
        17..=32 => SlmPartition::Kib32,
        33..=64 => SlmPartition::Kib64,
        65..=96 => SlmPartition::Kib96,
        _ => SlmPartition::Largest,
    }
}

/// A surface with an element of `bytes` for each thread id. No other thread sees those, so L1 may keep its writes.
fn scratch_surface(adapter: &Adapter, address: Option<u64>, bytes: u32) -> RenderSurfaceState {
    let Some(address) = address else {
        return adapter.buffer_surface(0, 0);
    };
    let surface = adapter.buffer_surface(address, adapter.product().thread_ids as usize);
    surface
        .with_surface_type(SurfaceType::Scratch)
        .with_pitch_minus_one(bytes - 1)
        .with_l1_policy(L1Policy::WriteBack)
}
