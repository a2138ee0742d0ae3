//! Events: the state of a command, or of something that only the application knows about.
//!
//! An event whose command is in a batch just names that batch's fence, and learns of its end when someone asks. Only
//! one with callbacks is watched. The thread that sees a status change runs the callbacks.

mod bell;
mod lifecycle;
#[cfg(test)]
mod model_tests;
mod profile;
mod status;
mod sync;
pub(crate) mod tracker;
pub(crate) mod watcher;

use std::sync::{Arc, OnceLock};

use lifecycle::Lifecycle;
use niobe_handles::object;
use niobe_hw::{FenceRef, Progress};
use opencl_sys::*;
pub(crate) use profile::Profile;
pub use profile::Times;
pub use status::{Status, Trigger};
use watcher::{Watch, Watcher};

use crate::queue::{Agenda, Job};
use crate::{Context, Queue, Ref, Result};

/// Code of the application's that waits for a status.
pub type Callback = Box<dyn FnOnce(&Ref<Event>, Status) + Send>;
pub(crate) type Outcome<'a> = lifecycle::Outcome<FenceRef<'a>>;
pub(crate) type Change = lifecycle::Change<Arc<Job>>;

/// What a command fails with when one that it waits for has failed.
pub(crate) const DEPENDENCY_FAILED: Status = Status::failed(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

enum Source {
    User(Ref<Context>),
    Command(Ref<Queue>, cl_command_type),
}

/// An event.
pub struct Event {
    life: Lifecycle<Callback, Arc<Job>>,
    profile: OnceLock<Box<Profile>>,
    source: Source,
}

object!(Event, b"EVNT");

impl Event {
    /// An event that the application will end.
    #[inline]
    pub fn user(context: Ref<Context>) -> Ref<Self> {
        Self::new(Source::User(context), Status::SUBMITTED, None)
    }

    #[inline]
    pub(crate) fn command(queue: &Ref<Queue>, kind: cl_command_type, status: Status, seqno: Option<u64>) -> Ref<Self> {
        Self::new(Source::Command(queue.clone(), kind), status, seqno)
    }

    #[inline(always)]
    fn new(source: Source, status: Status, seqno: Option<u64>) -> Ref<Self> {
        Ref::new(Self {
            life: Lifecycle::new(status, seqno),
            profile: OnceLock::new(),
            source,
        })
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        match &self.source {
            Source::User(context) => context,
            Source::Command(queue, _) => queue.context(),
        }
    }

    /// Its queue, unless it is a user's.
    #[inline]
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
                Self::observe(event, fence.poll());
            }
            Outcome::Held => Watcher::get().poll(),
        }
        Watcher::poll_if_unattended();
        event.life.status()
    }

    /// Ends a user event.
    #[inline]
    pub fn set_user_status(event: &Ref<Self>, status: Status) -> Result<()> {
        ensure!(
            event.queue().is_none(),
            CL_INVALID_EVENT,
            "the event is not a user event"
        );
        ensure!(
            Self::end(event, status),
            CL_INVALID_OPERATION,
            "the user event's status is already set"
        );
        Ok(())
    }

    /// Whether it is a user event that has not been ended.
    #[inline]
    pub fn is_unset(&self) -> bool {
        self.queue().is_none() && !self.life.status().has_ended()
    }

    /// The application has released its last reference to a user event. Nothing can end it now, so it fails, and what waits
    /// for it does not wait for ever.
    pub fn abandon(event: &Ref<Self>) {
        Self::end(event, Status::failed(CL_INVALID_EVENT));
    }

    /// Runs `callback` once `trigger` is reached or passed.
    #[inline]
    pub fn on(event: &Ref<Self>, trigger: Trigger, callback: Callback) {
        if let Outcome::Fenced(fence) = event.outcome() {
            Self::observe(event, fence.poll());
        }
        let is_left = event
            .life
            .add_callback(trigger, callback, |callback, status| callback(event, status));
        // In a burst, the callbacks of earlier batches are cheapest to run here, where their events are in the cache.
        if is_left && Self::watch(event) {
            Watcher::get().poll();
        }
    }

    /// Waits for all of `events`, which share a context.
    pub fn wait_for_all(events: &[Ref<Self>]) -> Result<()> {
        // Every queue gets going before the first wait.
        for event in events.iter().skip(1) {
            if let Outcome::Fenced(fence) = event.outcome() {
                fence.flush();
            }
        }
        let failure = events
            .iter()
            .map(Self::wait)
            .fold(None, |failure, end| failure.or(end.has_failed().then_some(end)));
        Watcher::poll_if_unattended();
        failure.map_or(Ok(()), |status| {
            let error = error!(
                DEPENDENCY_FAILED.code(),
                "an event that was waited for ended with error {}",
                status.code()
            );
            Err(error.in_context(events[0].context()))
        })
    }

    pub(crate) fn wait(event: &Ref<Self>) -> Status {
        if matches!(event.outcome(), Outcome::Held) {
            Watcher::get().attend(event, || event.life.announce_sleeper() == lifecycle::Outcome::Held);
        }
        if let Outcome::Fenced(fence) = event.outcome() {
            Self::observe(event, fence.wait().map_or_else(Progress::Failed, |()| Progress::Done));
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

    pub(crate) fn times_if_complete(&self) -> Option<Times> {
        self.profile
            .get()
            .filter(|_| self.life.status() == Status::COMPLETE)
            .map(|profile| profile.times())
    }

    #[inline]
    pub(crate) fn set_profile(&self, profile: Option<Box<Profile>>) {
        if let Some(profile) = profile {
            _ = self.profile.set(profile);
        }
    }

    #[inline]
    pub(crate) fn outcome(&self) -> Outcome<'_> {
        self.with_fence(self.life.outcome())
    }

    #[inline]
    fn with_fence(&self, outcome: lifecycle::Outcome<u64>) -> Outcome<'_> {
        outcome.map(|seqno| {
            self.queue()
                .and_then(|queue| queue.stream())
                .expect("a batch has a stream")
                .fence(seqno)
        })
    }

    /// Has `job` told when the event is released, unless it already is.
    pub(crate) fn follow(&self, job: &Arc<Job>) -> Outcome<'_> {
        self.with_fence(self.life.follow(|| job.clone()))
    }

    /// Changes the status, and notes in `agenda` what must follow once the caller holds no lock.
    pub(crate) fn publish(event: &Ref<Self>, status: Status, seqno: Option<u64>, agenda: &mut Agenda) {
        if let Some(change) = event.life.advance(status, seqno) {
            agenda.note(event, change);
        }
    }

    /// Ends the event and sees to all that follows. Returns false if it had ended.
    #[inline]
    fn end(event: &Ref<Self>, status: Status) -> bool {
        let Some(change) = event.life.advance(status, None) else {
            return false;
        };
        if !change.dependants.is_empty() || change.has_sleepers {
            let mut agenda = Agenda::default();
            agenda.note(event, change);
            agenda.run();
        } else if change.has_callbacks {
            Self::fire(event);
        }
        true
    }

    /// Takes over what the event's fence shows.
    #[inline]
    fn observe(event: &Ref<Self>, progress: Progress) {
        match progress {
            Progress::Pending => {}
            Progress::Done => _ = Self::end(event, Status::COMPLETE),
            Progress::Failed(cause) => {
                if Self::end(event, Status::failed(CL_OUT_OF_RESOURCES)) {
                    event
                        .context()
                        .diagnostics
                        .report(format_args!("a command failed: {cause}"));
                }
            }
        }
    }

    /// Runs the callbacks that are due.
    pub(crate) fn fire(event: &Ref<Self>) {
        if event.life.fire(|callback, status| callback(event, status)) {
            Self::watch(event);
        }
    }

    /// Has the event's fence watched, if it has one. Returns whether nothing waited for that yet.
    #[inline]
    fn watch(event: &Ref<Self>) -> bool {
        matches!(event.outcome(), Outcome::Fenced(fence) if Watcher::get().watch(fence, Watch::Event(event.clone())))
    }
}
