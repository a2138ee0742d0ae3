//! A decoder for Intel GPU machine code.
//!
//! Each generation's encoding is data, in the `encoding` module. One decoder reads that data and gives an [`Instruction`] that
//! no longer depends on the generation. Scheduling hints (software scoreboard, dependency control) are left out.

mod decode;
mod encoding;
mod instruction;
mod operand;
mod syntax;

pub use decode::{DecodeError, decode};
pub use instruction::{
    Alu, AluOp, Branch, BranchOp, Condition, Descriptor, Dpas, Factor, Flag, Instruction, MathFunction, Operation,
    Predicate, Reduction, Send, Target,
};
pub use operand::{Destination, Location, REGISTER_SIZE, Region, Register, Source, SourceKind, Type};

/// An instruction set, named after the first GPU generation that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    /// Skylake to Comet Lake, Apollo Lake and Gemini Lake.
    Gen9,
    /// Ice Lake, Elkhart Lake and Jasper Lake.
    Gen11,
    /// Tiger Lake, Rocket Lake, Alder Lake and Raptor Lake.
    Gen12Lp,
    /// Arc, Meteor Lake and Arrow Lake.
    XeHpg,
}
