//! `niobe run`: starts a program that sees one OpenCL driver and, if asked, software GPUs.
//!
//! All that a run needs on disk lies in one private folder, which goes when the program ends.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::libraries;

const DEFAULT_GPU: &str = "tgl";
/// The software GPU appends to this file of the run's folder, from whichever process makes a finding.
const FINDINGS_FILE: &str = "findings";

// Exit statuses as a shell gives them.
const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
const SIGNAL_BASE: i32 = 128;

#[derive(clap::Args)]
pub struct Run {
    /// Add a software GPU, by name (such as tgl, skl, icl, dg2 or mtl) or PCI id [default: a real GPU if there is one, else tgl]
    #[arg(long = "gpu", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    gpus: Vec<String>,
    /// Run another OpenCL driver in place of Niobe
    #[arg(long, value_name = "PATH")]
    driver: Option<PathBuf>,
    /// Have the software GPU check the rules of real hardware, and fail on a finding
    #[arg(long)]
    strict: bool,
    /// Write a timeline of the run, which Perfetto opens, and print where the time went
    #[arg(long, value_name = "FILE", conflicts_with = "driver")]
    trace: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self) -> Result<ExitCode> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        self.select_driver(&mut command, folder.path())?;
        if let Some(trace) = &self.trace {
            // Each process of the run adds to the file.
            fs::File::create(trace).with_context(|| format!("cannot write {}", trace.display()))?;
            command.env("NIOBE_Trace", std::path::absolute(trace)?);
        }
        if let Some(gpus) = self.software_gpus() {
            self.preload_software_gpu(&mut command, &gpus, folder.path())?;
        }

        let signals = SignalsInfo::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let status = match command.spawn() {
            Ok(child) => wait_passing_signals(child, signals)?,
            Err(error) => {
                eprintln!("niobe: cannot run {}: {error}", self.command[0].display());
                return Ok(if error.kind() == io::ErrorKind::NotFound {
                    NOT_FOUND
                } else {
                    CANNOT_EXECUTE
                }
                .into());
            }
        };

        let has_findings = fs::metadata(folder.path().join(FINDINGS_FILE)).is_ok_and(|file| file.len() > 0);
        if has_findings && status.success() {
            eprintln!("niobe: the program succeeded, but the software GPU made the findings above");
            return Ok(ExitCode::FAILURE);
        }
        Ok(exit_code(status))
    }

    /// A folder of vendor files is the one setting that both ocl-icd and Khronos' loader read.
    fn select_driver(&self, command: &mut Command, folder: &Path) -> Result<()> {
        let driver = match &self.driver {
            Some(path) => {
                ensure!(path.is_file(), "the driver {} is not a file", path.display());
                std::path::absolute(path)?
            }
            None => libraries::driver()?,
        };
        let vendors = folder.join("vendors/");
        fs::create_dir(&vendors)?;
        fs::write(
            vendors.join("OpenCL.icd"),
            [driver.as_os_str().as_bytes(), b"\n"].concat(),
        )?;
        command.env("OCL_ICD_VENDORS", vendors).env_remove("OCL_ICD_FILENAMES");
        Ok(())
    }

    /// The software GPUs as a comma-separated list, or none if the run is on real hardware.
    fn software_gpus(&self) -> Option<String> {
        if !self.gpus.is_empty() {
            return Some(self.gpus.join(","));
        }
        // Inside another run, its GPUs are the machine's.
        if let Ok(gpus) = env::var("NIOBESIM_GPUS") {
            return Some(gpus);
        }
        let reason = match (has_i915_gpu(), self.strict) {
            (true, false) => return None,
            (true, true) => "--strict cannot check a real GPU",
            (false, _) => "no Intel GPU found",
        };
        eprintln!("niobe: {reason}; using the software GPU ({DEFAULT_GPU})");
        Some(DEFAULT_GPU.into())
    }

    fn preload_software_gpu(&self, command: &mut Command, gpus: &str, folder: &Path) -> Result<()> {
        // LD_PRELOAD splits at spaces and colons and has no quoting, so it gets a link in place of the real path.
        let link = folder.join("libniobe_sim.so");
        ensure!(
            !link.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)),
            "LD_PRELOAD cannot name {}; set TMPDIR to a path with no space or colon",
            link.display()
        );
        std::os::unix::fs::symlink(libraries::software_gpu()?, &link)?;
        // Last, because sanitizer runtimes insist on being first.
        let mut preload = env::var_os("LD_PRELOAD").unwrap_or_default();
        preload.push(":");
        preload.push(link);

        command
            .env("LD_PRELOAD", preload)
            .env("NIOBESIM_GPUS", gpus)
            .env("NIOBESIM_DIR", folder);
        if self.strict {
            command.env("NIOBESIM_STRICT", "1");
        }
        if self.driver.is_some() {
            command.env("NIOBESIM_FOREIGN_DRIVER", "1");
        }
        Ok(())
    }
}

pub fn has_i915_gpu() -> bool {
    fs::read_dir("/dev/dri").into_iter().flatten().flatten().any(|node| {
        let driver = Path::new("/sys/class/drm").join(node.file_name()).join("device/driver");
        fs::read_link(driver).is_ok_and(|driver| driver.ends_with("i915"))
    })
}

/// Waits for the child, so that a signal sent to this process ends the program and still leaves no folder behind.
fn wait_passing_signals(mut child: Child, mut signals: SignalsInfo<WithRawSiginfo>) -> Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait() {
            // The terminal signals the whole process group, so the child has those already.
            if signal.si_signo != SIGCHLD && signal.si_code != libc::SI_KERNEL {
                // SAFETY: `kill` touches no memory, and the id is still the child's, which has not been reaped.
                unsafe { libc::kill(child.id().cast_signed(), signal.si_signo) };
            }
        }
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| SIGNAL_BASE + signal));
    code.and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}
