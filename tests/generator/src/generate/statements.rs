//! Random statements.

use std::ops::Range;

use super::Generator;
use crate::expression::{Expression, Place};
use crate::kernel::{Action, GROUPS, Statement, Storage};
use crate::types::{Class, LANE_COUNTS, Type};

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Scope {
    depth: u32,
    is_in_loop: bool,
    /// Every work-item of the group comes here, so there can be a barrier.
    is_uniform: bool,
}

impl Generator<'_> {
    pub(super) fn function_body(&mut self, length: Range<usize>) -> Vec<Statement> {
        let is_kernel = self
            .visible
            .iter()
            .any(|&index| self.kernel.variables[index].storage.is_shared());
        let mut body = vec![self.definition()];
        if self.one_in(5) {
            let (ty, length) = (self.any_type(), self.pick(&[2, 3, 4, 7, 16]));
            let storage = self.pick(&[Storage::Constant, self.private(), self.private()]);
            let array = self.add_array(storage, ty, length.min(256 / ty.size()));
            body.extend((storage != Storage::Constant).then(|| self.assignment_to(array)));
        }
        if self.one_in(6) {
            let variable = self.add_number_or_struct(self.private());
            body.push(self.assignment_to(variable));
        }
        body.extend(self.block(
            length,
            Scope {
                depth: 0,
                is_in_loop: false,
                is_uniform: is_kernel,
            },
        ));
        if let Some(latest) = self.kernel.functions.len().checked_sub(1) {
            body.extend(self.call(latest));
        }
        body
    }

    /// Stores each member of `variable`, or some element of it, in a new buffer.
    pub(super) fn outputs_of(&mut self, variable: usize) -> Vec<Statement> {
        let members = self.kernel.variables[variable].members.len();
        let output = |member| {
            let value = self.read(Place { variable, member });
            let buffer = self.add_buffer(value.ty, true);
            self.visible.pop();
            assign(buffer, value)
        };
        (0..members).map(output).collect()
    }

    pub(super) fn assignment_to(&mut self, variable: usize) -> Statement {
        let declared = self.kernel.variables[variable].clone();
        let member = self.rng.usize(..declared.members.len());
        let (mut ty, is_shared) = (declared.members[member].ty, declared.storage.is_shared());
        let is_unpacked = matches!(declared.storage, Storage::Buffer { is_unpacked: true, .. });
        let lanes = (ty.lanes > 1 && !is_unpacked && self.one_in(5)).then(|| {
            let mut lanes: Vec<_> = (0..ty.lanes).collect();
            self.rng.shuffle(&mut lanes);
            ty.lanes = self.pick(&LANE_COUNTS[..4]).min(ty.lanes);
            lanes[..ty.lanes].to_vec()
        });
        let depth = self.rng.u32(1..3);
        let mut operands = vec![self.expression(ty, depth)];
        operands.extend((declared.members[member].is_array && !is_shared).then(|| self.index()));
        Statement::new(
            Action::Assign {
                target: Place { variable, member },
                lanes,
            },
            operands,
            Vec::new(),
        )
    }

    fn block(&mut self, length: Range<usize>, scope: Scope) -> Vec<Statement> {
        (0..self.rng.usize(length))
            .flat_map(|_| self.statements(scope))
            .collect()
    }

    fn statements(&mut self, scope: Scope) -> Vec<Statement> {
        let inner = Scope {
            depth: scope.depth + 1,
            is_uniform: false,
            ..scope
        };
        let (may_nest, functions) = (scope.depth < 2, self.kernel.functions.len());
        vec![match self.rng.u8(..24) {
            0..=2 if may_nest => {
                let condition = self.condition(1, 0);
                Statement::new(
                    Action::If,
                    vec![condition],
                    vec![self.block(1..3, inner), self.block(0..2, inner)],
                )
            }
            3 | 4 if may_nest => self.counted_loop(scope),
            5 if may_nest => self.switch(inner),
            6 | 7 if scope.is_uniform => self.exchange(),
            8 if functions > 0 => {
                let function = self.rng.usize(..functions);
                return self.call(function);
            }
            9 if scope.is_uniform => self.store_or_atomic(),
            10..=12 if scope.depth > 0 && !scope.is_uniform => self.jump(scope),
            13..=18 if scope.depth == 0 => self.definition(),
            _ => {
                let variable = self.assignable();
                self.assignment_to(variable)
            }
        }]
    }

    /// Gives a new variable its value.
    fn definition(&mut self) -> Statement {
        let (ty, depth) = (self.any_type(), self.rng.u32(1..3));
        let value = self.expression(ty, depth);
        assign(self.add_number(self.private(), ty), value)
    }

    fn assignable(&mut self) -> usize {
        let mut candidates = self.visible.clone();
        candidates.retain(|variable| {
            let storage = self.kernel.variables[*variable].storage;
            let is_writable = !storage.is_shared() || matches!(storage, Storage::Buffer { is_written: true, .. });
            is_writable && !self.counters.contains(variable)
        });
        self.pick(&candidates)
    }

    fn counted_loop(&mut self, scope: Scope) -> Statement {
        let ty = self.pick(&[
            Type::INT,
            Type::INT,
            Type::UINT,
            Type::ULONG,
            Type::scalar(Class::Unsigned, 8),
        ]);
        let is_constant = self.one_in(3);
        let limit = match is_constant {
            true => Expression::splat(ty, self.rng.i128(1..4)),
            false => Expression::operator("&", vec![self.index(), Expression::splat(ty, 3)]).converted(ty),
        };
        let counter = self.add_number(self.private(), ty);
        self.counters.push(counter);
        let is_uniform = scope.is_uniform && is_constant;
        let body = self.block(
            1..4,
            Scope {
                depth: scope.depth + 1,
                is_in_loop: true,
                is_uniform,
            },
        );
        Statement::new(
            Action::Loop {
                counter,
                is_do_while: self.one_in(4),
            },
            vec![limit],
            vec![body],
        )
    }

    fn switch(&mut self, scope: Scope) -> Statement {
        let selector = Expression::operator("&", vec![self.index(), Expression::splat(Type::UINT, 7)]);
        let mut labels: Vec<_> = (0..8).collect();
        self.rng.shuffle(&mut labels);
        labels.truncate(self.rng.usize(1..4));
        let case = |_| {
            let mut block = self.block(0..2, Scope { depth: 2, ..scope });
            block.extend((!self.one_in(4)).then(|| Statement::new(Action::Break, Vec::new(), Vec::new())));
            block
        };
        let blocks = (0..=labels.len()).map(case).collect();
        Statement::new(Action::Switch { labels }, vec![selector], blocks)
    }

    /// A jump under a condition.
    fn jump(&mut self, scope: Scope) -> Statement {
        let jumps = [
            Action::Return,
            Action::Break,
            Action::Break,
            Action::Continue,
            Action::Continue,
        ];
        let action = self.pick(&jumps[..if scope.is_in_loop { jumps.len() } else { 1 }]);
        let jump = Statement::new(action, Vec::new(), Vec::new());
        Statement::new(Action::If, vec![self.condition(1, 0)], vec![vec![jump], Vec::new()])
    }

    /// Fills a new variable for each parameter, and calls `function`.
    fn call(&mut self, function: usize) -> Vec<Statement> {
        let callee = self.kernel.functions[function].clone();
        let arguments: Vec<_> = callee
            .parameters
            .iter()
            .map(|&parameter| self.variable_like(parameter))
            .collect();
        let mut statements: Vec<_> = arguments.iter().map(|&argument| self.assignment_to(argument)).collect();
        let result = self.variable_like(callee.result.expect("only the kernel has no result"));
        statements.push(Statement::new(
            Action::Call {
                function,
                arguments,
                result,
            },
            Vec::new(),
            Vec::new(),
        ));
        statements
    }

    /// A variable of this function that has the type of `model`: most often one that exists.
    fn variable_like(&mut self, model: usize) -> usize {
        let variables = &self.kernel.variables;
        let shape = |index: usize| {
            let variable = &variables[index];
            (variable.struct_of, variable.members[0].ty, variable.members[0].is_array)
        };
        let suits = |index: &usize| {
            !variables[*index].storage.is_shared() && !self.counters.contains(index) && shape(*index) == shape(model)
        };
        let found: Vec<_> = self.visible.iter().copied().filter(suits).collect();
        if found.is_empty() || self.one_in(4) {
            self.add_like(model)
        } else {
            self.pick(&found)
        }
    }

    fn exchange(&mut self) -> Statement {
        let (ty, size) = (self.any_type(), self.kernel.group_size());
        let operands = vec![self.expression(ty, 1), self.index()];
        let is_reusable = |&index: &usize| {
            let variable = &self.kernel.variables[index];
            matches!(variable.storage, Storage::Local { .. } | Storage::Exchanged) && variable.members[0].ty == ty
        };
        let array = (0..self.kernel.variables.len())
            .find(is_reusable)
            .unwrap_or_else(|| match self.rng.u8(..5) {
                0 => self.add_array(Storage::Exchanged, ty, GROUPS * size),
                kind => self.add_array(Storage::Local { is_argument: kind > 2 }, ty, size),
            });
        let target = self.add_number(self.private(), ty);
        Statement::new(Action::Exchange { array, target }, operands, Vec::new())
    }

    /// Changes a new buffer. Later statements may change it again, unless this is atomic.
    fn store_or_atomic(&mut self) -> Statement {
        if self.rng.bool() {
            let ty = self.any_type();
            let buffer = self.add_buffer(ty, true);
            return self.assignment_to(buffer);
        }
        let (ty, function) = (
            self.pick(&[Type::INT, Type::UINT]),
            self.pick(&["add", "xor", "min", "max"]),
        );
        let operands = vec![self.expression(ty, 1), self.index()];
        let length = self.pick(&[1, 5]);
        let array = self.add_array(Storage::Atomic, ty, length);
        Statement::new(Action::Atomic { function, array }, operands, Vec::new())
    }
}

fn assign(variable: usize, value: Expression) -> Statement {
    Statement::new(
        Action::Assign {
            target: Place { variable, member: 0 },
            lanes: None,
        },
        vec![value],
        Vec::new(),
    )
}
