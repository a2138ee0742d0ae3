//! Steps that move lanes between a vector and any region of the registers, one at a time.

use std::marker::PhantomData;

use super::{Host, Input, LANES, Lane, Outcome, Output, Work, lanes_in};
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::thread::Gang;

/// Where each lane of a region is. Lanes that the instruction lacks repeat its last one.
#[derive(Clone, Copy)]
pub enum Elements {
    Direct([Slot; LANES]),
    /// A word of `a0`, and the bytes to add to the address that it holds.
    Indirect([(Slot, i16); LANES]),
}

impl Elements {
    pub fn are_all_the_same(&self) -> bool {
        match self {
            Self::Direct(slots) => *slots == [slots[0]; LANES],
            Self::Indirect(addresses) => *addresses == [addresses[0]; LANES],
        }
    }

    #[inline(always)]
    fn slot(&self, registers: &Registers, lane: usize) -> Slot {
        match self {
            Self::Direct(slots) => slots[lane],
            Self::Indirect(addresses) => {
                let (address, offset) = addresses[lane];
                Slot::general(registers.read::<u16>(address).wrapping_add_signed(offset).into())
            }
        }
    }
}

/// Reads the first `N` lanes of a region into the output.
pub struct Gather<const N: usize, T>(pub Elements, pub PhantomData<T>);

impl<const N: usize, T: Lane> Work for Gather<N, T> {
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let mut lanes = [T::zeroed(); N];
            for lane in 0..N {
                lanes[lane] = registers.read(self.0.slot(registers, lane));
            }
            output.write(host, registers, lanes);
        }
        Ok(())
    }
}

/// Writes the enabled lanes of an input to a region.
pub struct Scatter<T>(pub Elements, pub Input<T>);

impl<T: Lane> Work for Scatter<T> {
    #[inline(always)]
    fn run<H: Host>(&self, _: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let mask = output.enable.of(registers);
            // The compiler writes to a private array in registers with one instruction for each lane.
            if mask.is_power_of_two() {
                let lane = mask.trailing_zeros() as usize;
                registers.write(self.0.slot(registers, lane), self.1.lane(registers, lane));
                continue;
            }
            let lanes = self.1.read::<LANES>(registers);
            for lane in lanes_in(mask) {
                registers.write(self.0.slot(registers, lane), lanes[lane]);
            }
        }
        Ok(())
    }
}
