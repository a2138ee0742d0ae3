//! Built-in functions on `half` that miss a case.

use super::declared::{Declared, Instruction, Scalar};
use super::flow::{self, Values};
use super::writer::Writer;
use crate::spirv::op;

const FRACT: u32 = 30;
const ONE: u64 = 0x3c00;

/// IGC limits `fract` to the largest `float` below 1, which as a `half` is 1.
pub fn limit_fraction(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (kind, result, [_, _]) = out.declared.built_in(FRACT, opcode, words)?;
    let half = out.declared.number(kind, Scalar::Float(16))?;
    let fraction = out.compute(opcode, half, &words[2..]);
    let (is_one, below_one) = (out.compare(op::F_ORD_EQUAL, fraction, ONE), out.constant(half, ONE - 1));
    out.select(is_one, below_one, fraction);
    out.replace(result)
}

/// IGC 1 leaves infinity to the plain conversion where the integer type holds every finite `half`. That stops at 32 bits
/// where 64 are emulated, and is undefined for a constant. Its saturating conversions of a `float` are right.
pub fn saturate_as_float(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::CONVERT_F_TO_U | op::CONVERT_F_TO_S, &[kind, result, x]) = (opcode, words) else {
        return None;
    };
    let half = out
        .declared
        .number_of(x)
        .filter(|number| number.scalar == Scalar::Float(16))?;
    let to = out.declared.numbers.get(&kind)?.scalar;
    let holds_all = matches!(
        (opcode, to),
        (op::CONVERT_F_TO_U, Scalar::Int(16)) | (_, Scalar::Int(32..))
    );
    if !holds_all || !out.declared.saturates(result) {
        return None;
    }
    let float = out.compute(op::F_CONVERT, half.of(Scalar::Float(32)), &[x]);
    out.keep(opcode, &[kind, result, float.id]);
    Some(())
}

/// Where a `float` is rounded to a `half` and becomes a `float` again, IGC leaves the rounding out, even if there is a
/// sum or product in between.
pub fn keep_rounding(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_CONVERT, &[_, _, x]) = (opcode, words) else {
        return None;
    };
    out.declared
        .is_rounded_half(x)
        .then(|| out.keep_hiding(opcode, words, 2))?
}

/// The halves that were rounded from wider numbers, and those that are computed from them.
pub fn rounded(declared: &Declared<'_>) -> Values {
    let gives_half = |(_, words): Instruction<'_>| {
        words
            .first()
            .is_some_and(|&kind| declared.number(kind, Scalar::Float(16)).is_some())
    };
    flow::spread(
        declared,
        |instruction| instruction.0 == op::F_CONVERT && gives_half(instruction),
        |instruction, _| gives_half(instruction),
    )
}
