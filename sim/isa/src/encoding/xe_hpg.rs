//! The Xe-HPG encoding: Gen12LP's, with more opcodes, bfloat16, and other compaction tables for sources.

use super::*;
use crate::Type::*;

pub const ENCODING: Encoding = Encoding {
    opcode,
    accumulators: 8,
    basic: Operands {
        destination: gen12::destination(TYPES),
        sources: &gen12::sources(TYPES),
    },
    ternary: Operands {
        destination: gen12::ternary_destination(TYPES, bits![51..=55]),
        sources: &gen12::ternary_sources(TYPES),
    },
    basic_compaction: &gen12::basic_compaction(SOURCE_0_REGIONS, SOURCE_1_REGIONS),
    ternary_compaction: &gen12::ternary_compaction(
        Expansion::look_up(
            bits![24..=28],
            TERNARY_CONTROLS,
            bits![16..=28, 31..=34, 36..=42, 48..=50, 80..=82, 88..=90, 92..=95],
        ),
        TERNARY_SOURCES,
    ),
    ..gen12::ENCODING
};

fn opcode(code: u8) -> Option<Opcode> {
    match code {
        0x31 | 0x32 => Some(Opcode::Send(&SEND)),
        0x52 => Some(Opcode::Alu(AluOp::Add3)),
        0x59 => Some(Opcode::Dpas { shared: false }),
        0x5a => Some(Opcode::Dpas { shared: true }),
        0x6b => Some(Opcode::Bfn),
        _ => (gen12::ENCODING.opcode)(code),
    }
}

const TYPES: &[Option<Type>] = table![Ub, Uw, Ud, Uq, B, W, D, Q, _, Hf, F, Df, _, Bf];

const SEND: SendFields = SendFields {
    extended_is_offset: bits![39],
    second_length: bits![99..=103],
    ..gen12::SEND
};

/// `bfn` keeps its truth table where other instructions have source modifiers and a condition.
pub const BFN_TABLE: Field = bits![84..=87, 92..=95];
pub const BFN_CONDITION: Choice<Option<Condition>> = bits![44..=45].selects(table![
    None,
    (Some(Condition::Eq)),
    (Some(Condition::Gt)),
    (Some(Condition::Lt))
]);

pub const DPAS_DEPTH: Choice<u8> = bits![48..=49].selects(table![1, 2, 4, 8]);
pub const DPAS_ROWS: Choice<u8> = bits![43..=45].selects(table![1, 2, 3, 4, 5, 6, 7, 8]);
/// What the modifier field of a factor's source means.
pub const DPAS_ELEMENT_BITS: &[Option<u8>] = table![8, 4, 2];

const SOURCE_0_REGIONS: &[u64] = &[
    0x100, 0x0, 0x102, 0x101, 0x2, 0x200, 0x240, 0x340, 0x300, 0x103, 0x1, 0xf10, 0x460, 0x140, 0x448, 0x202,
];
const SOURCE_1_REGIONS: &[u64] = &[
    0x40, 0x0, 0x840, 0x800, 0x440, 0x8d0, 0x80, 0xd0, 0xc0, 0xc40, 0x400, 0xc00, 0x118, 0x880, 0x809, 0x844,
];
const TERNARY_CONTROLS: &[u64] = &[
    0x94540004,
    0x94540003,
    0x90540003,
    0x94542003,
    0x90542003,
    0x90540013,
    0x94540013,
    0x90542013,
    0x94542013,
    0x94542004,
    0x90540004,
    0x94550004,
    0x94540024,
    0x90542004,
    0x94542000,
    0x94550003,
    0x90542023,
    0x90542033,
    0x94542023,
    0x94542033,
    0x90540033,
    0x90540023,
    0x27cc0003,
    0x7cc4003,
    0x127cc4003,
    0x107cc4003,
    0x127cc0003,
    0x7cc0003,
    0x27cc4003,
    0x107cc0003,
    0x16f544003,
    0x16f540003,
];
const TERNARY_SOURCES: &[u64] = &[
    0x120300, 0x120201, 0x160301, 0x120301, 0x160101, 0x160309, 0x140301, 0x160300, 0x100300, 0x160b01, 0x162301,
    0x160100, 0x100301, 0x122300, 0x122301, 0x120309, 0x120101, 0x120308, 0x120100, 0x162300, 0x120b00, 0x140300,
    0x120b01, 0x160b09, 0x122100, 0x120900, 0x122900, 0x121100, 0x121900, 0x120500, 0x121500, 0x122500,
];
