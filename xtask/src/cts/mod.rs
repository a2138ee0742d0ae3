//! Khronos' OpenCL-CTS (v2024-08-08-00), built outside the project. A test is named `SUITE/TEST[:MODE]`.
//!
//! The command-buffer suite is that of v2026-07-09-00, since the extension has been revised.

mod suites;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use niobe_tests::{Outcome, Run};

use self::suites::{SUITES, Suite};
use crate::expected::Verdict;
use crate::packages;
use crate::suite::{Options, Session, Test};

/// What a test prints before it reports a pass, when wimpy mode leaves it out or the device lacks what it tests.
const LEFT_OUT: [&str; 3] = [
    "Skipping long test",
    "SVM_ATOMICS not supported",
    "Skipping mipmapped image test",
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
    memory_mib: u32,
}

impl Cts {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::DRIVER, packages::INTEL])?;
        let build = self
            .path
            .canonicalize()
            .with_context(|| format!("cannot open {}", self.path.display()))?;
        let mut session = Session::new(&self.options);
        for suite in SUITES.iter().filter(|suite| self.may_choose_from(suite.name)) {
            session.run(&format!("cts/{}", suite.name), &tests_of(suite, &build)?)?;
        }
        session.finish()
    }

    /// Spares the suites that no filter names, which need not have been built.
    fn may_choose_from(&self, suite: &str) -> bool {
        let filters = &self.options.filters;
        filters.is_empty()
            || filters
                .iter()
                .any(|filter| filter.split_once('/').is_none_or(|(name, _)| name == suite))
    }
}

fn tests_of(suite: &Suite, build: &Path) -> Result<Vec<CtsTest>> {
    let program = find_program(build, suite.name)?;
    // Some suites read files that lie beside their programs.
    let folder = if suite.name == "spirv_new" {
        build
    } else {
        program.parent().unwrap_or(build)
    };
    let mut tests = Vec::new();
    for test in test_names(suite.name, &program)? {
        tests.extend(suite.modes.iter().map(|&(ending, options)| {
            let arguments = [&test, suite.options, options]
                .into_iter()
                .flat_map(str::split_whitespace);
            CtsTest {
                name: format!("{}/{test}{ending}", suite.name),
                command: (program.clone(), arguments.map(String::from).collect()),
                folder: folder.into(),
                memory_mib: suite.memory_mib,
            }
        }));
    }
    Ok(tests)
}

fn find_program(build: &Path, suite: &str) -> Result<PathBuf> {
    let mut files = walkdir::WalkDir::new(build)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let program = files.find(|entry| entry.file_name() == format!("test_{suite}").as_str());
    Ok(program
        .with_context(|| format!("{} holds no program test_{suite}", build.display()))?
        .into_path())
}

fn test_names(suite: &str, program: &Path) -> Result<Vec<String>> {
    if suite == "conversions" {
        return Ok(conversion_names());
    }
    let mut command = Command::new(program);
    // With no driver in sight, a suite that mistakes the option cannot start testing.
    command
        .arg(if suite == "bruteforce" { "-p" } else { "-h" })
        .env("OCL_ICD_VENDORS", "/dev/null/");
    let help = Outcome::of(&mut command).stdout;
    // Options may be indented like names, but come before this heading.
    let listed = help
        .rsplit_once("Test names:")
        .map_or(help.as_str(), |(_, names)| names);
    let indented = listed.lines().filter(|line| line.starts_with('\t')).map(str::trim);
    let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let names: Vec<_> = indented.filter(is_name).map(String::from).collect();
    ensure!(!names.is_empty(), "{} lists no tests", program.display());
    Ok(names)
}

/// The conversions suite lists none, but takes `TO[_sat][_ROUNDING]_FROM`.
fn conversion_names() -> Vec<String> {
    const FLOATS: [&str; 3] = ["half", "float", "double"];
    let types = [
        &["uchar", "char", "ushort", "short", "uint", "int", "ulong", "long"][..],
        &FLOATS,
    ]
    .concat();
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
        let run = run.clone().sim("MEMORY_MIB", self.memory_mib);
        let run = if self.name.starts_with(RACING) {
            run.lenient()
        } else {
            run
        };
        let mut command = run.command(&self.command.0);
        command.args(&self.command.1).current_dir(&self.folder);
        command
            .env("CL_CONFORMANCE_RESULTS_FILENAME", report.path())
            .env("CL_WIMPY_MODE", "1");
        let outcome = Outcome::of(&mut command);
        let report = fs::read_to_string(report.path())?;
        let says = |verdict: &Verdict| report.contains(&format!(r#": "{}""#, verdict.name()));
        let verdict = match [Verdict::Fail, Verdict::Pass, Verdict::Skip].into_iter().find(says) {
            Some(Verdict::Pass) if self.tested_nothing(&outcome.stdout) => Verdict::Skip,
            verdict => verdict.unwrap_or(Verdict::Fail),
        };
        Ok((verdict, outcome))
    }
}

impl CtsTest {
    fn tested_nothing(&self, output: &str) -> bool {
        // These two suites say so for each precision or conversion that they did test.
        let reports_each = ["bruteforce/", "conversions/"]
            .iter()
            .any(|suite| self.name.starts_with(suite));
        if reports_each {
            !output.contains("Wimp pass")
        } else {
            LEFT_OUT.iter().any(|text| output.contains(text))
        }
    }
}
