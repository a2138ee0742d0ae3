//! A SPIR-V module as a graph of ids, from which the part that some kernels need can be taken.
//!
//! Each instruction has an owner: the id that it defines or annotates, or the function that it is in. A kernel needs
//! the instructions of its function, and those of every id that one of them mentions.

use std::collections::HashMap;
use std::ops::Range;

use ::spirv::{MAGIC_NUMBER, Op};

use super::operands::{Operand, classify};

const HEADER_WORDS: usize = 5;
/// The place in the header of the number that all ids are below.
const BOUND: usize = 3;
/// No id, and the owner of the instructions that every kernel needs.
const MODULE: u32 = 0;
/// The front end keeps a kernel's argument types in strings that nothing refers to: `PREFIX.KERNEL.TYPES`.
const KERNEL_STRINGS: [&str; 2] = ["kernel_arg_type.", "kernel_arg_type_qual."];

pub(super) struct Graph {
    words: Vec<u32>,
    /// What each word is.
    kinds: Vec<Operand>,
    instructions: Vec<Entry>,
    /// For each id, the indices of the instructions that it owns.
    owned: Vec<Vec<u32>>,
    /// For each id, the index of the instruction that defines it.
    definitions: Vec<Option<u32>>,
    /// The kernels' names and functions.
    pub entry_points: Vec<(String, u32)>,
}

struct Entry {
    op: Op,
    operands: Range<usize>,
    owner: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub op: Op,
    pub operands: &'a [u32],
    kinds: &'a [Operand],
}

impl<'a> Instruction<'a> {
    /// Each operand, and whether it is an id.
    pub fn words(self) -> impl Iterator<Item = (u32, bool)> + 'a {
        let is_id = self.kinds.iter().map(|&kind| kind != Operand::Literal);
        self.operands.iter().copied().zip(is_id)
    }

    pub fn result(self) -> Option<u32> {
        self.first(Operand::Result)
    }

    fn first(self, kind: Operand) -> Option<u32> {
        Some(self.operands[self.kinds.iter().take(2).position(|&other| other == kind)?])
    }
}

impl Graph {
    /// Reads `code`, unless it is malformed or has an instruction whose operands are not known.
    pub fn new(code: &[u8]) -> Option<Self> {
        let words = Vec::from_iter(code.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let bound = *words.get(BOUND)? as usize;
        (words[0] == MAGIC_NUMBER && (1..=words.len()).contains(&bound)).then_some(())?;
        let mut graph = Self {
            words,
            kinds: vec![Operand::Literal; HEADER_WORDS],
            instructions: Vec::new(),
            owned: vec![Vec::new(); bound],
            definitions: vec![None; bound],
            entry_points: Vec::new(),
        };
        let (mut function, mut kernels, mut kinds) = (None, HashMap::new(), Vec::new());
        while let Some(&first) = graph.words.get(graph.kinds.len()) {
            let op = Op::from_u32(first & 0xffff)?;
            let place = graph.kinds.len() + 1..graph.kinds.len() + (first >> 16) as usize;
            let operands = graph.words.get(place.clone())?;
            kinds.clear();
            classify(op, operands, |value| graph.integer_size(value), &mut kinds)?;
            let instruction = Instruction {
                op,
                operands,
                kinds: &kinds,
            };
            let is_in_bounds = |(word, is_id): (u32, bool)| !is_id || (1..bound).contains(&(word as usize));
            instruction.words().all(is_in_bounds).then_some(())?;

            let result = instruction.result();
            match op {
                Op::Function => function = result,
                Op::ExtInstImport if string(operands.get(1..)?)? != "OpenCL.std" => return None,
                Op::EntryPoint => {
                    let name = string(&operands[2..])?;
                    kernels.insert(name.clone(), operands[1]).is_none().then_some(())?;
                    graph.entry_points.push((name, operands[1]));
                }
                _ => {}
            }
            let owner = match op {
                Op::EntryPoint => operands[1],
                Op::ExtInstImport => MODULE,
                Op::String => kernel_of_string(operands, &kernels).unwrap_or(MODULE),
                _ => function.or(result).or(instruction.first(Operand::Id)).unwrap_or(MODULE),
            };
            function = function.filter(|_| op != Op::FunctionEnd);
            let index = u32::try_from(graph.instructions.len()).ok()?;
            if let Some(result) = result {
                graph.definitions[result as usize]
                    .replace(index)
                    .is_none()
                    .then_some(())?;
            }
            graph.owned[owner as usize].push(index);
            graph.kinds.push(Operand::Literal);
            graph.kinds.extend_from_slice(&kinds);
            graph.instructions.push(Entry {
                op,
                operands: place,
                owner,
            });
        }
        Some(graph)
    }

    /// The version of SPIR-V and the generator's number, which IGC reads.
    pub fn origin(&self) -> &[u32] {
        &self.words[..BOUND]
    }

    /// The number that all ids are below.
    pub fn bound(&self) -> usize {
        self.owned.len()
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.instructions.iter().map(|entry| self.view(entry))
    }

    pub fn owned_by(&self, id: u32) -> impl Iterator<Item = Instruction<'_>> {
        let indices = self.owned[id as usize].iter();
        indices.map(|&index| self.view(&self.instructions[index as usize]))
    }

    pub fn definition(&self, id: u32) -> Option<Instruction<'_>> {
        Some(self.view(&self.instructions[(*self.definitions.get(id as usize)?)? as usize]))
    }

    pub fn type_of(&self, value: u32) -> Option<Instruction<'_>> {
        self.definition(self.definition(value)?.first(Operand::Type)?)
    }

    /// The ids that `functions` need, in an order that depends neither on their numbers nor on the rest of the module.
    pub fn needed_by(&self, functions: impl IntoIterator<Item = u32>) -> Needed {
        let mut needed = Needed {
            ids: Vec::new(),
            ranks: HashMap::new(),
        };
        std::iter::once(MODULE).chain(functions).for_each(|id| needed.add(id));
        let mut visited = 0;
        while let Some(&id) = needed.ids.get(visited) {
            let ids = self
                .owned_by(id)
                .flat_map(Instruction::words)
                .filter(|&(_, is_id)| is_id);
            ids.for_each(|(id, _)| needed.add(id));
            visited += 1;
        }
        needed
    }

    /// The module with only the instructions that `functions` need, and with `addition`. Ids and order stay as they are.
    pub fn extract(&self, functions: impl Iterator<Item = u32>, addition: &Addition) -> Vec<u8> {
        let needed = self.needed_by(functions.chain(addition.uses.iter().copied()));
        let (mut words, mut declarations) = (self.words[..HEADER_WORDS].to_vec(), &addition.declarations[..]);
        words[BOUND] = addition.bound;
        for entry in self
            .instructions
            .iter()
            .filter(|entry| needed.ranks.contains_key(&entry.owner))
        {
            if entry.op == Op::Function {
                words.extend_from_slice(std::mem::take(&mut declarations));
            }
            words.extend_from_slice(&self.words[entry.operands.start - 1..entry.operands.end]);
            if entry.op == Op::MemoryModel {
                words.extend_from_slice(&addition.entry_points);
            }
        }
        words
            .iter()
            .chain(&addition.functions)
            .flat_map(|word| word.to_le_bytes())
            .collect()
    }

    fn view(&self, entry: &Entry) -> Instruction<'_> {
        Instruction {
            op: entry.op,
            operands: &self.words[entry.operands.clone()],
            kinds: &self.kinds[entry.operands.clone()],
        }
    }

    fn integer_size(&self, value: u32) -> Option<u64> {
        let integer = self.type_of(value).filter(|of_value| of_value.op == Op::TypeInt)?;
        Some(u64::from(*integer.operands.get(1)?).div_ceil(8))
    }
}

/// New instructions for three sections of a module.
#[derive(Default)]
pub(super) struct Addition {
    pub entry_points: Vec<u32>,
    pub declarations: Vec<u32>,
    pub functions: Vec<u32>,
    /// The module's own ids that they mention.
    pub uses: Vec<u32>,
    /// The number that all ids are below, the new ones too.
    pub bound: u32,
}

impl Addition {
    pub fn new_ids<const COUNT: usize>(&mut self) -> [u32; COUNT] {
        self.bound += COUNT as u32;
        std::array::from_fn(|index| self.bound - (COUNT - index) as u32)
    }
}

/// A set of ids in order.
pub(super) struct Needed {
    pub ids: Vec<u32>,
    /// Each id's place in `ids`.
    pub ranks: HashMap<u32, u32>,
}

impl Needed {
    fn add(&mut self, id: u32) {
        self.ranks.entry(id).or_insert_with(|| {
            self.ids.push(id);
            self.ids.len() as u32 - 1
        });
    }
}

/// The function of the kernel that the `OpString` with these `operands` describes.
fn kernel_of_string(operands: &[u32], kernels: &HashMap<String, u32>) -> Option<u32> {
    let text = string(operands.get(1..)?)?;
    let (name, _) = KERNEL_STRINGS
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))?
        .split_once('.')?;
    kernels.get(name).copied()
}

fn string(words: &[u32]) -> Option<String> {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8(bytes.take_while(|&byte| byte != 0).collect()).ok()
}
