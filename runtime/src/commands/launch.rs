//! Launches.
//!
//! A launch that can go straight into its queue's stream is written from the kernel's own arguments, under its lock.
//! Only one that is held gets a copy of them.

use std::sync::Arc;

use niobe_host::Mutex;
use niobe_hw::{Encoder, Memory, RepeatKey};
use opencl_sys::*;

use crate::context::HintLevel;
use crate::kernel::{Arguments, Owners, Plan, State};
use crate::program::{NdRange, printf};
use crate::scheduling::{BoxedCommand, Command, EnqueueOptions, Executor, Marker};
use crate::{Context, Event, Kernel, Queue, Ref, Result};

#[derive(Clone, Copy)]
struct Launch<'a> {
    context: &'a Ref<Context>,
    plan: &'a Plan,
    arguments: &'a Arguments,
    key: Option<RepeatKey>,
}

impl Command for Launch<'_> {
    fn executor(&self, _: bool) -> Executor {
        if self.plan.prints {
            Executor::GpuThenCpu
        } else {
            Executor::Gpu
        }
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        if self.key.is_some_and(|key| encoder.repeat(key)) {
            Ok(())
        } else {
            self.encode_anew(encoder, None)
        }
    }

    fn is_recordable(&self) -> bool {
        !self.plan.prints && !self.arguments.reach_all_of_a_kind()
    }

    fn kernel_name(&self) -> Option<&str> {
        Some(&self.plan.entry.description.name)
    }
}

impl Launch<'_> {
    /// Checks what can change while the plan and the arguments stay.
    fn checked(self) -> Result<Self> {
        if self.plan.uses_va_surfaces {
            self.arguments.check_acquired()?;
        }
        Ok(self)
    }

    fn encode_anew(&self, encoder: &mut Encoder, printf: Option<&Arc<Memory>>) -> Result<()> {
        let (plan, entry) = (self.plan, &self.plan.entry);
        entry.encode(encoder, &plan.grid, plan.local_memory, self.key, printf, |state| {
            self.arguments.write(&entry.description, self.context, state)
        })
    }

    fn keep(self) -> Result<BoxedCommand> {
        Ok(Box::new(KeptLaunch {
            _owners: self.arguments.owners()?,
            plan: self.plan.clone(),
            arguments: self.arguments.clone(),
            key: self.key,
            printf: Mutex::default(),
            context: self.context.clone(),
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
    fn executor(&self, busy: bool) -> Executor {
        self.launch().executor(busy)
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        let launch = self.launch();
        if !self.plan.prints {
            return launch.encode(encoder);
        }
        let buffer = printf::new_buffer(encoder.space())?;
        Launch { key: None, ..launch }.encode_anew(encoder, Some(&buffer))?;
        let unused = self.printf.lock().replace(buffer);
        drop(unused);
        Ok(())
    }

    fn run(&self) -> Result<()> {
        let buffer = self.printf.lock().take();
        if let (Some(buffer), Some(constants)) = (buffer, &self.plan.entry.segments.constants) {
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

/// Enqueues a launch of `kernel` over `range`.
pub fn enqueue(
    queue: &Ref<Queue>,
    options: EnqueueOptions<'_>,
    kernel: &Kernel,
    range: &NdRange,
) -> Result<Option<Ref<Event>>> {
    if queue.context().diagnostics.wants_hints() {
        give_hints(queue, kernel, range);
    }
    let mut state = kernel.state.lock();
    let admitted = match prepare(queue, kernel, &mut state, range)? {
        Some(launch) => Queue::admit(queue, options, launch.checked()?, Launch::keep),
        None => Queue::admit_owned(queue, options, Marker),
    };
    drop(state);
    admitted?.finish()
}

/// A launch over `range` with the present arguments, to be run later on `queue`.
pub fn snapshot(queue: &Queue, kernel: &Kernel, range: &NdRange) -> Result<BoxedCommand> {
    match prepare(queue, kernel, &mut kernel.state.lock(), range)? {
        Some(launch) => launch.checked()?.keep(),
        None => Ok(Box::new(Marker)),
    }
}

/// The local size that a launch over `range` on `queue` would get.
pub fn local_size(queue: &Queue, kernel: &Kernel, range: &NdRange) -> Result<[u32; 3]> {
    match prepare(queue, kernel, &mut kernel.state.lock(), range)? {
        Some(launch) => Ok(launch.plan.grid.local),
        None => fail!(CL_INVALID_GLOBAL_WORK_SIZE, "the range is empty"),
    }
}

/// Gives nothing if `range` is empty.
#[inline(always)]
fn prepare<'a>(queue: &Queue, kernel: &'a Kernel, state: &'a mut State, range: &NdRange) -> Result<Option<Launch<'a>>> {
    let context = kernel.context();
    queue.context().owns(context, "the kernel")?;
    state.update_plan(kernel, queue.gpu(), range)?;
    let key = Some(state.key()).filter(|_| !state.arguments.reach_all_of_a_kind());
    Ok(state.plan.as_deref().map(|plan| Launch {
        context,
        plan,
        arguments: &state.arguments,
        key,
    }))
}

#[cold]
fn give_hints(queue: &Queue, kernel: &Kernel, range: &NdRange) {
    let (Ok(local), Ok((entry, _))) = (local_size(queue, kernel, range), kernel.entry_for(Some(queue.device()))) else {
        return;
    };
    let (kernel, diagnostics) = (&entry.description, &queue.context().diagnostics);
    let (name, simd, items) = (&kernel.name, kernel.simd_size, local.iter().product::<u32>());
    if range.local.is_none() {
        diagnostics.hint(
            HintLevel::Neutral,
            format_args!("the kernel {name} runs with the local size {local:?}"),
        );
    }
    if !items.is_multiple_of(simd) {
        let idle = items.next_multiple_of(simd) - items;
        let message =
            format_args!("the local size {local:?} of the kernel {name} leaves {idle} of a thread's {simd} lanes idle");
        diagnostics.hint(HintLevel::Bad, message);
    }
    let scratch = kernel.scratch_size + kernel.private_scratch_size;
    if scratch > 0 {
        let message = format_args!("the kernel {name} keeps {scratch} bytes of each thread in scratch memory");
        diagnostics.hint(HintLevel::Bad, message);
    }
}
