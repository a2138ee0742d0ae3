//! Keeps SVM in VRAM in step with its shadow pages around a transfer.
//!
//! The application may pass a mapped pointer to any transfer, and any part of the range may be mapped. Transfers always
//! use the VRAM. So the parts that are mapped for writing go there first, and the mapped parts of a target come back after.

use std::ops::Range;
use std::sync::Arc;

use niobe_hw::Encoder;

use crate::builtin::Builtins;
use crate::memory::{Maps, Operand, Part, shared};
use crate::{Context, Result};

/// The maps of the allocation that an operand lies in, if that is in VRAM.
#[derive(Default)]
pub struct Shadow(Option<Arc<Maps>>);

impl Shadow {
    pub fn of(context: &Context, operand: &Operand) -> Self {
        let find = || shared::maps_at(context, operand.span().address());
        Self(operand.is_device_local().then(find).flatten())
    }

    /// Whether the operand can be mapped at all.
    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    /// Whether some of `operand` is mapped now.
    pub fn is_mapped(&self, operand: &Operand) -> bool {
        self.0
            .as_ref()
            .is_some_and(|maps| !maps.mapped_within(operand.span(), false).is_empty())
    }

    /// Adds the copies of what the host may have written to `operand`, before the transfer.
    pub fn write_back(&self, operand: &Operand, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        for [vram, shadow] in self.mapped_parts(operand, true, builtins)? {
            builtins.copy(encoder, &shadow, &vram)?;
            encoder.barrier();
        }
        Ok(())
    }

    /// Adds the copies that show the host what the transfer has written to `operand`.
    pub fn refresh(&self, operand: &Operand, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        for [vram, shadow] in self.mapped_parts(operand, false, builtins)? {
            encoder.barrier();
            builtins.copy(encoder, &vram, &shadow)?;
        }
        Ok(())
    }

    fn mapped_parts(&self, operand: &Operand, only_for_writing: bool, builtins: &Builtins) -> Result<Vec<[Part; 2]>> {
        let Some(maps) = &self.0 else { return Ok(Vec::new()) };
        let (whole, ranges) = (operand.part(), maps.mapped_within(operand.span(), only_for_writing));
        let with_shadow = |range: Range<usize>| {
            let vram = Part::new(whole.memory.clone(), whole.offset + range.start, range.len());
            pin(builtins, &vram).map(|shadow| [vram, shadow])
        };
        ranges.into_iter().map(with_shadow).collect()
    }
}

/// The shadow pages of `vram`, as GPU memory.
pub fn pin(builtins: &Builtins, vram: &Part) -> Result<Part> {
    let pinned = builtins.space().pin_shadow(&vram.memory, vram.offset, vram.size)?;
    Ok(Part::whole(pinned))
}
