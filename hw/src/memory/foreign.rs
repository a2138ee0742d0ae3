//! Blocks of other drivers' memory.
//!
//! The kernel gives a file the same handle each time that it imports one object, and the first close ends it. An
//! object can also have only one address. So all imports of an object share one block.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Weak};

use super::addresses::Addresses;
use super::block::Block;
use crate::Result;
use crate::i915::{DmaBuf, Object};

/// The imported blocks, by their handles on the first GPU.
pub type Imports = HashMap<u32, Weak<Block>>;

/// A block's entry in [`Imports`]. It goes only after the block's handles are closed.
#[derive(Debug)]
pub struct Entry(Arc<Addresses>, u32);

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.imports.lock().remove(&self.1);
    }
}

/// The block of the dma-buf `descriptor`.
pub fn import(addresses: &Arc<Addresses>, descriptor: BorrowedFd<'_>) -> Result<Arc<Block>> {
    loop {
        let mut imports = addresses.imports.lock();
        let first = &addresses.gpus[0].vm.file;
        let handle = Object::handle_for(first, descriptor)?;
        if let Some(block) = imports.get(&handle).and_then(Weak::upgrade) {
            return Ok(block);
        }
        if imports.values().all(|block| block.strong_count() > 0) {
            let mut objects = vec![Object::imported(first, handle)];
            for gpu in &addresses.gpus[1..] {
                objects.push(Object::imported(
                    &gpu.vm.file,
                    Object::handle_for(&gpu.vm.file, descriptor)?,
                ));
            }
            let dma_buf = DmaBuf::open(descriptor, &objects[0], addresses.gpus[0].adapter.features)?;
            let block = Block::from_dma_buf(addresses, objects, dma_buf)?;
            let block = Arc::new(block.with_entry(Entry(addresses.clone(), handle)));
            imports.insert(handle, Arc::downgrade(&block));
            return Ok(block);
        }
        // Another thread is closing a block's handles, and they may be this object's.
        drop(imports);
        std::thread::yield_now();
    }
}
