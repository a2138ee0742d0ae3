//! The Gen9 encoding, most of which Gen11 keeps.

use super::File::{Architecture, General, Immediate};
use super::*;
use crate::Type::*;

pub const ENCODING: Encoding = Encoding {
    opcode,
    control: ControlFields {
        lanes: bits![21..=23].selects(LANES),
        first_channel: bits![11..=13].shifted(2),
        no_mask: bits![34],
        flag: bits![32..=33],
        predicate: bits![16..=19],
        predicate_inverted: bits![20],
        function: bits![24..=27],
        saturate: bits![31],
        accumulator_or_branch: bits![28],
        align16: bits![8],
    },
    accumulators: 2,
    basic: Operands {
        destination: destination(TYPES),
        sources: &sources(TYPES, IMMEDIATE_TYPES),
    },
    ternary: TERNARY,
    immediate_64: bits![64..=127],
    target_source: 1,
    jumps_from_next: true,
    goto_on_false: true,
    basic_compaction: &basic_compaction(DATA_TYPES),
    ternary_compaction: &[
        Expansion::look_up(bits![8..=9], TERNARY_CONTROLS, bits![8..=28, 32..=36]),
        Expansion::look_up(
            bits![10..=11],
            TERNARY_SOURCES,
            bits![37..=55, 65..=72, 86..=93, 107..=114],
        ),
        Expansion::copy(bits![12..=18, 43..=63], bits![56..=62, 76..=82, 97..=103, 118..=124]),
        Expansion::copy(bits![28, 31..=42], bits![64, 31, 85, 106, 73..=75, 94..=96, 115..=117]),
    ],
    compacted_immediate: |compacted, _| bits![56..=63, 35..=39].get_signed(compacted).cast_unsigned(),
};

fn opcode(code: u8) -> Option<Opcode> {
    match code {
        0x30 => Some(Opcode::Wait),
        0x31 | 0x32 => Some(Opcode::Send(&SEND)),
        0x33 | 0x34 => Some(Opcode::Send(&SPLIT_SEND)),
        0x7e => Some(Opcode::Nop),
        _ => move_or_logic_opcode(code),
    }
}

const FILES: &[Option<File>] = table![Architecture, General, _, Immediate];
const ALWAYS_GENERAL: Choice<File> = Field::ABSENT.selects(table![General]);
const TYPES: &[Option<Type>] = table![Ud, D, Uw, W, Ub, B, Df, F, Uq, Q, Hf];
const IMMEDIATE_TYPES: &[Option<Type>] = table![Ud, D, Uw, W, Uv, Vf, V, F, Uq, Q, Df, Hf];
const TERNARY_TYPES: &[Option<Type>] = table![F, D, Ud, Df, Hf];
/// Where the first source is a float or a half, one more bit says which of the two each other source is.
const TERNARY_MIXED_TYPES: &[Option<Type>] = table![F, D, Ud, Df, F, _, _, _, Hf, _, _, _, Hf];

const DESTINATION: LocationFields = LocationFields {
    file: bits![35..=36].selects(FILES),
    register: bits![53..=60],
    offset: bits![48..=52],
    indirect: bits![63],
    address: bits![57..=60],
    address_offset: bits![48..=56, 47],
};

const SOURCE_0: LocationFields = LocationFields {
    file: bits![41..=42].selects(FILES),
    register: bits![69..=76],
    offset: bits![64..=68],
    indirect: bits![79],
    address: bits![73..=76],
    address_offset: bits![64..=72, 95],
};

const SOURCE_1: LocationFields = LocationFields {
    file: bits![89..=90].selects(FILES),
    register: bits![101..=108],
    offset: bits![96..=100],
    indirect: bits![111],
    address: bits![105..=108],
    address_offset: bits![96..=104, 121],
};

pub const fn destination(types: &'static [Option<Type>]) -> DestinationFields {
    DestinationFields {
        location: DESTINATION,
        ty: bits![37..=40].selects(types),
        stride: DestinationStride::Elements(bits![61..=62].selects(HORIZONTAL_STRIDES)),
    }
}

pub const fn sources(types: &'static [Option<Type>], immediate_types: &'static [Option<Type>]) -> [SourceFields; 2] {
    [
        SourceFields {
            location: SOURCE_0,
            ty: bits![43..=46].selects(types),
            region: RegionFields::full(bits![85..=88], bits![82..=84], bits![80..=81]),
            modifier: bits![77..=78],
            immediate: IMMEDIATE_32,
            immediate_type: bits![43..=46].selects(immediate_types),
        },
        SourceFields {
            location: SOURCE_1,
            ty: bits![91..=94].selects(types),
            region: RegionFields::full(bits![117..=120], bits![114..=116], bits![112..=113]),
            modifier: bits![109..=110],
            immediate: IMMEDIATE_32,
            immediate_type: bits![91..=94].selects(immediate_types),
        },
    ]
}

const TERNARY: Operands = Operands {
    destination: DestinationFields {
        location: LocationFields::direct(ALWAYS_GENERAL, bits![56..=63], bits![53..=55].shifted(2)),
        ty: bits![46..=48].selects(TERNARY_TYPES),
        stride: DestinationStride::WriteMask(bits![49..=52]),
    },
    sources: &[
        SourceFields::ternary(
            LocationFields::direct(ALWAYS_GENERAL, bits![76..=83], bits![84, 73..=75].shifted(1)),
            bits![43..=45].selects(TERNARY_TYPES),
            RegionFields::Swizzle {
                replicate: bits![64],
                swizzle: bits![65..=72],
            },
            bits![37..=38],
            Field::ABSENT,
        ),
        SourceFields::ternary(
            LocationFields::direct(ALWAYS_GENERAL, bits![97..=104], bits![105, 94..=96].shifted(1)),
            bits![43..=45, 36].selects(TERNARY_MIXED_TYPES),
            RegionFields::Swizzle {
                replicate: bits![85],
                swizzle: bits![86..=93],
            },
            bits![39..=40],
            Field::ABSENT,
        ),
        SourceFields::ternary(
            LocationFields::direct(ALWAYS_GENERAL, bits![118..=125], bits![126, 115..=117].shifted(1)),
            bits![43..=45, 35].selects(TERNARY_MIXED_TYPES),
            RegionFields::Swizzle {
                replicate: bits![106],
                swizzle: bits![107..=114],
            },
            bits![41..=42],
            Field::ABSENT,
        ),
    ],
};

const SEND: SendFields = SendFields {
    function: bits![24..=27],
    end_of_thread: bits![127],
    response: LocationFields {
        offset: Field::ABSENT,
        ..DESTINATION
    },
    payload: [
        LocationFields {
            offset: Field::ABSENT,
            ..SOURCE_0
        },
        LocationFields::direct(Field::ABSENT.selects(FILES), Field::ABSENT, Field::ABSENT),
    ],
    descriptor_in_register: bits![89..=90].selects(table![true, _, _, false]),
    descriptor: bits![96..=126],
    extended_in_register: Field::ABSENT,
    extended_address: Field::ABSENT,
    extended: &[bits![64..=67, 80..=83, 85..=88, 91..=94].shifted(16)],
    extended_is_offset: Field::ABSENT,
    second_length: Field::ABSENT,
};

const SPLIT_SEND: SendFields = SendFields {
    response: LocationFields {
        file: bits![35].selects(FILES),
        ..SEND.response
    },
    payload: [
        LocationFields {
            file: ALWAYS_GENERAL,
            ..SEND.payload[0]
        },
        LocationFields::direct(bits![36].selects(FILES), bits![44..=51], Field::ABSENT),
    ],
    descriptor_in_register: bits![77].selects(table![false, true]),
    extended_in_register: bits![61],
    extended_address: bits![80..=82],
    extended: &[bits![64..=67].shifted(6), bits![80..=95].shifted(16)],
    ..SEND
};

pub const fn basic_compaction(data_types: &'static [u64]) -> [Expansion; 6] {
    [
        Expansion::look_up(bits![8..=12], CONTROLS, bits![8, 34, 9..=10, 12..=23, 31..=33]),
        Expansion::look_up(bits![13..=17], data_types, bits![35..=46, 89..=94, 61..=63]),
        Expansion::look_up(bits![18..=22], OFFSETS, bits![48..=52, 64..=68, 96..=100]),
        Expansion::look_up(bits![30..=34], REGIONS, bits![77..=88]),
        Expansion::look_up(bits![35..=39], REGIONS, bits![109..=120]),
        Expansion::copy(bits![23..=27, 40..=63], bits![28, 24..=27, 53..=60, 69..=76, 101..=108]),
    ]
}

const CONTROLS: &[u64] = &[
    0x2, 0x4000, 0x4001, 0x4002, 0x4003, 0x4004, 0x4005, 0x4007, 0x4008, 0x4009, 0x400d, 0x6000, 0x6001, 0x6002,
    0x6003, 0x6004, 0x6005, 0x6007, 0x6009, 0x600d, 0x6010, 0x6100, 0x8000, 0x8002, 0x8004, 0x8100, 0x16000, 0x16010,
    0x18000, 0x18100, 0x28000, 0x28100,
];
const DATA_TYPES: &[u64] = &[
    0x40001, 0x40040, 0x40041, 0x400c1, 0x4015d, 0x405dd, 0x40741, 0x40745, 0x4075d, 0x41041, 0x43040, 0x43041,
    0x45145, 0x47144, 0x47145, 0x5c75d, 0x5d71d, 0x5d75c, 0x5d75d, 0x5f75c, 0x40c, 0x4005d, 0x40145, 0x41040, 0x45144,
    0x47104, 0x49209, 0x5775d, 0x5f75d, 0x4f34c, 0x49248, 0x4b248,
];
const OFFSETS: &[u64] = &[
    0x0, 0x1, 0x8, 0xf, 0x10, 0x80, 0x100, 0x180, 0x200, 0x210, 0x280, 0x1000, 0x1001, 0x1081, 0x1082, 0x1083, 0x1084,
    0x1087, 0x1088, 0x108e, 0x108f, 0x1180, 0x11e8, 0x2000, 0x2180, 0x3000, 0x3c87, 0x4000, 0x5000, 0x6000, 0x7000,
    0x701c,
];
const REGIONS: &[u64] = &[
    0x0, 0x2, 0x10, 0x12, 0x18, 0x20, 0x28, 0x48, 0x50, 0x70, 0x78, 0x300, 0x302, 0x308, 0x310, 0x312, 0x320, 0x328,
    0x338, 0x340, 0x342, 0x348, 0x350, 0x360, 0x368, 0x370, 0x371, 0x378, 0x468, 0x469, 0x46a, 0x588,
];
const TERNARY_CONTROLS: &[u64] = &[0x806001, 0x6001, 0x8001, 0x8021];
const TERNARY_SOURCES: &[u64] = &[0x7272720f000, 0x7272720f002, 0x7272720f008, 0x7272720f020];
