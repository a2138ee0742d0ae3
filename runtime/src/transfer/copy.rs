//! A copy between two ranges of memory.

use niobe_hw::Encoder;
use opencl_sys::CL_MEM_COPY_OVERLAP;

use super::{Operand, Part, can_stage, on_cpu, venue_on_gpu};
use crate::builtin::Builtins;
use crate::queue::{Command, Venue};
use crate::{Queue, Result};

/// A copy between two ranges of one size.
pub struct Copy {
    source: Operand,
    target: Operand,
    builtins: Builtins,
}

impl Copy {
    /// A copy on `queue`. The ranges must not overlap.
    #[inline]
    pub fn new(queue: &Queue, source: Operand, target: Operand) -> Result<Self> {
        let (from, to) = (source.span(), target.span());
        ensure!(
            from.address().abs_diff(to.address()) >= from.len(),
            CL_MEM_COPY_OVERLAP,
            "the source and the target overlap"
        );
        Self::allowing_overlap(queue, source, target)
    }

    /// A read or a write, whose host side may be the very memory that the object uses.
    #[inline]
    pub fn allowing_overlap(queue: &Queue, source: Operand, target: Operand) -> Result<Self> {
        source.expect_staging(queue.context());
        Ok(Self { source, target, builtins: Builtins::of(queue)? })
    }
}

impl Command for Copy {
    #[inline]
    fn venue(&self, busy: bool) -> Venue {
        match (&self.source, &self.target) {
            (source, target) if source.span().address() == target.span().address() => Venue::Nowhere,
            (Operand::Gpu(source), Operand::Gpu(target)) => venue_on_gpu(source.size, busy, [source, target]),
            (Operand::Host(source), Operand::Gpu(_)) if busy && can_stage(self.builtins.space(), *source) => {
                Venue::Device
            }
            _ => Venue::Host,
        }
    }

    fn is_recordable(&self) -> bool {
        matches!((&self.source, &self.target), (Operand::Gpu(_), Operand::Gpu(_)))
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        match (&self.source, &self.target) {
            _ if self.source.span().address() == self.target.span().address() => Ok(()),
            (Operand::Gpu(source), Operand::Gpu(target)) => self.builtins.copy(encoder, source, target),
            (Operand::Host(source), Operand::Gpu(target)) => {
                // At the target's alignment, the fastest kernel can do the copy.
                let offset = target.address() as usize % niobe_hw::CACHE_LINE;
                let staged = Part::new(encoder.space().allocate(offset + source.len())?, offset, source.len());
                staged.span().copy_from(*source);
                self.builtins.copy(encoder, &staged, target)
            }
            (_, Operand::Host(_)) => unreachable!("the GPU is never asked to write the application's memory"),
        }
    }

    #[inline]
    fn run(&self) -> Result<()> {
        on_cpu([&self.source, &self.target], || self.target.span().copy_from(self.source.span()))
    }
}
