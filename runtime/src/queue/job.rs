//! Commands that are held on the host.
//!
//! A job counts the events and the gate that it waits for. When the last is released it goes on an [`Agenda`], which
//! dispatches jobs in a loop and so resolves a chain of any length without recursion. Edges point from what is waited
//! for to what waits, and are taken out as they resolve.
//!
//! A job fails if an event in its wait list does. If it gates its queue, so do the commands that are queued behind it
//! at that moment, but not later ones.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use niobe_debug_flags as flags;
use niobe_host::Mutex;
use niobe_hw::{Fence, Progress};
use smallvec::SmallVec;

use super::dispatch::{Dispatched, Prerequisites, Role};
use super::{BoxedCommand, Line, Order, Queue, Venue};
use crate::event::watcher::{Watch, Watcher};
use crate::event::{Change, DEPENDENCY_FAILED, Outcome, Status, tracker};
use crate::{Event, Ref, Result};

/// A held command.
pub struct Job {
    event: Ref<Event>,
    serial: u64,
    role: Role,
    /// When it was enqueued, if it is profiled.
    queued: Option<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many events and gates are not released yet.
    blockers: usize,
    /// The batches that it waits for, and whether each is on its queue's GPU.
    fences: SmallVec<[(Fence, bool); 1]>,
    dependency_failed: bool,
    /// A gate has failed, and took the commands up to this serial with it.
    doomed_through: u64,
    /// The commands that have it as their gate.
    followers: SmallVec<[Arc<Job>; 1]>,
    command: Option<BoxedCommand>,
    /// Whether its GPU part is encoded, and only its CPU part is left.
    is_encoded: bool,
}

impl State {
    fn learn(&mut self, queue: &Queue, event: &Event, outcome: Outcome<'_>) {
        match outcome {
            Outcome::Held => return,
            Outcome::Fenced(fence) => self.fences.push((fence.to_owned(), queue.shares_gpu(event))),
            Outcome::Ended(status) => self.dependency_failed |= status.has_failed(),
        }
        self.blockers -= 1;
    }

    /// Forgets the batches that have ended.
    fn poll_fences(&mut self) {
        self.fences.retain(|(fence, _)| {
            let progress = fence.poll();
            self.dependency_failed |= matches!(progress, Progress::Failed(_));
            progress == Progress::Pending
        });
    }
}

/// What one attempt to dispatch a job came to.
enum Attempt {
    Dispatched(Dispatched),
    /// The host must see this batch end first.
    After(Fence),
    /// It must run on the CPU, outside the queue's lock.
    Run,
    DependencyFailed,
}

impl Job {
    /// Holds `command` behind all that it must wait for. Nothing happens to it before [`Job::start`].
    pub(super) fn hold(
        queue: &Ref<Queue>,
        line: &mut Line,
        order: Order<'_>,
        command: BoxedCommand,
        queued: Option<u64>,
    ) -> Arc<Self> {
        let (role, event) = (
            queue.role(order),
            Event::command(queue, order.kind, Status::QUEUED, None),
        );
        (line.serial, line.held) = (line.serial + 1, line.held + 1);
        let mut earlier = if role.follows_all {
            mem::take(&mut line.recent)
        } else {
            Vec::new()
        };
        // A command that failed before this one was enqueued is nothing to it.
        earlier.retain(|event| matches!(event.outcome(), Outcome::Held));
        let waits = || order.waits.iter().chain(&earlier);
        if flags::EventsTrackerEnable.get() {
            let label = command
                .kernel_name()
                .map_or_else(|| format!("command {:#x}", order.kind), |name| format!("kernel {name}"));
            tracker::add(&event, label, waits().chain(line.gate.iter().map(|gate| &gate.event)));
        }
        let blockers = 1 + waits().count() + usize::from(line.gate.is_some());
        let state = Mutex::new(State {
            blockers,
            command: Some(command),
            ..State::default()
        });
        let job = Arc::new(Self {
            event,
            serial: line.serial,
            role,
            queued,
            state,
        });
        for wait in waits() {
            let outcome = wait.follow(&job);
            job.state.lock().learn(queue, wait, outcome);
        }
        if let Some(gate) = &line.gate {
            gate.state.lock().followers.push(job.clone());
        }
        if role.gates {
            line.gate = Some(job.clone());
        }
        if queue.properties.out_of_order {
            if line.recent.len() > 2 * line.held {
                line.recent.retain(|event| matches!(event.outcome(), Outcome::Held));
            }
            line.recent.push(job.event.clone());
        }
        job
    }

    /// Dispatches the job if all that it waits for was released meanwhile, and returns whether it was.
    pub(super) fn start(job: Arc<Self>) -> bool {
        let mut agenda = Agenda::default();
        agenda.unblock(job, |state| state.blockers -= 1);
        let is_ready = !agenda.ready.is_empty();
        agenda.run();
        is_ready
    }

    pub(super) fn event(&self) -> &Ref<Event> {
        &self.event
    }

    /// Whether the thread that enqueued it waits for it, and so needs no help from the handler.
    pub fn has_waiter(&self) -> bool {
        self.role.blocks
    }

    fn queue(&self) -> &Ref<Queue> {
        self.event.queue().expect("a job's event is a command's")
    }

    /// Dispatches the job, or has it woken when a batch that it needs has ended.
    fn advance(self: Arc<Self>, agenda: &mut Agenda) {
        let queue = self.queue();
        // Declared before the lock, so that the command is dropped after it.
        let mut state = {
            let mut shared = self.state.lock();
            State {
                followers: mem::take(&mut shared.followers),
                ..mem::take(&mut *shared)
            }
        };
        let mut line = queue.line.lock();
        let attempt = match self.attempt(queue, &mut line, &mut state) {
            Ok(Attempt::After(fence)) => {
                self.restore(state);
                drop(line);
                fence.flush();
                Watcher::get().watch(fence.borrow(), Watch::Job(self));
                return;
            }
            Ok(Attempt::Run) => {
                drop(line);
                Event::publish(&self.event, Status::RUNNING, None, agenda);
                let ran = queue.run(&**state.command.as_ref().expect("a job keeps its command"), self.queued);
                line = queue.line.lock();
                ran.map(Some)
            }
            Ok(Attempt::Dispatched(dispatched)) => Ok(Some(dispatched)),
            Ok(Attempt::DependencyFailed) => Ok(None),
            Err(error) => Err(error),
        };
        let (status, seqno) = match &attempt {
            Ok(Some(Dispatched { seqno: Some(seqno), .. })) => (Status::SUBMITTED, Some(*seqno)),
            Ok(Some(_)) => (Status::COMPLETE, None),
            Ok(None) => (DEPENDENCY_FAILED, None),
            Err(error) => {
                line.loss.get_or_insert_with(|| error.to_string().into());
                (Status::failed(error.code()), None)
            }
        };
        let failure = attempt.map(|dispatched| {
            self.event
                .set_profile(dispatched.and_then(|dispatched| dispatched.profile))
        });
        // Under the lock, so that no later command of the queue is seen to end first.
        Event::publish(&self.event, status, seqno, agenda);
        self.leave(&mut line, &mut state, status, agenda);
        drop(line);
        if let Err(error) = failure {
            queue
                .context
                .diagnostics
                .report(format_args!("a command failed: {error}"));
        }
    }

    fn attempt(&self, queue: &Queue, line: &mut Line, state: &mut State) -> Result<Attempt> {
        state.poll_fences();
        if state.dependency_failed || self.serial <= state.doomed_through {
            return Ok(Attempt::DependencyFailed);
        }
        queue.check(line)?;
        if let Some((fence, _)) = state.fences.iter().find(|(_, shares_gpu)| !shares_gpu) {
            return Ok(Attempt::After(fence.clone()));
        }
        let command = &**state.command.as_ref().expect("a job keeps its command");
        let own_fence = |seqno| queue.stream().map(|stream| stream.fence(seqno).to_owned());
        let pending = match state.fences.first() {
            Some((fence, _)) => Some(fence.clone()),
            None if state.is_encoded || command.venue(false) == Venue::Device => None,
            None => queue.pending_seqno(line, self.role)?.and_then(own_fence),
        };
        let venue = if state.is_encoded {
            Venue::Host
        } else {
            command.venue(pending.is_some())
        };
        let prerequisites = Prerequisites(state.fences.iter().map(|(fence, _)| fence.borrow()).collect());
        match (venue, pending) {
            (Venue::Host | Venue::Application | Venue::DeviceWhenReady | Venue::Ferry, Some(fence)) => {
                Ok(Attempt::After(fence))
            }
            (Venue::Ferry, None) => Ok(queue
                .embark(line, command, self.role, self.queued)?
                .map_or(Attempt::Run, Attempt::Dispatched)),
            (Venue::Host | Venue::Application, None) => Ok(Attempt::Run),
            (Venue::Nowhere, None) => queue.run(command, self.queued).map(Attempt::Dispatched),
            (Venue::Nowhere | Venue::Device | Venue::DeviceWhenReady, _) => queue
                .encode(line, command, self.role, &prerequisites, self.queued)
                .map(Attempt::Dispatched),
            (Venue::DeviceThenHost, _) => {
                let dispatched = queue.encode(line, command, self.role, &prerequisites, self.queued)?;
                drop(prerequisites);
                self.event.set_profile(dispatched.profile);
                state.is_encoded = true;
                state.fences = dispatched
                    .seqno
                    .and_then(own_fence)
                    .map(|fence| (fence, true))
                    .into_iter()
                    .collect();
                self.attempt(queue, line, state)
            }
        }
    }

    /// Puts back the state that [`Job::advance`] took, with the followers that have come since.
    fn restore(&self, mut state: State) {
        let mut shared = self.state.lock();
        state.followers.append(&mut shared.followers);
        *shared = state;
    }

    /// Takes the dispatched job out of its queue's line, and lets its followers go.
    fn leave(self: &Arc<Self>, line: &mut Line, state: &mut State, status: Status, agenda: &mut Agenda) {
        line.held -= 1;
        line.gate.take_if(|gate| Arc::ptr_eq(gate, self));
        if line.held == 0 {
            line.recent.clear();
        }
        if flags::EventsTrackerEnable.get() {
            tracker::remove(&self.event);
        }
        let is_new_failure = status.has_failed() && self.serial > state.doomed_through;
        let doomed_through = if is_new_failure {
            line.serial
        } else {
            state.doomed_through
        };
        state.followers.append(&mut self.state.lock().followers);
        for follower in state.followers.drain(..) {
            agenda.unblock(follower, |state| {
                (state.blockers, state.doomed_through) = (state.blockers - 1, doomed_through)
            });
        }
    }
}

/// What is left to do after some events have changed.
#[derive(Default)]
pub struct Agenda {
    ready: VecDeque<Arc<Job>>,
    with_callbacks: Vec<Ref<Event>>,
    has_sleepers: bool,
}

impl Agenda {
    /// Adds a job that waits for no held event.
    pub fn add(&mut self, job: Arc<Job>) {
        self.ready.push_back(job);
    }

    /// Adds what follows from a change of `event`.
    pub fn note(&mut self, event: &Ref<Event>, change: Change) {
        for job in change.dependants {
            let waiting = job.clone();
            self.unblock(job, |state| state.learn(waiting.queue(), event, event.outcome()));
        }
        if change.has_callbacks {
            self.with_callbacks.push(event.clone());
        }
        self.has_sleepers |= change.has_sleepers;
    }

    fn unblock(&mut self, job: Arc<Job>, update: impl FnOnce(&mut State)) {
        let mut state = job.state.lock();
        update(&mut state);
        let is_ready = state.blockers == 0;
        drop(state);
        if is_ready {
            self.add(job);
        }
    }

    /// Dispatches all that can be. Callbacks come last, since one may wait for a command on the agenda.
    pub fn run(mut self) {
        loop {
            if mem::take(&mut self.has_sleepers) {
                Watcher::get().wake_waiters();
            }
            let Some(job) = self.ready.pop_front() else { break };
            job.advance(&mut self);
        }
        self.with_callbacks.into_iter().for_each(|event| Event::fire(&event));
    }
}
