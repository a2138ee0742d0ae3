//! Runs the tests of an outside suite, each in its own process under `niobe run`, against their recorded results.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use niobe_tests::{Driver, Outcome, Run};

use crate::expected::{self, Column, Expected, Verdict};
use crate::totals;

/// A test that waits for ever takes no processor time, so it is ended after this many times its limit.
const PATIENCE: u32 = 6;

/// Which tests to run, and how.
#[derive(clap::Parser)]
pub struct Options {
    /// Run only the tests whose names contain one of these
    pub filters: Vec<String>,
    /// Leave out the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Run only every Nth test
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZero<usize>,
    /// Run only the tests that have no recorded pass or skip
    #[arg(long)]
    unsettled: bool,
    /// Run only the tests that have no recorded result
    #[arg(long)]
    unrun: bool,
    /// Run only the tests that Niobe is recorded to fail or to skip
    #[arg(long)]
    failing: bool,
    /// The drivers to run under
    #[arg(long = "driver", value_name = "NAME", default_values = ["niobe", "intel"])]
    drivers: Vec<Column>,
    /// The software GPU
    #[arg(long, value_name = "NAME", default_value = "tgl")]
    gpu: String,
    /// Use Debian unstable's IGC 2 and Intel driver, as mtl always does; the results lie in tests/expected/GPU-newest
    #[arg(long)]
    newest: bool,
    /// Turn strict mode off
    #[arg(long)]
    lenient: bool,
    /// The processor time that each process of a test may take
    #[arg(long, value_name = "SECONDS", default_value = "1800")]
    limit: u64,
    /// How many tests run at once [default: one per core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Write the results to tests/expected in place of comparing them
    #[arg(long)]
    record: bool,
}

/// One test of a suite.
pub trait Test: Sync {
    /// Its name in filters and in the recorded results.
    fn name(&self) -> &str;

    /// Runs it. The verdict is the test's own; the caller sees to a bad exit status.
    fn run(&self, run: &Run) -> Result<(Verdict, Outcome)>;
}

/// Counts the results that differ from the recorded ones, over any number of lists.
pub struct Session<'a> {
    options: &'a Options,
    as_recorded: usize,
    surprises: usize,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            as_recorded: 0,
            surprises: 0,
        }
    }

    /// Runs the chosen ones of `tests`, whose results lie in `tests/expected/GPU/LIST.txt`.
    pub fn run(&mut self, list: &str, tests: &[impl Test]) -> Result<()> {
        let (options, chosen) = (self.options, self.options.choose(tests));
        if options.record && !chosen.is_empty() {
            options.update(list, |expected| expected.list_only(tests.iter().map(Test::name)))?;
        }
        options
            .drivers
            .iter()
            .try_for_each(|&column| self.run_under(column, list, chosen.clone()))
    }

    fn run_under<T: Test>(&mut self, column: Column, list: &str, mut tests: Vec<&T>) -> Result<()> {
        let options = self.options;
        let expected = options.expected(list)?;
        tests.retain(|test| options.is_due(&expected, test.name(), column));
        if tests.is_empty() {
            return Ok(());
        }
        let logs = niobe_tests::built("logs").join(format!("{}-{column:?}", options.place()).to_lowercase());
        fs::create_dir_all(&logs)?;

        let (started, mut verdicts) = (Instant::now(), Vec::new());
        let run = options.settings(column);
        in_parallel(
            tests,
            options.jobs,
            |test| (test.name(), judge(test, &run, &logs)),
            |(name, judged)| {
                let (verdict, log) = judged?;
                verdicts.push(Some(verdict));
                let recorded = expected.get(name, column);
                if recorded != Some(verdict) && (!options.record || verdict.is_failure()) {
                    let recorded = recorded.map_or("nothing", Verdict::name);
                    println!(
                        "{column:?}: {name}: {}, recorded {recorded}; see {}",
                        verdict.name(),
                        log.display()
                    );
                }
                *if options.record || recorded == Some(verdict) {
                    &mut self.as_recorded
                } else {
                    &mut self.surprises
                } += 1;
                if options.record {
                    options.update(list, |expected| expected.set(name, column, verdict))?;
                }
                Ok(())
            },
        )?;

        let summary = totals::summary(verdicts.into_iter());
        println!(
            "{list} under {column:?} on {}: {summary} ({:.0?})",
            options.gpu,
            started.elapsed()
        );
        Ok(())
    }

    /// Fails if any result was not the recorded one, or if nothing ran.
    pub fn finish(self) -> Result<()> {
        ensure!(
            self.surprises == 0,
            "{} results differ from the recorded ones",
            self.surprises
        );
        ensure!(self.as_recorded > 0, "no test was chosen");
        Ok(())
    }
}

impl Options {
    /// The tests that the filters leave.
    pub fn choose<'t, T: Test>(&self, tests: &'t [T]) -> Vec<&'t T> {
        let matches = |texts: &[String], test: &T| texts.iter().any(|text| test.name().contains(text));
        let chosen = tests
            .iter()
            .filter(|test| self.filters.is_empty() || matches(&self.filters, test));
        chosen
            .filter(|test| !matches(&self.skip, test))
            .step_by(self.every.get())
            .collect()
    }

    /// Whether the options that go by recorded results leave this test.
    fn is_due(&self, expected: &Expected, test: &str, column: Column) -> bool {
        let recorded = expected.get(test, column);
        (!self.unrun || recorded.is_none())
            && (!self.unsettled || recorded.is_none_or(Verdict::is_failure))
            && (!self.failing
                || expected
                    .get(test, Column::Niobe)
                    .is_some_and(|ours| ours != Verdict::Pass))
    }

    fn expected(&self, list: &str) -> Result<Expected> {
        Expected::load(expected::folder().join(format!("{}/{list}.txt", self.place())))
    }

    /// Saves one change at once, so that a long run can be interrupted, and its list edited meanwhile.
    fn update(&self, list: &str, change: impl FnOnce(&mut Expected)) -> Result<()> {
        let mut expected = self.expected(list)?;
        change(&mut expected);
        expected.save()
    }

    /// What the results and logs are filed under.
    fn place(&self) -> String {
        format!("{}{}", self.gpu, if self.newest { "-newest" } else { "" })
    }

    fn settings(&self, column: Column) -> Run {
        let driver = match column {
            Column::Niobe => Driver::Niobe,
            Column::Intel => Driver::Intel,
        };
        let limit = Duration::from_secs(self.limit);
        let run = Run::new()
            .driver(driver)
            .gpu(&self.gpu)
            .cpu_limit(limit)
            .limit(limit * PATIENCE);
        let run = if self.newest { run.newest() } else { run };
        if self.lenient { run.lenient() } else { run }
    }
}

/// Runs a test and keeps its output. A crash or a finding fails it, whatever it says itself.
fn judge(test: &impl Test, run: &Run, logs: &std::path::Path) -> Result<(Verdict, PathBuf)> {
    let started = Instant::now();
    let (verdict, outcome) = test.run(run)?;
    let log = logs.join(test.name().replace([' ', '/', ':'], "_") + ".log");
    fs::write(
        &log,
        format!(
            "{}{}{} after {:.1?}\n",
            outcome.stdout,
            outcome.stderr,
            outcome.status,
            started.elapsed()
        ),
    )?;
    let verdict = match outcome.status.success() {
        true => verdict,
        false if outcome.timed_out() => Verdict::Timeout,
        false => Verdict::Fail,
    };
    Ok((verdict, log))
}

/// Does `work` on several threads, and hands each result to `report` on this one as it comes.
fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    threads: Option<NonZero<usize>>,
    work: impl Fn(T) -> R + Sync,
    report: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let threads = threads.map_or_else(thread::available_parallelism, Ok)?;
    let items = Mutex::new(items.into_iter());
    let next = || items.lock().expect("taking an item cannot panic").next();
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads.get()) {
            let (next, work) = (&next, &work);
            scope.spawn(move || std::iter::from_fn(next).try_for_each(|item| sender.send(work(item))));
        }
        results.into_iter().try_for_each(report)
    })
}
