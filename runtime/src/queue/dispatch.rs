//! Puts a command whose turn has come into the queue's stream, or runs it.

use std::sync::Arc;

use niobe_hw::{FenceRef, Progress, Stopwatch, Stream};
use opencl_sys::{CL_COMMAND_BARRIER, CL_COMMAND_MARKER};

use super::{Command, Line, Marker, Order, Queue, Venue};
use crate::event::{Outcome, Profile, Times};
use crate::{Event, Ref, Result};

/// How a command is ordered against the others of its queue and against its caller, apart from its wait list.
#[derive(Clone, Copy)]
pub struct Role {
    /// It waits for all before it.
    pub follows_all: bool,
    /// All after it wait for it.
    pub gates: bool,
    /// The call that enqueues it waits for it.
    pub blocks: bool,
}

/// The batches on a queue's own GPU that a command's wait list stands for.
#[derive(Default)]
pub struct Prerequisites<'a>(pub Vec<FenceRef<'a>>);

impl<'a> Prerequisites<'a> {
    /// Gives nothing if one of `waits` is held, has failed or runs on another GPU.
    #[inline(always)]
    pub fn of(queue: &Queue, waits: &'a [Ref<Event>]) -> Option<Self> {
        let mut fences = Vec::new();
        for wait in waits {
            match wait.outcome() {
                Outcome::Ended(status) if !status.has_failed() => {}
                Outcome::Fenced(fence) => match fence.poll() {
                    Progress::Done => {}
                    // In order, the command follows those of its own queue anyway.
                    Progress::Pending
                        if !queue.properties.out_of_order && queue.stream().is_some_and(|own| fence.is_on(own)) => {}
                    Progress::Pending if queue.shares_gpu(wait) => fences.push(fence),
                    _ => return None,
                },
                _ => return None,
            }
        }
        Some(Self(fences))
    }
}

pub struct Dispatched {
    /// The batch in which the command ends, unless it has ended already.
    pub seqno: Option<u64>,
    pub profile: Option<Box<Profile>>,
}

impl Queue {
    #[inline]
    pub(super) fn role(&self, order: Order<'_>) -> Role {
        let (in_order, is_barrier) = (!self.properties.out_of_order, order.kind == CL_COMMAND_BARRIER);
        let waits_for_all = (is_barrier || order.kind == CL_COMMAND_MARKER) && order.waits.is_empty();
        Role {
            follows_all: in_order || waits_for_all,
            gates: in_order || is_barrier,
            blocks: order.blocking,
        }
    }

    #[inline]
    pub(super) fn shares_gpu(&self, event: &Event) -> bool {
        event.queue().is_some_and(|queue| queue.gpu == self.gpu)
    }

    /// The device's time, if the command has an event and the queue's profiling or a trace will show it.
    #[inline(always)]
    pub(super) fn now_if(&self, wants_event: bool) -> Result<Option<u64>> {
        let is_timed = wants_event && (self.properties.profiling || niobe_trace::is_on());
        Ok(is_timed.then(|| self.device().adapter().clock.now_ns()).transpose()?)
    }

    /// The batch of its own stream that a command with `role` must follow, if that has not ended.
    #[inline]
    pub(super) fn pending_seqno(&self, line: &Line, role: Role) -> Result<Option<u64>> {
        let Some(stream) = self.stream() else { return Ok(None) };
        let seqno = if role.follows_all {
            stream.last_seqno()
        } else {
            line.barrier_seqno
        };
        match stream.poll(seqno) {
            Progress::Pending => Ok(Some(seqno)),
            Progress::Done => Ok(None),
            Progress::Failed(cause) => Err(cause.into()),
        }
    }

    /// Dispatches `command` inside the call that enqueues it, unless it must be held.
    #[inline(always)]
    pub(super) fn dispatch_now(
        &self,
        line: &mut Line,
        command: &impl Command,
        role: Role,
        prerequisites: &Prerequisites<'_>,
        queued: Option<u64>,
    ) -> Result<Option<Dispatched>> {
        // What goes to an idle GPU goes to a busy one too, so the stream need not be asked.
        let busy = command.venue(false) == Venue::Device
            || !prerequisites.0.is_empty()
            || self.pending_seqno(line, role)?.is_some();
        match (command.venue(busy), busy) {
            (Venue::Device, _) | (Venue::Nowhere, true) | (Venue::DeviceWhenReady, false) => {
                self.encode(line, command, role, prerequisites, queued).map(Some)
            }
            (Venue::Nowhere | Venue::Host, false) => self.run(command, queued).map(Some),
            (Venue::Ferry, false) => match self.embark(line, command, role, queued)? {
                None => self.run(command, queued).map(Some),
                under_way => Ok(under_way),
            },
            _ => Ok(None),
        }
    }

    /// Starts `command` on the copy engine, unless it had better be run. It ends in a batch of the queue's own that
    /// waits for the copy, so later commands need not be held.
    #[cold]
    pub(super) fn embark(
        &self,
        line: &mut Line,
        command: &(impl Command + ?Sized),
        role: Role,
        queued: Option<u64>,
    ) -> Result<Option<Dispatched>> {
        if role.blocks || self.context.space()?.card() != Some(self.gpu) {
            return Ok(None);
        }
        let started = self.now_if(queued.is_some())?;
        let Some(copy) = command.embark() else { return Ok(None) };
        let marked = self.encode(line, &Marker, role, &Prerequisites(vec![copy.borrow()]), queued);
        let mut dispatched = marked.inspect_err(|_| _ = copy.wait())?;
        if let Some((profile, started)) = dispatched.profile.as_mut().zip(started) {
            profile.started_elsewhere = Some(started);
        }
        Ok(Some(dispatched))
    }

    #[inline(always)]
    pub(super) fn encode(
        &self,
        line: &mut Line,
        command: &(impl Command + ?Sized),
        role: Role,
        prerequisites: &Prerequisites<'_>,
        queued: Option<u64>,
    ) -> Result<Dispatched> {
        let stream = self.stream().map_or_else(|| self.take_stream(), Ok)?;
        let fences = &prerequisites.0;
        let mut recorder = if fences.is_empty() {
            stream.record()
        } else {
            stream.record_after(fences.iter().copied())
        }?;
        if role.follows_all {
            recorder.barrier();
        }
        let mut profile = None;
        if let Some(queued) = queued {
            let (stopwatch, submitted) = Stopwatch::time(&mut recorder, |encoder| command.encode(encoder))?;
            let host = Times {
                queued,
                submitted,
                started: submitted,
                ended: submitted,
            };
            profile = Some(Box::new(Profile::new(host, Some(stopwatch))));
        } else {
            command.encode(&mut recorder)?;
        }
        let seqno = recorder.commit();
        if role.gates {
            line.barrier_seqno = seqno;
        }
        Ok(Dispatched {
            seqno: Some(seqno),
            profile,
        })
    }

    #[inline(always)]
    pub(super) fn run(&self, command: &(impl Command + ?Sized), queued: Option<u64>) -> Result<Dispatched> {
        let started = self.now_if(queued.is_some())?;
        command.run()?;
        let times = queued.zip(started).zip(self.now_if(queued.is_some())?);
        let host = times.map(|((queued, started), ended)| Times {
            queued,
            submitted: started,
            started,
            ended,
        });
        Ok(Dispatched {
            seqno: None,
            profile: host.map(|host| Box::new(Profile::new(host, None))),
        })
    }

    #[cold]
    fn take_stream(&self) -> Result<&Arc<Stream>> {
        let stream = self
            .context
            .resources()?
            .take_stream(self.gpu, self.properties.priority)?;
        Ok(self.stream.get_or_init(|| stream))
    }
}
