//! Where it emulates 32-bit division, IGC takes a signed and an unsigned one of the same values for the same. So a
//! program that has both kinds gets only unsigned ones.

use super::declared::{Declared, Number, Scalar};
use super::writer::{Value, Writer};
use crate::spirv::{Spirv, op};

const S_ABS: u32 = 141;

/// The type, if these are the operands of a 32-bit division that the compiler cannot turn into a product.
fn emulated(declared: &Declared, words: &[u32]) -> Option<Number> {
    let &[kind, _, _, divisor] = words else { return None };
    declared
        .number(kind, Scalar::Int(32))
        .filter(|_| !declared.constants.contains_key(&divisor))
}

pub fn has_unsigned(module: &Spirv) -> bool {
    let (declared, mut found) = (Declared::new(module), false);
    module
        .walk(|opcode, words| found |= matches!(opcode, op::U_DIV | op::U_MOD) && emulated(&declared, words).is_some());
    found
}

/// Divides the magnitudes, and gives the result its sign.
pub fn divide_magnitudes(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::S_DIV | op::S_REM, &[_, result, x, y]) = (opcode, words) else {
        return None;
    };
    let (number, library) = (emulated(out.declared, words)?, out.declared.library?);
    let [x_sign, y_sign] = [x, y].map(|id| out.binary(op::SHIFT_RIGHT_ARITHMETIC, Value { id, number }, 31));
    // If it is spelt out, IGC takes the magnitude of a vector's first element only.
    let [x, y] = [x, y].map(|id| out.compute(op::EXT_INST, number, &[library, S_ABS, id]));
    let (unsigned, sign) = match opcode {
        op::S_DIV => (op::U_DIV, out.binary(op::XOR, x_sign, y_sign)),
        _ => (op::U_MOD, x_sign),
    };
    let magnitude = out.binary(unsigned, x, y);
    let flipped = out.binary(op::XOR, magnitude, sign);
    out.binary(op::I_SUB, flipped, sign);
    out.replace(result)
}
