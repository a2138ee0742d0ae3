//! Where memory comes from.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use niobe_host::Mutex;

use super::addresses::{Addresses, Gpu, Zone};
use super::block::{Block, Home};
use super::pool::{Class, LARGEST_PIECE, Pool, is_oversized};
use super::probe::Probe;
use super::{DEVICE_PAGE, Memory, Origin, PAGE, Span, foreign};
use crate::{Adapter, Result};

/// The instruction prefetcher reads this far past a kernel's end.
const CODE_PADDING: usize = 512;

/// An address space that some GPUs share, and the memory in it.
///
/// It opens their render nodes anew, so that neither a ban after hangs nor recycled memory reaches another space.
#[derive(Debug)]
pub struct Space {
    pub(super) addresses: Arc<Addresses>,
    /// For system memory and for the card's.
    pools: [Mutex<Pool>; 2],
    pub(super) probe: Mutex<Option<Arc<Probe>>>,
}

impl Space {
    /// A space on `adapters`, which are numbered in this order.
    pub fn new(adapters: impl Iterator<Item = &'static Adapter>) -> Result<Arc<Self>> {
        let (pools, probe) = Default::default();
        Ok(Arc::new(Self {
            addresses: Arc::new(Addresses::new(adapters)?),
            pools,
            probe,
        }))
    }

    pub(crate) fn gpu(&self, number: usize) -> &Gpu {
        &self.addresses.gpus[number]
    }

    /// The number of the GPU whose own memory holds the space's hidden memory, if one has any.
    #[inline]
    pub fn card(&self) -> Option<usize> {
        self.addresses.card.as_ref().map(|card| card.gpu)
    }

    /// `size` bytes of plain memory with unspecified contents. They are aligned to 128 bytes or, if it is more, to the
    /// power of two that holds them, up to a page.
    #[inline]
    pub fn allocate(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        self.allocate_in(false, size)
    }

    /// Like [`Space::allocate`], where kernels reach it fastest. That is hidden memory if the space has a card.
    #[inline]
    pub fn allocate_for_kernels(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        self.allocate_in(self.card().is_some(), size)
    }

    fn allocate_in(self: &Arc<Self>, hidden: bool, size: usize) -> Result<Arc<Memory>> {
        if size > LARGEST_PIECE {
            return self.allocate_block(hidden, size);
        }
        let class = Class::holding(size);
        let mut pool = self.pool(hidden).lock();
        loop {
            if let Some((slab, block, offset)) = pool.take_piece(class) {
                return Ok(Arc::new(Memory {
                    block,
                    offset,
                    size,
                    origin: Origin::Slab(self.clone(), slab),
                }));
            }
            let slab_size = pool.next_slab_size(class);
            drop(pool);
            let block = self.new_pooled_block(hidden, slab_size)?;
            pool = self.pool(hidden).lock();
            pool.add_slab(class, block);
        }
    }

    /// Memory in a kernel object that holds nothing else. Only a space with a card has any that is `hidden`.
    pub(crate) fn allocate_block(self: &Arc<Self>, hidden: bool, size: usize) -> Result<Arc<Memory>> {
        let kept = self
            .pool(hidden)
            .lock()
            .take_block(size.next_multiple_of(if hidden { DEVICE_PAGE } else { PAGE }));
        let kept = kept.filter(|block| !is_oversized(block) || block.unshelve());
        let block = kept.map_or_else(|| self.new_pooled_block(hidden, size), Ok)?;
        Ok(Arc::new(Memory {
            block,
            offset: 0,
            size,
            origin: Origin::Recycled(self.clone()),
        }))
    }

    /// Takes back what [`Space::allocate_block`] gave.
    pub(super) fn recycle(&self, block: &Arc<Block>) {
        if !block.has_moved() && (!is_oversized(block) || block.shelve()) {
            // Blocks that the pool lets go are freed after its lock.
            let _surplus = self.pool(block.is_hidden()).lock().return_block(block.clone());
        }
    }

    /// Memory for `size` bytes of instructions, which the CPU should only write. Its address is also its offset from
    /// the instruction base.
    pub fn allocate_code(&self, size: usize) -> Result<Arc<Memory>> {
        let block = self.new_block(Zone::Code, Home::Window, size + CODE_PADDING)?;
        Ok(Arc::new(Memory {
            block,
            offset: 0,
            size,
            origin: Origin::Unique,
        }))
    }

    /// Memory for a program's variables, which the CPU writes once and seldom reads.
    pub fn allocate_variables(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        if self.card().is_none() {
            return self.allocate(size);
        }
        let block = self.new_block(Zone::Data, Home::Window, size)?;
        Ok(Arc::new(Memory {
            block,
            offset: 0,
            size,
            origin: Origin::Unique,
        }))
    }

    /// All of another driver's memory, used in place. The caller keeps its descriptor.
    pub fn import_dma_buf(&self, descriptor: BorrowedFd<'_>) -> Result<Arc<Memory>> {
        let block = foreign::import(&self.addresses, descriptor)?;
        Ok(Arc::new(Memory {
            offset: 0,
            size: block.span().len(),
            block,
            origin: Origin::Unique,
        }))
    }

    /// Whether a kernel could be writing any of `host`.
    pub fn reaches(&self, host: Span<'_>) -> bool {
        self.addresses.reach(host)
    }

    #[inline]
    pub(super) fn pool(&self, hidden: bool) -> &Mutex<Pool> {
        &self.pools[usize::from(hidden)]
    }

    fn new_pooled_block(&self, hidden: bool, size: usize) -> Result<Arc<Block>> {
        self.new_block(Zone::Data, if hidden { Home::Device } else { Home::System }, size)
    }

    fn new_block(&self, zone: Zone, home: Home, size: usize) -> Result<Arc<Block>> {
        self.making_room(home == Home::Device, || {
            Block::new(&self.addresses, zone, home, size).map(Arc::new)
        })
    }

    /// Calls `create`, and if that fails, again without the blocks that a pool keeps.
    pub(super) fn making_room<T>(&self, hidden: bool, create: impl Fn() -> Result<T>) -> Result<T> {
        create().or_else(|error| {
            let kept = self.pool(hidden).lock().take_all_blocks();
            if kept.is_empty() {
                return Err(error);
            }
            drop(kept);
            create()
        })
    }
}
