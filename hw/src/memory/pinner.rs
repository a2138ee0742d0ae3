//! Pins user pages for a discrete GPU, on which only an execbuffer does that.
//!
//! The batch is empty, and has a hardware context of its own, so a refusal costs no stream its state. Pages that pass
//! stay pinned and bound for the batch that uses them.

use std::sync::Arc;

use niobe_commands::{BatchBufferEnd, Layout, Noop};

use super::addresses::{VmLayout, Zone};
use super::block::Block;
use crate::kmd::{Engine, HardwareContext, Object, ObjectList, Region, Syncobj};
use crate::{PAGE, Priority, Result};

#[derive(Debug)]
pub struct Pinner {
    gpu: usize,
    context: HardwareContext,
    /// It follows the last batch.
    done: Syncobj,
    batch: Block,
}

impl Pinner {
    pub fn new(addresses: &Arc<VmLayout>, gpu: usize) -> Result<Self> {
        // The command streamer reads ahead.
        let vm = &addresses.gpus[gpu].vm;
        let batch = Block::new(addresses, Zone::Data, Region::System, 2 * PAGE)?;
        batch
            .span()
            .slice(0, BatchBufferEnd::BYTES)
            .write(BatchBufferEnd::new().bytes());
        let context = HardwareContext::new(vm, Engine::Copy, Priority::default())?;
        Ok(Self {
            gpu,
            done: context.new_syncobj()?,
            context,
            batch,
        })
    }

    /// Fails if i915 refuses the pages of `object`.
    pub fn pin(&self, object: &Object, address: u64) -> Result<()> {
        let mut objects = ObjectList::default();
        objects.add(&self.batch.fixed_objects()[self.gpu], self.batch.address());
        objects.add(object, address);
        let commands = 0..(BatchBufferEnd::BYTES + Noop::BYTES) as u32;
        self.context.submit(&objects, commands, [], &self.done)
    }

    /// Waits until none of its batches lists anything, after [`Pinner::pin`] has succeeded.
    pub fn wait(&self) {
        self.done.wait_for_end();
    }
}
