//! Commands that are encoded once and run many times.

use std::sync::Arc;

use super::{Batch, Encoder};
use crate::Space;

/// Commands that a stream can call. They have their own scratch memory, so only one stream may.
#[derive(Debug)]
pub struct Recording {
    parts: Vec<Batch>,
}

impl Recording {
    /// Records what `encode` adds, for the GPU number `gpu` of `space`.
    pub fn new<E: From<crate::Error>>(
        space: &Arc<Space>,
        gpu: usize,
        encode: impl FnOnce(&mut Encoder) -> Result<(), E>,
    ) -> Result<Arc<Self>, E> {
        let mut encoder = Encoder::new(space, gpu, None)?;
        encode(&mut encoder)?;
        encoder.close();
        Ok(Arc::new(Self { parts: encoder.closed.drain(..).map(|part| *part).collect() }))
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
        self.load.walkers += part.load.walkers;
        for (gauge, items) in &part.gauges {
            self.runs(gauge, *items);
            self.load.ns = self.load.ns.saturating_add(gauge.estimate(*items).ns);
        }
    }
}
