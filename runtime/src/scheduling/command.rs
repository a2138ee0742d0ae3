//! What a queue runs.

use std::ops::Deref;

use niobe_hw::{Encoder, Fence};
use opencl_sys::cl_command_type;

use super::Event;
use crate::{Ref, Result};

/// What does a command's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executor {
    /// Nothing: it only marks a place in the order.
    None,
    /// The CPU, once all that it waits for has ended.
    Cpu,
    /// The same, but it calls the application and so runs where callbacks do.
    Callback,
    /// The GPU, which does the waiting.
    Gpu,
    /// The GPU, but it is encoded only once all that it waits for has ended.
    GpuWhenReady,
    /// The GPU and then the CPU.
    GpuThenCpu,
    /// The copy engine, once all that it waits for has ended. Like [`Executor::Cpu`] if the caller waits anyway.
    CopyEngine,
}

/// A command. Each method is called only for an executor that needs it.
pub trait Command {
    /// What does its work. It is `busy` if some of what it waits for is still on the GPU.
    fn executor(&self, busy: bool) -> Executor;

    /// Adds its GPU part.
    fn encode(&self, _encoder: &mut Encoder) -> Result<()> {
        Ok(())
    }

    /// Starts all of its work on the copy engine, and gives the end of that. If it cannot, it is run instead.
    fn start_copy(&self) -> Option<Fence> {
        None
    }

    /// Does its CPU part.
    fn run(&self) -> Result<()> {
        Ok(())
    }

    /// Whether what it encodes now does all of its work, at any later time and any number of times.
    fn is_recordable(&self) -> bool {
        matches!(self.executor(true), Executor::Gpu | Executor::None)
    }

    /// The name of its kernel.
    fn kernel_name(&self) -> Option<&str> {
        None
    }
}

/// A command that can outlive the call that enqueued it.
pub type BoxedCommand = Box<dyn Command + Send + Sync>;

impl<P: Deref<Target = dyn Command + Send + Sync>> Command for P {
    fn executor(&self, busy: bool) -> Executor {
        (**self).executor(busy)
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        (**self).encode(encoder)
    }

    fn start_copy(&self) -> Option<Fence> {
        (**self).start_copy()
    }

    fn run(&self) -> Result<()> {
        (**self).run()
    }

    fn is_recordable(&self) -> bool {
        (**self).is_recordable()
    }

    fn kernel_name(&self) -> Option<&str> {
        (**self).kernel_name()
    }
}

/// A command with no work.
pub struct Marker;

impl Command for Marker {
    fn executor(&self, _: bool) -> Executor {
        Executor::None
    }
}

/// A marker that keeps something alive for the commands that are held before it.
pub struct Keeping<T>(pub T);

impl<T> Command for Keeping<T> {
    fn executor(&self, _: bool) -> Executor {
        Executor::None
    }
}

/// A command that calls a function on the CPU.
pub struct OnCpu<F>(pub Executor, pub F);

impl<F: Fn()> Command for OnCpu<F> {
    fn executor(&self, _: bool) -> Executor {
        self.0
    }

    fn run(&self) -> Result<()> {
        self.1();
        Ok(())
    }
}

/// How a command is enqueued.
#[derive(Clone, Copy)]
pub struct EnqueueOptions<'a> {
    /// Its type.
    pub kind: cl_command_type,
    /// The events that it waits for.
    pub waits: &'a [Ref<Event>],
    /// Whether the application asked for its event.
    pub wants_event: bool,
    /// Whether the call returns only once it has ended.
    pub blocking: bool,
}

impl EnqueueOptions<'_> {
    /// For a command that has no wait list and no event, and does not block.
    pub fn new(kind: cl_command_type) -> Self {
        Self {
            kind,
            waits: &[],
            wants_event: false,
            blocking: false,
        }
    }
}
