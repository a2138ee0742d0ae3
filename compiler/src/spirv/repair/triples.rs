//! Vectors of three lanes, which take the room of four in memory. In arrays, IGC often counts three.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::{Declared, Instruction, Number, Scalar};
use super::writer::{STORAGE_INPUT, Writer};
use crate::spirv::op;

/// In a module with an array of such vectors, makes them vectors of four wherever they lie in memory. A pointer is cast
/// back where it is dereferenced.
pub fn pad_in_memory(out: &mut Writer<'_>) {
    let declared = out.declared;
    let is_array_of_triples = |instruction: &Instruction<'_>| matches!(*instruction, (op::TYPE_ARRAY, &[_, element, _]) if is_triple(declared, element));
    if !declared.instructions.iter().any(is_array_of_triples)
        || declared.instructions.iter().any(|&each| moves_member(declared, each))
    {
        return out.keep_all();
    }
    // The types of four lanes are declared beside those of three, which may be earlier than in the module.
    let own_vectors: FxHashMap<Number, u32> = declared.numbers.iter().map(|(&id, &number)| (number, id)).collect();
    let mut declared_early = FxHashSet::default();
    for &(opcode, words) in &declared.instructions {
        let mut words = words.to_vec();
        match (opcode, &mut words[..]) {
            (op::TYPE_VECTOR, [id, ..]) if !declared_early.insert(*id) => continue,
            (op::TYPE_VECTOR, &mut [id, element, 3]) => {
                let padded = declared
                    .numbers
                    .get(&id)
                    .and_then(|&number| own_vectors.get(&Number { lanes: 4, ..number }));
                if let Some(&padded) = padded.filter(|&&padded| declared_early.insert(padded)) {
                    out.keep(opcode, &[padded, element, 4]);
                }
            }
            (op::TYPE_POINTER, [_, STORAGE_INPUT, _]) => {}
            (op::TYPE_POINTER, [_, _, kind]) | (op::TYPE_ARRAY, [_, kind, _]) => pad_type(out, kind),
            (op::TYPE_STRUCT, [_, members @ ..]) => members.iter_mut().for_each(|kind| pad_type(out, kind)),
            (op::CONSTANT_COMPOSITE, [_, _, values @ ..]) | (op::VARIABLE, [_, _, _, values @ ..]) => {
                values.iter_mut().for_each(|value| _ = pad_constant(out, value));
            }
            (op::LOAD, [_, _, pointer, ..]) | (op::STORE, [pointer, ..]) => _ = cast_back(out, pointer),
            (op::EXT_INST, [_, _, set, _, arguments @ ..]) if Some(*set) == declared.library => {
                arguments.iter_mut().for_each(|pointer| _ = cast_back(out, pointer));
            }
            _ => {}
        }
        out.keep(opcode, &words);
    }
}

fn is_triple(declared: &Declared<'_>, kind: u32) -> bool {
    declared.numbers.get(&kind).is_some_and(|number| number.lanes == 3)
}

/// Whether such a vector enters or leaves a struct or array that is a value, which would not fit the new types.
/// IGC's front end does not lead to that.
fn moves_member(declared: &Declared<'_>, (opcode, words): Instruction<'_>) -> bool {
    let has_triple = |value: &u32| declared.kind_of(*value).is_some_and(|kind| is_triple(declared, kind));
    match (opcode, words) {
        (op::COMPOSITE_EXTRACT, [kind, ..]) => is_triple(declared, *kind),
        (op::COMPOSITE_INSERT, [_, _, value, ..]) => has_triple(value),
        (op::COMPOSITE_CONSTRUCT | op::SPEC_CONSTANT_COMPOSITE, [kind, _, values @ ..]) => {
            !declared.numbers.contains_key(kind) && values.iter().any(has_triple)
        }
        (op::I_ADD_CARRY..=op::S_MUL_EXTENDED, [_, _, value, _]) => has_triple(value),
        _ => false,
    }
}

fn pad_type(out: &mut Writer<'_>, kind: &mut u32) {
    if let Some(&number) = out.declared.numbers.get(kind).filter(|number| number.lanes == 3) {
        *kind = out.kind(Number { lanes: 4, ..number });
    }
}

fn pad_constant(out: &mut Writer<'_>, value: &mut u32) -> Option<()> {
    let number = out.declared.number_of(*value).filter(|number| number.lanes == 3)?;
    let kind = out.kind(Number { lanes: 4, ..number });
    *value = match out.declared.definition(*value)? {
        (op::CONSTANT_COMPOSITE, &[x, y, z]) => {
            let zero = out.constant(Number::single(number.scalar), 0);
            out.value_declaration(op::CONSTANT_COMPOSITE, kind, &[x, y, z, zero.id])
        }
        _ => out.value_declaration(op::CONSTANT_NULL, kind, &[]),
    };
    Some(())
}

fn cast_back(out: &mut Writer<'_>, pointer: &mut u32) -> Option<()> {
    let [storage, target] = out.declared.pointer(out.declared.kind_of(*pointer)?)?;
    if storage != STORAGE_INPUT && is_triple(out.declared, target) {
        let kind = out.type_declaration(op::TYPE_POINTER, &[storage, target]);
        *pointer = out.operation(op::BITCAST, kind, &[*pointer]);
    }
    Some(())
}

/// Where only a part of one of three lanes is used, LLVM 14 loads a vector of such parts, which it takes to be undefined
/// if the same address has been read as four lanes. The front end reads four in most places, and here it does in all.
pub fn load_four_lanes(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::LOAD, &[kind, result, pointer, ref access @ ..]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let number = *declared.numbers.get(&kind).filter(|number| {
        matches!(
            number,
            Number {
                lanes: 3,
                scalar: Scalar::Int(16..)
            }
        )
    })?;
    let [storage, _] = declared
        .pointer(declared.kind_of(pointer)?)
        .filter(|&[storage, _]| storage != STORAGE_INPUT)?;
    let padded = out.kind(Number { lanes: 4, ..number });
    let pointer_kind = out.type_declaration(op::TYPE_POINTER, &[storage, padded]);
    let pointer = out.operation(op::BITCAST, pointer_kind, &[pointer]);
    let four = out.operation(op::LOAD, padded, &[&[pointer], access].concat());
    out.operation(op::VECTOR_SHUFFLE, kind, &[four, four, 0, 1, 2]);
    out.replace(result)
}
