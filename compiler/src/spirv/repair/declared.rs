//! What the repairs need to know of a module: each id's definition, decorations and users.

use std::alloc::Layout;
use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{constants, flow, halves};
use crate::spirv::op;

const MODE_SUBGROUP_SIZE: u32 = 35;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

/// A scalar or vector type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Number {
    pub scalar: Scalar,
    /// From 1 to 16.
    pub lanes: u32,
}

impl Number {
    pub const fn single(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    /// The type with as many lanes of another `scalar`.
    pub fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }
}

/// An opcode and the words that follow it.
pub type Instruction<'a> = (u16, &'a [u32]);

#[derive(Default)]
pub struct Declared<'a> {
    pub instructions: Vec<Instruction<'a>>,
    /// The set of OpenCL's built-in functions.
    pub library: Option<u32>,
    pub numbers: FxHashMap<u32, Number>,
    pub layouts: FxHashMap<u32, Layout>,
    pub functions: FxHashMap<u32, Function<'a>>,
    /// The entry points, with their names.
    pub kernels: FxHashMap<u32, Vec<u8>>,
    /// The instruction that declares each type, without its id.
    types: FxHashMap<u32, Instruction<'a>>,
    /// The instruction that gives each value.
    values: FxHashMap<u32, Instruction<'a>>,
    /// The instructions in functions that name each id.
    users: FxHashMap<u32, Vec<Instruction<'a>>>,
    /// Each decoration of an id, followed by its operands.
    decorations: FxHashMap<u32, Vec<&'a [u32]>>,
    groups: FxHashMap<u32, Vec<u32>>,
    sub_group_sizes: FxHashMap<u32, u32>,
    equal_values: OnceCell<flow::Equals>,
    rounded_halves: OnceCell<FxHashSet<u32>>,
    recursive_functions: OnceCell<FxHashSet<u32>>,
    possible_constants: OnceCell<FxHashSet<u32>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub parameters: Vec<u32>,
    /// Empty if the function is imported.
    pub body: Vec<Instruction<'a>>,
}

impl<'a> Declared<'a> {
    /// Reads the `words` that follow a module's header, up to the first instruction that is malformed.
    pub fn new(mut words: &'a [u32]) -> Self {
        let (mut declared, mut function) = (Self::default(), None);
        while let Some(&first) = words.first()
            && let Some(([_, operands @ ..], rest)) = words.split_at_checked((first >> 16) as usize)
        {
            let instruction = (first as u16, operands);
            declared.instructions.push(instruction);
            declared.note(instruction);
            match (instruction, function) {
                ((op::FUNCTION, &[_, id, ..]), _) => function = Some(id),
                (_, Some(function)) => declared.note_in_function(function, instruction),
                _ => {}
            }
            words = rest;
        }
        declared
    }

    fn note(&mut self, (opcode, words): Instruction<'a>) {
        match (opcode, words) {
            (op::EXT_INST_IMPORT, [id, name @ ..]) if text(name) == b"OpenCL.std" => self.library = Some(*id),
            (op::ENTRY_POINT, [_, kernel, name @ ..]) => _ = self.kernels.insert(*kernel, text(name)),
            (op::EXECUTION_MODE, &[kernel, MODE_SUBGROUP_SIZE, size]) => _ = self.sub_group_sizes.insert(kernel, size),
            (op::DECORATE, [id, decoration @ ..]) => self.decorations.entry(*id).or_default().push(decoration),
            (op::GROUP_DECORATE, [group, ids @ ..]) => ids
                .iter()
                .for_each(|&id| self.groups.entry(id).or_default().push(*group)),
            (op::TYPE_VOID..=op::TYPE_FORWARD_POINTER, [id, operands @ ..]) => self.note_type(opcode, *id, operands),
            // These start with a literal or with the target of a note, which could be taken for a result's type.
            (op::LOOP_CONTROL_INTEL | op::SOURCE | op::NAME, _) => {}
            (_, [kind, id, ..]) if self.types.contains_key(kind) => _ = self.values.insert(*id, (opcode, words)),
            _ => {}
        }
    }

    fn note_in_function(&mut self, function: u32, instruction: Instruction<'a>) {
        for &id in self.operands(instruction) {
            self.users.entry(id).or_default().push(instruction);
        }
        let function = self.functions.entry(function).or_default();
        match instruction {
            (op::FUNCTION_PARAMETER, &[_, id]) => function.parameters.push(id),
            (op::FUNCTION_END, _) => {}
            _ => function.body.push(instruction),
        }
    }

    fn note_type(&mut self, opcode: u16, id: u32, operands: &'a [u32]) {
        self.types.insert(id, (opcode, operands));
        self.layouts
            .extend(self.layout(opcode, id, operands).map(|layout| (id, layout)));
        let (scalar, lanes) = match (opcode, operands) {
            (op::TYPE_BOOL, []) => (Scalar::Bool, 1),
            (op::TYPE_INT, &[bits @ (8 | 16 | 32 | 64), _]) => (Scalar::Int(bits), 1),
            (op::TYPE_FLOAT, &[bits @ (16 | 32 | 64)]) => (Scalar::Float(bits), 1),
            (op::TYPE_VECTOR, &[element, lanes @ 2..=16]) if let Some(element) = self.numbers.get(&element) => {
                (element.scalar, lanes)
            }
            _ => return,
        };
        self.numbers.insert(id, Number { scalar, lanes });
    }

    /// How OpenCL C lays a type out.
    fn layout(&self, opcode: u16, id: u32, operands: &[u32]) -> Option<Layout> {
        const PACKED: u32 = 10;
        let natural = |size| Layout::from_size_align(size, size).ok();
        match (opcode, operands) {
            (op::TYPE_INT | op::TYPE_FLOAT, &[bits, ..]) => natural(bits as usize / 8),
            (op::TYPE_VECTOR, [element, lanes]) => natural(
                self.layouts
                    .get(element)?
                    .size()
                    .checked_mul((*lanes as usize).next_power_of_two())?,
            ),
            (op::TYPE_POINTER | op::TYPE_FORWARD_POINTER, _) => natural(size_of::<u64>()),
            (op::TYPE_ARRAY, [element, length]) => {
                let (element, length) = (self.layouts.get(element)?, self.constant(*length)?);
                Layout::from_size_align(element.size().checked_mul(length as usize)?, element.align()).ok()
            }
            (op::TYPE_STRUCT, members) => {
                let is_packed = self.decorations(id, PACKED).next().is_some();
                let whole = members.iter().try_fold(Layout::new::<()>(), |whole, member| {
                    let member = *self.layouts.get(member)?;
                    let member = if is_packed {
                        Layout::array::<u8>(member.size()).ok()?
                    } else {
                        member
                    };
                    Some(whole.extend(member).ok()?.0)
                });
                Some(whole?.pad_to_align())
            }
            _ => None,
        }
    }

    /// The ids that `instruction` uses. Literals are left out where they are common; elsewhere they count as ids.
    pub fn operands<'w>(&self, instruction: Instruction<'w>) -> &'w [u32] {
        match instruction {
            (op::LINE | op::LABEL, _) => &[],
            (op::LOAD | op::COMPOSITE_EXTRACT, words @ [_, _, _, ..]) => &words[2..3],
            (op::COMPOSITE_INSERT | op::VECTOR_SHUFFLE, words @ [_, _, _, _, ..]) => &words[2..4],
            (op::STORE, words @ [_, _, ..]) => &words[..2],
            (op::EXT_INST, [_, _, _, _, operands @ ..]) => operands,
            (_, [_, _, operands @ ..]) if self.result_of(instruction).is_some() => operands,
            (_, words) => words,
        }
    }

    /// The value that `instruction` gives.
    pub fn result_of(&self, (opcode, words): Instruction<'_>) -> Option<u32> {
        let result = *words.get(1)?;
        self.values
            .get(&result)
            .filter(|found| found.0 == opcode && std::ptr::eq(found.1, words))
            .map(|_| result)
    }

    /// Whether `value` is a half that comes from a wider number.
    pub fn is_rounded_half(&self, value: u32) -> bool {
        self.rounded_halves
            .get_or_init(|| halves::rounded(self))
            .contains(&value)
    }

    pub fn may_be_constant(&self, value: u32) -> bool {
        self.possible_constants
            .get_or_init(|| constants::possible(self))
            .contains(&value)
    }

    /// `value` and all that is computed in the same way, as if memory never changed. The optimiser may find those to be
    /// one value.
    pub fn equals(&self, value: u32) -> &[u32] {
        self.equal_values.get_or_init(|| flow::Equals::new(self)).of(value)
    }

    pub fn users_of_equals(&self, value: u32) -> impl Iterator<Item = &Instruction<'a>> {
        self.equals(value).iter().flat_map(|&equal| self.users(equal))
    }

    /// The opcode and operands that declare the type `kind`.
    pub fn type_declaration(&self, kind: u32) -> Option<Instruction<'a>> {
        self.types.get(&kind).copied()
    }

    /// The storage class and the target of the pointer type `kind`.
    pub fn pointer(&self, kind: u32) -> Option<[u32; 2]> {
        let (op::TYPE_POINTER, &[storage, target]) = self.type_declaration(kind)? else {
            return None;
        };
        Some([storage, target])
    }

    /// The type `kind`, if its lanes are `scalar`.
    pub fn number(&self, kind: u32, scalar: Scalar) -> Option<Number> {
        self.numbers
            .get(&kind)
            .copied()
            .filter(|number| number.scalar == scalar)
    }

    /// The type of `value`.
    pub fn kind_of(&self, value: u32) -> Option<u32> {
        Some(self.values.get(&value)?.1[0])
    }

    /// The type of `value`, if it is a scalar or vector.
    pub fn number_of(&self, value: u32) -> Option<Number> {
        self.numbers.get(&self.kind_of(value)?).copied()
    }

    /// The opcode that gives `value`, and its operands after the type and the result.
    pub fn definition(&self, value: u32) -> Option<Instruction<'a>> {
        self.values.get(&value).map(|&(opcode, words)| (opcode, &words[2..]))
    }

    /// The bits of `value`, if it is a scalar constant.
    pub fn constant(&self, value: u32) -> Option<u64> {
        match self.definition(value)? {
            (op::CONSTANT, words) => Some(words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word))),
            (op::CONSTANT_NULL, _) => Some(0),
            _ => None,
        }
    }

    pub fn users(&self, value: u32) -> &[Instruction<'a>] {
        self.users.get(&value).map_or(&[], Vec::as_slice)
    }

    /// Each decoration of `id`, followed by its operands.
    pub fn all_decorations(&self, id: u32) -> impl Iterator<Item = &'a [u32]> {
        let groups = self.groups.get(&id).into_iter().flatten().copied();
        groups
            .chain([id])
            .filter_map(|id| self.decorations.get(&id))
            .flatten()
            .copied()
    }

    /// Whether `id` is a group whose decorations apply to other ids.
    pub fn is_group(&self, id: u32) -> bool {
        self.groups.values().any(|groups| groups.contains(&id))
    }

    /// The operand of each such `decoration` of `id`, or 0 if it has none.
    pub fn decorations(&self, id: u32, decoration: u32) -> impl Iterator<Item = u32> {
        let operands = self
            .all_decorations(id)
            .filter_map(move |words| words.strip_prefix(&[decoration]));
        operands.map(|operands| operands.first().copied().unwrap_or(0))
    }

    /// Whether the conversion that gives `result` saturates.
    pub fn saturates(&self, result: u32) -> bool {
        const SATURATED_CONVERSION: u32 = 28;
        self.decorations(result, SATURATED_CONVERSION).next().is_some()
    }

    /// The result's type, the result and the arguments, if this is a call of OpenCL's built-in `function`.
    pub fn built_in<const N: usize>(&self, function: u32, opcode: u16, words: &[u32]) -> Option<(u32, u32, [u32; N])> {
        let (&[kind, result, set, called], arguments) = words.split_first_chunk()?;
        let is_call = opcode == op::EXT_INST && Some(set) == self.library && called == function;
        is_call.then_some((kind, result, arguments.try_into().ok()?))
    }

    /// The size of sub-groups that `kernel` demands.
    pub fn sub_group_size(&self, kernel: u32) -> Option<u32> {
        self.sub_group_sizes.get(&kernel).copied()
    }

    /// The functions that have such an instruction.
    pub fn functions_with(&self, is_such: impl Fn(&Instruction<'a>) -> bool) -> impl Iterator<Item = u32> {
        self.functions
            .iter()
            .filter_map(move |(&id, function)| function.body.iter().any(&is_such).then_some(id))
    }

    /// The `functions` and all those that call them, directly or not.
    pub fn with_callers(&self, functions: impl IntoIterator<Item = u32>) -> FxHashSet<u32> {
        let mut callers = FxHashMap::<u32, Vec<u32>>::default();
        for (&caller, function) in &self.functions {
            function
                .callees()
                .for_each(|callee| callers.entry(callee).or_default().push(caller));
        }
        reachable(functions, |function| {
            callers.get(&function).cloned().unwrap_or_default()
        })
    }

    /// The functions that call themselves, directly or not, and all that they call.
    pub fn recursive_functions(&self) -> &FxHashSet<u32> {
        self.recursive_functions.get_or_init(|| {
            // They are what is left when functions that nothing calls are taken away, again and again.
            let mut calls = FxHashMap::<u32, usize>::default();
            self.functions
                .values()
                .flat_map(Function::callees)
                .for_each(|callee| *calls.entry(callee).or_default() += 1);
            let mut uncalled = Vec::from_iter(
                self.functions
                    .iter()
                    .filter(|(id, _)| !calls.contains_key(id))
                    .map(|(_, function)| function),
            );
            while let Some(function) = uncalled.pop() {
                for callee in function.callees() {
                    if *calls.entry(callee).and_modify(|count| *count -= 1).or_default() == 0 {
                        uncalled.extend(self.functions.get(&callee));
                    }
                }
            }
            calls
                .into_iter()
                .filter_map(|(id, count)| (count > 0).then_some(id))
                .collect()
        })
    }

    /// The `functions` and all those that they call, directly or not.
    pub fn with_callees(&self, functions: impl IntoIterator<Item = u32>) -> FxHashSet<u32> {
        reachable(functions, |id| {
            self.functions
                .get(&id)
                .map(|function| function.callees().collect())
                .unwrap_or_default()
        })
    }
}

impl Function<'_> {
    fn callees(&self) -> impl Iterator<Item = u32> {
        self.body
            .iter()
            .filter_map(|&(opcode, words)| words.get(2).copied().filter(|_| opcode == op::FUNCTION_CALL))
    }

    /// Whether its body is one call at most, as that of the wrapper which the front end puts around each kernel.
    pub fn only_calls(&self) -> bool {
        let mut work = self
            .body
            .iter()
            .filter(|(opcode, _)| !matches!(*opcode, op::LABEL | op::LINE));
        work.next().is_none_or(|(opcode, _)| *opcode == op::FUNCTION_CALL) && work.count() <= 1
    }

    /// The parameters to which a call with these `arguments` passes `value`.
    pub fn parameters_given(&self, arguments: &[u32], value: u32) -> impl Iterator<Item = u32> {
        let pairs = arguments.iter().zip(&self.parameters);
        pairs.filter_map(move |(&argument, &parameter)| (argument == value).then_some(parameter))
    }
}

fn reachable(starts: impl IntoIterator<Item = u32>, next: impl Fn(u32) -> Vec<u32>) -> FxHashSet<u32> {
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(starts));
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(next(id));
        }
    }
    found
}

/// The string with which `words` start.
fn text(words: &[u32]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect()
}
