//! Command queues.
//!
//! A command whose dependencies are all on its GPU, or over, is *dispatched* inside the call that enqueues it: it goes
//! into the queue's stream, or runs on the CPU. Any other is held on the host as a [`HeldCommand`], and holds back only what
//! depends on it.
//!
//! A queue whose GPU work has failed is lost: every later call on it fails, so that no stale result passes for good.

use std::sync::Arc;

use niobe_debug_flags as flags;
use niobe_handles::object;
use niobe_host::rank;
use niobe_hw::{Fence, Priority, Progress, Stream};
use once_cell::sync::OnceCell;
use opencl_sys::*;

use super::dispatch::{Dispatched, Step};
use super::event::DEPENDENCY_FAILED;
use super::handler::{Scope, Watch, handler, poll_if_off};
use super::held::{HeldCommand, HeldCommands, PendingWork};
use super::sync::Mutex;
use super::trace::Traced;
use super::{BoxedCommand, Command, EnqueueOptions, Event, Marker, Status};
use crate::{Context, Device, Error, Ref, Result};

/// What a queue was created with.
#[derive(Clone, Debug, Default)]
pub struct Properties {
    /// Whether commands wait only for their wait lists and for barriers.
    pub out_of_order: bool,
    /// Whether events have times.
    pub profiling: bool,
    /// Its rank among the GPU's work.
    pub priority: Priority,
    /// The list that the application gave.
    pub given: smallvec::SmallVec<[cl_queue_properties; 3]>,
}

/// A command queue.
pub struct Queue {
    properties: Properties,
    gpu: usize,
    /// Taken at the first command for the GPU.
    pub(super) stream: OnceCell<Arc<Stream>>,
    pub(super) held: Mutex<HeldCommands, rank::Queue>,
    context: Ref<Context>,
}

object!(Queue, b"QUEU");

/// A command that a queue has taken. What is left to do may run the application's code, so no lock may be held.
#[must_use]
pub enum Admitted {
    Dispatched(Option<Ref<Event>>),
    /// It is in a batch that the caller waits for.
    Awaited(Option<Ref<Event>>, Fence),
    Held(Arc<HeldCommand>),
}

impl Admitted {
    /// Returns its event, if one was asked for. A blocking command has ended by then.
    #[inline(always)]
    pub fn finish(self) -> Result<Option<Ref<Event>>> {
        match self {
            Self::Dispatched(event) => Ok(event),
            Self::Awaited(event, fence) => {
                fence.wait()?;
                poll_if_off();
                Ok(event)
            }
            Self::Held(command) => Self::finish_held(command),
        }
    }

    fn finish_held(command: Arc<HeldCommand>) -> Result<Option<Ref<Event>>> {
        let (event, blocking) = (command.event.clone(), command.is_blocking());
        let mut work = PendingWork::default();
        work.unblock(command);
        let is_ready = !work.is_empty();
        work.run();
        let end = (blocking || (flags::MakeEachEnqueueBlocking.get() && is_ready)).then(|| Event::wait(&event));
        poll_if_off();
        match end.filter(|end| blocking && end.has_failed()) {
            Some(DEPENDENCY_FAILED) => fail!(
                DEPENDENCY_FAILED.code(),
                "an event that the command waits for has failed"
            ),
            Some(end) => fail!(end.code(), "the command failed"),
            None => Ok(Some(event)),
        }
    }
}

impl Queue {
    /// A queue on the device number `gpu` of `context`.
    #[inline(always)]
    pub fn new(context: Ref<Context>, gpu: usize, properties: Properties) -> Ref<Self> {
        Ref::new(Self {
            properties,
            gpu,
            stream: OnceCell::new(),
            held: Mutex::default(),
            context,
        })
    }

    /// Its context.
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// Its device.
    pub fn device(&self) -> &Ref<Device> {
        &self.context.devices()[self.gpu]
    }

    /// Its device's place in the context.
    pub fn gpu(&self) -> usize {
        self.gpu
    }

    /// What it was created with.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    pub(crate) fn stream(&self) -> Option<&Arc<Stream>> {
        self.stream.get()
    }

    /// Enqueues `command`, and returns its event if `options` ask for one.
    pub fn enqueue(
        queue: &Ref<Self>,
        options: EnqueueOptions<'_>,
        command: impl Command + Send + Sync + 'static,
    ) -> Result<Option<Ref<Event>>> {
        Self::admit_owned(queue, options, command)?.finish()
    }

    /// Takes `command`.
    #[inline(always)]
    pub(crate) fn admit_owned(
        queue: &Ref<Self>,
        options: EnqueueOptions<'_>,
        command: impl Command + Send + Sync + 'static,
    ) -> Result<Admitted> {
        Self::admit(queue, options, command, |command| Ok(Box::new(command)))
    }

    /// Takes `command`, which may borrow from the caller. If it must be held, `keep` makes one that does not.
    #[inline(always)]
    pub(crate) fn admit<C: Command>(
        queue: &Ref<Self>,
        mut options: EnqueueOptions<'_>,
        command: C,
        keep: impl FnOnce(C) -> Result<BoxedCommand>,
    ) -> Result<Admitted> {
        for wait in options.waits {
            queue.context.owns(wait.context(), "an event in the wait list")?;
        }
        let traced = niobe_trace::is_on().then(|| Traced::new(command.kernel_name()));
        options.wants_event |= traced.is_some();
        if options.blocking
            && let Some(stream) = queue.stream()
        {
            // What it waits for may then be done by the time that it is polled.
            stream.flush();
        }
        let mut held = queue.held.lock();
        let role = queue.role(options)?;
        let step = if held.hold_back(role) {
            Step::WaitForEvent
        } else {
            queue.dispatch(&mut held, &command, role, options.waits)?
        };
        let dispatched = match step {
            Step::Dispatched(dispatched) => dispatched,
            Step::Run => queue.run(&command, role)?,
            _ => {
                queue.check(&held)?;
                return Ok(Admitted::Held(held.hold(queue, options, role, keep(command)?, traced)));
            }
        };
        drop(held);
        Ok(Self::dispatched(queue, options, dispatched, traced))
    }

    #[inline(always)]
    fn dispatched(
        queue: &Ref<Self>,
        options: EnqueueOptions<'_>,
        Dispatched { seqno, profile }: Dispatched,
        traced: Option<Traced>,
    ) -> Admitted {
        let event = options
            .wants_event
            .then(|| Event::command(queue, options.kind, Status::of_dispatched(seqno), seqno));
        if let Some(event) = &event {
            event.set_profile(profile);
            if let Some(mut traced) = traced {
                traced.identify(event, options.waits);
                traced.draw_when_complete(event);
            }
        }
        match (seqno, queue.stream()) {
            (Some(seqno), Some(stream)) if options.blocking || flags::MakeEachEnqueueBlocking.get() => {
                Admitted::Awaited(event, stream.fence(seqno).to_owned())
            }
            _ => Admitted::Dispatched(event),
        }
    }

    /// Makes sure that every command that is not held reaches the GPU with no further call.
    pub fn flush(&self) -> Result<()> {
        self.stream().into_iter().for_each(Stream::flush);
        poll_if_off();
        Ok(self.stream().map_or(Ok(()), |stream| stream.check())?)
    }

    /// Waits for every command so far. So does a lost queue, whose earlier batches may use the application's memory.
    pub fn finish(queue: &Ref<Self>) -> Result<()> {
        let held = queue.held.lock();
        let (mut checked, has_held) = (queue.check(&held), held.count > 0);
        drop(held);
        if has_held && checked.is_ok() {
            checked = Self::wait_for_held(queue);
        }
        if let Some(stream) = queue.stream() {
            checked = checked.and(stream.last_fence().wait().map_err(Error::from));
            while handler().poll(Scope::Stream(stream)) {}
        }
        poll_if_off();
        checked
    }

    fn wait_for_held(queue: &Ref<Self>) -> Result<()> {
        let options = EnqueueOptions {
            wants_event: true,
            ..EnqueueOptions::new(CL_COMMAND_MARKER)
        };
        // The marker fails if a held command's dependency does, but that is no fault of the queue's.
        if let Some(marker) = Self::enqueue(queue, options, Marker)? {
            Event::wait(&marker);
        }
        queue.check(&queue.held.lock())
    }

    /// Fails if the queue is lost.
    #[inline(always)]
    pub(super) fn check(&self, held: &HeldCommands) -> Result<()> {
        let lost = |cause: &dyn std::fmt::Display| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the queue cannot be used since an earlier command failed: {cause}"
            )
        };
        match (&held.loss, self.stream().map(|stream| stream.check())) {
            (Some(cause), _) => Err(lost(cause)),
            (_, Some(Err(cause))) => Err(lost(&cause)),
            _ => Ok(()),
        }
    }
}

impl Drop for Queue {
    /// A held command keeps its queue alive, so only the GPU can have work left. The handler waits for that.
    fn drop(&mut self) {
        let Some(stream) = self.stream.take() else { return };
        stream.flush();
        let fence = stream.last_fence().to_owned();
        let (context, gpu, priority) = (self.context.clone(), self.gpu, self.properties.priority);
        let recycle = move || {
            _ = context
                .resources()
                .map(|resources| resources.return_stream(gpu, priority, stream))
        };
        if fence.poll() == Progress::Pending {
            handler().watch(&self.context, fence.borrow(), Watch::Cleanup(Box::new(recycle)));
        } else {
            recycle();
        }
    }
}
