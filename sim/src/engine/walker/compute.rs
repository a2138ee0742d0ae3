//! `COMPUTE_WALKER`, which Xe-HPG has.

use niobe_commands::{BindingTablePool, CfeState, ComputeWalker, DeviceInfo, InterfaceDescriptor, RoundingMode};
use niobe_eu::{Bases, Descriptor, Isa, Launch, LocalIds, ThreadData, Walker};
use niobe_probe::Rule;

use super::{Problem, State, missing};

#[derive(Clone, Copy, Debug)]
pub struct ComputeFrontEnd {
    pub walker: ComputeWalker,
    pub cfe: CfeState,
    pub pool: BindingTablePool,
    pub large_registers: bool,
    /// The pipeline's systolic mode, apart from the walker's own.
    pub systolic_mode: bool,
}

impl ComputeFrontEnd {
    pub(super) fn new(walker: ComputeWalker, state: &State) -> Result<Self, Problem> {
        let &State {
            binding_table_pool: pool,
            large_registers,
            systolic_mode,
            ..
        } = state;
        Ok(Self {
            walker,
            cfe: state.cfe.ok_or_else(|| missing("CFE state"))?,
            pool,
            large_registers,
            systolic_mode,
        })
    }

    /// The work-group's size, if the walker generates local ids.
    pub fn local_size(&self) -> [u32; 3] {
        let walker = &self.walker;
        [
            walker.local_x_minus_one(),
            walker.local_y_minus_one(),
            walker.local_z_minus_one(),
        ]
        .map(|last| last + 1)
    }

    pub(super) fn launch(&self, device: DeviceInfo, bases: Bases) -> Result<Launch, Problem> {
        let (walker, descriptor) = (&self.walker, self.walker.descriptor());
        let is_plain = !walker.predicated()
            && !walker.indirect_parameters()
            && walker.tile_layout() == 0
            && !descriptor.alternate_float_mode()
            && !descriptor.single_program_flow()
            && descriptor.rounding_mode() == Some(RoundingMode::NearestEven);
        let (Some(simd_size), Some(walk_order), true) = (walker.simd_size(), walker.walk_order(), is_plain) else {
            return Err(Problem::new(Rule::NotModelled, "this form of walker"));
        };
        let local_ids = LocalIds {
            emit: walker.emit_local_ids(),
            generate: walker.generate_local_ids(),
            size: self.local_size(),
            walk_order: walk_order.dimensions(),
        };
        Ok(Launch {
            isa: Isa::XeHpg,
            bases,
            descriptor: Descriptor {
                kernel_start: descriptor.kernel_start(),
                binding_table: descriptor.binding_table(),
                sampler_states: descriptor.sampler_state(),
                local_memory_size: descriptor.slm_bytes().min(InterfaceDescriptor::MAX_SLM_BYTES.into()) as u32,
                barrier: descriptor.barriers() != 0,
                // Intel's driver 26.27 offers denormals and leaves the descriptor's bit clear, so the code decides.
                keep_denormals: true,
            },
            walker: Walker {
                simd_width: simd_size.lanes(),
                threads_per_group: descriptor.threads_per_group(),
                right_mask: walker.execution_mask(),
                groups: [
                    walker.group_start_x()..walker.groups_x(),
                    walker.group_start_y()..walker.groups_y(),
                    walker.group_start_z()..walker.groups_z(),
                ],
                thread_data: ThreadData::Loaded {
                    offset: walker.indirect_data_start(),
                    scratch_surface: self.cfe.scratch_surface(),
                    local_ids,
                    inline_data: walker.emit_inline_data().then_some(walker.inline_data().0),
                },
            },
            scratch: None,
            thread_ids: physical_thread_ids(device),
            large_registers: self.large_registers,
            systolic: device.product.info().has_systolic_array && self.systolic_mode,
        })
    }
}

/// Xe-HPG's thread ids say where on the chip a thread runs.
pub fn physical_thread_ids(device: DeviceInfo) -> u32 {
    device.chip_subslices() * device.topology.eus_per_subslice * device.product.info().threads_per_eu
}
