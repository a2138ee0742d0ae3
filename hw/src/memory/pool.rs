//! The bookkeeping of memory that is not in use. It makes no system call: the caller makes and frees the blocks.
//!
//! Small allocations are pieces of slabs, one power of two to a slab. Large ones are whole blocks, of which the most
//! recently freed are kept, and one that is oversized.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Block;

/// The alignment of the largest OpenCL type, `long16`. It also keeps allocations on cache lines of their own.
const SMALLEST_PIECE: usize = 128;
pub const LARGEST_PIECE: usize = 128 << 10;
const CLASSES: usize = (LARGEST_PIECE / SMALLEST_PIECE).ilog2() as usize + 1;
/// i915 gives a slab all its pages at once, so a class starts with small slabs and doubles them.
const SMALLEST_SLAB: usize = 16 << 10;
pub const LARGEST_SLAB: usize = 2 << 20;
const KEPT_BLOCKS: usize = 64;
const KEPT_BYTES: usize = 256 << 20;

/// Whether a block is too large to be kept, unless it is purgeable.
pub fn is_oversized(block: &Block) -> bool {
    block.span().len() > KEPT_BYTES
}

/// The size of the pieces of a slab.
#[derive(Clone, Copy, Debug)]
pub struct Class(usize);

impl Class {
    pub fn holding(size: usize) -> Self {
        Self(size.div_ceil(SMALLEST_PIECE).next_power_of_two().ilog2() as usize)
    }

    fn piece_size(self) -> usize {
        SMALLEST_PIECE << self.0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlabId {
    class: Class,
    index: usize,
}

#[derive(Debug)]
struct Slab {
    block: Arc<Block>,
    /// The offsets of its free pieces.
    free: Vec<u32>,
}

#[derive(Debug, Default)]
struct Slabs {
    all: Vec<Option<Slab>>,
    /// The indices of those with a free piece.
    open: Vec<usize>,
    /// The indices of `all` that hold no slab.
    vacant: Vec<usize>,
    /// A slab with no piece in use that is kept for the next allocation.
    spare: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Pool {
    classes: [Slabs; CLASSES],
    /// Oldest first.
    blocks: VecDeque<Arc<Block>>,
    kept_bytes: usize,
    oversized: Option<Arc<Block>>,
}

impl Pool {
    /// A free piece: its slab, that slab's block and its offset there.
    pub fn take_piece(&mut self, class: Class) -> Option<(SlabId, Arc<Block>, usize)> {
        let slabs = &mut self.classes[class.0];
        let index = *slabs.open.last()?;
        let slab = slabs.all[index].as_mut()?;
        let offset = slab.free.pop()?;
        if slab.free.is_empty() {
            slabs.open.pop();
        }
        slabs.spare.take_if(|spare| *spare == index);
        Some((SlabId { class, index }, slab.block.clone(), offset as usize))
    }

    pub fn next_slab_size(&self, class: Class) -> usize {
        let slabs = &self.classes[class.0];
        let doublings = (slabs.all.len() - slabs.vacant.len()).min(8);
        (SMALLEST_SLAB.max(class.piece_size()) << doublings).min(LARGEST_SLAB)
    }

    pub fn add_slab(&mut self, class: Class, block: Arc<Block>) {
        let slabs = &mut self.classes[class.0];
        let free = (0..block.span().len() as u32)
            .step_by(class.piece_size())
            .rev()
            .collect();
        let index = slabs.vacant.pop().unwrap_or(slabs.all.len());
        slabs.all.resize_with(slabs.all.len().max(index + 1), || None);
        slabs.all[index] = Some(Slab { block, free });
        slabs.open.push(index);
    }

    /// Returns the block of a slab that is no longer worth keeping.
    pub fn return_piece(&mut self, id: SlabId, offset: usize) -> Option<Arc<Block>> {
        let slabs = &mut self.classes[id.class.0];
        let slab = slabs.all[id.index].as_mut()?;
        if slab.free.is_empty() {
            slabs.open.push(id.index);
        }
        slab.free.push(offset as u32);
        if slab.free.len() * id.class.piece_size() < slab.block.span().len() {
            return None;
        }
        let surplus = slabs.spare.replace(id.index)?;
        slabs.open.retain(|&index| index != surplus);
        slabs.vacant.push(surplus);
        slabs.all[surplus].take().map(|slab| slab.block)
    }

    /// A kept block that holds `size` bytes and wastes at most a quarter more.
    pub fn take_block(&mut self, size: usize) -> Option<Arc<Block>> {
        let fits = |block: &Arc<Block>| (size..=size + size / 4).contains(&block.span().len());
        if let Some(block) = self.oversized.take_if(|block| fits(block)) {
            return Some(block);
        }
        let block = self.blocks.remove(self.blocks.iter().rposition(fits)?)?;
        self.kept_bytes -= block.span().len();
        Some(block)
    }

    /// Returns the blocks that are no longer worth keeping.
    pub fn return_block(&mut self, block: Arc<Block>) -> Vec<Arc<Block>> {
        if is_oversized(&block) {
            return Vec::from_iter(self.oversized.replace(block));
        }
        self.kept_bytes += block.span().len();
        self.blocks.push_back(block);
        let mut surplus = Vec::new();
        while self.blocks.len() > KEPT_BLOCKS || self.kept_bytes > KEPT_BYTES {
            let oldest = self.blocks.pop_front();
            surplus.extend(oldest.inspect(|block| self.kept_bytes -= block.span().len()));
        }
        surplus
    }

    /// Gives up every kept block.
    pub fn take_all_blocks(&mut self) -> VecDeque<Arc<Block>> {
        self.kept_bytes = 0;
        self.blocks.extend(self.oversized.take());
        std::mem::take(&mut self.blocks)
    }
}
