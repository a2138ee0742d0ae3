//! Steps that treat each lane alike. They work on `N` contiguous lanes: sixteen, eight or one.

use std::marker::PhantomData;

use super::{Enable, Host, LANES, Lane, Outcome, Output, Work, lanes_in};
use crate::memory::Port;
use crate::registers::{Registers, Slot};
use crate::thread::Gang;

/// Where a step finds the lanes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// One after another in the registers.
    Vector(Slot),
    /// All in one element of the registers.
    Scalar(Slot),
    /// All in these bits.
    Constant(u64),
}

/// An operand of a step.
#[derive(Clone, Copy)]
pub struct Input<T> {
    place: Place,
    flip: T,
}

impl<T: Lane> Input<T> {
    pub fn new(place: Place, negate: bool) -> Self {
        Self {
            place,
            flip: if negate { T::NEGATION } else { T::zeroed() },
        }
    }

    /// The value, if it is the same in every lane of every thread.
    pub fn constant(self) -> Option<T> {
        if let Place::Constant(raw) = self.place {
            Some(T::from_raw(raw).flip(self.flip))
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn lane(self, registers: &Registers, lane: usize) -> T {
        let place = if let Place::Vector(slot) = self.place {
            Place::Scalar(slot.plus(lane * size_of::<T>()))
        } else {
            self.place
        };
        Self { place, ..self }.read::<1>(registers)[0]
    }

    /// [`Self::read`] for a vector that is not negated.
    #[inline(always)]
    fn read_vector<const N: usize>(self, registers: &Registers) -> [T; N] {
        registers.read(if let Place::Vector(slot) = self.place {
            slot
        } else {
            Slot::GENERAL
        })
    }

    /// [`Self::read`] for a scalar or constant that is not negated.
    #[inline(always)]
    fn read_uniform<const N: usize>(self, registers: &Registers) -> [T; N] {
        match self.place {
            Place::Constant(raw) => [T::from_raw(raw); N],
            Place::Scalar(slot) | Place::Vector(slot) => [registers.read(slot); N],
        }
    }

    #[inline(always)]
    pub fn read<const N: usize>(self, registers: &Registers) -> [T; N] {
        let mut lanes = match self.place {
            Place::Vector(slot) => registers.read(slot),
            Place::Scalar(slot) => [registers.read(slot); N],
            Place::Constant(raw) => [T::from_raw(raw); N],
        };
        for lane in &mut lanes {
            *lane = lane.flip(self.flip);
        }
        lanes
    }
}

/// Computes each lane of the output from that lane of `K` inputs and of the old output.
pub struct Map<const N: usize, const K: usize, A, R, F> {
    inputs: [Input<A>; K],
    form: Form,
    function: F,
    result: PhantomData<R>,
}

/// What a step's inputs are like. The first two have no negation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Vectors,
    LastUniform,
    Any,
}

impl<const N: usize, const K: usize, A: Lane, R: Lane, F> Work for Map<N, K, A, R, F>
where
    F: Fn([A; K], R) -> R + Copy + Send + Sync + 'static,
{
    /// Most steps have plain vectors for inputs, but for perhaps the last. They get loops that test for nothing else.
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        let inputs = self.inputs;
        match output.enable.whole_bytes::<N>() {
            Some(mask) if const { H::IS_VECTOR && size_of::<A>() <= 4 } && self.form != Form::Any => {
                let enabled = |registers: &Registers| registers.read(mask);
                if self.form == Form::Vectors {
                    self.for_each(
                        host,
                        output.slot,
                        gang,
                        enabled,
                        #[inline(always)]
                        |index, registers| inputs[index].read_vector(registers),
                    );
                } else {
                    self.for_each(
                        host,
                        output.slot,
                        gang,
                        enabled,
                        #[inline(always)]
                        |index, registers| {
                            if index + 1 < K {
                                inputs[index].read_vector(registers)
                            } else {
                                inputs[index].read_uniform(registers)
                            }
                        },
                    );
                }
            }
            _ => {
                let enabled = |registers: &Registers| output.enable.of(registers);
                self.for_each(
                    host,
                    output.slot,
                    gang,
                    enabled,
                    #[inline(always)]
                    |index, registers| inputs[index].read(registers),
                );
            }
        }
        Ok(())
    }
}

impl<const N: usize, const K: usize, A: Lane, R: Lane, F: Fn([A; K], R) -> R + Copy> Map<N, K, A, R, F> {
    pub fn new(inputs: [Input<A>; K], function: F) -> Self {
        let is_vector = |input: &Input<A>| matches!(input.place, Place::Vector(_));
        let plain = inputs.iter().all(|input| input.flip.raw() == 0) && inputs[..K - 1].iter().all(is_vector);
        let form = match (plain, is_vector(&inputs[K - 1])) {
            (true, true) => Form::Vectors,
            (true, false) => Form::LastUniform,
            (false, _) => Form::Any,
        };
        Self {
            inputs,
            form,
            function,
            result: PhantomData,
        }
    }

    #[inline(always)]
    fn for_each(
        &self,
        host: impl Host,
        output: Slot,
        gang: &mut Gang,
        enabled: impl Fn(&Registers) -> u16,
        read: impl Fn(usize, &Registers) -> [A; N],
    ) {
        let function = self.function;
        for thread in gang {
            let registers = &mut thread.registers;
            let mut operands = [[A::zeroed(); N]; K];
            for index in 0..K {
                operands[index] = read(index, registers);
            }
            let old: [R; N] = registers.read(output);
            let mut new = old;
            for lane in 0..N {
                let mut arguments = [A::zeroed(); K];
                for index in 0..K {
                    arguments[index] = operands[index][lane];
                }
                new[lane] = function(arguments, old[lane]);
            }
            registers.write(output, host.blend(enabled(registers), new, old));
        }
    }
}

/// Sets the bit of each enabled lane in the output, a flag, to the outcome of a test.
pub struct Compare<const N: usize, A, F> {
    pub inputs: [Input<A>; 2],
    pub test: F,
    pub inverted: bool,
}

impl<const N: usize, A: Lane, F: Fn(A, A) -> bool + Send + Sync + 'static> Work for Compare<N, A, F> {
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        let (inputs, inversion) = (self.inputs, if self.inverted { u16::MAX } else { 0 });
        for thread in gang {
            let registers = &mut thread.registers;
            let (a, b) = (inputs[0].read::<N>(registers), inputs[1].read::<N>(registers));
            let holds = |lane: usize| (self.test)(a[lane], b[lane]);
            let outcomes = if N == 1 {
                u16::from(holds(0)).wrapping_neg()
            } else {
                host.lanes_where::<N>(holds)
            } ^ inversion;
            let enabled = u32::from(output.enable.of(registers)) << output.enable.first_channel;
            let flag: u32 = registers.read(output.slot);
            registers.write(
                output.slot,
                flag & !enabled | u32::from(outcomes) << output.enable.first_channel & enabled,
            );
        }
        Ok(())
    }
}

/// Takes each lane from the first input if `choice` has its bit, else from the second.
pub struct Select<const N: usize, T> {
    pub inputs: [Input<T>; 2],
    pub choice: Enable,
}

impl<const N: usize, T: Lane> Work for Select<N, T> {
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        let Self { inputs, choice } = *self;
        for thread in gang {
            let registers = &mut thread.registers;
            let new = host.blend::<T, N>(
                choice.of(registers),
                inputs[0].read(registers),
                inputs[1].read(registers),
            );
            output.write(host, registers, new);
        }
        Ok(())
    }
}

/// A [`Map`] that calls its function for one lane after another.
pub struct SlowMap<const K: usize, A, R> {
    pub inputs: [Input<A>; K],
    pub lanes: usize,
    pub function: Box<dyn Fn([A; K]) -> R + Send + Sync>,
}

impl<const K: usize, A: Lane, R: Lane> Work for SlowMap<K, A, R> {
    #[inline(always)]
    fn run<H: Host>(&self, _: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            let registers = &mut thread.registers;
            let operands = self.inputs.map(|input| input.read::<LANES>(registers));
            for lane in lanes_in(output.enable.of(registers)).take_while(|&lane| lane < self.lanes) {
                let result = (self.function)(std::array::from_fn(|index| operands[index][lane]));
                registers.write(output.slot.plus(lane * size_of::<R>()), result);
            }
        }
        Ok(())
    }
}

/// Gives each lane a constant of its own.
pub struct Fill(pub [u32; LANES]);

impl Work for Fill {
    #[inline(always)]
    fn run<H: Host>(&self, host: H, output: Output, gang: &mut Gang, _: &mut Port) -> Outcome {
        for thread in gang {
            output.write(host, &mut thread.registers, self.0);
        }
        Ok(())
    }
}
