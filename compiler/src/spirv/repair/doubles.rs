//! Emulated doubles: rounding and conversion to 64-bit integers, done on their bits.
//!
//! IGC's conversion to `long` has a funnel shift by 0 between 2²⁰ and 2²¹, which it expands wrongly. IGC 1 also
//! saturates a NaN to a limit, and narrows a conversion to `ulong` to 32 bits if only those are used, as in its `rint`.

use super::declared::Scalar;
use super::writer::{Value, Writer};
use crate::spirv::op;

const CEIL: u32 = 12;
const FLOOR: u32 = 25;
const RINT: u32 = 53;

const DECORATION_ROUNDING_MODE: u32 = 39;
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

pub fn convert_to_long(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::CONVERT_F_TO_U | op::CONVERT_F_TO_S, &[kind, result, x]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let long = declared.number(kind, Scalar::Int(64))?;
    let double = declared
        .number_of(x)
        .filter(|&number| number == long.of(Scalar::Float(64)))?;
    let mode = declared.decorations(result, DECORATION_ROUNDING_MODE).next();
    let x = match mode {
        Some(UP) => out.compute(op::EXT_INST, double, &[declared.library?, CEIL, x]).id,
        Some(DOWN) => out.compute(op::EXT_INST, double, &[declared.library?, FLOOR, x]).id,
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
    if declared.saturates(result) {
        // As an unsigned number, the bits of a negative double are above every power.
        let (fits, limit) = match opcode {
            op::CONVERT_F_TO_S => (
                out.compare(op::U_LESS_THAN, size, power(63)),
                out.binary(op::XOR, sign, !SIGN),
            ),
            _ => (
                out.compare(op::U_LESS_THAN, bits, power(64)),
                out.binary(op::XOR, sign, u64::MAX),
            ),
        };
        let limited = out.select(fits, value, limit);
        let is_number = out.compare(op::U_LESS_THAN, size, f64::INFINITY.to_bits() + 1);
        out.select(is_number, limited, 0);
    }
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
