//! How far a command has got.

use opencl_sys::{CL_COMPLETE, CL_QUEUED, CL_RUNNING, CL_SUBMITTED, cl_int};

/// An execution status. Later ones have smaller codes, and an error is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub(super) cl_int);

impl Status {
    /// The command is held on the host.
    pub const QUEUED: Self = Self(CL_QUEUED);
    /// The command is in a batch, or the event is a user's that is not set yet.
    pub const SUBMITTED: Self = Self(CL_SUBMITTED);
    /// The command has started.
    pub const RUNNING: Self = Self(CL_RUNNING);
    /// The command has succeeded.
    pub const COMPLETE: Self = Self(CL_COMPLETE);

    /// The end that `code` stands for: complete or an error.
    pub fn end(code: cl_int) -> Option<Self> {
        (code <= CL_COMPLETE).then_some(Self(code))
    }

    /// That of a command that is in the batch `seqno`, or else has run.
    pub(super) fn of_dispatched(seqno: Option<u64>) -> Self {
        if seqno.is_some() {
            Self::SUBMITTED
        } else {
            Self::COMPLETE
        }
    }

    /// The failure with the error `code`.
    pub(crate) const fn failed(code: cl_int) -> Self {
        Self(code)
    }

    /// Its code.
    pub fn code(self) -> cl_int {
        self.0
    }

    /// Whether it is the last.
    pub fn has_ended(self) -> bool {
        self.0 <= CL_COMPLETE
    }

    /// Whether it is an error.
    pub fn has_failed(self) -> bool {
        self.0 < CL_COMPLETE
    }

    /// Whether it is `other` or a later one.
    pub(super) fn has_reached(self, other: Self) -> bool {
        self.0 <= other.0
    }
}

/// A status that a callback can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trigger(Status);

impl Trigger {
    pub(crate) const COMPLETE: Self = Self(Status::COMPLETE);
    /// All of them, in the order in which they are reached.
    pub(super) const ALL: [Self; 3] = [Self(Status::SUBMITTED), Self(Status::RUNNING), Self(Status::COMPLETE)];

    /// The trigger with this code.
    pub fn new(code: cl_int) -> Option<Self> {
        Self::ALL.into_iter().find(|trigger| trigger.0.0 == code)
    }

    pub(super) fn status(self) -> Status {
        self.0
    }

    /// Its place in [`Trigger::ALL`].
    pub(super) fn index(self) -> usize {
        (CL_SUBMITTED - self.0.0) as usize
    }
}
