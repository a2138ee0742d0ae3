//! Turns launches into batches of GPU commands.

mod blit;
mod chunk;
mod dispatch;
mod encoder;
mod load;
mod local_ids;
mod pipeline;
mod recording;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use chunk::Chunk;
pub use dispatch::{Dispatch, DispatchState, KernelShape, RepeatKey};
pub(crate) use dispatch::{REGISTER_BYTES, StateLayout};
pub use encoder::Encoder;
pub(crate) use encoder::FenceWords;
pub use load::Gauge;
pub(crate) use load::Load;
pub(crate) use pipeline::{Mode, Scratch};
pub use recording::Recording;

use crate::i915::{ObjectList, Syncobj};
use crate::memory::Lodging;
use crate::stream::Dependency;
use crate::{Error, Memory, Result};

/// How many of the latest uses are searched before memory is held a second time.
const RECENT_USES: usize = 12;

/// Commands that go to the kernel in one call, and everything that they use. Its vectors are reused.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Its place in its stream, from 1.
    pub seqno: u64,
    /// Where the commands lie in the first of `memory`.
    pub commands: Range<u32>,
    pub objects: ObjectList,
    /// They go before the memory, whose addresses they have.
    lodgings: Vec<Arc<Lodging>>,
    pub memory: Vec<Arc<Memory>>,
    /// Why some memory that the next command needs could not be listed.
    refusal: Option<Error>,
    /// The recordings that it calls.
    pub recordings: Vec<Arc<Recording>>,
    /// The batches of other streams that must run first.
    pub waits: Vec<Dependency>,
    pub load: Load,
    /// The work-items that it runs of each kernel.
    pub gauges: Vec<(Arc<Gauge>, u64)>,
    pub done: Option<Arc<Syncobj>>,
    pub submitted_ns: u64,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.memory.is_empty()
    }

    /// Lets the batch reach `memory` on the space's GPU number `gpu`, and holds it until the batch is cleared.
    #[inline(always)]
    pub fn uses(&mut self, memory: &Arc<Memory>, gpu: usize) {
        let recent = &self.memory[self.memory.len().saturating_sub(RECENT_USES)..];
        if !recent.iter().any(|held| Arc::ptr_eq(held, memory)) {
            self.hold(memory, gpu);
        }
    }

    fn hold(&mut self, memory: &Arc<Memory>, gpu: usize) {
        match memory.list(gpu, &mut self.objects) {
            Ok(lodging) => {
                self.lodgings.extend(lodging);
                self.memory.push(memory.clone());
            }
            Err(refusal) => self.refusal = Some(refusal),
        }
    }

    /// Fails if memory that it was told of since the last call cannot be used.
    #[inline]
    pub fn check_uses(&mut self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Notes that the batch runs `items` work-items of the kernel that `gauge` measures, and returns its entry.
    #[inline]
    pub fn runs(&mut self, gauge: &Arc<Gauge>, items: u64) -> usize {
        let entry = self
            .gauges
            .iter()
            .rposition(|(known, _)| Arc::ptr_eq(known, gauge))
            .unwrap_or_else(|| {
                self.gauges.push((gauge.clone(), 0));
                self.gauges.len() - 1
            });
        self.gauges[entry].1 = self.gauges[entry].1.saturating_add(items);
        entry
    }

    /// Lets go of what its kernels used, and holds on to its own commands.
    pub fn keep_only_commands(&mut self) {
        self.lodgings.clear();
        self.memory.truncate(1);
        self.recordings.clear();
        self.waits.clear();
    }

    /// Lets go of everything that it used.
    pub fn clear(&mut self) {
        self.keep_only_commands();
        self.objects.clear();
        self.memory.clear();
        self.gauges.clear();
        self.load = Load::default();
    }
}
