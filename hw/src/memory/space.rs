//! Where memory comes from.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use niobe_host::Mutex;

use super::block::{Addresses, Block, Gpu, Zone};
use super::pool::{Class, LARGEST_PIECE, Pool};
use super::{Memory, Origin, PAGE, Span, foreign};
use crate::{Adapter, Error, Result};

/// The instruction prefetcher reads this far past a kernel's end.
const CODE_PADDING: usize = 512;

/// An address space that some GPUs share, and the memory in it.
///
/// It opens their render nodes anew, so that neither a ban after hangs nor recycled memory reaches another space.
#[derive(Debug)]
pub struct Space {
    addresses: Arc<Addresses>,
    pub(super) pool: Mutex<Pool>,
}

impl Space {
    /// A space on `adapters`, which are numbered in this order.
    pub fn new(adapters: impl Iterator<Item = &'static Adapter>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { addresses: Arc::new(Addresses::new(adapters)?), pool: Mutex::default() }))
    }

    pub(crate) fn gpu(&self, number: usize) -> &Gpu {
        &self.addresses.gpus[number]
    }

    /// `size` bytes with unspecified contents. They are aligned to 128 bytes or, if it is more, to the power of two
    /// that holds them, up to a page.
    pub fn allocate(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        if size > LARGEST_PIECE {
            return self.allocate_block(size);
        }
        let class = Class::holding(size);
        let mut pool = self.pool.lock();
        loop {
            if let Some((slab, block, offset)) = pool.take_piece(class) {
                return Ok(Arc::new(Memory { block, offset, size, origin: Origin::Slab(self.clone(), slab) }));
            }
            let slab_size = pool.next_slab_size(class);
            drop(pool);
            let block = self.new_block(Zone::Data, slab_size)?;
            pool = self.pool.lock();
            pool.add_slab(class, block);
        }
    }

    /// Like [`Space::allocate`], in a kernel object that holds nothing else.
    pub(crate) fn allocate_block(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        let kept = self.pool.lock().take_block(size.next_multiple_of(PAGE));
        let block = kept.map_or_else(|| self.new_block(Zone::Data, size), Ok)?;
        Ok(Arc::new(Memory { block, offset: 0, size, origin: Origin::Recycled(self.clone()) }))
    }

    /// Memory for `size` bytes of instructions. Its address is also its offset from the instruction base.
    pub fn allocate_code(&self, size: usize) -> Result<Arc<Memory>> {
        let block = self.new_block(Zone::Code, size + CODE_PADDING)?;
        Ok(Arc::new(Memory { block, offset: 0, size, origin: Origin::Unique }))
    }

    /// The application's own memory, used in place. It must start and end on a cache line, and the kernel refuses
    /// pages that are read-only or belong to a device.
    pub fn import(&self, host: Span<'static>) -> Result<Arc<Memory>> {
        let block = Arc::new(Block::from_host(&self.addresses, host.pages())?);
        Ok(Arc::new(Memory { block, offset: host.address() % PAGE, size: host.len(), origin: Origin::Unique }))
    }

    /// All of another driver's memory, used in place. The caller keeps its descriptor.
    pub fn import_dma_buf(&self, descriptor: BorrowedFd<'_>) -> Result<Arc<Memory>> {
        let block = foreign::import(&self.addresses, descriptor)?;
        Ok(Arc::new(Memory { offset: 0, size: block.span().len(), block, origin: Origin::Unique }))
    }

    /// Whether a kernel could be writing any of `host`.
    pub fn reaches(&self, host: Span<'_>) -> bool {
        self.addresses.reach(host)
    }

    fn new_block(&self, zone: Zone, size: usize) -> Result<Arc<Block>> {
        let size = size.checked_next_multiple_of(PAGE).ok_or(Error::AddressSpace(size))?;
        let create = || Block::new(&self.addresses, zone, size).map(Arc::new);
        create().or_else(|error| {
            let kept = self.pool.lock().take_all_blocks();
            if kept.is_empty() {
                return Err(error);
            }
            drop(kept);
            create()
        })
    }
}
