//! A decoded instruction, the same for every generation.

use crate::{Destination, Location, Register, Source, Type};

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The bytes of its encoding: 8 if compacted, else 16.
    pub length: u8,
    /// How many lanes it works on.
    pub lanes: u8,
    /// The bit of the execution mask and the flag that belongs to its first lane.
    pub first_channel: u8,
    /// Whether it ignores the execution mask.
    pub no_mask: bool,
    /// The flag that the predicate reads and the condition writes.
    pub flag: Flag,
    /// Which lanes the flag enables.
    pub predicate: Option<Predicate>,
    /// What it does.
    pub operation: Operation,
}

/// One half of a flag register: 0 to 3 for `f0.0`, `f0.1`, `f1.0` and `f1.1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(pub u8);

/// How a flag enables lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    /// How flag bits are combined.
    pub reduction: Reduction,
    /// Whether the outcome is inverted.
    pub inverted: bool,
}

/// How a predicate combines flag bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Each lane has its own bit.
    None,
    /// Each aligned group of this many lanes is enabled if any of its bits is set.
    Any(u8),
    /// Each aligned group of this many lanes is enabled if all of its bits are set.
    All(u8),
    /// A lane is enabled if its bit is set in `f0` or in `f1`.
    EitherFlag,
    /// A lane is enabled if its bit is set in both `f0` and `f1`.
    BothFlags,
}

/// The kinds of instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Computes a value in each lane.
    Alu(Alu),
    /// Adds a product of matrices to a third.
    Dpas(Dpas),
    /// Sends a message to a shared function.
    Send(Send),
    /// Changes which instruction or which lanes run next.
    Branch(Branch),
    /// Waits until the barrier that the thread has signalled opens.
    WaitForBarrier,
    /// Does nothing, or only waits for earlier instructions.
    Nop,
}

/// An arithmetic, logic or move instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alu {
    /// What it computes.
    pub op: AluOp,
    /// The comparison that it makes.
    pub condition: Option<Condition>,
    /// Whether the result is clamped: to the destination's range, or to 0..=1 for floats.
    pub saturate: bool,
    /// Whether it also writes the accumulator.
    pub writes_accumulator: bool,
    /// Where the result goes.
    pub destination: Destination,
    /// As many operands as [`AluOp::arity`] says.
    pub sources: Vec<Source>,
}

/// What an [`Alu`] instruction computes, named by its mnemonic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(
    missing_docs,
    reason = "the mnemonics are Intel's, and the execution units give their meanings"
)]
pub enum AluOp {
    Add,
    Add3,
    Addc,
    And,
    Asr,
    Avg,
    Bfe,
    Bfi1,
    Bfi2,
    /// A function of three bits. Its truth table is indexed by them, with the first source's as the lowest.
    Bfn(u8),
    Bfrev,
    Cbit,
    Cmp,
    Cmpn,
    Csel,
    Dp4a,
    Fbh,
    Fbl,
    Frc,
    Lrp,
    Lzd,
    Mac,
    Mach,
    Mad,
    Madm,
    Math(MathFunction),
    Mov,
    Movi,
    Mul,
    Not,
    Or,
    Rndd,
    Rnde,
    Rndu,
    Rndz,
    Rol,
    Ror,
    Sel,
    Shl,
    Shr,
    Smov,
    Subb,
    Xor,
}

impl AluOp {
    /// How many sources it has.
    pub const fn arity(self) -> usize {
        use AluOp::*;
        use MathFunction::*;
        match self {
            Bfrev | Cbit | Fbh | Fbl | Frc | Lzd | Mov | Movi | Not | Rndd | Rnde | Rndu | Rndz => 1,
            Math(Inv | Log | Exp | Sqt | Rsqt | Sin | Cos | Rsqtm) => 1,
            Add3 | Bfe | Bfi2 | Bfn(_) | Csel | Dp4a | Lrp | Mad | Madm => 3,
            _ => 2,
        }
    }

    /// Whether a negated source has its bits inverted.
    pub const fn is_logic(self) -> bool {
        matches!(self, Self::And | Self::Not | Self::Or | Self::Xor)
    }

    /// Whether it is a step of an IEEE division or square root, whose operands carry extra exponent bits.
    pub const fn is_macro(self) -> bool {
        matches!(self, Self::Madm | Self::Math(MathFunction::Invm | MathFunction::Rsqtm))
    }
}

/// The functions of the `math` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MathFunction {
    /// The reciprocal.
    Inv,
    /// The base-2 logarithm.
    Log,
    /// Two to the power of the source.
    Exp,
    /// The square root.
    Sqt,
    /// The reciprocal of the square root.
    Rsqt,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// Floating-point division.
    Fdiv,
    /// The first source to the power of the second.
    Pow,
    /// The integer quotient.
    Iqot,
    /// The integer remainder.
    Irem,
    /// The first step of an IEEE division.
    Invm,
    /// The first step of an IEEE square root.
    Rsqtm,
}

/// A comparison: of two sources in `cmp` and `sel`, else of one value with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Equal.
    Eq,
    /// Not equal, or unordered.
    Ne,
    /// Greater.
    Gt,
    /// Greater or equal.
    Ge,
    /// Less.
    Lt,
    /// Less or equal.
    Le,
    /// The result overflowed.
    Ov,
    /// Unordered.
    Un,
}

/// A `dpas` or `dpasw` instruction. Each lane computes one column of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpas {
    /// Whether two threads each hold half of the left factor, as for `dpasw`.
    pub shared: bool,
    /// The dot products that are summed for each element.
    pub depth: u8,
    /// The rows of the result.
    pub rows: u8,
    /// Where the result goes, row after row, and its type.
    pub destination: (Location, Type),
    /// What the product is added to, and its type. The null register stands for zeros.
    pub addend: (Location, Type),
    /// The right factor, with a column packed into each lane's doublewords.
    pub right: Factor,
    /// The left factor, row after row.
    pub left: Factor,
}

/// A matrix that a [`Dpas`] multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    /// Where it starts.
    pub location: Location,
    /// The type of its elements. Narrower integers have the type of a byte.
    pub ty: Type,
    /// The bits in each element.
    pub bits: u8,
}

/// A `send` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Send {
    /// The id of the shared function that gets the message.
    pub function: u8,
    /// The first register of the response.
    pub response: Register,
    /// The first registers of the two parts of the payload.
    pub payload: [Register; 2],
    /// The message descriptor.
    pub descriptor: Descriptor,
    /// The extended descriptor, without the function and end-of-thread bits.
    pub extended: Descriptor,
    /// The registers in the second part of the payload, if the extended descriptor is all a surface state's offset.
    pub second_length: Option<u8>,
    /// Whether the thread ends.
    pub end_of_thread: bool,
}

/// Where a [`Send`] gets a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// From the instruction.
    Immediate(u32),
    /// From this doubleword of `a0`.
    Address(u8),
}

/// A control-flow instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// Its kind.
    pub op: BranchOp,
    /// Where a jump or call goes, or where the thread goes when no lane is left (JIP).
    pub jump: Target,
    /// Where the lanes that leave come back, in bytes from this instruction (UIP). Zero if the kind has none.
    pub reconverge: i32,
    /// The branch control bit, which marks a backward `goto`.
    pub control: bool,
    /// Whether the lanes that branch are those whose predicate is false, as for a forward `goto` on Gen9.
    pub on_false: bool,
    /// Where a call saves its return address and mask.
    pub link: Option<Location>,
}

/// Where a [`Branch`] goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// This many bytes from the instruction, or from the instruction base for `calla`.
    Immediate(i32),
    /// As far as a register says, plus `bias` bytes. For `ret` the register holds what the call saved.
    Register {
        /// The doubleword that holds the distance.
        location: Location,
        /// The instruction's length where the distance counts from the next instruction, else zero.
        bias: u8,
    },
}

/// The kinds of [`Branch`], named by their mnemonics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(
    missing_docs,
    reason = "the mnemonics are Intel's, and the execution units give their meanings"
)]
pub enum BranchOp {
    Break,
    Call,
    Calla,
    Cont,
    Else,
    Endif,
    Goto,
    If,
    Jmpi,
    Join,
    Ret,
    While,
}

impl BranchOp {
    /// Whether it has a [`Branch::reconverge`] distance.
    pub const fn reconverges(self) -> bool {
        matches!(self, Self::Break | Self::Cont | Self::Else | Self::Goto | Self::If)
    }
}
