//! The Gen12LP encoding.

use super::File::{Architecture, General, Immediate};
use super::*;
use crate::Type::*;

pub const ENCODING: Encoding = Encoding {
    opcode,
    control: ControlFields {
        lanes: bits![16..=18].selects(LANES),
        first_channel: bits![19..=21].shifted(2),
        no_mask: bits![31],
        flag: bits![22..=23],
        predicate: bits![24..=27],
        predicate_inverted: bits![28],
        function: bits![92..=95],
        saturate: bits![34],
        accumulator_or_branch: bits![33],
        align16: Field::ABSENT,
    },
    accumulators: 2,
    basic: Operands {
        destination: destination(TYPES),
        sources: &sources(TYPES),
    },
    ternary: Operands {
        destination: ternary_destination(TYPES, bits![54..=55].shifted(3)),
        sources: &ternary_sources(TYPES),
    },
    immediate_64: bits![96..=127, 64..=95],
    target_source: 0,
    jumps_from_next: false,
    goto_on_false: false,
    basic_compaction: &basic_compaction(SOURCE_0_REGIONS, SOURCE_1_REGIONS),
    ternary_compaction: &ternary_compaction(
        Expansion::look_up(
            bits![24..=28],
            TERNARY_CONTROLS,
            bits![16..=28, 31..=34, 36..=42, 48, 50, 80..=82, 88..=90, 92..=95],
        ),
        TERNARY_SOURCES,
    ),
    compacted_immediate,
};

pub const fn basic_compaction(source_0_regions: &'static [u64], source_1_regions: &'static [u64]) -> [Expansion; 6] {
    [
        Expansion::look_up(bits![24..=28], CONTROLS, bits![16..=28, 31..=34, 92..=95]),
        Expansion::look_up(bits![30..=34], DATA_TYPES, bits![35..=43, 46..=50, 66, 88..=91, 98]),
        Expansion::look_up(bits![35..=39], OFFSETS, bits![51..=55, 67..=71, 99..=103]),
        Expansion::look_up(bits![48..=51], source_0_regions, bits![44..=45, 64..=65, 80..=87]),
        Expansion::look_up(bits![52..=55], source_1_regions, bits![96..=97, 112..=121]),
        Expansion::copy(bits![16..=23, 40..=47, 56..=63], bits![56..=63, 72..=79, 104..=111]),
    ]
}

pub const fn ternary_compaction(controls: Expansion, sources: &'static [u64]) -> [Expansion; 4] {
    [
        controls,
        Expansion::look_up(
            bits![30..=34],
            sources,
            bits![35, 43..=47, 64..=66, 83..=87, 91, 96..=98, 112..=114],
        ),
        Expansion::look_up(
            bits![35..=39],
            TERNARY_OFFSETS,
            bits![51..=55, 67..=71, 99..=103, 115..=119],
        ),
        Expansion::copy(
            bits![16..=23, 40..=47, 56..=63, 48..=55],
            bits![56..=63, 72..=79, 104..=111, 120..=127],
        ),
    ]
}

fn opcode(code: u8) -> Option<Opcode> {
    match code {
        0x01 => Some(Opcode::Sync),
        0x31 | 0x32 => Some(Opcode::Send(&SEND)),
        0x58 => Some(Opcode::Alu(AluOp::Dp4a)),
        0x60 => Some(Opcode::Nop),
        0x61.. => move_or_logic_opcode(code - 0x60),
        _ => None,
    }
}

/// Twelve bits are kept: the top of a float, the bottom of an integer.
fn compacted_immediate(compacted: u128, ty: Type) -> u64 {
    let field = bits![52..=63];
    match ty {
        F => field.get(compacted) << 20,
        Hf => field.get(compacted) << 4,
        W | D => field.get_signed(compacted).cast_unsigned(),
        _ => field.get(compacted),
    }
}

const REGISTER_FILES: &[Option<File>] = table![Architecture, General];
const SOURCE_FILES: &[Option<File>] = table![Architecture, General, Immediate, Immediate];
const TYPES: &[Option<Type>] = table![Ub, Uw, Ud, Uq, B, W, D, Q, _, Hf, F, Df];
const IMMEDIATE_TYPES: &[Option<Type>] = table![Uv, Uw, Ud, Uq, V, W, D, Q, Vf, Hf, F, Df];
const TERNARY_VERTICAL_STRIDES: &[Option<u8>] = table![0, 1, 4, 8];

const DESTINATION: LocationFields =
    LocationFields::direct(bits![50].selects(REGISTER_FILES), bits![56..=63], bits![51..=55]);
const SOURCE_0: LocationFields =
    LocationFields::direct(bits![66, 46].selects(SOURCE_FILES), bits![72..=79], bits![67..=71]);
const SOURCE_1: LocationFields =
    LocationFields::direct(bits![98].selects(REGISTER_FILES), bits![104..=111], bits![99..=103]);

pub const fn destination(types: &'static [Option<Type>]) -> DestinationFields {
    DestinationFields {
        location: LocationFields {
            indirect: bits![35],
            address: bits![60..=63],
            address_offset: bits![50..=59],
            ..DESTINATION
        },
        ty: bits![36..=39].selects(types),
        stride: DestinationStride::Elements(bits![48..=49].selects(HORIZONTAL_STRIDES)),
    }
}

pub const fn sources(types: &'static [Option<Type>]) -> [SourceFields; 2] {
    [
        SourceFields {
            location: LocationFields {
                indirect: bits![80],
                address: bits![76..=79],
                address_offset: bits![66..=75],
                ..SOURCE_0
            },
            ty: bits![40..=43].selects(types),
            region: RegionFields::full(bits![84..=87], bits![81..=83], bits![64..=65]),
            modifier: bits![44..=45],
            immediate: IMMEDIATE_32,
            immediate_type: bits![40..=43].selects(IMMEDIATE_TYPES),
        },
        SourceFields {
            location: LocationFields {
                file: bits![98, 47].selects(SOURCE_FILES),
                indirect: bits![112],
                address: bits![108..=111],
                address_offset: bits![98..=107],
                ..SOURCE_1
            },
            ty: bits![88..=91].selects(types),
            region: RegionFields::full(bits![116..=119], bits![113..=115], bits![96..=97]),
            modifier: bits![120..=121],
            immediate: IMMEDIATE_32,
            immediate_type: bits![88..=91].selects(IMMEDIATE_TYPES),
        },
    ]
}

/// Bit 39 says whether all operands are floats, so it is the top bit of each type.
pub const fn ternary_destination(types: &'static [Option<Type>], offset: Field) -> DestinationFields {
    DestinationFields {
        location: LocationFields { offset, ..DESTINATION },
        ty: bits![36..=39].selects(types),
        stride: DestinationStride::Elements(bits![48].selects(TERNARY_DESTINATION_STRIDES)),
    }
}

pub const fn ternary_sources(types: &'static [Option<Type>]) -> [SourceFields; 3] {
    [
        SourceFields::ternary(
            SOURCE_0,
            bits![40..=42, 39].selects(types),
            RegionFields::strides(bits![35, 43].selects(TERNARY_VERTICAL_STRIDES), bits![64..=65]),
            bits![44..=45],
            bits![64..=79],
        ),
        SourceFields::ternary(
            SOURCE_1,
            bits![88..=90, 39].selects(types),
            RegionFields::strides(bits![83, 91].selects(TERNARY_VERTICAL_STRIDES), bits![96..=97]),
            bits![86..=87],
            Field::ABSENT,
        ),
        SourceFields::ternary(
            LocationFields::direct(bits![114, 47].selects(SOURCE_FILES), bits![120..=127], bits![115..=119]),
            bits![80..=82, 39].selects(types),
            RegionFields::Linear(bits![112..=113].selects(HORIZONTAL_STRIDES)),
            bits![84..=85],
            bits![112..=127],
        ),
    ]
}

pub const SEND: SendFields = SendFields {
    function: bits![92..=95],
    end_of_thread: bits![34],
    response: LocationFields {
        offset: Field::ABSENT,
        ..DESTINATION
    },
    payload: [
        LocationFields::direct(bits![66].selects(REGISTER_FILES), bits![72..=79], Field::ABSENT),
        LocationFields {
            offset: Field::ABSENT,
            ..SOURCE_1
        },
    ],
    descriptor_in_register: bits![48].selects(table![false, true]),
    descriptor: bits![81..=91, 113..=121, 51..=55, 67..=71, 122..=123],
    extended_in_register: bits![49],
    extended_address: bits![40..=42],
    extended: &[bits![99..=103, 35..=47, 64..=65, 96..=97, 124..=127].shifted(6)],
    extended_is_offset: Field::ABSENT,
    second_length: Field::ABSENT,
};

const CONTROLS: &[u64] = &[
    0x4, 0x3, 0x2000, 0x2004, 0x2003, 0x80004, 0x24, 0xa0004, 0x0, 0x10004, 0x13, 0x60004, 0x20004, 0x22004, 0x40004,
    0x104, 0xa0003, 0x184, 0x2001, 0x144, 0x1c4, 0x82004, 0x23, 0x33, 0xa2004, 0x80003, 0x22000, 0x10003, 0xa0084,
    0x20003, 0x8003, 0x2024,
];
const DATA_TYPES: &[u64] = &[
    0xd6954, 0x6954, 0x2b54, 0x56d54, 0xd4954, 0xd2954, 0x54d54, 0x800, 0xd0954, 0x2eccc, 0xb68cc, 0x52d54, 0x96844,
    0x50d54, 0x36ccc, 0x16c44, 0x7154, 0x2cccc, 0x822, 0x2844, 0x26c2a, 0xec22, 0x97044, 0x694c, 0x8c8cc, 0x6854,
    0x2ec4c, 0x2822, 0x6834, 0x6814, 0x68d4, 0x2954,
];
const OFFSETS: &[u64] = &[
    0x0, 0x4000, 0x1000, 0x3000, 0x80, 0x2000, 0x5000, 0x8, 0x100, 0x6000, 0x7000, 0x200, 0x4, 0x300, 0x280, 0x180,
    0x380, 0x1c, 0x10, 0xc, 0x18, 0x14, 0x2, 0x140, 0x40, 0x84, 0x5c, 0x42, 0x18c, 0x20, 0x60, 0x6300,
];
const SOURCE_0_REGIONS: &[u64] = &[
    0x464, 0x0, 0x466, 0x465, 0x2, 0x200, 0x240, 0x340, 0x224, 0x300, 0x226, 0x344, 0x467, 0x100, 0x1, 0xf10,
];
const SOURCE_1_REGIONS: &[u64] = &[
    0x119, 0x0, 0x919, 0x800, 0x519, 0x8d0, 0x80, 0x89, 0x889, 0xd0, 0xd1, 0xc0, 0xd19, 0x400, 0xc00, 0x8d1,
];
const TERNARY_CONTROLS: &[u64] = &[
    0x4a540004, 0x4a540003, 0x48540003, 0x4a542003, 0x48542003, 0x48540013, 0x4a540013, 0x48542013, 0x4a542013,
    0x4a542004, 0x48540004, 0x4a550004, 0x4a540024, 0x48542004, 0x4a542000, 0x4a550003, 0x48542033, 0x48542023,
    0x4a542033, 0x4a542023, 0x48540023, 0x48540033, 0x4a540023, 0x4a540033, 0x48550004, 0x4a552004, 0x4a542024,
    0x4a442000, 0x48540024, 0x4a550024, 0x4a542002, 0x48550003,
];
const TERNARY_SOURCES: &[u64] = &[
    0x12c300, 0x12c242, 0x16c343, 0x12c343, 0x160143, 0x16c34b, 0x14c343, 0x10c300, 0x16c300, 0x16cb43, 0x16e343,
    0x160100, 0x10c343, 0x12e300, 0x12e343, 0x12c34b, 0x120143, 0x12c308, 0x120100, 0x16e300, 0x12cb00, 0x14c300,
    0x12cb43, 0x16cb4b, 0x14c34b, 0x16e34b, 0x162143, 0x160943, 0x16c308, 0x16cb00, 0x120943, 0x14cb43,
];
const TERNARY_OFFSETS: &[u64] = &[
    0x0, 0x20000, 0x180, 0xa0000, 0x80380, 0x60000, 0x40000, 0x2000, 0x1000, 0xc0000, 0x80000, 0xe0000, 0x6000, 0x80,
    0x4000, 0x3000, 0x5000, 0x7000, 0x100, 0x200, 0x300, 0x280, 0x380, 0xc0380, 0x20100, 0x20180, 0x40180, 0x80300,
    0x80280, 0x60080, 0xa0380, 0x40080,
];
