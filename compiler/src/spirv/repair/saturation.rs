//! Built-in functions on 64-bit integers that miss an overflow. Saturating addition and subtraction are each the other's `~f(~x, y)`.

use super::declared::Scalar;
use super::foreign::S_MUL_HI;
use super::writer::{Value, Writer};
use crate::spirv::op;

const S_ADD_SAT: u32 = 143;
const S_SUB_SAT: u32 = 162;

/// IGC 1's `add_sat` is wrong for two least values.
pub fn add_by_subtracting(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    exchange(out, opcode, words, S_ADD_SAT, S_SUB_SAT)
}

/// IGC 2's `sub_sat` is wrong for 0 and the least value.
pub fn subtract_by_adding(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    exchange(out, opcode, words, S_SUB_SAT, S_ADD_SAT)
}

fn exchange(out: &mut Writer<'_>, opcode: u16, words: &[u32], wrong: u32, right: u32) -> Option<()> {
    let (kind, result, [x, y]) = out.declared.built_in(wrong, opcode, words)?;
    let long = out.declared.number(kind, Scalar::Int(64))?;
    let not_x = out.compute(op::NOT, long, &[x]);
    let not_result = out.built_in(right, long, &[not_x.id, y]);
    out.compute(op::NOT, long, &[not_result.id]);
    out.replace(result)
}

/// IGC misses the carry in `rhadd` of two greatest `ulong`s. This form has none.
pub fn average_without_carry(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const U_RHADD: u32 = 148;
    let (kind, result, operands) = out.declared.built_in(U_RHADD, opcode, words)?;
    let number = out.declared.number(kind, Scalar::Int(64))?;
    let [x, y] = operands.map(|id| Value { id, number });
    let (either, different) = (out.binary(op::OR, x, y), out.binary(op::XOR, x, y));
    let half = out.binary(op::SHIFT_RIGHT_LOGICAL, different, 1);
    out.binary(op::I_SUB, either, half);
    out.replace(result)
}

/// IGC's `mad_sat` of `long`s tests for an overflow after it has happened, and LLVM may drop such a test.
pub fn multiply_and_add_in_two_words(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    const S_MAD_SAT: u32 = 155;
    let (kind, result, operands) = out.declared.built_in(S_MAD_SAT, opcode, words)?;
    let number = out.declared.number(kind, Scalar::Int(64))?;
    let [x, y, z] = operands.map(|id| Value { id, number });
    let sign = |out: &mut Writer<'_>, value| out.binary(op::SHIFT_RIGHT_ARITHMETIC, value, 63);
    let (product, high) = (
        out.binary(op::I_MUL, x, y),
        out.built_in(S_MUL_HI, number, &[x.id, y.id]),
    );
    let (low, z_sign) = (out.binary(op::I_ADD, product, z), sign(out, z));
    let (high, carries) = (
        out.binary(op::I_ADD, high, z_sign),
        out.compare(op::U_LESS_THAN, low, z),
    );
    let raised = out.binary(op::I_ADD, high, 1);
    let high = out.select(carries, raised, high);
    let (low_sign, high_sign) = (sign(out, low), sign(out, high));
    let (fits, limit) = (
        out.compare(op::I_EQUAL, high, low_sign),
        out.binary(op::XOR, high_sign, u64::MAX >> 1),
    );
    out.select(fits, low, limit);
    out.replace(result)
}
