//! The meanings of instructions on integers.
//!
//! Hardware computes with more bits than any operand has, and then keeps the low ones or saturates. So an operation
//! runs in a domain that holds its sources exactly, unless only the low bits of its result matter.

use std::ops::RangeInclusive;

use niobe_isa::{Alu, AluOp, Condition, Destination, MathFunction, Region, Source, SourceKind, Type};
use num_traits::{PrimInt, WrappingAdd, WrappingMul};

use super::convert::range_of;
use super::operand::unsigned;
use super::{Lowering, Result, Value, accumulator_for, not_modelled};
use crate::step::{Domain, Lane};

/// The values that a source can have, with its modifiers.
fn range(source: &Source) -> RangeInclusive<i128> {
    let (mut low, mut high) = range_of(source.ty).into_inner();
    if let (SourceKind::Immediate(bits), false) = (source.kind, source.ty.is_packed()) {
        let value = if i128::from(bits) > high {
            i128::from(bits) + 2 * low
        } else {
            bits.into()
        };
        (low, high) = (value, value);
    }
    if source.absolute {
        (low, high) = (0, high.max(-low));
    }
    if source.negate { -high..=-low } else { low..=high }
}

/// The accumulator as the source that `mac` implies.
pub fn implied_accumulator(alu: &Alu) -> Source {
    let accumulator = accumulator_for(&alu.destination);
    let kind = SourceKind::Region(accumulator.location, Region::linear(accumulator.stride));
    Source {
        kind,
        ty: accumulator.ty,
        absolute: false,
        negate: false,
    }
}

impl Lowering<'_> {
    /// The narrowest domain that holds every value of the sources.
    pub(super) fn exact_domain(&self, sources: &[Source]) -> Domain {
        if sources[0].ty.is_float() {
            return if sources.iter().any(|source| source.ty == Type::Df) {
                Domain::F64
            } else {
                Domain::F32
            };
        }
        let holds = |ty| {
            let within = range_of(ty);
            sources
                .iter()
                .map(range)
                .all(|range| within.contains(range.start()) && within.contains(range.end()))
        };
        let candidates = if self.strategy.shortcuts {
            &[Type::D, Type::Ud, Type::Uq][..]
        } else {
            &[Type::Uq]
        };
        candidates
            .iter()
            .copied()
            .find(|&ty| holds(ty))
            .map_or(Domain::I64, Domain::of)
    }

    /// The domain of an operation whose low bits follow from the low bits of its sources.
    fn wrapping_domain(&self, alu: &Alu, sources: &[Source]) -> Domain {
        let ty = alu.destination.ty;
        if !alu.saturate && !ty.is_float() {
            return if self.strategy.shortcuts && ty.size() < 8 {
                Domain::U32
            } else {
                Domain::U64
            };
        }
        match alu.op {
            AluOp::Mov | AluOp::Sel => self.exact_domain(sources),
            _ if sources.iter().all(|source| *range(source).start() >= 0) => Domain::U64,
            _ => Domain::I64,
        }
    }

    pub(super) fn load_all<const K: usize>(&mut self, sources: &[Source], domain: Domain) -> Result<[Value; K]> {
        let mut values = [Value::constant(0u32); K];
        for (value, source) in values.iter_mut().zip(sources) {
            *value = self.load(source, domain)?;
        }
        Ok(values)
    }

    /// Loads the bits of sources. Their negation inverts them.
    fn load_bits<const K: usize>(&mut self, sources: &[Source], domain: Domain) -> Result<[Value; K]> {
        let values = self.load_all::<K>(sources, domain)?;
        Ok(values.map(|value| {
            if value.negate {
                self.invert(Value { negate: false, ..value })
            } else {
                value
            }
        }))
    }

    fn invert(&mut self, value: Value) -> Value {
        let inverted = match value.domain.size() {
            4 => self.map([value], |[x]: [u32; 1]| !x),
            _ => self.map([value], |[x]: [u64; 1]| !x),
        };
        inverted.viewed_as(value.domain)
    }

    pub(super) fn integer(&mut self, alu: &Alu) -> Result<Value> {
        use AluOp::*;
        let sources = alu.sources.as_slice();
        match alu.op {
            Mov => self.load(&sources[0], self.wrapping_domain(alu, sources)),
            Sel => self.integer_sel(alu),
            Csel => {
                let values = self.load_all(sources, self.exact_domain(sources))?;
                self.select_by_comparison(alu, values)
            }
            Add if alu.saturate && sources.iter().any(|source| source.ty.size() == 8) => self.wide_saturating_add(alu),
            Add | Add3 | Mul | Mad | Mac | Shl | Not | And | Or | Xor => {
                let domain = self.wrapping_domain(alu, sources);
                let value = if domain.size() == 4 {
                    self.wrapping::<u32>(alu, domain)
                } else {
                    self.wrapping::<u64>(alu, domain)
                };
                Ok(value?.viewed_as(domain))
            }
            Shr | Asr => self.shift_right(alu),
            Addc | Subb => self.carrying(alu),
            Mach => self.mach(alu),
            Avg => {
                let values = self.load_all(sources, Domain::I64)?;
                Ok(self.map(values, |[a, b]: [i64; 2]| (a + b + 1) >> 1))
            }
            Math(function @ (MathFunction::Iqot | MathFunction::Irem)) => self.divide(sources, function),
            Bfn(table) => self.bfn(sources, table),
            Dp4a => self.dp4a(sources),
            _ => self.bit_operation(alu),
        }
    }

    fn integer_sel(&mut self, alu: &Alu) -> Result<Value> {
        let Some(condition) = alu.condition else {
            let values = self.load_all(&alu.sources, self.wrapping_domain(alu, &alu.sources))?;
            return Ok(self.select_by_predicate(values));
        };
        let domain = self.exact_domain(&alu.sources);
        let values = self.load_all(&alu.sources, domain)?;
        match domain {
            Domain::U32 => self.extreme::<u32>(values, condition),
            Domain::I32 => self.extreme::<i32>(values, condition),
            Domain::U64 => self.extreme::<u64>(values, condition),
            _ => self.extreme::<i64>(values, condition),
        }
    }

    fn extreme<T: Lane + Ord>(&mut self, values: [Value; 2], condition: Condition) -> Result<Value> {
        match condition {
            Condition::Lt | Condition::Le => Ok(self.map(values, |[a, b]: [T; 2]| a.min(b))),
            Condition::Gt | Condition::Ge => Ok(self.map(values, |[a, b]: [T; 2]| a.max(b))),
            _ => not_modelled("sel with this condition"),
        }
    }

    /// The operations whose low bits follow from the low bits of their sources.
    fn wrapping<T: Lane + PrimInt + WrappingAdd + WrappingMul>(&mut self, alu: &Alu, domain: Domain) -> Result<Value> {
        let sources = alu.sources.as_slice();
        if alu.op == AluOp::Add3 {
            let values = self.load_all(sources, domain)?;
            return Ok(self.map(values, |[a, b, c]: [T; 3]| a.wrapping_add(&b).wrapping_add(&c)));
        }
        if matches!(alu.op, AluOp::Mad | AluOp::Mac) {
            let addend = if alu.op == AluOp::Mac {
                vec![implied_accumulator(alu)]
            } else {
                vec![]
            };
            let values = self.load_all(&[&addend, sources].concat(), domain)?;
            return Ok(self.map(values, |[a, b, c]: [T; 3]| a.wrapping_add(&b.wrapping_mul(&c))));
        }
        let values = if alu.op.is_logic() {
            self.load_bits(sources, domain)?
        } else {
            self.load_all(sources, domain)?
        };
        let count = shift_count_mask(alu);
        Ok(match alu.op {
            AluOp::Add => self.map(values, |[a, b]: [T; 2]| a.wrapping_add(&b)),
            AluOp::Mul => self.map(values, |[a, b]: [T; 2]| a.wrapping_mul(&b)),
            AluOp::And => self.map(values, |[a, b]: [T; 2]| a & b),
            AluOp::Or => self.map(values, |[a, b]: [T; 2]| a | b),
            AluOp::Xor => self.map(values, |[a, b]: [T; 2]| a ^ b),
            AluOp::Shl if count >= 8 * size_of::<T>() as u32 => {
                let values = self.load_all(sources, Domain::U64)?;
                let shifted = self.shift::<u64>(values, count, |value, count| value << count);
                self.resize(shifted, domain)
            }
            AluOp::Shl => self.shift::<T>(values, count, |value, count| value << count as usize),
            _ => self.invert(values[0]),
        })
    }

    fn shift<T: Lane>(
        &mut self,
        values: [Value; 2],
        count_mask: u32,
        shift: impl Fn(T, u32) -> T + Copy + Send + Sync + 'static,
    ) -> Value {
        self.map(values, move |[value, count]: [T; 2]| {
            shift(value, count.raw() as u32 & count_mask)
        })
    }

    fn shift_right(&mut self, alu: &Alu) -> Result<Value> {
        let (mut shifted, count) = (alu.sources[0], alu.sources[1]);
        if alu.op == AluOp::Shr {
            shifted.ty = unsigned(shifted.ty);
        }
        let mask = shift_count_mask(alu);
        let domain = match (mask < u32::BITS, shifted.ty.is_signed()) {
            (true, false) => Domain::U32,
            (true, true) => Domain::I32,
            (false, false) => Domain::U64,
            (false, true) => Domain::I64,
        };
        let values = self.load_all(&[shifted, count], domain)?;
        Ok(match domain {
            Domain::U32 => self.shift::<u32>(values, mask, |value, count| value >> count),
            Domain::I32 => self.shift::<i32>(values, mask, |value, count| value >> count),
            Domain::U64 => self.shift::<u64>(values, mask, |value, count| value >> count),
            _ => self.shift::<i64>(values, mask, |value, count| value >> count),
        })
    }

    /// Sets the flag where a sum does not fit in the destination's type.
    pub(super) fn flag_overflow(&mut self, alu: &Alu) -> Result<()> {
        let mut types = alu.sources.iter().map(|source| source.ty).chain([alu.destination.ty]);
        if types.any(|ty| ty.is_float() || ty.size() == 8) {
            return not_modelled("the overflow condition on this type");
        }
        let (terms, fitting) = (self.load_all(&alu.sources, Domain::I64)?, range_of(alu.destination.ty));
        let (low, high) = (*fitting.start() as i64, *fitting.end() as i64);
        let overflows = self.map_slowly(terms, move |[a, b]: [i64; 2]| {
            u32::from(!(low..=high).contains(&(a + b)))
        });
        self.compare_with_zero(overflows, Condition::Ne, self.flag_output())
    }

    /// No domain holds the sum of 64-bit integers, so this saturates by itself.
    fn wide_saturating_add(&mut self, alu: &Alu) -> Result<Value> {
        let sources = [alu.sources[0], alu.sources[1]];
        let values = self.load_all(
            &sources.map(|source| Source {
                negate: false,
                ..source
            }),
            Domain::U64,
        )?;
        let ty = if alu.destination.ty.is_signed() {
            Type::Q
        } else {
            Type::Uq
        };
        let (low, high) = range_of(ty).into_inner();
        let sum = self.map_slowly(values, move |bits: [u64; 2]| {
            let terms = sources.iter().zip(bits).map(|(source, bits)| {
                let value = if source.ty.is_signed() && !source.absolute {
                    bits.cast_signed().into()
                } else {
                    i128::from(bits)
                };
                if source.negate { -value } else { value }
            });
            terms.sum::<i128>().clamp(low, high) as u64
        });
        Ok(sum.viewed_as(Domain::of(ty)))
    }

    /// Loads doublewords for an instruction that writes the accumulator before its destination.
    pub(super) fn load_beside_accumulator(&mut self, sources: &[Source]) -> Result<[Value; 2]> {
        let values = self.load_all::<2>(sources, Domain::U32)?;
        Ok(if sources.iter().any(Source::is_accumulator) {
            values.map(|value| self.detach(value))
        } else {
            values
        })
    }

    /// `addc` and `subb` leave the carry or borrow in the accumulator.
    fn carrying(&mut self, alu: &Alu) -> Result<Value> {
        let [a, b] = self.load_beside_accumulator(&alu.sources)?;
        let carry = match alu.op {
            AluOp::Addc => self.map([a, b], |[a, b]: [u32; 2]| u32::from(a > !b)),
            _ => self.map([a, b], |[a, b]: [u32; 2]| u32::from(a < b)),
        };
        self.store_in_accumulator(carry, alu)?;
        let b = Value {
            negate: b.negate != (alu.op == AluOp::Subb),
            ..b
        };
        Ok(self.map([a, b], |[a, b]: [u32; 2]| a.wrapping_add(b)))
    }

    pub(super) fn store_in_accumulator(&mut self, value: Value, alu: &Alu) -> Result<Value> {
        self.store(
            value,
            &Destination {
                ty: Type::Ud,
                ..accumulator_for(&alu.destination)
            },
        )
    }

    /// Doubles divide 32-bit integers exactly, and in vectors. Division by zero saturates.
    fn divide(&mut self, sources: &[Source], function: MathFunction) -> Result<Value> {
        let ty = if sources[0].ty.is_signed() { Type::D } else { Type::Ud };
        let values = self.load_all::<2>(sources, Domain::of(ty))?;
        let doubles = values.map(|value| self.round_to(value, Domain::F64));
        let quotient = self.map(doubles, |[a, b]: [f64; 2]| a / b);
        let quotient = self.truncate(quotient, ty);
        Ok(match function {
            MathFunction::Iqot => quotient,
            _ => self.map([values[0], values[1], quotient], |[a, b, q]: [u32; 3]| {
                a.wrapping_sub(b.wrapping_mul(q))
            }),
        }
        .viewed_as(Domain::of(ty)))
    }
}

/// A shift uses six bits of its count if it reads or writes 64-bit values, else five.
fn shift_count_mask(alu: &Alu) -> u32 {
    if alu.sources[0].ty.size() == 8 || alu.destination.ty.size() == 8 {
        63
    } else {
        31
    }
}
