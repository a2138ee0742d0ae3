//! The checks and choices for launching a kernel over one range, which are kept for the next launch.

use std::sync::Arc;

use niobe_compiler::kernel::Implicit;
use opencl_sys::CL_INVALID_PROGRAM_EXECUTABLE;

use super::{Arguments, Kernel, State};
use crate::Result;
use crate::program::{Entry, Grid, NdRange};

#[derive(Clone)]
pub struct Plan {
    gpu: usize,
    range: NdRange,
    pub entry: Arc<Entry>,
    pub grid: Grid,
    pub local_memory: u32,
    /// A kernel that calls `printf` needs the host once it has run.
    pub prints: bool,
    pub uses_va_surfaces: bool,
}

impl State {
    /// Makes `plan` that for `range` on the context's device number `gpu`. An empty range has none.
    pub fn update_plan(&mut self, kernel: &Kernel, gpu: usize, range: &NdRange) -> Result<()> {
        if matches!(&self.plan, Some(plan) if plan.gpu == gpu && plan.range == *range) {
            return Ok(());
        }
        match (Plan::new(kernel, &self.arguments, gpu, range)?, &mut self.plan) {
            (Some(plan), Some(old)) => **old = plan,
            (plan, old) => *old = plan.map(Box::new),
        }
        self.version += 1;
        Ok(())
    }
}

impl Plan {
    fn new(kernel: &Kernel, arguments: &Arguments, gpu: usize, range: &NdRange) -> Result<Option<Self>> {
        let name = &kernel.description().name;
        let Some(entry) = &kernel.entries[gpu] else {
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
            kernel.attachment.stateless_entry(gpu, name)?
        } else {
            entry.clone()
        };
        let local_memory = arguments.checked_local_memory(&entry.description)?;
        Ok(Some(Self {
            gpu,
            range: *range,
            grid: entry.grid(kernel.context().devices()[gpu].adapter(), range, local_memory)?,
            local_memory,
            prints: entry.description.implicit_field(Implicit::PrintfBuffer).is_some(),
            uses_va_surfaces: arguments.va_surfaces().next().is_some(),
            entry,
        }))
    }
}
