//! Commands that are held on the host.
//!
//! A held command counts its blockers: the held events that it waits for, and its queue's *gate*, which is the held
//! command that all later ones follow. When the last is gone it becomes [`PendingWork`], which dispatches commands in a
//! loop and so resolves a chain of any length without recursion.
//!
//! A command fails if an event in its wait list does. If it is a gate, so do the commands that are queued behind it at
//! that moment, but not later ones.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use niobe_debug_flags as flags;
use niobe_hw::{FenceRef, Progress};
use once_cell::sync::OnceCell;
use smallvec::SmallVec;

use super::callbacks::{self, Deferring, Task};
use super::dispatch::{Dispatched, Role, Step};
use super::event::DEPENDENCY_FAILED;
use super::handler::{Watch, handler};
use super::sync::Mutex;
use super::sync::standard::atomic::{AtomicU64, AtomicUsize, Ordering};
use super::trace::Traced;
use super::{BoxedCommand, Command, EnqueueOptions, Event, Queue, Status, Trigger, tracker};
use crate::{Ref, Result};

/// What a queue's lock guards: its held commands, as far as a new one must know of them.
#[derive(Default)]
pub struct HeldCommands {
    /// How many commands have been held so far.
    serial: u64,
    /// How many are held now.
    pub count: usize,
    /// The last held command in order, or the last held barrier out of order.
    gate: Option<Arc<HeldCommand>>,
    /// Out of order: the commands held since the last that waits for all, and that one.
    recent: Vec<Ref<Event>>,
    /// Out of order: the batch of the last barrier.
    pub barrier_seqno: u64,
    /// Why a held command could not be dispatched.
    pub loss: Option<Box<str>>,
}

/// A command that could not be dispatched inside the call that enqueued it.
pub struct HeldCommand {
    command: BoxedCommand,
    pub(super) event: Ref<Event>,
    waits: SmallVec<[Ref<Event>; 1]>,
    serial: u64,
    role: Role,
    /// Its blockers, and one more until the enqueue has let go of its locks.
    blockers: AtomicUsize,
    /// A gate has failed, and took the commands up to this serial with it.
    failed_through: AtomicU64,
    /// The commands that have it as their gate.
    followers: Mutex<SmallVec<[Arc<Self>; 1]>>,
    /// The batch with its GPU part, once only its CPU part is left.
    encoded: OnceCell<u64>,
    traced: Option<Mutex<Option<Traced>>>,
}

impl HeldCommands {
    /// Whether a new command with `role` must follow a held one.
    pub fn hold_back(&self, role: Role) -> bool {
        self.gate.is_some() || (self.count > 0 && role.follows_all)
    }

    /// Holds `command` behind all that it must wait for. Nothing happens to it before [`PendingWork::unblock`].
    pub fn hold(
        &mut self,
        queue: &Ref<Queue>,
        options: EnqueueOptions<'_>,
        role: Role,
        command: BoxedCommand,
        mut traced: Option<Traced>,
    ) -> Arc<HeldCommand> {
        let event = Event::command(queue, options.kind, Status::QUEUED, None);
        let mut waits: SmallVec<_> = options.waits.iter().cloned().collect();
        if role.follows_all {
            // A command that failed before this one was enqueued does not affect it.
            waits.extend(self.recent.drain(..).filter(|event| event.is_held()));
        }
        if flags::EventsTrackerEnable.get() {
            let gate = self.gate.iter().map(|gate| &gate.event);
            tracker::add(&event, command.kernel_name(), waits.iter().chain(gate));
        }
        if let Some(traced) = &mut traced {
            traced.identify(&event, options.waits);
        }
        self.serial += 1;
        self.count += 1;
        let held = Arc::new(HeldCommand {
            command,
            event,
            serial: self.serial,
            role,
            blockers: AtomicUsize::new(1 + waits.len() + usize::from(self.gate.is_some())),
            waits,
            failed_through: AtomicU64::new(0),
            followers: Mutex::default(),
            encoded: OnceCell::new(),
            traced: traced.map(|traced| Mutex::new(Some(traced))),
        });
        for wait in &held.waits {
            if !wait.life.follow(|| held.clone()) {
                held.blockers.fetch_sub(1, Ordering::AcqRel);
            }
        }
        if let Some(gate) = &self.gate {
            gate.followers.lock().push(held.clone());
        }
        if role.gates {
            self.gate = Some(held.clone());
        }
        if queue.properties().out_of_order {
            if self.recent.len() > 2 * self.count {
                self.recent.retain(|event| event.is_held());
            }
            self.recent.push(held.event.clone());
        }
        held
    }

    /// Takes out a command that is now dispatched or has failed, and unblocks its followers.
    fn remove(&mut self, command: &HeldCommand, status: Status, work: &mut PendingWork) {
        self.count -= 1;
        self.gate.take_if(|gate| gate.serial == command.serial);
        if self.count == 0 {
            self.recent.clear();
        }
        if flags::EventsTrackerEnable.get() {
            tracker::remove(&command.event);
        }
        let mut failed_through = command.failed_through.load(Ordering::Relaxed);
        if status.has_failed() && command.serial > failed_through {
            failed_through = self.serial;
        }
        let followers = mem::take(&mut *command.followers.lock());
        for follower in followers {
            follower.failed_through.store(failed_through, Ordering::Relaxed);
            work.unblock(follower);
        }
    }
}

impl HeldCommand {
    /// Whether the thread that enqueued it waits for it.
    pub fn is_blocking(&self) -> bool {
        self.role.blocks
    }

    fn queue(&self) -> &Ref<Queue> {
        self.event.queue().expect("a command's event has a queue")
    }

    /// Takes a command with no blockers as far as it can go now.
    fn advance(self: &Arc<Self>, work: &mut PendingWork) {
        let queue = self.queue();
        let mut held = queue.held.lock();
        let outcome = match self.next_step(&mut held) {
            Ok(Step::Dispatched(dispatched)) => Ok(Some(dispatched)),
            Ok(Step::Fail) => Ok(None),
            Err(error) => Err(error),
            Ok(Step::WaitFor(fence)) => {
                drop(held);
                fence.flush();
                return handler().watch(queue.context(), fence, Watch::Command(self.clone()));
            }
            Ok(Step::Run) => {
                drop(held);
                return self.run(work);
            }
            Ok(Step::RunAsCallback) => {
                drop(held);
                let command = self.clone();
                return callbacks::run(Task::other(move || PendingWork::after(|work| command.run(work))));
            }
            Ok(Step::EncodeAndHold(_) | Step::WaitForEvent) => {
                unreachable!("`next_step` encodes, and no event is held")
            }
        };
        let follow_up = self.finish(&mut held, outcome, work);
        drop(held);
        self.follow_up(follow_up);
    }

    fn next_step(&self, held: &mut HeldCommands) -> Result<Step<'_>> {
        let queue = self.queue();
        if self.serial <= self.failed_through.load(Ordering::Relaxed) {
            return Ok(Step::Fail);
        }
        if self.encoded.get().is_none() {
            let fences = match queue.dispatch(held, &self.command, self.role, &self.waits)? {
                Step::EncodeAndHold(fences) => fences,
                step => return Ok(step),
            };
            let dispatched = queue.encode(held, &self.command, self.role, &fences)?;
            self.event.set_profile(dispatched.profile);
            _ = dispatched.seqno.map(|seqno| self.encoded.set(seqno));
        }
        let fence = self.encoded_fence().expect("the command is in a batch");
        match fence.poll() {
            Progress::Pending => Ok(Step::WaitFor(fence)),
            Progress::Done => Ok(Step::Run),
            Progress::Failed(cause) => Err(cause.into()),
        }
    }

    fn encoded_fence(&self) -> Option<FenceRef<'_>> {
        Some(self.queue().stream()?.fence(*self.encoded.get()?))
    }

    /// Does its CPU part, outside the queue's lock.
    fn run(&self, work: &mut PendingWork) {
        let queue = self.queue();
        let running = self.event.life.advance(Status::RUNNING, None);
        let trigger = running.and_then(|change| change.next_trigger);
        Event::fire_or_watch(&self.event, trigger, callbacks::run);
        let outcome = queue.run(&self.command, self.role).map(Some);
        let follow_up = self.finish(&mut queue.held.lock(), outcome, work);
        self.follow_up(follow_up);
    }

    /// Publishes the `outcome`, which is `None` if a dependency has failed. That happens under the queue's lock, so that
    /// no later command of the queue is seen to end first.
    fn finish(&self, held: &mut HeldCommands, outcome: Result<Option<Dispatched>>, work: &mut PendingWork) -> FollowUp {
        let mut follow_up = FollowUp::default();
        let (status, seqno) = match outcome {
            Ok(Some(Dispatched { seqno, profile })) => {
                self.event.set_profile(profile);
                (Status::of_dispatched(seqno), seqno)
            }
            Ok(None) => (DEPENDENCY_FAILED, None),
            Err(error) => {
                held.loss.get_or_insert_with(|| error.to_string().into());
                follow_up.failure = Some(error.to_string());
                (Status::failed(error.code()), None)
            }
        };
        if let Some(change) = self.event.life.advance(status, seqno) {
            (follow_up.trigger, follow_up.has_sleepers) = (change.next_trigger, change.has_sleepers);
            change.dependants.into_iter().for_each(|command| work.unblock(command));
        }
        held.remove(self, status, work);
        follow_up
    }

    fn follow_up(&self, follow_up: FollowUp) {
        if let Some(traced) = self.traced.as_ref().and_then(|traced| traced.lock().take()) {
            traced.draw_when_complete(&self.event);
        }
        if follow_up.has_sleepers {
            handler().waiters.notify_all();
        }
        if let Some(cause) = follow_up.failure {
            self.event.report_failure(cause);
        }
        Event::fire_or_watch(&self.event, follow_up.trigger, callbacks::run);
    }
}

/// What is left of finishing a command for when the queue's lock is released.
#[derive(Default)]
struct FollowUp {
    trigger: Option<Trigger>,
    has_sleepers: bool,
    failure: Option<String>,
}

/// Held commands that have no blockers left.
#[derive(Default)]
pub struct PendingWork(VecDeque<Arc<HeldCommand>>);

impl PendingWork {
    /// Runs what `start` makes ready.
    pub fn after(start: impl FnOnce(&mut Self)) {
        let mut work = Self::default();
        start(&mut work);
        work.run();
    }

    pub fn add(&mut self, command: Arc<HeldCommand>) {
        self.0.push_back(command);
    }

    /// Takes one blocker from `command`.
    pub fn unblock(&mut self, command: Arc<HeldCommand>) {
        if command.blockers.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.add(command);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Dispatches all that can be. The caller has not named these commands, so their callbacks go to the handler.
    pub fn run(mut self) {
        let _deferring = Deferring::begin();
        while let Some(command) = self.0.pop_front() {
            command.advance(&mut self);
        }
    }
}
