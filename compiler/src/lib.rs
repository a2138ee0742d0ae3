//! Intel's compiler in a helper process, its output format and the compile cache.
//!
//! A [`Compiler`] turns OpenCL C or SPIR-V into a [`Built`] program, whose [`Binary`] is what applications save and
//! load. An executable holds [`Module`]s: machine code, data, and a description of each [`kernel`].
//!
//! IGC exits, aborts or hangs on some input and clashes with other copies of LLVM, so it is never loaded into the
//! application: see [`helper`]. Its output is translated there, once, so that loading a cached program needs neither
//! a process nor a YAML parser.

mod binary;
mod built;
mod cache;
mod compiler;
mod dependencies;
mod dump;
mod elf;
mod error;
mod generation;
pub mod helper;
mod igc;
mod job;
pub mod kernel;
mod language;
mod module;
mod ocloc;
mod options;
mod preprocessor;
mod settings;
mod spirv;
mod split;
mod steps;
mod target;
mod zebin;

pub use binary::{Binary, BinaryKind};
pub use built::Built;
pub use cache::user_directory;
pub use compiler::{Compiler, Input, build_embedded};
pub use error::{BuildError, BuildErrorKind, InvalidBinary};
pub use igc::Installation;
pub use job::Header;
pub use language::{Extension, Language, SPIRV_VERSIONS, Version};
pub use module::{KernelCode, KernelNames, Module, Placement, Segment};
pub use options::BufferAccess;
pub use spirv::{SpecializationError, Spirv};
pub use target::{Family, Product, Target, Topology};

/// Whether a compiler for `family` is installed. This looks for files and loads nothing.
pub fn is_available(family: Family) -> bool {
    Installation::find(family).is_ok()
}

fn debug(message: impl std::fmt::Display) {
    if niobe_debug_flags::PrintDebugMessages.get() {
        niobe_debug_flags::report!("{message}");
    }
}
