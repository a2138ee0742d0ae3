//! Runs commands in order on one hardware context, and decides when batches go to the kernel.
//!
//! A lone command is submitted at once. Those that follow closely share a batch, whose tail the submit thread sends.
//! The kernel is given only a few batches at a time; the rest are held here until earlier ones end.
//!
//! A stream whose batch is refused or killed is lost: that batch and all after it fail, since they rely on its state.
//!
//! No thread waits for one stream's lock while it holds another's.

mod fence;
mod pipe;
mod submitter;

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use fence::Dependency;
pub use fence::{Fence, FenceRef, Progress};
use niobe_debug_flags::{self as flags, DispatchMode};
use niobe_host::{Mutex, MutexGuard, monotonic_ns};
use pipe::Pipe;
use smallvec::SmallVec;

use crate::batch::FenceWords;
use crate::i915::Engine;
use crate::{Encoder, Error, Result, Space};

/// A command that comes this soon after the last submission is part of a burst.
const BURST_GAP_NS: u64 = 200_000;
/// An enqueue waits for the GPU when this many batches are held, so that memory stays bounded.
const MAX_HELD: usize = 1024;

/// How the kernel ranks a stream against others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Priority {
    Low,
    #[default]
    Medium,
    High,
}

/// Commands that run in order on one GPU.
#[derive(Debug)]
pub struct Stream {
    pipe: Mutex<Pipe>,
    timeline: Timeline,
    engine: Engine,
}

/// What can be known about a stream's batches without its lock.
#[derive(Debug)]
struct Timeline {
    words: FenceWords,
    /// The last batch with commands.
    encoded: AtomicU64,
    /// The last batch that the kernel was given.
    submitted: AtomicU64,
    /// Every batch up to this one has ended, well or not.
    settled: AtomicU64,
    /// The first batch that failed.
    lost_from: AtomicU64,
    cause: OnceLock<Error>,
}

impl Timeline {
    fn lose(&self, seqno: u64, cause: Error) {
        _ = self.cause.set(cause);
        self.lost_from.fetch_min(seqno, Ordering::Release);
    }

    /// Why the batch `seqno` has failed or will.
    #[inline]
    fn failure(&self, seqno: u64) -> Option<Error> {
        if seqno >= self.lost_from.load(Ordering::Acquire) {
            self.cause.get().copied()
        } else {
            None
        }
    }

    /// Why the stream is lost.
    #[inline]
    fn loss(&self) -> Option<Error> {
        self.failure(u64::MAX - 1)
    }

    #[inline]
    fn has_settled(&self, seqno: u64) -> bool {
        seqno <= self.settled.load(Ordering::Acquire)
    }
}

impl Stream {
    /// A stream for kernels on the GPU number `gpu` of `space`.
    pub fn new(space: &Arc<Space>, gpu: usize, priority: Priority) -> Result<Arc<Self>> {
        Self::on_engine(space, gpu, space.gpu(gpu).adapter.generation.facts().engine, priority)
    }

    /// A stream on that GPU's copy engine.
    pub(crate) fn for_copies(space: &Arc<Space>, gpu: usize) -> Result<Arc<Self>> {
        Self::on_engine(space, gpu, Engine::Copy, Priority::default())
    }

    fn on_engine(space: &Arc<Space>, gpu: usize, engine: Engine, priority: Priority) -> Result<Arc<Self>> {
        let words = FenceWords::new(space)?;
        let pipe = Pipe::new(space, gpu, engine, priority, words.clone())?;
        let timeline = Timeline {
            words,
            encoded: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            settled: AtomicU64::new(0),
            lost_from: AtomicU64::new(u64::MAX),
            cause: OnceLock::new(),
        };
        Ok(Arc::new(Self {
            pipe: Mutex::new(pipe),
            timeline,
            engine,
        }))
    }

    /// Starts a command.
    #[inline(always)]
    pub fn record(self: &Arc<Self>) -> Result<Recorder<'_>> {
        let pipe = self.pipe.lock();
        self.check()?;
        Ok(Recorder { stream: self, pipe })
    }

    /// Starts a command that runs after `fences`, which belong to streams on the same GPU.
    pub fn record_after<'a>(self: &Arc<Self>, fences: impl Iterator<Item = FenceRef<'a>>) -> Result<Recorder<'_>> {
        let (mut foreign, mut latest_own) = (SmallVec::<[FenceRef<'_>; 4]>::new(), 0);
        for fence in fences {
            match foreign.iter_mut().find(|known| known.shares_stream(fence)) {
                _ if fence.is_on(self) => latest_own = latest_own.max(fence.seqno()),
                Some(known) if known.seqno() < fence.seqno() => *known = fence,
                Some(_) => {}
                None => foreign.push(fence),
            }
        }
        let waits: SmallVec<[_; 4]> = foreign.into_iter().filter_map(Dependency::on).collect();
        let mut recorder = self.record()?;
        if !waits.is_empty() {
            // Earlier commands must not wait too: the other stream may be waiting for them.
            recorder.close();
            recorder.make_room(0, 0)?;
            recorder.open.waits.extend(waits);
        } else if latest_own == recorder.open.seqno {
            recorder.barrier();
        }
        Ok(recorder)
    }

    /// Fails if the stream is lost.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.timeline.loss().map_or(Ok(()), Err)
    }

    /// The fence of the batch `seqno`.
    #[inline]
    pub fn fence(self: &Arc<Self>, seqno: u64) -> FenceRef<'_> {
        Fence::new(self, seqno)
    }

    /// The number of the last batch with commands.
    #[inline]
    pub fn last_seqno(&self) -> u64 {
        self.timeline.encoded.load(Ordering::Acquire)
    }

    /// Lets go of the memory of the batches that have ended.
    pub fn retire(&self) {
        self.pipe.lock().retire(&self.timeline, false);
    }

    /// Makes sure that every command reaches the GPU with no further call.
    pub fn flush(self: &Arc<Self>) {
        let mut pipe = self.pipe.lock();
        pipe.in_burst = false;
        pipe.demand(u64::MAX);
        self.pump(&mut pipe);
    }

    /// Lets go of what an idle stream needed for past kernels.
    pub fn trim(&self) {
        self.pipe.lock().encoder.trim();
    }

    /// Submits what is due and has room, and leaves the rest to the submit thread.
    #[inline(always)]
    fn pump(self: &Arc<Self>, pipe: &mut Pipe) {
        pipe.submit_due(&self.timeline);
        if pipe.needs_thread() && !pipe.enlisted {
            pipe.enlisted = submitter::enlist(self);
        }
    }
}

/// Adds one command to a stream.
pub struct Recorder<'a> {
    stream: &'a Arc<Stream>,
    pipe: MutexGuard<'a, Pipe>,
}

impl Recorder<'_> {
    /// Ends the command, and returns the number of the batch in which it ends.
    #[inline(always)]
    pub fn commit(self) -> u64 {
        let Self { stream, mut pipe } = self;
        let seqno = pipe.encoder.last_seqno();
        stream.timeline.encoded.store(seqno, Ordering::Release);
        if !(pipe.in_burst && pipe.enlisted && pipe.encoder.closed.is_empty()) {
            Self::schedule(stream, &mut pipe, seqno);
            // Without the submit thread nothing would send what is held, so wait until it has gone.
            let allowed = if pipe.enlisted { MAX_HELD } else { 0 };
            let over_limit = pipe.encoder.closed.iter().rev().nth(allowed).map(|batch| batch.seqno);
            drop(pipe);
            if let Some(held) = over_limit {
                stream.wait_until_submitted(held);
            }
        }
        seqno
    }

    fn schedule(stream: &Arc<Stream>, pipe: &mut Pipe, seqno: u64) {
        let at_once = match flags::CsrDispatchMode.get() {
            DispatchMode::Batched => false,
            DispatchMode::Immediate => true,
            DispatchMode::Adaptive => !pipe.in_burst || monotonic_ns() - pipe.last_submission_ns > BURST_GAP_NS,
        };
        pipe.in_burst = true;
        if at_once {
            pipe.demand(seqno);
        }
        stream.pump(pipe);
        if pipe.needs_thread() && !pipe.enlisted {
            pipe.encoder.close();
            pipe.submit_due(&stream.timeline);
        }
    }
}

impl Deref for Recorder<'_> {
    type Target = Encoder;

    #[inline]
    fn deref(&self) -> &Encoder {
        &self.pipe.encoder
    }
}

impl DerefMut for Recorder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Encoder {
        &mut self.pipe.encoder
    }
}
