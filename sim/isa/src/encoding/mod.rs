//! Where each generation keeps the fields of an instruction.
//!
//! The positions and tables are those of GED, the encoder library in Intel's graphics compiler.

mod field;
mod gen11;
mod gen12;
mod gen9;
pub mod xe_hpg;

pub use field::{Choice, Field};
use field::{bits, table};

use crate::{AluOp, BranchOp, Condition, Isa, MathFunction, Type};

pub const OPCODE: Field = bits![0..=6];
pub const COMPACTED: Field = bits![29];
pub const IMMEDIATE_32: Field = bits![96..=127];
pub const JUMP: Field = bits![96..=127];
pub const RECONVERGE: Field = bits![64..=95];

const LANES: &[Option<u8>] = table![1, 2, 4, 8, 16, 32];
const WIDTHS: &[Option<u8>] = table![1, 2, 4, 8, 16];
const HORIZONTAL_STRIDES: &[Option<u8>] = table![0, 1, 2, 4];
const TERNARY_DESTINATION_STRIDES: &[Option<u8>] = table![1, 2];
/// The last entry gives each row an address of its own.
const VERTICAL_STRIDES: &[Option<Option<u8>>] = table![
    (Some(0)),
    (Some(1)),
    (Some(2)),
    (Some(4)),
    (Some(8)),
    (Some(16)),
    (Some(32)),
    _,
    _,
    _,
    _,
    _,
    _,
    _,
    _,
    None
];

pub const CONDITIONS: &[Option<Option<Condition>>] = {
    use Condition::*;
    table![
        None,
        (Some(Eq)),
        (Some(Ne)),
        (Some(Gt)),
        (Some(Ge)),
        (Some(Lt)),
        (Some(Le)),
        _,
        (Some(Ov)),
        (Some(Un))
    ]
};

pub const MATH_FUNCTIONS: &[Option<MathFunction>] = {
    use MathFunction::*;
    table![
        _, Inv, Log, Exp, Sqt, Rsqt, Sin, Cos, _, Fdiv, Pow, _, Iqot, Irem, Invm, Rsqtm
    ]
};

/// One generation's encoding.
pub struct Encoding {
    /// The meaning of the opcodes that [`shared_opcode`] does not know.
    pub opcode: fn(u8) -> Option<Opcode>,
    pub control: ControlFields,
    /// How many accumulators an operand can name.
    pub accumulators: u8,
    /// Instructions with one or two sources.
    pub basic: Operands,
    /// Instructions with three sources.
    pub ternary: Operands,
    pub immediate_64: Field,
    /// Which source of `jmpi` and `call` holds the target.
    pub target_source: usize,
    /// Whether `jmpi` counts from the next instruction.
    pub jumps_from_next: bool,
    /// Whether the lanes that take a forward `goto` are those whose predicate is false.
    pub goto_on_false: bool,
    pub basic_compaction: &'static [Expansion],
    pub ternary_compaction: &'static [Expansion],
    /// The 32-bit immediate that a compacted instruction stands for.
    pub compacted_immediate: fn(u128, Type) -> u64,
}

impl Encoding {
    pub fn of(isa: Isa) -> &'static Self {
        match isa {
            Isa::Gen9 => &gen9::ENCODING,
            Isa::Gen11 => &gen11::ENCODING,
            Isa::Gen12Lp => &gen12::ENCODING,
            Isa::XeHpg => &xe_hpg::ENCODING,
        }
    }
}

/// What an opcode stands for.
#[derive(Clone, Copy)]
pub enum Opcode {
    Alu(AluOp),
    Math,
    Bfn,
    Dpas { shared: bool },
    Branch(BranchOp),
    Send(&'static SendFields),
    Sync,
    Wait,
    Nop,
}

/// The opcodes that are the same in every generation.
pub fn shared_opcode(code: u8) -> Option<Opcode> {
    use AluOp::*;
    use BranchOp::*;
    const BRANCHES: &[Option<BranchOp>] = table![
        Jmpi, _, If, _, Else, Endif, _, While, Break, Cont, _, Calla, Call, Ret, Goto, Join
    ];
    const ARITHMETIC: &[Option<AluOp>] = table![
        Add, Mul, Avg, Frc, Rndu, Rndd, Rnde, Rndz, Mac, Mach, Lzd, Fbh, Fbl, Cbit, Addc, Subb
    ];
    match code {
        0x20..=0x2f => BRANCHES[usize::from(code & 0xf)].map(Opcode::Branch),
        0x38 => Some(Opcode::Math),
        0x40..=0x4f => ARITHMETIC[usize::from(code & 0xf)].map(Opcode::Alu),
        0x5b => Some(Opcode::Alu(Mad)),
        0x5c => Some(Opcode::Alu(Lrp)),
        0x5d => Some(Opcode::Alu(Madm)),
        _ => None,
    }
}

/// Moves, logic and comparisons keep their order in every generation, from a base that differs.
fn move_or_logic_opcode(index: u8) -> Option<Opcode> {
    use AluOp::*;
    #[rustfmt::skip]
    const OPS: &[Option<AluOp>] = table![
        _, Mov, Sel, Movi, Not, And, Or, Xor, Shr, Shl, Smov, _, Asr, _, Ror, Rol,
        Cmp, Cmpn, Csel, _, _, _, _, Bfrev, Bfe, Bfi1, Bfi2
    ];
    OPS.get(usize::from(index))?.map(Opcode::Alu)
}

/// The fields that say which lanes run and what becomes of the result.
pub struct ControlFields {
    pub lanes: Choice<u8>,
    pub first_channel: Field,
    pub no_mask: Field,
    pub flag: Field,
    pub predicate: Field,
    pub predicate_inverted: Field,
    /// The condition, or the function of `math` and `sync`.
    pub function: Field,
    pub saturate: Field,
    /// Enables the accumulator write, or is the branch control bit.
    pub accumulator_or_branch: Field,
    pub align16: Field,
}

/// The operand fields of one instruction format.
pub struct Operands {
    pub destination: DestinationFields,
    pub sources: &'static [SourceFields],
}

/// A register file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Architecture,
    General,
    Immediate,
}

/// The fields that give a [`crate::Location`].
#[derive(Clone, Copy)]
pub struct LocationFields {
    pub file: Choice<File>,
    pub register: Field,
    pub offset: Field,
    pub indirect: Field,
    pub address: Field,
    pub address_offset: Field,
}

impl LocationFields {
    /// An operand that cannot be addressed indirectly.
    const fn direct(file: Choice<File>, register: Field, offset: Field) -> Self {
        Self {
            file,
            register,
            offset,
            indirect: Field::ABSENT,
            address: Field::ABSENT,
            address_offset: Field::ABSENT,
        }
    }
}

#[derive(Clone, Copy)]
pub struct DestinationFields {
    pub location: LocationFields,
    pub ty: Choice<Type>,
    pub stride: DestinationStride,
}

#[derive(Clone, Copy)]
pub enum DestinationStride {
    Elements(Choice<u8>),
    /// Align16: lanes are contiguous, and this field enables each of the four doublewords in 16 bytes.
    WriteMask(Field),
}

#[derive(Clone, Copy)]
pub struct SourceFields {
    pub location: LocationFields,
    pub ty: Choice<Type>,
    pub region: RegionFields,
    /// Bit 0 takes the absolute value and bit 1 negates.
    pub modifier: Field,
    pub immediate: Field,
    pub immediate_type: Choice<Type>,
}

impl SourceFields {
    /// A source of a three-source instruction, where an immediate has 16 bits and the same types as a register.
    const fn ternary(
        location: LocationFields,
        ty: Choice<Type>,
        region: RegionFields,
        modifier: Field,
        immediate: Field,
    ) -> Self {
        Self {
            location,
            ty,
            region,
            modifier,
            immediate,
            immediate_type: ty,
        }
    }
}

/// The ways in which a region is encoded.
#[derive(Clone, Copy)]
pub enum RegionFields {
    Full {
        vertical: Choice<Option<u8>>,
        width: Choice<u8>,
        horizontal: Choice<u8>,
    },
    /// The width follows from the two strides.
    Strides {
        vertical: Choice<u8>,
        horizontal: Choice<u8>,
    },
    Linear(Choice<u8>),
    /// Align16: one element for all lanes, or a choice among the four doublewords in each 16 bytes.
    Swizzle {
        replicate: Field,
        swizzle: Field,
    },
}

impl RegionFields {
    const fn strides(vertical: Choice<u8>, horizontal: Field) -> Self {
        Self::Strides {
            vertical,
            horizontal: horizontal.selects(HORIZONTAL_STRIDES),
        }
    }

    const fn full(vertical: Field, width: Field, horizontal: Field) -> Self {
        Self::Full {
            vertical: vertical.selects(VERTICAL_STRIDES),
            width: width.selects(WIDTHS),
            horizontal: horizontal.selects(HORIZONTAL_STRIDES),
        }
    }
}

/// The fields of one form of `send`.
pub struct SendFields {
    pub function: Field,
    pub end_of_thread: Field,
    pub response: LocationFields,
    pub payload: [LocationFields; 2],
    pub descriptor_in_register: Choice<bool>,
    pub descriptor: Field,
    pub extended_in_register: Field,
    pub extended_address: Field,
    /// The parts of the extended descriptor, each shifted to its place.
    pub extended: &'static [Field],
    /// Whether an extended descriptor in a register is all a surface state's offset.
    pub extended_is_offset: Field,
    /// The length that such a descriptor has no room for.
    pub second_length: Field,
}

/// How one field of a compacted instruction becomes fields of the full one.
pub struct Expansion {
    pub from: Field,
    /// What the field indexes. Without a table its value is copied.
    pub table: Option<&'static [u64]>,
    pub to: Field,
}

impl Expansion {
    const fn copy(from: Field, to: Field) -> Self {
        Self { from, table: None, to }
    }

    const fn look_up(from: Field, table: &'static [u64], to: Field) -> Self {
        Self {
            from,
            table: Some(table),
            to,
        }
    }
}
