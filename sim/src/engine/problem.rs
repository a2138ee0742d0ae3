//! Why a batch stops early, and where.

use std::fmt::{self, Display};

use niobe_commands::Command;
use niobe_probe::Rule;

use crate::memory::Unlisted;

/// A broken rule that the model cannot go on from.
#[derive(Debug)]
pub struct Problem {
    pub rule: Rule,
    pub detail: String,
}

impl Problem {
    pub fn new(rule: Rule, detail: impl Display) -> Self {
        Self {
            rule,
            detail: detail.to_string(),
        }
    }

    /// Says where it arose.
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.rule, format_args!("{place}: {}", self.detail))
    }
}

impl From<Unlisted> for Problem {
    fn from(unlisted: Unlisted) -> Self {
        Self::new(Rule::UnlistedMemory, unlisted)
    }
}

/// A command in a message.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub address: u64,
    pub command: &'a Command,
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {:#x}", self.command.schema().name, self.address)
    }
}

/// Why a batch does not go on to its next command.
pub enum Halt {
    Blocked,
    Hung,
    /// The kernel took it off the engine.
    Cancelled,
    Stopped(Problem),
}

impl<T: Into<Problem>> From<T> for Halt {
    fn from(problem: T) -> Self {
        Self::Stopped(problem.into())
    }
}
