//! The Gen11 encoding: Gen9's, with the types renumbered and Align1 for three sources.

use super::File::{Architecture, General, Immediate};
use super::*;
use crate::Type::*;

pub const ENCODING: Encoding = Encoding {
    basic: Operands {
        destination: gen9::destination(TYPES),
        sources: &gen9::sources(TYPES, IMMEDIATE_TYPES),
    },
    ternary: TERNARY,
    basic_compaction: &gen9::basic_compaction(DATA_TYPES),
    goto_on_false: false,
    ternary_compaction: &[],
    ..gen9::ENCODING
};

const TYPES: &[Option<Type>] = table![Ud, D, Uw, W, Ub, B, Uq, Q, Hf, F, Df];
const IMMEDIATE_TYPES: &[Option<Type>] = table![Ud, D, Uw, W, Uv, V, Uq, Q, Hf, F, Df, Vf];
const GENERAL_OR_ARCHITECTURE: &[Option<File>] = table![General, Architecture];
const GENERAL_OR_IMMEDIATE: &[Option<File>] = table![General, Immediate];
const TERNARY_VERTICAL_STRIDES: &[Option<u8>] = table![0, 2, 4, 8];

/// Bit 35 says whether all operands are floats, so it is the top bit of each type.
const TERNARY: Operands = Operands {
    destination: DestinationFields {
        location: LocationFields::direct(
            bits![36].selects(GENERAL_OR_ARCHITECTURE),
            bits![56..=63],
            bits![54..=55].shifted(3),
        ),
        ty: bits![46..=48, 35].selects(TYPES),
        stride: DestinationStride::Elements(bits![49].selects(TERNARY_DESTINATION_STRIDES)),
    },
    sources: &[
        SourceFields::ternary(
            LocationFields::direct(bits![43].selects(GENERAL_OR_IMMEDIATE), bits![76..=83], bits![71..=75]),
            bits![64..=66, 35].selects(TYPES),
            RegionFields::strides(bits![67..=68].selects(TERNARY_VERTICAL_STRIDES), bits![69..=70]),
            bits![37..=38],
            bits![67..=82],
        ),
        SourceFields::ternary(
            LocationFields::direct(
                bits![44].selects(GENERAL_OR_ARCHITECTURE),
                bits![97..=104],
                bits![92..=96],
            ),
            bits![85..=87, 35].selects(TYPES),
            RegionFields::strides(bits![88..=89].selects(TERNARY_VERTICAL_STRIDES), bits![90..=91]),
            bits![39..=40],
            Field::ABSENT,
        ),
        SourceFields::ternary(
            LocationFields::direct(
                bits![45].selects(GENERAL_OR_IMMEDIATE),
                bits![118..=125],
                bits![113..=117],
            ),
            bits![106..=108, 35].selects(TYPES),
            RegionFields::Linear(bits![111..=112].selects(HORIZONTAL_STRIDES)),
            bits![41..=42],
            bits![109..=124],
        ),
    ],
};

const DATA_TYPES: &[u64] = &[
    0x40001, 0x40040, 0x40041, 0x400c1, 0x40165, 0x40be5, 0x40941, 0x40945, 0x40965, 0x41041, 0x43040, 0x43041,
    0x45145, 0x47144, 0x47145, 0x64965, 0x65925, 0x65964, 0x65965, 0x67964, 0x40c, 0x40065, 0x40145, 0x41040, 0x45144,
    0x47104, 0x49209, 0x6f965, 0x67965, 0x4f34c, 0x49248, 0x4b248,
];
