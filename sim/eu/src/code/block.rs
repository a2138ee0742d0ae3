//! Basic blocks: runs of instructions that a gang executes without a decision in between.

use std::sync::OnceLock;

use niobe_isa::{Alu, AluOp, Instruction, Location, Operation, Register, Source};

use super::Function;
use super::branch::Transfer;
use crate::Cause;
use crate::arithmetic::FloatMode;
use crate::lower::Lowering;
use crate::step::Step;

/// What happens after a block's steps.
pub enum Exit {
    /// The threads go on to the next block.
    FallThrough,
    /// They go on to the next block, each in whatever floating-point mode it now has.
    ModeChange,
    Branch(Transfer),
    /// They wait at a barrier.
    Barrier,
    /// They end.
    End,
    /// The last instruction cannot be executed.
    Fail(Cause),
}

/// A basic block, lowered for one floating-point mode.
pub struct Block {
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// The address of the last instruction.
    pub last: u32,
    /// The address after it.
    pub end: u32,
    pub instructions: u64,
    pub messages: u64,
    pub(super) mode: FloatMode,
    /// The same instructions in another mode.
    pub(super) other_mode: OnceLock<Box<Block>>,
}

impl Block {
    pub(super) fn lower(function: &Function, start: u32, mode: FloatMode) -> Self {
        let mut block = Self {
            steps: Vec::new(),
            exit: Exit::FallThrough,
            last: start,
            end: start,
            instructions: 0,
            messages: 0,
            mode,
            other_mode: OnceLock::new(),
        };
        loop {
            block.last = block.end;
            let exit = function.instruction(block.last).and_then(|instruction| block.add(&instruction, function));
            block.exit = exit.unwrap_or_else(Exit::Fail);
            if !matches!(block.exit, Exit::FallThrough) || function.starts_block(block.end) {
                return block;
            }
        }
    }

    fn add(&mut self, instruction: &Instruction, function: &Function) -> Result<Exit, Cause> {
        self.end = self.last.wrapping_add(instruction.length.into());
        self.instructions += 1;
        let lowering = Lowering::new(&mut self.steps, function.strategy, self.mode, self.last, instruction);
        Ok(match &instruction.operation {
            Operation::Alu(alu) if is_completed_by_mach(alu, function.instructions_from(self.end)) => Exit::FallThrough,
            Operation::Alu(alu) => {
                if let Location::Direct { register: Register::General(number), .. } = alu.destination.location
                    && usize::from(number) >= function.registers
                {
                    return Err(Cause::Invalid(format!("a thread has only {} registers", function.registers)));
                }
                lowering.alu(alu)?;
                let sets_mode =
                    matches!(alu.destination.location, Location::Direct { register: Register::Control, .. });
                if sets_mode { Exit::ModeChange } else { Exit::FallThrough }
            }
            Operation::Dpas(dpas) => {
                lowering.dpas(dpas)?;
                Exit::FallThrough
            }
            Operation::Send(send) => {
                lowering.send(function.isa, send)?;
                self.messages += 1;
                if send.end_of_thread { Exit::End } else { Exit::FallThrough }
            }
            Operation::Branch(branch) => Exit::Branch(Transfer::new(self.last, instruction, branch)?),
            Operation::WaitForBarrier => Exit::Barrier,
            Operation::Nop => Exit::FallThrough,
        })
    }
}

/// Whether an instruction is the `mul` that begins a wide product. Its `mach` computes the whole product again, so it
/// need not run.
fn is_completed_by_mach(alu: &Alu, following: impl Iterator<Item = Instruction>) -> bool {
    /// The compiler schedules the two close together.
    const FURTHEST: usize = 16;
    if alu.op != AluOp::Mul || !alu.destination.location.is_accumulator() || alu.condition.is_some() {
        return false;
    }
    for instruction in following.take(FURTHEST) {
        match instruction.operation {
            Operation::Alu(next) if next.op == AluOp::Mac || next.sources.iter().any(Source::is_accumulator) => break,
            Operation::Alu(next) if next.op == AluOp::Mach => return true,
            Operation::Alu(next) if next.writes_accumulator || next.destination.location.is_accumulator() => break,
            Operation::Branch(_) => break,
            _ => {}
        }
    }
    false
}
