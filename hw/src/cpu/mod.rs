//! The process's own view of memory.

mod mapping;
mod span;

pub(crate) use mapping::{Mapping, physical_memory};
pub use span::Span;

/// The unit in which memory is mapped.
pub const PAGE: usize = 4096;

/// The unit in which the GPU writes memory back. It would overwrite the CPU's part of a line that they shared.
pub const CACHE_LINE: usize = 64;
