//! Why an ioctl failed. The program gets the error number; strict mode also reports a failure that is its mistake.

use std::ffi::c_int;
use std::fmt::Display;
use std::io;

use niobe_probe::Rule;

use crate::faults::Feature;
use crate::report;

pub type Result<T = ()> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    pub errno: c_int,
    mistake: Option<(Rule, String)>,
}

impl Refusal {
    /// A failure that a correct driver meets: a probe for a feature, a timeout, a ban.
    pub fn expected(errno: c_int) -> Self {
        Self { errno, mistake: None }
    }

    pub fn mistake(errno: c_int, rule: Rule, detail: impl Display) -> Self {
        Self {
            errno,
            mistake: Some((rule, detail.to_string())),
        }
    }

    pub fn invalid(detail: impl Display) -> Self {
        Self::mistake(libc::EINVAL, Rule::IoctlArguments, detail)
    }

    /// The same failure under another error number.
    pub fn with_errno(self, errno: c_int) -> Self {
        Self { errno, ..self }
    }

    pub fn report(&self, ioctl: &str) {
        let error = io::Error::from_raw_os_error(self.errno);
        report::trace(format_args!("{ioctl}: {error}"));
        if let Some((rule, detail)) = &self.mistake {
            report::finding(*rule, format_args!("{ioctl}: {detail}: {error}"));
        }
    }
}

/// Fails with `errno`, as an older kernel does, if `feature` is hidden.
pub fn require(feature: Feature, errno: c_int) -> Result {
    refuse_if(!feature.is_present(), errno)
}

/// Fails with `errno` if this kind of GPU does not have the ioctl. Drivers try such ioctls to find out.
pub fn refuse_if(is_absent: bool, errno: c_int) -> Result {
    if is_absent {
        Err(Refusal::expected(errno))
    } else {
        Ok(())
    }
}

/// Refuses the ioctl as invalid, with a formatted reason, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err($crate::i915::error::Refusal::invalid(format_args!($($reason)+)));
        }
    };
}
pub(super) use ensure;
