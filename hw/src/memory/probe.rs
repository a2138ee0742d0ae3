//! Has the kernel pin the application's pages for a card, on which only an execbuffer does that.
//!
//! The batch is empty, and has a hardware context of its own, so a refusal costs no stream its state. Pages that pass
//! stay pinned and bound for the batch that uses them.

use std::sync::Arc;

use niobe_commands::{BatchBufferEnd, Layout, Noop};

use super::PAGE;
use super::addresses::{Addresses, Zone};
use super::block::{Block, Home};
use crate::i915::{Engine, HardwareContext, Object, ObjectList, REQUEST_LIMIT, Syncobj};
use crate::{Priority, Result};

#[derive(Debug)]
pub struct Probe {
    gpu: usize,
    context: HardwareContext,
    /// It follows the last batch.
    done: Syncobj,
    batch: Block,
}

impl Probe {
    pub fn new(addresses: &Arc<Addresses>, gpu: usize) -> Result<Self> {
        // The command streamer reads ahead.
        let (vm, batch) = (
            &addresses.gpus[gpu].vm,
            Block::new(addresses, Zone::Data, Home::System, 2 * PAGE)?,
        );
        batch
            .span()
            .slice(0, BatchBufferEnd::BYTES)
            .write(BatchBufferEnd::new().bytes());
        let context = HardwareContext::new(vm, Engine::Copy, Priority::default())?;
        Ok(Self {
            gpu,
            context,
            done: Syncobj::new(&vm.file)?,
            batch,
        })
    }

    /// Fails if the kernel refuses the pages of `object`.
    pub fn pin(&self, object: &Object, address: u64) -> Result<()> {
        let mut objects = ObjectList::default();
        objects.add(&self.batch.fixed_objects()[self.gpu], self.batch.address());
        objects.add(object, address);
        let commands = 0..(BatchBufferEnd::BYTES + Noop::BYTES) as u32;
        self.context
            .submit(&mut objects, commands, std::iter::empty(), &self.done)
    }

    /// Waits until none of its batches lists anything, after [`Probe::pin`] has succeeded.
    pub fn wait(&self) {
        self.done.wait(REQUEST_LIMIT);
    }
}
