//! Khronos' OpenCL-CTS (v2024-08-08-00), built outside the project. A test is named `SUITE/TEST`.
//!
//! The command-buffer suite is that of v2026-07-09-00, since the extension has been revised.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use niobe_tests::{Outcome, Run};

use crate::expected::Verdict;
use crate::packages;
use crate::suite::{Options, Session, Test};

/// Each suite, as its program is named after `test_`, with the options that make it small enough for a software GPU.
const SUITES: &[(&str, &[&str])] = &[
    ("api", &[]),
    ("atomics", &[]),
    ("basic", &[]),
    ("bruteforce", &["-w", "-1", "-[1024]"]),
    ("buffers", &[]),
    ("c11_atomics", &["-internalIterations", "100", "-maxDeviceThreads", "128"]),
    ("cl_copy_images", &["small_images"]),
    ("cl_fill_images", &["small_images"]),
    ("cl_get_info", &["small_images"]),
    ("cl_khr_command_buffer", &[]),
    ("cl_read_write_images", &["small_images"]),
    ("commonfns", &[]),
    ("compiler", &[]),
    ("computeinfo", &[]),
    ("conversions", &["-w", "-[4096]"]),
    ("device_timer", &[]),
    ("events", &[]),
    ("generic_address_space", &[]),
    ("geometrics", &[]),
    ("half", &["-w", "-[4096]"]),
    ("image_streams", &["small_images"]),
    ("integer_ops", &[]),
    ("kernel_image_methods", &["small_images"]),
    ("mem_host_flags", &[]),
    ("multiples", &[]),
    ("non_uniform_work_group", &[]),
    ("printf", &[]),
    ("profiling", &[]),
    ("relationals", &[]),
    ("samplerless_reads", &["small_images"]),
    ("select", &["-w", "-[4096]"]),
    ("spirv_new", &["--spirv-binaries-path", "spirv_bin"]),
    ("subgroups", &[]),
    ("svm", &[]),
    ("vectors", &[]),
    ("workgroups", &[]),
];

/// These tests first race two kernels on purpose, which strict mode would report.
const RACING: &str = "events/out_of_order_event_";

#[derive(clap::Args)]
pub struct Cts {
    /// The suite's build folder, with the assembled SPIR-V in spirv_bin
    path: PathBuf,
    #[command(flatten)]
    options: Options,
}

struct CtsTest {
    name: String,
    /// The program and its arguments.
    command: (PathBuf, Vec<String>),
    folder: PathBuf,
}

impl Cts {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::DRIVER, packages::INTEL])?;
        let build = self.path.canonicalize().with_context(|| format!("cannot open {}", self.path.display()))?;
        let mut session = Session::new(&self.options);
        for &(suite, options) in SUITES.iter().filter(|(suite, _)| self.may_choose_from(suite)) {
            let program = find_program(&build, suite)?;
            // Some suites read files that lie beside their programs.
            let folder = if suite == "spirv_new" { &build } else { program.parent().unwrap_or(&build) };
            let tests = test_names(suite, &program)?.into_iter().map(|test| CtsTest {
                name: format!("{suite}/{test}"),
                command: (program.clone(), [test].into_iter().chain(options.iter().map(ToString::to_string)).collect()),
                folder: folder.into(),
            });
            session.run(&format!("cts/{suite}"), &tests.collect::<Vec<_>>())?;
        }
        session.finish()
    }

    /// Spares the suites that no filter names, which need not have been built.
    fn may_choose_from(&self, suite: &str) -> bool {
        let filters = &self.options.filters;
        filters.is_empty() || filters.iter().any(|filter| filter.split_once('/').is_none_or(|(name, _)| name == suite))
    }
}

fn find_program(build: &Path, suite: &str) -> Result<PathBuf> {
    let mut files = walkdir::WalkDir::new(build).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let program = files.find(|entry| entry.file_name() == format!("test_{suite}").as_str());
    Ok(program.with_context(|| format!("{} holds no program test_{suite}", build.display()))?.into_path())
}

fn test_names(suite: &str, program: &Path) -> Result<Vec<String>> {
    if suite == "conversions" {
        return Ok(conversion_names());
    }
    let mut command = Command::new(program);
    // With no driver in sight, a suite that mistakes the option cannot start testing.
    command.arg(if suite == "bruteforce" { "-p" } else { "-h" }).env("OCL_ICD_VENDORS", "/dev/null/");
    let help = Outcome::of(&mut command).stdout;
    // Options may be indented like names, but come before this heading.
    let listed = help.rsplit_once("Test names:").map_or(help.as_str(), |(_, names)| names);
    let indented = listed.lines().filter(|line| line.starts_with('\t')).map(str::trim);
    let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let names: Vec<_> = indented.filter(is_name).map(String::from).collect();
    ensure!(!names.is_empty(), "{} lists no tests", program.display());
    Ok(names)
}

/// The conversions suite lists none, but takes `TO[_sat][_ROUNDING]_FROM`.
fn conversion_names() -> Vec<String> {
    const FLOATS: [&str; 3] = ["half", "float", "double"];
    let types = [&["uchar", "char", "ushort", "short", "uint", "int", "ulong", "long"][..], &FLOATS].concat();
    let mut names = Vec::new();
    for (to, from) in types.iter().flat_map(|to| types.iter().map(move |from| (to, from))) {
        for saturation in if FLOATS.contains(to) { &[""][..] } else { &["", "_sat"] } {
            names.extend(["", "_rte", "_rtp", "_rtn", "_rtz"].map(|mode| format!("{to}{saturation}{mode}_{from}")));
        }
    }
    names
}

impl Test for CtsTest {
    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, run: &Run) -> Result<(Verdict, Outcome)> {
        let report = tempfile::NamedTempFile::new()?;
        let run = if self.name.starts_with(RACING) { &run.clone().lenient() } else { run };
        let mut command = run.command(&self.command.0);
        command.args(&self.command.1).current_dir(&self.folder);
        command.env("CL_CONFORMANCE_RESULTS_FILENAME", report.path()).env("CL_WIMPY_MODE", "1");
        let outcome = Outcome::of(&mut command);
        let report = fs::read_to_string(report.path())?;
        let says = |verdict: &Verdict| report.contains(&format!(r#": "{}""#, verdict.name()));
        let verdict = [Verdict::Fail, Verdict::Pass, Verdict::Skip].into_iter().find(says);
        Ok((verdict.unwrap_or(Verdict::Fail), outcome))
    }
}
