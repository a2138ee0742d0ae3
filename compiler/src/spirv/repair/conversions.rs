//! Conversions that have lost their saturation or rounding mode.
//!
//! If an `OpPhi` names a value before it is defined, as in a loop, the front end gives it an id there. Once it has
//! translated the instruction, it swaps the instruction's own id for that one. IGC 1's front end leaves a conversion's
//! decorations on the old id, which nothing defines any more. Ids are given out in the order of translation, so the old id
//! is the first unused one after that of the instruction before.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::Declared;
use super::doubles::DECORATION_ROUNDING_MODE;
use super::writer::Writer;
use crate::spirv::op;

/// Moves each such decoration to its conversion.
pub fn restore_decorations(out: &mut Writer<'_>) {
    let declared = out.declared;
    let renamed = renamed_conversions(declared);
    for &(opcode, words) in &declared.instructions {
        match (opcode, words) {
            (op::DECORATE, [old, decoration @ ..]) if let Some(&new) = renamed.get(old) => {
                out.keep(opcode, &[&[new], decoration].concat());
            }
            _ => out.keep(opcode, words),
        }
    }
}

/// Whether [`restore_decorations`] has anything to do.
pub fn have_lost_decorations(declared: &Declared<'_>) -> bool {
    !renamed_conversions(declared).is_empty()
}

/// The present id of each conversion whose old id has a decoration, by the old one.
fn renamed_conversions(declared: &Declared<'_>) -> FxHashMap<u32, u32> {
    let is_unused = |id: &u32| declared.kind_of(*id).is_none() && declared.type_declaration(*id).is_none();
    // Debug information, whose type is void, gets its ids after all the code.
    let is_void = |value| {
        let declaration = declared.kind_of(value).and_then(|kind| declared.type_declaration(kind));
        matches!(declaration, Some((op::TYPE_VOID, _)))
    };
    let mut renamed = FxHashMap::default();
    for function in declared.functions.values() {
        let (mut named, mut previous) = (FxHashSet::<u32>::default(), 0);
        for &instruction in &function.body {
            let Some(result) = declared.result_of(instruction) else {
                continue;
            };
            if named.contains(&result) {
                previous = (previous..u32::MAX).skip(1).find(is_unused).unwrap_or(previous);
                let is_conversion = matches!(instruction.0, op::CONVERT_F_TO_U..=op::F_CONVERT);
                let has_mode = declared
                    .decorations(previous, DECORATION_ROUNDING_MODE)
                    .next()
                    .is_some();
                if is_conversion && (has_mode || declared.saturates(previous)) && !declared.is_group(previous) {
                    renamed.insert(previous, result);
                }
            } else if instruction.0 != op::EXT_INST || !is_void(result) {
                previous = result;
            }
            if instruction.0 == op::PHI {
                named.extend(declared.operands(instruction));
            }
        }
    }
    renamed
}
