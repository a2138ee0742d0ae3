//! A copy between two boxes of bytes.

use std::sync::Arc;

use niobe_hw::{AddressSpace, Encoder};
use opencl_sys::CL_MEM_COPY_OVERLAP;

use super::{Side, Transfer};
use crate::builtin::Builtins;
use crate::memory::{Operand, Part, Rect};
use crate::{Queue, Result};

/// A box, and an operand that spans exactly that.
pub type RectOperand = (Operand, Rect);

/// A copy between two boxes of one size.
pub type RectCopy = Transfer<RectOperand>;

impl RectCopy {
    /// A copy on `queue`. Two boxes in GPU memory must not overlap.
    pub fn new(queue: &Queue, source: RectOperand, target: RectOperand) -> Result<Self> {
        if let ((Operand::Gpu(from), from_box), (Operand::Gpu(to), to_box)) = (&source, &target) {
            let overlap = from_box.overlaps(from.span().address(), *to_box, to.span().address());
            ensure!(!overlap, CL_MEM_COPY_OVERLAP, "the source and the target overlap");
        }
        Self::unchecked(queue, source, target)
    }
}

impl Side for RectOperand {
    fn operand(&self) -> &Operand {
        &self.0
    }

    fn operand_mut(&mut self) -> &mut Operand {
        &mut self.0
    }

    fn cost(&self) -> usize {
        /// A row costs the CPU at least as much as this many bytes.
        const ROW_COST: usize = 64;
        let [bytes, rows, slices] = self.1.size;
        bytes.max(ROW_COST) * rows * slices
    }

    fn staging(&self, space: &Arc<AddressSpace>) -> Result<Self> {
        let tight = Rect::new([0; 3], self.1.size, 0, 0)?;
        Ok((Operand::Gpu(Part::whole(space.allocate(tight.extent)?)), tight))
    }

    fn encode_copy(&self, target: &Self, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        builtins.copy_rect(encoder, (self.0.part(), self.1), (target.0.part(), target.1))
    }

    fn copy_from(&self, (source, from): &Self) {
        let (source, target, width) = (source.span(), self.0.span(), from.size[0]);
        for (from, to) in from.rows().zip(self.1.rows()) {
            target.slice(to, width).copy_from(source.slice(from, width));
        }
    }
}
