//! `niobe doctor`: checks each link between a program and the GPU, and says how to mend what is broken.

mod gpu;
mod software;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if programs can use Niobe, perhaps with warnings, and 1 if not.")]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Read /dev, /etc, /proc and /sys from under this folder
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Programs work, but not as well as they could.
    Warning,
    /// Programs cannot use Niobe.
    Error,
}

/// What one check found.
#[derive(Serialize)]
pub struct Finding {
    check: &'static str,
    status: Status,
    message: String,
    fix: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self {
            check,
            status: Status::Ok,
            message: message.into(),
            fix: None,
        }
    }

    fn warning(check: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            check,
            status: Status::Warning,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }

    fn error(check: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            status: Status::Error,
            ..Self::warning(check, message, fix)
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, line: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Error => "ERROR",
        };
        write!(line, "{status:8}{:10}{}", self.check, self.message)?;
        self.fix.iter().try_for_each(|fix| write!(line, ". Fix: {fix}"))
    }
}

#[derive(Serialize)]
struct Report {
    status: Status,
    findings: Vec<Finding>,
}

/// Runs every check, from the hardware up.
pub fn examine(root: &Path) -> Vec<Finding> {
    let (mut findings, families) = gpu::check(root);
    findings.push(software::loader());
    findings.extend(software::vendor_files(root));
    findings.extend(software::compilers(&families));
    findings.push(software::cache());
    findings.extend(software::flags());
    findings
}

impl Doctor {
    pub fn execute(self) -> Result<ExitCode> {
        let findings = examine(&self.root);
        let status = findings
            .iter()
            .map(|finding| finding.status)
            .max()
            .unwrap_or(Status::Ok);
        if self.json {
            println!("{}", serde_json::to_string_pretty(&Report { status, findings })?);
        } else {
            findings.iter().for_each(|finding| println!("{finding}"));
        }
        Ok(if status == Status::Error {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
