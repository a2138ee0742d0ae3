//! Follows values through a module, from operands to results and through calls.

use rustc_hash::{FxHashMap, FxHashSet};

use super::declared::{Declared, Instruction};
use crate::spirv::op;

pub type Values = FxHashSet<u32>;

/// The results of the instructions that are `sources`, and of those that use such a value and that `passes` accepts.
/// `passes` is also given the values that have been found so far.
pub fn spread(
    declared: &Declared<'_>,
    is_source: impl Fn(Instruction<'_>) -> bool,
    passes: impl Fn(Instruction<'_>, &Values) -> bool,
) -> Values {
    let mut returned_by = FxHashMap::<u32, Vec<u32>>::default();
    for (&id, function) in &declared.functions {
        for instruction in &function.body {
            if let (op::RETURN_VALUE, &[value]) = *instruction {
                returned_by.entry(value).or_default().push(id);
            }
        }
    }
    let sources = declared
        .instructions
        .iter()
        .filter(|&&instruction| is_source(instruction));
    let mut pending = Vec::from_iter(sources.filter_map(|&instruction| declared.result_of(instruction)));
    let mut found = Values::default();
    while let Some(value) = pending.pop() {
        if !found.insert(value) {
            continue;
        }
        let calls = returned_by
            .get(&value)
            .into_iter()
            .flatten()
            .flat_map(|&function| declared.users(function));
        pending.extend(calls.filter_map(|&call| declared.result_of(call)));
        for &user in declared.users(value) {
            match user {
                (op::FUNCTION_CALL, [_, _, callee, arguments @ ..])
                    if let Some(callee) = declared.functions.get(callee) =>
                {
                    pending.extend(callee.parameters_given(arguments, value));
                }
                _ if passes(user, &found) => pending.extend(declared.result_of(user)),
                _ => {}
            }
        }
    }
    found
}

/// Sorts the values of each function into classes, by their opcode and the classes of their operands.
pub struct Equals {
    /// The first value of each value's class.
    first: FxHashMap<u32, u32>,
    members: FxHashMap<u32, Vec<u32>>,
}

impl Equals {
    pub fn new(declared: &Declared<'_>) -> Self {
        let mut equals = Self {
            first: FxHashMap::default(),
            members: FxHashMap::default(),
        };
        for function in declared.functions.values() {
            let mut classes = FxHashMap::<(u16, Vec<u32>), u32>::default();
            let computed = function
                .body
                .iter()
                .filter_map(|&instruction| Some((declared.result_of(instruction)?, instruction)));
            for (value, (opcode, words)) in computed {
                let class_of = |word: &u32| *equals.first.get(word).unwrap_or(word);
                let key = (opcode, words[..1].iter().chain(&words[2..]).map(class_of).collect());
                let first = if opcode == op::VARIABLE {
                    value
                } else {
                    *classes.entry(key).or_insert(value)
                };
                equals.first.insert(value, first);
                equals.members.entry(first).or_default().push(value);
            }
            for &parameter in &function.parameters {
                equals.first.insert(parameter, parameter);
                equals.members.insert(parameter, vec![parameter]);
            }
        }
        equals
    }

    /// The first few of the class of `value`, which keeps the work linear.
    pub fn of(&self, value: u32) -> &[u32] {
        const MOST: usize = 64;
        let members = self.first.get(&value).and_then(|first| self.members.get(first));
        members.map_or(&[], |members| &members[..members.len().min(MOST)])
    }
}
