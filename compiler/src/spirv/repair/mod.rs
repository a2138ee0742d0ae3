//! Keeps programs away from what IGC miscompiles, by spelling it in other instructions.
//!
//! Each step reads a whole module and writes another. A module with nothing to repair stays as it is, and so does an
//! instruction that makes no sense.

mod alignment;
mod barriers;
mod by_value;
mod calls;
mod constants;
mod conversions;
mod copies;
mod declared;
mod division;
mod doubles;
mod floats;
mod flow;
mod foreign;
mod halves;
mod hazards;
mod lanes;
mod options;
mod powers_of_two;
mod saturation;
mod selections;
mod struct_arguments;
#[cfg(test)]
mod tests;
mod triples;
mod unaligned;
mod work_items;
mod writer;

use self::declared::Declared;
pub(crate) use self::hazards::Hazard;
use self::options::Options;
use self::writer::Writer;
use super::{HEADER_SIZE, Spirv, WORD};
use crate::language::has_native_doubles;
use crate::{BuildError, Family, Product};

/// Raised with every change to what a repair writes or when, so that the cache forgets the builds from before it, and
/// stored binaries are looked at again.
pub(crate) const REPAIRS_REVISION: u32 = 4;

/// Looks at one instruction of a function, and either writes what stands for it or writes nothing and gives `None`.
type Rule = fn(&mut Writer<'_>, u16, &[u32]) -> Option<()>;

/// Writes the whole module.
type Pass = fn(&mut Writer<'_>);

enum Step {
    Pass(Pass),
    /// Gives each instruction to the first rule that takes it.
    Rules(Vec<Rule>),
}

/// The repairs that one program needs.
pub(crate) struct Repairs {
    steps: Vec<Step>,
    /// The back end's options, without those that would spoil the program.
    pub options: String,
}

impl Repairs {
    /// Those for the program that IGC `release` is to make of `units` for `product`, with these `options`.
    pub fn new(release: [u32; 2], product: Product, options: &str, units: &[Spirv]) -> Self {
        let is_igc_1 = release < [2, 0];
        let is_optimised = !options
            .split_whitespace()
            .any(|option| option.ends_with("-opt-disable"));
        let copies_structs = !is_igc_1 && is_optimised;
        let emulates_doubles = !has_native_doubles(product);
        let mixes_divisions = matches!(product.family(), Family::XeHpg | Family::XeLpg)
            && units.iter().any(|unit| unit.inspect(division::has_unsigned));
        let options = Options::new(options, units);
        let has_zeros = options.has_signed_zeros;

        let whole_module: &[(Pass, bool)] = &[
            // It relies on the ids as the front end gave them out.
            (conversions::restore_decorations, true),
            (struct_arguments::pass_by_pointer, true),
            (calls::allow_inlining, true),
            (calls::return_structs_in_memory, is_igc_1),
            (triples::pad_in_memory, true),
            (unaligned::align_initial_values, true),
            (barriers::drop_restrict, true),
            (barriers::join_split_barriers, !is_igc_1),
        ];
        let on_vectors: &[(Rule, bool)] = &[
            (foreign::compute_both_words, true),
            (foreign::floor_remainder, true),
            (options::use_native_functions, options.has_lost_fast),
            (options::keep_fmod_exact, options.is_fast),
            (floats::keep_sign_in_round, is_igc_1 && has_zeros),
            (floats::keep_sign_of_whole_doubles, has_zeros),
            (halves::limit_fraction, release < [2, 8]),
            (halves::saturate_as_float, is_igc_1),
            (doubles::round_to_even, emulates_doubles && is_igc_1),
            (doubles::clear_sign, is_igc_1 && has_zeros),
            (doubles::prefer_numbers, emulates_doubles && is_igc_1),
            (by_value::copy_arguments, !copies_structs),
            (by_value::copy_beside_pointers, copies_structs),
            (work_items::bound_dimension, true),
            (triples::load_four_lanes, is_igc_1),
        ];
        let splitting: &[(Pass, bool)] = &[
            (alignment::align_private_data, !is_optimised),
            (lanes::split_vectors, true),
        ];
        let on_scalars: &[(Rule, bool)] = &[
            (powers_of_two::mask_in_halves, true),
            (powers_of_two::count_hidden_bits, is_igc_1),
            (foreign::shift_in_two_steps, is_igc_1),
            (foreign::negate_by_selection, is_igc_1),
            (saturation::add_by_subtracting, is_igc_1),
            (saturation::subtract_by_adding, !is_igc_1),
            (saturation::average_without_carry, true),
            (saturation::multiply_and_add_in_two_words, true),
            (floats::keep_negative_zero, has_zeros),
            (division::hide_product, !is_igc_1),
            (division::divide_magnitudes, mixes_divisions),
            (halves::keep_rounding, true),
            (doubles::convert_to_integer, emulates_doubles),
            (floats::compare_beside_zero, has_zeros && options.has_denormals),
            (selections::keep_nan, release < [2, 40] && options.has_nans),
            (floats::keep_subtraction_from_zero, has_zeros),
            (floats::keep_interpolation, is_igc_1),
            (doubles::subtract_by_adding, emulates_doubles),
            (constants::hide_from_saturation, true),
            (constants::hide_high_word, true),
            (lanes::narrow_index, true),
            (unaligned::hide_address, true),
            (copies::copy_by_elements, !is_igc_1 && is_optimised),
        ];
        let steps = needed(whole_module)
            .map(Step::Pass)
            .chain([Step::Rules(needed(on_vectors).collect())])
            .chain(needed(splitting).map(Step::Pass))
            .chain([Step::Rules(needed(on_scalars).collect())]);
        Self {
            steps: steps.collect(),
            options: options.text,
        }
    }

    /// Refuses a program that IGC `release` would miscompile for `product`, and that cannot be repaired.
    pub fn check(release: [u32; 2], product: Product, units: &[Spirv]) -> Result<(), BuildError> {
        let cause = |declared: &Declared<'_>| {
            if release < [2, 0] && calls::recursion_needs_the_launch(declared) {
                return Some("with IGC 1, a recursive function cannot call printf or a work-item function".into());
            }
            let name = (!has_native_doubles(product)).then(|| doubles::kernel_with_32_lanes(declared))??;
            Some(format!(
                "kernel {name}: emulated doubles do not work with sub-groups of 32; ask for 8 or 16"
            ))
        };
        units
            .iter()
            .find_map(|unit| unit.inspect(cause))
            .map(BuildError::failed)
            .map_or(Ok(()), Err)
    }

    /// Whether the program would be repaired for any IGC.
    pub fn any_applies(product: Product, options: &str, units: &[Spirv]) -> bool {
        let changes =
            |repairs: Self| repairs.options != options || units.iter().any(|unit| repairs.apply(unit) != *unit);
        let mut all = [[1, 0], [2, 0]]
            .into_iter()
            .map(|release| Self::new(release, product, options, units));
        all.any(changes)
    }

    /// Whether `unit` has a fault that can be repaired only while it has all its ids.
    pub fn need_whole(unit: &Spirv) -> bool {
        unit.inspect(conversions::have_lost_decorations)
    }

    /// Whether the machine code for the repaired `unit` could have a [`Hazard`].
    pub fn may_have_hazards(unit: &Spirv) -> bool {
        unit.inspect(hazards::are_possible)
    }

    /// The repaired `unit`, changed so that the kernel or function of each name loses its hazard.
    pub fn avoid(unit: &Spirv, found: &[(String, Hazard)]) -> Spirv {
        let words = unit.words();
        let (header, instructions) = words.split_at(HEADER_WORDS);
        let declared = Declared::new(instructions);
        let mut out = Writer::new(header, &declared);
        hazards::avoid(&mut out, found);
        unit.with_words(out.finish())
    }

    /// The repaired `unit`.
    pub fn apply(&self, unit: &Spirv) -> Spirv {
        let (mut words, mut steps) = (unit.words(), self.steps.iter());
        // A module is read again only after a step has changed it.
        loop {
            let (header, instructions) = words.split_at(HEADER_WORDS);
            let declared = Declared::new(instructions);
            let written = steps.by_ref().map(|step| step.run(Writer::new(header, &declared)));
            match { written }.find(|written| *written != words) {
                Some(changed) => words = changed,
                None => break,
            }
        }
        unit.with_words(words)
    }
}

fn needed<T: Copy>(repairs: &[(T, bool)]) -> impl Iterator<Item = T> {
    repairs
        .iter()
        .filter_map(|&(repair, is_needed)| is_needed.then_some(repair))
}

impl Step {
    fn run(&self, mut out: Writer<'_>) -> Vec<u32> {
        match self {
            Self::Pass(write) => write(&mut out),
            Self::Rules(rules) => {
                for &(opcode, words) in &out.declared.instructions {
                    if !out.is_in_body() || rules.iter().all(|rule| rule(&mut out, opcode, words).is_none()) {
                        out.keep(opcode, words);
                    }
                }
            }
        }
        out.finish()
    }
}

const HEADER_WORDS: usize = HEADER_SIZE / WORD;

impl Spirv {
    fn inspect<T>(&self, read: impl FnOnce(&Declared<'_>) -> T) -> T {
        read(&Declared::new(&self.words()[HEADER_WORDS..]))
    }

    fn with_words(&self, words: Vec<u32>) -> Self {
        Self {
            code: words.into_iter().flat_map(u32::to_le_bytes).collect(),
            constants: self.constants.clone(),
        }
    }

    /// The module's words, with zeros for what is missing of a header.
    fn words(&self) -> Vec<u32> {
        let mut words = Vec::from_iter(self.code.as_chunks::<WORD>().0.iter().copied().map(u32::from_le_bytes));
        words.resize(words.len().max(HEADER_WORDS), 0);
        words
    }
}
