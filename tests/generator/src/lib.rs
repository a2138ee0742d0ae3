//! Random kernels without undefined behaviour, and the results that they must give.
//!
//! A [`Program`] is generated from a seed as a syntax tree. An interpreter runs the tree, which gives the expected
//! results with no compiler involved, and the tree is then printed as OpenCL C. [`instructions`] does the like for each
//! arithmetic instruction of SPIR-V. Either way the outcome is a [`Trial`], which any driver can run.
//!
//! Undefined behaviour is kept out in two ways. Where the interpreter sees an operation overflow, divide by zero or
//! leave an array, it marks the node, which is then printed with a guard. So every other node keeps the plain form that
//! optimisers look for. Anything else that is undefined, or that a compiler may round, discards the kernel.

mod expression;
mod float;
mod generate;
mod idioms;
mod instructions;
mod interpret;
mod kernel;
mod operations;
mod pattern;
mod program;
mod reduce;
mod source;
mod trial;
mod types;

pub use instructions::{Instruction, instructions};
pub use program::Program;
pub use reduce::reduce;
pub use trial::{Argument, Code, Expected, Launch, Trial};

/// OpenCL does not say what the kernel computes.
#[derive(Debug)]
struct Undefined;
