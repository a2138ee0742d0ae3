//! What a context tells the application: the causes of errors, and the hints of `cl_intel_driver_diagnostics`.

use std::fmt;

use niobe_debug_flags as flags;
use opencl_sys::{
    CL_CONTEXT_DIAGNOSTICS_LEVEL_BAD_INTEL, CL_CONTEXT_DIAGNOSTICS_LEVEL_GOOD_INTEL,
    CL_CONTEXT_DIAGNOSTICS_LEVEL_NEUTRAL_INTEL,
};

/// The application's notify callback.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

/// What a hint says of the application's choice.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum HintLevel {
    /// It is the fast way.
    Good = CL_CONTEXT_DIAGNOSTICS_LEVEL_GOOD_INTEL as u32,
    /// It costs time.
    Bad = CL_CONTEXT_DIAGNOSTICS_LEVEL_BAD_INTEL as u32,
    /// It is worth knowing.
    Neutral = CL_CONTEXT_DIAGNOSTICS_LEVEL_NEUTRAL_INTEL as u32,
}

/// Where a context's errors and hints go. Its methods run the application's code.
pub struct Diagnostics {
    /// The callback.
    pub notify: Option<Notify>,
    /// The levels of hint that the application asked for.
    pub hint_levels: u32,
}

impl Diagnostics {
    /// Tells the cause of an error.
    #[cold]
    pub fn report(&self, message: fmt::Arguments<'_>) {
        if let Some(notify) = &self.notify {
            notify(&message.to_string());
        }
    }

    /// Whether anyone is listening for hints.
    pub fn wants_hints(&self) -> bool {
        self.hint_levels != 0 || flags::PrintDriverDiagnostics.get()
    }

    /// Gives a performance hint.
    pub fn hint(&self, level: HintLevel, message: fmt::Arguments<'_>) {
        if self.hint_levels & level as u32 != 0 {
            self.report(format_args!("Performance hint: {message}"));
        }
        if flags::PrintDriverDiagnostics.get() {
            flags::report!("Performance hint: {message}");
        }
    }
}
