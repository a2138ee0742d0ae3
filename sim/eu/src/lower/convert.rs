//! Conversions: of sources into the domain of an operation, and of results into the type of a destination.

use std::ops::RangeInclusive;

use niobe_isa::{Source, Type};
use num_traits::{AsPrimitive, Float};

use super::{Lowering, Result, Value, not_modelled};
use crate::arithmetic::rounding::{
    HALF_EXPONENT, HALF_MIN_POSITIVE, HALF_SIGN, bfloat_to_single, half_to_single, single_to_bfloat,
};
use crate::arithmetic::{Rounding, canonical, clamp};
use crate::step::{Domain, Lane, Place};

/// The values of an integer type.
pub fn range_of(ty: Type) -> RangeInclusive<i128> {
    let count = 1 << (8 * ty.size());
    if ty.is_signed() {
        -count / 2..=count / 2 - 1
    } else {
        0..=count - 1
    }
}

impl Lowering<'_> {
    /// A source with its modifiers, in a domain of its kind: integer or float.
    pub(super) fn load(&mut self, source: &Source, domain: Domain) -> Result<Value> {
        if source.ty.is_float() != domain.is_float() {
            return not_modelled("an operation on both integers and floats");
        }
        let fetched = self.fetch(source)?;
        let mut value = if source.ty.is_float() {
            self.float_source(fetched, source.ty)
        } else {
            fetched
        };
        if source.absolute && (source.ty.is_signed() || source.ty.is_float()) {
            value = self.absolute(value);
        }
        Ok(Value {
            negate: source.negate,
            ..self.resize(value, domain)
        })
    }

    fn float_source(&mut self, bits: Value, ty: Type) -> Value {
        let value = match ty {
            Type::Hf => self.map([bits], |[bits]| half_to_single(bits)),
            Type::Bf => self.map([bits], |[bits]| bfloat_to_single(bits)),
            _ => bits,
        };
        self.flush(value, ty)
    }

    /// The number that a result of [`Self::convert_to_type`] stands for.
    pub(super) fn read_back(&mut self, bits: Value, ty: Type) -> Value {
        match ty {
            Type::Hf | Type::Bf => self.float_source(bits, ty),
            _ if ty.size() < 4 => self.extract::<u32>(bits, ty),
            _ => bits.viewed_as(Domain::of(ty)),
        }
    }

    /// Extends or truncates an integer, or widens a float.
    pub(super) fn resize(&mut self, value: Value, domain: Domain) -> Value {
        let resized = match (value.domain, domain.size()) {
            (Domain::U32, 8) => self.map([value], |[x]: [u32; 1]| u64::from(x)),
            (Domain::I32, 8) => self.map([value], |[x]: [i32; 1]| i64::from(x)),
            (Domain::F32, 8) => self.map([value], |[x]: [f32; 1]| canonical(f64::from(x))),
            (Domain::U64 | Domain::I64, 4) => self.extract::<u64>(value, Type::Ud),
            _ => value,
        };
        resized.viewed_as(domain)
    }

    fn absolute(&mut self, value: Value) -> Value {
        match value.domain {
            Domain::U32 | Domain::I32 => self.map([value], |[x]: [i32; 1]| x.unsigned_abs()),
            Domain::U64 | Domain::I64 => self.map([value], |[x]: [i64; 1]| x.unsigned_abs()),
            Domain::F32 => self.map([value], |[x]: [f32; 1]| x.abs()),
            Domain::F64 => self.map([value], |[x]: [f64; 1]| x.abs()),
        }
    }

    /// The value without a pending negation, in a place that no store can change.
    pub(super) fn detach(&mut self, value: Value) -> Value {
        if !value.negate && (self.latest == Some(value.place) || matches!(value.place, Place::Constant(_))) {
            return value;
        }
        let copy = match value.domain {
            Domain::U32 | Domain::I32 => self.map([value], |[x]: [u32; 1]| x),
            Domain::U64 | Domain::I64 => self.map([value], |[x]: [u64; 1]| x),
            Domain::F32 => self.map([value], |[x]: [f32; 1]| x),
            Domain::F64 => self.map([value], |[x]: [f64; 1]| x),
        };
        copy.viewed_as(value.domain)
    }

    /// Turns what would be denormal as `ty` into zero, if the mode says so.
    fn flush(&mut self, value: Value, ty: Type) -> Value {
        fn below<T: Float>(least: T) -> impl Fn([T; 1]) -> T + Copy {
            move |[x]| if x.abs() < least { x * T::zero() } else { x }
        }
        match ty {
            _ if !self.mode.flushes(ty) => value,
            Type::Df => self.map_slowly([value], below(f64::MIN_POSITIVE)),
            Type::Hf => self.map([value], below(HALF_MIN_POSITIVE)),
            _ => self.map([value], below(f32::MIN_POSITIVE)),
        }
    }

    /// A value whose low bits are `value` as a `ty`, with no pending negation.
    pub(super) fn convert_to_type(&mut self, value: Value, ty: Type, saturate: bool) -> Result<Value> {
        let converted = match (value.domain.is_float(), ty.is_float()) {
            (_, true) => self.convert_to_float(value, ty, saturate)?,
            (true, false) => {
                let whole = self.round_for_integer(value);
                self.truncate(whole, ty)
            }
            (false, false) => {
                let value = if saturate { self.clamp_integer(value, ty) } else { value };
                self.resize(value, Domain::of(ty))
            }
        };
        Ok(if converted.negate {
            self.detach(converted)
        } else {
            converted
        })
    }

    fn clamp_integer(&mut self, value: Value, ty: Type) -> Value {
        match value.domain {
            Domain::U32 => self.clamp_in::<u32>(value, Type::Ud, ty),
            Domain::I32 => self.clamp_in::<i32>(value, Type::D, ty),
            Domain::U64 => self.clamp_in::<u64>(value, Type::Uq, ty),
            _ => self.clamp_in::<i64>(value, Type::Q, ty),
        }
    }

    fn clamp_in<T: Lane + Ord>(&mut self, value: Value, from: Type, to: Type) -> Value {
        let (from, to) = (range_of(from), range_of(to));
        let [low, high] = [from.start().max(to.start()), from.end().min(to.end())].map(|&end| T::from_raw(end as u64));
        self.map([value], move |[x]: [T; 1]| x.max(low).min(high))
    }

    /// Rounds a float that is about to be truncated, if the mode wants another direction.
    fn round_for_integer(&mut self, value: Value) -> Value {
        let round = match self.mode.integer_rounding() {
            Rounding::Zero => return value,
            Rounding::NearestEven => f64::round_ties_even,
            Rounding::Up => f64::ceil,
            Rounding::Down => f64::floor,
        };
        let value = self.resize(value, Domain::F64);
        self.map_slowly([value], move |[x]: [f64; 1]| round(x))
    }

    /// Makes a float an integer by rounding towards zero and saturating. A NaN becomes zero.
    pub(super) fn truncate(&mut self, value: Value, ty: Type) -> Value {
        let value = self.resize(value, Domain::F64);
        match ty {
            Type::Q => self.map_slowly([value], |[x]: [f64; 1]| x as i64),
            Type::Uq => self.map_slowly([value], |[x]: [f64; 1]| x as u64),
            _ => {
                // A saturating cast would not vectorise. Adding 1.5 * 2^52 leaves an integer in the low bits.
                const SHIFTER: f64 = (3u64 << 51) as f64;
                let (low, high) = (*range_of(ty).start() as f64, *range_of(ty).end() as f64);
                self.map([value], move |[x]: [f64; 1]| {
                    let number = if x.is_nan() { 0.0 } else { x };
                    (clamp(number, low, high).trunc() + SHIFTER).to_bits() as u32
                })
            }
        }
    }

    fn convert_to_float(&mut self, value: Value, ty: Type, saturate: bool) -> Result<Value> {
        if self.mode.is_alternative() {
            return not_modelled("the alternative floating-point mode");
        }
        let mut value = self.round_to(value, Domain::of(ty));
        if saturate {
            value = match value.domain {
                Domain::F32 => self.map([value], |[x]: [f32; 1]| clamp(x, 0.0, 1.0)),
                _ => self.map_slowly([value], |[x]: [f64; 1]| clamp(x, 0.0, 1.0)),
            };
        }
        Ok(match ty {
            Type::Hf => self.round_to_half(value),
            Type::Bf => self.map([value], |[x]| single_to_bfloat(x)),
            _ => self.flush(value, ty),
        })
    }

    /// Rounds any number to a floating-point domain.
    pub(super) fn round_to(&mut self, value: Value, domain: Domain) -> Value {
        let rounding = self.mode.rounding();
        let nearest = rounding == Rounding::NearestEven;
        let double = match (value.domain, domain) {
            (Domain::F32, _) => return self.resize(value, domain),
            (Domain::U32, Domain::F32) if nearest => return self.map([value], |[x]: [u32; 1]| x as f32),
            (Domain::I32, Domain::F32) if nearest => return self.map([value], |[x]: [i32; 1]| x as f32),
            (Domain::U64, Domain::F32) => return self.round_wide::<u64, f32>(value),
            (Domain::I64, Domain::F32) => return self.round_wide::<i64, f32>(value),
            (Domain::U64, _) => return self.round_wide::<u64, f64>(value),
            (Domain::I64, _) => return self.round_wide::<i64, f64>(value),
            (Domain::U32, _) => self.map([value], |[x]: [u32; 1]| f64::from(x)),
            (Domain::I32, _) => self.map([value], |[x]: [i32; 1]| f64::from(x)),
            (Domain::F64, _) => value,
        };
        if domain == Domain::F64 {
            double
        } else {
            self.map([double], move |[x]| canonical(rounding.double_to_single(x)))
        }
    }

    fn round_wide<A: Lane + AsPrimitive<R> + Into<i128>, R: Lane + Float>(&mut self, value: Value) -> Value {
        let rounding = self.mode.rounding();
        self.map_slowly([value], move |[x]: [A; 1]| {
            rounding.integer_to_float::<R>(x.into(), x.as_())
        })
    }

    fn round_to_half(&mut self, value: Value) -> Value {
        let (rounding, flushes) = (self.mode.rounding(), self.mode.flushes(Type::Hf));
        self.map(
            [value],
            #[inline(always)]
            move |[x]| {
                let half = rounding.single_to_half(x);
                if flushes & (half & HALF_EXPONENT == 0) {
                    half & HALF_SIGN
                } else {
                    half
                }
            },
        )
    }
}
