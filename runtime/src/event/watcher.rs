//! What waits for the GPU with no call of the application's to notice: callbacks, commands that the host runs after
//! a batch, and destructors of memory that is still in use.
//!
//! The async events handler is a thread that polls these, starts on first need and sleeps when there are none. A
//! thread that waits for a held event polls them too, since the handler may be switched off or busy in a callback.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use niobe_debug_flags as flags;
use niobe_host::{Mutex, PerProcess};
use niobe_hw::{Fence, FenceRef, Progress};

use super::bell::{Bell, Ticket};
use super::{Event, Outcome, tracker};
use crate::Ref;
use crate::memory::Farewell;
use crate::queue::{Agenda, Job};

/// The longest that a sleep on one fence keeps the others from being seen.
const LOOK_AROUND: Duration = Duration::from_millis(1);
/// How long the handler lets a batch that is still being filled alone.
const PATIENCE: Duration = Duration::from_micros(50);
/// How long the handler stays awake after its last work, since waking it takes longer than a short kernel.
const LINGER: Duration = Duration::from_micros(100);

static WATCHER: PerProcess<Watcher> = PerProcess::new();

/// What waits for a fence.
pub enum Watch {
    Event(Ref<Event>),
    Job(Arc<Job>),
}

/// The watches on one stream, in the order of their batches.
struct Lane(VecDeque<(Fence, Vec<Watch>)>);

#[derive(Default)]
struct Watches {
    lanes: Vec<Lane>,
    farewells: Vec<Farewell>,
}

pub struct Watcher {
    watches: Mutex<Watches>,
    has_watches: AtomicBool,
    handler: Once,
    /// Rung for the handler when there is a new fence to watch.
    handler_bell: Bell,
    /// Rung for waiting threads when there is a new fence to watch, or an event that one waits for is released.
    waiter_bell: Bell,
}

impl Default for Watcher {
    fn default() -> Self {
        let (watches, has_watches, handler_bell, waiter_bell) = Default::default();
        Self {
            watches,
            has_watches,
            handler: Once::new(),
            handler_bell,
            waiter_bell,
        }
    }
}

impl Watcher {
    #[inline]
    pub fn get() -> &'static Self {
        WATCHER.get()
    }

    /// Sees to `watch` once `fence` has ended. Returns whether nothing waited for that yet.
    pub fn watch(&'static self, fence: FenceRef<'_>, watch: Watch) -> bool {
        let has_waiter = matches!(&watch, Watch::Job(job) if job.has_waiter());
        let mut watches = self.watches.lock();
        let lane = watches
            .lanes
            .iter()
            .position(|lane| lane.0[0].0.shares_stream(fence))
            .unwrap_or_else(|| {
                watches.lanes.push(Lane(VecDeque::new()));
                watches.lanes.len() - 1
            });
        let batches = &mut watches.lanes[lane].0;
        let found = batches.binary_search_by_key(&fence.seqno(), |(fence, _)| fence.seqno());
        let batch = found.unwrap_or_else(|place| {
            batches.insert(place, (fence.to_owned(), Vec::new()));
            place
        });
        batches[batch].1.push(watch);
        self.has_watches.store(true, Ordering::Release);
        drop(watches);
        if found.is_err() {
            self.waiter_bell.ring();
            // A thread that waits for a command sees to everything else on the same fence too.
            if !has_waiter {
                self.call_handler();
            }
        }
        found.is_err()
    }

    /// Drops `farewell` once its memory is out of use.
    pub fn postpone(&'static self, farewell: Farewell) {
        let mut watches = self.watches.lock();
        watches.farewells.push(farewell);
        self.has_watches.store(true, Ordering::Release);
        drop(watches);
        self.call_handler();
    }

    pub fn wake_waiters(&self) {
        self.waiter_bell.ring();
    }

    /// Stands in for the handler if that is switched off.
    #[inline]
    pub fn poll_if_unattended() {
        if !flags::EnableAsyncEventsHandler.get() {
            Self::get().poll();
        }
    }

    /// Sees to everything that is due.
    #[inline]
    pub fn poll(&self) {
        let mut may_have_due = self.has_watches.load(Ordering::Acquire);
        while may_have_due {
            may_have_due = self.run_due();
        }
    }

    fn run_due(&self) -> bool {
        let (due, farewells) = self.take_due();
        let found_any = !(due.is_empty() && farewells.is_empty());
        // Commands go first, since a callback may wait for one.
        let (mut agenda, mut events) = (Agenda::default(), Vec::new());
        for watch in due.into_iter().flatten() {
            match watch {
                Watch::Job(job) => agenda.add(job),
                Watch::Event(event) => events.push(event),
            }
        }
        agenda.run();
        for event in events {
            if let Outcome::Fenced(fence) = event.outcome() {
                Event::observe(&event, fence.poll());
            }
        }
        found_any
    }

    fn take_due(&self) -> (Vec<Vec<Watch>>, Vec<Farewell>) {
        let mut watches = self.watches.lock();
        let mut due = Vec::new();
        watches.lanes.retain_mut(|Lane(batches)| {
            while let Some((_, batch)) = batches.pop_front_if(|(fence, _)| fence.poll() != Progress::Pending) {
                due.push(batch);
            }
            !batches.is_empty()
        });
        let farewells = Farewell::take_due(&mut watches.farewells);
        self.has_watches.store(
            !(watches.lanes.is_empty() && watches.farewells.is_empty()),
            Ordering::Release,
        );
        (due, farewells)
    }

    /// The next fence that something waits for, taking the streams in turn.
    fn next_fence(&self, is_preferred: impl Fn(&Fence) -> bool) -> Option<Fence> {
        let lanes = &mut self.watches.lock().lanes;
        let turn = lanes.len().min(1);
        lanes.rotate_left(turn);
        let firsts = || lanes.iter().map(|lane| &lane.0[0].0);
        firsts()
            .find(|fence| is_preferred(fence))
            .or_else(|| firsts().next())
            .cloned()
    }

    /// Keeps commands moving for as long as `event` `is_held`.
    pub fn attend(&self, event: &Ref<Event>, is_held: impl Fn() -> bool) {
        let stream = event.queue().and_then(|queue| queue.stream());
        let mut stuck = tracker::StuckWait::new(event);
        loop {
            let ticket = self.waiter_bell.ticket();
            self.poll();
            if !is_held() {
                return;
            }
            match self.next_fence(|fence| stream.is_some_and(|stream| fence.is_on(stream))) {
                Some(fence) => _ = fence.wait_for(LOOK_AROUND),
                None => self.waiter_bell.sleep(ticket, stuck.check()),
            }
        }
    }

    #[inline]
    fn call_handler(&'static self) {
        if flags::EnableAsyncEventsHandler.get() {
            self.handler.call_once(|| {
                if let Err(error) = niobe_host::spawn("niobe-events", || self.handle_events()) {
                    flags::report!("callbacks will fire only inside waits, since no thread can be started: {error}");
                }
            });
            self.handler_bell.ring();
        }
    }

    fn handle_events(&self) {
        loop {
            let ticket = self.handler_bell.ticket();
            self.poll();
            match self.next_fence(Fence::is_submitted) {
                Some(fence) => {
                    if !fence.is_submitted() {
                        thread::sleep(PATIENCE);
                    }
                    fence.wait_for(LOOK_AROUND);
                }
                None if self.has_watches.load(Ordering::Acquire) => self.handler_bell.sleep(ticket, Some(LOOK_AROUND)),
                None => self.rest(ticket),
            }
        }
    }

    fn rest(&self, ticket: Ticket) {
        let start = Instant::now();
        while self.handler_bell.ticket() == ticket && start.elapsed() < LINGER {
            thread::yield_now();
        }
        self.handler_bell.sleep(ticket, None);
    }
}
