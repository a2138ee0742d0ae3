//! Steps that move lanes between a vector and any region of the registers, one at a time.

use std::marker::PhantomData;

use super::{Host, Input, LANES, Lane, Outcome, Output, Work, lanes_in};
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

/// Writes the enabled lanes of an input to a region.
pub struct Scatter<T>(pub Vec<Element>, pub Input<T>);

impl<T: Lane> Work for Scatter<T> {
    #[inline(always)]
    fn run(&self, _: impl Host, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let mask = output.enable.of(registers);
            // The compiler writes to a private array in registers with one instruction for each lane.
            if mask.is_power_of_two() {
                let lane = mask.trailing_zeros() as usize;
                registers.write(self.0[lane].slot(registers), self.1.lane(registers, lane));
                continue;
            }
            let lanes = self.1.read::<LANES>(registers);
            for lane in lanes_in(mask) {
                registers.write(self.0[lane].slot(registers), lanes[lane]);
            }
        }
        Ok(())
    }
}
