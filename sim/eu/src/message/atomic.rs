//! Atomic operations, with an address for each lane.

use super::Addresses;
use crate::arithmetic::rounding::half_to_single;
use crate::arithmetic::{Rounding, canonical};
use crate::memory::{self, Cursor, Port, Space, Window};
use crate::registers::Slot;
use crate::step::{Enable, LANES, Lane, Outcome, Stop, lanes_in};
use crate::thread::{Gang, Thread};
use crate::{Cause, Path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    And,
    Or,
    Xor,
    Exchange,
    Increment,
    Decrement,
    Add,
    Subtract,
    ReverseSubtract,
    SignedMax,
    SignedMin,
    UnsignedMax,
    UnsignedMin,
    CompareExchange,
    /// A decrement that returns the new value.
    PreDecrement,
    FloatMax,
    FloatMin,
    FloatCompareExchange,
    FloatAdd,
    FloatSubtract,
    Load,
}

impl Operation {
    pub fn integer(code: u32) -> Option<Self> {
        use Operation::*;
        const FROM_ONE: [Operation; 15] = [
            And,
            Or,
            Xor,
            Exchange,
            Increment,
            Decrement,
            Add,
            Subtract,
            ReverseSubtract,
            SignedMax,
            SignedMin,
            UnsignedMax,
            UnsignedMin,
            CompareExchange,
            PreDecrement,
        ];
        FROM_ONE.get(code.checked_sub(1)? as usize).copied()
    }

    pub fn float(code: u32) -> Option<Self> {
        [Self::FloatMax, Self::FloatMin, Self::FloatCompareExchange]
            .get(code.checked_sub(1)? as usize)
            .copied()
    }

    /// The operation with an opcode of the load/store cache.
    pub fn lsc(opcode: u32) -> Option<Self> {
        use Operation::*;
        #[rustfmt::skip]
        const FROM_EIGHT: [Operation; 19] = [
            Increment, Decrement, Load, Exchange, Add, Subtract, SignedMin, SignedMax, UnsignedMin, UnsignedMax,
            CompareExchange, FloatAdd, FloatSubtract, FloatMin, FloatMax, FloatCompareExchange, And, Or, Xor,
        ];
        FROM_EIGHT.get(opcode.checked_sub(8)? as usize).copied()
    }

    pub fn operands(self) -> usize {
        match self {
            Self::Increment | Self::Decrement | Self::PreDecrement | Self::Load => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }

    /// The value that replaces `old`.
    #[inline(always)]
    fn apply<T: Lane>(self, old: T, [first, second]: [T; 2]) -> T {
        let (old, operand) = (old.raw(), first.raw());
        let signed = |value: u64| (value << (64 - 8 * size_of::<T>())).cast_signed();
        let float = |value: u64| match size_of::<T>() {
            2 => half_to_single(value as u32).into(),
            4 => f32::from_raw(value).into(),
            _ => f64::from_raw(value),
        };
        // Each of these formats is more than twice as precise as the next, so rounding a sum twice does no harm.
        let float_bits = |sum: f64| match size_of::<T>() {
            2 => Rounding::NearestEven.single_to_half(sum as f32).into(),
            4 => canonical(sum as f32).raw(),
            _ => canonical(sum).raw(),
        };
        let replace_if = |condition, new| if condition { new } else { old };
        T::from_raw(match self {
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
            Self::Exchange => operand,
            Self::Increment => old.wrapping_add(1),
            Self::Decrement | Self::PreDecrement => old.wrapping_sub(1),
            Self::Add => old.wrapping_add(operand),
            Self::Subtract => old.wrapping_sub(operand),
            Self::ReverseSubtract => operand.wrapping_sub(old),
            Self::SignedMax => replace_if(signed(operand) > signed(old), operand),
            Self::SignedMin => replace_if(signed(operand) < signed(old), operand),
            Self::UnsignedMax => old.max(operand),
            Self::UnsignedMin => old.min(operand),
            Self::CompareExchange => replace_if(old == operand, second.raw()),
            Self::FloatMax => replace_if(float(operand) > float(old) || float(old).is_nan(), operand),
            Self::FloatMin => replace_if(float(operand) < float(old) || float(old).is_nan(), operand),
            Self::FloatCompareExchange => replace_if(float(old) == float(operand), second.raw()),
            Self::FloatAdd => float_bits(float(old) + float(operand)),
            Self::FloatSubtract => float_bits(float(old) - float(operand)),
            Self::Load => old,
        })
    }
}

pub struct Atomic {
    pub space: Space,
    /// The lanes that the message has room for.
    pub lanes: u16,
    pub addresses: Addresses,
    pub element_size: usize,
    pub operation: Operation,
    pub operands: [Slot; 2],
    pub response: Option<Slot>,
}

impl Atomic {
    pub fn run(&self, enable: Enable, gang: &mut Gang, port: &mut Port) -> Outcome {
        let mut cursor = port.cursor(self.space, Path::Atomic);
        for thread in gang {
            let mask = enable.of(&thread.registers) & self.lanes;
            match self.element_size {
                2 => self.update_lanes::<u16, u32>(&mut cursor, thread, mask),
                4 => self.update_lanes::<u32, u32>(&mut cursor, thread, mask),
                _ => self.update_lanes::<u64, u64>(&mut cursor, thread, mask),
            }
            .map_err(|cause| Stop::new(cause, thread))?;
        }
        Ok(())
    }

    /// Elements are `M` in memory and `R` in registers.
    fn update_lanes<M: memory::Atomic, R: Lane>(
        &self,
        cursor: &mut Cursor,
        thread: &mut Thread,
        mask: u16,
    ) -> Result<(), Cause> {
        let mut results: [R; LANES] = thread.registers.read(self.response.unwrap_or(Slot::GENERAL));
        for lane in lanes_in(mask) {
            let address = self.addresses.of_lane(&thread.registers, lane);
            if !address.is_multiple_of(size_of::<M>() as u64) {
                return Err(Cause::Invalid(format!(
                    "an atomic operation's address {address:#x} is not aligned"
                )));
            }
            let operands = self
                .operands
                .map(|slot| thread.registers.read::<M>(slot.plus(lane * size_of::<R>())));
            let change = |old| self.operation.apply(old, operands);
            let update = |window: Window, offset| {
                if self.space != Space::Local {
                    return window.update(offset, change);
                }
                // No other host thread sees a work-group's local memory.
                window
                    .read(offset)
                    .inspect(|&old| _ = window.write(offset, change(old)))
            };
            let old = cursor.access(address, size_of::<M>(), thread, update)?;
            let result = if self.operation == Operation::PreDecrement {
                old.map(change)
            } else {
                old
            };
            results[lane] = R::from_raw(result.map_or(0, M::raw));
        }
        if let Some(response) = self.response {
            thread.registers.write(response, results);
        }
        Ok(())
    }
}
