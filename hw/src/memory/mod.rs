//! Memory that GPUs use.
//!
//! System memory is coherent: the CPU sees what a batch wrote once its fence has passed, and a batch sees what the CPU
//! wrote before it was submitted. *Device-local* memory lies in a discrete GPU's VRAM and is never mapped, so the size
//! of the BAR does not matter. It has *shadow pages* in system memory at the same CPU address, which maps of SVM use.
//! *Foreign* memory is another driver's dma-buf, which must be told when the CPU uses it.
//!
//! A batch holds the [`Memory`] that it uses, so whatever is dropped is idle, and its pages and addresses can be reused
//! at once.

mod addresses;
mod block;
mod movable;
mod pinner;
mod pool;
mod space;
mod userptr;
mod vram;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use block::{Block, Objects};
pub(crate) use movable::Residency;
use niobe_commands::tiling::Tiling;
use once_cell::sync::OnceCell;
pub use space::AddressSpace;
pub use userptr::SPARSEST_PINNED;

use crate::kmd::{DmaBuf, ObjectList};
use crate::{Error, Result, Span};

/// The unit in which VRAM is mapped.
const DEVICE_PAGE: usize = 64 << 10;

/// A range of GPU memory.
#[derive(Debug)]
pub struct Memory {
    block: Arc<Block>,
    offset: usize,
    size: usize,
    origin: Origin,
    /// Declared last, so that it is dropped once the GPU has lost its access.
    attachment: OnceCell<Box<dyn Any + Send + Sync>>,
}

/// What a [`Memory`] is a part of, and so where it goes when dropped.
#[derive(Debug)]
enum Origin {
    Slab(Arc<AddressSpace>, pool::SlabId),
    Recycled(Arc<AddressSpace>),
    /// A block that is of no use to anything else.
    Unique,
    /// The same, of user pages that are pinned for a transfer.
    TransferUserptr,
    Parent(Arc<Memory>),
}

impl Memory {
    fn new(block: Arc<Block>, offset: usize, size: usize, origin: Origin) -> Arc<Self> {
        Arc::new(Self {
            block,
            offset,
            size,
            origin,
            attachment: OnceCell::new(),
        })
    }

    /// The bytes `host`, in a block of the pages that hold them.
    fn over(block: Arc<Block>, host: Span<'_>, origin: Origin) -> Arc<Self> {
        let offset = host.address() - block.span().address();
        Self::new(block, offset, host.len(), origin)
    }

    /// Has `value` dropped right after the memory, by whichever thread drops that and under any lock. There is room for one.
    pub fn attach(&self, value: impl Any + Send + Sync) {
        assert!(
            self.attachment.set(Box::new(value)).is_ok(),
            "the memory has an attachment"
        );
    }

    /// Its address on every GPU of its space.
    pub fn address(&self) -> u64 {
        self.block.address() + self.offset as u64
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The CPU's view of it. For device-local memory that is its shadow pages, which nothing keeps in step.
    pub fn span(&self) -> Span<'_> {
        self.block.span().slice(self.offset, self.size)
    }

    /// Whether it has the same address on the GPU as on the CPU.
    pub fn shares_address(&self) -> bool {
        self.address() == self.span().address() as u64
    }

    /// Whether it may lie in VRAM, so that the CPU cannot touch it.
    pub fn is_device_local(&self) -> bool {
        self.block.is_device_local()
    }

    /// Whether the CPU can use it as it uses any memory, while no batch does.
    pub fn is_plain(&self) -> bool {
        !self.is_device_local() && !self.is_foreign()
    }

    /// Whether another driver has made it.
    pub fn is_foreign(&self) -> bool {
        self.block.dma_buf().is_some()
    }

    /// Whether it is user pages pinned for a transfer, and so may share cache lines with what the CPU is writing.
    pub fn is_transfer_userptr(&self) -> bool {
        matches!(self.origin, Origin::TransferUserptr)
    }

    /// Whether it moves between the GPUs of its space.
    pub fn is_movable(&self) -> bool {
        matches!(self.block.objects, Objects::Movable(_))
    }

    /// Moves it, with all that shares its GEM object, to where the GPU number `gpu` reaches it best. It stays out of
    /// VRAM while a batch or a recording uses it.
    pub fn migrate(&self, gpu: usize) -> Result<()> {
        let Objects::Movable(movable) = &self.block.objects else {
            return Ok(());
        };
        movable.migrate(self.space(), gpu, self.block.address())
    }

    /// Must precede the CPU's use of memory that may not be plain. It waits for every device's work on foreign memory.
    pub fn begin_cpu_access(&self) -> Result<()> {
        if self.is_device_local() {
            return Err(Error::DeviceLocal);
        }
        self.block.dma_buf().map_or(Ok(()), DmaBuf::begin_cpu_access)
    }

    /// Must follow that use.
    pub fn end_cpu_access(&self) -> Result<()> {
        self.block.dma_buf().map_or(Ok(()), DmaBuf::end_cpu_access)
    }

    /// The tiling that the maker of foreign memory has recorded in i915.
    pub fn recorded_tiling(&self) -> Result<Tiling> {
        self.block.fixed_objects()[0].tiling()
    }

    /// A part of it, which keeps the whole alive.
    pub fn slice(self: &Arc<Self>, offset: usize, size: usize) -> Arc<Self> {
        assert!(size <= self.size && offset <= self.size - size);
        let origin = Origin::Parent(self.clone());
        Self::new(self.block.clone(), self.offset + offset, size, origin)
    }

    /// Makes it reachable by a batch on the space's GPU number `gpu`. The batch must hold what this gives.
    #[inline(always)]
    pub(crate) fn list(&self, gpu: usize, list: &mut ObjectList) -> Result<Option<Arc<Residency>>> {
        let address = self.block.address();
        match &self.block.objects {
            Objects::Fixed(objects) => list.add(&objects[gpu], address),
            Objects::InVram { object, has_listed, .. } => {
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
    fn space(&self) -> &Arc<AddressSpace> {
        match &self.origin {
            Origin::Slab(space, _) | Origin::Recycled(space) => space,
            Origin::Parent(parent) => parent.space(),
            Origin::Unique | Origin::TransferUserptr => unreachable!("the memory is not from a pool"),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match &self.origin {
            Origin::Slab(space, slab) => {
                // A block that the pool lets go is freed after its lock.
                let pool = space.pool(self.is_device_local());
                let _surplus = pool.lock().return_piece(*slab, self.offset);
            }
            Origin::Recycled(space) => space.recycle(&self.block),
            Origin::Unique | Origin::TransferUserptr | Origin::Parent(_) => {}
        }
    }
}
