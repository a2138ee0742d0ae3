//! Basic blocks: runs of instructions that a gang executes without a decision in between.

use std::sync::OnceLock;

use niobe_isa::{Alu, AluOp, Instruction, Location, Operation, Register, Source};

use super::Function;
use super::branch::Transfer;
use crate::Cause;
use crate::arithmetic::FloatMode;
use crate::lower::{Lowering, begins_product, have_same_factors};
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
    /// While the block is lowered, whether a `mul` has been left to the next `mach`.
    owes_product: bool,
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
            owes_product: false,
            mode,
            other_mode: OnceLock::new(),
        };
        loop {
            block.last = block.end;
            let exit = function
                .instruction(block.last)
                .and_then(|instruction| block.add(&instruction, function));
            block.exit = exit.unwrap_or_else(Exit::Fail);
            if !matches!(block.exit, Exit::FallThrough) || function.starts_block(block.end) {
                return block;
            }
        }
    }

    fn add(&mut self, instruction: &Instruction, function: &Function) -> Result<Exit, Cause> {
        self.end = self.last.wrapping_add(instruction.length.into());
        self.instructions += 1;
        let mut lowering = Lowering::new(&mut self.steps, function.strategy, self.mode, self.last, instruction);
        Ok(match &instruction.operation {
            Operation::Alu(alu) if is_completed_by_mach(alu, instruction.lanes, function, self.end) => {
                self.owes_product = true;
                Exit::FallThrough
            }
            Operation::Alu(alu) => {
                if let Location::Direct {
                    register: Register::General(number),
                    ..
                } = alu.destination.location
                    && usize::from(number) >= function.registers
                {
                    return Err(Cause::Invalid(format!(
                        "a thread has only {} registers",
                        function.registers
                    )));
                }
                lowering.is_whole_product = alu.op == AluOp::Mach && std::mem::take(&mut self.owes_product);
                lowering.alu(alu)?;
                if sets_mode(alu) {
                    Exit::ModeChange
                } else {
                    Exit::FallThrough
                }
            }
            Operation::Dpas(dpas) => {
                lowering.dpas(dpas)?;
                Exit::FallThrough
            }
            Operation::Send(send) => {
                lowering.send(function.isa, send)?;
                self.messages += 1;
                if send.end_of_thread {
                    Exit::End
                } else {
                    Exit::FallThrough
                }
            }
            Operation::Branch(branch) => Exit::Branch(Transfer::new(self.last, instruction, branch)?),
            Operation::WaitForBarrier => Exit::Barrier,
            Operation::Nop => Exit::FallThrough,
        })
    }
}

fn sets_mode(alu: &Alu) -> bool {
    matches!(
        alu.destination.location,
        Location::Direct {
            register: Register::Control,
            ..
        }
    )
}

/// Whether an instruction is a `mul` that need not run, because a `mach` from `ip` on, in the same block, can compute
/// their whole product.
fn is_completed_by_mach(alu: &Alu, lanes: u8, function: &Function, mut ip: u32) -> bool {
    /// The compiler schedules the two close together.
    const FURTHEST: usize = 16;
    if !begins_product(alu) || alu.condition.is_some() {
        return false;
    }
    for _ in 0..FURTHEST {
        let Some(instruction) = function.instruction(ip).ok().filter(|_| !function.starts_block(ip)) else {
            break;
        };
        match &instruction.operation {
            Operation::Alu(next) if next.op == AluOp::Mac || next.sources.iter().any(Source::is_accumulator) => break,
            Operation::Alu(next) if next.op == AluOp::Mach => return have_same_factors(alu, next, lanes),
            Operation::Alu(next) if next.writes_accumulator || next.destination.location.is_accumulator() => break,
            Operation::Alu(next) if sets_mode(next) => break,
            Operation::Branch(_) | Operation::WaitForBarrier => break,
            _ => ip = ip.wrapping_add(instruction.length.into()),
        }
    }
    false
}
