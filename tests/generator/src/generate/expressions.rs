//! Random expressions of a given type.

use super::Generator;
use crate::expression::{Expression, Operation, Place};
use crate::float::Rounding;
use crate::interpret::Floats;
use crate::kernel::Storage;
use crate::types::{Class, LANE_COUNTS, Type};
use crate::{idioms, pattern};

impl Generator<'_> {
    /// An expression of up to `depth` nested patterns.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Expression {
        if depth == 0 {
            return self.leaf(ty);
        }
        match self.rng.u8(..20) {
            0 | 1 => {
                let from = super::random_scalar(self.rng).with_lanes(ty.lanes);
                let operand = self.expression(from, depth - 1);
                self.conversion(operand, ty)
            }
            2 if ty.lanes != 3 => self.reinterpretation(ty, depth),
            3 if ty.lanes > 1 => self.join(ty, depth),
            4 => {
                let condition = self.condition(ty.lanes, depth - 1);
                condition.converted(ty)
            }
            _ => {
                let pattern = self.pick(&idioms::for_type(ty, self.dialect.rounds_division));
                self.fill(pattern, ty, depth).converted(ty)
            }
        }
    }

    /// A comparison with this many `lanes`.
    pub(super) fn condition(&mut self, lanes: usize, depth: u32) -> Expression {
        let ty = self.any_type();
        if lanes == 1 && ty.lanes > 1 && self.one_in(3) {
            let (name, vector) = (self.pick(&["any", "all"]), self.condition(ty.lanes, depth));
            return Expression::built_in(name, vec![vector]);
        }
        let pattern = self.pick(&idioms::conditions(ty));
        self.fill(pattern, ty.with_lanes(lanes), depth + 1)
    }

    /// A `uint`, which its user reduces to a range.
    pub(super) fn index(&mut self) -> Expression {
        match self.rng.u8(..4) {
            0 => Expression::splat(Type::UINT, self.rng.i128(0..8)),
            1 => self.work_item().converted(Type::UINT),
            2 if let Some(&variable) = self.counters.last().filter(|counter| self.visible.contains(counter)) => {
                self.read(Place { variable, member: 0 }).converted(Type::UINT)
            }
            _ => {
                let depth = self.rng.u32(..4) / 3;
                self.expression(Type::UINT, depth)
            }
        }
    }

    pub(super) fn read(&mut self, place: Place) -> Expression {
        let variable = &self.kernel.variables[place.variable];
        let (storage, member) = (variable.storage, &variable.members[place.member]);
        let (ty, is_array) = (member.ty, member.is_array);
        let is_indexed = match storage {
            Storage::Buffer { is_written, .. } => !is_written && self.one_in(10),
            _ => is_array,
        };
        // The index comes from the other variables, so that this ends.
        let visible = self.visible.clone();
        self.visible.retain(|&other| other != place.variable);
        let index = is_indexed.then(|| self.index());
        self.visible = visible;
        Expression::new(ty, Operation::Read(place), index.into_iter().collect())
    }

    fn fill(&mut self, pattern: &'static str, ty: Type, depth: u32) -> Expression {
        pattern::instantiate(pattern, ty, |placeholder, uses| match placeholder {
            "c" => self.condition(ty.lanes, 0),
            "k" | "j" => self.constant(ty),
            "n" => Expression::splat(ty, self.rng.u32(1..ty.bits).into()),
            "s" => {
                let mask = Expression::splat(ty, (ty.bits - 1).into());
                Expression::operator("&", vec![self.leaf(ty), mask]).converted(ty)
            }
            _ if uses == 1 && self.rng.bool() => self.expression(ty, depth - 1),
            _ => self.leaf(ty),
        })
    }

    fn constant(&mut self, ty: Type) -> Expression {
        let mut value = self.value(ty);
        if !self.one_in(4) {
            value = vec![value[0]; ty.lanes];
        }
        Expression::constant(ty, value)
    }

    /// A variable or an id, made to fit `ty`. Variables of that type, and the latest, are the likeliest.
    fn leaf(&mut self, ty: Type) -> Expression {
        let members = |&variable: &usize| {
            (0..self.kernel.variables[variable].members.len()).map(move |member| Place { variable, member })
        };
        let all: Vec<Place> = self.visible.iter().flat_map(members).collect();
        let has_type = |place: &&Place| self.kernel.variables[place.variable].members[place.member].ty == ty;
        let fitting: Vec<Place> = all.iter().filter(has_type).copied().collect();
        let places = if fitting.is_empty() || self.one_in(12) {
            all
        } else {
            fitting
        };
        let found = if places.is_empty() || self.one_in(16) {
            self.work_item()
        } else {
            let choice = self.rng.usize(..places.len()).max(self.rng.usize(..places.len()));
            self.read(places[choice])
        };
        let found = self.with_lanes(found, ty.lanes);
        self.conversion(found, ty)
    }

    fn work_item(&mut self) -> Expression {
        let function = self.pick(&[
            "get_global_id",
            "get_local_id",
            "get_local_id",
            "get_group_id",
            "get_local_size",
        ]);
        let dimension = usize::from(self.kernel.group[1] > 1 && self.rng.bool());
        Expression::new(Type::ULONG, Operation::WorkItem(function, dimension), Vec::new())
    }

    fn with_lanes(&mut self, value: Expression, lanes: usize) -> Expression {
        let ty = value.ty.with_lanes(lanes);
        match value.ty.lanes {
            1 if lanes == 1 => value,
            1 => Expression::new(ty, Operation::Join, vec![value; lanes]),
            same if same == lanes && !self.one_in(12) => value,
            available => {
                let chosen = (0..lanes).map(|_| self.rng.usize(..available)).collect();
                Expression::new(ty, Operation::Swizzle(chosen), vec![value])
            }
        }
    }

    fn conversion(&mut self, mut value: Expression, to: Type) -> Expression {
        if value.ty == to {
            return value;
        }
        if to.is_float() && !value.ty.is_float() && self.dialect.floats == Floats::Relaxed {
            let mask = Expression::splat(value.ty, 3);
            value = Expression::operator("&", vec![value, mask]);
        }
        let saturates = !to.is_float() && self.one_in(4);
        let rounding = ((to.is_float() || value.ty.is_float()) && self.one_in(3)).then(|| self.pick(&Rounding::ALL));
        Expression::new(to, Operation::Convert { saturates, rounding }, vec![value])
    }

    /// The bits of another type of the same size.
    fn reinterpretation(&mut self, ty: Type, depth: u32) -> Expression {
        let mut from = super::random_scalar(self.rng);
        from.lanes = ty.size() / from.size();
        if !LANE_COUNTS.contains(&from.lanes) || (from.is_float() && ty.is_float()) {
            from = ty.with_class(Class::Unsigned);
        }
        Expression::new(ty, Operation::Reinterpret, vec![self.expression(from, depth - 1)])
    }

    fn join(&mut self, ty: Type, depth: u32) -> Expression {
        let first = if ty.lanes == 3 { 2 } else { ty.lanes / 2 };
        let parts = [first, ty.lanes - first].map(|lanes| self.expression(ty.with_lanes(lanes), depth - 1));
        Expression::new(ty, Operation::Join, parts.into())
    }
}
