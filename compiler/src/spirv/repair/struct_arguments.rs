//! A kernel's parameter may be a struct itself. IGC knows only the form that its front end emits, a pointer that is
//! marked as passed by value, and otherwise drops the kernel or reads the wrong bytes.

use super::by_value::BY_VALUE;
use super::declared::Declared;
use super::writer::{DECORATION_PARAMETER_ATTRIBUTE, STORAGE_FUNCTION, Writer};
use crate::spirv::op;

pub fn pass_by_pointer(out: &mut Writer<'_>) {
    let declared = out.declared;
    // The loads that give the present kernel's parameters their values.
    let mut loads = Vec::new();
    for &(opcode, words) in &declared.instructions {
        let is_in_kernel = out
            .function
            .is_some_and(|function| declared.kernels.contains_key(&function));
        match (opcode, words) {
            (op::FUNCTION, &[kind, id, control, signature]) if declared.kernels.contains_key(&id) => {
                let signature = signature_with_pointers(out, signature).unwrap_or(signature);
                out.keep(opcode, &[kind, id, control, signature]);
            }
            (op::FUNCTION_PARAMETER, &[kind, id]) if is_in_kernel && is_struct(declared, kind) => {
                let (pointer_kind, pointer) = (pointer_to(out, kind), out.rename(id));
                out.decorate(pointer, &[DECORATION_PARAMETER_ATTRIBUTE, BY_VALUE]);
                out.keep(opcode, &[pointer_kind, pointer]);
                loads.push([kind, id, pointer]);
            }
            (op::FUNCTION_PARAMETER | op::LABEL | op::VARIABLE | op::LINE, _) => out.keep(opcode, words),
            _ => {
                loads.drain(..).for_each(|load| out.keep(op::LOAD, &load));
                out.keep(opcode, words);
            }
        }
    }
}

fn is_struct(declared: &Declared<'_>, kind: u32) -> bool {
    matches!(declared.type_declaration(kind), Some((op::TYPE_STRUCT, _)))
}

fn pointer_to(out: &mut Writer<'_>, kind: u32) -> u32 {
    out.type_declaration(op::TYPE_POINTER, &[STORAGE_FUNCTION, kind])
}

fn signature_with_pointers(out: &mut Writer<'_>, signature: u32) -> Option<u32> {
    let declared = out.declared;
    let (op::TYPE_FUNCTION, kinds) = declared.type_declaration(signature)? else {
        return None;
    };
    kinds.iter().find(|&&kind| is_struct(declared, kind))?;
    let kinds = Vec::from_iter(kinds.iter().map(|&kind| {
        if is_struct(declared, kind) {
            pointer_to(out, kind)
        } else {
            kind
        }
    }));
    Some(out.type_declaration(op::TYPE_FUNCTION, &kinds))
}
