//! Floating-point expressions that IGC replaces by others, which are equal only in real arithmetic.

use super::declared::{Declared, Instruction, Scalar};
use super::writer::Writer;
use crate::spirv::op;

pub const COPYSIGN: u32 = 13;
pub const CEIL: u32 = 12;
pub const FABS: u32 = 23;
pub const FLOOR: u32 = 25;
const MAD: u32 = 42;
const TRUNC: u32 = 66;
const ROUND: u32 = 55;
const DECORATION_FAST_MATH: u32 = 40;
const NO_SIGNED_ZEROS: u32 = 0x4;
const FAST: u32 = 0x10;

/// IGC takes `0 - x` for a negation, which gives -0 where `x` is +0. LLVM makes that of `-x + 0` too.
pub fn keep_subtraction_from_zero(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_SUB | op::F_ADD, &[_, result, x, y]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let is_negation = |id| {
        declared
            .definition(id)
            .is_some_and(|made| made.0 == op::F_SUB || negates(declared, &made))
    };
    let position = match opcode {
        _ if allows(declared, result, NO_SIGNED_ZEROS) => return None,
        op::F_SUB if declared.constant(x) == Some(0) => 2,
        _ if is_zero(declared, x) && is_negation(y) => 2,
        _ if is_zero(declared, y) && is_negation(x) => 3,
        _ => return None,
    };
    out.keep_hiding(opcode, words, position)
}

/// IGC selects -0 by clearing all bits.
pub fn keep_negative_zero(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::SELECT, [_, _, _, choices @ ..]) = (opcode, words) else {
        return None;
    };
    let choice = choices
        .iter()
        .position(|&id| is_zero(out.declared, id) && out.declared.constant(id) != Some(0))?;
    out.keep_hiding(opcode, words, 3 + choice)
}

/// Whether `value` is the constant +0 or -0.
fn is_zero(declared: &Declared<'_>, value: u32) -> bool {
    let Some(Scalar::Float(bits)) = declared.number_of(value).map(|number| number.scalar) else {
        return false;
    };
    declared
        .constant(value)
        .is_some_and(|constant| constant & !(1 << (bits - 1)) == 0)
}

/// IGC takes `x < 0 ? -x : x` for a magnitude and `x >= 0 ? x : 0` for a maximum, which lose the sign of a zero. It
/// does not know the same comparison with the least denormal number.
pub fn compare_beside_zero(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_ORD_LESS_THAN..=op::F_UNORD_GREATER_THAN_EQUAL, &[kind, result, left, right]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let number = declared.number_of(left)?;
    let Scalar::Float(bits) = number.scalar else {
        return None;
    };
    let sign = 1 << (bits - 1);
    // From the first opcode on, bit 0 means unordered, bit 1 greater and bit 2 or equal.
    let (x, relation) = match opcode - op::F_ORD_LESS_THAN {
        relation if is_zero(declared, right) => (left, relation),
        relation if is_zero(declared, left) => (right, relation ^ 2),
        _ => return None,
    };
    let has_user = |test: &dyn Fn(&Instruction<'_>) -> bool| declared.users_of_equals(x).any(test);
    let is_chosen = has_user(&|user| matches!(user.0, op::SELECT | op::PHI | op::BITCAST | op::RETURN_VALUE));
    let is_negated = has_user(&|user| negates(declared, user));
    // `x < 0` and `x >= 0` part the zeros from the negative numbers. The others give the right zero in a maximum.
    let parts_negatives = matches!(relation >> 1, 0 | 3);
    if !is_chosen || !(is_negated || parts_negatives) || allows(declared, result, NO_SIGNED_ZEROS) {
        return None;
    }
    let neighbour = out.constant(number, if parts_negatives { sign | 1 } else { 1 });
    out.keep(op::F_ORD_LESS_THAN + (relation ^ 4), &[kind, result, x, neighbour.id]);
    Some(())
}

fn negates(declared: &Declared<'_>, &(opcode, words): &Instruction<'_>) -> bool {
    const MINUS_ONE: [u64; 3] = [0xbc00, (-1_f32).to_bits() as u64, (-1_f64).to_bits()];
    let mut constants = words.iter().filter_map(|&id| declared.constant(id));
    opcode == op::F_NEGATE || (opcode == op::F_MUL && constants.any(|bits| MINUS_ONE.contains(&bits)))
}

/// IGC 1 rounds -0 to +0.
pub fn keep_sign_in_round(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    copy_sign(out, ROUND, opcode, words)
}

/// IGC's `floor`, `ceil` and `trunc` of a double give +0 where they should give -0.
pub fn keep_sign_of_whole_doubles(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    out.declared.number(*words.first()?, Scalar::Float(64))?;
    [FLOOR, CEIL, TRUNC]
        .into_iter()
        .find_map(|function| copy_sign(out, function, opcode, words))
}

/// Gives the result of a call of `function` the sign of its argument, unless it only becomes an integer.
fn copy_sign(out: &mut Writer<'_>, function: u32, opcode: u16, words: &[u32]) -> Option<()> {
    let (kind, result, [x]) = out.declared.built_in(function, opcode, words)?;
    let number = *out.declared.numbers.get(&kind)?;
    let is_conversion = |user: &Instruction<'_>| matches!(user.0, op::CONVERT_F_TO_U | op::CONVERT_F_TO_S);
    if out.declared.users(result).iter().all(is_conversion) {
        return None;
    }
    let rounded = out.built_in(function, number, &[x]);
    out.built_in(COPYSIGN, number, &[rounded.id, x]);
    out.replace(result)
}

/// IGC 1 computes `x * (1 - a) + y * a` as `x + (y - x) * a`, which is not even `y` where `a` is 1.
pub fn keep_interpolation(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_SUB, &[kind, result, one, weight]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let bits_of_one = match declared.numbers.get(&kind)?.scalar {
        Scalar::Float(16) => 0x3c00,
        Scalar::Float(32) => 1_f32.to_bits().into(),
        _ => 1_f64.to_bits(),
    };
    let is_mad = |&(opcode, words): &Instruction<'_>| declared.built_in::<3>(MAD, opcode, words).is_some();
    let is_added = |id: &u32| {
        declared
            .users(*id)
            .iter()
            .any(|user| user.0 == op::F_ADD || is_mad(user))
    };
    let is_term = |user: &Instruction<'_>| is_mad(user) || (user.0 == op::F_MUL && user.1.get(1).is_some_and(is_added));
    let is_interpolation = declared.constant(one) == Some(bits_of_one)
        && declared.users(result).iter().any(is_term)
        && declared.users_of_equals(weight).any(is_term);
    if !is_interpolation || allows(declared, result, FAST) {
        return None;
    }
    out.keep_hiding(opcode, words, 2)
}

/// Whether the operation that gives `result` has this fast-math `flag`.
fn allows(declared: &Declared<'_>, result: u32, flag: u32) -> bool {
    declared
        .decorations(result, DECORATION_FAST_MATH)
        .any(|flags| flags & (flag | FAST) != 0)
}
