//! The committed results of outside suites, so that a new failure and a new pass both show in a diff.
//!
//! A file has one line per test: Niobe's verdict, Intel's, the test's name and, after `#`, the reason for a failure.
//! A dash stands for a test that has not been run under that driver.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use crate::shell;

const HEADING: &str = "# Niobe Intel   test";
const NOT_RUN: &str = "-";

/// Where the files lie, in a folder for each GPU.
pub fn folder() -> PathBuf {
    shell::root().join("tests/expected")
}

/// What came of one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    /// The test found that it does not apply to the device.
    Skip,
    Fail,
    Timeout,
}

impl Verdict {
    const ALL: [Self; 4] = [Self::Pass, Self::Skip, Self::Fail, Self::Timeout];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Skip => "skip",
            Self::Fail => "fail",
            Self::Timeout => "timeout",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Timeout)
    }

    fn parse(word: &str) -> Result<Option<Self>> {
        match Self::ALL.into_iter().find(|verdict| verdict.name() == word) {
            None if word != NOT_RUN => bail!("{word:?} is not a verdict"),
            verdict => Ok(verdict),
        }
    }
}

/// A driver, and so a column of the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Column {
    Niobe,
    Intel,
}

#[derive(Debug, Default, PartialEq)]
struct Entry {
    verdicts: [Option<Verdict>; 2],
    reason: String,
}

/// One file of results.
pub struct Expected {
    path: PathBuf,
    entries: BTreeMap<String, Entry>,
}

impl Expected {
    /// Reads a file. One that does not exist yet has no results.
    pub fn load(path: PathBuf) -> Result<Self> {
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let lines = text
            .lines()
            .filter(|line| !line.starts_with('#') && !line.trim().is_empty());
        let entries = lines.map(|line| parse_line(line).with_context(|| format!("{}: {line}", path.display())));
        Ok(Self {
            entries: entries.collect::<Result<_>>()?,
            path,
        })
    }

    pub fn get(&self, test: &str, column: Column) -> Option<Verdict> {
        self.entries.get(test)?.verdicts[column as usize]
    }

    /// Every test's verdict under one driver.
    pub fn column(&self, column: Column) -> impl Iterator<Item = Option<Verdict>> {
        self.entries.values().map(move |entry| entry.verdicts[column as usize])
    }

    /// Gives each of these tests a line, so that one which has not been run shows, and drops all other lines.
    pub fn list_only<'t>(&mut self, tests: impl Iterator<Item = &'t str>) {
        self.entries = tests
            .map(|test| (test.into(), self.entries.remove(test).unwrap_or_default()))
            .collect();
    }

    /// Changes one verdict. A reason stays as long as there is a failure to explain.
    pub fn set(&mut self, test: &str, column: Column, verdict: Verdict) {
        let entry = self.entries.entry(test.into()).or_default();
        entry.verdicts[column as usize] = Some(verdict);
        if entry.verdicts.iter().flatten().all(|&verdict| verdict == Verdict::Pass) {
            entry.reason.clear();
        }
    }

    pub fn save(&self) -> Result<()> {
        let mut text = format!("{HEADING}\n");
        for (test, Entry { verdicts, reason }) in &self.entries {
            let [niobe, intel] = verdicts.map(|verdict| verdict.map_or(NOT_RUN, Verdict::name));
            let separator = if reason.is_empty() { "" } else { "  # " };
            writeln!(text, "{niobe:7} {intel:7} {test}{separator}{reason}")?;
        }
        fs::create_dir_all(self.path.parent().context("the file lies in a folder")?)?;
        fs::write(&self.path, text).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn parse_line(line: &str) -> Result<(String, Entry)> {
    let (line, reason) = line.split_once('#').unwrap_or((line, ""));
    let (niobe, rest) = line.split_once(' ').context("Intel's verdict is missing")?;
    let (intel, test) = rest.trim().split_once(' ').context("the test's name is missing")?;
    let verdicts = [Verdict::parse(niobe)?, Verdict::parse(intel)?];
    Ok((
        test.trim().into(),
        Entry {
            verdicts,
            reason: reason.trim().into(),
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recording_keeps_other_results_and_reasons_that_still_apply() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.txt");
        fs::write(
            &path,
            "fail pass a name with spaces # fixed soon\r\n\nfail - b # known\n",
        )
        .unwrap();
        let mut expected = Expected::load(path.clone()).unwrap();
        expected.set("a name with spaces", Column::Niobe, Verdict::Pass);
        expected.set("c", Column::Intel, Verdict::Timeout);
        expected.save().unwrap();
        let lines = [
            HEADING,
            "pass    pass    a name with spaces",
            "fail    -       b  # known",
            "-       timeout c",
            "",
        ];
        assert_eq!(fs::read_to_string(path).unwrap(), lines.join("\n"));
    }

    #[test]
    fn listing_adds_new_tests_as_not_run_and_drops_those_that_are_gone() {
        let mut expected = Expected {
            path: PathBuf::new(),
            entries: BTreeMap::new(),
        };
        expected.set("gone", Column::Niobe, Verdict::Fail);
        expected.set("kept", Column::Niobe, Verdict::Pass);
        expected.list_only(["kept", "new"].into_iter());
        assert_eq!(
            Vec::from_iter(expected.column(Column::Niobe)),
            [Some(Verdict::Pass), None]
        );
    }

    #[test]
    fn a_misspelt_verdict_is_refused() {
        assert!(parse_line("pas pass a").is_err());
    }
}
