//! Products of doublewords, which take two instructions.
//!
//! `mul` multiplies by the low word of the second factor and keeps 64 bits in the accumulator. `mach` adds the product
//! with the high word. With the accumulator write it gives the high half and keeps the low half; without, it gives the
//! low half. Compiled code names the same factors in both, so there the `mach` does all the work.

use niobe_isa::{Alu, AluOp, Destination, Location, Region, Register, Source, SourceKind, Type};

use super::{Lowering, Result, Value, accumulator_for};
use crate::registers::ACCUMULATORS;
use crate::step::Domain;

const WORD_BITS: u32 = 16;

/// Whether an instruction is a `mul` whose result a `mach` can complete.
pub fn begins_product(alu: &Alu) -> bool {
    alu.op == AluOp::Mul
        && alu.destination.location.is_accumulator()
        && matches!(alu.destination.ty, Type::D | Type::Ud)
}

/// Whether a `mul` and a `mach` of so many `lanes` together multiply the sources of the `mach`.
pub fn have_same_factors(mul: &Alu, mach: &Alu, lanes: u8) -> bool {
    let starts_alike = |part: &Source, whole: &Source| match (part.kind, whole.kind) {
        (SourceKind::Immediate(low), SourceKind::Immediate(bits)) => {
            low == bits & u64::MAX >> (64 - 8 * part.ty.size())
        }
        (SourceKind::Region(here, region), SourceKind::Region(there, other)) => {
            let is_alike = |lane| region.element(lane) * part.ty.size() == other.element(lane) * whole.ty.size();
            here == there && (0..lanes.into()).all(is_alike)
        }
        _ => false,
    };
    mul.sources
        .iter()
        .zip(&mach.sources)
        .all(|(part, whole)| starts_alike(part, whole))
}

/// Where the high halves lie that belong to the elements of an accumulator.
fn high_halves(low: &Destination) -> Destination {
    let location = match low.location {
        Location::Direct {
            register: Register::Accumulator(number),
            offset,
        } => Location::Direct {
            register: Register::Accumulator(number + ACCUMULATORS),
            offset,
        },
        other => other,
    };
    Destination {
        location,
        ty: Type::D,
        ..*low
    }
}

impl Lowering<'_> {
    /// Keeps the bits of a `mul` that its destination has no room for.
    pub(super) fn keep_high_half(&mut self, mul: &Alu) -> Result<()> {
        let factors = self.load_all(&mul.sources, Domain::I64)?;
        let high = self.map(factors, |[a, b]: [i64; 2]| (a.wrapping_mul(b) >> u32::BITS) as u32);
        self.store(high, &high_halves(&mul.destination)).map(drop)
    }

    pub(super) fn mach(&mut self, alu: &Alu) -> Result<Value> {
        if self.is_whole_product {
            self.whole_product(alu)
        } else {
            self.rest_of_product(alu)
        }
    }

    fn rest_of_product(&mut self, alu: &Alu) -> Result<Value> {
        let low = Destination {
            ty: Type::Ud,
            ..accumulator_for(&alu.destination)
        };
        let [low, high] = [low, high_halves(&low)].map(|Destination { location, stride, ty }| Source {
            kind: SourceKind::Region(location, Region::linear(stride)),
            ty,
            absolute: false,
            negate: false,
        });
        let terms = self.load_all(&[low, high, alu.sources[0], alu.sources[1]], Domain::I64)?;
        let product = self.map_slowly(terms, |[low, high, a, b]: [i64; 4]| {
            (high << u32::BITS | low).wrapping_add(a.wrapping_mul(b >> WORD_BITS) << WORD_BITS)
        });
        let low = self.resize(product, Domain::U32);
        if !alu.writes_accumulator {
            return Ok(low);
        }
        self.store_in_accumulator(low, alu)?;
        Ok(self.map([product], |[product]: [i64; 1]| (product >> u32::BITS) as u32))
    }

    fn whole_product(&mut self, alu: &Alu) -> Result<Value> {
        let factors = self.load_beside_accumulator(&alu.sources)?;
        let low = self.map(factors, |[a, b]: [u32; 2]| a.wrapping_mul(b));
        if !alu.writes_accumulator {
            return Ok(low);
        }
        self.store_in_accumulator(low, alu)?;
        let [first, second] = [0, 1].map(|index| if alu.sources[index].ty.is_signed() { u32::MAX } else { 0 });
        Ok(self.map(factors, move |[a, b]: [u32; 2]| {
            let sign = |value: u32| (value.cast_signed() >> 31).cast_unsigned();
            let unsigned = ((u64::from(a) * u64::from(b)) >> 32) as u32;
            unsigned
                .wrapping_sub(sign(a & first) & b)
                .wrapping_sub(sign(b & second) & a)
        }))
    }
}
