//! Shrinks a kernel that goes wrong to the little that still does.

use crate::Program;
use crate::expression::Expression;
use crate::kernel::{Action, Kernel, Statement};

/// How many smaller kernels are tried in one program, since each build has a fixed cost.
const BATCH: usize = 6;

/// Reduces the kernel at `index` of `program`. `first_wrong` runs a program and gives the first kernel that fails.
pub fn reduce(program: &Program, index: usize, mut first_wrong: impl FnMut(&Program) -> Option<usize>) -> Program {
    let mut best = program.only(&[index]);
    // Edits that were tried in vain are not tried again until all others have been.
    let (mut start, mut has_shrunk) = (0, false);
    loop {
        let (mut batch, mut positions) = (program.only(&[]), Vec::new());
        let candidates = smaller_kernels(&best.kernels[0].kernel)
            .into_iter()
            .enumerate()
            .skip(start);
        for (position, kernel) in candidates {
            if positions.len() < BATCH && batch.add(format!("k{position}"), kernel).is_ok() {
                positions.push(position);
            }
        }
        start = match positions.last().map(|last| (first_wrong(&batch), last)) {
            Some((Some(wrong), _)) => {
                (best, has_shrunk) = (batch.only(&[wrong]), true);
                positions[wrong]
            }
            Some((None, last)) => last + 1,
            None if std::mem::take(&mut has_shrunk) => 0,
            None => return best,
        };
    }
}

/// Each kernel that one edit makes of `kernel`. Those that lose whole statements come first.
fn smaller_kernels(kernel: &Kernel) -> Vec<Kernel> {
    let mut smaller = Vec::new();
    if !kernel.attributes.is_empty() {
        smaller.push(Kernel {
            attributes: String::new(),
            ..kernel.clone()
        });
    }
    for edit in [without_statement, with_simpler_operand] {
        for index in kernel.used_functions().into_iter().rev() {
            for body in edited_blocks(&kernel.functions[index].body, edit) {
                let mut kernel = kernel.clone();
                kernel.functions[index].body = body;
                smaller.push(kernel);
            }
        }
    }
    smaller
}

/// Gives each list of statements that could stand in the place of one.
type Edit = fn(&Statement) -> Vec<Vec<Statement>>;

/// `block` with `edit` made to one statement at any depth, from the last to the first.
fn edited_blocks(block: &[Statement], edit: Edit) -> Vec<Vec<Statement>> {
    let mut blocks = Vec::new();
    for (position, statement) in block.iter().enumerate().rev() {
        let mut replacements = edit(statement);
        for (index, inner) in statement.blocks.iter().enumerate() {
            for inner in edited_blocks(inner, edit) {
                let mut outer = statement.clone();
                outer.blocks[index] = inner;
                replacements.push(vec![outer]);
            }
        }
        blocks.extend(
            replacements
                .iter()
                .map(|new| [&block[..position], new, &block[position + 1..]].concat()),
        );
    }
    blocks
}

fn without_statement(statement: &Statement) -> Vec<Vec<Statement>> {
    let is_jump = |statement: &Statement| matches!(statement.action, Action::Break | Action::Continue);
    let can_stand_alone = |block: &&Vec<Statement>| {
        !block.is_empty()
            && (matches!(statement.action, Action::If) || !block.iter().flat_map(Statement::nested).any(is_jump))
    };
    std::iter::once(Vec::new())
        .chain(statement.blocks.iter().filter(can_stand_alone).cloned())
        .collect()
}

fn with_simpler_operand(statement: &Statement) -> Vec<Vec<Statement>> {
    let with_operands = |operands| {
        vec![Statement {
            operands,
            ..statement.clone()
        }]
    };
    simpler_lists(&statement.operands)
        .into_iter()
        .map(with_operands)
        .collect()
}

/// `operands` with one of them, or a part of one, replaced by one of its own operands or by a constant.
fn simpler_lists(operands: &[Expression]) -> Vec<Vec<Expression>> {
    let mut lists = Vec::new();
    for (index, node) in operands
        .iter()
        .enumerate()
        .filter(|(_, node)| !node.operands.is_empty())
    {
        let fitting = node
            .operands
            .iter()
            .filter(|operand| operand.ty.lanes == node.ty.lanes && !operand.is_constant());
        let mut simpler: Vec<_> = fitting.map(|operand| operand.clone().converted(node.ty)).collect();
        simpler.push(Expression::splat(node.ty, 1));
        simpler.retain(|other| other.nodes().len() < node.nodes().len());
        simpler.extend(simpler_lists(&node.operands).into_iter().map(|operands| Expression {
            operands,
            ..node.clone()
        }));
        lists.extend(
            simpler
                .into_iter()
                .map(|new| [&operands[..index], &[new], &operands[index + 1..]].concat()),
        );
    }
    lists
}
