//! The four rounding modes, on a host that stays in round-to-nearest.
//!
//! A sum is first rounded to odd in a wider format. That keeps enough of it for any second rounding to be correct.

use std::cmp::Ordering;

use num_traits::Float;
use rustc_apfloat::{Float as _, Round, ieee::Double};

use crate::step::Lane;

/// The smallest normal half-precision value.
pub const HALF_MIN_POSITIVE: f32 = 1.0 / 16384.0;
pub const HALF_SIGN: u32 = 0x8000;
/// The exponent bits of a half, which are also its infinity.
pub const HALF_EXPONENT: u32 = 0x7c00;
const HALF_QUIET_NAN: u32 = 0x7e00;
/// How many more fraction bits a float has than a half.
const EXTRA_FRACTION_BITS: u32 = 13;
/// The difference between the exponent biases of a float and a half.
const EXTRA_BIAS: u32 = 127 - 15;
const FRACTION_BITS: u32 = 23;

/// A rounding mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    Zero,
}

impl Rounding {
    /// Whether this mode always takes an inexact value of the given sign away from zero.
    #[inline(always)]
    fn goes_outward(self, negative: bool) -> bool {
        ((self == Self::Up) & !negative) | ((self == Self::Down) & negative)
    }

    /// Corrects the `nearest` value, whose magnitude was either too small or too large unless it was exact.
    #[inline(always)]
    fn correct<T: Float + Lane>(self, nearest: T, too_small: bool, too_large: bool) -> T {
        let outward = self.goes_outward(nearest.is_sign_negative());
        let inward = !outward & (self != Self::NearestEven);
        T::from_raw(nearest.raw() + u64::from(outward & too_small) - u64::from(inward & too_large))
    }

    #[inline(always)]
    pub fn double_to_single(self, value: f64) -> f32 {
        let nearest = value as f32;
        let (magnitude, exact) = (f64::from(nearest).abs(), value.abs());
        self.correct(nearest, magnitude < exact, magnitude > exact)
    }

    pub fn integer_to_float<T: Float + Lane>(self, value: i128, nearest: T) -> T {
        let order = nearest
            .to_i128()
            .map_or(Ordering::Equal, |rounded| rounded.abs().cmp(&value.abs()));
        self.correct(nearest, order.is_lt(), order.is_gt())
    }

    /// Returns the bits of a half.
    #[inline(always)]
    pub fn single_to_half(self, value: f32) -> u32 {
        let magnitude = value.abs().to_bits();
        let exponent = magnitude >> FRACTION_BITS;
        let (bits, dropped) = if exponent > EXTRA_BIAS {
            (magnitude - (EXTRA_BIAS << FRACTION_BITS), EXTRA_FRACTION_BITS)
        } else {
            let significand = magnitude & ((1 << FRACTION_BITS) - 1) | exponent.min(1) << FRACTION_BITS;
            (
                significand,
                (EXTRA_FRACTION_BITS + EXTRA_BIAS + 1 - exponent).min(FRACTION_BITS + 3),
            )
        };
        let (nearest, outward) = (self == Self::NearestEven, self.goes_outward(value.is_sign_negative()));
        let rest = (1 << dropped) - 1;
        let directed = if outward { rest } else { 0 };
        let increment = if nearest {
            (rest >> 1) + (bits >> dropped & 1)
        } else {
            directed
        };
        let largest = HALF_EXPONENT - u32::from(!nearest & !outward & value.is_finite());
        let half = if value.is_nan() {
            HALF_QUIET_NAN
        } else {
            ((bits + increment) >> dropped).min(largest)
        };
        half | value.to_bits() >> 16 & HALF_SIGN
    }

    /// `a * b + c` with one rounding.
    #[inline(always)]
    pub fn single_mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
        // Only the sign of a sum that cancels tells these two apart.
        let sum = if self == Self::Down {
            -add_to_odd(-product, -c)
        } else {
            add_to_odd(product, c)
        };
        self.double_to_single(sum)
    }

    /// `a * b + c` with one rounding, in software since no wider format exists.
    pub fn double_mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        let round = match self {
            Self::NearestEven => Round::NearestTiesToEven,
            Self::Up => Round::TowardPositive,
            Self::Down => Round::TowardNegative,
            Self::Zero => Round::TowardZero,
        };
        let [a, b, c] = [a, b, c].map(|value| Double::from_bits(value.to_bits().into()));
        f64::from_bits(a.mul_add_r(b, c, round).value.to_bits() as u64)
    }

    /// The zero that leaves every value as it is when added to it.
    pub fn neutral_zero(self) -> f64 {
        if self == Self::Down { 0.0 } else { -0.0 }
    }
}

/// The sum, or if that is inexact, whichever of its two neighbours has an odd significand.
#[inline(always)]
pub fn add_to_odd<T: Float + Lane>(a: T, b: T) -> T {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let inexact = error.abs() > T::zero();
    let too_large = inexact & (error.is_sign_negative() != sum.is_sign_negative());
    T::from_raw((sum.raw() - u64::from(too_large)) | u64::from(inexact))
}

/// The value of the half in the low bits of `bits`.
#[inline(always)]
pub fn half_to_single(bits: u32) -> f32 {
    let magnitude = bits & (HALF_SIGN - 1);
    let bias = if magnitude >= HALF_EXPONENT {
        2 * EXTRA_BIAS
    } else {
        EXTRA_BIAS
    };
    let normal = (magnitude << EXTRA_FRACTION_BITS) + (bias << FRACTION_BITS);
    let denormal = magnitude.cast_signed() as f32 * (HALF_MIN_POSITIVE / 1024.0);
    let single = if bits & HALF_EXPONENT == 0 {
        denormal.to_bits()
    } else {
        normal
    };
    f32::from_bits(single | (bits & HALF_SIGN) << 16)
}

/// The value of the bfloat16 in the low bits of `bits`.
#[inline(always)]
pub fn bfloat_to_single(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// The bits of the nearest bfloat16. A tie goes to the even one.
#[inline(always)]
pub fn single_to_bfloat(value: f32) -> u32 {
    let bits = super::canonical(value).to_bits();
    (bits + 0x7fff + (bits >> 16 & 1)) >> 16
}

/// The value of one 8-bit float of a packed immediate: a sign, three exponent bits and four fraction bits.
pub fn quarter_to_single(bits: u8) -> f32 {
    let magnitude = u32::from(bits & 0x7f);
    let single = if magnitude == 0 {
        0
    } else {
        (magnitude << (FRACTION_BITS - 4)) + ((127 - 3) << FRACTION_BITS)
    };
    f32::from_bits(single | u32::from(bits >> 7) << 31)
}
