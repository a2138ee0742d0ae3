//! Why a launch stopped, and the mistakes that it survived.

use std::fmt;

use crate::Binding;

/// The instruction and the work-group that something happened in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The GPU address of the kernel's first instruction. Hardware knows a kernel by nothing else.
    pub kernel: u64,
    /// The instruction's distance from there, in bytes.
    pub offset: i64,
    /// The instruction in assembly syntax, or nothing if it could not be decoded.
    pub instruction: String,
    /// The work-group's id.
    pub group: [u32; 3],
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "kernel at {:#x}, work-group {:?}, instruction at {:+#x}",
            self.kernel, self.group, self.offset
        )?;
        if self.instruction.is_empty() {
            Ok(())
        } else {
            write!(f, " `{}`", self.instruction)
        }
    }
}

/// A launch that stopped before its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} ({site})")]
pub struct Fault {
    /// Where it stopped.
    pub site: Site,
    /// Why it stopped.
    pub cause: Cause,
}

/// Why a launch stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The caller asked for it.
    #[error("the launch was cancelled")]
    Cancelled,
    /// An access to memory that the batch does not list.
    #[error("address {address:#x} is outside the objects that the batch lists")]
    Unmapped {
        /// The first byte of the access.
        address: u64,
    },
    /// A write to an object that the GPU may only read.
    #[error("address {address:#x} is in a read-only object")]
    ReadOnly {
        /// The first byte of the access.
        address: u64,
    },
    /// Something that hardware forbids or would hang on.
    #[error("{0}")]
    Invalid(String),
    /// Something that hardware may do but this model does not.
    #[error("{0} is not modelled")]
    NotModelled(String),
}

/// A mistake of a kernel that hardware tolerates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{mistake} ({site})")]
pub struct Finding {
    /// Where it was made.
    pub site: Site,
    /// What it was.
    pub mistake: Mistake,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    /// Hardware reads zero and drops writes past the end of a buffer's surface.
    #[error("offset {offset} is outside the {size}-byte buffer at {binding}")]
    BufferOutOfBounds {
        /// The buffer.
        binding: Binding,
        /// The offset of the access.
        offset: u64,
        /// The size of the buffer.
        size: u64,
    },
    /// Hardware reads zero and drops writes past the end of local memory.
    #[error("offset {offset} is outside the {size} bytes of local memory")]
    LocalOutOfBounds {
        /// The offset of the access.
        offset: u64,
        /// The size of the work-group's local memory.
        size: u64,
    },
    /// Some threads of a work-group ended, or waited at another barrier.
    #[error("only {arrived} of the work-group's {threads} threads reach this barrier")]
    DivergentBarrier {
        /// The threads that reached it.
        arrived: u32,
        /// The threads of the work-group.
        threads: u32,
    },
}
