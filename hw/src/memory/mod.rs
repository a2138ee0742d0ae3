//! Memory that GPUs use.
//!
//! Our own in system memory is coherent: the CPU sees what a batch wrote once its fence has passed, and a batch sees
//! what the CPU wrote before it was submitted. A card's own memory is *hidden*: only GPUs touch it, so the size of the
//! card's BAR does not matter. Foreign memory, which another driver has made, must be told when the CPU uses it.
//!
//! A batch holds the [`Memory`] that it uses, so whatever is dropped is idle, and its pages and addresses can be reused
//! at once.

mod addresses;
mod block;
mod card;
mod foreign;
mod mapping;
mod movable;
mod pinned;
mod pool;
mod probe;
mod space;
mod span;

use std::sync::Arc;
use std::sync::atomic::Ordering;

pub(crate) use addresses::CPU_ADDRESSES;
use block::{Block, Objects};
pub(crate) use mapping::{Mapping, physical_memory};
pub(crate) use movable::Lodging;
use niobe_commands::tiling::Tiling;
pub use pinned::SPARSEST_PINNED;
pub use space::Space;
pub use span::Span;

use crate::i915::{DmaBuf, ObjectList};
use crate::{Error, Result};

/// The unit in which memory is mapped.
pub const PAGE: usize = 4096;

/// The unit in which a card's own memory is mapped.
const DEVICE_PAGE: usize = 64 << 10;

/// The unit in which the GPU writes memory back. It would overwrite the CPU's part of a line that they shared.
pub const CACHE_LINE: usize = 64;

/// A range of GPU memory.
#[derive(Debug)]
pub struct Memory {
    block: Arc<Block>,
    offset: usize,
    size: usize,
    origin: Origin,
}

/// What a [`Memory`] is a part of, and so where it goes when dropped.
#[derive(Debug)]
enum Origin {
    Slab(Arc<Space>, pool::SlabId),
    Recycled(Arc<Space>),
    /// A block that is of no use to anything else.
    Unique,
    /// The same, of the application's pages.
    Borrowed,
    Parent(Arc<Memory>),
}

impl Memory {
    /// The bytes `host`, in a block of the pages that hold them.
    fn over(block: Arc<Block>, host: Span<'_>, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            offset: host.address() - block.span().address(),
            block,
            size: host.len(),
            origin,
        })
    }

    /// Its address on every GPU of its space.
    #[inline]
    pub fn address(&self) -> u64 {
        self.block.address() + self.offset as u64
    }

    /// Its size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The CPU's view of it. That of hidden memory is of other pages, which nothing keeps in step with it.
    #[inline]
    pub fn span(&self) -> Span<'_> {
        self.block.span().slice(self.offset, self.size)
    }

    /// Whether it has the same address on the GPU as on the CPU.
    pub fn shares_address(&self) -> bool {
        self.address() == self.span().address() as u64
    }

    /// Whether the CPU cannot touch it.
    #[inline]
    pub fn is_hidden(&self) -> bool {
        self.block.is_hidden()
    }

    /// Whether the CPU can use it as it uses any memory, while no batch does.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.is_hidden() && !self.is_foreign()
    }

    /// Whether another driver has made it.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        self.block.dma_buf().is_some()
    }

    /// Whether it is borrowed for a transfer, and so may share cache lines with what the CPU is writing.
    #[inline]
    pub fn is_borrowed(&self) -> bool {
        matches!(self.origin, Origin::Borrowed)
    }

    /// Whether it moves between the GPUs of its space.
    #[inline]
    pub fn is_movable(&self) -> bool {
        matches!(self.block.objects, Objects::Movable(_))
    }

    /// Moves it, with all that shares its kernel object, to where the GPU number `gpu` reaches it best. It stays off
    /// the card while a batch or a recording uses it.
    pub fn migrate(&self, gpu: usize) -> Result<()> {
        let Objects::Movable(movable) = &self.block.objects else {
            return Ok(());
        };
        movable.migrate(self.space(), gpu, self.block.address())
    }

    /// Must precede the CPU's use of memory that may not be plain. It waits for every device's work on foreign memory.
    #[inline]
    pub fn begin_cpu_access(&self) -> Result<()> {
        if self.is_hidden() {
            return Err(Error::Hidden);
        }
        self.block.dma_buf().map_or(Ok(()), DmaBuf::begin_cpu_access)
    }

    /// Must follow that use.
    #[inline]
    pub fn end_cpu_access(&self) -> Result<()> {
        self.block.dma_buf().map_or(Ok(()), DmaBuf::end_cpu_access)
    }

    /// The tiling that the maker of foreign memory has told the kernel of.
    pub fn recorded_tiling(&self) -> Result<Tiling> {
        self.block.fixed_objects()[0].recorded_tiling()
    }

    /// A part of it, which keeps the whole alive.
    pub fn slice(self: &Arc<Self>, offset: usize, size: usize) -> Arc<Self> {
        assert!(size <= self.size && offset <= self.size - size);
        let origin = Origin::Parent(self.clone());
        Arc::new(Self {
            block: self.block.clone(),
            offset: self.offset + offset,
            size,
            origin,
        })
    }

    /// Makes it reachable by a batch on the space's GPU number `gpu`. The batch must hold what this gives.
    #[inline]
    pub(crate) fn list(&self, gpu: usize, list: &mut ObjectList) -> Result<Option<Arc<Lodging>>> {
        let address = self.block.address();
        match &self.block.objects {
            Objects::Fixed(objects) => list.add(&objects[gpu], address),
            Objects::OnCard { object, has_listed, .. } => {
                if !has_listed.load(Ordering::Relaxed) {
                    has_listed.store(true, Ordering::Relaxed);
                }
                list.add(object, address);
            }
            Objects::Movable(movable) => return movable.list(self.space(), gpu, address, list).map(Some),
        }
        Ok(None)
    }

    /// The space of memory that comes from a pool, as all that is movable does.
    fn space(&self) -> &Arc<Space> {
        match &self.origin {
            Origin::Slab(space, _) | Origin::Recycled(space) => space,
            Origin::Parent(parent) => parent.space(),
            Origin::Unique | Origin::Borrowed => unreachable!("the memory is not from a pool"),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match &self.origin {
            Origin::Slab(space, slab) => {
                // A block that the pool lets go is freed after its lock.
                let _surplus = space.pool(self.is_hidden()).lock().return_piece(*slab, self.offset);
            }
            Origin::Recycled(space) => space.recycle(&self.block),
            Origin::Unique | Origin::Borrowed | Origin::Parent(_) => {}
        }
    }
}
