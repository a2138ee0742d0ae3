//! The messages of the data ports and the constant cache, which every generation has.

use niobe_isa::REGISTER_SIZE;
use niobe_surfaces::Unit;

use super::{Decoder, Result, function, index};
use crate::memory::Space;
use crate::message::atomic::{Atomic, Operation};
use crate::message::block::{Block, BlockAddress};
use crate::message::scattered::{Component, Scattered};
use crate::message::{Addresses, Header, Message};
use crate::registers::Slot;
use crate::{Cause, Path};

/// The message types of the first data port. The constant cache has the same reads.
mod port_0 {
    pub const BLOCK_READ: u32 = 0x00;
    pub const UNALIGNED_BLOCK_READ: u32 = 0x01;
    pub const DWORD_READ: u32 = 0x03;
    pub const BYTE_READ: u32 = 0x04;
    pub const FENCE: u32 = 0x07;
    pub const BLOCK_WRITE: u32 = 0x08;
    pub const DWORD_WRITE: u32 = 0x0b;
    pub const BYTE_WRITE: u32 = 0x0c;
    /// Every type from here on is a scratch block message.
    pub const SCRATCH: u32 = 0x10;
}

/// The message types of the second data port.
mod port_1 {
    pub const UNTYPED_READ: u32 = 0x01;
    pub const ATOMIC: u32 = 0x02;
    pub const WORD_ATOMIC: u32 = 0x03;
    pub const MEDIA_BLOCK_READ: u32 = 0x04;
    pub const TYPED_READ: u32 = 0x05;
    pub const UNTYPED_WRITE: u32 = 0x09;
    pub const MEDIA_BLOCK_WRITE: u32 = 0x0a;
    pub const TYPED_WRITE: u32 = 0x0d;
    pub const A64_SCATTERED_READ: u32 = 0x10;
    pub const A64_UNTYPED_READ: u32 = 0x11;
    pub const A64_ATOMIC: u32 = 0x12;
    pub const A64_WORD_ATOMIC: u32 = 0x13;
    pub const A64_BLOCK_READ: u32 = 0x14;
    pub const A64_BLOCK_WRITE: u32 = 0x15;
    pub const A64_UNTYPED_WRITE: u32 = 0x19;
    pub const A64_SCATTERED_WRITE: u32 = 0x1a;
    pub const FLOAT_ATOMIC: u32 = 0x1b;
    pub const HALF_ATOMIC: u32 = 0x1c;
    pub const A64_FLOAT_ATOMIC: u32 = 0x1d;
    pub const A64_HALF_ATOMIC: u32 = 0x1e;
}

const OWORD_SIZE: usize = 16;

impl Decoder<'_> {
    fn kind(&self) -> u32 {
        self.field(14, 5)
    }

    pub(super) fn constant_cache(&mut self) -> Result<Message> {
        if self.kind() <= port_0::DWORD_READ {
            self.port_0(Path::Constant)
        } else {
            Err(self.unknown())
        }
    }

    fn header(&mut self) -> Result<Option<Header>> {
        self.bit(19).then(|| self.take(REGISTER_SIZE).map(Header)).transpose()
    }

    fn required_header(&mut self) -> Result<Header> {
        self.header()?
            .ok_or_else(|| Cause::Invalid("a block message has no header".into()))
    }

    /// The space that the binding table index names for a message with 32-bit addresses.
    fn space(&self) -> Result<Space> {
        match self.field(0, 8) as u8 {
            index::LOCAL => Ok(Space::Local),
            index::STATELESS | index::STATELESS_INCOHERENT => Ok(Space::General),
            _ => self.binding().map(Space::Buffer),
        }
    }

    fn addresses(&mut self, space: Space, lanes: usize) -> Result<Addresses> {
        let wide = space == Space::Global;
        let header = if wide { None } else { self.header()? };
        let slot = self.take(lanes * if wide { 8 } else { 4 })?;
        let header = header.map(|header| {
            (
                header,
                [
                    self.sender.send.function != function::DATA_PORT_1,
                    space == Space::General,
                ],
            )
        });
        Ok(Addresses {
            slot,
            wide,
            unit_shift: 0,
            significant: space.significant_bits(),
            header,
        })
    }

    pub(super) fn port_0(&mut self, read: Path) -> Result<Message> {
        use port_0::*;
        let kind = self.kind();
        let path = if matches!(kind, BLOCK_WRITE | DWORD_WRITE | BYTE_WRITE) {
            Path::DataWrite
        } else {
            read
        };
        match kind {
            FENCE if self.field(0, 8) == index::LOCAL.into() => Ok(Message::Nothing),
            FENCE => Ok(Message::Fence),
            BLOCK_READ | UNALIGNED_BLOCK_READ | BLOCK_WRITE if !self.bit(13) || path != Path::DataWrite => {
                let unit = if kind == UNALIGNED_BLOCK_READ {
                    1
                } else {
                    OWORD_SIZE as u32
                };
                let address = BlockAddress::Offset {
                    header: self.required_header()?,
                    unit,
                };
                self.oword_block(self.space()?, path, address)
            }
            BYTE_READ | BYTE_WRITE if self.field(10, 2) < 3 => self
                .scattered(self.space()?, path, self.lanes_by_bit(8), 1 << self.field(10, 2), 1)
                .map(Message::Scattered),
            DWORD_READ | DWORD_WRITE if self.field(10, 2) == 0 => {
                let mut message = self.scattered(self.space()?, path, self.lanes_by_bit(8), 4, 1)?;
                // The compiler hardly uses this message, so only the general path scales addresses.
                (message.addresses.unit_shift, message.shortcuts) = (2, false);
                Ok(Message::Scattered(message))
            }
            SCRATCH.. => {
                let address = BlockAddress::Scratch {
                    header: self.required_header()?,
                    offset: self.field(0, 12) * REGISTER_SIZE as u32,
                };
                let path = if self.bit(17) { Path::DataWrite } else { Path::DataRead };
                self.block(Space::General, path, address, 0, REGISTER_SIZE << self.field(12, 2))
            }
            _ => Err(self.unknown()),
        }
    }

    pub(super) fn port_1(&mut self) -> Result<Message> {
        use port_1::*;
        let kind = self.kind();
        let writes = matches!(
            kind,
            UNTYPED_WRITE | A64_BLOCK_WRITE | A64_UNTYPED_WRITE | A64_SCATTERED_WRITE
        );
        let path = if writes { Path::DataWrite } else { Path::DataRead };
        // Bit 12 of an atomic with 32-bit addresses has the opposite sense.
        let atomic_lanes = if self.bit(12) { 8 } else { 16 };
        let (integer, float) = (Operation::integer(self.field(8, 4)), Operation::float(self.field(8, 3)));
        match kind {
            UNTYPED_READ | UNTYPED_WRITE => self.untyped(self.space()?, path),
            A64_UNTYPED_READ | A64_UNTYPED_WRITE => self.untyped(Space::Global, path),
            A64_SCATTERED_READ | A64_SCATTERED_WRITE => {
                let (element_size, components) = match (self.field(8, 2), 1 << self.field(10, 2)) {
                    (0, bytes @ ..=4) => (bytes, 1),
                    (1, count) => (4, (1 << count) - 1),
                    (2, count) => (8, (1 << count) - 1),
                    _ => return Err(self.unknown()),
                };
                self.scattered(
                    Space::Global,
                    path,
                    self.lanes_by_bit(12),
                    element_size,
                    components as u32,
                )
                .map(Message::Scattered)
            }
            A64_BLOCK_READ | A64_BLOCK_WRITE => {
                let address = BlockAddress::Wide(self.required_header()?);
                match (self.field(11, 2), self.field(8, 3)) {
                    (0 | 1, _) => self.oword_block(Space::Global, path, address),
                    (3, size @ 1..=4) => self.block(Space::Global, path, address, 0, OWORD_SIZE << size),
                    _ => Err(self.unknown()),
                }
            }
            ATOMIC => self.atomic(self.space()?, atomic_lanes, 4, integer),
            WORD_ATOMIC => self.atomic(self.space()?, atomic_lanes, 2, integer),
            FLOAT_ATOMIC => self.atomic(self.space()?, atomic_lanes, 4, float),
            HALF_ATOMIC => self.atomic(self.space()?, atomic_lanes, 2, float),
            A64_ATOMIC => self.atomic(Space::Global, 8, if self.bit(12) { 8 } else { 4 }, integer),
            A64_WORD_ATOMIC => self.atomic(Space::Global, 8, 2, integer),
            A64_FLOAT_ATOMIC => self.atomic(Space::Global, 8, 4, float),
            A64_HALF_ATOMIC => self.atomic(Space::Global, 8, 2, float),
            MEDIA_BLOCK_READ | MEDIA_BLOCK_WRITE | TYPED_READ | TYPED_WRITE => {
                self.image(Unit::DataPort1, self.binding()?)
            }
            _ => Err(self.unknown()),
        }
    }

    fn lanes_by_bit(&self, position: u32) -> usize {
        if self.bit(position) { 16 } else { 8 }
    }

    fn untyped(&mut self, space: Space, path: Path) -> Result<Message> {
        let lanes = match self.field(12, 2) {
            1 => 16,
            2 => 8,
            _ => return Err(self.unknown()),
        };
        self.scattered(space, path, lanes, 4, !self.field(8, 4) & 0xf)
            .map(Message::Scattered)
    }

    /// `components` has a bit for each element that is accessed after a lane's address.
    fn scattered(
        &mut self,
        space: Space,
        path: Path,
        lanes: usize,
        element_size: usize,
        components: u32,
    ) -> Result<Scattered> {
        let addresses = self.addresses(space, lanes)?;
        let size = lanes * element_size.max(4);
        let components = Component::select(components, element_size, |index| {
            if path.writes() {
                self.take(size)
            } else {
                self.response(index * size, size)
            }
        })?;
        let (lanes, shortcuts) = (u16::MAX >> (16 - lanes), self.sender.strategy.shortcuts);
        Ok(Scattered {
            space,
            path,
            lanes,
            addresses,
            element_size,
            components,
            shortcuts,
        })
    }

    fn atomic(
        &mut self,
        space: Space,
        lanes: usize,
        element_size: usize,
        operation: Option<Operation>,
    ) -> Result<Message> {
        let operation = operation.ok_or_else(|| self.unknown())?;
        let addresses = self.addresses(space, lanes)?;
        let size = lanes * element_size.max(4);
        let mut operands = [Slot::GENERAL; 2];
        for operand in &mut operands[..operation.operands()] {
            *operand = self.take(size)?;
        }
        let response = (self.bit(13) && self.response_length() != 0)
            .then(|| self.response(0, size))
            .transpose()?;
        let lanes = u16::MAX >> (16 - lanes);
        Ok(Message::Atomic(Atomic {
            space,
            lanes,
            addresses,
            element_size,
            operation,
            operands,
            response,
        }))
    }

    fn oword_block(&mut self, space: Space, path: Path, address: BlockAddress) -> Result<Message> {
        match self.field(8, 3) as usize {
            half @ (0 | 1) => self.block(space, path, address, half * OWORD_SIZE, OWORD_SIZE),
            size @ 2..=5 => self.block(space, path, address, 0, OWORD_SIZE << (size - 1)),
            _ => Err(self.unknown()),
        }
    }

    /// A block of `size` bytes, which lies `offset` bytes into its first register.
    fn block(
        &mut self,
        space: Space,
        path: Path,
        address: BlockAddress,
        offset: usize,
        size: usize,
    ) -> Result<Message> {
        let data = if path == Path::DataWrite {
            self.take(size)?.plus(offset)
        } else {
            self.response(offset, size)?
        };
        let masked = matches!(address, BlockAddress::Scratch { .. }) && !self.sender.no_mask;
        Ok(Message::Block(Block {
            space,
            path,
            address,
            data,
            size,
            masked_lanes: masked.then_some(self.sender.lanes),
        }))
    }
}
