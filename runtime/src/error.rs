//! An error is a code for the application and a sentence for whoever debugs it.

use std::fmt;

use niobe_handles::{Handle, Object, Ref};
use opencl_sys::{CL_OUT_OF_RESOURCES, cl_int};

/// The result of an OpenCL call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an OpenCL call failed.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    code: cl_int,
    cause: String,
    /// The address of a handle, or 0.
    subject: usize,
}

impl Error {
    /// An error with this code. Use [`error!`], [`fail!`] or [`ensure!`].
    #[cold]
    pub fn new(code: cl_int, cause: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details {
            code,
            cause: cause.to_string(),
            subject: 0,
        }))
    }

    /// The code that the application gets.
    pub fn code(&self) -> cl_int {
        self.0.code
    }

    /// The same error under another code.
    pub fn with_code(mut self, code: cl_int) -> Self {
        self.0.code = code;
        self
    }

    /// Names an object whose context is told of the error, for a call whose first argument does not.
    pub fn about<T: Object>(mut self, object: &Ref<T>) -> Self {
        self.0.subject = object.handle().addr();
        self
    }

    /// The handle that [`Error::about`] named.
    pub fn subject(&self) -> Option<Handle> {
        (self.0.subject != 0).then(|| std::ptr::without_provenance_mut(self.0.subject))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {}

impl From<niobe_hw::Error> for Error {
    fn from(error: niobe_hw::Error) -> Self {
        Self::new(CL_OUT_OF_RESOURCES, format_args!("{error}"))
    }
}

/// An [`Error`] with a code and a formatted cause.
#[macro_export]
macro_rules! error {
    ($code:expr, $($cause:tt)+) => { $crate::Error::new($code, format_args!($($cause)+)) };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error!($($error)+)) };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::fail!($($error)+);
        }
    };
}
