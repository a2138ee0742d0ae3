//! Constants that IGC folds wrongly, and that it is therefore not shown.

use super::declared::{Declared, Instruction, Scalar};
use super::flow::{self, Values};
use super::writer::{STORAGE_CONSTANT, STORAGE_FUNCTION, STORAGE_GENERIC, Writer};
use crate::spirv::op;

/// The values that may turn out to be constants, on some path, once calls are inlined and variables promoted.
pub fn possible(declared: &Declared<'_>) -> Values {
    let is_source = |instruction: Instruction<'_>| match instruction {
        (op::CONSTANT_TRUE..=op::SPEC_CONSTANT_OP, _) => true,
        (op::LOAD, &[_, _, pointer, ..]) => matches!(
            declared.kind_of(pointer).and_then(|kind| declared.pointer(kind)),
            Some([STORAGE_CONSTANT | STORAGE_FUNCTION | STORAGE_GENERIC, _])
        ),
        _ => false,
    };
    flow::spread(declared, is_source, |instruction, found| match instruction.0 {
        op::LOAD => false,
        op::PHI | op::SELECT | op::VECTOR_SHUFFLE | op::COMPOSITE_CONSTRUCT | op::COMPOSITE_INSERT => true,
        _ => declared
            .operands(instruction)
            .iter()
            .all(|id| found.contains(id) || declared.kind_of(*id).is_none()),
    })
}

/// IGC's saturating conversions to 32 and 64 bits go out of range in a way that does no harm on the GPU. With a constant
/// operand, LLVM sees that and gives up.
pub fn hide_from_saturation(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::CONVERT_F_TO_U | op::CONVERT_F_TO_S, &[kind, result, x]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let is_wide = matches!(declared.numbers.get(&kind)?.scalar, Scalar::Int(32..));
    (is_wide && declared.saturates(result) && declared.may_be_constant(x)).then(|| out.keep_hiding(opcode, words, 2))?
}

/// Where 64-bit integers are emulated, IGC converts one whose high word is known to be -1 as minus its low word.
pub fn hide_high_word(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::CONVERT_S_TO_F, &[_, _, x]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    declared
        .number_of(x)
        .filter(|number| number.scalar == Scalar::Int(64))?;
    matches!(
        declared.definition(x)?.0,
        op::OR | op::XOR | op::NOT | op::I_SUB | op::I_ADD
    )
    .then(|| out.keep_hiding(opcode, words, 2))?
}
