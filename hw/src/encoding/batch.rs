//! A batch, and everything that it keeps alive.

use std::ops::Range;
use std::sync::Arc;

use super::{DurationEstimate, Load, Recording};
use crate::kmd::ObjectList;
use crate::memory::Residency;
use crate::{Error, Memory, Result};

/// How many of the latest uses are searched before memory is held a second time.
const RECENT_USES: usize = 12;

/// Commands that go into one execbuffer, and everything that they use. Its vectors are reused.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Its place in its stream, from 1.
    pub seqno: u64,
    /// Where the commands lie in the first of `memory`.
    pub commands: Range<u32>,
    pub objects: ObjectList,
    /// Dropped before `memory`, whose addresses they are bound at.
    pub(super) residencies: Vec<Arc<Residency>>,
    pub memory: Vec<Arc<Memory>>,
    /// Why some memory that the next command needs could not be listed.
    pub(super) refusal: Option<Error>,
    /// The recordings that it calls.
    pub recordings: Vec<Arc<Recording>>,
    pub load: Load,
    /// The work-items that it runs of each kernel.
    pub estimates: Vec<(Arc<DurationEstimate>, u64)>,
    /// The encoder's count of staged bytes when the batch was opened.
    pub staged_before: u64,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.memory.is_empty()
    }

    /// Lets the batch reach `memory` on the space's GPU number `gpu`, and holds it until the batch is cleared.
    pub fn uses(&mut self, memory: &Arc<Memory>, gpu: usize) {
        let recent = &self.memory[self.memory.len().saturating_sub(RECENT_USES)..];
        if !recent.iter().any(|held| Arc::ptr_eq(held, memory)) {
            self.hold(memory, gpu);
        }
    }

    fn hold(&mut self, memory: &Arc<Memory>, gpu: usize) {
        match memory.list(gpu, &mut self.objects) {
            Ok(residency) => {
                self.residencies.extend(residency);
                self.memory.push(memory.clone());
            }
            Err(refusal) => self.refusal = Some(refusal),
        }
    }

    /// Fails if memory that it was told of since the last call cannot be used.
    pub fn check_uses(&mut self) -> Result<()> {
        self.refusal.take().map_or(Ok(()), Err)
    }

    /// Notes that the batch runs `items` work-items of the kernel that `estimate` measures, and returns its entry.
    pub fn runs(&mut self, estimate: &Arc<DurationEstimate>, items: u64) -> usize {
        let is_own = |(known, _): &(_, _)| Arc::ptr_eq(known, estimate);
        let entry = self.estimates.iter().rposition(is_own).unwrap_or_else(|| {
            self.estimates.push((estimate.clone(), 0));
            self.estimates.len() - 1
        });
        self.estimates[entry].1 = self.estimates[entry].1.saturating_add(items);
        entry
    }

    /// Lets go of what its kernels used, and holds on to its own commands.
    pub fn keep_only_commands(&mut self) {
        self.residencies.clear();
        self.memory.truncate(1);
        self.recordings.clear();
    }

    /// Lets go of everything that it used.
    pub fn clear(&mut self) {
        self.keep_only_commands();
        self.objects.clear();
        self.memory.clear();
        self.estimates.clear();
        self.load = Load::default();
    }
}
