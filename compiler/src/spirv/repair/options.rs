//! Options that IGC applies more widely than OpenCL allows.
//!
//! IGC lets the options for unsafe math reorder the arithmetic inside its own library, which ruins the reduction of
//! arguments and the sums of several words. It also flushes halves under the option for floats and doubles. OpenCL lets
//! a compiler ignore these options, so a program that one of them would spoil is built without it.

use super::declared::{Declared, Number, Scalar};
use super::floats::{COPYSIGN, FABS};
use super::writer::{Value, Writer};
use crate::spirv::{Spirv, op};

const FLUSH: &str = "-cl-denorms-are-zero";
const FAST: &str = "-cl-fast-relaxed-math";
const UNSAFE: &str = "-cl-unsafe-math-optimizations";
/// The harmless options that those imply. The program's own arithmetic has its permissions in the SPIR-V.
const PART_OF_UNSAFE: &str = "-cl-mad-enable -cl-no-signed-zeros";
const PART_OF_FAST: &str = "-cl-mad-enable -cl-no-signed-zeros -cl-finite-math-only";

const FMA: u32 = 26;
const FMOD: u32 = 29;
const REMAINDER: u32 = 51;

/// The functions whose accuracy on floats OpenCL relaxes: the trigonometric and hyperbolic ones, powers and logarithms.
fn is_relaxed(function: u32) -> bool {
    matches!(function, 0..=11 | 14..=16 | 19..=22 | 37..=40 | 48..=50 | 54 | 57..=60 | 62..=64)
}

/// `erfc`, `erf`, `lgamma`, `lgamma_r` and `tgamma`.
fn is_special(function: u32) -> bool {
    matches!(function, 17 | 18 | 35 | 36 | 65)
}

/// The options with which a program is built.
pub struct Options {
    pub text: String,
    /// It is built with `-cl-fast-relaxed-math`.
    pub is_fast: bool,
    /// The sign of a zero matters to it.
    pub has_signed_zeros: bool,
    pub has_denormals: bool,
    pub has_nans: bool,
    /// It has asked for `-cl-fast-relaxed-math`, and is built without.
    pub has_lost_fast: bool,
}

impl Options {
    pub fn new(given: &str, units: &[Spirv]) -> Self {
        let has = |option| given.split(' ').any(|word| word == option);
        let (mut spoilt_by_fast, mut spoilt_by_unsafe) = (false, false);
        for unit in units.iter().filter(|_| has(FAST) || has(UNSAFE)) {
            unit.inspect(|declared| {
                for (function, number) in declared.instructions.iter().filter_map(|&call| called(declared, call)) {
                    spoilt_by_fast |=
                        is_special(function) || (is_relaxed(function) && number.scalar != Scalar::Float(32));
                    spoilt_by_unsafe |= is_special(function) || is_relaxed(function) || matches!(function, FMA | FMOD);
                }
            });
        }
        let words = given.split(' ').filter_map(|word| match word {
            FLUSH if units.iter().any(Spirv::has_halves) => None,
            FAST if spoilt_by_fast => Some(PART_OF_FAST),
            UNSAFE if spoilt_by_unsafe => Some(PART_OF_UNSAFE),
            _ => Some(word),
        });
        Self {
            text: Vec::from_iter(words).join(" "),
            has_signed_zeros: ![FAST, UNSAFE, "-cl-no-signed-zeros"].into_iter().any(has),
            has_denormals: !has(FLUSH),
            has_nans: !has(FAST) && !has("-cl-finite-math-only"),
            is_fast: has(FAST) && !spoilt_by_fast,
            has_lost_fast: has(FAST) && spoilt_by_fast,
        }
    }
}

/// The built-in function that an instruction calls, and the type of its result.
fn called(declared: &Declared<'_>, (opcode, words): (u16, &[u32])) -> Option<(u32, Number)> {
    let (kind, function) = match (opcode, words) {
        (op::EXT_INST, &[kind, _, set, function, ..]) if Some(set) == declared.library => (kind, function),
        (op::FMA_KHR, &[kind, ..]) => (kind, FMA),
        _ => return None,
    };
    Some((function, *declared.numbers.get(&kind)?))
}

/// Gives a program that has lost `-cl-fast-relaxed-math` the `native_` functions that IGC would have used.
pub fn use_native_functions(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    /// `cos`, `exp`, `exp2`, `exp10`, `log`, `log2`, `log10`, `powr`, `sin` and `tan`.
    const NATIVE: [[u32; 2]; 10] = [
        [14, 81],
        [19, 83],
        [20, 84],
        [21, 85],
        [37, 86],
        [38, 87],
        [39, 88],
        [50, 89],
        [57, 92],
        [62, 94],
    ];
    let (function, number) = called(out.declared, (opcode, words))?;
    let [_, native] = NATIVE
        .into_iter()
        .find(|&[exact, _]| exact == function && number.scalar == Scalar::Float(32))?;
    out.keep(opcode, &[&words[..3], &[native], &words[4..]].concat());
    Some(())
}

/// Under `-cl-fast-relaxed-math`, IGC computes `fmod` of floats from a rounded quotient. That is exact only if the
/// divisor is a power of two. It leaves `remainder` alone, which differs by one divisor at most.
pub fn keep_fmod_exact(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const FRACTION: u64 = (1 << 23) - 1;
    let (kind, result, [x, y]) = out.declared.built_in(FMOD, opcode, words)?;
    let number = *out.declared.numbers.get(&kind)?;
    let is_power_of_two = out.declared.constant(y).is_some_and(|bits| bits & FRACTION == 0);
    if number.scalar == Scalar::Float(64) || (number.scalar == Scalar::Float(32) && is_power_of_two) {
        return None;
    }
    let [size, step]: [Value; 2] = [x, y].map(|id| out.built_in(FABS, number, &[id]));
    let nearest = out.built_in(REMAINDER, number, &[size.id, step.id]);
    let (is_negative, raised) = (
        out.compare(op::F_ORD_LESS_THAN, nearest, 0),
        out.binary(op::F_ADD, nearest, step),
    );
    let rest = out.select(is_negative, raised, nearest);
    out.built_in(COPYSIGN, number, &[rest.id, x]);
    out.replace(result)
}
