//! Ranges of memory as the operands of transfers.

use std::sync::Arc;

use niobe_hw::Memory;

use crate::Span;

/// Up to this many bytes, a write to a busy queue goes through a staging copy, so that the commands
/// after it need not be held. Beyond it, pinning the application's pages is taken to cost less than a copy.
pub(crate) const STAGED: usize = 1 << 20;

/// A range of GPU memory.
#[derive(Clone)]
pub struct Part {
    /// What it is a part of.
    pub memory: Arc<Memory>,
    /// Where it starts there.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

impl Part {
    /// The `size` bytes of `memory` from `offset` on.
    pub fn new(memory: Arc<Memory>, offset: usize, size: usize) -> Self {
        Self { memory, offset, size }
    }

    /// All of `memory`.
    pub fn whole(memory: Arc<Memory>) -> Self {
        let size = memory.size();
        Self::new(memory, 0, size)
    }

    /// The CPU's view of it.
    pub fn span(&self) -> Span<'_> {
        self.memory.span().slice(self.offset, self.size)
    }

    /// Its GPU address.
    pub fn address(&self) -> u64 {
        self.memory.address() + self.offset as u64
    }
}

/// One side of a transfer.
#[derive(Clone)]
pub enum Operand {
    /// Memory that the GPU can reach.
    Gpu(Part),
    /// The application's own memory, which it keeps valid until the command has ended.
    Host(Span<'static>),
}

impl Operand {
    /// Whether the CPU cannot touch it.
    pub fn is_device_local(&self) -> bool {
        matches!(self, Self::Gpu(part) if part.memory.is_device_local())
    }

    /// What a built-in kernel is given of it.
    pub(crate) fn part(&self) -> &Part {
        let Self::Gpu(part) = self else {
            unreachable!("the GPU is never asked to reach the application's memory")
        };
        part
    }

    /// The CPU's view of it.
    pub fn span(&self) -> Span<'_> {
        match self {
            Self::Gpu(part) => part.span(),
            Self::Host(span) => *span,
        }
    }
}
