//! Writes a repaired module, and declares the types, constants and variables that its new instructions need.

use std::collections::{HashMap, HashSet};

use super::declared::{Declared, Number, Scalar};
use crate::spirv::{HEADER_SIZE, Spirv, WORD, op};

/// The word of the header that is above every id.
const ID_BOUND: usize = 3;
const CAPABILITY_INT_64: u32 = 11;
pub const DECORATION_ALIGNMENT: u32 = 44;
pub const STORAGE_FUNCTION: u32 = 7;

/// A scalar or vector, with its type.
#[derive(Clone, Copy)]
pub struct Value {
    pub id: u32,
    pub number: Number,
}

/// A value, or a constant that has the type of the value beside it and these bits in each lane.
pub trait Operand: Copy {
    fn id(self, out: &mut Writer<'_>, number: Number) -> u32;
}

impl Operand for Value {
    fn id(self, _: &mut Writer<'_>, _: Number) -> u32 {
        self.id
    }
}

impl Operand for u64 {
    fn id(self, out: &mut Writer<'_>, number: Number) -> u32 {
        out.constant(number, self).id
    }
}

pub struct Writer<'a> {
    pub declared: &'a Declared,
    /// The function being written.
    pub function: Option<u32>,
    /// The header and the capabilities that the module lacks.
    start: Vec<u32>,
    /// The instructions before the first function.
    declarations: Vec<(u16, Vec<u32>)>,
    /// New decorations, which belong before the first type.
    decorations: Vec<u32>,
    /// The functions, up to the variables of the present one.
    code: Vec<u32>,
    /// What follows those, once the present function's first block has begun.
    body: Option<Vec<u32>>,
    /// Where in `body` the last computed result stands.
    last_result: usize,
    types: HashMap<Number, u32>,
    constants: HashMap<(Number, u64), u32>,
    /// The results that other instructions give now, which their decorations no longer suit.
    replaced: HashSet<u32>,
}

fn append(code: &mut Vec<u32>, opcode: u16, operands: &[u32]) {
    code.push((operands.len() as u32 + 1) << 16 | u32::from(opcode));
    code.extend(operands);
}

impl<'a> Writer<'a> {
    /// Starts with the header of `module`, if it has one.
    pub fn new(module: &Spirv, declared: &'a Declared) -> Option<Self> {
        let header = module.code.get(..HEADER_SIZE)?.as_chunks::<WORD>().0;
        Some(Self {
            declared,
            function: None,
            start: header.iter().copied().map(u32::from_le_bytes).collect(),
            declarations: Vec::new(),
            decorations: Vec::new(),
            code: Vec::new(),
            body: None,
            last_result: 0,
            types: HashMap::new(),
            constants: HashMap::new(),
            replaced: HashSet::new(),
        })
    }

    pub fn is_in_body(&self) -> bool {
        self.body.is_some()
    }

    /// Appends an instruction as it is.
    pub fn keep(&mut self, opcode: u16, words: &[u32]) {
        match (opcode, words) {
            (op::FUNCTION, &[_, id, ..]) => self.function = Some(id),
            (op::TYPE_BOOL..=op::TYPE_VECTOR, [id, ..]) if let Some(&number) = self.declared.numbers.get(id) => {
                self.types.insert(number, *id);
            }
            _ => {}
        }
        if self.function.is_none() {
            return self.declarations.push((opcode, words.to_vec()));
        }
        append(self.body.as_mut().unwrap_or(&mut self.code), opcode, words);
        match opcode {
            op::LABEL => _ = self.body.get_or_insert_default(),
            op::FUNCTION_END => self.code.extend(self.body.take().unwrap_or_default()),
            _ => {}
        }
    }

    /// Appends an operation whose result has the type `number`.
    pub fn compute(&mut self, opcode: u16, number: Number, operands: &[u32]) -> Value {
        let (kind, id) = (self.kind(number), self.new_id());
        let body = self.body.get_or_insert_default();
        self.last_result = body.len() + 2;
        append(body, opcode, &[&[kind, id], operands].concat());
        Value { id, number }
    }

    /// Appends an operation on two values of one type, which its result has too.
    pub fn binary(&mut self, opcode: u16, x: Value, y: impl Operand) -> Value {
        let y = y.id(self, x.number);
        self.compute(opcode, x.number, &[x.id, y])
    }

    pub fn compare(&mut self, opcode: u16, x: Value, y: impl Operand) -> Value {
        let y = y.id(self, x.number);
        self.compute(opcode, x.number.of(Scalar::Bool), &[x.id, y])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: impl Operand) -> Value {
        let otherwise = otherwise.id(self, then.number);
        self.compute(op::SELECT, then.number, &[condition.id, then.id, otherwise])
    }

    /// Makes the last operation give the module's `result`.
    pub fn replace(&mut self, result: u32) -> Option<()> {
        *self.body.as_mut()?.get_mut(self.last_result)? = result;
        self.replaced.insert(result);
        Some(())
    }

    /// The constant with these `bits` in each lane.
    pub fn constant(&mut self, number: Number, bits: u64) -> Value {
        if let Some(&id) = self.constants.get(&(number, bits)) {
            return Value { id, number };
        }
        let (opcode, contents) = match number {
            Number {
                lanes: 1,
                scalar: Scalar::Int(64) | Scalar::Float(64),
            } => (op::CONSTANT, vec![bits as u32, (bits >> 32) as u32]),
            Number { lanes: 1, .. } => (op::CONSTANT, vec![bits as u32]),
            Number { lanes, scalar } => (
                op::CONSTANT_COMPOSITE,
                vec![self.constant(Number { lanes: 1, scalar }, bits).id; lanes as usize],
            ),
        };
        let (kind, id) = (self.kind(number), self.new_id());
        self.declarations.push((opcode, [vec![kind, id], contents].concat()));
        self.constants.insert((number, bits), id);
        Value { id, number }
    }

    /// A new variable of the present function, whose type is the pointer `kind`.
    pub fn variable(&mut self, kind: u32, alignment: u32) -> u32 {
        let id = self.new_id();
        append(
            &mut self.decorations,
            op::DECORATE,
            &[id, DECORATION_ALIGNMENT, alignment],
        );
        append(&mut self.code, op::VARIABLE, &[kind, id, STORAGE_FUNCTION]);
        id
    }

    fn kind(&mut self, number: Number) -> u32 {
        if let Some(&id) = self.types.get(&number) {
            return id;
        }
        let (opcode, operands) = match number {
            Number {
                lanes: 1,
                scalar: Scalar::Bool,
            } => (op::TYPE_BOOL, vec![]),
            Number {
                lanes: 1,
                scalar: Scalar::Int(bits),
            } => (op::TYPE_INT, vec![bits, 0]),
            Number {
                lanes: 1,
                scalar: Scalar::Float(bits),
            } => (op::TYPE_FLOAT, vec![bits]),
            Number { lanes, scalar } => (op::TYPE_VECTOR, vec![self.kind(Number { lanes: 1, scalar }), lanes]),
        };
        if number
            == (Number {
                lanes: 1,
                scalar: Scalar::Int(64),
            })
        {
            append(&mut self.start, op::CAPABILITY, &[CAPABILITY_INT_64]);
        }
        let id = self.new_id();
        self.declarations.push((opcode, [vec![id], operands].concat()));
        self.types.insert(number, id);
        id
    }

    fn new_id(&mut self) -> u32 {
        let id = self.start[ID_BOUND];
        self.start[ID_BOUND] = id.saturating_add(1);
        id
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut words = self.start;
        for (opcode, mut operands) in self.declarations {
            match (opcode, &operands[..]) {
                (op::DECORATE, [id, ..]) if self.replaced.contains(id) => continue,
                (op::GROUP_DECORATE, _) => operands.retain(|id| !self.replaced.contains(id)),
                (op::TYPE_VOID..=op::TYPE_FORWARD_POINTER, _) => words.append(&mut self.decorations),
                _ => {}
            }
            append(&mut words, opcode, &operands);
        }
        words
            .into_iter()
            .chain(self.code)
            .chain(self.body.unwrap_or_default())
            .flat_map(u32::to_le_bytes)
            .collect()
    }
}
