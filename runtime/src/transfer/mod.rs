//! Reads, writes, copies and fills.
//!
//! The CPU does most of what involves the application's memory, and small transfers on an idle queue. The built-in
//! kernels do the rest, so that the caller does not wait and later commands are not held behind it. For a large box
//! they borrow the application's pages.
//!
//! Between the application's memory and hidden memory the two share the work, and hand the bytes over in plain memory.
//! A large range goes by the ferry.

mod command;
mod copy;
mod fill;
mod rect;

use std::sync::Arc;

pub use command::{Side, Transfer};
pub use copy::Copy;
pub use fill::Fill;
use niobe_hw::{Memory, Space};
pub use rect::{Boxed, Rect, RectCopy};

use crate::queue::Venue;
use crate::{Context, Result, Span};

/// Up to this many bytes, the CPU is done sooner than a batch could be submitted.
const SMALL: usize = 16 << 10;

/// Up to this many bytes, a write to a busy queue goes through a copy that the GPU takes on, so that the commands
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
    #[inline]
    pub fn new(memory: Arc<Memory>, offset: usize, size: usize) -> Self {
        Self { memory, offset, size }
    }

    /// The CPU's view of it.
    #[inline]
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
    /// Counts it against the context's backlog if, as the source of a write, it may be staged.
    #[inline]
    pub(crate) fn expect_staging(&self, context: &Context) {
        if let Self::Host(span) = self
            && span.len() <= STAGED
        {
            context.note_backlog(span.len());
            context.limit_backlog();
        }
    }

    /// Whether the CPU cannot touch it.
    #[inline]
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::Gpu(part) if part.memory.is_hidden())
    }

    /// What a built-in kernel is given of it.
    pub(crate) fn part(&self) -> &Part {
        let Self::Gpu(part) = self else {
            unreachable!("the GPU is never asked to reach the application's memory")
        };
        part
    }

    /// The CPU's view of it.
    #[inline]
    pub fn span(&self) -> Span<'_> {
        match self {
            Self::Gpu(part) => part.span(),
            Self::Host(span) => *span,
        }
    }
}

/// Whether a write can take a copy of `source` before its turn, which is only right if no kernel can still be writing it.
#[inline]
fn can_stage(space: &Space, source: Span<'_>) -> bool {
    source.len() <= STAGED && !space.reaches(source)
}

/// Where a transfer of `size` bytes among `parts` runs. Foreign memory may be busy with work that no queue knows of.
#[inline]
pub fn venue_on_gpu<const N: usize>(size: usize, busy: bool, parts: [&Part; N]) -> Venue {
    match size {
        0 => Venue::Nowhere,
        ..=SMALL if !busy && parts.iter().all(|part| part.memory.is_plain()) => Venue::Host,
        _ => Venue::Device,
    }
}

/// Does the CPU's `work` on `operands`.
#[inline]
pub fn on_cpu<const N: usize>(operands: [&Operand; N], work: impl FnOnce()) -> Result<()> {
    let memories = || {
        operands.into_iter().filter_map(|operand| {
            if let Operand::Gpu(part) = operand {
                Some(&part.memory)
            } else {
                None
            }
        })
    };
    memories().try_for_each(|memory| memory.begin_cpu_access())?;
    work();
    Ok(memories().try_for_each(|memory| memory.end_cpu_access())?)
}
