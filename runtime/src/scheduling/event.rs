//! Events: the state of a command, or of something that only the application knows about.
//!
//! An event whose command is in a batch just names that batch's fence, and learns of its end when someone asks. Only
//! one with callbacks is watched by the async events handler.

use std::sync::Arc;

use niobe_handles::object;
use niobe_hw::{FenceRef, Progress};
use once_cell::sync::OnceCell;
use opencl_sys::*;

use super::callbacks::{self, Task};
use super::handler::{Scope, Watch, handler, poll_if_off};
use super::held::{HeldCommand, PendingWork};
use super::lifecycle::{self, Lifecycle};
use super::profile::Profile;
use super::{Queue, Status, Times, Trigger};
use crate::{Context, Ref, Result};

/// Code of the application's that waits for a status.
pub type Callback = Box<dyn FnOnce(&Ref<Event>, Status) + Send>;
pub(super) type Outcome<'a> = lifecycle::Outcome<FenceRef<'a>>;

/// What a command fails with when one that it waits for has failed.
pub(super) const DEPENDENCY_FAILED: Status = Status::failed(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

enum Source {
    User(Ref<Context>),
    Command(Ref<Queue>, cl_command_type),
}

/// An event.
pub struct Event {
    pub(super) life: Lifecycle<Callback, Arc<HeldCommand>>,
    profile: OnceCell<Box<Profile>>,
    source: Source,
}

object!(Event, b"EVNT");

impl Event {
    /// An event that the application will end.
    pub fn user(context: Ref<Context>) -> Ref<Self> {
        Self::new(Source::User(context), Status::SUBMITTED, None)
    }

    pub(super) fn command(queue: &Ref<Queue>, kind: cl_command_type, status: Status, seqno: Option<u64>) -> Ref<Self> {
        Self::new(Source::Command(queue.clone(), kind), status, seqno)
    }

    #[inline(always)]
    fn new(source: Source, status: Status, seqno: Option<u64>) -> Ref<Self> {
        Ref::new(Self {
            life: Lifecycle::new(status, seqno),
            profile: OnceCell::new(),
            source,
        })
    }

    /// Its context.
    pub fn context(&self) -> &Ref<Context> {
        match &self.source {
            Source::User(context) => context,
            Source::Command(queue, _) => queue.context(),
        }
    }

    /// Its queue, unless it is a user's.
    pub fn queue(&self) -> Option<&Ref<Queue>> {
        match &self.source {
            Source::User(_) => None,
            Source::Command(queue, _) => Some(queue),
        }
    }

    /// The type of its command.
    pub fn kind(&self) -> cl_command_type {
        match self.source {
            Source::User(_) => CL_COMMAND_USER,
            Source::Command(_, kind) => kind,
        }
    }

    /// Its status. The application may be polling, so this also keeps its command moving.
    pub fn status(event: &Ref<Self>) -> Status {
        match event.outcome() {
            Outcome::Ended(_) => {}
            Outcome::Fenced(fence) => {
                fence.flush();
                Self::poll(event);
            }
            Outcome::Held => while handler().poll(Scope::Commands(event.context())) {},
        }
        poll_if_off();
        event.life.status()
    }

    /// Ends a user event.
    pub fn set_user_status(event: &Ref<Self>, status: Status) -> Result<()> {
        ensure!(
            event.queue().is_none(),
            CL_INVALID_EVENT,
            "the event is not a user event"
        );
        ensure!(
            Self::end(event, status, callbacks::run),
            CL_INVALID_OPERATION,
            "the user event's status is already set"
        );
        poll_if_off();
        Ok(())
    }

    /// The application has released its last reference. Nothing can set a user event now, so it fails instead of holding
    /// its dependants for ever.
    pub fn abandon(event: &Ref<Self>) {
        if event.queue().is_none() && !event.life.status().has_ended() {
            _ = Self::set_user_status(event, Status::failed(CL_INVALID_EVENT));
        }
    }

    /// Runs `callback` once `trigger` is reached or passed.
    pub fn on(event: &Ref<Self>, trigger: Trigger, callback: Callback) {
        Self::add_callback(event, trigger, callback);
        poll_if_off();
    }

    /// Like [`Event::on`], but runs no other event's callbacks.
    pub(super) fn add_callback(event: &Ref<Self>, trigger: Trigger, callback: Callback) {
        Self::poll(event);
        event.life.add_callback(trigger, callback);
        Self::fire_or_watch(event, Some(trigger), callbacks::run);
    }

    /// Waits for all of `events`, which share a context.
    pub fn wait_for_all(events: &[Ref<Self>]) -> Result<()> {
        // Every queue gets going before the first wait.
        for event in events.iter().skip(1) {
            if let Outcome::Fenced(fence) = event.outcome() {
                fence.flush();
            }
        }
        let mut failure = None;
        for event in events {
            let end = Self::wait(event);
            failure = failure.or(end.has_failed().then_some(end.code()));
        }
        poll_if_off();
        let Some(code) = failure else { return Ok(()) };
        Err(error!(
            DEPENDENCY_FAILED.code(),
            "an event that was waited for ended with error {code}"
        )
        .about(&events[0]))
    }

    /// Waits for the event and runs its callbacks, unless another thread is running them.
    pub(super) fn wait(event: &Ref<Self>) -> Status {
        if matches!(event.outcome(), Outcome::Held) {
            handler().wait_until_dispatched(event);
        }
        match event.outcome() {
            Outcome::Fenced(fence) => {
                let progress = fence.wait().map_or_else(Progress::Failed, |()| Progress::Done);
                Self::observe(event, progress, callbacks::run_nested);
            }
            _ => Self::fire_or_watch(event, event.life.next_trigger(), callbacks::run_nested),
        }
        event.life.status()
    }

    /// When its command went through each stage.
    pub fn times(event: &Ref<Self>) -> Result<Times> {
        let is_profiled = event.queue().is_some_and(|queue| queue.properties().profiling);
        ensure!(
            is_profiled,
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "the event is not of a queue with profiling"
        );
        Self::status(event);
        event
            .times_if_complete()
            .ok_or_else(|| error!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command is not complete"))
    }

    pub(super) fn times_if_complete(&self) -> Option<Times> {
        let is_complete = match self.outcome() {
            Outcome::Held => false,
            Outcome::Fenced(fence) => fence.poll() == Progress::Done,
            Outcome::Ended(status) => status == Status::COMPLETE,
        };
        self.profile
            .get()
            .filter(|_| is_complete)
            .map(|profile| profile.times())
    }

    pub(super) fn set_profile(&self, profile: Option<Box<Profile>>) {
        if let Some(profile) = profile {
            _ = self.profile.set(profile);
        }
    }

    #[inline(always)]
    pub(super) fn outcome(&self) -> Outcome<'_> {
        match self.life.outcome() {
            lifecycle::Outcome::Held => Outcome::Held,
            lifecycle::Outcome::Ended(status) => Outcome::Ended(status),
            lifecycle::Outcome::Fenced(seqno) => {
                let stream = self.queue().and_then(|queue| queue.stream());
                Outcome::Fenced(stream.expect("a batch has a stream").fence(seqno))
            }
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.life.outcome() == lifecycle::Outcome::Held
    }

    /// Ends the event if its fence has ended.
    pub(super) fn poll(event: &Ref<Self>) {
        if let Outcome::Fenced(fence) = event.outcome() {
            Self::observe(event, fence.poll(), callbacks::run);
        }
    }

    fn observe(event: &Ref<Self>, progress: Progress, run: fn(Task)) {
        match progress {
            Progress::Pending => {}
            Progress::Done => _ = Self::end(event, Status::COMPLETE, run),
            Progress::Failed(cause) => {
                if Self::end(event, Status::failed(CL_OUT_OF_RESOURCES), run) {
                    event.report_failure(cause.to_string());
                }
            }
        }
    }

    /// Tells the context's notify callback why the command failed.
    #[cold]
    pub(super) fn report_failure(&self, cause: String) {
        let context = self.context().clone();
        if context.diagnostics.notify.is_some() {
            callbacks::run(Task::other(move || {
                context.diagnostics.report(format_args!("a command failed: {cause}"))
            }));
        }
    }

    /// Ends the event, dispatches what waited for it and has its callbacks `run`. Returns false if it had ended.
    #[inline(always)]
    fn end(event: &Ref<Self>, status: Status, run: fn(Task)) -> bool {
        let Some(change) = event.life.advance(status, None) else {
            return false;
        };
        if change.has_sleepers {
            handler().waiters.notify_all();
        }
        if !change.dependants.is_empty() {
            PendingWork::after(|work| change.dependants.into_iter().for_each(|command| work.unblock(command)));
        }
        Self::fire_or_watch(event, change.next_trigger, run);
        true
    }

    /// If a callback waits for `trigger`, has it `run` or else has the event's fence watched.
    pub(super) fn fire_or_watch(event: &Ref<Self>, trigger: Option<Trigger>, run: fn(Task)) {
        match trigger {
            Some(trigger) if event.life.status().has_reached(trigger.status()) => run(Task::Event(event.clone())),
            Some(_) => Self::watch(event),
            None => {}
        }
    }

    /// Runs the callbacks that are due.
    pub(super) fn fire(event: &Ref<Self>) {
        if event.life.fire(|callback, status| callback(event, status)) {
            Self::watch(event);
        }
    }

    /// A held event needs no watch, since whoever dispatches it finds its callbacks.
    fn watch(event: &Ref<Self>) {
        if let Outcome::Fenced(fence) = event.outcome() {
            handler().watch(event.context(), fence, Watch::Event(event.clone()));
        }
    }
}
