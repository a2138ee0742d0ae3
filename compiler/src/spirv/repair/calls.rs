//! Functions that go wrong if they are called and not inlined.
//!
//! IGC gets the address of their private memory wrong. IGC 1 leaves out its base for data that is the same in all
//! lanes. IGC 2 drops the implicit arguments from which the base comes before it has found out that it needs them. With
//! 32 lanes, IGC 1 also returns some values to only 16.

use super::by_value::{RETURNED_STRUCT, is_by_value};
use super::declared::{Declared, Function, Instruction};
use super::writer::{DECORATION_BUILT_IN, DECORATION_PARAMETER_ATTRIBUTE, Writer};
use crate::spirv::op;

const DONT_INLINE: u32 = 2;

/// Withdraws `noinline` from such functions, and from those into which they would then be inlined.
pub fn allow_inlining(out: &mut Writer<'_>) {
    let declared = out.declared;
    let users = declared
        .functions
        .iter()
        .filter(|(_, function)| uses_private_memory(declared, function));
    let mut inlined = declared.with_callers(users.map(|(&id, _)| id));
    inlined.extend(
        declared.with_callees(
            declared
                .kernels
                .keys()
                .copied()
                .filter(|&kernel| declared.sub_group_size(kernel) == Some(32)),
        ),
    );
    for &(opcode, words) in &declared.instructions {
        match (opcode, words) {
            (op::FUNCTION, &[kind, id, control, signature]) if inlined.contains(&id) => {
                out.keep(opcode, &[kind, id, control & !DONT_INLINE, signature]);
            }
            _ => out.keep(opcode, words),
        }
    }
}

fn uses_private_memory(declared: &Declared<'_>, function: &Function<'_>) -> bool {
    function.body.iter().any(|&(opcode, _)| opcode == op::VARIABLE)
        || function
            .parameters
            .iter()
            .any(|&parameter| is_by_value(declared, parameter))
}

/// IGC 1 returns a small struct in registers, and loses its arrays and vectors on the way. So the pointer through
/// which it is returned becomes an ordinary one.
pub fn return_structs_in_memory(out: &mut Writer<'_>) {
    const MARK: &[u32] = &[DECORATION_PARAMETER_ATTRIBUTE, RETURNED_STRUCT];
    for &(opcode, words) in &out.declared.instructions {
        out.keep(opcode, words);
        if let (op::FUNCTION_PARAMETER, &[_, id]) = (opcode, words)
            && out.declared.all_decorations(id).any(|words| words == MARK)
        {
            out.keep_decorations(id, |words| words != MARK);
        }
    }
}

/// Whether a recursive function calls `printf` or a work-item function. IGC 1 crashes on that or gives it garbage.
pub fn recursion_needs_the_launch(declared: &Declared<'_>) -> bool {
    const PRINTF: u32 = 184;
    let needs_it = |instruction: &Instruction<'_>| match *instruction {
        (op::LOAD, &[_, _, variable, ..]) => declared.decorations(variable, DECORATION_BUILT_IN).next().is_some(),
        (op::EXT_INST, &[_, _, set, PRINTF, ..]) => Some(set) == declared.library,
        _ => false,
    };
    declared
        .functions_with(needs_it)
        .any(|function| declared.recursive_functions().contains(&function))
}
