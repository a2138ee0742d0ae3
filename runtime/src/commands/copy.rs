//! A copy between two ranges of memory.

use std::sync::Arc;

use niobe_hw::{AddressSpace, Encoder};
use opencl_sys::CL_MEM_COPY_OVERLAP;

use super::{Side, Transfer};
use crate::builtin::Builtins;
use crate::memory::{Operand, Part};
use crate::{Mem, Queue, Result};

/// A copy between two ranges of one size.
pub type Copy = Transfer<Operand>;

impl Copy {
    /// A copy on `queue`. The ranges must not overlap.
    pub fn new(queue: &Queue, source: Operand, target: Operand) -> Result<Self> {
        let (from, to) = (source.span(), target.span());
        ensure!(
            from.address().abs_diff(to.address()) >= from.len(),
            CL_MEM_COPY_OVERLAP,
            "the source and the target overlap"
        );
        Self::unchecked(queue, source, target)
    }
}

impl Side for Operand {
    const IS_WHOLE: bool = true;

    fn operand(&self) -> &Operand {
        self
    }

    fn operand_mut(&mut self) -> &mut Operand {
        self
    }

    fn cost(&self) -> usize {
        self.span().len()
    }

    /// It is aligned alike, so that the fastest kernel can copy between the two.
    fn staging(&self, space: &Arc<AddressSpace>) -> Result<Self> {
        let (offset, size) = (self.span().address() % Mem::ALIGNMENT, self.span().len());
        Ok(Self::Gpu(Part::new(space.allocate(offset + size)?, offset, size)))
    }

    fn encode_copy(&self, target: &Self, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        builtins.copy(encoder, self.part(), target.part())
    }

    fn copy_from(&self, source: &Self) {
        self.span().copy_from(source.span());
    }

    fn refresh_from(&self, source: &Self) {
        self.span().refresh_from(source.span());
    }
}
