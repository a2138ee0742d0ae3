//! Hands the messages that address a surface by coordinates to `niobe-surfaces`.

use niobe_commands::Generation;
use niobe_isa::{Isa, REGISTER_SIZE};
use niobe_surfaces::{Environment, Message, Unit};

use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::step::{Enable, Outcome, Stop};
use crate::thread::Gang;
use crate::{Binding, Cause, Path};

/// The most that the length fields of a payload's two parts can add up to.
const LARGEST_PAYLOAD: usize = (15 + 31) * REGISTER_SIZE;

/// A slot and the bytes that follow it.
type Span = (Slot, usize);

pub struct Image {
    pub unit: Unit,
    pub binding: Binding,
    pub descriptor: u32,
    pub payload: [Span; 2],
    pub response: Span,
}

impl Image {
    pub fn run(&self, enable: Enable, gang: &mut Gang, port: &Port) -> Outcome {
        let surfaces = Surfaces {
            port,
            binding: self.binding,
            read: if self.unit == Unit::Sampler {
                Path::Sampler
            } else {
                Path::DataRead
            },
        };
        let (mut buffer, mut prepared) = ([0; LARGEST_PAYLOAD], None);
        for thread in gang {
            let mask = enable.of(&thread.registers);
            if mask == 0 {
                continue;
            }
            let payload = self.join_payload(&thread.registers, &mut buffer);
            let message = match &mut prepared {
                Some(message) => message,
                none => {
                    let message = Message::prepare(self.unit, self.descriptor, payload, &surfaces);
                    none.insert(message.map_err(|cause| Stop::new(cause, thread))?)
                }
            };
            let response = thread.registers.bytes_mut(self.response.0, self.response.1);
            message
                .run(payload, mask.into(), response)
                .map_err(|error| Stop::new(error.into(), thread))?;
        }
        Ok(())
    }

    fn join_payload<'b>(&self, registers: &Registers, buffer: &'b mut [u8]) -> &'b [u8] {
        let mut length = 0;
        for (slot, size) in self.payload {
            buffer[length..length + size].copy_from_slice(registers.bytes(slot, size));
            length += size;
        }
        &buffer[..length]
    }
}

impl From<niobe_surfaces::Error> for Cause {
    fn from(error: niobe_surfaces::Error) -> Self {
        match error {
            niobe_surfaces::Error::Invalid(complaint) => Self::Invalid(complaint),
            niobe_surfaces::Error::NotModelled(feature) => Self::NotModelled(feature),
        }
    }
}

/// A launch's states and memory, for a message that reads one surface by one path.
struct Surfaces<'p, 'a> {
    port: &'p Port<'a>,
    binding: Binding,
    read: Path,
}

// SAFETY: `map` gives the start of a window of at least that length and with that permission, which outlives `self`.
unsafe impl Environment for Surfaces<'_, '_> {
    type Error = Cause;

    fn generation(&self) -> Generation {
        match self.port.launch.isa {
            Isa::Gen9 => Generation::Gen9,
            Isa::Gen11 => Generation::Gen11,
            Isa::Gen12Lp => Generation::Gen12Lp,
            Isa::XeHpg => Generation::XeHpg,
        }
    }

    fn surface_state(&self) -> Result<[u32; 16], Cause> {
        self.port.surface_state(self.binding)
    }

    fn dynamic_state(&self, offset: u32) -> Result<[u32; 4], Cause> {
        self.port
            .state(self.port.launch.bases.dynamic_state + u64::from(offset))
    }

    fn sampler_table(&self) -> u32 {
        self.port.launch.descriptor.sampler_states
    }

    fn map(&self, address: u64, len: u64, write: bool) -> Result<*mut u8, Cause> {
        let window = self.port.memory.starting_at(address, len, write)?;
        self.port
            .record(if write { Path::DataWrite } else { self.read }, address, len);
        Ok(window.as_ptr())
    }
}
