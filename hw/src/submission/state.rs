//! A stream's batches on their way from the encoder to the kernel driver, and until they are retired.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use niobe_commands::Listing;
use niobe_debug_flags::{self as flags, DispatchMode};
use niobe_host::monotonic_ns;
use smallvec::SmallVec;

use super::budget::EngineBudget;
use super::fence::Dependency;
use super::timeline::Timeline;
use crate::encoding::{Batch, FenceWords, Load};
use crate::kmd::{HardwareContext, REQUEST_LIMIT, Syncobj};
use crate::{Encoder, Error, Result};

/// A killed batch never writes its fence word, so the syncobj of one that has shown no end for this long is checked.
const SYNCOBJ_CHECK_NS: u64 = 20_000_000;
const KEPT_SYNCOBJS: usize = 4 * FenceWords::COUNT;

/// A submitted batch.
#[derive(Debug)]
struct InFlight {
    batch: Box<Batch>,
    waits: SmallVec<[Dependency; 1]>,
    done: Arc<Syncobj>,
    submitted_ns: u64,
}

/// All of a stream that its lock guards.
#[derive(Debug)]
pub struct SubmitState {
    pub encoder: Encoder,
    /// The batches of other streams that unsubmitted batches wait for, by the waiting batch's number.
    pub waits: VecDeque<(u64, Dependency)>,
    /// Oldest first.
    in_flight: VecDeque<InFlight>,
    /// The batch that was retired last. The GPU may not have fetched the commands after its fence write yet, so they stay
    /// until the next batch has run.
    last_retired: Option<(Box<Batch>, Arc<Syncobj>)>,
    spare_syncobjs: Vec<Arc<Syncobj>>,
    context: HardwareContext,
    timeline: Arc<Timeline>,
    pub budget: Arc<EngineBudget>,
    /// Batches up to this one are submitted as soon as there is room.
    requested: u64,
    /// Whether a command came since the application last flushed or waited.
    pub in_burst: bool,
    /// Whether the submit thread looks after the stream.
    pub is_with_thread: bool,
    pub last_submission_ns: u64,
    last_retirement_ns: u64,
    last_check_ns: u64,
}

impl SubmitState {
    pub fn new(encoder: Encoder, context: HardwareContext, timeline: Arc<Timeline>) -> Self {
        Self {
            budget: EngineBudget::of(encoder.adapter()),
            encoder,
            waits: VecDeque::new(),
            in_flight: VecDeque::new(),
            last_retired: None,
            spare_syncobjs: Vec::new(),
            context,
            timeline,
            requested: 0,
            in_burst: false,
            is_with_thread: false,
            last_submission_ns: 0,
            last_retirement_ns: 0,
            last_check_ns: 0,
        }
    }

    /// Asks for the submission of the batches up to `seqno` that have commands now.
    pub fn request(&mut self, seqno: u64) {
        self.requested = self.requested.max(seqno.min(self.encoder.last_seqno()));
    }

    /// Whether there are commands that must be submitted with no further call.
    pub fn needs_thread(&self) -> bool {
        let waits_for_flush = || flags::CsrDispatchMode.get() == DispatchMode::Batched && !self.open_is_requested();
        !self.encoder.closed.is_empty() || !(self.encoder.open.is_empty() || waits_for_flush())
    }

    fn open_is_requested(&self) -> bool {
        self.requested >= self.encoder.open.seqno
    }

    /// Submits closed batches, and the open one if it is requested, while there is room. An open batch that must wait
    /// stays open, so that more commands can join it. Returns whether any was submitted.
    pub fn submit_due(&mut self) -> bool {
        let mut any = false;
        while (!self.encoder.closed.is_empty() || self.open_is_requested()) && self.submit_next() {
            any = true;
        }
        any
    }

    fn next_batch(&self) -> &Batch {
        self.encoder.closed.front().unwrap_or(&self.encoder.open)
    }

    /// What the next batch waits for.
    pub fn next_waits(&mut self) -> impl Iterator<Item = &mut Dependency> {
        let next = self.next_batch().seqno;
        self.waits
            .iter_mut()
            .map_while(move |(seqno, wait)| (*seqno == next).then_some(wait))
    }

    fn submit_next(&mut self) -> bool {
        let now = monotonic_ns();
        self.retire_at(now, false);
        if self.next_batch().is_empty()
            || self.in_flight.len() == FenceWords::COUNT
            || !self.next_waits().all(Dependency::resolve)
        {
            return false;
        }
        let (seqno, load) = (self.next_batch().seqno, self.next_batch().present_load());
        let is_idle = self.in_flight.is_empty();
        if load.walkers > 0 && !self.budget.admit(&self.timeline, seqno, load, is_idle, now) {
            return false;
        }
        if self.encoder.closed.is_empty() {
            self.encoder.close();
        }
        let mut batch = self.encoder.closed.pop_front().expect("the next batch is closed");
        batch.load = load;
        let mut waits = SmallVec::new();
        while let Some((_, wait)) = self.waits.pop_front_if(|wait| wait.0 == seqno) {
            waits.push(wait);
        }
        self.last_submission_ns = now;
        match self.submit(&batch, &waits) {
            Ok(done) => {
                self.in_flight.push_back(InFlight {
                    batch,
                    waits,
                    done,
                    submitted_ns: now,
                });
                self.timeline.submitted.store(seqno, Ordering::Release);
            }
            Err(error) => {
                drop((waits, batch));
                self.lose(seqno, error);
            }
        }
        true
    }

    fn submit(&mut self, batch: &Batch, waits: &[Dependency]) -> Result<Arc<Syncobj>> {
        if let Some(error) = waits.iter().find_map(Dependency::failure) {
            return Err(error);
        }
        let _span = niobe_trace::span(niobe_trace::Category::Batch, "submit batch");
        if flags::PrintExecutionBuffer.get() {
            print(batch);
        }
        // Whoever still waits on a syncobj must not be handed a later batch.
        let is_unused = |spare: &Arc<_>| Arc::strong_count(spare) == 1;
        let done = match self.spare_syncobjs.iter().rposition(is_unused) {
            Some(index) => self.spare_syncobjs.swap_remove(index),
            None => Arc::new(self.context.new_syncobj()?),
        };
        let waits = waits.iter().filter_map(Dependency::syncobj);
        self.context
            .submit(&batch.objects, batch.commands.clone(), waits, &done)?;
        Ok(done)
    }

    /// Releases the batches that have ended. With `check_syncobj` that includes one that was killed just now.
    pub fn retire(&mut self, check_syncobj: bool) {
        if !self.in_flight.is_empty() {
            self.retire_at(monotonic_ns(), check_syncobj);
        }
    }

    fn retire_at(&mut self, now: u64, mut check_syncobj: bool) {
        let Some(oldest) = self.in_flight.front() else { return };
        check_syncobj |= now - self.last_check_ns.max(oldest.submitted_ns) > SYNCOBJ_CHECK_NS;
        if check_syncobj {
            self.last_check_ns = now;
        }
        let previous_end = self.last_retirement_ns;
        while let Some(outcome) = self.oldest_outcome(now, check_syncobj)
            && let Some(mut ended) = self.in_flight.pop_front()
        {
            let seqno = ended.batch.seqno;
            for (estimate, items) in &ended.batch.estimates {
                estimate.observe(*items, now - previous_end.max(ended.submitted_ns));
            }
            self.last_retirement_ns = now;
            drop(ended.waits);
            ended.batch.keep_only_commands();
            if let Some((batch, done)) = self.last_retired.replace((ended.batch, ended.done)) {
                if self.spare_syncobjs.len() < KEPT_SYNCOBJS {
                    self.spare_syncobjs.push(done);
                }
                self.encoder.recycle(batch);
            }
            if let Err(cause) = outcome {
                self.context.note_hang();
                self.lose(seqno, cause);
            }
            self.publish_retired(seqno);
        }
    }

    /// How the oldest batch in flight has ended, if it has.
    fn oldest_outcome(&self, now: u64, check_syncobj: bool) -> Option<Result<()>> {
        let oldest = self.in_flight.front()?;
        let has_run = || self.timeline.words.show(oldest.batch.seqno);
        if !has_run() {
            match check_syncobj.then(|| oldest.done.wait(Duration::ZERO))? {
                Ok(true) => {}
                // Without a syncobj to ask, only the time limit shows that the batch is over.
                Err(error) if now - oldest.submitted_ns > REQUEST_LIMIT.as_nanos() as u64 => return Some(Err(error)),
                _ => return None,
            }
        }
        // i915 runs a batch even if one that it waited for was killed.
        let succeeded = has_run() && oldest.waits.iter().all(Dependency::succeeded);
        Some(if succeeded { Ok(()) } else { Err(Error::Hang) })
    }

    /// Fails the batch `seqno` and all after it.
    #[cold]
    fn lose(&mut self, seqno: u64, cause: Error) {
        self.timeline.lose(seqno, cause);
        self.encoder.close();
        self.encoder.closed.clear();
        self.waits.clear();
        self.publish_retired(0);
    }

    /// The unsubmitted batches of a lost stream count as retired with the last that was in flight.
    fn publish_retired(&self, seqno: u64) {
        let is_over = self.in_flight.is_empty() && self.timeline.loss().is_some();
        let retired = if is_over {
            u64::MAX
        } else {
            seqno.max(self.timeline.retired.load(Ordering::Relaxed))
        };
        self.timeline.retired.store(retired, Ordering::Release);
    }

    /// The batch to sleep on for the batch `seqno`, its syncobj and when it is expected to end. If `seqno` is not submitted
    /// yet, that is the oldest one, so that the sleeper can submit the next.
    pub fn sleep_target(&self, seqno: u64) -> Option<(u64, Arc<Syncobj>, u64)> {
        let start_ns = self.last_retirement_ns.max(self.in_flight.front()?.submitted_ns);
        let is_wanted = |own: &InFlight| own.batch.seqno == seqno;
        let index = self.in_flight.iter().position(is_wanted).unwrap_or(0);
        let load: Load = self.in_flight.range(..=index).map(|own| own.batch.load).sum();
        let target = &self.in_flight[index];
        let end_ns = start_ns.saturating_add(load.ns);
        Some((target.batch.seqno, target.done.clone(), end_ns))
    }

    /// The syncobj of the batch `seqno`, if it is in flight.
    pub fn syncobj(&self, seqno: u64) -> Option<Arc<Syncobj>> {
        Some(self.in_flight.iter().find(|own| own.batch.seqno == seqno)?.done.clone())
    }
}

impl Drop for SubmitState {
    fn drop(&mut self) {
        self.budget.remove(&self.timeline);
        // Only the few commands after its fence write can be left, and destroying the context would cancel them.
        if let Some((_, done)) = &self.last_retired {
            _ = done.wait(REQUEST_LIMIT);
        }
    }
}

#[cold]
fn print(batch: &Batch) {
    let mut dwords = vec![0u32; batch.commands.len() / size_of::<u32>()];
    let commands = batch.memory[0]
        .span()
        .slice(batch.commands.start as usize, batch.commands.len());
    commands.read(bytemuck::cast_slice_mut(&mut dwords));
    let listing = Listing {
        address: batch.address(),
        dwords: &dwords,
    };
    flags::report!("batch {} with {} objects:\n{listing}", batch.seqno, batch.objects.len());
}
