//! Findings and other messages. A finding goes to stderr and to the run's findings file, which fails the run.

use std::fmt::{Arguments, Display};
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use niobe_probe::{Counter, Enforcement, Rule};

use crate::settings::SETTINGS;
use crate::statistics;

const FINDINGS_FILE: &str = "findings";
/// The status of a process that the software GPU ends: `EX_SOFTWARE`.
const EXIT_STATUS: i32 = 70;
/// A mistake in a loop would bury everything else.
const MAX_PRINTS_PER_RULE: u32 = 5;

static PRINTS: [AtomicU32; Rule::ALL.len()] = [const { AtomicU32::new(0) }; _];

/// Whether this run checks `rule`.
fn is_enforced(rule: Rule) -> bool {
    match rule.enforcement() {
        Enforcement::Fatal => true,
        Enforcement::Strict => SETTINGS.strict,
        Enforcement::Cautious => SETTINGS.strict && !SETTINGS.foreign_driver,
        Enforcement::KernelAuthor => SETTINGS.check_kernels,
    }
}

/// Records that `rule` was broken, if this run checks it.
pub fn finding(rule: Rule, detail: impl Display) {
    if !is_enforced(rule) {
        return;
    }
    if PRINTS[rule as usize].fetch_add(1, Ordering::Relaxed) < MAX_PRINTS_PER_RULE {
        let text = format!("[{}] {detail}\n    Rule: {}", rule.name(), rule.summary());
        say(format_args!("{text}"));
        if let Some(folder) = &SETTINGS.folder {
            append(&folder.join(FINDINGS_FILE), &(text + "\n"));
        }
    }
    statistics::add(Counter::Findings, 1);
}

/// Records that a fatal rule was broken, and ends the process.
pub fn stop(rule: Rule, detail: impl Display) -> ! {
    finding(rule, detail);
    exit(format_args!("stopping the program"))
}

/// Ends the process without its exit handlers, which would wait for this GPU.
pub fn exit(message: Arguments<'_>) -> ! {
    say(message);
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(EXIT_STATUS) }
}

/// Prints a line if tracing is on.
pub fn trace(message: Arguments<'_>) {
    if SETTINGS.trace {
        say(message);
    }
}

/// Adds `text` to a file that other processes may be adding to.
pub fn append(path: &Path, text: &str) {
    let file = OpenOptions::new().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
        say(format_args!("cannot write {}: {error}", path.display()));
    }
}

/// One write, so that lines do not mix, and not through `io::stderr`, whose lock a fork could leave held.
fn say(message: Arguments<'_>) {
    let line = format!("niobe-sim: {message}\n");
    // SAFETY: the pointer and length are those of `line`.
    while unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) } < 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
}
