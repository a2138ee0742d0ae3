//! Operands: data types, registers and regions.

/// The bytes in a general register.
pub const REGISTER_SIZE: usize = 32;

/// The type of an operand's elements, named as in assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `u8`.
    Ub,
    /// `i8`.
    B,
    /// `u16`.
    Uw,
    /// `i16`.
    W,
    /// `u32`.
    Ud,
    /// `i32`.
    D,
    /// `u64`.
    Uq,
    /// `i64`.
    Q,
    /// A half-precision float.
    Hf,
    /// The upper half of an `f32`.
    Bf,
    /// `f32`.
    F,
    /// `f64`.
    Df,
    /// An immediate of eight unsigned nibbles, which count as words.
    Uv,
    /// An immediate of eight signed nibbles, which count as words.
    V,
    /// An immediate of four 8-bit floats, which count as `f32`.
    Vf,
}

impl Type {
    /// The bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::Ub | Self::B => 1,
            Self::Uw | Self::W | Self::Hf | Self::Bf | Self::Uv | Self::V => 2,
            Self::Ud | Self::D | Self::F | Self::Vf => 4,
            Self::Uq | Self::Q | Self::Df => 8,
        }
    }

    /// Whether elements are floating-point numbers.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Hf | Self::Bf | Self::F | Self::Df | Self::Vf)
    }

    /// Whether elements are signed integers.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::V)
    }

    /// Whether an immediate of this type holds a different value for each lane.
    pub const fn is_packed(self) -> bool {
        matches!(self, Self::Uv | Self::V | Self::Vf)
    }
}

/// A general or architecture register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `r0` to `r255`.
    General(u8),
    /// `null`, which drops what is written to it.
    Null,
    /// `a0`.
    Address,
    /// `acc0` to `acc7`.
    Accumulator(u8),
    /// `f0` and `f1`.
    Flag(u8),
    /// `ce`, the lanes that are active.
    ChannelEnable,
    /// `sr0`.
    State,
    /// `cr0`.
    Control,
    /// `n0`.
    Notification,
    /// `ip`.
    InstructionPointer,
    /// `tm0`.
    Timestamp,
}

impl Register {
    /// The architecture register that an instruction's register number names.
    pub(crate) fn architecture(number: u8, accumulators: u8) -> Option<Self> {
        Some(match number {
            0x00 => Self::Null,
            0x10 => Self::Address,
            0x20..0x30 if number & 0xf < accumulators => Self::Accumulator(number & 0xf),
            0x30 | 0x31 => Self::Flag(number & 1),
            0x40 => Self::ChannelEnable,
            0x70 => Self::State,
            0x80 => Self::Control,
            0x90 => Self::Notification,
            0xa0 => Self::InstructionPointer,
            0xc0 => Self::Timestamp,
            _ => return None,
        })
    }
}

/// Where an operand's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In a named register.
    Direct {
        /// The register.
        register: Register,
        /// The bytes from its start.
        offset: u8,
    },
    /// In the general registers, at a byte address that `a0` holds.
    Indirect {
        /// The word of `a0`.
        address: u8,
        /// The bytes to add to it.
        offset: i16,
    },
}

impl Location {
    /// Whether this is the null register.
    pub fn is_null(self) -> bool {
        matches!(
            self,
            Self::Direct {
                register: Register::Null,
                ..
            }
        )
    }

    /// Whether this is in an accumulator.
    pub fn is_accumulator(self) -> bool {
        matches!(
            self,
            Self::Direct {
                register: Register::Accumulator(_),
                ..
            }
        )
    }
}

/// How lanes map to elements: rows of `width` lanes. Strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The distance between rows, or nothing if each row has its own word of `a0`.
    pub vertical: Option<u8>,
    /// The lanes in a row.
    pub width: u8,
    /// The distance between the lanes of a row.
    pub horizontal: u8,
}

impl Region {
    /// Lanes that are evenly spaced. A stride of zero gives all lanes one element.
    pub const fn linear(stride: u8) -> Self {
        Self {
            vertical: Some(stride),
            width: 1,
            horizontal: 0,
        }
    }

    /// The element that a lane takes, counted from its address.
    pub fn element(self, lane: usize) -> usize {
        let width = usize::from(self.width);
        lane / width * usize::from(self.vertical.unwrap_or(0)) + lane % width * usize::from(self.horizontal)
    }
}

/// The operand that an instruction writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// Where the first lane goes.
    pub location: Location,
    /// The elements between lanes.
    pub stride: u8,
    /// The type of the elements.
    pub ty: Type,
}

/// An operand that an instruction reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// Where the values come from.
    pub kind: SourceKind,
    /// The type of the elements.
    pub ty: Type,
    /// Take the absolute value, before any negation.
    pub absolute: bool,
    /// Negate the value, or invert its bits in a logic instruction.
    pub negate: bool,
}

impl Source {
    /// Whether it is in an accumulator.
    pub fn is_accumulator(&self) -> bool {
        matches!(self.kind, SourceKind::Region(location, _) if location.is_accumulator())
    }
}

/// Where a [`Source`] gets its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// From the instruction itself: the bits of the value, zero-extended.
    Immediate(u64),
    /// From registers.
    Region(Location, Region),
}
