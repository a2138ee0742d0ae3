//! Why a build or a binary is refused.

use serde::{Deserialize, Serialize};

/// A build that gave no binary.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{}", log.trim_end())]
pub struct BuildError {
    /// What went wrong, as far as OpenCL's error codes tell it apart.
    pub kind: BuildErrorKind,
    /// The build log, which is never empty.
    pub log: String,
}

/// The ways in which a build fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BuildErrorKind {
    /// No usable compiler is installed.
    Unavailable,
    /// An option is unknown or malformed.
    InvalidOptions,
    /// The program is wrong, or the compiler failed on it.
    Failed,
}

impl BuildError {
    pub(crate) fn new(kind: BuildErrorKind, cause: impl std::fmt::Display) -> Self {
        Self {
            kind,
            log: format!("error: {cause}\n"),
        }
    }

    pub(crate) fn failed(cause: impl std::fmt::Display) -> Self {
        Self::new(BuildErrorKind::Failed, cause)
    }

    /// Puts the log of the steps that came before in front.
    pub(crate) fn after(mut self, log: &str) -> Self {
        self.log.insert_str(0, log);
        self
    }
}

impl From<InvalidBinary> for BuildError {
    fn from(error: InvalidBinary) -> Self {
        Self::failed(error)
    }
}

/// Why bytes are not a program for this device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidBinary(pub(crate) String);

/// Makes an [`InvalidBinary`] from a format string.
macro_rules! invalid {
    ($($argument:tt)*) => { $crate::InvalidBinary(format!($($argument)*)) };
}

/// Returns an [`InvalidBinary`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($argument:tt)*) => {
        if !$condition {
            return Err($crate::error::invalid!($($argument)*));
        }
    };
}

pub(crate) use {invalid, require};

impl From<postcard::Error> for InvalidBinary {
    fn from(error: postcard::Error) -> Self {
        invalid!("the binary is damaged: {error}")
    }
}

impl From<object::Error> for InvalidBinary {
    fn from(error: object::Error) -> Self {
        invalid!("the binary is damaged: {error}")
    }
}
