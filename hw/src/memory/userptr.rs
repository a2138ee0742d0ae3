//! The process's own pages, pinned for the GPUs of an address space.

use std::sync::Arc;

use super::block::Block;
use super::pinner::Pinner;
use super::pool::LARGEST_SLAB;
use super::{AddressSpace, Memory, Origin};
use crate::{Result, Span};

/// The most bytes that are worth pinning for each that is copied.
pub const SPARSEST_PINNED: usize = 4;

impl AddressSpace {
    /// The application's own memory, used in place. It must start and end on a cache line, and i915 refuses pages
    /// that are read-only or belong to a device.
    pub fn import(&self, host: Span<'static>) -> Result<Arc<Memory>> {
        let block = self.pin(Block::from_host(&self.addresses, host.pages())?)?;
        Ok(Memory::over(block.written().into(), host, Origin::Unique))
    }

    /// Like [`AddressSpace::import`], for the length of one transfer. It may start and end anywhere.
    pub fn pin_for_transfer(&self, host: Span<'static>, is_target: bool) -> Result<Arc<Memory>> {
        let block = self.pin(Block::from_host(&self.addresses, host.pages())?)?;
        Ok(for_transfer(block, host, is_target))
    }

    /// Like [`AddressSpace::pin_for_transfer`], but unfit pages fail the execbuffer that lists them.
    pub(crate) fn userptr_for_transfer(&self, host: Span<'static>, is_target: bool) -> Result<Arc<Memory>> {
        let block = Block::from_host(&self.addresses, host.pages())?;
        Ok(for_transfer(block, host, is_target))
    }

    /// Pins the shadow pages of `size` bytes at `offset` in device-local `memory`. Those of its whole GEM object are
    /// pinned and stay so, unless the range is a small part of a large one.
    pub fn pin_shadow(&self, memory: &Memory, offset: usize, size: usize) -> Result<Arc<Memory>> {
        let (block, start) = (&memory.block, memory.offset + offset);
        let pin = |range| self.pin(block.over_shadow(range)?).map(Arc::new);
        let mut whole = block.shadow.lock();
        if whole.is_none() && block.span().len() <= LARGEST_SLAB.max(SPARSEST_PINNED * size) {
            *whole = Some(pin(0..block.span().len())?);
        }
        let pinned = whole.clone().map_or_else(|| pin(start..start + size), Ok)?;
        let bytes = memory.span().slice(offset, size);
        Ok(Memory::over(pinned, bytes, Origin::TransferUserptr))
    }

    /// Fails unless i915 can pin the userptr `block`. One GPU's answer holds for all.
    fn pin(&self, block: Block) -> Result<Block> {
        let Some(gpu) = self.vram_gpu() else {
            return block.fixed_objects()[0].pin().map(|()| block);
        };
        let mut kept = self.pinner.lock();
        let pinner = match kept.take() {
            Some(pinner) => pinner,
            None => Arc::new(Pinner::new(&self.addresses, gpu)?),
        };
        let pinned = pinner.pin(&block.fixed_objects()[gpu], block.address());
        // Any failure but `EFAULT` may be one of the hardware context.
        if pinned.err().is_none_or(|error| error.errno() == Some(libc::EFAULT)) {
            *kept = Some(pinner.clone());
        }
        pinned.map(|()| block.with_pinner(pinner))
    }
}

fn for_transfer(block: Block, host: Span<'_>, is_target: bool) -> Arc<Memory> {
    let block = if is_target { block.written() } else { block };
    Memory::over(block.into(), host, Origin::TransferUserptr)
}
