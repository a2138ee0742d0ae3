//! OpenCL C's scalar and vector types, and their values.

use std::fmt;

use fastrand::Rng;
use half::f16;

use crate::float::{self, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// The width of one lane.
    pub bits: u32,
    pub lanes: usize,
}

/// One component of a value, whatever its width.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Lane {
    Int(i128),
    Float(f64),
}

pub type Value = Vec<Lane>;

pub const LANE_COUNTS: [usize; 6] = [1, 2, 3, 4, 8, 16];

impl Lane {
    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn is_nan(self) -> bool {
        self.float().is_nan()
    }
}

impl Type {
    pub const INT: Self = Self::scalar(Class::Signed, 32);
    pub const UINT: Self = Self::scalar(Class::Unsigned, 32);
    pub const ULONG: Self = Self::scalar(Class::Unsigned, 64);

    pub const fn scalar(class: Class, bits: u32) -> Self {
        Self { class, bits, lanes: 1 }
    }

    pub fn with_class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// The type of a comparison of two such values.
    pub fn of_comparison(self) -> Self {
        if self.lanes == 1 {
            Self::INT
        } else {
            self.with_class(Class::Signed)
        }
    }

    /// The size in bytes, which is also the alignment.
    pub fn size(self) -> usize {
        self.bits as usize / 8 * self.lanes.next_power_of_two()
    }

    /// The least integer.
    pub fn min(self) -> i128 {
        if self.class == Class::Signed {
            -1 << (self.bits - 1)
        } else {
            0
        }
    }

    /// The greatest integer.
    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits) - 1
    }

    /// The integer that has the low bits of `value`.
    pub fn wrap(self, value: i128) -> i128 {
        (value.wrapping_sub(self.min()) & ((1 << self.bits) - 1)) + self.min()
    }

    pub fn encode(self, lane: Lane) -> u64 {
        match (lane, self.bits) {
            (Lane::Int(value), _) => self.with_class(Class::Unsigned).wrap(value) as u64,
            (Lane::Float(value), 16) => f16::from_f64(value).to_bits().into(),
            (Lane::Float(value), 32) => (value as f32).to_bits().into(),
            (Lane::Float(value), _) => value.to_bits(),
        }
    }

    pub fn decode(self, bits: u64) -> Lane {
        match (self.class, self.bits) {
            (Class::Float, 16) => Lane::Float(f16::from_bits(bits as u16).to_f64()),
            (Class::Float, 32) => Lane::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Lane::Float(f64::from_bits(bits)),
            _ => Lane::Int(self.wrap(bits.into())),
        }
    }

    /// The lanes' bytes, without padding.
    pub fn bytes_of(self, value: &[Lane]) -> Vec<u8> {
        let bytes = |&lane| self.encode(lane).to_le_bytes().into_iter().take(self.bits as usize / 8);
        value.iter().flat_map(bytes).collect()
    }

    pub fn lanes_in(self, bytes: &[u8]) -> Value {
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        bytes
            .chunks(self.bits as usize / 8)
            .map(|bytes| self.decode(word(bytes)))
            .collect()
    }

    /// A random lane, most often one at which operations have a special case.
    pub fn random_lane(self, rng: &mut Rng) -> Lane {
        if self.is_float() {
            let size = match rng.u8(..16) {
                0 => [f64::INFINITY, f64::NAN][rng.usize(..2)],
                1 => 0.0,
                2..=5 => f64::from(rng.u8(..12)) / 2.0,
                6..=8 => 2_f64.powi(rng.i32(-4..66)) + f64::from(rng.i8(-2..3)) / 2.0,
                9 => self.decode(rng.u64(..) >> (64 - self.bits + rng.u32(4..12))).float(),
                10 => Some(self.decode(rng.u64(..)).float())
                    .filter(|size| !size.is_nan())
                    .unwrap_or(1.0),
                _ => rng.f64() * 2_f64.powi(rng.i32(-2..12)),
            };
            let value = if rng.bool() { size } else { -size };
            return Lane::Float(float::round(value, self.bits, Rounding::ToEven));
        }
        Lane::Int(self.wrap(match rng.u8(..10) {
            0 => [self.min(), self.max(), 0][rng.usize(..3)],
            1 | 2 => rng.i128(-3..20),
            3 | 4 => (1 << rng.u32(..self.bits)) + rng.i128(-1..2),
            5 => -(1 << rng.u32(..self.bits)) + rng.i128(-1..2),
            6 => (rng.u64(..) >> rng.u32(..64)).into(),
            _ => rng.u64(..).into(),
        }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = match self.class {
            Class::Signed => ["char", "short", "int", "long"],
            Class::Unsigned => ["uchar", "ushort", "uint", "ulong"],
            Class::Float => ["", "half", "float", "double"],
        };
        formatter.write_str(names[self.bits.ilog2() as usize - 3])?;
        if self.lanes > 1 {
            write!(formatter, "{}", self.lanes)
        } else {
            Ok(())
        }
    }
}
