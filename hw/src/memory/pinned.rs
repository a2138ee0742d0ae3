//! The process's own pages, which the kernel pins for a space's GPUs.

use std::sync::Arc;

use super::block::Block;
use super::pool::LARGEST_SLAB;
use super::probe::Probe;
use super::{Memory, Origin, Space, Span};
use crate::Result;

/// The most bytes that are worth pinning for each that is copied.
pub const SPARSEST_PINNED: usize = 4;

impl Space {
    /// The application's own memory, used in place. It must start and end on a cache line, and the kernel refuses
    /// pages that are read-only or belong to a device.
    pub fn import(&self, host: Span<'static>) -> Result<Arc<Memory>> {
        Ok(Memory::over(
            self.pin(host.pages())?.written().into(),
            host,
            Origin::Unique,
        ))
    }

    /// Like [`Space::import`], for the length of one transfer. It may start and end anywhere.
    pub fn borrow(&self, host: Span<'static>, is_target: bool) -> Result<Arc<Memory>> {
        Ok(Self::borrowed(self.pin(host.pages())?, host, is_target))
    }

    /// Like [`Space::borrow`], but the batch that lists it is the one to be refused.
    pub(crate) fn borrow_unpinned(&self, host: Span<'static>, is_target: bool) -> Result<Arc<Memory>> {
        Ok(Self::borrowed(
            Block::from_host(&self.addresses, host.pages())?,
            host,
            is_target,
        ))
    }

    fn borrowed(block: Block, host: Span<'_>, is_target: bool) -> Arc<Memory> {
        Memory::over(
            if is_target { block.written() } else { block }.into(),
            host,
            Origin::Borrowed,
        )
    }

    /// Borrows `host`, which lies in the CPU's view of `hidden`. The view of its whole kernel object is pinned, and
    /// stays so. So this gives nothing for a small part of a large one.
    pub fn borrow_stand_in(&self, hidden: &Memory, host: Span<'static>) -> Option<Arc<Memory>> {
        let (mut pinned, whole) = (hidden.block.stand_in.lock(), hidden.block.span());
        if pinned.is_none() && whole.len() <= LARGEST_SLAB.max(SPARSEST_PINNED * host.len()) {
            *pinned = self.pin(host.widened(whole)).ok().map(Arc::new);
        }
        Some(Memory::over(pinned.clone()?, host, Origin::Borrowed))
    }

    /// A block of the process's own `pages`, which the kernel has found fit. One GPU's word holds for all.
    fn pin(&self, pages: Span<'static>) -> Result<Block> {
        let block = Block::from_host(&self.addresses, pages)?;
        let Some(card) = self.card() else {
            return block.fixed_objects()[0].pin().map(|()| block);
        };
        let mut known = self.probe.lock();
        let probe = known
            .take()
            .map_or_else(|| Probe::new(&self.addresses, card).map(Arc::new), Ok)?;
        let pinned = probe.pin(&block.fixed_objects()[card], block.address());
        // Any other failure may be its context's.
        *known = pinned
            .err()
            .is_none_or(|error| error.errno() == Some(libc::EFAULT))
            .then(|| probe.clone());
        pinned.map(|()| block.with_probe(probe))
    }
}
