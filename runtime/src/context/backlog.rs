//! Bounds the memory that only queued commands keep alive.
//!
//! A program that makes a buffer for each launch and releases it at once would otherwise fill the machine's memory as
//! fast as it can enqueue. So each time that some amount has piled up, the program waits for the work that was queued
//! the time before, which leaves the GPU plenty to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use niobe_host::Mutex;
use niobe_hw::{Fence, Memory};

use super::Context;

const STEP: usize = 256 << 20;
/// Smaller amounts are bounded well enough by the number of batches that a stream holds.
const LEAST_COUNTED: usize = 8 << 10;

#[derive(Default)]
pub struct Backlog {
    bytes: AtomicUsize,
    /// The ends of all streams when `bytes` last reached a step.
    marks: Mutex<Vec<Fence>>,
}

impl Context {
    /// Notes that the application has let go of `memory`, which commands may still use.
    #[inline]
    pub(crate) fn note_release(&self, memory: &Arc<Memory>) {
        if Arc::strong_count(memory) > 1 {
            self.note_backlog(memory.size());
        }
    }

    /// Notes that a command may keep `bytes` to itself until it has run.
    #[inline]
    pub(crate) fn note_backlog(&self, bytes: usize) {
        if let Some(resources) = self.resources_if_made().filter(|_| bytes >= LEAST_COUNTED) {
            resources.backlog.bytes.fetch_add(bytes, Ordering::Relaxed);
        }
    }

    /// Waits if too much has piled up. The caller holds no lock.
    #[inline]
    pub(crate) fn limit_backlog(&self) {
        if let Some(resources) = self.resources_if_made()
            && resources.backlog.bytes.load(Ordering::Relaxed) >= STEP
        {
            resources.backlog.bytes.store(0, Ordering::Relaxed);
            let marks = self
                .streams()
                .iter()
                .map(|stream| stream.fence(stream.last_seqno()).to_owned())
                .collect();
            let earlier = std::mem::replace(&mut *resources.backlog.marks.lock(), marks);
            // A failure is the concern of the queue that it happened on.
            earlier.iter().for_each(|mark| _ = mark.wait());
        }
    }
}
