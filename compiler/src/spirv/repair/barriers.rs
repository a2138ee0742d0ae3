//! Barriers that IGC moves memory accesses across, or emits twice.

use rustc_hash::FxHashSet;

use super::declared::Declared;
use super::writer::{DECORATION_PARAMETER_ATTRIBUTE, STORAGE_CONSTANT, Writer};
use crate::spirv::op;

const DECORATION_RESTRICT: u32 = 19;
const NO_ALIAS: u32 = 4;
/// `vloadn`, `vload_half`, `vload_halfn`, `vloada_halfn` and `prefetch`.
const BUILT_INS_THAT_READ: [u32; 5] = [171, 173, 174, 179, 185];

/// LLVM takes `restrict` to mean that a barrier cannot change the memory either, and keeps what it read before one.
/// So a function that synchronises loses the qualifier, except on memory that it only reads.
pub fn drop_restrict(out: &mut Writer<'_>) {
    let declared = out.declared;
    let is_restrict = |words: &[u32]| {
        matches!(
            words,
            [DECORATION_RESTRICT] | [DECORATION_PARAMETER_ATTRIBUTE, NO_ALIAS]
        )
    };
    // What an imported function does is not known.
    let imported = declared
        .functions
        .iter()
        .filter(|(_, function)| function.body.is_empty())
        .map(|(&id, _)| id);
    let functions = declared.with_callers(imported.chain(declared.functions_with(|&(opcode, _)| {
        matches!(
            opcode,
            op::CONTROL_BARRIER | op::MEMORY_BARRIER | op::GROUP_WAIT_EVENTS | op::CONTROL_BARRIER_WAIT_INTEL
        )
    })));
    for &(opcode, words) in &declared.instructions {
        out.keep(opcode, words);
        if let (op::FUNCTION_PARAMETER, &[kind, id]) = (opcode, words)
            && out.function.is_some_and(|function| functions.contains(&function))
            && declared.all_decorations(id).any(is_restrict)
            && !matches!(declared.pointer(kind), Some([STORAGE_CONSTANT, _]))
            && may_be_written(declared, id)
        {
            out.keep_decorations(id, |words| !is_restrict(words));
        }
    }
}

/// Whether anything but a load uses `pointer`, or a pointer that is derived from it.
fn may_be_written(declared: &Declared<'_>, pointer: u32) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        for &user in declared.users(pointer).iter().filter(|_| !seen.contains(&pointer)) {
            match user {
                (op::LOAD, _) => {}
                // The other set is that of debug information.
                (op::EXT_INST, [_, _, set, function, ..])
                    if Some(*set) != declared.library || BUILT_INS_THAT_READ.contains(function) => {}
                (
                    op::ACCESS_CHAIN..=op::PTR_ACCESS_CHAIN
                    | op::IN_BOUNDS_PTR_ACCESS_CHAIN
                    | op::PTR_CAST_TO_GENERIC..=op::BITCAST
                    | op::SELECT
                    | op::PHI,
                    &[_, derived, ..],
                ) => pending.push(derived),
                (op::FUNCTION_CALL, [_, _, callee, arguments @ ..])
                    if let Some(callee) = declared.functions.get(callee).filter(|callee| !callee.body.is_empty()) =>
                {
                    pending.extend(callee.parameters_given(arguments, pointer));
                }
                _ => return true,
            }
        }
        seen.insert(pointer);
    }
    false
}

/// With 32 lanes, IGC emits each half of a split barrier twice. Unless every kernel that may reach one asks for fewer
/// lanes, the arrival becomes a fence and the wait a whole barrier.
pub fn join_split_barriers(out: &mut Writer<'_>) {
    let declared = out.declared;
    let waiting = declared.with_callers(declared.functions_with(|each| each.0 == op::CONTROL_BARRIER_WAIT_INTEL));
    let may_be_wide =
        |kernel: &u32| waiting.contains(kernel) && declared.sub_group_size(*kernel).is_none_or(|size| size > 16);
    let is_needed = declared.kernels.is_empty() || declared.kernels.keys().any(may_be_wide);
    for &(opcode, words) in &declared.instructions {
        match (opcode, words) {
            (op::CONTROL_BARRIER_ARRIVE_INTEL, [_, fence @ ..]) if is_needed => out.keep(op::MEMORY_BARRIER, fence),
            (op::CONTROL_BARRIER_WAIT_INTEL, _) if is_needed => out.keep(op::CONTROL_BARRIER, words),
            _ => out.keep(opcode, words),
        }
    }
}
