//! The wait list and the event that end the arguments of every enqueue.

use niobe_handles::Handle;
use niobe_runtime::scheduling::{Command, EnqueueOptions};
use niobe_runtime::{Event, Queue, Ref, Result};
use opencl_sys::*;

use super::entry::TrailingArguments;
use super::{In, Out, lookup_all};

/// What a command waits for, and where its event goes.
pub struct Enqueue<'a> {
    waits: Vec<Ref<Event>>,
    event: Out<'a, Handle>,
}

impl<'a> TrailingArguments for Enqueue<'a> {
    type Arguments = (cl_uint, In<'a, Handle>, Out<'a, Handle>);

    #[inline(always)]
    fn new((count, list, event): Self::Arguments) -> Result<Self> {
        let waits = if count == 0 && list.is_null() {
            Vec::new()
        } else {
            wait_list(count, list)?
        };
        Ok(Self { waits, event })
    }
}

fn wait_list(count: cl_uint, list: In<Handle>) -> Result<Vec<Ref<Event>>> {
    lookup_all(count, list).map_err(|error| error.with_code(CL_INVALID_EVENT_WAIT_LIST))
}

impl<'a> Enqueue<'a> {
    /// For an entry point of OpenCL 1.0 that has no wait list.
    pub fn without_waits(event: Out<'a, Handle>) -> Self {
        Self {
            waits: Vec::new(),
            event,
        }
    }

    pub fn options(&self, kind: cl_command_type, blocking: bool) -> EnqueueOptions<'_> {
        EnqueueOptions {
            kind,
            waits: &self.waits,
            wants_event: !self.event.is_null(),
            blocking,
        }
    }

    /// Gives the application the command's event, if it asked for it.
    pub fn deliver(&self, event: Option<Ref<Event>>) {
        if let Some(event) = event.filter(|_| !self.event.is_null()) {
            self.event.set(event.into_handle());
        }
    }

    /// Enqueues `command` and delivers its event.
    #[inline(always)]
    pub fn submit(
        self,
        queue: &Ref<Queue>,
        kind: cl_command_type,
        blocking: bool,
        command: impl Command + Send + Sync + 'static,
    ) -> Result<()> {
        Queue::enqueue(queue, self.options(kind, blocking), command).map(|event| self.deliver(event))
    }
}
