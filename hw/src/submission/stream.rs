//! Runs commands in order on one hardware context, and decides when batches are submitted.
//!
//! A lone command is submitted at once. Those that follow closely share a batch, whose tail the submit thread sends.
//! Only a few batches are in flight at a time; the rest are held here until the engine's budget has room.
//!
//! A stream whose batch is refused or killed is lost: that batch and all after it fail, since they rely on its state.
//!
//! No thread waits for one stream's lock while it holds another's.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use niobe_debug_flags::{self as flags, DispatchMode};
use niobe_host::{Mutex, MutexGuard, monotonic_ns, rank};
use smallvec::SmallVec;

use super::fence::Dependency;
use super::state::SubmitState;
use super::timeline::Timeline;
use super::{Fence, FenceRef, submit_thread};
use crate::encoding::FenceWords;
use crate::kmd::{Engine, HardwareContext, Priority};
use crate::{AddressSpace, Encoder, Result};

/// A command that comes this soon after the last submission is part of a burst.
const BURST_GAP_NS: u64 = 200_000;
/// Back-pressure: an enqueue waits for the GPU when more batches than this are held.
const MAX_HELD_BATCHES: usize = 1024;
/// It also waits when the held batches keep more staging memory than this.
const MAX_HELD_STAGING: u64 = 32 << 20;

/// Commands that run in order on one GPU.
#[derive(Debug)]
pub struct Stream {
    pub(super) state: Mutex<SubmitState, rank::Stream>,
    pub(super) timeline: Arc<Timeline>,
    pub(super) engine: Engine,
}

impl Stream {
    /// A stream for kernels on the GPU number `gpu` of `space`.
    pub fn new(space: &Arc<AddressSpace>, gpu: usize, priority: Priority) -> Result<Arc<Self>> {
        Self::on_engine(space, gpu, space.gpu(gpu).adapter.kernel_engine(), priority)
    }

    /// A stream on that GPU's copy engine.
    pub(crate) fn for_copies(space: &Arc<AddressSpace>, gpu: usize) -> Result<Arc<Self>> {
        Self::on_engine(space, gpu, Engine::Copy, Priority::default())
    }

    fn on_engine(space: &Arc<AddressSpace>, gpu: usize, engine: Engine, priority: Priority) -> Result<Arc<Self>> {
        let words = FenceWords::new(space)?;
        let encoder = Encoder::new(space, gpu, engine, Some(words.clone()))?;
        let context = HardwareContext::new(&space.gpu(gpu).vm, engine, priority)?;
        Ok(Arc::new_cyclic(|stream| {
            let timeline = Arc::new(Timeline::new(stream.clone(), words));
            Self {
                state: Mutex::new(SubmitState::new(encoder, context, timeline.clone())),
                timeline,
                engine,
            }
        }))
    }

    /// Starts a command.
    #[inline(always)]
    pub fn record(self: &Arc<Self>) -> Result<Recorder<'_>> {
        let state = self.state.lock();
        self.check()?;
        Ok(Recorder { stream: self, state })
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
            let seqno = recorder.open.seqno;
            recorder.state.waits.extend(waits.into_iter().map(|wait| (seqno, wait)));
        } else if latest_own == recorder.open.seqno {
            recorder.barrier();
        }
        Ok(recorder)
    }

    /// Fails if the stream is lost.
    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        self.timeline.loss().map_or(Ok(()), Err)
    }

    /// The fence of the batch `seqno`.
    pub fn fence(self: &Arc<Self>, seqno: u64) -> FenceRef<'_> {
        Fence::new(self, seqno)
    }

    /// The fence of the last batch with commands.
    pub fn last_fence(self: &Arc<Self>) -> FenceRef<'_> {
        self.fence(self.last_seqno())
    }

    /// The number of the last batch with commands.
    pub fn last_seqno(&self) -> u64 {
        self.timeline.encoded.load(Ordering::Acquire)
    }

    /// Lets go of the memory of the batches that have ended.
    pub fn retire(&self) {
        self.state.lock().retire(false);
    }

    /// Makes sure that every command reaches the GPU with no further call.
    pub fn flush(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.in_burst = false;
        state.request(u64::MAX);
        self.submit_or_delegate(&mut state);
    }

    /// Lets go of what an idle stream needed for past kernels.
    pub fn trim(&self) {
        self.state.lock().encoder.trim();
    }

    /// Submits what is due and has room, and leaves the rest to the submit thread.
    pub(super) fn submit_or_delegate(self: &Arc<Self>, state: &mut SubmitState) {
        state.submit_due();
        if state.needs_thread() && !state.is_with_thread {
            state.is_with_thread = submit_thread::add(self);
        }
    }
}

/// Adds one command to a stream.
pub struct Recorder<'a> {
    stream: &'a Arc<Stream>,
    state: MutexGuard<'a, SubmitState>,
}

impl Recorder<'_> {
    /// Ends the command, and returns the number of the batch in which it ends.
    #[inline(always)]
    pub fn commit(self) -> u64 {
        let Self { stream, mut state } = self;
        let seqno = state.encoder.last_seqno();
        stream.timeline.encoded.store(seqno, Ordering::Release);
        if !(state.in_burst && state.is_with_thread && state.encoder.closed.is_empty()) {
            Self::schedule(stream, &mut state, seqno);
            let over_limit = batch_over_limit(&state);
            drop(state);
            if let Some(held) = over_limit {
                stream.wait_until_submitted(held);
            }
        }
        seqno
    }

    fn schedule(stream: &Arc<Stream>, state: &mut SubmitState, seqno: u64) {
        let at_once = match flags::CsrDispatchMode.get() {
            DispatchMode::Batched => false,
            DispatchMode::Immediate => true,
            DispatchMode::Adaptive => !state.in_burst || monotonic_ns() - state.last_submission_ns > BURST_GAP_NS,
        };
        state.in_burst = true;
        if at_once {
            state.request(seqno);
        }
        stream.submit_or_delegate(state);
        if state.needs_thread() && !state.is_with_thread {
            state.encoder.close();
            state.submit_due();
        }
    }
}

impl Deref for Recorder<'_> {
    type Target = Encoder;

    fn deref(&self) -> &Encoder {
        &self.state.encoder
    }
}

impl DerefMut for Recorder<'_> {
    fn deref_mut(&mut self) -> &mut Encoder {
        &mut self.state.encoder
    }
}

/// The held batch that must be submitted before an enqueue returns.
fn batch_over_limit(state: &SubmitState) -> Option<u64> {
    let held = &state.encoder.closed;
    let (oldest, newest) = held.front().zip(held.back())?;
    if !state.is_with_thread {
        // Nothing else would submit what is held.
        return Some(newest.seqno);
    }
    let is_over = held.len() > MAX_HELD_BATCHES || state.encoder.staged_bytes - oldest.staged_before > MAX_HELD_STAGING;
    is_over.then_some(oldest.seqno)
}
