//! Kernel code: found in GPU memory, decoded once, and kept between launches.
//!
//! Hardware is never told a kernel's length, so the code at an entry point is followed as far as its branches reach.
//! A [`Function`] keeps a copy of those bytes, and is only reused by a launch in whose memory they are the same.

mod block;
mod branch;

use std::sync::{Arc, OnceLock};

use niobe_isa::{BranchOp, Instruction, Isa, Operation, Target};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use block::{Block, Exit};

use crate::arithmetic::FloatMode;
use crate::lower::Strategy;
use crate::memory::{Port, Window};
use crate::{Cause, Launch, Path};

/// Instructions are aligned to the length of a compacted one.
const ALIGNMENT: usize = 8;
const LONGEST_INSTRUCTION: usize = 16;
/// The cache starts afresh when it holds this much machine code. Lowered code is some twenty times larger.
const CACHE_LIMIT: usize = 4 << 20;

/// The code that one entry point reaches without a call.
pub struct Function {
    isa: Isa,
    /// The general registers of the threads that run it.
    registers: usize,
    strategy: Strategy,
    /// The entry point, in bytes from the instruction base.
    start: u32,
    bytes: Vec<u8>,
    /// For each aligned position, whether a branch leads there.
    targets: Vec<bool>,
    /// For each aligned position, the block that starts there. It is lowered when a thread first arrives.
    blocks: Vec<OnceLock<Box<Block>>>,
}

impl Function {
    fn scan(launch: &Launch, strategy: Strategy, start: u32, memory: Window) -> Self {
        let (isa, registers) = (launch.isa, launch.registers());
        let (mut bytes, mut distances, mut furthest) = (Vec::new(), Vec::new(), 0);
        loop {
            let position = bytes.len() as i64;
            let mut word = [0; LONGEST_INSTRUCTION];
            let word = &mut word[..memory.part(position as u64, LONGEST_INSTRUCTION as u64).size() as usize];
            memory.read_bytes(position as u64, word);
            let Ok(instruction) = niobe_isa::decode(isa, word) else {
                bytes.extend_from_slice(word);
                break;
            };
            bytes.extend_from_slice(&word[..instruction.length.into()]);
            for distance in branch_distances(&instruction) {
                distances.push(position + distance);
                furthest = furthest.max(position + distance);
            }
            if position >= furthest && leaves(&instruction) {
                break;
            }
        }
        let positions = bytes.len().div_ceil(ALIGNMENT).max(1);
        let mut targets = vec![false; positions];
        for distance in distances
            .into_iter()
            .filter(|distance| (0..bytes.len() as i64).contains(distance))
        {
            targets[distance as usize / ALIGNMENT] = true;
        }
        Self {
            isa,
            registers,
            strategy,
            start,
            bytes,
            targets,
            blocks: (0..positions).map(|_| OnceLock::new()).collect(),
        }
    }

    fn is_in(&self, memory: Window) -> bool {
        const CHUNK: usize = 1024;
        let mut buffer = [0; CHUNK];
        self.bytes
            .chunks(CHUNK)
            .zip((0..).step_by(CHUNK))
            .all(|(expected, offset)| {
                let found = &mut buffer[..expected.len()];
                memory.read_bytes(offset, found).is_some() && found == expected
            })
    }

    #[inline(always)]
    fn position(&self, ip: u32) -> usize {
        ip.wrapping_sub(self.start) as usize / ALIGNMENT
    }

    fn starts_block(&self, ip: u32) -> bool {
        self.targets.get(self.position(ip)).is_none_or(|&is_target| is_target)
    }

    fn instruction(&self, ip: u32) -> Result<Instruction, Cause> {
        let bytes = self.bytes.get(self.position(ip) * ALIGNMENT..).unwrap_or_default();
        niobe_isa::decode(self.isa, bytes).map_err(|error| Cause::NotModelled(error.to_string()))
    }

    /// The block at `ip`, if that is in this function.
    #[inline(always)]
    pub fn block(&self, ip: u32, mode: FloatMode) -> Option<&Block> {
        let mut cell = self
            .blocks
            .get(self.position(ip))
            .filter(|_| ip.is_multiple_of(ALIGNMENT as u32))?;
        loop {
            let block = cell.get_or_init(|| Box::new(Block::lower(self, ip, mode)));
            if block.mode == mode {
                return Some(block);
            }
            cell = &block.other_mode;
        }
    }
}

/// How far an instruction can send a thread within its function.
fn branch_distances(instruction: &Instruction) -> impl Iterator<Item = i64> {
    let distances = match instruction.operation {
        Operation::Branch(branch) if !matches!(branch.op, BranchOp::Call | BranchOp::Calla) => {
            let jump = if let Target::Immediate(distance) = branch.jump {
                Some(distance)
            } else {
                None
            };
            [jump, branch.op.reconverges().then_some(branch.reconverge)]
        }
        _ => [None; 2],
    };
    distances.into_iter().flatten().map(i64::from)
}

/// Whether no thread goes from an instruction to the next.
fn leaves(instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::Send(send) => send.end_of_thread,
        Operation::Branch(branch) => {
            matches!(branch.op, BranchOp::Ret | BranchOp::Jmpi) && instruction.predicate.is_none()
        }
        _ => false,
    }
}

/// The functions of earlier launches.
#[derive(Default)]
pub struct Cache {
    strategy: Strategy,
    functions: Mutex<Functions>,
}

#[derive(Default)]
struct Functions {
    /// By instruction set, register count, instruction base and entry point.
    by_entry: FxHashMap<(Isa, usize, u64, u32), Arc<Function>>,
    bytes_added: usize,
}

impl Cache {
    fn function(&self, port: &Port, ip: u32) -> Result<Arc<Function>, Cause> {
        if !ip.is_multiple_of(ALIGNMENT as u32) {
            return Err(Cause::Invalid("a branch leads to an unaligned address".into()));
        }
        let launch = port.launch;
        let key = (launch.isa, launch.registers(), launch.bases.instruction, ip);
        let address = launch.bases.instruction + u64::from(ip);
        let memory = port.memory.starting_at(address, ALIGNMENT as u64, false)?;
        let mut functions = self.functions.lock();
        let function = match functions.by_entry.get(&key).filter(|function| function.is_in(memory)) {
            Some(function) => Arc::clone(function),
            None => {
                if functions.bytes_added > CACHE_LIMIT {
                    *functions = Functions::default();
                }
                let function = Arc::new(Function::scan(launch, self.strategy, ip, memory));
                functions.bytes_added += function.bytes.len();
                functions.by_entry.insert(key, Arc::clone(&function));
                function
            }
        };
        port.record(Path::Instruction, address, function.bytes.len() as u64);
        Ok(function)
    }
}

/// The functions that one host thread has checked against memory in this launch.
pub struct Code<'a> {
    cache: &'a Cache,
    functions: Vec<Arc<Function>>,
}

impl<'a> Code<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        Self {
            cache,
            functions: Vec::new(),
        }
    }

    fn position(&self, ip: u32) -> Option<usize> {
        let aligned = ip.is_multiple_of(ALIGNMENT as u32);
        self.functions
            .iter()
            .position(|function| aligned && function.position(ip) < function.blocks.len())
    }

    /// The function that has a block at `ip`.
    pub fn function(&mut self, port: &Port, ip: u32) -> Result<&Function, Cause> {
        let position = match self.position(ip) {
            Some(position) => position,
            None => {
                self.functions.push(self.cache.function(port, ip)?);
                self.functions.len() - 1
            }
        };
        Ok(&self.functions[position])
    }

    /// The instruction at `ip` in assembly syntax, if it can be decoded.
    pub fn disassemble(&self, ip: u32) -> Option<String> {
        Some(self.functions[self.position(ip)?].instruction(ip).ok()?.to_string())
    }
}
