//! Flags: the predicates that read them, and the comparisons and selections that use them.

use niobe_isa::{Alu, AluOp, Condition, Flag, Instruction, Location, Reduction, Register, Source, SourceKind, Type};

use super::{Lowering, Result, Value, not_modelled};
use crate::Cause;
use crate::registers::{Registers, Slot};
use crate::step::{Compare, Domain, Enable, Lane, Map, Output, Place, Portable, Select};

/// Calls a generic method with the lane type of a domain.
macro_rules! by_domain {
    ($domain:expr, $this:ident.$method:ident($($argument:expr),*)) => {
        match $domain {
            Domain::U32 => $this.$method::<u32>($($argument),*),
            Domain::I32 => $this.$method::<i32>($($argument),*),
            Domain::U64 => $this.$method::<u64>($($argument),*),
            Domain::I64 => $this.$method::<i64>($($argument),*),
            Domain::F32 => $this.$method::<f32>($($argument),*),
            Domain::F64 => $this.$method::<f64>($($argument),*),
        }
    };
}

/// The 32 bits that start at a flag.
fn flag_slot(flag: Flag) -> Slot {
    Slot::FLAGS.plus(2 * usize::from(flag.0))
}

/// Turns a flag into the channels that an instruction's predicate enables.
#[derive(Clone, Copy, Debug)]
pub struct PredicateBits {
    /// The flag, and the one whose bits are combined with it: for most predicates itself.
    flags: [Slot; 2],
    /// The bits of the first group that is reduced, or zero if each channel has its own bit.
    first_group: u32,
    groups: u8,
    /// "All" is "any" on inverted bits, inverted.
    invert_before: u32,
    invert_after: u32,
}

impl PredicateBits {
    /// Nothing if the instruction has no predicate.
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let predicate = instruction.predicate?;
        let (size, all) = match predicate.reduction {
            Reduction::None | Reduction::EitherFlag => (0, false),
            Reduction::BothFlags => (0, true),
            Reduction::Any(size) => (size, false),
            Reduction::All(size) => (size, true),
        };
        let first = instruction.first_channel.checked_div(size).unwrap_or(0) * size;
        let ones_if = |condition| if condition { u32::MAX } else { 0 };
        let is_vertical = matches!(predicate.reduction, Reduction::EitherFlag | Reduction::BothFlags);
        let other = if is_vertical {
            Flag(instruction.flag.0 ^ 2)
        } else {
            instruction.flag
        };
        Some(Self {
            flags: [instruction.flag, other].map(flag_slot),
            first_group: (((1u64 << size) - 1) << first) as u32,
            groups: instruction.lanes.checked_div(size).unwrap_or(0),
            invert_before: ones_if(all),
            invert_after: ones_if(all != predicate.inverted),
        })
    }

    #[inline(always)]
    pub fn enabled(self, registers: &Registers) -> u32 {
        self.channels(self.flags.map(|slot| registers.read(slot)))
    }

    #[inline(always)]
    fn channels(self, [flag, other]: [u32; 2]) -> u32 {
        let flag = (flag ^ self.invert_before) | (other ^ self.invert_before);
        let any = |group: u32| if flag & group != 0 { group } else { 0 };
        let channels = if self.first_group == 0 {
            flag
        } else if self.groups <= 1 {
            any(self.first_group)
        } else {
            let size = self.first_group.count_ones();
            (0..self.groups.into()).fold(0, |channels, index: u32| {
                channels | any(self.first_group.unbounded_shl(index * size))
            })
        };
        channels ^ self.invert_after
    }
}

impl Lowering<'_> {
    fn execution_mask(&self) -> Result<Slot> {
        if u32::from(self.instruction.first_channel + self.instruction.lanes) > u32::BITS {
            return Err(Cause::Invalid("an instruction has lanes beyond channel 31".into()));
        }
        Ok(if self.instruction.no_mask {
            Slot::ALL_LANES
        } else {
            Slot::ACTIVE
        })
    }

    /// The mask of the channels that an instruction writes. The predicate of `sel` selects and does not mask.
    pub(super) fn alu_mask(&mut self, alu: &Alu) -> Result<Slot> {
        match (alu.op, alu.sources.last().map(|source| source.kind)) {
            (AluOp::Sel, _) => self.execution_mask(),
            (AluOp::Smov, Some(SourceKind::Immediate(lanes))) if self.instruction.predicate.is_none() => {
                let (mask, channels) = (self.execution_mask()?, (lanes as u32) << self.instruction.first_channel);
                Ok(self.derive_mask(mask, [mask; 2], move |_| channels))
            }
            (AluOp::Smov, _) => not_modelled("this form of smov"),
            _ => {
                let to_flag = matches!(
                    alu.destination.location,
                    Location::Direct {
                        register: Register::Flag(_),
                        ..
                    }
                );
                self.predicated_mask(
                    alu.condition.is_some() || alu.op.is_macro() || (to_flag && self.instruction.lanes > 1),
                )
            }
        }
    }

    /// The execution mask with the predicate applied, as it is before the instruction `changes_flags`.
    pub(super) fn predicated_mask(&mut self, changes_flags: bool) -> Result<Slot> {
        let mask = self.execution_mask()?;
        Ok(self.apply_predicate(mask, changes_flags))
    }

    fn apply_predicate(&mut self, mask: Slot, changes_flags: bool) -> Slot {
        let Some(predicate) = PredicateBits::of(self.instruction) else {
            return mask;
        };
        let is_plain = predicate.first_group == 0 && predicate.flags[0] == predicate.flags[1];
        let is_flag = is_plain && predicate.invert_after == 0 && mask == Slot::ALL_LANES;
        if self.strategy.shortcuts && is_flag && !changes_flags {
            return flag_slot(self.instruction.flag);
        }
        self.derive_mask(mask, predicate.flags, move |flags| predicate.channels(flags))
    }

    /// Narrows a mask by a function of two flags.
    fn derive_mask(
        &mut self,
        mask: Slot,
        [flag, other]: [Slot; 2],
        channels: impl Fn([u32; 2]) -> u32 + Copy + Send + Sync + 'static,
    ) -> Slot {
        let values = [mask, flag, other].map(|slot| Value::new(Place::Scalar(slot), Domain::U32));
        let work = Portable::compile(Map::<1, 3, u32, u32, _>::new(
            values.map(Value::input),
            move |[mask, flag, other]: [u32; 3], _| mask & channels([flag, other]),
        ));
        self.push(
            work,
            Output {
                slot: Slot::PREDICATE,
                enable: Enable::ALL,
            },
        );
        Slot::PREDICATE
    }

    /// The enabled channels of the instruction's flag.
    pub(super) fn flag_output(&self) -> Output {
        Output {
            slot: flag_slot(self.instruction.flag),
            enable: self.enable,
        }
    }

    /// Sets the flag, and fills the lanes of the destination with their bit of it.
    pub(super) fn cmp(&mut self, alu: &Alu) -> Result<()> {
        let condition = alu
            .condition
            .ok_or_else(|| Cause::Invalid("cmp has no condition".into()))?;
        let is_doubleword = |source: &Source| matches!(source.ty, Type::D | Type::Ud);
        let domain = match condition {
            // The compiler means equal bits, whatever the signs and modifiers.
            Condition::Eq | Condition::Ne if alu.sources.iter().all(is_doubleword) => Domain::U32,
            _ => self.exact_domain(&alu.sources),
        };
        // The compiler reads the execution mask by comparing an integer with itself.
        let values = if self.strategy.shortcuts && !domain.is_float() && alu.sources[0] == alu.sources[1] {
            [Value::constant(0u32); 2]
        } else {
            [self.load(&alu.sources[0], domain)?, self.load(&alu.sources[1], domain)?]
        };
        let flag = self.flag_output();
        self.compare(values, condition, flag)?;
        if !alu.destination.location.is_null() {
            let domain = if alu.destination.ty.size() == 8 {
                Domain::U64
            } else {
                Domain::U32
            };
            let outcomes = [u64::MAX, 0].map(|bits| Value::new(Place::Constant(bits), domain));
            let outcome = self.select(
                outcomes,
                Enable {
                    mask: flag.slot,
                    ..self.enable
                },
            );
            self.store(outcome, &alu.destination)?;
        }
        Ok(())
    }

    pub(super) fn compare_with_zero(&mut self, value: Value, condition: Condition, flag: Output) -> Result<()> {
        self.compare([value, Value::new(Place::Constant(0), value.domain)], condition, flag)
    }

    pub(super) fn compare(&mut self, values: [Value; 2], condition: Condition, flag: Output) -> Result<()> {
        by_domain!(values[0].domain, self.compare_as(values, condition, flag))
    }

    fn compare_as<T: Lane>(&mut self, [a, b]: [Value; 2], condition: Condition, flag: Output) -> Result<()> {
        let operands = if matches!(condition, Condition::Gt | Condition::Ge) {
            [b, a]
        } else {
            [a, b]
        };
        match condition {
            Condition::Eq | Condition::Ne => self.test(operands, condition == Condition::Ne, flag, |a: T, b| a == b),
            Condition::Lt | Condition::Gt => self.test(operands, false, flag, |a: T, b| a < b),
            Condition::Le | Condition::Ge => self.test(operands, false, flag, |a: T, b| a <= b),
            Condition::Un if const { matches!(T::DOMAIN, Domain::F32 | Domain::F64) } => {
                self.test(operands, true, flag, |a: T, b| (a <= b) | (a > b));
            }
            Condition::Un | Condition::Ov => return not_modelled("this condition"),
        }
        Ok(())
    }

    fn test<T: Lane>(
        &mut self,
        values: [Value; 2],
        inverted: bool,
        flag: Output,
        test: impl Fn(T, T) -> bool + Send + Sync + 'static,
    ) {
        let inputs = values.map(Value::input);
        let work = compile_at_width!(self, self.is_scalar(&values), N => Compare::<N, T, _> { inputs, test, inverted });
        self.push(work, flag);
    }

    /// `sel` without a condition: the predicate chooses.
    pub(super) fn select_by_predicate(&mut self, values: [Value; 2]) -> Value {
        if self.instruction.predicate.is_none() {
            return values[0];
        }
        let mask = self.apply_predicate(Slot::ALL_LANES, false);
        self.select(values, Enable { mask, ..self.enable })
    }

    /// `csel`: a comparison of the third source with zero chooses. It leaves the flag alone.
    pub(super) fn select_by_comparison(&mut self, alu: &Alu, values: [Value; 3]) -> Result<Value> {
        let condition = alu
            .condition
            .ok_or_else(|| Cause::Invalid("csel has no condition".into()))?;
        let mask = self.new_temporary();
        self.compare_with_zero(
            values[2],
            condition,
            Output {
                slot: mask,
                enable: Enable::ALL,
            },
        )?;
        Ok(self.select([values[0], values[1]], Enable { mask, ..Enable::ALL }))
    }

    fn select(&mut self, values: [Value; 2], choice: Enable) -> Value {
        let selected = match values[0].domain {
            Domain::U32 | Domain::I32 => self.select_as::<u32>(values, choice),
            Domain::U64 | Domain::I64 => self.select_as::<u64>(values, choice),
            Domain::F32 => self.select_as::<f32>(values, choice),
            Domain::F64 => self.select_as::<f64>(values, choice),
        };
        selected.viewed_as(values[0].domain)
    }

    fn select_as<T: Lane>(&mut self, values: [Value; 2], choice: Enable) -> Value {
        let (inputs, scalar) = (
            values.map(Value::input),
            self.lanes.len() == 1 && self.is_scalar(&values),
        );
        let work = compile_at_width!(self, scalar, N => Select::<N, T> { inputs, choice });
        self.push_temporary(work, scalar, T::DOMAIN)
    }
}
