//! Steps that move lanes between a vector and any region of the registers, one at a time.

use std::marker::PhantomData;

use super::{Host, LANES, Lane, Outcome, Output, Work, lanes_in};
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::thread::Gang;

/// Where one lane of a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Direct(Slot),
    /// `offset` bytes after the address that a word of `a0` holds.
    Indirect {
        address: Slot,
        offset: i16,
    },
}

impl Element {
    #[inline(always)]
    fn slot(self, registers: &Registers) -> Slot {
        match self {
            Self::Direct(slot) => slot,
            Self::Indirect { address, offset } => {
                Slot::general(registers.read::<u16>(address).wrapping_add_signed(offset).into())
            }
        }
    }
}

/// Reads a region into the output.
pub struct Gather<T>(pub Vec<Element>, pub PhantomData<T>);

impl<T: Lane> Work for Gather<T> {
    #[inline(always)]
    fn run(&self, host: impl Host, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let mut lanes = [T::zeroed(); LANES];
            for (lane, element) in lanes.iter_mut().zip(&self.0) {
                *lane = registers.read(element.slot(registers));
            }
            output.write(host, registers, lanes);
        }
        Ok(())
    }
}

/// Writes the enabled lanes of the vector in the output's slot to a region.
pub struct Scatter<T>(pub Vec<Element>, pub PhantomData<T>);

impl<T: Lane> Work for Scatter<T> {
    #[inline(always)]
    fn run(&self, _: impl Host, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let lanes: [T; LANES] = registers.read(output.slot);
            for lane in lanes_in(output.enable.of(registers)) {
                registers.write(self.0[lane].slot(registers), lanes[lane]);
            }
        }
        Ok(())
    }
}
