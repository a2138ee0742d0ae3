//! The debug manager: typed flags, declared once and read once from the environment.
//!
//! ```
//! use niobe_debug_flags as flags;
//!
//! let guard = flags::FlushAllCaches.set_for_test(true);
//! assert!(flags::FlushAllCaches.get());
//! drop(guard);
//! ```
//!
//! Nothing needs initialising: the first read of any flag makes the one pass over the environment, and every later
//! read is one atomic load.

mod declarations;
mod environment;
mod flag;
mod value;

pub use declarations::*;
pub use environment::{Settings, read_settings};
pub use flag::{Declaration, Flag, Override};
pub use value::{DeviceId, DispatchMode, Size, Text, Value};

/// Writes one line to stderr, prefixed with `niobe: `, in a single write. Unlike `eprintln!` it never panics.
#[macro_export]
macro_rules! report {
    ($($argument:tt)*) => { $crate::write_report(format_args!($($argument)*)) };
}

#[doc(hidden)]
#[cold]
pub fn write_report(line: std::fmt::Arguments<'_>) {
    use std::io::Write;
    // A closed stderr is the application's choice, and there is nowhere else to complain.
    let _ = std::io::stderr().write_all(format!("niobe: {line}\n").as_bytes());
}
