//! Where memory comes from.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};

use niobe_host::{Mutex, rank};

use super::addresses::{Gpu, VmLayout, Zone};
use super::block::Block;
use super::pinner::Pinner;
use super::pool::{Class, LARGEST_PIECE, Pool, is_oversized};
use super::{DEVICE_PAGE, Memory, Origin};
use crate::kmd::{DmaBuf, Object, Region};
use crate::{Adapter, PAGE, Result, Span};

/// With a discrete GPU and another one, smaller allocations stay in system memory, and each larger one has a GEM object
/// of its own. Moving a slab would wait for the kernels that use any piece of it.
const SMALLEST_MOVABLE: usize = DEVICE_PAGE / 4;

/// Copies so many bytes from one object to another, each bound at the given address on that GPU, and waits.
pub(crate) type CopyObjects = fn(&Arc<AddressSpace>, usize, [(&Object, u64); 2], usize) -> Result<()>;

/// The instruction prefetcher reads this far past a kernel's end.
const CODE_PADDING: usize = 512;

/// An address space that some GPUs share, and the memory in it. Memory is recycled only within one.
#[derive(Debug)]
pub struct AddressSpace {
    pub(super) addresses: Arc<VmLayout>,
    /// For system memory and for VRAM.
    pools: [Mutex<Pool>; 2],
    pub(super) pinner: Mutex<Option<Arc<Pinner>>, rank::Pinning>,
    /// Imported dma-bufs by their handles on the first GPU. An object can have only one address, so imports share a block.
    imports: Mutex<HashMap<u32, Weak<Block>>, rank::Imports>,
    pub(super) copy_objects: CopyObjects,
}

impl AddressSpace {
    pub(crate) fn new(adapters: impl Iterator<Item = &'static Adapter>, copy_objects: CopyObjects) -> Result<Self> {
        Ok(Self {
            addresses: Arc::new(VmLayout::new(adapters)?),
            pools: Default::default(),
            pinner: Mutex::default(),
            imports: Mutex::default(),
            copy_objects,
        })
    }

    pub(crate) fn gpu(&self, number: usize) -> &Gpu {
        &self.addresses.gpus[number]
    }

    /// The number of the GPU whose VRAM holds the device-local memory, if one is discrete.
    pub fn vram_gpu(&self) -> Option<usize> {
        self.addresses.vram.as_ref().map(|vram| vram.gpu)
    }

    /// `size` bytes of system memory with unspecified contents. They are aligned to 128 bytes or, if it is more, to the
    /// power of two that holds them, up to a page.
    pub fn allocate(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        self.allocate_in(false, size)
    }

    /// Like [`AddressSpace::allocate`], where kernels reach it fastest. That is VRAM if there is any.
    pub fn allocate_for_kernels(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        match (self.vram_gpu(), self.addresses.gpus.len()) {
            (Some(_), 1) => self.allocate_in(true, size),
            (Some(_), _) if size >= SMALLEST_MOVABLE => self.allocate_block(true, size),
            _ => self.allocate(size),
        }
    }

    fn allocate_in(self: &Arc<Self>, device_local: bool, size: usize) -> Result<Arc<Memory>> {
        if size > LARGEST_PIECE {
            return self.allocate_block(device_local, size);
        }
        let class = Class::holding(size);
        let mut pool = self.pool(device_local).lock();
        loop {
            if let Some((slab, block, offset)) = pool.take_piece(class) {
                return Ok(Memory::new(block, offset, size, Origin::Slab(self.clone(), slab)));
            }
            let slab_size = pool.next_slab_size(class);
            drop(pool);
            let block = self.new_pooled_block(device_local, slab_size)?;
            pool = self.pool(device_local).lock();
            pool.add_slab(class, block);
        }
    }

    /// Memory in a GEM object that holds nothing else.
    pub(crate) fn allocate_block(self: &Arc<Self>, device_local: bool, size: usize) -> Result<Arc<Memory>> {
        let whole = size.next_multiple_of(if device_local { DEVICE_PAGE } else { PAGE });
        let kept = self.pool(device_local).lock().take_block(whole);
        let kept = kept.filter(|block| !is_oversized(block) || block.reclaim());
        let block = kept.map_or_else(|| self.new_pooled_block(device_local, size), Ok)?;
        Ok(Memory::new(block, 0, size, Origin::Recycled(self.clone())))
    }

    /// Takes back what [`AddressSpace::allocate_block`] gave.
    pub(super) fn recycle(&self, block: &Arc<Block>) {
        if !block.has_moved() && (!is_oversized(block) || block.make_purgeable()) {
            // Blocks that the pool lets go are freed after its lock.
            let _surplus = self.pool(block.is_device_local()).lock().return_block(block.clone());
        }
    }

    /// Memory for `size` bytes of instructions, which the CPU should only write. Its address is also its offset from
    /// the instruction base.
    pub fn allocate_code(&self, size: usize) -> Result<Arc<Memory>> {
        let block = self.new_block(Zone::Code, Region::BarVisible, size + CODE_PADDING)?;
        Ok(Memory::new(block, 0, size, Origin::Unique))
    }

    /// Memory for a program's variables, which the CPU writes once and seldom reads.
    pub fn allocate_variables(self: &Arc<Self>, size: usize) -> Result<Arc<Memory>> {
        if self.vram_gpu().is_none() {
            return self.allocate(size);
        }
        let block = self.new_block(Zone::Data, Region::BarVisible, size)?;
        Ok(Memory::new(block, 0, size, Origin::Unique))
    }

    /// All of another driver's memory, used in place. The caller keeps its descriptor.
    pub fn import_dma_buf(&self, descriptor: BorrowedFd<'_>) -> Result<Arc<Memory>> {
        let gpus = self.addresses.gpus.iter();
        let objects = gpus
            .map(|gpu| Object::import(&gpu.vm, descriptor, true))
            .collect::<Result<Vec<_>>>()?;
        let handle = objects[0].handle();
        let mut imports = self.imports.lock();
        imports.retain(|_, block| block.strong_count() > 0);
        let block = match imports.get(&handle).and_then(Weak::upgrade) {
            Some(block) => block,
            None => {
                let dma_buf = DmaBuf::open(descriptor, &objects[0], self.vram_gpu().is_some())?;
                Arc::new(Block::from_dma_buf(&self.addresses, objects, dma_buf)?)
            }
        };
        imports.insert(handle, Arc::downgrade(&block));
        let size = block.span().len();
        Ok(Memory::new(block, 0, size, Origin::Unique))
    }

    /// Whether a kernel could be writing any of `host`.
    pub fn reaches(&self, host: Span<'_>) -> bool {
        self.addresses.reach(host)
    }

    pub(super) fn pool(&self, device_local: bool) -> &Mutex<Pool> {
        &self.pools[usize::from(device_local)]
    }

    fn new_pooled_block(&self, device_local: bool, size: usize) -> Result<Arc<Block>> {
        use Region::{DeviceLocal, System};
        self.new_block(Zone::Data, if device_local { DeviceLocal } else { System }, size)
    }

    fn new_block(&self, zone: Zone, region: Region, size: usize) -> Result<Arc<Block>> {
        self.with_pool_trim(region == Region::DeviceLocal, || {
            Block::new(&self.addresses, zone, region, size).map(Arc::new)
        })
    }

    /// Calls `create`, and if that fails, again without the blocks that a pool keeps.
    pub(super) fn with_pool_trim<T>(&self, device_local: bool, create: impl Fn() -> Result<T>) -> Result<T> {
        create().or_else(|error| {
            let kept = self.pool(device_local).lock().take_all_blocks();
            if kept.is_empty() {
                return Err(error);
            }
            drop(kept);
            create()
        })
    }
}
