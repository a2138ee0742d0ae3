//! Where it emulates 32-bit division, IGC takes a signed and an unsigned one of the same values for the same. So a
//! program that has both kinds gets only unsigned ones.

use super::declared::{Declared, Number, Scalar};
use super::writer::{Value, Writer};
use crate::spirv::op;

const S_ABS: u32 = 141;

/// The type, if these are the operands of a 32-bit division that the compiler cannot turn into a product.
fn emulated(declared: &Declared<'_>, words: &[u32]) -> Option<Number> {
    let &[kind, _, _, divisor] = words else { return None };
    declared.number(kind, Scalar::Int(32)).filter(|_| {
        !matches!(
            declared.definition(divisor),
            Some((op::CONSTANT | op::CONSTANT_COMPOSITE, _))
        )
    })
}

pub fn has_unsigned(declared: &Declared<'_>) -> bool {
    let is_unsigned =
        |&(opcode, words): &_| matches!(opcode, op::U_DIV | op::U_MOD) && emulated(declared, words).is_some();
    declared.instructions.iter().any(is_unsigned)
}

/// Divides the magnitudes, and gives the result its sign.
pub fn divide_magnitudes(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::S_DIV | op::S_REM, &[_, result, x, y]) = (opcode, words) else {
        return None;
    };
    let number = emulated(out.declared, words)?;
    let [x_sign, y_sign] = [x, y].map(|id| out.binary(op::SHIFT_RIGHT_ARITHMETIC, Value { id, number }, 31));
    let [x, y] = [x, y].map(|id| out.built_in(S_ABS, number, &[id]));
    let (unsigned, sign) = match opcode {
        op::S_DIV => (op::U_DIV, out.binary(op::XOR, x_sign, y_sign)),
        _ => (op::U_MOD, x_sign),
    };
    let magnitude = out.binary(unsigned, x, y);
    let flipped = out.binary(op::XOR, magnitude, sign);
    out.binary(op::I_SUB, flipped, sign);
    out.replace(result)
}

/// LLVM turns `x * y / x != y` into a test for overflow. IGC 2 crashes on that if it also has to be frozen.
pub fn hide_product(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::U_DIV | op::S_DIV, &[_, result, product, _]) = (opcode, words) else {
        return None;
    };
    let is_compared = out
        .declared
        .users(result)
        .iter()
        .any(|user| matches!(user.0, op::I_EQUAL | op::I_NOT_EQUAL));
    (is_compared && out.declared.definition(product)?.0 == op::I_MUL).then(|| out.keep_hiding(opcode, words, 2))?
}
