//! Splits arithmetic on vectors into its lanes.
//!
//! IGC does the same, but only after LLVM's instruction combiner has run. By then that has turned rotations, byte swaps,
//! magnitudes, saturation and more into intrinsics on vectors. IGC splits few of those, and computes their first lane or
//! crashes.

use rustc_hash::FxHashMap;

use super::declared::{Declared, Instruction, Number, Scalar};
use super::writer::{Value, Writer};
use crate::spirv::op;

/// The integer functions, `bitselect`, and the simple functions of floats: `ceil`, `copysign`, `fabs` to `fmin`, `mad`,
/// `rint`, `round`, `sqrt`, `trunc`, and `fclamp` to `sign`.
fn is_lanewise_built_in(function: u32) -> bool {
    matches!(function, 12 | 13 | 23..=28 | 42 | 53 | 55 | 61 | 66 | 95..=103 | 141..=170 | 186 | 201..=204)
}

/// The scalars that make up each vector.
#[derive(Default)]
struct Lanes {
    /// Of the results that were split. Those are defined wherever the vector was.
    split: FxHashMap<u32, Vec<u32>>,
    /// Of other vectors, taken from them in the present block.
    extracted: FxHashMap<u32, Vec<u32>>,
}

pub fn split_vectors(out: &mut Writer<'_>) {
    let mut lanes = Lanes::default();
    for &(opcode, words) in &out.declared.instructions {
        if opcode == op::LABEL {
            lanes.extracted.clear();
        }
        if !out.is_in_body() || lanes.split(out, (opcode, words)).is_none() {
            out.keep(opcode, words);
        }
    }
}

/// An instruction that can be done lane by lane.
struct Lanewise<'a> {
    lanes: u32,
    /// The words that each lane's instruction repeats.
    literals: &'a [u32],
    operands: &'a [u32],
}

fn lanewise<'a>(declared: &Declared<'_>, (opcode, words): Instruction<'a>) -> Option<Lanewise<'a>> {
    let (&[kind, _], rest) = words.split_first_chunk()?;
    let (literals, operands) = match (opcode, rest) {
        (op::EXT_INST, &[set, function, ..]) if Some(set) == declared.library && is_lanewise_built_in(function) => {
            rest.split_at(2)
        }
        (
            op::CONVERT_F_TO_U..=op::F_CONVERT
            | op::SAT_CONVERT_S_TO_U
            | op::SAT_CONVERT_U_TO_S
            | op::BITCAST..=op::F_MOD
            | op::ANY..=op::F_UNORD_GREATER_THAN_EQUAL
            | op::SHIFT_RIGHT_LOGICAL..=op::NOT
            | op::BIT_COUNT
            | op::FMA_KHR,
            _,
        ) => rest.split_at(0),
        _ => return None,
    };
    let lanes = match opcode {
        op::ANY | op::ALL => declared.number_of(*operands.first()?)?.lanes,
        _ => declared.numbers.get(&kind)?.lanes,
    };
    let has_as_many = |&operand: &u32| declared.number_of(operand).is_some_and(|number| number.lanes == lanes);
    (lanes > 1 && operands.iter().all(has_as_many)).then_some(Lanewise {
        lanes,
        literals,
        operands,
    })
}

impl Lanes {
    fn split(&mut self, out: &mut Writer<'_>, instruction: Instruction<'_>) -> Option<()> {
        let (declared, (opcode, words)) = (out.declared, instruction);
        let Lanewise {
            lanes,
            literals,
            operands,
        } = lanewise(declared, instruction)?;
        let (kind, result) = (words[0], words[1]);
        let number = Number::single(declared.numbers.get(&kind)?.scalar);
        let operands: Vec<_> = operands
            .iter()
            .map(|&vector| self.of(out, vector))
            .collect::<Option<_>>()?;
        if let op::ANY | op::ALL = opcode {
            let join = if opcode == op::ANY {
                op::LOGICAL_OR
            } else {
                op::LOGICAL_AND
            };
            operands[0]
                .iter()
                .copied()
                .reduce(|x, y| out.compute(join, number, &[x, y]).id);
            return out.replace(result);
        }

        let mut scalars = Vec::new();
        for lane in 0..lanes as usize {
            let words = Vec::from_iter(
                literals
                    .iter()
                    .copied()
                    .chain(operands.iter().map(|operand| operand[lane])),
            );
            let scalar = out.compute(opcode, number, &words).id;
            declared
                .all_decorations(result)
                .for_each(|decoration| out.decorate(scalar, decoration));
            scalars.push(scalar);
        }
        out.strip(result);
        if declared
            .users(result)
            .iter()
            .any(|&user| lanewise(declared, user).is_none())
        {
            out.assemble(kind, &scalars);
            out.replace(result);
        }
        self.split.insert(result, scalars);
        Some(())
    }

    fn of(&mut self, out: &mut Writer<'_>, vector: u32) -> Option<Vec<u32>> {
        let Number { scalar, lanes } = out.declared.number_of(vector)?;
        let (lanes, number) = (lanes as usize, Number::single(scalar));
        let scalars = match (self.split.get(&vector), out.declared.definition(vector)?) {
            (Some(scalars), _) => scalars.clone(),
            (_, (op::CONSTANT_COMPOSITE, scalars)) => scalars.to_vec(),
            (_, (op::CONSTANT_NULL, _)) => vec![out.constant(number, 0).id; lanes],
            _ => {
                let extract = |lane| out.compute(op::COMPOSITE_EXTRACT, number, &[vector, lane as u32]).id;
                self.extracted
                    .entry(vector)
                    .or_insert_with(|| (0..lanes).map(extract).collect())
                    .clone()
            }
        };
        (scalars.len() == lanes).then_some(scalars)
    }
}

/// Where 64-bit integers are not emulated, IGC reads the index of a lane as if it had 32 bits.
pub fn narrow_index(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::VECTOR_EXTRACT_DYNAMIC | op::VECTOR_INSERT_DYNAMIC, &[ref others @ .., id]) = (opcode, words) else {
        return None;
    };
    let number = out
        .declared
        .number_of(id)
        .filter(|number| number.scalar == Scalar::Int(64))?;
    let index = out.convert(op::U_CONVERT, Value { id, number }, Scalar::Int(32));
    out.keep(opcode, &[others, &[index.id]].concat());
    Some(())
}
