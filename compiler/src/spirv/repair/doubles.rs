//! Emulated doubles: rounding, subtraction and conversion to integers, done on their bits.
//!
//! IGC's conversions to integers go wrong between 2²⁰ and 2²¹, where they have a funnel shift by 0. IGC 1 also
//! saturates a NaN to a limit, and narrows a conversion to `ulong` to 32 bits if only those are used, as in its `rint`.

use super::declared::{Declared, Instruction, Scalar};
use super::floats::{CEIL, FABS, FLOOR};
use super::writer::{Value, Writer};
use crate::spirv::op;

const RINT: u32 = 53;

pub const DECORATION_ROUNDING_MODE: u32 = 39;
const TO_EVEN: u32 = 0;
const UP: u32 = 2;
const DOWN: u32 = 3;

const SIGN: u64 = 1 << 63;
const FRACTION_BITS: u64 = 52;
const BIAS: u64 = 1023;

/// The bits of 2 to the power of `exponent`.
const fn power(exponent: u64) -> u64 {
    (BIAS + exponent) << FRACTION_BITS
}

pub fn round_to_even(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (kind, result, [x]) = out.declared.built_in(RINT, opcode, words)?;
    let double = out.declared.number(kind, Scalar::Float(64))?;
    let bits = out.compute(op::BITCAST, double.of(Scalar::Int(64)), &[x]);
    let rounded = nearest_even(out, bits);
    out.compute(op::BITCAST, double, &[rounded.id]);
    out.replace(result)
}

pub fn convert_to_integer(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::CONVERT_F_TO_U | op::CONVERT_F_TO_S, &[kind, result, x]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let to = *declared.numbers.get(&kind)?;
    let (Scalar::Int(width), long) = (to.scalar, to.of(Scalar::Int(64))) else {
        return None;
    };
    let double = declared
        .number_of(x)
        .filter(|&number| number == long.of(Scalar::Float(64)))?;
    let mode = declared.decorations(result, DECORATION_ROUNDING_MODE).next();
    let x = match mode {
        Some(UP) => out.built_in(CEIL, double, &[x]).id,
        Some(DOWN) => out.built_in(FLOOR, double, &[x]).id,
        _ => x,
    };
    let bits = out.compute(op::BITCAST, long, &[x]);
    let bits = if mode == Some(TO_EVEN) {
        nearest_even(out, bits)
    } else {
        bits
    };

    let (size, sign) = (
        out.binary(op::AND, bits, !SIGN),
        out.binary(op::SHIFT_RIGHT_ARITHMETIC, bits, 63),
    );
    let whole = whole_part(out, size);
    let flipped = out.binary(op::XOR, whole, sign);
    let value = out.binary(op::I_SUB, flipped, sign);
    let value = if declared.saturates(result) {
        // As an unsigned number, the bits of a negative double are above every power.
        let (magnitude, bits_of_magnitude) = if opcode == op::CONVERT_F_TO_S {
            (size, width - 1)
        } else {
            (bits, width)
        };
        let fits = out.compare(op::U_LESS_THAN, magnitude, power(bits_of_magnitude.into()));
        let limit = out.binary(op::XOR, sign, u64::MAX >> (64 - bits_of_magnitude));
        let limited = out.select(fits, value, limit);
        let is_number = out.compare(op::U_LESS_THAN, size, f64::INFINITY.to_bits() + 1);
        out.select(is_number, limited, 0)
    } else {
        value
    };
    if width < 64 {
        out.convert(op::U_CONVERT, value, to.scalar);
    }
    out.replace(result)
}

/// IGC takes a subtraction from +0 for a negation, which gives the wrong sign to a zero.
pub fn subtract_by_adding(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_SUB, &[kind, result, x, y]) = (opcode, words) else {
        return None;
    };
    let number = out.declared.number(kind, Scalar::Float(64))?;
    let bits = out.compute(op::BITCAST, number.of(Scalar::Int(64)), &[y]);
    let flipped = out.binary(op::XOR, bits, SIGN);
    let negated = out.convert(op::BITCAST, flipped, number.scalar);
    out.binary(op::F_ADD, Value { id: x, number }, negated);
    out.replace(result)
}

/// IGC 1 computes `fabs` by a comparison, which leaves -0 as it is.
pub fn clear_sign(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (kind, result, [x]) = out.declared.built_in(FABS, opcode, words)?;
    let double = out.declared.number(kind, Scalar::Float(64))?;
    let bits = out.compute(op::BITCAST, double.of(Scalar::Int(64)), &[x]);
    let size = out.binary(op::AND, bits, !SIGN);
    out.convert(op::BITCAST, size, double.scalar);
    out.replace(result)
}

/// IGC 1's `fmin` and `fmax` can give a NaN where the other operand is a number.
pub fn prefer_numbers(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const FMAX_AND_FMIN: [u32; 2] = [27, 28];
    let (kind, result, operands) = FMAX_AND_FMIN
        .into_iter()
        .find_map(|function| out.declared.built_in(function, opcode, words))?;
    let number = out.declared.number(kind, Scalar::Float(64))?;
    let [x, y] = operands.map(|id| Value { id, number });
    let [x, y] = [[x, y], [y, x]].map(|[own, other]| {
        let is_number = out.compare(op::F_ORD_EQUAL, own, own);
        out.select(is_number, own, other).id
    });
    out.built_in(words[3], number, &[x, y]);
    out.replace(result)
}

/// How many of the significand's `bits` after its leading one lie behind the point, modulo 64.
fn places(out: &mut Writer<'_>, size: Value, bits: u64) -> Value {
    let (exponent, none) = (
        out.binary(op::SHIFT_RIGHT_LOGICAL, size, FRACTION_BITS),
        out.constant(size.number, BIAS + bits),
    );
    let places = out.binary(op::I_SUB, none, exponent);
    out.binary(op::AND, places, 63)
}

/// The whole part of the positive double with the bits `size`, if it is below 2⁶⁴.
fn whole_part(out: &mut Writer<'_>, size: Value) -> Value {
    let fraction = out.binary(op::SHIFT_LEFT, size, 63 - FRACTION_BITS);
    let (significand, places) = (out.binary(op::OR, fraction, SIGN), places(out, size, 63));
    let whole = out.binary(op::SHIFT_RIGHT_LOGICAL, significand, places);
    let (is_small, zero) = (
        out.compare(op::U_LESS_THAN, size, power(0)),
        out.constant(size.number, 0),
    );
    out.select(is_small, zero, whole)
}

/// `rint`, from bits to bits.
fn nearest_even(out: &mut Writer<'_>, bits: Value) -> Value {
    let (size, sign) = (out.binary(op::AND, bits, !SIGN), out.binary(op::AND, bits, SIGN));
    let [zero, one, ones] = [0, 1, u64::MAX].map(|bits| out.constant(size.number, bits));

    // Adds just under a half, or a half to an odd number, and cuts the fraction off. A carry raises the exponent.
    let places = places(out, size, FRACTION_BITS);
    let (kept, whole) = (
        out.binary(op::SHIFT_LEFT, ones, places),
        out.binary(op::SHIFT_RIGHT_LOGICAL, size, places),
    );
    let (cut, parity) = (out.binary(op::XOR, kept, ones), out.binary(op::AND, whole, one));
    let doubled = out.binary(op::I_ADD, cut, parity);
    let addend = out.binary(op::SHIFT_RIGHT_LOGICAL, doubled, one);
    let raised = out.binary(op::I_ADD, size, addend);
    let ordinary = out.binary(op::AND, raised, kept);

    let is_half_at_most = out.compare(op::U_LESS_THAN, size, 0.5_f64.to_bits() + 1);
    let small = out.select(is_half_at_most, zero, power(0));
    let is_small = out.compare(op::U_LESS_THAN, size, power(0));
    let rounded = out.select(is_small, small, ordinary);
    let has_fraction = out.compare(op::U_LESS_THAN, size, power(FRACTION_BITS));
    let size = out.select(has_fraction, rounded, size);
    out.binary(op::OR, size, sign)
}

/// The name of a kernel that demands sub-groups of 32 and computes with doubles. IGC's emulation hangs or gives wrong
/// results at that width, which it hardly ever chooses itself.
pub fn kernel_with_32_lanes(declared: &Declared<'_>) -> Option<String> {
    let computes = |&(opcode, words): &Instruction<'_>| {
        matches!(
            opcode,
            op::F_ADD | op::F_SUB | op::F_MUL | op::F_DIV | op::EXT_INST | op::FMA_KHR
        ) && words
            .first()
            .is_some_and(|&kind| declared.number(kind, Scalar::Float(64)).is_some())
    };
    let computing = declared.with_callers(declared.functions_with(computes));
    let (_, name) = declared
        .kernels
        .iter()
        .find(|(id, _)| computing.contains(id) && declared.sub_group_size(**id) == Some(32))?;
    Some(String::from_utf8_lossy(name).into())
}
