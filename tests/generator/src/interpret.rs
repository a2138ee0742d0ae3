//! The reference: runs a kernel's syntax tree, a statement at a time for all work-items of a group that reach it.

use crate::Undefined;
use crate::expression::{Expression, Operation, Place};
use crate::kernel::{Action, GROUPS, Kernel, Statement, Storage};
use crate::operations::{self, holds};
use crate::types::{Lane, Value};

/// A reduced kernel may never end.
const MOST_ITERATIONS: i128 = 16;

/// A variable's elements, by member.
pub type Contents = Vec<Vec<Value>>;

/// What the compiler may do to floating-point arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floats {
    /// Nothing: each result is correctly rounded.
    Exact,
    /// Contract, reorder and ignore special values. Only small whole numbers come out the same whatever it does.
    Relaxed,
}

/// The variables that the work-items share, as the launch leaves them. Marks the nodes that need a guard.
pub fn run(kernel: &Kernel, floats: Floats) -> Result<Vec<Contents>, Undefined> {
    let initial = |shared: bool| {
        let variables = kernel.variables.iter().enumerate();
        let contents =
            variables.map(|(index, variable)| (variable.storage.is_shared() == shared).then(|| initial(kernel, index)));
        contents.map(Option::unwrap_or_default).collect::<Vec<_>>()
    };
    let mut machine = Machine {
        kernel,
        floats,
        group: 0,
        shared: initial(true),
        private: Vec::new(),
    };
    for group in 0..GROUPS {
        machine.group = group;
        machine.private = vec![initial(false); kernel.group_size()];
        machine.function(kernel.functions.len() - 1, (0..kernel.group_size()).collect())?;
    }
    Ok(machine.shared)
}

fn initial(kernel: &Kernel, variable: usize) -> Contents {
    kernel.variables[variable]
        .members
        .iter()
        .map(|member| member.elements.clone())
        .collect()
}

struct Machine<'a> {
    kernel: &'a Kernel,
    floats: Floats,
    group: usize,
    shared: Vec<Contents>,
    /// By work-item of the group.
    private: Vec<Vec<Contents>>,
}

/// Work-items, by their linear local ids.
type Items = Vec<usize>;

/// The work-items that left a block by a jump.
#[derive(Default)]
struct Jumps {
    broke: Items,
    continued: Items,
}

impl Machine<'_> {
    fn function(&mut self, index: usize, items: Items) -> Result<(), Undefined> {
        for (variable, declared) in self.kernel.variables.iter().enumerate() {
            if declared.storage == Storage::Private(index) {
                items
                    .iter()
                    .for_each(|&item| self.private[item][variable] = initial(self.kernel, variable));
            }
        }
        self.block(&self.kernel.functions[index].body, items, &mut Jumps::default())
            .map(drop)
    }

    /// Gives the work-items that reach the end.
    fn block(&mut self, block: &[Statement], mut items: Items, jumps: &mut Jumps) -> Result<Items, Undefined> {
        for statement in block {
            if !items.is_empty() {
                items = self.statement(statement, items, jumps)?;
            }
        }
        Ok(items)
    }

    fn statement(&mut self, statement: &Statement, mut items: Items, jumps: &mut Jumps) -> Result<Items, Undefined> {
        let Statement {
            action,
            operands,
            blocks,
        } = statement;
        match *action {
            Action::Assign { target, ref lanes } => {
                for &item in &items {
                    let value = self.value(&operands[0], item)?;
                    let index = operands.get(1).map(|index| self.scalar(index, item)).transpose()?;
                    let element = self.element(target, index, item);
                    match lanes {
                        Some(lanes) => lanes.iter().zip(value).for_each(|(&lane, value)| element[lane] = value),
                        None => *element = value,
                    }
                }
            }
            Action::If => {
                let (then, otherwise) = self.partition(&operands[0], items, |value| value != 0)?;
                items = [
                    self.block(&blocks[0], then, jumps)?,
                    self.block(&blocks[1], otherwise, jumps)?,
                ]
                .concat();
            }
            Action::Loop { counter, is_do_while } => items = self.repeat(statement, counter, is_do_while, items)?,
            Action::Switch { ref labels } => items = self.switch(statement, labels, items, jumps)?,
            Action::Break => jumps.broke.append(&mut items),
            Action::Continue => jumps.continued.append(&mut items),
            Action::Return => items.clear(),
            Action::Call {
                function,
                ref arguments,
                result,
            } => self.call(function, arguments, result, &items)?,
            Action::Exchange { array, target } => self.exchange(operands, array, target, &items)?,
            Action::Atomic { function, array } => {
                let ty = operands[0].ty;
                for &item in &items {
                    let (y, index) = (self.scalar(&operands[0], item)?, self.scalar(&operands[1], item)?);
                    let lane = &mut self.element(
                        Place {
                            variable: array,
                            member: 0,
                        },
                        Some(index),
                        item,
                    )[0];
                    let x = lane.int();
                    *lane = Lane::Int(match function {
                        "add" => ty.wrap(x + y),
                        "xor" => x ^ y,
                        "min" => x.min(y),
                        _ => x.max(y),
                    });
                }
            }
        }
        Ok(items)
    }

    fn repeat(
        &mut self,
        of: &Statement,
        counter: usize,
        is_do_while: bool,
        mut items: Items,
    ) -> Result<Items, Undefined> {
        let mut finished = Vec::new();
        for iteration in 0..MOST_ITERATIONS {
            items
                .iter()
                .for_each(|&item| self.private[item][counter][0][0][0] = Lane::Int(iteration));
            if iteration > 0 || !is_do_while {
                let (going_on, ending) = self.partition(&of.operands[0], items, |limit| iteration < limit)?;
                finished.extend(ending);
                items = going_on;
            }
            let mut jumps = Jumps::default();
            items = [self.block(&of.blocks[0], items, &mut jumps)?, jumps.continued].concat();
            finished.extend(jumps.broke);
        }
        if items.is_empty() { Ok(finished) } else { Err(Undefined) }
    }

    fn switch(&mut self, of: &Statement, labels: &[i128], items: Items, outer: &mut Jumps) -> Result<Items, Undefined> {
        let mut entering = vec![Vec::new(); of.blocks.len()];
        for item in items {
            let selector = self.scalar(&of.operands[0], item)?;
            entering[labels
                .iter()
                .position(|&label| label == selector)
                .unwrap_or(labels.len())]
            .push(item);
        }
        let (mut falling, mut jumps) = (Vec::new(), Jumps::default());
        for (block, entering) in of.blocks.iter().zip(entering) {
            falling = self.block(block, [falling, entering].concat(), &mut jumps)?;
        }
        outer.continued.extend(jumps.continued);
        Ok([falling, jumps.broke].concat())
    }

    /// A function has no other way to the variable behind its pointer, so that can be copied in and out.
    fn call(&mut self, index: usize, arguments: &[usize], result: usize, items: &Items) -> Result<(), Undefined> {
        let function = &self.kernel.functions[index];
        let mut results = Vec::new();
        for (&argument, &parameter) in arguments.iter().zip(&function.parameters) {
            self.copy(argument, parameter, items);
            if self.kernel.variables[parameter].storage == (Storage::Parameter { is_pointer: true }) {
                results.push((parameter, argument));
            }
        }
        self.function(index, items.clone())?;
        results.extend(function.result.map(|returned| (returned, result)));
        results.into_iter().for_each(|(from, to)| self.copy(from, to, items));
        Ok(())
    }

    fn copy(&mut self, from: usize, to: usize, items: &Items) {
        items
            .iter()
            .for_each(|&item| self.private[item][to] = self.private[item][from].clone());
    }

    fn exchange(
        &mut self,
        operands: &[Expression],
        array: usize,
        target: usize,
        items: &Items,
    ) -> Result<(), Undefined> {
        let (size, place) = (
            self.kernel.group_size(),
            Place {
                variable: array,
                member: 0,
            },
        );
        if items.len() != size {
            return Err(Undefined);
        }
        for &item in items {
            *self.element(place, None, item) = self.value(&operands[0], item)?;
        }
        for &item in items {
            let other = self.scalar(&operands[1], item)? as usize % size;
            self.private[item][target][0][0] = self.element(place, None, other).clone();
        }
        Ok(())
    }

    /// The work-items for which `expression` passes the `test`, and the others.
    fn partition(
        &mut self,
        expression: &Expression,
        items: Items,
        test: impl Fn(i128) -> bool,
    ) -> Result<(Items, Items), Undefined> {
        let (mut passing, mut others) = (Vec::new(), Vec::new());
        for item in items {
            if test(self.scalar(expression, item)?) {
                &mut passing
            } else {
                &mut others
            }
            .push(item);
        }
        Ok((passing, others))
    }

    /// The element at `index` modulo the length, or else the work-item's own.
    fn element(&mut self, place: Place, index: Option<i128>, item: usize) -> &mut Value {
        let is_shared = self.kernel.variables[place.variable].storage.is_shared();
        let variables = if is_shared {
            &mut self.shared
        } else {
            &mut self.private[item]
        };
        let elements = &mut variables[place.variable][place.member];
        let index = index.map_or(self.group * self.kernel.group_size() + item, |index| index as usize) % elements.len();
        &mut elements[index]
    }

    fn scalar(&mut self, expression: &Expression, item: usize) -> Result<i128, Undefined> {
        Ok(self.value(expression, item)?[0].int())
    }

    fn value(&mut self, node: &Expression, item: usize) -> Result<Value, Undefined> {
        let value = match node.operation {
            Operation::Constant(ref value) => value.clone(),
            Operation::WorkItem(function, dimension) => vec![Lane::Int(self.id(function, dimension, item) as i128)],
            Operation::Read(place) => {
                let index = node
                    .operands
                    .first()
                    .map(|index| self.scalar(index, item))
                    .transpose()?;
                let length = self.kernel.variables[place.variable].members[place.member]
                    .elements
                    .len();
                node.needs_guard
                    .set(node.needs_guard.get() || index >= Some(length as i128));
                self.element(place, index, item).clone()
            }
            // Only the chosen side of a scalar condition is evaluated.
            Operation::Operator("?") if node.ty.lanes == 1 => {
                let is_true = holds(node.ty, self.value(&node.operands[0], item)?[0]);
                self.value(&node.operands[if is_true { 1 } else { 2 }], item)?
            }
            _ => {
                let operands: Result<Vec<_>, _> =
                    node.operands.iter().map(|operand| self.value(operand, item)).collect();
                operations::apply(node, &operands?)?
            }
        };
        if self.floats == Floats::Relaxed && !survives_relaxation(node, &value) {
            Err(Undefined)
        } else {
            Ok(value)
        }
    }

    fn id(&self, function: &str, dimension: usize, item: usize) -> usize {
        let size = self.kernel.group;
        let (local, group) = ([item % size[0], item / size[0]][dimension], [self.group, 0][dimension]);
        match function {
            "get_local_id" => local,
            "get_group_id" => group,
            "get_local_size" => size[dimension],
            _ => group * size[dimension] + local,
        }
    }
}

/// Whether `node` gives `value` even if operations are reordered and the sign of a zero is lost.
fn survives_relaxation(node: &Expression, value: &Value) -> bool {
    let takes_floats = node.operands.first().is_some_and(|operand| operand.ty.is_float());
    let is_fragile = matches!(
        node.operation,
        Operation::Reinterpret
            | Operation::Operator("/")
            | Operation::BuiltIn("copysign" | "signbit" | "sqrt" | "fmod")
    );
    let limit = if node.ty.bits == 16 { 32.0 } else { 2048.0 };
    let is_small_and_whole = |lane: &Lane| lane.float().fract() == 0.0 && lane.float().abs() <= limit;
    !((takes_floats || node.ty.is_float()) && is_fragile)
        && (!node.ty.is_float() || value.iter().all(is_small_and_whole))
}
