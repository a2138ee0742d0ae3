//! Launches.
//!
//! A launch that can go straight into its queue's stream is written from the kernel's own arguments, under its lock.
//! Only one that is held gets a copy of them.

use std::sync::Arc;

use niobe_compiler::kernel::Implicit;
use niobe_host::Mutex;
use niobe_hw::{Encoder, Memory, RepeatKey};
use opencl_sys::*;

use super::arguments::{Arguments, Owners};
use super::{Entry, Grid, Kernel, NdRange, State};
use crate::context::Verdict;
use crate::program::printf;
use crate::queue::{BoxedCommand, Command, Marker, Order, Venue};
use crate::{Context, Event, Queue, Ref, Result};

/// The checks and choices for a range on one device.
#[derive(Clone)]
pub struct Plan {
    gpu: usize,
    range: NdRange,
    entry: Arc<Entry>,
    grid: Grid,
    local_memory: u32,
    /// A kernel that prints needs the host once it has run.
    venue: Venue,
    uses_va_surfaces: bool,
}

#[derive(Clone, Copy)]
struct Launch<'a> {
    context: &'a Ref<Context>,
    plan: &'a Plan,
    arguments: &'a Arguments,
    key: Option<RepeatKey>,
}

impl Command for Launch<'_> {
    #[inline]
    fn venue(&self, _: bool) -> Venue {
        self.plan.venue
    }

    #[inline]
    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        if self.key.is_some_and(|key| encoder.repeat(key)) {
            Ok(())
        } else {
            self.encode_anew(encoder, None)
        }
    }

    fn is_recordable(&self) -> bool {
        self.plan.venue == Venue::Device && !self.arguments.reach_all_of_a_kind()
    }

    fn kernel_name(&self) -> Option<&str> {
        Some(&self.plan.entry.description.name)
    }
}

impl Launch<'_> {
    /// Checks what can change while the plan and the arguments stay.
    #[inline(always)]
    fn checked(self) -> Result<Self> {
        if self.plan.uses_va_surfaces {
            self.arguments.check_acquired()?;
        }
        Ok(self)
    }

    #[inline(never)]
    fn encode_anew(&self, encoder: &mut Encoder, printf: Option<&Arc<Memory>>) -> Result<()> {
        let (
            Plan {
                entry,
                grid,
                local_memory,
                ..
            },
            shared,
        ) = (self.plan, &self.context.resources()?.shared);
        entry.encode(encoder, grid, *local_memory, self.key, printf, |state| {
            self.arguments.write(&entry.description, shared, state)
        })
    }

    fn keep(self) -> Result<BoxedCommand> {
        let Self {
            context,
            plan,
            arguments,
            key,
        } = self;
        let _owners = arguments.owners()?;
        Ok(Box::new(KeptLaunch {
            plan: plan.clone(),
            arguments: arguments.clone(),
            key,
            printf: Mutex::default(),
            _owners,
            context: context.clone(),
        }))
    }
}

struct KeptLaunch {
    plan: Plan,
    arguments: Arguments,
    key: Option<RepeatKey>,
    /// The buffer that it prints to, from when it is encoded until it has run.
    printf: Mutex<Option<Arc<Memory>>>,
    _owners: Owners,
    context: Ref<Context>,
}

impl KeptLaunch {
    fn launch(&self) -> Launch<'_> {
        Launch {
            context: &self.context,
            plan: &self.plan,
            arguments: &self.arguments,
            key: self.key,
        }
    }
}

impl Command for KeptLaunch {
    fn venue(&self, _: bool) -> Venue {
        self.plan.venue
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        let launch = self.launch();
        if self.plan.venue == Venue::Device {
            return launch.encode(encoder);
        }
        let buffer = printf::new_buffer(encoder.space())?;
        Launch { key: None, ..launch }.encode_anew(encoder, Some(self.printf.lock().insert(buffer)))
    }

    fn run(&self) -> Result<()> {
        if let (Some(buffer), Some(constants)) = (self.printf.lock().take(), &self.plan.entry.segments.constants) {
            printf::print(&buffer, constants);
        }
        Ok(())
    }

    fn is_recordable(&self) -> bool {
        self.launch().is_recordable()
    }

    fn kernel_name(&self) -> Option<&str> {
        Some(&self.plan.entry.description.name)
    }
}

impl Kernel {
    /// Enqueues a launch over `range`.
    #[inline]
    pub fn enqueue(
        kernel: &Ref<Self>,
        queue: &Ref<Queue>,
        order: Order<'_>,
        range: &NdRange,
    ) -> Result<Option<Ref<Event>>> {
        // A hint runs the application's code, which may release both.
        let owners = queue
            .context()
            .diagnostics
            .wants_hints()
            .then(|| (kernel.clone(), queue.clone()));
        if owners.is_some() {
            kernel.hint(queue, range);
        }
        let mut state = kernel.state.lock();
        let admitted = match kernel.prepare(&mut state, queue, range)? {
            Some(launch) => Queue::admit(queue, order, launch.checked()?, Launch::keep),
            None => Queue::admit_owned(queue, order, Marker),
        };
        drop(state);
        admitted?.finish()
    }

    /// A launch over `range` with the present arguments, to be run later on `queue`.
    pub fn snapshot(&self, queue: &Queue, range: &NdRange) -> Result<BoxedCommand> {
        self.prepare(&mut self.state.lock(), queue, range)?.map_or_else(
            || Ok(Box::new(Marker) as BoxedCommand),
            |launch| launch.checked()?.keep(),
        )
    }

    /// The local size that a launch over `range` on `queue` would get.
    pub fn local_size(&self, queue: &Queue, range: &NdRange) -> Result<[u32; 3]> {
        let mut state = self.state.lock();
        let launch = self.prepare(&mut state, queue, range)?;
        launch
            .map(|launch| launch.plan.grid.local)
            .ok_or_else(|| error!(CL_INVALID_GLOBAL_WORK_SIZE, "the range is empty"))
    }

    /// Gives nothing if `range` is empty.
    #[inline(always)]
    fn prepare<'a>(&'a self, state: &'a mut State, queue: &Queue, range: &NdRange) -> Result<Option<Launch<'a>>> {
        queue.context().owns(self.context(), "the kernel")?;
        if !state
            .plan
            .as_ref()
            .is_some_and(|plan| plan.gpu == queue.gpu() && plan.range == *range)
        {
            self.replan(state, queue, range)?;
        }
        let key = Some(state.key()).filter(|_| !state.arguments.reach_all_of_a_kind());
        Ok(state.plan.as_ref().map(|plan| Launch {
            context: self.context(),
            plan,
            arguments: &state.arguments,
            key,
        }))
    }

    #[inline(never)]
    fn replan(&self, state: &mut State, queue: &Queue, range: &NdRange) -> Result<()> {
        match (self.plan(&state.arguments, queue, range)?, &mut state.plan) {
            (Some(plan), Some(old)) => **old = plan,
            (plan, old) => *old = plan.map(Box::new),
        }
        state.version += 1;
        Ok(())
    }

    fn plan(&self, arguments: &Arguments, queue: &Queue, range: &NdRange) -> Result<Option<Plan>> {
        let (gpu, name) = (queue.gpu(), &self.description().name);
        let Some(entry) = &self.entries[gpu] else {
            fail!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "the kernel {name} is not built for the queue's device"
            );
        };
        arguments.check_set(&entry.description)?;
        if range.is_empty() {
            return Ok(None);
        }
        let entry = if arguments.need_stateless() {
            self.attachment.stateless_entry(gpu, name)?
        } else {
            entry.clone()
        };
        let local_memory = arguments.checked_local_memory(&entry.description)?;
        let grid = entry.grid(queue.device().adapter(), range, local_memory)?;
        let prints = entry.description.implicit_field(Implicit::PrintfBuffer).is_some();
        let venue = if prints { Venue::DeviceThenHost } else { Venue::Device };
        let uses_va_surfaces = arguments.va_surfaces().next().is_some();
        Ok(Some(Plan {
            gpu,
            range: *range,
            entry,
            grid,
            local_memory,
            venue,
            uses_va_surfaces,
        }))
    }

    #[cold]
    fn hint(&self, queue: &Queue, range: &NdRange) {
        let (Ok(local), Some(entry)) = (self.local_size(queue, range), &self.entries[queue.gpu()]) else {
            return;
        };
        let (kernel, diagnostics) = (&entry.description, &queue.context().diagnostics);
        let (name, simd, items) = (&kernel.name, kernel.simd_size, local.iter().product::<u32>());
        if range.local.is_none() {
            diagnostics.hint(
                Verdict::Neutral,
                format_args!("the kernel {name} runs with the local size {local:?}"),
            );
        }
        if !items.is_multiple_of(simd) {
            let idle = items.next_multiple_of(simd) - items;
            let message = format_args!(
                "the local size {local:?} of the kernel {name} leaves {idle} of a thread's {simd} lanes idle"
            );
            diagnostics.hint(Verdict::Bad, message);
        }
        let scratch = kernel.scratch_size + kernel.private_scratch_size;
        if scratch > 0 {
            let message = format_args!("the kernel {name} keeps {scratch} bytes of each thread in scratch memory");
            diagnostics.hint(Verdict::Bad, message);
        }
    }
}
