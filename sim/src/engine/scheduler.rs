//! Chooses an engine's next batch. Each context's batches run in order, and one batch runs at a time.
//!
//! Normally the oldest batch that can run goes next. In late mode a batch lies until a seeded delay has passed or
//! somebody sleeps on the GPU, and the choice between contexts is seeded too.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use niobe_eu::ExecutionUnits;

use super::streamer::{Batch, Progress};
use super::{Engine, Gpu, waiting};
use crate::settings::SETTINGS;

/// How often a semaphore is read again while nothing else can run.
const SEMAPHORE_POLL: Duration = Duration::from_micros(200);
const LONGEST_LATE_DELAY_MICROSECONDS: u64 = 3000;

struct Queued {
    batch: Batch,
    order: u64,
    not_before: Instant,
    /// It waits at a semaphore, and nothing has happened since it last looked.
    is_blocked: bool,
}

pub struct Scheduler {
    gpu: &'static Gpu,
    engine: Engine,
    units: ExecutionUnits,
    /// The batches of each context that has any.
    timelines: Vec<VecDeque<Queued>>,
    received: u64,
    late: Option<fastrand::Rng>,
}

impl Scheduler {
    pub fn new(gpu: &'static Gpu, engine: Engine) -> Self {
        let late = SETTINGS
            .late_seed
            .map(|seed| fastrand::Rng::with_seed(seed ^ (engine as u64) << 32));
        Self {
            gpu,
            engine,
            units: ExecutionUnits::default(),
            timelines: Vec::new(),
            received: 0,
            late,
        }
    }

    pub fn run(mut self) {
        loop {
            self.gpu
                .inbox(self.engine)
                .take()
                .into_iter()
                .for_each(|batch| self.enqueue(batch));
            match self.choose() {
                Some(timeline) => self.advance(timeline),
                None => self.idle(),
            }
        }
    }

    fn enqueue(&mut self, batch: Batch) {
        let delay = self
            .late
            .as_mut()
            .map_or(0, |random| random.u64(..LONGEST_LATE_DELAY_MICROSECONDS));
        let not_before = Instant::now() + Duration::from_micros(delay);
        self.received += 1;
        let queued = Queued {
            batch,
            order: self.received,
            not_before,
            is_blocked: false,
        };
        match self
            .timelines
            .iter_mut()
            .find(|timeline| timeline[0].batch.timeline() == queued.batch.timeline())
        {
            Some(timeline) => timeline.push_back(queued),
            None => self.timelines.push(VecDeque::from([queued])),
        }
    }

    fn heads(&self) -> impl Iterator<Item = &Queued> {
        self.timelines.iter().map(|timeline| &timeline[0])
    }

    /// The index of the timeline whose first batch runs next.
    fn choose(&mut self) -> Option<usize> {
        let now = (self.late.is_some() && !waiting::has_waiters()).then(Instant::now);
        let can_run =
            |head: &Queued| !head.is_blocked && head.batch.is_ready() && now.is_none_or(|now| head.not_before <= now);
        let runnable = self.heads().enumerate().filter(|(_, head)| can_run(head));
        if self.late.is_none() {
            return runnable.min_by_key(|(_, head)| head.order).map(|(index, _)| index);
        }
        let indices: Vec<usize> = runnable.map(|(index, _)| index).collect();
        self.late.as_mut()?.choice(indices)
    }

    fn advance(&mut self, index: usize) {
        let head = &mut self.timelines[index][0];
        self.gpu.busy_engines.fetch_add(1, SeqCst);
        let progress = head.batch.run(&mut self.units, self.late.as_mut());
        self.gpu.busy_engines.fetch_sub(1, SeqCst);
        if progress == Progress::Blocked {
            head.is_blocked = true;
            return;
        }
        let finished = self.timelines[index].pop_front();
        self.timelines.retain(|timeline| !timeline.is_empty());
        if let Some(finished) = finished {
            finished.batch.retire();
        }
        waiting::wake_dependants();
        waiting::wake_waiters();
        self.look_again();
    }

    /// Fences may have been signalled and semaphores opened.
    fn look_again(&mut self) {
        for timeline in &mut self.timelines {
            timeline[0].is_blocked = false;
            timeline
                .iter_mut()
                .take_while(|queued| queued.batch.is_ready())
                .for_each(|queued| queued.batch.arm());
        }
    }

    fn idle(&mut self) {
        if self.heads().any(|head| head.is_blocked) {
            // Waiting for another engine takes the model's time, which says nothing about a GPU's.
            if self.gpu.busy_engines.load(SeqCst) == 0 {
                self.gpu.clock.spend_real(SEMAPHORE_POLL);
            } else {
                std::thread::sleep(SEMAPHORE_POLL);
            }
        } else {
            let delayed = self.heads().filter(|head| head.batch.is_ready());
            self.gpu
                .inbox(self.engine)
                .wait(delayed.map(|head| head.not_before).min());
        }
        self.look_again();
    }
}
