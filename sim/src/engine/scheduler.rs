//! Chooses the next batch. Each context's batches run in order, and one batch runs at a time.
//!
//! Normally the oldest batch that can run goes next. In late mode a batch lies until a seeded delay has passed or
//! somebody sleeps on the GPU, and the choice between contexts is seeded too.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use niobe_eu::ExecutionUnits;

use super::Engine;
use super::streamer::{Batch, Progress};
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
    engine: &'static Engine,
    units: ExecutionUnits,
    /// The batches of each context that has any.
    timelines: Vec<VecDeque<Queued>>,
    received: u64,
    late: Option<fastrand::Rng>,
}

impl Scheduler {
    pub fn new(engine: &'static Engine) -> Self {
        let late = SETTINGS.late_seed.map(fastrand::Rng::with_seed);
        Self { engine, units: ExecutionUnits::default(), timelines: Vec::new(), received: 0, late }
    }

    pub fn run(mut self) {
        loop {
            self.engine.take_new_batches().into_iter().for_each(|batch| self.enqueue(batch));
            match self.choose() {
                Some(timeline) => self.advance(timeline),
                None => self.idle(),
            }
        }
    }

    fn enqueue(&mut self, batch: Batch) {
        let delay = self.late.as_mut().map_or(0, |random| random.u64(..LONGEST_LATE_DELAY_MICROSECONDS));
        let not_before = Instant::now() + Duration::from_micros(delay);
        self.received += 1;
        let queued = Queued { batch, order: self.received, not_before, is_blocked: false };
        match self.timelines.iter_mut().find(|timeline| timeline[0].batch.timeline() == queued.batch.timeline()) {
            Some(timeline) => timeline.push_back(queued),
            None => self.timelines.push(VecDeque::from([queued])),
        }
    }

    fn heads(&self) -> impl Iterator<Item = &Queued> {
        self.timelines.iter().map(|timeline| &timeline[0])
    }

    /// The index of the timeline whose first batch runs next.
    fn choose(&mut self) -> Option<usize> {
        let now = (self.late.is_some() && !self.engine.has_waiters()).then(Instant::now);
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
        if head.batch.run(&mut self.units, self.late.as_mut()) == Progress::Blocked {
            head.is_blocked = true;
            return;
        }
        let finished = self.timelines[index].pop_front();
        self.timelines.retain(|timeline| !timeline.is_empty());
        if let Some(finished) = finished {
            finished.batch.retire();
        }
        self.engine.wake_waiters();
        for timeline in &mut self.timelines {
            timeline[0].is_blocked = false;
            timeline.iter_mut().take_while(|queued| queued.batch.is_ready()).for_each(|queued| queued.batch.arm());
        }
    }

    fn idle(&mut self) {
        if self.heads().any(|head| head.is_blocked) {
            self.engine.clock.spend_real(SEMAPHORE_POLL);
            self.timelines.iter_mut().for_each(|timeline| timeline[0].is_blocked = false);
        } else {
            let delayed = self.heads().filter(|head| head.batch.is_ready());
            self.engine.wait_for_news(delayed.map(|head| head.not_before).min());
        }
    }
}
