//! What the repairs need to know of a module's ids.

use std::alloc::Layout;
use std::collections::{HashMap, HashSet};

use crate::spirv::{Spirv, op};

const LIBRARY: &[u8] = b"OpenCL.std\0";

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
    /// The type with as many lanes of another `scalar`.
    pub fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }
}

#[derive(Default)]
pub struct Declared {
    /// The set of OpenCL's built-in functions.
    pub library: Option<u32>,
    pub numbers: HashMap<u32, Number>,
    /// Each constant, with its first word.
    pub constants: HashMap<u32, u32>,
    /// The storage class and the target of each pointer type.
    pub pointers: HashMap<u32, [u32; 2]>,
    pub layouts: HashMap<u32, Layout>,
    /// The type of each value.
    pub kinds: HashMap<u32, u32>,
    /// The pointer from which a value was loaded.
    pub origins: HashMap<u32, u32>,
    pub functions: HashMap<u32, Function>,
    types: HashSet<u32>,
    /// Each decoration of an id, with its first operand or else 0.
    decorations: HashMap<u32, Vec<[u32; 2]>>,
    groups: HashMap<u32, Vec<u32>>,
    last_function: u32,
}

#[derive(Default)]
pub struct Function {
    pub parameters: Vec<u32>,
    /// How many values its body computes, calls included.
    pub values: usize,
}

impl Declared {
    pub fn new(module: &Spirv) -> Self {
        let mut declared = Self::default();
        module.walk(|opcode, words| declared.note(opcode, words));
        declared
    }

    fn note(&mut self, opcode: u16, words: &[u32]) {
        match (opcode, words) {
            (op::EXT_INST_IMPORT, [id, name @ ..])
                if name
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .take(LIBRARY.len())
                    .eq(LIBRARY.iter().copied()) =>
            {
                self.library = Some(*id)
            }
            (op::DECORATE, &[id, decoration, ref operands @ ..]) => self
                .decorations
                .entry(id)
                .or_default()
                .push([decoration, operands.first().copied().unwrap_or(0)]),
            (op::GROUP_DECORATE, [group, ids @ ..]) => ids
                .iter()
                .for_each(|&id| self.groups.entry(id).or_default().push(*group)),
            (op::TYPE_VOID..=op::TYPE_FORWARD_POINTER, [id, operands @ ..]) => self.note_type(opcode, *id, operands),
            // It alone starts with a literal, which could be taken for a type.
            (op::LOOP_CONTROL_INTEL, _) => {}
            (_, [kind, id, operands @ ..]) if self.types.contains(kind) => {
                self.kinds.insert(*id, *kind);
                self.note_value(opcode, *id, operands);
            }
            _ => {}
        }
    }

    fn note_type(&mut self, opcode: u16, id: u32, operands: &[u32]) {
        self.types.insert(id);
        self.layouts
            .extend(self.layout(opcode, id, operands).map(|layout| (id, layout)));
        if let (op::TYPE_POINTER, &[storage, target]) = (opcode, operands) {
            self.pointers.insert(id, [storage, target]);
        }
        let (scalar, lanes) = match (opcode, operands) {
            (op::TYPE_BOOL, []) => (Scalar::Bool, 1),
            (op::TYPE_INT, &[bits, _]) => (Scalar::Int(bits), 1),
            (op::TYPE_FLOAT, &[bits]) => (Scalar::Float(bits), 1),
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
                let (element, length) = (self.layouts.get(element)?, *self.constants.get(length)?);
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

    fn note_value(&mut self, opcode: u16, id: u32, operands: &[u32]) {
        let function = self.functions.entry(self.last_function).or_default();
        match (opcode, operands) {
            (op::FUNCTION, _) => return self.last_function = id,
            (op::FUNCTION_PARAMETER, _) => return function.parameters.push(id),
            (op::CONSTANT | op::CONSTANT_COMPOSITE, &[first, ..]) => _ = self.constants.insert(id, first),
            (op::LOAD, &[pointer, ..]) => _ = self.origins.insert(id, pointer),
            _ => {}
        }
        function.values += 1;
    }

    /// The type `kind`, if its lanes are `scalar`.
    pub fn number(&self, kind: u32, scalar: Scalar) -> Option<Number> {
        self.numbers
            .get(&kind)
            .copied()
            .filter(|number| number.scalar == scalar)
    }

    /// The type of `value`, if it is a scalar or vector.
    pub fn number_of(&self, value: u32) -> Option<Number> {
        self.numbers.get(self.kinds.get(&value)?).copied()
    }

    /// The operand of each such `decoration` of `id`.
    pub fn decorations(&self, id: u32, decoration: u32) -> impl Iterator<Item = u32> {
        let groups = self.groups.get(&id).into_iter().flatten().copied();
        let all = groups.chain([id]).filter_map(|id| self.decorations.get(&id)).flatten();
        all.filter_map(move |&[found, operand]| (found == decoration).then_some(operand))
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
}
