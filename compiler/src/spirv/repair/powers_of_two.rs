//! LLVM turns `(x & (x - 1)) == 0` and its relatives into a count of bits, which IGC computes on only 32 of 64.
//! It also turns some counts of bits into a count of trailing zeros, which IGC 1 does not compute at all.

use super::declared::{Number, Scalar};
use super::writer::Writer;
use crate::spirv::op;

/// Does a 64-bit `and` that may reach a comparison in two halves, as most of these GPUs do anyway.
pub fn mask_in_halves(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const LONG: Number = Number::single(Scalar::Int(64));
    const HALVES: Number = Number {
        scalar: Scalar::Int(32),
        lanes: 2,
    };
    let (op::AND, &[kind, result, x, y]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let hides_it = |&(user, _): &(u16, _)| {
        matches!(
            user,
            op::I_ADD | op::I_MUL | op::OR | op::SHIFT_RIGHT_LOGICAL..=op::SHIFT_LEFT | op::IN_BOUNDS_PTR_ACCESS_CHAIN
        )
    };
    // One operand is the other less 1 or negated, if only after a call is inlined or a variable is promoted.
    let may_be_related = |id| {
        let (definition, _) = declared.definition(id).unwrap_or_default();
        matches!(
            definition,
            op::I_ADD
                | op::I_SUB
                | op::S_NEGATE
                | op::FUNCTION_CALL
                | op::FUNCTION_PARAMETER
                | op::PHI
                | op::COMPOSITE_EXTRACT
        )
    };
    let is_suspect = declared.numbers.get(&kind) == Some(&LONG)
        && [x, y].iter().all(|&id| declared.constant(id).is_none())
        && [x, y].into_iter().any(may_be_related)
        && !declared.users(result).iter().all(hides_it);
    if !is_suspect {
        return None;
    }
    let [x, y] = [x, y].map(|id| out.compute(op::BITCAST, HALVES, &[id]).id);
    let halves = [0, 1].map(|index| {
        let [x, y] = [x, y].map(|id| out.compute(op::COMPOSITE_EXTRACT, Number::single(HALVES.scalar), &[id, index]));
        out.binary(op::AND, x, y).id
    });
    let kind = out.kind(HALVES);
    let both = out.assemble(kind, &halves);
    out.compute(op::BITCAST, LONG, &[both]);
    out.replace(result)
}

/// Hides a mask of the trailing zeros, such as `~x & (x - 1)`, from `popcount`.
pub fn count_hidden_bits(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const POPCOUNT: u32 = 166;
    let declared = out.declared;
    let mut x = match (opcode, words) {
        (op::BIT_COUNT, &[_, _, x]) => x,
        _ => declared.built_in::<1>(POPCOUNT, opcode, words)?.2[0],
    };
    if let Some((op::U_CONVERT | op::S_CONVERT, &[wider])) = declared.definition(x) {
        x = wider;
    }
    let is_arithmetic = |id: &u32| {
        matches!(
            declared.definition(*id),
            Some((op::I_ADD | op::I_SUB | op::S_NEGATE, _))
        )
    };
    match declared.definition(x)? {
        (op::AND | op::OR, operands) if operands.iter().any(is_arithmetic) => {
            out.keep_hiding(opcode, words, words.len() - 1)
        }
        (op::I_ADD | op::I_SUB, _) => out.keep_hiding(opcode, words, words.len() - 1),
        _ => None,
    }
}
