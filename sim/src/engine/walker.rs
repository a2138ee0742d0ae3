//! Turns a walker and the state before it into a launch for the execution units.

use std::fmt;
use std::ops::Range;

use niobe_commands::{
    DeviceInfo, Generation, GpgpuWalker, InterfaceDescriptor, Layout, MediaVfeState, Pipeline, StateBaseAddress,
};
use niobe_eu::{Bases, Descriptor, Isa, Launch, Scratch, ThreadData, Walker};
use niobe_probe::Rule;

use super::problem::Problem;
use super::state::State;
use crate::memory::BatchMemory;

/// A driver may name a kernel in the bytes before its code: this prefix, the name, and zeros.
const LABEL_PREFIX: &[u8] = b"kernel ";
const LABEL_BYTES: usize = 64;

/// A walker with all the state that it uses.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub walker: GpgpuWalker,
    pub descriptor: InterfaceDescriptor,
    pub descriptor_address: u64,
    pub bases: StateBaseAddress,
    pub vfe: MediaVfeState,
}

impl Dispatch {
    pub fn new(walker: GpgpuWalker, state: &State, memory: &BatchMemory) -> Result<Self, Problem> {
        let missing = |what: &str| Problem::new(Rule::WalkerState, format_args!("the context has no {what}"));
        state.pipeline.filter(|&pipeline| pipeline == Pipeline::Gpgpu).ok_or_else(|| missing("GPGPU pipeline"))?;
        let bases = state.bases.ok_or_else(|| missing("base addresses"))?;
        let vfe = state.vfe.ok_or_else(|| missing("VFE state"))?;
        let table = state.descriptors.clone().ok_or_else(|| missing("interface descriptors"))?;
        let descriptor_bytes = InterfaceDescriptor::BYTES as u64;
        let descriptor_address = table.start + u64::from(walker.descriptor_index()) * descriptor_bytes;
        if descriptor_address + descriptor_bytes > table.end {
            return Err(missing("interface descriptor with that index"));
        }
        Ok(Self { walker, descriptor: memory.read(descriptor_address)?, descriptor_address, bases, vfe })
    }

    pub fn kernel_address(&self) -> u64 {
        self.bases.instruction_base() + self.descriptor.kernel_start()
    }

    pub fn payload(&self) -> Range<u64> {
        let start = self.bases.indirect_base() + u64::from(self.walker.indirect_data_start());
        start..start + u64::from(self.walker.indirect_data_length())
    }

    pub fn threads_per_group(&self) -> u32 {
        self.walker.thread_width_minus_one() + 1
    }

    /// The kernel, by its label if it has one.
    pub fn kernel(&self, memory: &BatchMemory) -> Kernel {
        let (address, mut label) = (self.kernel_address(), [0; LABEL_BYTES]);
        let is_readable = memory.read_into(address.wrapping_sub(LABEL_BYTES as u64), &mut label).is_ok();
        let name = label.strip_prefix(LABEL_PREFIX).filter(|_| is_readable);
        let name = name.and_then(|name| name.split(|&byte| byte == 0).next());
        Kernel { address, name: name.map(|name| name.escape_ascii().to_string()) }
    }

    pub fn launch(&self, device: DeviceInfo) -> Result<Launch, Problem> {
        let Self { walker, descriptor, bases, vfe, .. } = self;
        let is_one_row = walker.thread_height_minus_one() == 0 && walker.thread_depth_minus_one() == 0;
        let is_direct = !walker.predicated() && !walker.indirect_parameters();
        let simd_size = walker.simd_size().filter(|_| is_one_row && is_direct && walker.bottom_mask() == u32::MAX);
        let simd_size = simd_size.ok_or_else(|| Problem::new(Rule::NotModelled, "this form of walker"))?;
        let is_default_mode = !descriptor.alternate_float_mode()
            && !descriptor.single_program_flow()
            && descriptor.rounding_mode() == Some(niobe_commands::RoundingMode::NearestEven)
            && descriptor.constant_read_offset() == 0;
        let kernel_start = u32::try_from(descriptor.kernel_start()).ok().filter(|_| is_default_mode);
        let kernel_start =
            kernel_start.ok_or_else(|| Problem::new(Rule::NotModelled, format_args!("{descriptor:?}")))?;
        Ok(Launch {
            isa: match device.generation() {
                Generation::Gen9 => Isa::Gen9,
                Generation::Gen11 => Isa::Gen11,
                Generation::Gen12Lp => Isa::Gen12Lp,
                Generation::XeHpg => Isa::XeHpg,
            },
            bases: Bases {
                general_state: bases.general_base(),
                surface_state: bases.surface_base(),
                binding_tables: bases.surface_base(),
                bindless_sampler_state: 0,
                dynamic_state: bases.dynamic_base(),
                bindless_surface_state: bases.bindless_surface_base(),
                instruction: bases.instruction_base(),
            },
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
                    address: self.payload().start,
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
        (vfe.scratch_base() != 0 || vfe.per_thread_scratch() != 0)
            .then(|| Scratch { offset: vfe.scratch_base(), per_thread: vfe.per_thread_scratch_bytes() })
    }
}

/// A kernel in a message.
pub struct Kernel {
    address: u64,
    name: Option<String>,
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "kernel {name}"),
            None => write!(out, "kernel at {:#x}", self.address),
        }
    }
}
