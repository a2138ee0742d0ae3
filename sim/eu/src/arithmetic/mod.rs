//! Floating-point arithmetic that the host does not offer, written without branches so that it vectorises.

pub mod rounding;
#[cfg(test)]
mod tests;
pub mod transcendental;

use niobe_isa::Type;
use num_traits::Float;

pub use rounding::Rounding;

/// The bits of `cr0.0` that change the results of floating-point instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FloatMode(u32);

impl FloatMode {
    const ALTERNATIVE: u32 = 1 << 0;
    const ROUNDING_SHIFT: u32 = 4;
    const KEEP_DOUBLE_DENORMALS: u32 = 1 << 6;
    pub const KEEP_SINGLE_DENORMALS: u32 = 1 << 7;
    const KEEP_HALF_DENORMALS: u32 = 1 << 10;
    const ROUND_TO_INTEGERS: u32 = 1 << 12;

    #[inline(always)]
    pub fn from_control(control: u32) -> Self {
        let denormals = Self::KEEP_DOUBLE_DENORMALS | Self::KEEP_SINGLE_DENORMALS | Self::KEEP_HALF_DENORMALS;
        Self(control & (Self::ALTERNATIVE | 3 << Self::ROUNDING_SHIFT | Self::ROUND_TO_INTEGERS | denormals))
    }

    /// Whether infinities and NaNs are replaced, as old graphics interfaces want.
    pub fn is_alternative(self) -> bool {
        self.0 & Self::ALTERNATIVE != 0
    }

    pub fn rounding(self) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::Zero]
            [(self.0 >> Self::ROUNDING_SHIFT & 3) as usize]
    }

    /// How a float is rounded when it is converted to an integer.
    pub fn integer_rounding(self) -> Rounding {
        if self.0 & Self::ROUND_TO_INTEGERS == 0 {
            Rounding::Zero
        } else {
            self.rounding()
        }
    }

    /// Whether denormal sources and results of a floating-point type become zero.
    pub fn flushes(self, ty: Type) -> bool {
        let keep = match ty {
            Type::Bf => return false,
            Type::Hf => Self::KEEP_HALF_DENORMALS,
            Type::Df => Self::KEEP_DOUBLE_DENORMALS,
            _ => Self::KEEP_SINGLE_DENORMALS,
        };
        self.0 & keep == 0
    }
}

/// Makes every NaN the same one. Which payload the host would keep depends on its instruction set.
#[inline(always)]
pub fn canonical<T: Float>(value: T) -> T {
    if value.is_nan() { T::nan() } else { value }
}

/// The lesser value. A NaN loses to a number, and -0 is less than +0.
#[inline(always)]
pub fn minimum<T: Float>(a: T, b: T) -> T {
    if (a < b) | b.is_nan() | ((a == b) & a.is_sign_negative()) {
        a
    } else {
        b
    }
}

/// The greater value. A NaN loses to a number, and +0 is greater than -0.
#[inline(always)]
pub fn maximum<T: Float>(a: T, b: T) -> T {
    -minimum(-a, -b)
}

/// Clamps to a range. A NaN gives its low end.
#[inline(always)]
pub fn clamp<T: Float>(value: T, low: T, high: T) -> T {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}
