//! Instructions that IGC's own front end never emits, and that its back end lacks or gets wrong.

use super::declared::Scalar;
use super::writer::{Value, Writer};
use crate::spirv::op;

const FMOD: u32 = 29;
pub const S_MUL_HI: u32 = 160;
const U_MUL_HI: u32 = 203;

/// Each IGC lacks some widths of the sums and products that have a second word.
pub fn compute_both_words(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::I_ADD_CARRY..=op::S_MUL_EXTENDED, &[kind, result, x, y]) = (opcode, words) else {
        return None;
    };
    let number = out.declared.number_of(x)?;
    let [x, y] = [x, y].map(|id| Value { id, number });
    let is_below = |out: &mut Writer<'_>, x, y: Value| {
        let (is_below, one) = (out.compare(op::U_LESS_THAN, x, y), out.constant(number, 1));
        out.select(is_below, one, 0)
    };
    let (low, high) = match opcode {
        op::I_ADD_CARRY => {
            let sum = out.binary(op::I_ADD, x, y);
            (sum, is_below(out, sum, x))
        }
        op::I_SUB_BORROW => (out.binary(op::I_SUB, x, y), is_below(out, x, y)),
        _ => {
            let function = if opcode == op::S_MUL_EXTENDED {
                S_MUL_HI
            } else {
                U_MUL_HI
            };
            (
                out.binary(op::I_MUL, x, y),
                out.built_in(function, number, &[x.id, y.id]),
            )
        }
    };
    out.assemble(kind, &[low.id, high.id]);
    out.replace(result)
}

/// IGC computes `OpFMod` from a rounded quotient. This is the exact remainder, moved to the side of the divisor.
pub fn floor_remainder(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_MOD, &[kind, result, x, y]) = (opcode, words) else {
        return None;
    };
    let number = *out.declared.numbers.get(&kind)?;
    let Scalar::Float(bits) = number.scalar else {
        return None;
    };
    let (rest, y) = (out.built_in(FMOD, number, &[x, y]), Value { id: y, number });
    let [rest_bits, y_bits] = [rest, y].map(|value| out.convert(op::BITCAST, value, Scalar::Int(bits)));
    let signs = out.binary(op::XOR, rest_bits, y_bits);
    let (is_opposite, is_inexact) = (
        out.compare(op::S_LESS_THAN, signs, 0),
        out.compare(op::F_ORD_NOT_EQUAL, rest, 0),
    );
    let (must_move, moved) = (
        out.binary(op::LOGICAL_AND, is_opposite, is_inexact),
        out.binary(op::F_ADD, rest, y),
    );
    out.select(must_move, moved, rest);
    out.replace(result)
}

/// Translators from LLVM spell a funnel shift with shifts by `s` and by the width less `s`. LLVM makes the intrinsic of
/// that again, which IGC 1 gets wrong for an `s` of 0. It does not see through the second shift if that is done in two.
pub fn shift_in_two_steps(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::SHIFT_LEFT | op::SHIFT_RIGHT_LOGICAL, &[kind, result, x, count]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let (op::I_SUB, &[width, _]) = declared.definition(count)? else {
        return None;
    };
    let number = *declared.numbers.get(&kind)?;
    if Scalar::Int(declared.constant(width)?.try_into().ok()?) != number.scalar {
        return None;
    }
    let shifts_other_value = |&id: &u32| {
        declared
            .definition(id)
            .is_none_or(|(_, operands)| operands.first() != Some(&x))
    };
    declared
        .users(result)
        .iter()
        .find(|(opcode, words)| *opcode == op::OR && words.iter().skip(2).any(shifts_other_value))?;
    let count = Value {
        id: count,
        number: declared.number_of(count)?,
    };
    let half = out.binary(op::SHIFT_RIGHT_LOGICAL, count, 1);
    let rest = out.binary(op::I_SUB, count, half);
    let halfway = out.compute(opcode, number, &[x, half.id]);
    out.compute(opcode, number, &[halfway.id, rest.id]);
    out.replace(result)
}

/// IGC 1 cannot read `OpLogicalNot`.
pub fn negate_by_selection(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::LOGICAL_NOT, &[kind, result, x]) = (opcode, words) else {
        return None;
    };
    let number = out.declared.number(kind, Scalar::Bool)?;
    let no = out.constant(number, 0);
    out.select(Value { id: x, number }, no, 1);
    out.replace(result)
}
