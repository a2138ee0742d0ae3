//! Turns a walker and the state before it into a launch for the execution units.

mod compute;
mod media;

use std::fmt;
use std::ops::Range;

use niobe_commands::{Command, DeviceInfo, Pipeline, StateBaseAddress};
use niobe_eu::{Bases, Launch};
use niobe_probe::Rule;

pub use self::compute::{ComputeFrontEnd, physical_thread_ids};
pub use self::media::MediaFrontEnd;
use super::problem::Problem;
use super::state::State;
use crate::memory::BatchMemory;

/// A driver may name a kernel in the bytes before its code: this prefix, the name, and zeros.
const LABEL_PREFIX: &[u8] = b"kernel ";
const LABEL_BYTES: usize = 64;
/// A walker that generates local ids starts past the code that would load them.
const MAX_ID_LOAD_BYTES: u64 = 256;

/// A walker with all the state that it uses.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    pub bases: StateBaseAddress,
    pub front_end: FrontEnd,
}

/// What depends on the kind of walker.
#[derive(Clone, Copy, Debug)]
pub enum FrontEnd {
    Media(MediaFrontEnd),
    Compute(ComputeFrontEnd),
}

impl Dispatch {
    /// `None` if the command is no walker.
    pub fn of(command: &Command, state: &State, memory: &BatchMemory) -> Result<Option<Self>, Problem> {
        let bases = || {
            state
                .pipeline
                .filter(|&pipeline| pipeline == Pipeline::Gpgpu)
                .ok_or_else(|| missing("GPGPU pipeline"))?;
            state.bases.ok_or_else(|| missing("base addresses"))
        };
        let (bases, front_end) = match command {
            Command::GpgpuWalker(walker) => (bases()?, FrontEnd::Media(MediaFrontEnd::new(*walker, state, memory)?)),
            Command::ComputeWalker(walker) => (bases()?, FrontEnd::Compute(ComputeFrontEnd::new(*walker, state)?)),
            _ => return Ok(None),
        };
        Ok(Some(Self { bases, front_end }))
    }

    pub fn kernel_address(&self) -> u64 {
        self.bases.instruction_base()
            + match &self.front_end {
                FrontEnd::Media(media) => media.descriptor.kernel_start(),
                FrontEnd::Compute(compute) => compute.walker.descriptor().kernel_start().into(),
            }
    }

    pub fn payload(&self) -> Range<u64> {
        let (base, offset, length) = match &self.front_end {
            FrontEnd::Media(MediaFrontEnd { walker, .. }) => (
                self.bases.indirect_base(),
                walker.indirect_data_start(),
                walker.indirect_data_length(),
            ),
            FrontEnd::Compute(ComputeFrontEnd { walker, .. }) => (
                self.bases.general_base(),
                walker.indirect_data_start(),
                walker.indirect_data_length(),
            ),
        };
        base + u64::from(offset)..base + u64::from(offset) + u64::from(length)
    }

    /// The addresses of its binding table and of its samplers.
    pub fn tables(&self) -> [u64; 2] {
        let (table, samplers) = match &self.front_end {
            FrontEnd::Media(media) => (media.descriptor.binding_table(), media.descriptor.sampler_state()),
            FrontEnd::Compute(ComputeFrontEnd { walker, .. }) => {
                (walker.descriptor().binding_table(), walker.descriptor().sampler_state())
            }
        };
        let heaps = self.heaps();
        [
            heaps.binding_tables + u64::from(table),
            heaps.dynamic_state + u64::from(samplers),
        ]
    }

    fn heaps(&self) -> Bases {
        let bases = &self.bases;
        Bases {
            general_state: bases.general_base(),
            surface_state: bases.surface_base(),
            binding_tables: match &self.front_end {
                FrontEnd::Compute(compute) if compute.pool.pages() != 0 => compute.pool.base(),
                _ => bases.surface_base(),
            },
            dynamic_state: bases.dynamic_base(),
            bindless_surface_state: bases.bindless_surface_base(),
            instruction: bases.instruction_base(),
        }
    }

    /// The kernel, by its label if it has one.
    pub fn kernel(&self, memory: &BatchMemory) -> Kernel {
        let label_before = |start: u64| {
            let mut label = [0; LABEL_BYTES];
            memory
                .read_into(start.wrapping_sub(LABEL_BYTES as u64), &mut label)
                .ok()?;
            Some(
                label
                    .strip_prefix(LABEL_PREFIX)?
                    .split(|&byte| byte == 0)
                    .next()?
                    .escape_ascii()
                    .to_string(),
            )
        };
        let skips = matches!(&self.front_end, FrontEnd::Compute(compute) if compute.walker.generate_local_ids());
        let (address, skipped) = (self.kernel_address(), 0..=if skips { MAX_ID_LOAD_BYTES } else { 0 });
        Kernel {
            address,
            name: skipped
                .step_by(LABEL_BYTES)
                .find_map(|bytes| label_before(address.wrapping_sub(bytes))),
        }
    }

    pub fn launch(&self, device: DeviceInfo) -> Result<Launch, Problem> {
        match &self.front_end {
            FrontEnd::Media(media) => media.launch(device, self.heaps(), self.payload().start),
            FrontEnd::Compute(compute) => compute.launch(device, self.heaps()),
        }
    }
}

fn missing(what: &str) -> Problem {
    Problem::new(Rule::WalkerState, format_args!("the context has no {what}"))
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
