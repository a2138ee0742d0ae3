//! Writes a repaired module, and declares the types, constants and variables that its new instructions need.

use rustc_hash::FxHashMap;

use super::declared::{Declared, Number, Scalar};
use crate::spirv::op;

/// The word of the header that is above every id.
const ID_BOUND: usize = 3;
const CAPABILITY_INT_8: u32 = 39;
const CAPABILITY_INT_16: u32 = 22;
const CAPABILITY_INT_64: u32 = 11;
pub const ACCESS_ALIGNED: u32 = 2;
pub const DECORATION_ALIGNMENT: u32 = 44;
pub const DECORATION_PARAMETER_ATTRIBUTE: u32 = 38;
pub const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORK_DIM: u32 = 30;
pub const STORAGE_CONSTANT: u32 = 0;
pub const STORAGE_INPUT: u32 = 1;
pub const STORAGE_FUNCTION: u32 = 7;
pub const STORAGE_GENERIC: u32 = 8;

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
    pub declared: &'a Declared<'a>,
    /// The function being written.
    pub function: Option<u32>,
    /// The header and the capabilities that the module lacks.
    start: Vec<u32>,
    /// The set of built-in functions, if the module has none and a repair needs one.
    library: Option<u32>,
    /// The variable that holds the number of dimensions, if a repair has added one.
    work_dim: Option<u32>,
    /// How many values have been hidden, if each is to get a zero of its own. Two that are alike cancel out if they
    /// meet, but cost fewer instructions.
    pub distinct_zeros: Option<u64>,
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
    /// The id of each type and constant that may be needed again, by its opcode and operands.
    known: FxHashMap<(u16, Vec<u32>), u32>,
    /// The ids that lose their decorations, each with the id that gets its name.
    stripped: FxHashMap<u32, Option<u32>>,
}

fn append(code: &mut Vec<u32>, opcode: u16, operands: &[u32]) {
    code.push((operands.len() as u32 + 1) << 16 | u32::from(opcode));
    code.extend(operands);
}

impl<'a> Writer<'a> {
    pub fn new(header: &[u32], declared: &'a Declared<'a>) -> Self {
        Self {
            declared,
            function: None,
            start: header.to_vec(),
            library: None,
            work_dim: None,
            distinct_zeros: None,
            declarations: Vec::new(),
            decorations: Vec::new(),
            code: Vec::new(),
            body: None,
            last_result: 0,
            known: FxHashMap::default(),
            stripped: FxHashMap::default(),
        }
    }

    pub fn is_in_body(&self) -> bool {
        self.body.is_some()
    }

    /// Appends an instruction as it is.
    pub fn keep(&mut self, opcode: u16, words: &[u32]) {
        match (opcode, words) {
            (op::FUNCTION, &[_, id, ..]) => self.function = Some(id),
            (op::TYPE_BOOL..=op::TYPE_VECTOR | op::TYPE_POINTER | op::TYPE_FUNCTION, [id, operands @ ..]) => {
                self.known.insert((opcode, operands.to_vec()), *id);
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

    /// Writes the module as it is.
    pub fn keep_all(&mut self) {
        let declared = self.declared;
        declared
            .instructions
            .iter()
            .for_each(|&(opcode, words)| self.keep(opcode, words));
    }

    /// Appends an operation whose result has the type `kind`, and gives its id.
    pub fn operation(&mut self, opcode: u16, kind: u32, operands: &[u32]) -> u32 {
        let id = self.new_id();
        let body = self.body.get_or_insert_default();
        self.last_result = body.len() + 2;
        append(body, opcode, &[&[kind, id], operands].concat());
        id
    }

    /// Appends an operation whose result has the type `number`.
    pub fn compute(&mut self, opcode: u16, number: Number, operands: &[u32]) -> Value {
        let kind = self.kind(number);
        Value {
            id: self.operation(opcode, kind, operands),
            number,
        }
    }

    /// Appends a call of OpenCL's built-in `function`.
    pub fn built_in(&mut self, function: u32, number: Number, arguments: &[u32]) -> Value {
        let library = self.declared.library.or(self.library).unwrap_or_else(|| {
            let id = self.new_id();
            *self.library.insert(id)
        });
        self.compute(op::EXT_INST, number, &[&[library, function], arguments].concat())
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

    /// Appends a conversion or a bitcast of each lane of `x`.
    pub fn convert(&mut self, opcode: u16, x: Value, to: Scalar) -> Value {
        self.compute(opcode, x.number.of(to), &[x.id])
    }

    /// Appends what gives the scalar `x` again, in a way that no optimiser can see through: an exclusive or with a zero
    /// that comes from the launch's number of dimensions.
    pub fn hide(&mut self, x: Value) -> Option<Value> {
        const UINT: Number = Number::single(Scalar::Int(32));
        let (Scalar::Int(bits) | Scalar::Float(bits), 1) = (x.number.scalar, x.number.lanes) else {
            return None;
        };
        if !self.can_hide() {
            return None;
        }
        let variable = self.work_dim.unwrap_or_else(|| self.add_work_dim(UINT));
        let dimensions = self.compute(op::LOAD, UINT, &[variable]);
        // IGC knows that there are fewer than four, but not that there is at least one.
        let last = self.binary(op::I_SUB, dimensions, 1);
        self.distinct_zeros = self.distinct_zeros.map(|count| count + 1);
        let zero = self.binary(
            op::SHIFT_RIGHT_ARITHMETIC,
            last,
            self.distinct_zeros.map_or(2, |count| 3 + count % 16),
        );
        let zero = if bits == 32 {
            zero
        } else {
            self.convert(op::S_CONVERT, zero, Scalar::Int(bits))
        };
        if x.number == zero.number {
            return Some(self.binary(op::XOR, x, zero));
        }
        let bits = self.convert(op::BITCAST, x, zero.number.scalar);
        let hidden = self.binary(op::XOR, bits, zero);
        Some(self.convert(op::BITCAST, hidden, x.number.scalar))
    }

    /// Appends an instruction with the operand at `position` hidden.
    pub fn keep_hiding(&mut self, opcode: u16, words: &[u32], position: usize) -> Option<()> {
        let id = *words.get(position)?;
        let mut words = words.to_vec();
        words[position] = self
            .hide(Value {
                id,
                number: self.declared.number_of(id)?,
            })?
            .id;
        self.keep(opcode, &words);
        Some(())
    }

    /// Appends an instruction that gives a scalar, and hides that from its users.
    pub fn hide_result(&mut self, opcode: u16, words: &[u32]) -> Option<()> {
        let (declared, &[kind, result, ref operands @ ..]) = (self.declared, words) else {
            return None;
        };
        let number = *declared
            .numbers
            .get(&kind)
            .filter(|number| number.lanes == 1 && number.scalar != Scalar::Bool)?;
        if !self.can_hide() {
            return None;
        }
        let value = self.compute(opcode, number, operands);
        declared
            .all_decorations(result)
            .for_each(|decoration| self.decorate(value.id, decoration));
        self.hide(value)?;
        self.replace(result)
    }

    /// With IGC 1, recursive functions cannot read the number of dimensions.
    fn can_hide(&self) -> bool {
        self.function
            .is_some_and(|function| !self.declared.recursive_functions().contains(&function))
    }

    fn add_work_dim(&mut self, number: Number) -> u32 {
        let declared = self.declared;
        let mut variables = declared
            .instructions
            .iter()
            .filter(|(opcode, _)| *opcode == op::VARIABLE);
        let is_work_dim = |&id: &u32| {
            declared
                .decorations(id, DECORATION_BUILT_IN)
                .any(|which| which == BUILT_IN_WORK_DIM)
        };
        let id = variables
            .find_map(|&variable| declared.result_of(variable).filter(is_work_dim))
            .unwrap_or_else(|| {
                let target = self.kind(number);
                let kind = self.type_declaration(op::TYPE_POINTER, &[STORAGE_INPUT, target]);
                let id = self.value_declaration(op::VARIABLE, kind, &[STORAGE_INPUT]);
                self.decorate(id, &[DECORATION_BUILT_IN, BUILT_IN_WORK_DIM]);
                id
            });
        *self.work_dim.insert(id)
    }

    /// Appends what makes a vector or struct of the type `kind` from its `parts`.
    pub fn assemble(&mut self, kind: u32, parts: &[u32]) -> u32 {
        let nothing = self.value_declaration(op::UNDEF, kind, &[]);
        (0..).zip(parts).fold(nothing, |whole, (index, &part)| {
            self.operation(op::COMPOSITE_INSERT, kind, &[part, whole, index])
        })
    }

    /// Makes the last operation give the module's `result`.
    pub fn replace(&mut self, result: u32) -> Option<()> {
        *self.body.as_mut()?.get_mut(self.last_result)? = result;
        self.strip(result);
        Some(())
    }

    /// Drops the name and the decorations that `id` has in the module.
    pub fn strip(&mut self, id: u32) {
        self.stripped.insert(id, None);
    }

    /// A new id that takes over the name and the decorations of `id`.
    pub fn rename(&mut self, id: u32) -> u32 {
        let (declared, new) = (self.declared, self.new_id());
        declared
            .all_decorations(id)
            .for_each(|decoration| self.decorate(new, decoration));
        self.stripped.insert(id, Some(new));
        new
    }

    /// Drops those decorations of `id` that are not `wanted`.
    pub fn keep_decorations(&mut self, id: u32, wanted: impl Fn(&[u32]) -> bool) {
        self.stripped.entry(id).or_insert(Some(id));
        let declared = self.declared;
        declared
            .all_decorations(id)
            .filter(|words| wanted(words))
            .for_each(|words| self.decorate(id, words));
    }

    /// Gives `id` a decoration, which its operands follow.
    pub fn decorate(&mut self, id: u32, decoration: &[u32]) {
        append(&mut self.decorations, op::DECORATE, &[&[id], decoration].concat());
    }

    /// The constant with these `bits` in each lane.
    pub fn constant(&mut self, number: Number, bits: u64) -> Value {
        let (opcode, contents) = match number {
            Number {
                lanes: 1,
                scalar: Scalar::Bool,
            } => (
                if bits == 0 {
                    op::CONSTANT_FALSE
                } else {
                    op::CONSTANT_TRUE
                },
                vec![],
            ),
            Number {
                lanes: 1,
                scalar: Scalar::Int(64) | Scalar::Float(64),
            } => (op::CONSTANT, vec![bits as u32, (bits >> 32) as u32]),
            Number {
                lanes: 1,
                scalar: Scalar::Int(width) | Scalar::Float(width),
            } => (op::CONSTANT, vec![bits as u32 & u32::MAX >> (32 - width)]),
            Number { lanes, scalar } => (
                op::CONSTANT_COMPOSITE,
                vec![self.constant(Number::single(scalar), bits).id; lanes as usize],
            ),
        };
        let kind = self.kind(number);
        Value {
            id: self.value_declaration(opcode, kind, &contents),
            number,
        }
    }

    /// A new variable of the present function, whose type is the pointer `kind`.
    pub fn variable(&mut self, kind: u32, alignment: u32) -> u32 {
        let id = self.new_id();
        self.decorate(id, &[DECORATION_ALIGNMENT, alignment]);
        append(&mut self.code, op::VARIABLE, &[kind, id, STORAGE_FUNCTION]);
        id
    }

    /// The id of the type `number`.
    pub fn kind(&mut self, number: Number) -> u32 {
        match number {
            Number {
                lanes: 1,
                scalar: Scalar::Bool,
            } => self.type_declaration(op::TYPE_BOOL, &[]),
            Number {
                lanes: 1,
                scalar: Scalar::Int(bits),
            } => self.type_declaration(op::TYPE_INT, &[bits, 0]),
            Number {
                lanes: 1,
                scalar: Scalar::Float(bits),
            } => self.type_declaration(op::TYPE_FLOAT, &[bits]),
            Number { lanes, scalar } => {
                let element = self.kind(Number::single(scalar));
                self.type_declaration(op::TYPE_VECTOR, &[element, lanes])
            }
        }
    }

    /// The id of the type with this `opcode` and these `operands`.
    pub fn type_declaration(&mut self, opcode: u16, operands: &[u32]) -> u32 {
        self.declare(opcode, operands, 0)
    }

    /// The id of the constant or variable with this `opcode`, type and `contents`.
    pub fn value_declaration(&mut self, opcode: u16, kind: u32, contents: &[u32]) -> u32 {
        self.declare(opcode, &[&[kind], contents].concat(), 1)
    }

    /// Declares what is not known yet. Its id goes before the operand at `position`.
    fn declare(&mut self, opcode: u16, operands: &[u32], position: usize) -> u32 {
        let key = (opcode, operands.to_vec());
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let capability = match (opcode, operands) {
            (op::TYPE_INT, [8, _]) => Some(CAPABILITY_INT_8),
            (op::TYPE_INT, [16, _]) => Some(CAPABILITY_INT_16),
            (op::TYPE_INT, [64, _]) => Some(CAPABILITY_INT_64),
            _ => None,
        };
        capability.inspect(|&capability| append(&mut self.start, op::CAPABILITY, &[capability]));
        let id = self.new_id();
        self.declarations
            .push((opcode, [&operands[..position], &[id], &operands[position..]].concat()));
        self.known.insert(key, id);
        id
    }

    fn new_id(&mut self) -> u32 {
        let id = self.start[ID_BOUND];
        self.start[ID_BOUND] = id.saturating_add(1);
        id
    }

    pub fn finish(mut self) -> Vec<u32> {
        const LIBRARY_NAME: [[u8; 4]; 3] = [*b"Open", *b"CL.s", *b"td\0\0"];
        let mut words = self.start;
        for (opcode, mut operands) in self.declarations {
            match (opcode, &operands[..]) {
                (op::NAME, [id, ..]) if let Some(&heir) = self.stripped.get(id) => match heir {
                    Some(heir) => operands[0] = heir,
                    None => continue,
                },
                (op::DECORATE, [id, ..]) if self.stripped.contains_key(id) => continue,
                (op::ENTRY_POINT, [_, _, name_and_interface @ ..]) => {
                    let ends_name = |word: &u32| word.to_le_bytes().contains(&0);
                    let interface = name_and_interface.splitn(2, ends_name).nth(1).unwrap_or_default();
                    let missing = self.work_dim.filter(|id| !interface.contains(id));
                    operands.extend(missing);
                }
                (op::GROUP_DECORATE, _) => operands.retain(|id| !self.stripped.contains_key(id)),
                (op::MEMORY_MODEL, _) if let Some(id) = self.library => {
                    append(
                        &mut words,
                        op::EXT_INST_IMPORT,
                        &[&[id][..], &LIBRARY_NAME.map(u32::from_le_bytes)].concat(),
                    );
                }
                (op::TYPE_VOID..=op::TYPE_FORWARD_POINTER, _) => words.append(&mut self.decorations),
                _ => {}
            }
            append(&mut words, opcode, &operands);
        }
        words.extend(self.code.into_iter().chain(self.body.unwrap_or_default()));
        words
    }
}
