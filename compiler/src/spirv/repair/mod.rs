//! Keeps programs away from operations that IGC miscompiles, by spelling them in others.
//!
//! A repair looks at one instruction, and either writes what stands for it or writes nothing and gives `None`. A module
//! with nothing to repair stays as it is, and so does an instruction that makes no sense.

mod by_value;
mod declared;
mod division;
mod doubles;
mod halves;
mod saturation;
#[cfg(test)]
mod tests;
mod work_items;
mod writer;

use self::declared::Declared;
use self::writer::Writer;
use super::Spirv;
use crate::language::has_native_doubles;
use crate::{Family, Product};

/// Raised with every change to what a repair writes or when, so that the cache forgets the builds from before it.
pub(crate) const REPAIRS_REVISION: u32 = 2;

type Repair = fn(&mut Writer<'_>, u16, &[u32]) -> Option<()>;

/// The repairs that one program needs.
pub(crate) struct Repairs(Vec<Repair>);

impl Repairs {
    /// Those for the program that IGC `release` is to make of `units` for `product`, with these `options`.
    pub fn new(release: [u32; 2], product: Product, options: &str, units: &[Spirv]) -> Self {
        let is_igc_1 = release < [2, 0];
        let emulates_division = matches!(product.family(), Family::XeHpg | Family::XeLpg);
        let emulates_doubles = !has_native_doubles(product);
        let copies_structs = !is_igc_1
            && !options
                .split_whitespace()
                .any(|option| option.ends_with("-opt-disable"));
        let repairs: [(Repair, bool); _] = [
            (saturation::add_by_subtracting, is_igc_1),
            (saturation::subtract_by_adding, !is_igc_1),
            (
                division::divide_magnitudes,
                emulates_division && units.iter().any(division::has_unsigned),
            ),
            (halves::limit_fraction, release < [2, 8]),
            (halves::saturate_as_float, is_igc_1),
            (doubles::convert_to_long, emulates_doubles && release < [2, 33]),
            (doubles::round_to_even, emulates_doubles && is_igc_1),
            (by_value::copy_arguments, !copies_structs),
            (by_value::copy_beside_pointers, copies_structs),
            (work_items::bound_dimension, true),
        ];
        Self(
            repairs
                .into_iter()
                .filter_map(|(repair, is_needed)| is_needed.then_some(repair))
                .collect(),
        )
    }

    /// Whether the program would be repaired for any IGC.
    pub fn any_applies(product: Product, options: &str, units: &[Spirv]) -> bool {
        let changes = |repairs: Self| units.iter().any(|unit| repairs.apply(unit) != *unit);
        let mut all = [[1, 0], [2, 0]]
            .into_iter()
            .map(|release| Self::new(release, product, options, units));
        Self::options(options, units) != options || all.any(changes)
    }

    /// The back end's `options` without one that would spoil `units`. IGC flushes halves too under the option that
    /// allows it for floats and doubles, and which OpenCL lets a compiler ignore.
    pub fn options(options: &str, units: &[Spirv]) -> String {
        let is_harmful = |word: &str| word == "-cl-denorms-are-zero" && units.iter().any(Spirv::has_halves);
        Vec::from_iter(options.split(' ').filter(|word| !is_harmful(word))).join(" ")
    }

    /// The repaired `unit`.
    pub fn apply(&self, unit: &Spirv) -> Spirv {
        let declared = Declared::new(unit);
        let Some(mut out) = Writer::new(unit, &declared) else {
            return unit.clone();
        };
        unit.walk(|opcode, words| {
            if !out.is_in_body() || self.0.iter().all(|repair| repair(&mut out, opcode, words).is_none()) {
                out.keep(opcode, words);
            }
        });
        Spirv {
            code: out.finish().into(),
            constants: unit.constants.clone(),
        }
    }
}

impl Spirv {
    /// Visits each instruction's opcode and operands.
    fn walk(&self, mut visit: impl FnMut(u16, &[u32])) {
        let mut words = Vec::new();
        for instruction in self.instructions() {
            words.clear();
            words.extend(instruction.operands.iter().copied().map(u32::from_le_bytes));
            visit(instruction.opcode, &words);
        }
    }
}
