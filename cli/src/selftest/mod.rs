//! `niobe selftest`: runs the steps in a child process, so that a hang or a crash is reported like any failure.

mod client;
mod steps;

use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

pub use self::steps::run as run_steps;
use self::steps::{FAILED, PASSED, STEPS};
use crate::{doctor, vendors};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 if every step passes under Niobe, and 1 if not.")]
pub struct Selftest {
    /// Test a software GPU, by name (such as tgl, skl, icl, dg2 or mtl) or PCI id [default: a real GPU if there is one, else tgl]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", default_value = "niobe-selftest.txt")]
    report: PathBuf,
    /// The time after which a step counts as hung; i915 itself ends a hung batch after 20
    #[arg(long, value_name = "SECONDS", default_value_t = 25)]
    step_limit: u64,
}

/// One driver's pass over the steps.
struct Pass {
    /// The figure of each step that passed.
    figures: Vec<String>,
    /// Why the next step failed.
    failure: Option<String>,
    stderr: String,
}

impl Selftest {
    pub fn execute(self) -> Result<ExitCode> {
        let mut report = format!("Niobe {} self-test\n\n", env!("CARGO_PKG_VERSION"));
        doctor::examine("/".as_ref())
            .iter()
            .try_for_each(|finding| writeln!(report, "{finding}"))?;
        let software = self.gpu.is_some() || !crate::run::has_i915_gpu();
        if software {
            report += "\nThis ran on the software GPU. Its figures say nothing about hardware.\n";
        }
        print!("{report}");

        let ours = self.pass("Niobe", None, &mut report)?;
        let folder = Path::new(vendors::SYSTEM_FOLDER);
        let mut installed = vendors::read(folder).into_iter().chain(vendors::read_hidden(folder));
        if let Some(intel) = installed.find(|file| file.is_intel() && file.library.is_file()) {
            self.pass("Intel's driver, for comparison", Some(&intel.library), &mut report)?;
        }

        std::fs::write(&self.report, without_private_details(&report))
            .with_context(|| format!("cannot write {}", self.report.display()))?;
        println!("\nThe report, to attach to a bug, is in {}", self.report.display());
        Ok(if ours.failure.is_none() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// Runs the steps under `driver`, and adds the outcome to the screen and to `report`.
    fn pass(&self, title: &str, driver: Option<&Path>, report: &mut String) -> Result<Pass> {
        let pass = self.run_child(driver)?;
        let mut section = format!("\n{title}\n");
        for ((name, _), figure) in STEPS.iter().zip(&pass.figures) {
            writeln!(section, "{}", format!("ok      {name:16}{figure}").trim_end())?;
        }
        if let Some(failure) = &pass.failure {
            let name = STEPS.get(pass.figures.len()).map_or("exit", |(name, _)| name);
            write!(section, "FAILED  {name:16}{failure}\n{}", pass.stderr)?;
        }
        print!("{section}");
        *report += &section;
        Ok(pass)
    }

    fn run_child(&self, driver: Option<&Path>) -> Result<Pass> {
        let niobe = std::env::current_exe()?;
        let option =
            |name: &'static str, value: Option<OsString>| value.into_iter().flat_map(move |value| [name.into(), value]);
        let mut stderr = tempfile::tempfile()?;
        let mut child = Command::new(&niobe)
            .arg("run")
            .args(option("--gpu", self.gpu.clone().map(Into::into)))
            .args(option("--driver", driver.map(Into::into)))
            .args(["--".as_ref(), niobe.as_os_str(), "selftest-steps".as_ref()])
            .env("NIOBE_PrintDebugMessages", "1")
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let mut pass = Pass {
            figures: Vec::new(),
            failure: None,
            stderr: String::new(),
        };
        pass.failure = self.follow(&mut child, &mut pass.figures)?;
        stderr.rewind()?;
        let mut printed = Vec::new();
        stderr.read_to_end(&mut printed)?;
        pass.stderr = String::from_utf8_lossy(&printed).into();
        Ok(pass)
    }

    /// Collects the child's figures, and says why it stopped short, if it did.
    fn follow(&self, child: &mut Child, figures: &mut Vec<String>) -> Result<Option<String>> {
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().context("the child has no output")?);
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });

        let failure = loop {
            match lines.recv_timeout(Duration::from_secs(self.step_limit)) {
                Ok(ref line) if let Some(figure) = line.strip_prefix(PASSED) => figures.push(figure.into()),
                Ok(ref line) if let Some(cause) = line.strip_prefix(FAILED) => break cause.into(),
                Ok(_) => {}
                Err(RecvTimeoutError::Timeout) => break format!("it hung for {} s", self.step_limit),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = child.wait()?;
                    return Ok((!status.success()).then(|| format!("the process died ({status})")));
                }
            }
        };
        // The child is not waited for, as it may be stuck in the kernel. `niobe run` cleans up after this signal.
        // SAFETY: kill touches no memory, and the group is still the child's, which has not been reaped.
        unsafe { libc::kill(-child.id().cast_signed(), libc::SIGTERM) };
        Ok(Some(failure))
    }
}

/// The only private details that can reach the report are paths, so all but the system's own are cut to their last part.
fn without_private_details(report: &str) -> String {
    const PUBLIC: &[&str] = &["/dev/", "/etc/", "/lib", "/proc/", "/sys/", "/usr/"];
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    // The home folder goes first, as its name may hold spaces.
    let report = home.map_or_else(|| report.into(), |home| report.replace(&*home.to_string_lossy(), "/~"));
    let words = report.split_inclusive(|letter: char| letter.is_whitespace() || "'\"(".contains(letter));
    words
        .map(|word| match word.rsplit_once('/') {
            Some((_, last)) if word.starts_with('/') && !PUBLIC.iter().any(|public| word.starts_with(public)) => {
                format!(".../{last}")
            }
            _ => word.into(),
        })
        .collect()
}
