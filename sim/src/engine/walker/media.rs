//! `GPGPU_WALKER`, which the generations before Xe-HPG have.

use niobe_commands::{DeviceInfo, Generation, GpgpuWalker, InterfaceDescriptor, Layout, MediaVfeState, RoundingMode};
use niobe_eu::{Bases, Descriptor, Isa, Launch, Scratch, ThreadData, Walker};
use niobe_probe::Rule;

use super::{BatchMemory, Problem, State, missing};

#[derive(Clone, Copy, Debug)]
pub struct MediaFrontEnd {
    pub walker: GpgpuWalker,
    pub descriptor: InterfaceDescriptor,
    pub descriptor_address: u64,
    pub vfe: MediaVfeState,
}

impl MediaFrontEnd {
    pub(super) fn new(walker: GpgpuWalker, state: &State, memory: &BatchMemory) -> Result<Self, Problem> {
        let vfe = state.vfe.ok_or_else(|| missing("VFE state"))?;
        let table = state
            .descriptors
            .clone()
            .ok_or_else(|| missing("interface descriptors"))?;
        let descriptor_bytes = InterfaceDescriptor::BYTES as u64;
        let descriptor_address = table.start + u64::from(walker.descriptor_index()) * descriptor_bytes;
        if descriptor_address + descriptor_bytes > table.end {
            return Err(missing("interface descriptor with that index"));
        }
        Ok(Self {
            walker,
            descriptor: memory.read(descriptor_address)?,
            descriptor_address,
            vfe,
        })
    }

    pub fn threads_per_group(&self) -> u32 {
        self.walker.thread_width_minus_one() + 1
    }

    pub(super) fn launch(&self, device: DeviceInfo, bases: Bases, payload: u64) -> Result<Launch, Problem> {
        let Self {
            walker,
            descriptor,
            vfe,
            ..
        } = self;
        let is_one_row = walker.thread_height_minus_one() == 0 && walker.thread_depth_minus_one() == 0;
        let is_direct = !walker.predicated() && !walker.indirect_parameters();
        let simd_size = walker
            .simd_size()
            .filter(|_| is_one_row && is_direct && walker.bottom_mask() == u32::MAX);
        let simd_size = simd_size.ok_or_else(|| Problem::new(Rule::NotModelled, "this form of walker"))?;
        let is_default_mode = !descriptor.alternate_float_mode()
            && !descriptor.single_program_flow()
            && descriptor.rounding_mode() == Some(RoundingMode::NearestEven)
            && descriptor.constant_read_offset() == 0;
        let kernel_start = u32::try_from(descriptor.kernel_start())
            .ok()
            .filter(|_| is_default_mode);
        let kernel_start =
            kernel_start.ok_or_else(|| Problem::new(Rule::NotModelled, format_args!("{descriptor:?}")))?;
        Ok(Launch {
            isa: match device.generation() {
                Generation::Gen9 => Isa::Gen9,
                Generation::Gen11 => Isa::Gen11,
                Generation::Gen12Lp => Isa::Gen12Lp,
                Generation::XeHpg => Isa::XeHpg,
            },
            bases,
            descriptor: Descriptor {
                kernel_start,
                binding_table: descriptor.binding_table(),
                sampler_states: descriptor.sampler_state(),
                local_memory_size: descriptor.slm_bytes().min(InterfaceDescriptor::MAX_SLM_BYTES.into()) as u32,
                barrier: descriptor.barrier(),
                keep_denormals: descriptor.denorm_set_by_kernel(),
            },
            walker: Walker {
                simd_width: simd_size.lanes(),
                threads_per_group: self.threads_per_group(),
                right_mask: walker.right_mask(),
                groups: [
                    walker.group_start_x()..walker.groups_x(),
                    walker.group_start_y()..walker.groups_y(),
                    walker.group_start_z()..walker.groups_z(),
                ],
                thread_data: ThreadData::Pushed {
                    address: payload,
                    cross_thread_registers: descriptor.cross_thread_registers(),
                    per_thread_registers: descriptor.per_thread_registers(),
                },
            },
            large_registers: false,
            systolic: false,
            scratch: self.scratch(),
            thread_ids: vfe.max_threads_minus_one() + 1,
        })
    }

    /// The scratch space, if the VFE state sets any of it.
    pub fn scratch(&self) -> Option<Scratch> {
        let Self { vfe, .. } = self;
        (vfe.scratch_base() != 0 || vfe.per_thread_scratch() != 0).then(|| Scratch {
            offset: vfe.scratch_base(),
            per_thread: vfe.per_thread_scratch_bytes(),
        })
    }
}
