//! The media pipeline, through which Gen9 to Gen12LP launch kernels.

use niobe_commands::{
    GpgpuWalker, InterfaceDescriptor, Layout, MediaInterfaceDescriptorLoad, MediaStateFlush, MediaVfeState, PipeControl,
};

use super::FrontEnd;
use crate::encoding::{Chunk, Dispatch, REGISTER_BYTES, Scratch, StateLayout};
use crate::{Adapter, PAGE};

/// Scratch memory lies this far above the general state base, since a pointer of 0 means that there is none.
const SCRATCH_OFFSET: u64 = PAGE as u64;

/// One generation's media pipeline.
#[derive(Debug)]
pub struct Media {
    /// What every interface descriptor starts from.
    pub descriptor: InterfaceDescriptor,
    /// The most binding table entries that may be prefetched.
    pub prefetched_bindings: u32,
    /// The size of the URB entry in registers.
    pub urb_entry_size: u32,
    /// Thread ids that each execution unit has beyond its threads.
    pub spare_thread_ids: u32,
    /// What must precede the dispatcher's state, beyond the stall that follows the base addresses.
    pub before_dispatcher: Option<PipeControl>,
}

impl Media {
    fn describe(&self, dispatch: &Dispatch<'_>, layout: &StateLayout) -> InterfaceDescriptor {
        let kernel = dispatch.kernel;
        self.descriptor
            .with_kernel_start(kernel.start)
            .with_sampler_state(layout.samplers())
            .with_binding_table(layout.table)
            .with_binding_table_entries(kernel.binding_count.min(self.prefetched_bindings))
            .with_per_thread_registers(layout.group.registers())
            .with_cross_thread_registers(kernel.cross_thread_size / REGISTER_BYTES)
            .with_threads_per_group(layout.group.threads())
            .with_slm_bytes(dispatch.local_memory)
            .with_barrier(kernel.uses_barrier)
    }
}

impl FrontEnd for Media {
    fn general_base(&self, _: &Chunk, scratch: &Scratch) -> u64 {
        scratch[0]
            .memory
            .as_ref()
            .map_or(0, |memory| memory.address() - SCRATCH_OFFSET)
    }

    fn set_dispatcher(&self, adapter: &Adapter, scratch: &Scratch, unfused: bool, out: &mut Chunk) {
        let mut state = MediaVfeState::new()
            .with_max_threads_minus_one(
                adapter.units.eus * (adapter.product().threads_per_eu + self.spare_thread_ids) - 1,
            )
            .with_urb_entries(1)
            // On Gen12LP this bit turns EU fusion off, whatever its name says (compute-runtime's preamble_gen12lp.cpp).
            .with_disable_slice0_subslice2(unfused)
            .with_urb_entry_allocation_size(self.urb_entry_size);
        if scratch[0].bytes > 0 {
            state = state
                .with_scratch_base(SCRATCH_OFFSET)
                .with_per_thread_scratch_bytes(scratch[0].bytes);
            state = state.with_stack_size(state.per_thread_scratch());
        }
        if let Some(flush) = self.before_dispatcher {
            out.emit(flush);
        }
        out.emit(state);
    }

    fn walk(&self, _: &Adapter, dispatch: &Dispatch<'_>, layout: &StateLayout, out: &mut Chunk) -> u32 {
        out.span(layout.descriptor, InterfaceDescriptor::BYTES)
            .write(self.describe(dispatch, layout).bytes());
        let load = MediaInterfaceDescriptorLoad::new().with_total_length(InterfaceDescriptor::BYTES as u32);
        out.emit(MediaStateFlush::new());
        out.emit(load.with_start(layout.descriptor as u32));
        let walker = out.position();
        out.emit(
            GpgpuWalker::new()
                .with_indirect_data_start(layout.indirect as u32)
                .with_indirect_data_length((layout.end - layout.indirect) as u32)
                .with_thread_width_minus_one(layout.group.threads() - 1)
                .with_simd_size(layout.group.simd_size())
                .with_group_start_x(dispatch.first_group[0])
                .with_groups_x(dispatch.end_group[0])
                .with_group_start_y(dispatch.first_group[1])
                .with_groups_y(dispatch.end_group[1])
                .with_group_start_z(dispatch.first_group[2])
                .with_groups_z(dispatch.end_group[2])
                .with_right_mask(layout.group.last_lanes())
                .with_bottom_mask(u32::MAX),
        );
        out.emit(MediaStateFlush::new());
        walker
    }
}
