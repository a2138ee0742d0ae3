//! Reads and writes of whole registers at one address: subgroup block IO, spills and stack frames.

use super::{Addresses, Header};
use crate::memory::{Cursor, Port, Space};
use crate::registers::Slot;
use crate::step::{Enable, Outcome, Stop};
use crate::thread::{Gang, Thread};
use crate::{Binding, Cause, Launch, Path, ThreadData};

const DOUBLEWORD: usize = 4;

/// Where a block's address comes from.
#[derive(Clone, Copy)]
pub enum BlockAddress {
    /// The header's global offset, in units of this many bytes.
    Offset { header: Header, unit: u32 },
    /// The descriptor's offset into the thread's scratch space.
    Scratch { header: Header, offset: u32 },
    /// The header's first 64 bits.
    Wide(Header),
    /// The first lane's address.
    Lane(Addresses),
}

pub struct Block {
    pub space: Space,
    pub path: Path,
    pub address: BlockAddress,
    pub data: Slot,
    pub size: usize,
    /// A spill under the execution mask moves only the doublewords of enabled lanes, in rows of this many.
    pub masked_lanes: Option<u8>,
}

impl Block {
    pub fn run(&self, enable: Enable, gang: &mut Gang, port: &mut Port) -> Outcome {
        let space = self.space(port.launch).map_err(|cause| Stop::new(cause, &gang[0]))?;
        let mut cursor = port.cursor(space, self.path);
        for thread in gang {
            let mask = enable.of(&thread.registers);
            let partial = self.masked_lanes.filter(|_| mask != enable.lanes);
            let enabled = |index: usize| partial.is_none_or(|lanes| mask >> (index % usize::from(lanes)) & 1 != 0);
            if mask != 0 {
                self.transfer(&mut cursor, thread, partial.is_none(), enabled)
                    .map_err(|cause| Stop::new(cause, thread))?;
            }
        }
        Ok(())
    }

    /// Where the block lies. For a spill that depends on the launch.
    fn space(&self, launch: &Launch) -> Result<Space, Cause> {
        let BlockAddress::Scratch { offset, .. } = self.address else {
            return Ok(self.space);
        };
        if let ThreadData::Loaded { scratch_surface, .. } = launch.walker.thread_data {
            return Ok(Space::Buffer(Binding::State(scratch_surface)));
        }
        match launch.scratch.map_or(0, |scratch| scratch.per_thread) {
            available if offset + self.size as u32 > available => Err(Cause::Invalid(format!(
                "a spill at offset {offset} exceeds the {available} bytes of scratch space that each thread has"
            ))),
            _ => Ok(self.space),
        }
    }

    fn address(&self, space: Space, thread: &Thread) -> u64 {
        let registers = &thread.registers;
        let (header, offset) = match self.address {
            BlockAddress::Wide(header) => return registers.read(header.0),
            BlockAddress::Lane(addresses) => return addresses.of_lane(registers, 0),
            BlockAddress::Offset { header, unit } => (header, header.global_offset(registers).wrapping_mul(unit)),
            BlockAddress::Scratch { header, offset } => (header, offset),
        };
        let base = if space == Space::General {
            header.base(registers)
        } else {
            0
        };
        (offset.wrapping_add(base) & space.significant_bits()).into()
    }

    /// Moves the block at once if it is `whole` and in one view, else those doublewords that are `enabled`.
    fn transfer(
        &self,
        cursor: &mut Cursor,
        thread: &mut Thread,
        whole: bool,
        enabled: impl Fn(usize) -> bool,
    ) -> Result<(), Cause> {
        let (address, write) = (self.address(cursor.space, thread), self.path == Path::DataWrite);
        if whole {
            let (window, offset) = cursor.seek(address, thread)?;
            let data = thread.registers.bytes_mut(self.data, self.size);
            let moved = if write {
                window.write_bytes(offset, data)
            } else {
                window.read_bytes(offset, data)
            };
            if moved.is_some() {
                cursor.record(offset, self.size as u64);
                return Ok(());
            }
        }
        for position in (0..self.size)
            .step_by(DOUBLEWORD)
            .filter(|position| enabled(position / DOUBLEWORD))
        {
            let (address, slot) = (address.wrapping_add(position as u64), self.data.plus(position));
            if write {
                let value: u32 = thread.registers.read(slot);
                cursor.access(address, DOUBLEWORD, thread, |window, offset| {
                    window.write(offset, value)
                })?;
            } else {
                let value = cursor.access(address, DOUBLEWORD, thread, |window, offset| window.read::<u32>(offset))?;
                thread.registers.write(slot, value.unwrap_or(0));
            }
        }
        Ok(())
    }
}
