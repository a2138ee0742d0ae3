//! Commands that are encoded once and run many times.

use std::sync::Arc;

use super::{Batch, Encoder, Load};
use crate::AddressSpace;

/// Commands that a stream can call. They have their own scratch memory, so only one stream may.
#[derive(Debug)]
pub struct Recording {
    parts: Vec<Batch>,
}

impl Recording {
    /// Records what `encode` adds, for the GPU number `gpu` of `space`.
    pub fn new<E: From<crate::Error>>(
        space: &Arc<AddressSpace>,
        gpu: usize,
        encode: impl FnOnce(&mut Encoder) -> Result<(), E>,
    ) -> Result<Arc<Self>, E> {
        let mut encoder = Encoder::new(space, gpu, space.gpu(gpu).adapter.kernel_engine(), None)?;
        encode(&mut encoder)?;
        encoder.close();
        Ok(Arc::new(Self {
            parts: encoder.closed.drain(..).map(|part| *part).collect(),
        }))
    }

    /// Whether it should be recorded anew, because its kernels have turned out far quicker or slower than was thought.
    pub fn is_outdated(&self) -> bool {
        let is_too_long = |part: &Batch| part.load.walkers > 1 && part.present_load().ns > 4 * Load::BATCH.ns;
        // A part that ended for its time would now hold several times as much.
        let is_too_short = |part: &Batch| part.load.ns >= Load::BATCH.ns && part.present_load().ns < Load::BATCH.ns / 4;
        self.parts.iter().any(is_too_long) || self.parts.iter().rev().skip(1).any(is_too_short)
    }

    /// Pieces that each set up all their state, so that each can go in another batch.
    pub(super) fn parts(&self) -> &[Batch] {
        &self.parts
    }
}

impl Batch {
    /// The GPU address of the first command.
    pub(crate) fn address(&self) -> u64 {
        self.memory[0].address() + u64::from(self.commands.start)
    }

    /// Takes on everything that `part` of `recording` uses and runs.
    pub(super) fn calls(&mut self, recording: &Arc<Recording>, part: &Self) {
        self.objects.extend(&part.objects);
        self.recordings.push(recording.clone());
        self.load = self.load + part.present_load();
        for (estimate, items) in &part.estimates {
            self.runs(estimate, *items);
        }
    }

    /// Its load by what is known of its kernels now.
    pub(crate) fn present_load(&self) -> Load {
        let known: Option<Load> = self
            .estimates
            .iter()
            .map(|(estimate, items)| estimate.known_load(*items))
            .sum();
        Load {
            walkers: self.load.walkers,
            ns: known.map_or(self.load.ns, |known| known.ns),
        }
    }
}
