//! What can be known about a stream's batches without its lock.

use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::sync::OnceCell;

use super::Stream;
use crate::Error;
use crate::encoding::FenceWords;

/// The progress of a stream, in sequence numbers of batches. It is written under the stream's lock.
#[derive(Debug)]
pub struct Timeline {
    pub stream: Weak<Stream>,
    pub words: FenceWords,
    /// The last batch with commands.
    pub encoded: AtomicU64,
    /// The last batch that was submitted.
    pub submitted: AtomicU64,
    /// Every batch up to this one has ended, well or not.
    pub retired: AtomicU64,
    /// The first batch that failed.
    lost_from: AtomicU64,
    cause: OnceCell<Error>,
}

impl Timeline {
    pub fn new(stream: Weak<Stream>, words: FenceWords) -> Self {
        Self {
            stream,
            words,
            encoded: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            lost_from: AtomicU64::new(u64::MAX),
            cause: OnceCell::new(),
        }
    }

    /// Fails the batch `seqno` and all after it.
    pub fn lose(&self, seqno: u64, cause: Error) {
        _ = self.cause.set(cause);
        self.lost_from.fetch_min(seqno, Ordering::Release);
    }

    /// Why the batch `seqno` has failed or will.
    #[inline(always)]
    pub fn failure(&self, seqno: u64) -> Option<Error> {
        if seqno < self.lost_from.load(Ordering::Acquire) {
            return None;
        }
        self.cause.get().copied()
    }

    /// Why the stream is lost.
    pub fn loss(&self) -> Option<Error> {
        self.failure(u64::MAX - 1)
    }

    pub fn is_submitted(&self, seqno: u64) -> bool {
        seqno <= self.submitted.load(Ordering::Acquire) || self.is_retired(seqno)
    }

    pub fn is_retired(&self, seqno: u64) -> bool {
        seqno <= self.retired.load(Ordering::Acquire)
    }

    /// Whether the batch has ended, even if nobody has retired it yet.
    pub fn has_ended(&self, seqno: u64) -> bool {
        self.words.show(seqno) || self.is_retired(seqno)
    }
}
