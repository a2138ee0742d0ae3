//! How a test looks into the software GPU from inside its process: counters, faults on demand, and hooks that see
//! and may damage what a driver sends.
//!
//! The software GPU is a preloaded library, so a test cannot link to it. It exports one [`Probe`], which the
//! functions here find by name. They panic in a process that has no software GPU.

mod hooks;
mod rule;
mod statistics;

use std::ffi::CStr;

pub use hooks::{CommandHook, Fetched, IoctlHook};
pub use rule::{Enforcement, Rule};
pub use statistics::{Counter, Statistics};

/// What the software GPU exports.
#[repr(C)]
pub struct Probe {
    /// See [`statistics`].
    pub statistics: extern "C" fn(&mut Statistics),
    /// See [`hang_next_batch`].
    pub hang_next_batch: extern "C" fn(),
    /// See [`intercept`].
    pub intercept: extern "C" fn(IoctlHook, CommandHook),
}

const SYMBOL: &CStr = c"NIOBE_SIM_PROBE";

fn probe() -> &'static Probe {
    // SAFETY: the name is a C string, and what bears it is a `Probe` in a library that is never unloaded.
    let probe = unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, SYMBOL.as_ptr())
            .cast::<Probe>()
            .as_ref()
    };
    probe.expect("the software GPU is preloaded")
}

/// The counters of this process, over all its software GPUs. A walker is counted before the commands after it run.
pub fn statistics() -> Statistics {
    let mut statistics = Statistics::default();
    (probe().statistics)(&mut statistics);
    statistics
}

/// Makes the GPU hang at the first walker, copy or fill of the next batch that has one, so that the kernel resets it.
pub fn hang_next_batch() {
    (probe().hang_next_batch)();
}

/// Shows every later ioctl and command to these hooks before it takes effect. Only a process's first call counts.
pub fn intercept(on_ioctl: IoctlHook, on_command: CommandHook) {
    (probe().intercept)(on_ioctl, on_command);
}
