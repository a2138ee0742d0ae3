//! Command buffers: commands that are recorded once and enqueued many times.
//!
//! If all of them are the GPU's alone, they are encoded at the end of the recording, and a replay is one jump to them.
//! Otherwise a replay enqueues them one by one.

use std::sync::Arc;

use niobe_handles::object;
use niobe_host::{Mutex, rank};
use niobe_hw::{Encoder, Recording};
use once_cell::sync::OnceCell;
use opencl_sys::*;

use crate::scheduling::{BoxedCommand, Command, EnqueueOptions, Executor, Marker};
use crate::{Event, Queue, Ref, Result};

/// A command buffer.
pub struct CommandBuffer {
    properties: Vec<cl_command_buffer_properties_khr>,
    /// The commands so far, until it is finalized.
    draft: Mutex<Option<Vec<Step>>, rank::CommandBuffer>,
    finalized: OnceCell<Arc<Finalized>>,
    queue: Ref<Queue>,
}

object!(CommandBuffer, b"CMDB");

struct Step {
    command: Arc<dyn Command + Send + Sync>,
    /// Whether it waits. The GPU has one way to wait, which is for all that came before.
    is_ordered: bool,
}

struct Finalized {
    steps: Vec<Step>,
    /// The steps, encoded for the command buffer's own queue.
    recording: Option<Mutex<Arc<Recording>, rank::Recording>>,
}

impl CommandBuffer {
    /// An empty one that records for `queue`.
    pub fn new(queue: Ref<Queue>, properties: &[cl_command_buffer_properties_khr]) -> Ref<Self> {
        let draft = Mutex::new(Some(Vec::new()));
        Ref::new(Self {
            properties: properties.to_vec(),
            draft,
            finalized: OnceCell::new(),
            queue,
        })
    }

    /// The queue that it records for.
    pub fn queue(&self) -> &Ref<Queue> {
        &self.queue
    }

    /// Its context.
    pub fn context(&self) -> &Ref<crate::Context> {
        self.queue.context()
    }

    /// Its properties as they were given.
    pub fn properties(&self) -> &[cl_command_buffer_properties_khr] {
        &self.properties
    }

    /// Whether it can be enqueued.
    pub fn is_finalized(&self) -> bool {
        self.finalized.get().is_some()
    }

    /// Adds `command` after the sync points `waits`, and gives its own. A barrier is ordered whatever it names.
    pub fn record(
        &self,
        command: BoxedCommand,
        waits: &[cl_sync_point_khr],
        is_barrier: bool,
    ) -> Result<cl_sync_point_khr> {
        let is_ordered = is_barrier || !waits.is_empty() || !self.queue.properties().out_of_order;
        let mut draft = self.draft.lock();
        let steps = draft.as_mut().ok_or_else(already_finalized)?;
        if let Some(unknown) = waits.iter().find(|&&point| point == 0 || point as usize > steps.len()) {
            fail!(
                CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "no recorded command has the sync point {unknown}"
            );
        }
        steps.push(Step {
            command: command.into(),
            is_ordered,
        });
        Ok(steps.len() as cl_sync_point_khr)
    }

    /// Ends the recording. If that fails, it can be tried again.
    pub fn finalize(&self) -> Result<()> {
        let mut draft = self.draft.lock();
        let steps = draft.as_ref().ok_or_else(already_finalized)?;
        let record = || {
            Recording::new(self.context().space()?, self.queue.gpu(), |encoder| {
                encode(steps, encoder)
            })
        };
        let can_record = !steps.is_empty() && steps.iter().all(|step| step.command.is_recordable());
        let recording = can_record.then(record).transpose()?.map(Mutex::new);
        self.finalized.get_or_init(|| {
            Arc::new(Finalized {
                steps: draft.take().unwrap_or_default(),
                recording,
            })
        });
        Ok(())
    }

    /// Enqueues its commands on `queue`, which may be another than its own.
    pub fn enqueue(&self, queue: &Ref<Queue>, options: EnqueueOptions<'_>) -> Result<Option<Ref<Event>>> {
        let finalized = self
            .finalized
            .get()
            .ok_or_else(|| error!(CL_INVALID_OPERATION, "the command buffer is not finalized"))?;
        queue.context().owns(self.context(), "the command buffer")?;
        ensure!(
            queue.gpu() == self.queue.gpu(),
            CL_INVALID_DEVICE,
            "the command buffer is for another device"
        );
        if finalized.recording.is_some() {
            let (finalized, home) = (finalized.clone(), (*queue == self.queue).then(|| queue.gpu()));
            return Queue::enqueue(queue, options, Replay { finalized, home });
        }
        let mut waits = options.waits.to_vec();
        for step in &finalized.steps {
            let options = EnqueueOptions {
                waits: &waits,
                wants_event: true,
                ..options
            };
            waits = Vec::from_iter(Queue::enqueue(queue, options, step.command.clone())?);
        }
        let waits = &waits;
        Queue::enqueue(queue, EnqueueOptions { waits, ..options }, Marker)
    }
}

fn already_finalized() -> crate::Error {
    error!(CL_INVALID_OPERATION, "the command buffer is finalized")
}

fn encode(steps: &[Step], encoder: &mut Encoder) -> Result<()> {
    steps.iter().try_for_each(|step| {
        if step.is_ordered {
            encoder.barrier();
        }
        step.command.encode(encoder)
    })
}

/// All of a command buffer as one command for the GPU.
struct Replay {
    finalized: Arc<Finalized>,
    /// The GPU's number if this is the command buffer's own queue. Only one stream may call a recording, so any other
    /// queue encodes the steps afresh.
    home: Option<usize>,
}

impl Command for Replay {
    fn executor(&self, _: bool) -> Executor {
        Executor::Gpu
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        let Finalized { steps, recording } = &*self.finalized;
        let Some((recording, gpu)) = recording.as_ref().zip(self.home) else {
            return encode(steps, encoder);
        };
        let mut recording = recording.lock();
        if recording.is_outdated() {
            *recording = Recording::new(encoder.space(), gpu, |encoder| encode(steps, encoder))?;
        }
        Ok(encoder.replay(&recording)?)
    }
}
