//! Faults of IGC's last stages, which depend on its choice of instructions and registers.
//!
//! The SPIR-V cannot tell whether a kernel will meet one, and keeping every kernel clear of them would slow many down.
//! So IGC's virtual machine code is checked, and a kernel that has one is built again with the values concerned hidden.

use super::declared::{Declared, Instruction, Scalar};
use super::flow::{self, Values};
use super::writer::{DECORATION_BUILT_IN, Writer};
use crate::spirv::op;

const DECORATION_NO_SIGNED_WRAP: u32 = 4469;
const S_ABS: u32 = 141;
const ROTATE: u32 = 161;
/// `u_upsample` and `s_upsample`.
const UPSAMPLE: [u32; 2] = [164, 165];
/// `LocalInvocationId` and `SubgroupLocalInvocationId`, which have 16 bits on the GPU.
const NARROW_BUILT_INS: [u32; 2] = [27, 41];

/// What the values have in common that a fault would spoil.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hazard {
    /// They have fewer bits than the operation that takes them.
    Narrow,
    /// They are negations or magnitudes that wrap around.
    Negation,
    /// They are floats that are converted both to signed and to unsigned integers.
    Conversion,
    /// They are negated and then rotated.
    Rotation,
    /// They are parts of a byte swap, which is done in place.
    ByteSwap,
}

pub fn are_possible(declared: &Declared<'_>) -> bool {
    let has = |wanted| declared.instructions.iter().any(|&(opcode, _)| opcode == wanted);
    let narrow = narrow_values(declared);
    let is_at_risk = |&instruction: &Instruction<'_>| match instruction {
        _ if wraps(declared, instruction) || may_swap_bytes(declared, instruction) => true,
        _ if let Some(position) = rotated_operand(declared, instruction) => {
            let operand = declared.definition(instruction.1[position]);
            matches!(
                operand,
                Some((op::SELECT | op::PHI | op::I_SUB | op::S_NEGATE | op::EXT_INST, _))
            )
        }
        (op::I_SUB, [_, _, _, y]) | (op::S_NEGATE, [_, _, y]) | (op::S_DIV | op::S_REM | op::S_MOD, [_, _, _, y]) => {
            narrow.contains(y)
        }
        (op::U_CONVERT | op::S_CONVERT | op::I_ADD | op::I_MUL | op::EXT_INST, [kind, ..]) => {
            bits_of_type(declared, *kind) < 32
        }
        _ => false,
    };
    (has(op::CONVERT_F_TO_U) && has(op::CONVERT_F_TO_S)) || declared.instructions.iter().any(is_at_risk)
}

/// Writes the module with the values of each hazard hidden, in the kernel of that name and what it calls. A name that
/// is no kernel's stands for all functions.
pub fn avoid(out: &mut Writer<'_>, found: &[(String, Hazard)]) {
    let declared = out.declared;
    out.distinct_zeros = Some(0);
    let functions_with = |hazard| {
        let functions = found.iter().filter(|(_, kind)| *kind == hazard).flat_map(|(name, _)| {
            let kernel = declared.kernels.iter().find(|(_, known)| *known == name.as_bytes());
            kernel.map_or_else(|| declared.functions.keys().copied().collect(), |(&id, _)| vec![id])
        });
        declared.with_callees(functions)
    };
    let [narrow_in, negations_in, conversions_in, rotations_in, swaps_in] = [
        Hazard::Narrow,
        Hazard::Negation,
        Hazard::Conversion,
        Hazard::Rotation,
        Hazard::ByteSwap,
    ]
    .map(functions_with);
    let narrow = narrow_values(declared);
    for &(opcode, words) in &declared.instructions {
        let is_in =
            |functions: &Values| out.is_in_body() && out.function.is_some_and(|function| functions.contains(&function));
        let done = if is_in(&conversions_in) && opcode == op::CONVERT_F_TO_U {
            out.keep_hiding(opcode, words, 2)
        } else if is_in(&rotations_in)
            && let Some(position) = rotated_operand(declared, (opcode, words))
        {
            out.keep_hiding(opcode, words, position)
        } else if (is_in(&negations_in) && wraps(declared, (opcode, words)))
            || (is_in(&swaps_in) && may_swap_bytes(declared, (opcode, words)))
            || (is_in(&narrow_in) && may_stay_narrow(declared, &narrow, (opcode, words)))
        {
            out.hide_result(opcode, words)
        } else {
            None
        };
        done.unwrap_or_else(|| out.keep(opcode, words));
    }
}

/// The position of the operand that the instruction may rotate, alone or with another shift.
fn rotated_operand(declared: &Declared<'_>, (opcode, words): Instruction<'_>) -> Option<usize> {
    match (opcode, words) {
        (op::SHIFT_LEFT | op::SHIFT_RIGHT_LOGICAL, &[_, result, _, _]) => declared
            .users(result)
            .iter()
            .any(|user| matches!(user.0, op::OR | op::XOR | op::I_ADD))
            .then_some(2),
        _ => declared.built_in::<2>(ROTATE, opcode, words).map(|_| 4),
    }
}

/// Whether the instruction moves whole bytes upwards, as each spelling of a byte swap does somewhere.
fn may_swap_bytes(declared: &Declared<'_>, (opcode, words): Instruction<'_>) -> bool {
    let is_whole_bytes = |count| match declared.constant(count) {
        Some(bits) => matches!(bits, 8 | 24),
        None => declared.may_be_constant(count),
    };
    match (opcode, words) {
        (op::SHIFT_LEFT, &[_, _, _, count]) => is_whole_bytes(count),
        (op::BITCAST, &[kind, _, bytes]) => {
            matches!(bits_of_type(declared, kind), 16 | 32)
                && declared
                    .number_of(bytes)
                    .is_some_and(|from| from.scalar == Scalar::Int(8))
        }
        _ if let Some((.., [_, count])) = declared.built_in(ROTATE, opcode, words) => is_whole_bytes(count),
        _ => UPSAMPLE
            .into_iter()
            .any(|function| declared.built_in::<2>(function, opcode, words).is_some()),
    }
}

/// The width of the integer type `kind`. Other types count as wider than any.
fn bits_of_type(declared: &Declared<'_>, kind: u32) -> u32 {
    match declared.numbers.get(&kind).map(|number| number.scalar) {
        Some(Scalar::Int(bits)) => bits,
        _ => u32::MAX,
    }
}

/// The integers that come from narrower ones.
fn narrow_values(declared: &Declared<'_>) -> Values {
    let is_source = |instruction: Instruction<'_>| match instruction {
        (op::CONSTANT | op::CONSTANT_NULL | op::CONSTANT_COMPOSITE, _) | (_, []) => false,
        (_, [kind, ..]) if bits_of_type(declared, *kind) < 32 => true,
        (op::U_CONVERT | op::S_CONVERT, [kind, ..]) => bits_of_type(declared, *kind) == 64,
        (op::AND, &[_, _, _, mask]) => matches!(declared.constant(mask), Some(0xff | 0xffff)),
        (op::SHIFT_RIGHT_LOGICAL | op::SHIFT_RIGHT_ARITHMETIC, &[_, _, _, count]) => {
            matches!(declared.constant(count), Some(16 | 24))
        }
        (op::LOAD, &[_, _, variable, ..]) => declared
            .decorations(variable, DECORATION_BUILT_IN)
            .any(|which| NARROW_BUILT_INS.contains(&which)),
        _ => false,
    };
    flow::spread(declared, is_source, |(opcode, words), _| {
        opcode != op::LOAD && words.first().is_some_and(|&kind| bits_of_type(declared, kind) <= 64)
    })
}

/// Whether IGC may hold the result in fewer bits than its users take, and this can do harm. Addresses are spared.
fn may_stay_narrow(declared: &Declared<'_>, narrow: &Values, instruction: Instruction<'_>) -> bool {
    let Some(result) = declared.result_of(instruction).filter(|result| narrow.contains(result)) else {
        return false;
    };
    let is_divided_or_negated =
        |&(user, _): &Instruction<'_>| matches!(user, op::S_NEGATE | op::I_SUB | op::U_DIV..=op::S_MOD);
    !matches!(instruction.0, op::PHI | op::LOAD | op::FUNCTION_CALL | op::BITCAST)
        && (bits_of_type(declared, instruction.1[0]) < 64 || declared.users(result).iter().any(is_divided_or_negated))
}

/// Whether the instruction gives, or may end the spelling of, a negation or magnitude that is defined for the least
/// integer too.
fn wraps(declared: &Declared<'_>, (opcode, words): Instruction<'_>) -> bool {
    let is_sign = |id: u32| matches!(declared.definition(id), Some((op::SHIFT_RIGHT_ARITHMETIC, _)));
    let is_taken_as_signed = |id: u32| {
        declared.users(id).iter().any(|user| {
            matches!(
                user.0,
                op::CONVERT_S_TO_F
                    | op::S_CONVERT
                    | op::S_DIV
                    | op::S_REM
                    | op::SHIFT_RIGHT_ARITHMETIC
                    | op::EXT_INST
                    | op::S_GREATER_THAN
                    | op::S_GREATER_THAN_EQUAL
                    | op::S_LESS_THAN
                    | op::S_LESS_THAN_EQUAL
            )
        })
    };
    let negates = match (opcode, words) {
        (op::S_NEGATE, [_, _, _]) => true,
        (op::I_SUB, &[_, result, x, y]) => {
            declared.constant(x) == Some(0)
                || is_sign(y)
                || (declared.constant(y).is_none() && is_taken_as_signed(result))
        }
        (op::I_ADD, &[_, _, _, y]) => is_sign(y),
        (op::I_MUL, &[kind, _, _, y]) => declared
            .constant(y)
            .is_some_and(|bits| bits.count_ones() == bits_of_type(declared, kind)),
        _ => declared.built_in::<1>(S_ABS, opcode, words).is_some(),
    };
    negates
        && declared
            .decorations(words[1], DECORATION_NO_SIGNED_WRAP)
            .next()
            .is_none()
}
