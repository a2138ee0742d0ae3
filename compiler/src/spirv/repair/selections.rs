//! Before 2.40, IGC may join `x < y ? x : y` and `x >= y ? x : y` into the GPU's minimum and maximum, which give `x` where `y` is NaN.

use super::declared::{Declared, Instruction};
use super::writer::Writer;
use crate::spirv::op;

/// Hides an operand of such a comparison, or of one that the optimiser may turn into it.
pub fn keep_nan(out: &mut Writer<'_>, opcode: u16, words: &[u32]) -> Option<()> {
    let (op::F_ORD_LESS_THAN..=op::F_UNORD_GREATER_THAN_EQUAL, &[_, condition, left, right]) = (opcode, words) else {
        return None;
    };
    let declared = out.declared;
    // Exchanging the operands, or negating the condition, exchanges their parts.
    let [x, y] = match opcode - op::F_ORD_LESS_THAN {
        // Ordered `<` and `>=`, and unordered `>` and `<=`.
        0 | 6 | 3 | 5 => [left, right],
        _ => [right, left],
    };
    let is_candidate = |value| {
        let mut users = declared.users_of_equals(value);
        declared.constant(value).is_none() && users.any(|user| matches!(user.0, op::SELECT | op::PHI))
    };
    let is_at_risk = is_candidate(x)
        && is_candidate(y)
        && (is_chosen(declared, x, condition, true) || is_chosen(declared, y, condition, false));
    is_at_risk.then(|| out.keep_hiding(opcode, words, 3))?
}

/// Whether a selection, or the end of a branch's arm, takes `value` where `condition` has this `outcome`.
fn is_chosen(declared: &Declared<'_>, value: u32, condition: u32, outcome: bool) -> bool {
    let (arm, equals) = (usize::from(!outcome), declared.equals(value));
    let comes_from = |block: u32| {
        let phis = declared.users_of_equals(value).filter(|user| user.0 == op::PHI);
        phis.flat_map(|&phi| declared.operands(phi).as_chunks().0)
            .any(|&[incoming, parent]| parent == block && equals.contains(&incoming))
    };
    let takes = |user: &Instruction<'_>| match *user {
        (op::SELECT, &[_, _, _, then, otherwise]) => equals.contains(&[then, otherwise][arm]),
        (op::BRANCH_CONDITIONAL, &[_, then, otherwise, ..]) => comes_from([then, otherwise][arm]),
        _ => false,
    };
    declared.users(condition).iter().any(takes)
}
