//! The one place that decides where a command runs, whether it has just been enqueued or was held.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use niobe_hw::{FenceRef, GpuTimer, Progress, Stream};
use opencl_sys::{CL_COMMAND_BARRIER, CL_COMMAND_MARKER};

use super::event::Outcome;
use super::handler::{Watch, handler};
use super::held::HeldCommands;
use super::profile::Profile;
use super::{Command, EnqueueOptions, Event, Executor, Marker, Queue};
use crate::{Ref, Result};

/// How a command is ordered and timed, apart from its wait list.
#[derive(Clone, Copy)]
pub struct Role {
    /// It waits for all commands before it in its queue.
    pub follows_all: bool,
    /// All commands after it wait for it.
    pub gates: bool,
    /// The call that enqueues it waits for it.
    pub blocks: bool,
    /// When it was enqueued, if it is profiled.
    pub queued: Option<u64>,
}

/// A command that needs no more of the host.
pub struct Dispatched {
    /// The batch in which the command ends, unless it has ended already.
    pub seqno: Option<u64>,
    pub profile: Option<Box<Profile>>,
}

/// What [`Queue::dispatch`] has done with a command, or leaves to its caller.
pub enum Step<'a> {
    Dispatched(Dispatched),
    /// Its turn has come, and the CPU does its work.
    Run,
    /// The same, in a callback.
    RunAsCallback,
    /// It must be encoded to follow these fences, and then be held until its batch has run.
    EncodeAndHold(Vec<FenceRef<'a>>),
    /// The host must see this batch end first.
    WaitFor(FenceRef<'a>),
    /// An event in its wait list is held.
    WaitForEvent,
    /// An event in its wait list has failed.
    Fail,
}

impl Queue {
    #[inline(always)]
    pub(super) fn role(&self, options: EnqueueOptions<'_>) -> Result<Role> {
        let (in_order, is_barrier) = (!self.properties().out_of_order, options.kind == CL_COMMAND_BARRIER);
        let waits_for_all = (is_barrier || options.kind == CL_COMMAND_MARKER) && options.waits.is_empty();
        let is_timed = options.wants_event && (self.properties().profiling || niobe_trace::is_on());
        Ok(Role {
            follows_all: in_order || waits_for_all,
            gates: in_order || is_barrier,
            blocks: options.blocking,
            queued: self.now_if(is_timed)?,
        })
    }

    #[inline(always)]
    fn now_if(&self, is_timed: bool) -> Result<Option<u64>> {
        Ok(is_timed.then(|| self.device().adapter().clock.now_ns()).transpose()?)
    }

    /// Dispatches a command that no held command of its queue comes before, or says what must happen to it instead.
    #[inline(always)]
    pub(super) fn dispatch<'a>(
        &'a self,
        held: &mut HeldCommands,
        command: &impl Command,
        role: Role,
        waits: &'a [Ref<Event>],
    ) -> Result<Step<'a>> {
        let (mut fences, mut obstacle) = (Vec::new(), None);
        for wait in waits {
            match wait.outcome() {
                Outcome::Held => return Ok(Step::WaitForEvent),
                Outcome::Ended(status) if status.has_failed() => return Ok(Step::Fail),
                Outcome::Ended(_) => {}
                Outcome::Fenced(fence) => match fence.poll() {
                    Progress::Done => {}
                    Progress::Failed(_) => return Ok(Step::Fail),
                    Progress::Pending if role.follows_all && self.stream().is_some_and(|own| fence.is_on(own)) => {}
                    Progress::Pending if wait.queue().is_some_and(|queue| queue.gpu() == self.gpu()) => {
                        fences.push(fence)
                    }
                    // A syncobj belongs to one GPU's render node.
                    Progress::Pending => obstacle = Some(fence),
                },
            }
        }
        self.check(held)?;
        if let Some(fence) = obstacle {
            return Ok(Step::WaitFor(fence));
        }
        // What goes to an idle GPU goes to a busy one too, so the stream need not be polled.
        let (executor, pending) = match command.executor(false) {
            Executor::Gpu => (Executor::Gpu, None),
            when_idle => match fences.first() {
                Some(&fence) => (command.executor(true), Some(fence)),
                None => self
                    .pending_fence(held, role)?
                    .map_or((when_idle, None), |fence| (command.executor(true), Some(fence))),
            },
        };
        Ok(match (executor, pending) {
            (Executor::Gpu, _) | (Executor::None, Some(_)) | (Executor::GpuWhenReady, None) => {
                Step::Dispatched(self.encode(held, command, role, &fences)?)
            }
            (Executor::GpuThenCpu, _) => Step::EncodeAndHold(fences),
            (_, Some(fence)) => Step::WaitFor(fence),
            (Executor::None, None) => Step::Dispatched(self.run(command, role)?),
            (Executor::Cpu, None) => Step::Run,
            (Executor::Callback, None) => Step::RunAsCallback,
            (Executor::CopyEngine, None) => self
                .start_copy(held, command, role)?
                .map_or(Step::Run, Step::Dispatched),
        })
    }

    /// The batch of its own stream that a command with `role` must follow, if that has not ended.
    #[inline(always)]
    fn pending_fence(&self, held: &HeldCommands, role: Role) -> Result<Option<FenceRef<'_>>> {
        let Some(stream) = self.stream() else { return Ok(None) };
        let fence = if role.follows_all {
            stream.last_fence()
        } else {
            stream.fence(held.barrier_seqno)
        };
        match fence.poll() {
            Progress::Pending => Ok(Some(fence)),
            Progress::Done => Ok(None),
            Progress::Failed(cause) => Err(cause.into()),
        }
    }

    /// Starts `command` on the copy engine, unless it had better be run. It ends in a batch of the queue's own that
    /// waits for the copy, so later commands need not be held.
    #[cold]
    fn start_copy(&self, held: &mut HeldCommands, command: &impl Command, role: Role) -> Result<Option<Dispatched>> {
        if role.blocks || self.context().space()?.vram_gpu() != Some(self.gpu()) {
            return Ok(None);
        }
        let started = self.now_if(role.queued.is_some())?;
        let Some(copy) = command.start_copy() else {
            return Ok(None);
        };
        let mut dispatched = match self.encode(held, &Marker, role, &[copy.borrow()]) {
            Ok(dispatched) => dispatched,
            Err(error) => {
                // The application takes its pages back when the call fails.
                _ = copy.wait();
                return Err(error);
            }
        };
        if let Some(profile) = &mut dispatched.profile {
            profile.started_elsewhere = started;
        }
        Ok(Some(dispatched))
    }

    /// Adds the GPU part of `command` to the queue's stream, after `fences`.
    #[inline(always)]
    pub(super) fn encode(
        &self,
        held: &mut HeldCommands,
        command: &impl Command,
        role: Role,
        fences: &[FenceRef<'_>],
    ) -> Result<Dispatched> {
        let resources = self.context().resources()?;
        let stream: &Arc<Stream> = self
            .stream
            .get_or_try_init(|| resources.take_stream(self.gpu(), self.properties().priority))?;
        let mut recorder = if fences.is_empty() {
            stream.record()?
        } else {
            stream.record_after(fences.iter().copied())?
        };
        if role.follows_all {
            recorder.barrier();
        }
        let mut profile = None;
        if let Some(queued) = role.queued {
            let (timer, submitted) = GpuTimer::time(&mut recorder, |encoder| command.encode(encoder))?;
            profile = Some(Profile::new([queued, submitted, submitted], Some(timer)));
        } else {
            command.encode(&mut recorder)?;
        }
        let seqno = recorder.commit();
        if role.gates {
            held.barrier_seqno = seqno;
        }
        // The batch may be the last user of memory whose destructor callbacks are waiting.
        if resources.deferred_destructors.load(Ordering::Relaxed) > 0 {
            handler().watch(self.context(), stream.fence(seqno), Watch::Retirement);
        }
        Ok(Dispatched {
            seqno: Some(seqno),
            profile,
        })
    }

    /// Does the CPU part of `command`.
    #[inline(always)]
    pub(super) fn run(&self, command: &impl Command, role: Role) -> Result<Dispatched> {
        let started = self.now_if(role.queued.is_some())?;
        command.run()?;
        let mut profile = None;
        if let (Some(queued), Some(started), Some(ended)) = (role.queued, started, self.now_if(started.is_some())?) {
            profile = Some(Profile::new([queued, started, ended], None));
        }
        Ok(Dispatched { seqno: None, profile })
    }
}
