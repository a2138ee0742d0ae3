//! The software GPU's execution units.

mod fault;
mod launch;
mod memory;

use std::sync::atomic::AtomicBool;

pub use fault::{Cause, Fault, Finding, Mistake, Site};
pub use launch::{Access, Bases, Checks, Counters, Descriptor, Launch, Path, Report, Scratch, Walker};
pub use memory::{AddressSpace, Mapping};
pub use niobe_isa::Isa;

/// All execution units of one GPU. They start host threads on first need, so a forked child makes its own.
#[derive(Default)]
pub struct ExecutionUnits {}

impl ExecutionUnits {
    /// Runs a launch to its end, on the calling thread and, if it is long enough, on the other cores.
    ///
    /// Decoded kernels are kept, and compared with memory at each launch. Setting `cancel` stops the launch promptly.
    pub fn run(
        &mut self,
        launch: &Launch,
        _memory: &AddressSpace,
        _checks: Checks,
        _cancel: &AtomicBool,
    ) -> Result<Report, Fault> {
        let kernel = launch.bases.instruction + u64::from(launch.descriptor.kernel_start);
        let site = Site { kernel, offset: 0, instruction: String::new(), group: [0; 3] };
        Err(Fault { site, cause: Cause::NotModelled("kernel execution".into()) })
    }
}
