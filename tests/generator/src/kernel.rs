//! The syntax tree of a kernel and of the functions that it calls.

use crate::expression::{Expression, Operation, Place};
use crate::types::{Type, Value};

/// Each launch has this many work-groups, side by side in the first dimension.
pub const GROUPS: usize = 2;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub group: [usize; 2],
    pub attributes: String,
    /// Those of all its functions. None is recursive, so each variable exists once for each work-item.
    pub variables: Vec<Variable>,
    /// A function calls only earlier ones. The last is the kernel itself.
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub is_inlined: bool,
    pub parameters: Vec<usize>,
    /// The variable that it returns, unless it is the kernel.
    pub result: Option<usize>,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub storage: Storage,
    /// The variable that declares its struct type, if it is a struct. Otherwise it has one member.
    pub struct_of: Option<usize>,
    pub members: Vec<Member>,
    /// A pointer argument has the qualifier `restrict`.
    pub is_restrict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A variable of the function with this index.
    Private(usize),
    /// A function's parameter, or its one pointer to a variable of its caller.
    Parameter { is_pointer: bool },
    /// A kernel argument that is passed by value.
    Argument,
    /// A table at program scope.
    Constant,
    /// A buffer with an element for each work-item. One that `is_unpacked` is reached by `vload` and `vstore`.
    Buffer { is_written: bool, is_unpacked: bool },
    /// An array in local memory with an element for each work-item of a group.
    Local { is_argument: bool },
    /// A buffer through which a group's work-items exchange values.
    Exchanged,
    /// A buffer that only atomic functions touch.
    Atomic,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub ty: Type,
    pub is_array: bool,
    /// The initial value of each element.
    pub elements: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub operands: Vec<Expression>,
    pub blocks: Vec<Vec<Statement>>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Gives the first operand to `lanes` of `target`, or to all of it. A second one, modulo the length, is the index.
    Assign {
        target: Place,
        lanes: Option<Vec<usize>>,
    },
    /// Has a condition and two blocks.
    If,
    /// Repeats its block while `counter` is below the operand, which it tests first unless it `is_do_while`.
    Loop {
        counter: usize,
        is_do_while: bool,
    },
    /// Has a selector, a block for each of `labels`, and a default block. A block without a `Break` falls through.
    Switch {
        labels: Vec<i128>,
    },
    Break,
    Continue,
    Return,
    /// Passes whole variables to a function, and assigns its result to another.
    Call {
        function: usize,
        arguments: Vec<usize>,
        result: usize,
    },
    /// Each work-item stores the first operand in `array`. Between two barriers, each then loads into `target` what
    /// the work-item stored that the second operand names.
    Exchange {
        array: usize,
        target: usize,
    },
    /// Applies a commutative atomic `function` and the first operand to the element that the second names.
    Atomic {
        function: &'static str,
        array: usize,
    },
}

impl Storage {
    /// Whether all work-items see the same variable.
    pub fn is_shared(self) -> bool {
        !matches!(self, Self::Private(_) | Self::Parameter { .. } | Self::Argument)
    }

    pub fn is_kernel_argument(self) -> bool {
        !matches!(
            self,
            Self::Private(_) | Self::Parameter { .. } | Self::Constant | Self::Local { is_argument: false }
        )
    }
}

impl Statement {
    pub fn new(action: Action, operands: Vec<Expression>, blocks: Vec<Vec<Self>>) -> Self {
        Self {
            action,
            operands,
            blocks,
        }
    }

    /// The statement and all those within it.
    pub fn nested(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.blocks.iter().flatten().flat_map(Self::nested))
            .collect()
    }

    /// The variables that it names, apart from its blocks.
    fn variables(&self) -> Vec<usize> {
        let mut named = match self.action {
            Action::Assign { target, .. } => vec![target.variable],
            Action::Loop { counter, .. } => vec![counter],
            Action::Call {
                ref arguments, result, ..
            } => [arguments, &[result][..]].concat(),
            Action::Exchange { array, target } => vec![array, target],
            Action::Atomic { array, .. } => vec![array],
            Action::If | Action::Switch { .. } | Action::Break | Action::Continue | Action::Return => Vec::new(),
        };
        for node in self.operands.iter().flat_map(Expression::nodes) {
            if let Operation::Read(place) = node.operation {
                named.push(place.variable);
            }
        }
        named
    }
}

impl Kernel {
    pub fn group_size(&self) -> usize {
        self.group[0] * self.group[1]
    }

    /// The functions that the kernel reaches, and the kernel, in order.
    pub fn used_functions(&self) -> Vec<usize> {
        let mut is_used = vec![false; self.functions.len() - 1];
        is_used.push(true);
        for (index, function) in self.functions.iter().enumerate().rev() {
            for statement in function.body.iter().flat_map(Statement::nested) {
                if let Action::Call { function, .. } = statement.action {
                    is_used[function] |= is_used[index];
                }
            }
        }
        (0..is_used.len()).filter(|&index| is_used[index]).collect()
    }

    /// The variables that those functions name, in order.
    pub fn used_variables(&self) -> Vec<usize> {
        let mut used = Vec::new();
        for function in self.used_functions().into_iter().map(|index| &self.functions[index]) {
            used.extend(function.parameters.iter().chain(&function.result));
            used.extend(
                function
                    .body
                    .iter()
                    .flat_map(Statement::nested)
                    .flat_map(Statement::variables),
            );
        }
        used.sort_unstable();
        used.dedup();
        used
    }

    /// The variables that are the kernel's arguments, in order.
    pub fn arguments(&self) -> Vec<usize> {
        let mut used = self.used_variables();
        used.retain(|&variable| self.variables[variable].storage.is_kernel_argument());
        used
    }
}
