//! Message descriptors, and the layout of payloads and responses.

mod data_port;
mod lsc;

use niobe_isa::{Isa, REGISTER_SIZE, Register};
use niobe_surfaces::Unit;

use super::image::Image;
use super::{Message, Sender};
use crate::lower::register_slot;
use crate::registers::Slot;
use crate::{Binding, Cause, Path};

type Result<T> = std::result::Result<T, Cause>;

/// The ids of the shared functions.
mod function {
    pub const SAMPLER: u8 = 0x2;
    pub const GATEWAY: u8 = 0x3;
    pub const SPAWNER: u8 = 0x7;
    pub const CONSTANT_CACHE: u8 = 0x9;
    pub const DATA_PORT_0: u8 = 0xa;
    pub const DATA_PORT_1: u8 = 0xc;
    pub const TYPED_GLOBAL: u8 = 0xd;
    pub const SHARED_LOCAL: u8 = 0xe;
    pub const UNTYPED_GLOBAL: u8 = 0xf;
}

/// The binding table indices that name no entry.
mod index {
    pub const FIRST_SPECIAL: u8 = 240;
    pub const SURFACE_STATE: u8 = 251;
    pub const BINDLESS: u8 = 252;
    pub const STATELESS_INCOHERENT: u8 = 253;
    pub const LOCAL: u8 = 254;
    pub const STATELESS: u8 = 255;
}

const GATEWAY_BARRIER: u32 = 4;

pub fn decode(sender: &Sender, descriptor: u32, extended: u32) -> Result<Message> {
    let mut decoder = Decoder {
        sender,
        descriptor,
        extended,
        taken: 0,
    };
    let is_xe = sender.isa == Isa::XeHpg;
    let ends_threads = if is_xe { function::GATEWAY } else { function::SPAWNER };
    match sender.send.function {
        function if function == ends_threads && sender.send.end_of_thread => Ok(Message::Nothing),
        function::SAMPLER => decoder.image(Unit::Sampler, decoder.binding()?),
        function::GATEWAY if decoder.field(0, 3) == GATEWAY_BARRIER => Ok(Message::SignalBarrier),
        function::CONSTANT_CACHE => decoder.constant_cache(),
        function::DATA_PORT_0 => decoder.port_0(Path::DataRead),
        function::DATA_PORT_1 => decoder.port_1(),
        function::TYPED_GLOBAL | function::SHARED_LOCAL | function::UNTYPED_GLOBAL if is_xe => decoder.lsc(),
        _ => Err(decoder.unknown()),
    }
}

struct Decoder<'a> {
    sender: &'a Sender,
    descriptor: u32,
    extended: u32,
    /// How many registers of the payload have been given a meaning.
    taken: usize,
}

impl Decoder<'_> {
    fn field(&self, low: u32, bits: u32) -> u32 {
        self.descriptor >> low & ((1 << bits) - 1)
    }

    fn bit(&self, position: u32) -> bool {
        self.field(position, 1) != 0
    }

    fn response_length(&self) -> usize {
        self.field(20, 5) as usize
    }

    /// The registers in the two parts of the payload.
    fn payload_lengths(&self) -> [usize; 2] {
        let second = self
            .sender
            .send
            .second_length
            .map_or(self.extended >> 6 & 0x1f, u32::from);
        [self.field(25, 4) as usize, second as usize]
    }

    fn unknown(&self) -> Cause {
        Cause::NotModelled(format!(
            "message {:#010x} of shared function {:#x}",
            self.descriptor, self.sender.send.function
        ))
    }

    /// The next registers of the payload, which hold `size` bytes.
    fn take(&mut self, size: usize) -> Result<Slot> {
        let [first_length, second_length] = self.payload_lengths();
        let (part, start, length) = if self.taken < first_length {
            (0, self.taken, first_length)
        } else {
            (1, self.taken - first_length, second_length)
        };
        let count = size.div_ceil(REGISTER_SIZE);
        if start + count > length {
            return Err(Cause::Invalid("a payload is too short for its message".into()));
        }
        self.taken += count;
        general_slot(self.sender.send.payload[part], start * REGISTER_SIZE, size)
    }

    /// `size` bytes of the response, from `offset`.
    fn response(&self, offset: usize, size: usize) -> Result<Slot> {
        if offset + size > self.response_length() * REGISTER_SIZE {
            return Err(Cause::Invalid("a response is too short for its message".into()));
        }
        general_slot(self.sender.send.response, offset, size)
    }

    /// The surface that a binding table index in the descriptor's low byte stands for.
    fn binding(&self) -> Result<Binding> {
        // Unless it has the whole extended descriptor, a surface state's number starts at bit 12.
        let offset = if self.sender.send.second_length.is_some() {
            self.extended
        } else {
            self.extended >> 12 << 6
        };
        match self.field(0, 8) as u8 {
            index::BINDLESS => Ok(Binding::Bindless(offset)),
            index::SURFACE_STATE if self.sender.isa == Isa::XeHpg => Ok(Binding::State(offset)),
            index::FIRST_SPECIAL.. => Err(self.unknown()),
            index => Ok(Binding::Table(index)),
        }
    }

    fn image(&self, unit: Unit, binding: Binding) -> Result<Message> {
        let part = |register, length: usize| {
            let size = length * REGISTER_SIZE;
            Ok::<_, Cause>((
                if size == 0 {
                    Slot::GENERAL
                } else {
                    general_slot(register, 0, size)?
                },
                size,
            ))
        };
        let (send, [first, second]) = (&self.sender.send, self.payload_lengths());
        let payload = [part(send.payload[0], first)?, part(send.payload[1], second)?];
        let response = part(
            send.response,
            if send.response == Register::Null {
                0
            } else {
                self.response_length()
            },
        )?;
        Ok(Message::Image(Image {
            unit,
            binding,
            descriptor: self.descriptor,
            payload,
            response,
        }))
    }
}

fn general_slot(register: Register, offset: usize, size: usize) -> Result<Slot> {
    match register {
        Register::General(_) => register_slot(register, offset, size),
        _ => Err(Cause::Invalid(format!("a message's data is in {register}"))),
    }
}
