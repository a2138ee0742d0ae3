//! Typed expressions, and constructors that make C's implicit conversions explicit.

use std::cell::Cell;

use crate::float::Rounding;
use crate::operations;
use crate::types::{Class, Lane, Type, Value};

#[derive(Clone, Debug)]
pub struct Expression {
    pub ty: Type,
    pub operation: Operation,
    pub operands: Vec<Expression>,
    /// Set by the interpreter if the plain form of the operation would be undefined for some work-item.
    pub needs_guard: Cell<bool>,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Constant(Value),
    /// A work-item function and its dimension.
    WorkItem(&'static str, usize),
    /// The operand, if there is one, is the index. Without one, a buffer gives the work-item's own element.
    Read(Place),
    /// One of C's operators, with one, two or three operands.
    Operator(&'static str),
    BuiltIn(&'static str),
    Convert {
        saturates: bool,
        rounding: Option<Rounding>,
    },
    /// `as_type`.
    Reinterpret,
    Swizzle(Vec<usize>),
    /// A vector literal of scalars and shorter vectors.
    Join,
}

/// A member of one of the kernel's variables.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub variable: usize,
    pub member: usize,
}

const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "==", "!=", "!", "&&", "||"];

impl Expression {
    pub fn new(ty: Type, operation: Operation, operands: Vec<Self>) -> Self {
        Self {
            ty,
            operation,
            operands,
            needs_guard: Cell::new(false),
        }
    }

    pub fn constant(ty: Type, value: Value) -> Self {
        Self::new(ty, Operation::Constant(value), Vec::new())
    }

    /// The constant with `value` in each lane.
    pub fn splat(ty: Type, value: i128) -> Self {
        let lane = if ty.is_float() {
            Lane::Float(value as f64)
        } else {
            Lane::Int(ty.wrap(value))
        };
        Self::constant(ty, vec![lane; ty.lanes])
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.operation, Operation::Constant(_))
    }

    /// The value as `ty`, which has as many lanes.
    pub fn converted(self, ty: Type) -> Self {
        if self.ty == ty {
            return self;
        }
        Self::new(
            ty,
            Operation::Convert {
                saturates: false,
                rounding: None,
            },
            vec![self],
        )
        .folded()
    }

    pub fn operator(name: &'static str, mut operands: Vec<Self>) -> Self {
        let condition = (operands.len() == 3).then(|| operands.remove(0));
        let common = match common_type(&operands) {
            ty if ty.lanes == 1 && ty.bits < 32 && !ty.is_float() => Type::INT,
            ty => ty,
        };
        // A vector of conditions has lanes as wide as those that it selects.
        let condition = condition.map(|condition| match common.lanes {
            1 => condition,
            _ => condition.converted(common.of_comparison()),
        });
        let operands = condition
            .into_iter()
            .chain(operands.into_iter().map(|operand| operand.converted(common)));
        let ty = if COMPARISONS.contains(&name) {
            common.of_comparison()
        } else {
            common
        };
        Self::new(ty, Operation::Operator(name), operands.collect()).folded()
    }

    pub fn built_in(name: &'static str, operands: Vec<Self>) -> Self {
        let last = operands.len() - 1;
        let has_odd_last = matches!(name, "select" | "shuffle" | "shuffle2" | "upsample" | "ldexp");
        let common = common_type(&operands[..operands.len() - usize::from(has_odd_last)]);
        let int = Type::INT.with_lanes(common.lanes);
        let last_type = match name {
            "select" => common.with_class(Class::Signed),
            "ldexp" => int,
            _ if has_odd_last => common.with_class(Class::Unsigned),
            _ => common,
        };
        let ty = match name {
            "abs" | "abs_diff" => common.with_class(Class::Unsigned),
            "upsample" => common.with_bits(2 * common.bits),
            "any" | "all" => Type::INT,
            "ilogb" => int,
            _ if name == "signbit" || name.starts_with("is") => common.of_comparison(),
            _ => common,
        };
        let convert =
            |(index, operand): (usize, Self)| operand.converted(if index == last { last_type } else { common });
        Self::new(
            ty,
            Operation::BuiltIn(name),
            operands.into_iter().enumerate().map(convert).collect(),
        )
    }

    /// The expression and all those within it.
    pub fn nodes(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.operands.iter().flat_map(Self::nodes))
            .collect()
    }

    fn folded(self) -> Self {
        let value_of = |operand: &Self| match &operand.operation {
            Operation::Constant(value) => Some(value.clone()),
            _ => None,
        };
        let values: Option<Vec<_>> = self.operands.iter().map(value_of).collect();
        match values.map(|values| operations::apply(&self, &values)) {
            Some(Ok(value)) => Self::constant(self.ty, value),
            _ => self,
        }
    }
}

/// The type of the highest rank. Constants take the type of what stands beside them.
fn common_type(operands: &[Expression]) -> Type {
    let rank = |operand: &&Expression| {
        (
            !operand.is_constant(),
            operand.ty.is_float(),
            operand.ty.bits,
            operand.ty.class,
        )
    };
    operands.iter().max_by_key(rank).expect("an operation has operands").ty
}
