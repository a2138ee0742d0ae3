//! Sums up the recorded results of the outside suites, and writes the sums into the manual.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::expected::{self, Column, Expected, Verdict};
use crate::shell;

const PAGE: &str = "docs/test-results.md";
/// All that follows this line of the page is replaced.
const MARK: &str = "<!-- `cargo xtask totals` writes the rest of this page from tests/expected. -->\n";

pub fn write() -> Result<()> {
    let path = shell::root().join(PAGE);
    let page = fs::read_to_string(&path).with_context(|| format!("cannot read {PAGE}"))?;
    let (head, _) = page
        .split_once(MARK)
        .with_context(|| format!("{PAGE} lacks the line {MARK}"))?;
    let mut page = format!("{head}{MARK}");
    for gpu in WalkDir::new(expected::folder())
        .min_depth(1)
        .max_depth(1)
        .sort_by_file_name()
    {
        let gpu = gpu?;
        if gpu.file_type().is_dir() {
            page += &table(gpu.path())?;
        }
    }
    fs::write(&path, page).with_context(|| format!("cannot write {PAGE}"))
}

/// A row for each list in one GPU's folder.
fn table(folder: &Path) -> Result<String> {
    let gpu = folder.strip_prefix(expected::folder())?.display();
    let mut text = format!("\n## {gpu}\n\n| Suite | Tests | Niobe | Intel |\n|---|--:|---|---|\n");
    for file in WalkDir::new(folder).sort_by_file_name() {
        let path = file?.into_path();
        if path.is_file() {
            let suite = path.strip_prefix(folder)?.with_extension("");
            let expected = Expected::load(path)?;
            let [niobe, intel] = [Column::Niobe, Column::Intel].map(|column| summary(expected.column(column)));
            let tests = expected.column(Column::Niobe).count();
            writeln!(text, "| `{}` | {tests} | {niobe} | {intel} |", suite.display())?;
        }
    }
    Ok(text)
}

/// Such as `3 pass, 1 fail, 2 not run`.
pub fn summary(verdicts: impl Iterator<Item = Option<Verdict>>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for verdict in verdicts {
        *counts.entry((verdict.is_none(), verdict)).or_default() += 1;
    }
    let name = |verdict: Option<Verdict>| verdict.map_or("not run", Verdict::name);
    Vec::from_iter(
        counts
            .iter()
            .map(|(&(_, verdict), count)| format!("{count} {}", name(verdict))),
    )
    .join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_goes_from_passes_to_tests_that_were_not_run() {
        let verdicts = [None, Some(Verdict::Fail), Some(Verdict::Pass), Some(Verdict::Pass)];
        assert_eq!(summary(verdicts.into_iter()), "2 pass, 1 fail, 1 not run");
    }
}
