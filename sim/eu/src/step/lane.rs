//! The types that lanes have on the host.

use bytemuck::Pod;
use niobe_isa::Type;

/// The types that arithmetic is done in. Narrower operands are widened to one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl Domain {
    /// The narrowest domain that holds every value of a type.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Ud => Self::U32,
            Type::Uq => Self::U64,
            Type::Q => Self::I64,
            Type::Df => Self::F64,
            _ if ty.is_float() => Self::F32,
            _ => Self::I32,
        }
    }

    pub fn size(self) -> usize {
        if matches!(self, Self::U32 | Self::I32 | Self::F32) {
            4
        } else {
            8
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// The value of one lane.
pub trait Lane: Pod + PartialOrd + Send + Sync {
    /// The domain that this type is, or is widened to.
    const DOMAIN: Domain;
    /// The bits that [`Lane::flip`] needs to negate.
    const NEGATION: Self;

    /// The value with the low bits of `raw`.
    fn from_raw(raw: u64) -> Self;
    /// The value's bits, zero-extended.
    fn raw(self) -> u64;
    /// Negates without a branch if `flip` is [`Lane::NEGATION`], and does nothing if it is zero.
    fn flip(self, flip: Self) -> Self;
}

macro_rules! integer_lanes {
    ($($lane:ty: $unsigned:ty, $domain:ident;)*) => {$(
        impl Lane for $lane {
            const DOMAIN: Domain = Domain::$domain;
            const NEGATION: Self = !0;

            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                raw as Self
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                self as $unsigned as u64
            }

            #[inline(always)]
            fn flip(self, flip: Self) -> Self {
                (self ^ flip).wrapping_sub(flip)
            }
        }
    )*};
}

macro_rules! float_lanes {
    ($($lane:ty: $unsigned:ty, $domain:ident;)*) => {$(
        impl Lane for $lane {
            const DOMAIN: Domain = Domain::$domain;
            const NEGATION: Self = -0.0;

            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                Self::from_bits(raw as $unsigned)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn flip(self, flip: Self) -> Self {
                Self::from_bits(self.to_bits() ^ flip.to_bits())
            }
        }
    )*};
}

integer_lanes! {
    u8: u8, U32;
    u16: u16, U32;
    u32: u32, U32;
    i32: u32, I32;
    u64: u64, U64;
    i64: u64, I64;
}

float_lanes! {
    f32: u32, F32;
    f64: u64, F64;
}
