//! Limits the kernels that all of a process's streams have in flight on one engine.
//!
//! i915 cancels a batch [`REQUEST_LIMIT`] after its submission, counting the time that it waits behind other batches.
//! Estimates can be far too low, so the age of the oldest batch in flight counts too, and walkers are limited whatever
//! their estimate. Work that does not fit stays in its stream, where it does not age.

use std::collections::VecDeque;
use std::sync::Arc;

use niobe_host::{Mutex, PerProcess, rank};

use super::timeline::Timeline;
use crate::Adapter;
use crate::encoding::Load;
use crate::kmd::REQUEST_LIMIT;

/// What a stream may fill the engine to while it has a batch in flight. That is enough to keep the GPU busy.
const FOR_BUSY_STREAMS: Load = Load {
    walkers: 3 * Load::BATCH.walkers,
    ns: 4 * Load::BATCH.ns,
};
/// The same for a stream with nothing in flight, so that another queue's backlog does not hold it up.
const FOR_IDLE_STREAMS: Load = Load {
    walkers: 4 * Load::BATCH.walkers,
    ns: REQUEST_LIMIT.as_nanos() as u64 / 5 * 2,
};

/// The budget of the engine that runs one GPU's kernels.
#[derive(Debug, Default)]
pub struct EngineBudget(Mutex<State, rank::EngineBudget>);

#[derive(Debug, Default)]
struct State {
    /// Oldest first.
    in_flight: VecDeque<Admitted>,
    /// The idle streams that were refused, which go first and in this order.
    waiting: VecDeque<Arc<Timeline>>,
}

#[derive(Debug)]
struct Admitted {
    timeline: Arc<Timeline>,
    seqno: u64,
    load: Load,
    submitted_ns: u64,
}

impl EngineBudget {
    pub fn of(adapter: &'static Adapter) -> Arc<Self> {
        type Budgets = Vec<(&'static Adapter, Arc<EngineBudget>)>;
        static BUDGETS: PerProcess<Mutex<Budgets>> = PerProcess::new();
        let mut budgets = BUDGETS.get().lock();
        match budgets.iter().find(|(known, _)| std::ptr::eq(*known, adapter)) {
            Some((_, budget)) => budget.clone(),
            None => budgets.push_mut((adapter, Arc::default())).1.clone(),
        }
    }

    /// Counts the batch `seqno` as in flight from `now` on, if there is room for it. A stream that `is_idle` and is
    /// refused must ask again until it is admitted, since others wait behind it.
    pub fn admit(&self, timeline: &Arc<Timeline>, seqno: u64, load: Load, is_idle: bool, now: u64) -> bool {
        let state = &mut *self.0.lock();
        let age = |batch: &Admitted| now.saturating_sub(batch.submitted_ns);
        state
            .in_flight
            .retain(|batch| !batch.timeline.has_ended(batch.seqno) && age(batch) < REQUEST_LIMIT.as_nanos() as u64);
        while state.waiting.pop_front_if(|first| first.loss().is_some()).is_some() {}

        let has_room = state.in_flight.front().is_none_or(|oldest| {
            let mut total: Load = state.in_flight.iter().map(|batch| batch.load).sum();
            total.ns = total.ns.max(age(oldest));
            let (total, limit) = (total + load, if is_idle { FOR_IDLE_STREAMS } else { FOR_BUSY_STREAMS });
            total.walkers <= limit.walkers && total.ns <= limit.ns
        });
        let is_own = |waiting: &Arc<Timeline>| Arc::ptr_eq(waiting, timeline);
        let is_admitted = has_room && state.waiting.front().is_none_or(is_own);
        if is_admitted {
            state.waiting.pop_front();
            state.in_flight.push_back(Admitted {
                timeline: timeline.clone(),
                seqno,
                load,
                submitted_ns: now,
            });
        } else if is_idle && !state.waiting.iter().any(is_own) {
            state.waiting.push_back(timeline.clone());
        }
        is_admitted
    }

    /// The stream whose turn is next.
    pub fn first_waiting(&self) -> Option<Arc<Timeline>> {
        self.0.lock().waiting.front().cloned()
    }

    /// The batch whose end makes room next.
    pub fn oldest(&self) -> Option<(Arc<Timeline>, u64)> {
        let state = self.0.lock();
        let oldest = state.in_flight.front()?;
        Some((oldest.timeline.clone(), oldest.seqno))
    }

    /// Forgets a stream that is being dropped.
    pub fn remove(&self, timeline: &Arc<Timeline>) {
        let mut state = self.0.lock();
        state.in_flight.retain(|batch| !Arc::ptr_eq(&batch.timeline, timeline));
        state.waiting.retain(|waiting| !Arc::ptr_eq(waiting, timeline));
    }
}
