//! Rounding to halves, floats and doubles, each of which is held in an `f64`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    ToEven,
    ToZero,
    Up,
    Down,
}

impl Rounding {
    pub const ALL: [Self; 4] = [Self::ToEven, Self::ToZero, Self::Up, Self::Down];

    /// Its name in OpenCL C's conversions.
    pub fn name(self) -> &'static str {
        ["rte", "rtz", "rtp", "rtn"][self as usize]
    }

    pub fn to_whole(self, value: f64) -> f64 {
        [f64::round_ties_even, f64::trunc, f64::ceil, f64::floor][self as usize](value)
    }
}

/// The bits of the significand, with its leading one, and the greatest exponent.
fn format(bits: u32) -> (i32, i32) {
    match bits {
        16 => (11, 15),
        32 => (24, 127),
        _ => (53, 1023),
    }
}

pub fn least_normal(bits: u32) -> f64 {
    2_f64.powi(1 - format(bits).1)
}

/// The exponent of a finite `value` that is not zero.
pub fn exponent(value: f64) -> i32 {
    if value.is_subnormal() {
        return exponent(value * 2_f64.powi(64)) - 64;
    }
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// `value` as a number of `bits` bits.
pub fn round(value: f64, bits: u32, mode: Rounding) -> f64 {
    if bits == 64 || !value.is_finite() || value == 0.0 {
        return value;
    }
    let (precision, greatest) = format(bits);
    let unit = 2_f64.powi(exponent(value).clamp(1 - greatest, greatest) + 1 - precision);
    // A quotient that underflows must stay above zero.
    let units = (value / unit).abs().max(f64::MIN_POSITIVE).copysign(value);
    let rounded = mode.to_whole(units) * unit;
    let largest = (2_f64.powi(precision) - 1.0) * 2_f64.powi(greatest + 1 - precision);
    if rounded.abs() <= largest {
        return rounded;
    }
    let rounds_outwards = mode.to_whole(0.75_f64.copysign(value)) != 0.0;
    if rounds_outwards { f64::INFINITY } else { largest }.copysign(value)
}

pub fn from_integer(value: i128, bits: u32, mode: Rounding) -> f64 {
    let length = (128 - value.unsigned_abs().leading_zeros()) as i32;
    let excess = (length - format(bits).0).max(0);
    let (whole, rest) = (value >> excess, value & ((1 << excess) - 1));
    // A small number with the same sign, parity and fraction rounds the same way.
    let stand_in = if value < 0 { -4 } else { 4 } + (whole & 1);
    let fraction = if rest == 0 {
        0.0
    } else {
        0.5 + f64::from((2 * rest).cmp(&(1 << excess)) as i8) / 4.0
    };
    let carry = mode.to_whole(stand_in as f64 + fraction) as i128 - stand_in;
    round(((whole + carry) << excess) as f64, bits, mode)
}
