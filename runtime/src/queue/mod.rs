//! Command queues.
//!
//! A command whose dependencies are all on its GPU, or over, is *dispatched* inside the call that enqueues it: it goes
//! into the queue's stream, or runs on the CPU. Any other is held on the host as a [`Job`], and holds back only what
//! depends on it.
//!
//! A queue whose GPU work has failed is lost: every later call on it fails, so that no stale result passes for good.

mod command;
mod dispatch;
mod job;
mod trace;

use std::sync::{Arc, OnceLock};

use command::Keeping;
pub use command::{BoxedCommand, Command, Marker, OnHost, Order, Venue};
use dispatch::{Dispatched, Prerequisites};
pub(crate) use job::{Agenda, Job};
use niobe_debug_flags as flags;
use niobe_handles::object;
use niobe_host::Mutex;
use niobe_hw::{Fence, Priority, Stream};
use opencl_sys::*;
use trace::Traced;

use crate::event::watcher::Watcher;
use crate::event::{DEPENDENCY_FAILED, Status};
use crate::{Context, Device, Error, Event, Ref, Result};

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
    stream: OnceLock<Arc<Stream>>,
    line: Mutex<Line>,
    context: Ref<Context>,
}

object!(Queue, b"QUEU");

/// The commands that a queue holds, as far as a new one must know of them.
#[derive(Default)]
struct Line {
    /// How many commands have been held so far.
    serial: u64,
    /// How many are held now.
    held: usize,
    /// The held command that every new one follows: the last in order, or the last barrier out of order.
    gate: Option<Arc<Job>>,
    /// Out of order: the commands held since the last that waits for all, and that one.
    recent: Vec<Ref<Event>>,
    /// Out of order: the batch of the last barrier.
    barrier_seqno: u64,
    /// Why a held command could not be dispatched.
    loss: Option<Box<str>>,
}

/// A command that a queue has taken. What is left to do may run the application's code, so no lock may be held, and
/// nothing that is only borrowed from the application may be used afterwards.
#[must_use]
pub struct Admitted(Admission);

enum Admission {
    Dispatched(Option<Ref<Event>>),
    /// It is in a batch that the caller waits for.
    Awaited(Box<(Option<Ref<Event>>, Fence)>),
    Held(Arc<Job>),
}

impl Admitted {
    /// Returns its event, if one was asked for. A blocking command has ended by then.
    #[inline(always)]
    pub fn finish(self) -> Result<Option<Ref<Event>>> {
        match self.0 {
            Admission::Dispatched(event) => Ok(event),
            Admission::Awaited(awaited) => {
                awaited.1.wait()?;
                Watcher::poll_if_unattended();
                Ok(awaited.0)
            }
            Admission::Held(job) => Self::finish_held(job),
        }
    }

    fn finish_held(job: Arc<Job>) -> Result<Option<Ref<Event>>> {
        let (event, blocking) = (job.event().clone(), job.has_waiter());
        let is_ready = Job::start(job);
        if blocking || (flags::MakeEachEnqueueBlocking.get() && is_ready) {
            let end = Event::wait(&event);
            Watcher::poll_if_unattended();
            ensure!(
                !blocking || end != DEPENDENCY_FAILED,
                end.code(),
                "an event that the command waits for has failed"
            );
            ensure!(!blocking || !end.has_failed(), end.code(), "the command failed");
        }
        Ok(Some(event))
    }
}

impl Queue {
    /// A queue on `device`, which must be one of `context`'s.
    #[inline]
    pub fn new(context: Ref<Context>, device: &Ref<Device>, properties: Properties) -> Result<Ref<Self>> {
        let gpu = context.index_of(device)?;
        Ok(Ref::new(Self {
            properties,
            gpu,
            stream: OnceLock::new(),
            line: Mutex::default(),
            context,
        }))
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Ref<Device> {
        &self.context.devices()[self.gpu]
    }

    /// Its device's place in the context.
    #[inline]
    pub fn gpu(&self) -> usize {
        self.gpu
    }

    /// What it was created with.
    #[inline]
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    #[inline]
    pub(crate) fn stream(&self) -> Option<&Arc<Stream>> {
        self.stream.get()
    }

    /// Enqueues `command`, and returns its event if `order` asks for one.
    #[inline]
    pub fn enqueue(
        queue: &Ref<Self>,
        order: Order<'_>,
        command: impl Command + Send + Sync + 'static,
    ) -> Result<Option<Ref<Event>>> {
        Self::admit_owned(queue, order, command)?.finish()
    }

    /// Takes `command`.
    #[inline]
    pub fn admit_owned(
        queue: &Ref<Self>,
        order: Order<'_>,
        command: impl Command + Send + Sync + 'static,
    ) -> Result<Admitted> {
        Self::admit(queue, order, command, |command| Ok(Box::new(command)))
    }

    /// Takes a marker that ends a map. Held commands may still have to read what the map shows, which `keep` keeps alive.
    #[inline]
    pub(crate) fn admit_unmap<T: Send + Sync + 'static>(
        queue: &Ref<Self>,
        order: Order<'_>,
        keep: impl FnOnce() -> T,
    ) -> Result<Admitted> {
        Self::admit(queue, order, Marker, |_| Ok(Box::new(Keeping(keep()))))
    }

    /// Takes `command`, which may borrow from the caller. If it must be held, `keep` makes one that does not.
    #[inline]
    pub fn admit<C: Command>(
        queue: &Ref<Self>,
        order: Order<'_>,
        command: C,
        keep: impl FnOnce(C) -> Result<BoxedCommand>,
    ) -> Result<Admitted> {
        for wait in order.waits {
            queue.context.owns(wait.context(), "an event in the wait list")?;
        }
        let traced = niobe_trace::is_on().then(|| Traced::new(command.kernel_name()));
        let order = Order {
            wants_event: order.wants_event || traced.is_some(),
            ..order
        };
        if order.blocking {
            // What it waits for may well be done by the time that it is asked about.
            queue.stream().inspect(|stream| stream.flush());
        }
        let mut line = queue.line.lock();
        queue.check(&line)?;
        let queued = queue.now_if(order.wants_event)?;
        let role = queue.role(order);
        if line.gate.is_none()
            && (line.held == 0 || !role.follows_all)
            && let Some(prerequisites) = Prerequisites::of(queue, order.waits)
            && let Some(dispatched) = queue.dispatch_now(&mut line, &command, role, &prerequisites, queued)?
        {
            drop(line);
            return Ok(Self::dispatched(queue, order, dispatched, traced));
        }
        let job = Job::hold(queue, &mut line, order, keep(command)?, queued);
        drop(line);
        if let Some(traced) = traced {
            traced.follow(job.event(), order.waits);
        }
        Ok(Admitted(Admission::Held(job)))
    }

    #[inline(always)]
    fn dispatched(queue: &Ref<Self>, order: Order<'_>, dispatched: Dispatched, traced: Option<Traced>) -> Admitted {
        let fence = || Some(queue.stream()?.fence(dispatched.seqno?).to_owned());
        let wait = (order.blocking || flags::MakeEachEnqueueBlocking.get())
            .then(fence)
            .flatten();
        let event = order.wants_event.then(|| {
            let status = if dispatched.seqno.is_some() {
                Status::SUBMITTED
            } else {
                Status::COMPLETE
            };
            Event::command(queue, order.kind, status, dispatched.seqno)
        });
        if let Some(event) = &event {
            event.set_profile(dispatched.profile);
            if let Some(traced) = traced {
                traced.follow(event, order.waits);
            }
        }
        Admitted(match wait {
            None => Admission::Dispatched(event),
            Some(fence) => Admission::Awaited(Box::new((event, fence))),
        })
    }

    /// Makes sure that every command that is not held reaches the GPU with no further call.
    #[inline]
    pub fn submit(&self) -> Result<()> {
        Ok(self
            .stream()
            .inspect(|stream| stream.flush())
            .map_or(Ok(()), |stream| stream.check())?)
    }

    /// Like [`Queue::submit`], and then stands in for the events handler if that is off.
    pub fn flush(&self) -> Result<()> {
        self.submit().inspect(|()| Watcher::poll_if_unattended())
    }

    /// Waits for every command so far. So does a lost queue, whose earlier batches may use the application's memory.
    pub fn finish(queue: &Ref<Self>) -> Result<()> {
        let line = queue.line.lock();
        let (mut checked, has_held) = (queue.check(&line), line.held > 0);
        drop(line);
        if has_held && checked.is_ok() {
            let order = Order {
                kind: CL_COMMAND_MARKER,
                waits: &[],
                wants_event: true,
                blocking: false,
            };
            // A command that fails for one that it waited for is no fault of the queue's.
            let waited = Self::enqueue(queue, order, Marker).map(|marker| marker.as_ref().map(Event::wait));
            checked = waited.and_then(|_| queue.check(&queue.line.lock()));
        }
        let ended = queue.stream().map_or(Ok(()), |stream| stream.wait(stream.last_seqno()));
        Watcher::get().poll();
        checked.and(ended.map_err(Error::from))
    }

    /// Fails if the queue is lost.
    #[inline]
    fn check(&self, line: &Line) -> Result<()> {
        let lost = |cause: &dyn std::fmt::Display| -> Error {
            error!(
                CL_OUT_OF_RESOURCES,
                "the queue cannot be used since an earlier command failed: {cause}"
            )
        };
        if let Some(cause) = &line.loss {
            return Err(lost(cause));
        }
        self.stream()
            .map_or(Ok(()), |stream| stream.check().map_err(|cause| lost(&cause)))
    }
}

impl Drop for Queue {
    /// A held command keeps its queue alive, so only the GPU can have work left.
    #[inline]
    fn drop(&mut self) {
        let Some(stream) = self.stream.take() else { return };
        if stream.wait(stream.last_seqno()).is_ok()
            && let Ok(resources) = self.context.resources()
        {
            resources.return_stream(self.gpu, self.properties.priority, stream);
        }
        Watcher::get().poll();
    }
}
