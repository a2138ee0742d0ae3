//! The functions of the `math` instruction.
//!
//! Silicon's approximations are not published. These are series in double precision, good to about 40 bits, so a
//! result is within an ulp of the true one and at least as accurate as silicon's.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};

const FRACTION_BITS: u32 = 52;
/// Adding this rounds a small value to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = (3u64 << (FRACTION_BITS - 1)) as f64;
/// What [`PI`] lacks.
const PI_REST: f64 = 1.224_646_799_147_353_2e-16;

/// The coefficients of 2^x.
const EXP2: [f64; 10] = {
    let (mut terms, mut power) = ([1.0; 10], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] * LN_2 / power as f64;
        power += 1;
    }
    terms
};

/// The coefficients of log2((1 + s) / (1 - s)) / s, in s².
const LOG2: [f64; 7] = {
    let (mut terms, mut power) = ([0.0; 7], 0);
    while power < terms.len() {
        terms[power] = 2.0 * LOG2_E / (2 * power + 1) as f64;
        power += 1;
    }
    terms
};

/// The coefficients of sin(x) / x, in x².
const SIN: [f64; 8] = {
    let (mut terms, mut power) = ([1.0; 8], 1);
    while power < terms.len() {
        terms[power] = -terms[power - 1] / (2 * power * (2 * power + 1)) as f64;
        power += 1;
    }
    terms
};

#[inline(always)]
fn polynomial<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// Two to the power of `x`, as far as a float reaches.
#[inline(always)]
pub fn exp2(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    let rounded = x + ROUNDER;
    let scale = f64::from_bits((rounded.to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits()));
    polynomial(&EXP2, x - (rounded - ROUNDER)) * scale
}

/// The base-2 logarithm of a float.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    // Split x into a power of two and a factor between the roots of 1/2 and 2.
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> FRACTION_BITS;
    let factor = f64::from_bits(x.to_bits().wrapping_sub(exponent.cast_unsigned() << FRACTION_BITS));
    let s = (factor - 1.0) / (factor + 1.0);
    let logarithm = polynomial(&LOG2, s * s).mul_add(s, f64::from(exponent as i32));
    let at_edge = if x == 0.0 { f64::NEG_INFINITY } else { x * f64::INFINITY };
    let special = if x < 0.0 { f64::NAN } else { at_edge };
    if (x > 0.0) & (x < f64::INFINITY) {
        logarithm
    } else {
        special
    }
}

/// The magnitude of `x` to the power of `y`.
#[inline(always)]
pub fn pow(x: f64, y: f64) -> f64 {
    if (y == 0.0) | (x.abs() == 1.0) {
        1.0
    } else {
        exp2(y * log2(x.abs()))
    }
}

#[inline(always)]
pub fn sin(x: f64) -> f64 {
    let rounded = x.mul_add(FRAC_1_PI, ROUNDER);
    let half_turns = ROUNDER - rounded;
    let angle = half_turns.mul_add(PI_REST, half_turns.mul_add(PI, x));
    let sine = (polynomial(&SIN, angle * angle) * angle).clamp(-1.0, 1.0);
    if x == 0.0 {
        x
    } else {
        f64::from_bits(sine.to_bits() ^ rounded.to_bits() << 63)
    }
}

#[inline(always)]
pub fn cos(x: f64) -> f64 {
    sin(x + FRAC_PI_2)
}
