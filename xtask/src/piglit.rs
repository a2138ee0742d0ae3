//! Piglit's `cl` profile, from Debian's package.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use niobe_tests::{Outcome, Run};

use crate::expected::Verdict;
use crate::packages;
use crate::suite::{Options, Session, Test};

const PIGLIT: &str = "/usr/lib/x86_64-linux-gnu/piglit";
/// What `cargo xtask test` runs: every Nth test on each GPU.
const SAMPLES: &[(&str, &str)] = &[
    ("tgl", "15"),
    ("icl", "40"),
    ("skl", "40"),
    ("dg2", "40"),
    ("mtl", "40"),
];

/// This test uses doubles without asking whether the device has them.
const NEEDS_DOUBLES: &str = "program@build@vector-data-types";

struct PiglitTest {
    name: String,
    program: PathBuf,
    file: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    packages::install(&[packages::DRIVER, packages::INTEL, packages::PIGLIT])?;
    let mut session = Session::new(options);
    session.run("piglit", &profile()?)?;
    session.finish()
}

pub fn run_samples() -> Result<()> {
    SAMPLES
        .iter()
        .try_for_each(|(gpu, every)| run(&Options::parse_from(["piglit", "--gpu", gpu, "--every", every])))
}

/// The tests of the profile, sorted by name.
fn profile() -> Result<Vec<PiglitTest>> {
    let root = Path::new(PIGLIT);
    let path = root.join("tests/cl.xml.gz");
    let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let xml = std::io::read_to_string(flate2::read::GzDecoder::new(file))?;
    let document = roxmltree::Document::parse(&xml)?;
    let tests = document
        .descendants()
        .filter(|node| node.has_tag_name("Test"))
        .map(|node| {
            let option = node.first_element_child()?;
            // The value is a Python string, or a list of one.
            let value = option.attribute("value")?.trim_matches(['[', ']', '\'']);
            let (program, file) = match option.attribute("name")? {
                "command" => (value, None),
                _ => ("cl-program-tester", Some(root.join(value))),
            };
            Some(PiglitTest {
                name: node.attribute("name")?.into(),
                program: root.join("bin").join(program),
                file,
            })
        });
    let mut tests: Vec<_> = tests
        .collect::<Option<_>>()
        .context("piglit's profile has an unknown form")?;
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tests)
}

impl Test for PiglitTest {
    fn name(&self) -> &str {
        &self.name
    }

    fn run(&self, run: &Run) -> Result<(Verdict, Outcome)> {
        let run = if self.name == NEEDS_DOUBLES {
            &run.clone().flag("EnableFP64Emulation", true)
        } else {
            run
        };
        let outcome = Outcome::of(run.command(&self.program).args(&self.file).current_dir(PIGLIT));
        let result = outcome
            .stdout
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(r#"PIGLIT: {"result": ""#));
        let verdict = match result.and_then(|result| result.split('"').next()) {
            Some("pass") => Verdict::Pass,
            Some("skip") => Verdict::Skip,
            _ => Verdict::Fail,
        };
        Ok((verdict, outcome))
    }
}
