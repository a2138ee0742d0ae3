//! The messages of Xe-HPG's load/store cache. The first part of a payload holds addresses, and the second data.

use niobe_isa::REGISTER_SIZE;
use niobe_surfaces::Unit;

use super::{Decoder, Result, function, general_slot, index};
use crate::memory::Space;
use crate::message::atomic::{Atomic, Operation};
use crate::message::block::{Block, BlockAddress};
use crate::message::scattered::{Component, Scattered};
use crate::message::{Addresses, Message};
use crate::registers::Slot;
use crate::step::HALF;
use crate::{Binding, Cause, Path};

mod opcode {
    pub const LOAD: u32 = 0x00;
    pub const LOAD_CHANNELS: u32 = 0x02;
    pub const STORE: u32 = 0x04;
    pub const STORE_CHANNELS: u32 = 0x06;
    pub const STORE_UNCOMPRESSED: u32 = 0x1c;
    pub const FENCE: u32 = 0x1f;
}

mod address_type {
    pub const FLAT: u32 = 0;
    pub const BINDLESS: u32 = 1;
    pub const SURFACE_STATE: u32 = 2;
}

const ADDRESS_32: u32 = 2;
const ADDRESS_64: u32 = 3;
/// The bytes in memory of each data size. Those below a doubleword fill one in the registers.
const ELEMENT_SIZES: [Option<usize>; 8] = [None, None, Some(4), Some(8), Some(1), Some(2), None, None];
const VECTOR_LENGTHS: [usize; 8] = [1, 2, 3, 4, 8, 16, 32, 64];
/// The most elements for each lane, unless the message is transposed.
const LONGEST_VECTOR: usize = 8;
/// A fence of this scope or less concerns only the threads of one subslice.
const SUBSLICE_SCOPE: u32 = 1;
const SURFACE_STATE_OFFSET: u32 = !0x3f;

impl Decoder<'_> {
    pub(super) fn lsc(&self) -> Result<Message> {
        use opcode::*;
        let (unit, opcode) = (self.sender.send.function, self.field(0, 6));
        match opcode {
            FENCE if unit == function::SHARED_LOCAL || self.field(9, 3) <= SUBSLICE_SCOPE => Ok(Message::Nothing),
            FENCE => Ok(Message::Fence),
            _ if unit == function::TYPED_GLOBAL => match self.lsc_space()? {
                Space::Buffer(binding) if usize::from(self.sender.lanes) <= HALF => self.image(Unit::Typed, binding),
                _ => Err(self.unknown()),
            },
            LOAD => self.vector(Path::DataRead),
            STORE | STORE_UNCOMPRESSED => self.vector(Path::DataWrite),
            LOAD_CHANNELS => self.elements(Path::DataRead, self.field(12, 4)),
            STORE_CHANNELS => self.elements(Path::DataWrite, self.field(12, 4)),
            _ => self.lsc_atomic(Operation::lsc(opcode).ok_or_else(|| self.unknown())?),
        }
    }

    fn lsc_space(&self) -> Result<Space> {
        let offset = self.extended & SURFACE_STATE_OFFSET;
        let is_local = self.sender.send.function == function::SHARED_LOCAL;
        Ok(match (self.field(29, 2), self.field(7, 2), is_local) {
            (address_type::FLAT, ADDRESS_32, true) => Space::Local,
            (address_type::FLAT, ADDRESS_32, false) => Space::General,
            (address_type::FLAT, ADDRESS_64, false) => Space::Global,
            (address_type::BINDLESS, ADDRESS_32, false) => Space::Buffer(Binding::Bindless(offset)),
            (address_type::SURFACE_STATE, ADDRESS_32, false) => Space::Buffer(Binding::State(offset)),
            // Between the table index and the payload's length lies an offset, which no compiler sets.
            (_, ADDRESS_32, false) if self.extended >> 12 & 0xfff == 0 => match (self.extended >> 24) as u8 {
                index::STATELESS => Space::General,
                index::FIRST_SPECIAL.. => return Err(self.unknown()),
                index => Space::Buffer(Binding::Table(index)),
            },
            _ => return Err(self.unknown()),
        })
    }

    fn element_size(&self) -> Result<usize> {
        ELEMENT_SIZES[self.field(9, 3) as usize].ok_or_else(|| self.unknown())
    }

    /// `size` bytes of one part of the payload, from `offset`.
    fn payload(&self, part: usize, offset: usize, size: usize) -> Result<Slot> {
        if offset + size > self.payload_lengths()[part] * REGISTER_SIZE {
            return Err(Cause::Invalid("a payload is too short for its message".into()));
        }
        general_slot(self.sender.send.payload[part], offset, size)
    }

    /// `size` bytes of the data that a message writes or reads, from `offset`.
    fn data(&self, path: Path, offset: usize, size: usize) -> Result<Slot> {
        if path.writes() {
            self.payload(1, offset, size)
        } else {
            self.response(offset, size)
        }
    }

    /// Each lane's element with this `index` in the data, which has room for at least eight lanes of each.
    fn lanes_of(&self, path: Path, index: usize) -> Result<Slot> {
        let (lanes, size) = (usize::from(self.sender.lanes), self.element_size()?.max(4));
        self.data(path, index * lanes.max(HALF) * size, lanes * size)
    }

    fn lane_addresses(&self, space: Space) -> Result<Addresses> {
        let wide = space == Space::Global;
        let slot = self.payload(0, 0, usize::from(self.sender.lanes) * if wide { 8 } else { 4 })?;
        Ok(Addresses {
            slot,
            wide,
            unit_shift: 0,
            significant: space.significant_bits(),
            header: None,
        })
    }

    /// Consecutive elements for each lane or, if the message is transposed, one block for the thread.
    fn vector(&self, path: Path) -> Result<Message> {
        let (length, element_size) = (VECTOR_LENGTHS[self.field(12, 3) as usize], self.element_size()?);
        match self.bit(15) {
            false if length <= LONGEST_VECTOR => self.elements(path, (1 << length) - 1),
            true if self.sender.lanes == 1 && element_size >= 4 => {
                let (space, size) = (self.lsc_space()?, length * element_size);
                let (address, data) = (
                    BlockAddress::Lane(self.lane_addresses(space)?),
                    self.data(path, 0, size)?,
                );
                Ok(Message::Block(Block {
                    space,
                    path,
                    address,
                    data,
                    size,
                    masked_lanes: None,
                }))
            }
            _ => Err(self.unknown()),
        }
    }

    /// `selection` has a bit for each element that is accessed after a lane's address.
    fn elements(&self, path: Path, selection: u32) -> Result<Message> {
        let (space, element_size) = (self.lsc_space()?, self.element_size()?);
        if element_size < 4 && selection != 1 {
            return Err(self.unknown());
        }
        let components = Component::select(selection, element_size, |index| self.lanes_of(path, index))?;
        let (addresses, shortcuts) = (self.lane_addresses(space)?, self.sender.strategy.shortcuts);
        Ok(Message::Scattered(Scattered {
            space,
            path,
            lanes: u16::MAX,
            addresses,
            element_size,
            components,
            shortcuts,
        }))
    }

    fn lsc_atomic(&self, operation: Operation) -> Result<Message> {
        let (space, element_size) = (self.lsc_space()?, self.element_size()?);
        if element_size == 1 || self.field(12, 4) != 0 {
            return Err(self.unknown());
        }
        let mut operands = [Slot::GENERAL; 2];
        for (index, operand) in operands.iter_mut().enumerate().take(operation.operands()) {
            *operand = self.lanes_of(Path::DataWrite, index)?;
        }
        let response = (self.response_length() != 0)
            .then(|| self.lanes_of(Path::DataRead, 0))
            .transpose()?;
        let addresses = self.lane_addresses(space)?;
        Ok(Message::Atomic(Atomic {
            space,
            lanes: u16::MAX,
            addresses,
            element_size,
            operation,
            operands,
            response,
        }))
    }
}
