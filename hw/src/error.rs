//! What can go wrong below the runtime.

use std::io;

/// The result of an operation on the GPU.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation on the GPU failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Linux refused a call.
    #[error("{call} failed: {}", io::Error::from_raw_os_error(*errno))]
    System {
        /// The name of the ioctl or system call.
        call: &'static str,
        /// Its error number.
        errno: i32,
    },
    /// No range of GPU addresses is large enough.
    #[error("the GPU's address space has no room for {0} bytes")]
    AddressSpace(usize),
    /// VRAM is used up.
    #[error("{size} bytes are asked of the GPU's memory, and the context has left {free} free")]
    DeviceMemory {
        /// The bytes that were asked for.
        size: usize,
        /// The bytes that are left.
        free: u64,
    },
    /// The CPU was asked to use device-local memory.
    #[error("the CPU cannot reach the GPU's own memory")]
    DeviceLocal,
    /// The kernel driver ended a batch before its last command.
    #[error("i915 stopped a batch: the GPU hung, or the batch exceeded the kernel's time limit")]
    Hang,
}

impl Error {
    /// The failure of the system call that this thread has just made.
    pub(crate) fn last(call: &'static str) -> Self {
        Self::System {
            call,
            errno: io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO),
        }
    }

    pub(crate) fn errno(self) -> Option<i32> {
        match self {
            Self::System { errno, .. } => Some(errno),
            _ => None,
        }
    }
}
