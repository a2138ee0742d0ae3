//! A struct is passed by value as a pointer, whose target the compiler is to copy. A second copy costs nothing
//! where the call is inlined.

use super::declared::{Declared, Number, Scalar};
use super::writer::{
    ACCESS_ALIGNED, DECORATION_ALIGNMENT, DECORATION_PARAMETER_ATTRIBUTE, STORAGE_FUNCTION, STORAGE_GENERIC, Writer,
};
use crate::spirv::op;

pub const BY_VALUE: u32 = 2;
pub const RETURNED_STRUCT: u32 = 3;

/// IGC 2 makes no copy for a function that only reads it, even if that can change the original through a pointer.
pub fn copy_beside_pointers(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::FUNCTION_CALL, [_, _, callee, ..]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    declared.functions.get(callee)?.parameters.iter().find(|&&parameter| {
        let pointer = declared.kind_of(parameter).and_then(|kind| declared.pointer(kind));
        let mut attributes = declared.decorations(parameter, DECORATION_PARAMETER_ATTRIBUTE);
        matches!(pointer, Some([STORAGE_FUNCTION | STORAGE_GENERIC, _]))
            && !attributes.any(|attribute| matches!(attribute, BY_VALUE | RETURNED_STRUCT))
    })?;
    copy_arguments(out, opcode, words)
}

/// IGC 1, and IGC 2 if it does not optimise, copy only where they inline the call or pass the struct in registers.
pub fn copy_arguments(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::FUNCTION_CALL, [_, _, callee, arguments @ ..]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    let (caller, callee) = (declared.functions.get(&out.function?)?, declared.functions.get(callee)?);
    // A caller that does nothing else can hand its own copies on.
    let only_forwards = caller.only_calls() && caller.parameters == arguments;
    let mut call = words.to_vec();
    for (argument, &parameter) in call[3..].iter_mut().zip(&callee.parameters) {
        if is_by_value(declared, parameter) && !(only_forwards && is_by_value(declared, *argument)) {
            *argument = copy(out, *argument, parameter).unwrap_or(*argument);
        }
    }
    out.keep(opcode, &call);
    Some(())
}

pub fn is_by_value(declared: &Declared<'_>, parameter: u32) -> bool {
    declared
        .decorations(parameter, DECORATION_PARAMETER_ATTRIBUTE)
        .any(|attribute| attribute == BY_VALUE)
}

/// Copies the target of `argument` into a new variable that suits `parameter`.
fn copy(out: &mut Writer<'_>, argument: u32, parameter: u32) -> Option<u32> {
    let declared = out.declared;
    let kind = declared.kind_of(parameter)?;
    let [STORAGE_FUNCTION, target] = declared.pointer(kind)? else {
        return None;
    };
    let layout = declared.layouts.get(&target)?;
    let alignment = declared
        .decorations(parameter, DECORATION_ALIGNMENT)
        .next()
        .unwrap_or(layout.align() as u32);
    let size = out.constant(
        Number {
            scalar: Scalar::Int(64),
            lanes: 1,
        },
        layout.size() as u64,
    );
    let copy = out.variable(kind, alignment);
    out.keep(
        op::COPY_MEMORY_SIZED,
        &[copy, argument, size.id, ACCESS_ALIGNED, alignment],
    );
    Some(copy)
}
