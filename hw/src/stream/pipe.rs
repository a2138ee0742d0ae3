//! A stream's batches on their way from the encoder, through the kernel, and back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use niobe_commands::Listing;
use niobe_debug_flags::{self as flags, DispatchMode};
use niobe_host::monotonic_ns;

use super::{Dependency, Priority, Timeline};
use crate::batch::{Batch, FenceWords, Load};
use crate::i915::{Engine, File, HardwareContext, REQUEST_LIMIT, Syncobj};
use crate::{Encoder, Error, Result, Space};

/// A batch that shows no end for this long is asked about, since a killed one never writes its word.
const SUSPICION_NS: u64 = 20_000_000;

const KEPT_SYNCOBJS: usize = 4 * FenceWords::COUNT;

#[derive(Debug)]
pub struct Pipe {
    pub encoder: Encoder,
    context: HardwareContext,
    file: Arc<File>,
    /// The batches that the kernel has, oldest first.
    pub in_flight: VecDeque<Box<Batch>>,
    /// The batch that last showed its fence. The GPU may have yet to fetch the end that follows the fence, so the
    /// commands stay until the next batch has run.
    ending: Option<Box<Batch>>,
    /// Those of batches that have ended.
    syncobjs: Vec<Arc<Syncobj>>,
    /// Batches up to this one go as soon as there is room.
    demanded: u64,
    /// Whether a command came since the application last flushed or waited.
    pub in_burst: bool,
    /// Whether the submit thread looks after the stream.
    pub enlisted: bool,
    pub last_submission_ns: u64,
    /// When a batch was last seen to end.
    last_end_ns: u64,
    last_check_ns: u64,
}

impl Pipe {
    pub fn new(space: &Arc<Space>, gpu: usize, engine: Engine, priority: Priority, words: FenceWords) -> Result<Self> {
        let vm = &space.gpu(gpu).vm;
        Ok(Self {
            encoder: Encoder::new(space, gpu, engine, Some(words))?,
            context: HardwareContext::new(vm, engine, priority)?,
            file: vm.file.clone(),
            in_flight: VecDeque::with_capacity(FenceWords::COUNT),
            ending: None,
            syncobjs: Vec::new(),
            demanded: 0,
            in_burst: false,
            enlisted: false,
            last_submission_ns: 0,
            last_end_ns: 0,
            last_check_ns: 0,
        })
    }

    /// Asks for the batches up to `seqno` that have commands now.
    #[inline]
    pub fn demand(&mut self, seqno: u64) {
        self.demanded = self.demanded.max(seqno.min(self.encoder.last_seqno()));
    }

    /// Whether there are commands that must reach the kernel with no further call.
    #[inline]
    pub fn needs_thread(&self) -> bool {
        let waits_for_flush = || flags::CsrDispatchMode.get() == DispatchMode::Batched && !self.open_is_demanded();
        !self.encoder.closed.is_empty() || !(self.encoder.open.is_empty() || waits_for_flush())
    }

    #[inline]
    fn open_is_demanded(&self) -> bool {
        self.demanded >= self.encoder.open.seqno
    }

    /// Submits closed batches, and the open one if it is demanded, while there is room. An open batch that must wait
    /// stays open, so that more commands can join it. Returns whether any was submitted.
    #[inline]
    pub fn submit_due(&mut self, timeline: &Timeline) -> bool {
        let mut any = false;
        while (!self.encoder.closed.is_empty() || self.open_is_demanded()) && self.submit_next(timeline) {
            any = true;
        }
        any
    }

    fn submit_next(&mut self, timeline: &Timeline) -> bool {
        self.retire(timeline, false);
        let next = self.encoder.closed.front_mut().unwrap_or(&mut self.encoder.open);
        let load = self.in_flight.iter().map(|batch| batch.load).sum::<Load>() + next.load;
        let is_full = self.in_flight.len() == FenceWords::COUNT || load.reaches(Load::IN_FLIGHT);
        if next.is_empty() || (is_full && !self.in_flight.is_empty()) || !next.waits.iter_mut().all(Dependency::resolve)
        {
            return false;
        }
        if self.encoder.closed.is_empty() {
            self.encoder.close();
        }
        let Some(mut batch) = self.encoder.closed.pop_front() else {
            return false;
        };
        match self.submit(&mut batch) {
            Ok(()) => {
                timeline.submitted.store(batch.seqno, Ordering::Release);
                self.in_flight.push_back(batch);
            }
            Err(error) => {
                batch.clear();
                self.lose(timeline, batch.seqno, error);
            }
        }
        true
    }

    fn submit(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(error) = batch.waits.iter().find_map(|wait| wait.failure()) {
            return Err(error);
        }
        let _span = niobe_trace::span(niobe_trace::Category::Batch, "submit batch");
        if flags::PrintExecutionBuffer.get() {
            print(batch);
        }
        // Whoever still waits on a syncobj must not be handed a later batch.
        let done = match self.syncobjs.iter().rposition(|idle| Arc::strong_count(idle) == 1) {
            Some(index) => self.syncobjs.swap_remove(index),
            None => Arc::new(Syncobj::new(&self.file)?),
        };
        self.last_submission_ns = monotonic_ns();
        batch.submitted_ns = self.last_submission_ns;
        let waits = batch.waits.iter().filter_map(|wait| wait.syncobj());
        self.context.submit(
            &mut batch.objects,
            batch.commands.clone(),
            waits,
            batch.done.insert(done),
        )
    }

    /// Lets go of the batches that have ended. With `ask`, the kernel is asked about one that shows no end.
    #[inline]
    pub fn retire(&mut self, timeline: &Timeline, ask: bool) {
        if !self.in_flight.is_empty() {
            self.retire_ended(timeline, ask);
        }
    }

    fn retire_ended(&mut self, timeline: &Timeline, ask: bool) {
        let (now, previous_end) = (monotonic_ns(), self.last_end_ns);
        let ask = ask || now - self.last_check_ns.max(self.in_flight[0].submitted_ns) > SUSPICION_NS;
        if ask {
            self.last_check_ns = now;
        }
        let has_ended = |batch: &mut Box<Batch>| {
            timeline.words.show(batch.seqno)
                || (ask && batch.done.as_ref().is_some_and(|done| done.wait(Duration::ZERO)))
        };
        while let Some(mut batch) = self.in_flight.pop_front_if(has_ended) {
            let seqno = batch.seqno;
            // i915 runs a batch even if one that it waited for was killed.
            let succeeded = timeline.words.show(seqno) && batch.waits.iter().all(|wait| wait.succeeded());
            for (gauge, items) in &batch.gauges {
                gauge.observe(*items, now - previous_end.max(batch.submitted_ns));
            }
            self.last_end_ns = now;
            batch.keep_only_commands();
            if let Some(mut ended) = self.ending.replace(batch) {
                if let Some(done) = ended.done.take().filter(|_| self.syncobjs.len() < KEPT_SYNCOBJS) {
                    self.syncobjs.push(done);
                }
                self.encoder.recycle(ended);
            }
            if !succeeded {
                self.lose(timeline, seqno, Error::Hang);
            }
            self.settle(timeline, seqno);
        }
    }

    /// Fails the batch `seqno` and all after it.
    #[cold]
    fn lose(&mut self, timeline: &Timeline, seqno: u64, cause: Error) {
        timeline.lose(seqno, cause);
        self.encoder.close();
        self.encoder.closed.clear();
        self.settle(timeline, 0);
    }

    /// Publishes the end of the batch `seqno`. Those of a lost stream that never ran end with the last that did.
    #[inline]
    fn settle(&self, timeline: &Timeline, seqno: u64) {
        let is_over = self.in_flight.is_empty() && timeline.loss().is_some();
        let settled = if is_over {
            u64::MAX
        } else {
            seqno.max(timeline.settled.load(Ordering::Relaxed))
        };
        timeline.settled.store(settled, Ordering::Release);
    }

    /// What to sleep on for the batch `seqno`, and when that is expected to end. While batches are held, it is the
    /// oldest one, so that the sleeper can send the next.
    pub fn sleep_target(&self, seqno: u64) -> Option<(u64, Arc<Syncobj>, u64)> {
        let first = self.in_flight.front()?;
        let own = self
            .in_flight
            .iter()
            .position(|batch| batch.seqno == seqno)
            .unwrap_or(0);
        let load: Load = self.in_flight.iter().take(own + 1).map(|batch| batch.load).sum();
        let expected_ns = self.last_end_ns.max(first.submitted_ns).saturating_add(load.ns);
        Some((
            self.in_flight[own].seqno,
            self.in_flight[own].done.clone()?,
            expected_ns,
        ))
    }

    /// The syncobj of the batch `seqno`, if the kernel has it.
    pub fn syncobj(&self, seqno: u64) -> Option<Arc<Syncobj>> {
        self.in_flight.iter().find(|batch| batch.seqno == seqno)?.done.clone()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        if let Some(done) = self.ending.as_ref().and_then(|batch| batch.done.as_ref()) {
            done.wait(REQUEST_LIMIT);
        }
    }
}

#[cold]
fn print(batch: &Batch) {
    let commands = batch.memory[0]
        .span()
        .slice(batch.commands.start as usize, batch.commands.len());
    commands.with_bytes(|bytes| {
        let listing = Listing {
            address: batch.address(),
            dwords: bytemuck::cast_slice(bytes),
        };
        flags::report!("batch {} with {} objects:\n{listing}", batch.seqno, batch.objects.len());
    });
}
