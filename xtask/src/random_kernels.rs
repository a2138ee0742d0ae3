//! Runs the generator of random kernels at length, and reduces the kernels that go wrong.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use niobe_generator::{Instruction, Program, Trial, instructions, reduce};
use niobe_tests::trials::{Verdict, judge};
use niobe_tests::{Driver, Igc, Run, built};

use crate::packages;

/// The options of `cargo xtask random-kernels`.
#[derive(clap::Args)]
pub struct Options {
    /// How many kernels, rounded up to whole programs of ten
    #[arg(long, default_value_t = 1000)]
    kernels: usize,
    /// The seed of the first program. Kernel k1234 is in program 123
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The software GPU
    #[arg(long, default_value = "tgl")]
    gpu: String,
    /// The releases of IGC; by default each that serves the GPU
    #[arg(long)]
    igc: Vec<Igc>,
    /// "intel", or the library of another driver, in place of Niobe
    #[arg(long)]
    driver: Option<PathBuf>,
    /// Shrink each kernel that goes wrong
    #[arg(long)]
    reduce: bool,
    /// Run each instruction of SPIR-V instead, in this many rounds; six cover every number of lanes
    #[arg(long, value_name = "ROUNDS")]
    spirv: Option<usize>,
    /// Also print how many instructions each right kernel took
    #[arg(long)]
    verbose: bool,
}

/// The counts of one run.
#[derive(Default)]
struct Tally {
    kernels: usize,
    wrong: usize,
    not_built: usize,
    not_run: usize,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::DRIVER, packages::INTEL, packages::SPIRV_TOOLS])?;
        let driver = match &self.driver {
            None => Driver::Niobe,
            Some(name) if name.as_os_str() == "intel" => Driver::Intel,
            Some(path) => Driver::At(path.clone()),
        };
        let mut failures = 0;
        for &igc in if self.igc.is_empty() {
            Igc::serving(&self.gpu)
        } else {
            &self.igc
        } {
            let run = Run::new()
                .gpu(&self.gpu)
                .igc(igc)
                .driver(driver.clone())
                .flag("CachePersistent", 0);
            let mut tally = Tally::default();
            match self.spirv {
                Some(rounds) => self.run_instructions(&run, rounds, &mut tally),
                None => self.run_programs(&run, igc, &mut tally)?,
            }
            let Tally {
                kernels,
                wrong,
                not_built,
                not_run,
            } = tally;
            println!(
                "{} with IGC {igc:?}: of {kernels} kernels, {wrong} are wrong, {not_built} do not build and {not_run} do not run",
                self.gpu
            );
            failures += wrong + not_built + not_run;
        }
        ensure!(failures == 0, "{failures} kernels failed");
        Ok(())
    }

    fn run_instructions(&self, run: &Run, rounds: usize, tally: &mut Tally) {
        for module in (0..rounds).flat_map(|round| instructions(self.seed as usize + round)) {
            let of_one = |index: usize| Instruction::trial(&module[index..=index]);
            for (instruction, verdict) in module.iter().zip(verdicts(run, &Instruction::trial(&module), of_one)) {
                self.record(&instruction.to_string(), &verdict, tally);
            }
        }
    }

    fn run_programs(&self, run: &Run, igc: Igc, tally: &mut Tally) -> Result<()> {
        let folder = built("random-kernels");
        fs::create_dir_all(&folder)?;
        for seed in (self.seed..).take(self.kernels.div_ceil(Program::KERNELS)) {
            let program = Program::generate(seed);
            let trial = program.trial();
            for (index, verdict) in verdicts(run, &trial, |index| program.only(&[index]).trial())
                .iter()
                .enumerate()
            {
                let name = &trial.launches[index].kernel;
                self.record(name, verdict, tally);
                if verdict.is_right() {
                    continue;
                }
                let fails_alike = |program: &Program| {
                    let found = verdicts(run, &program.trial(), |index| program.only(&[index]).trial());
                    found
                        .iter()
                        .position(|other| std::mem::discriminant(other) == std::mem::discriminant(verdict))
                };
                let kept = if self.reduce {
                    reduce(&program, index, fails_alike)
                } else {
                    program.only(&[index])
                };
                let verdict = if self.reduce {
                    &judge(run, &kept.trial())[0]
                } else {
                    verdict
                };
                let path = folder.join(format!("{name}-{}-{igc:?}.cl", self.gpu));
                fs::write(
                    &path,
                    format!("// {}\n// {verdict:?}\n{}", trial.options, kept.source()),
                )?;
                println!("    see {}", path.display());
            }
        }
        Ok(())
    }

    fn record(&self, name: &str, verdict: &Verdict, tally: &mut Tally) {
        tally.kernels += 1;
        match verdict {
            Verdict::Right(_) if !self.verbose => return,
            Verdict::Right(_) => {}
            Verdict::Wrong(_) => tally.wrong += 1,
            Verdict::NotBuilt(_) => tally.not_built += 1,
            Verdict::NotRun(_) => tally.not_run += 1,
        }
        println!("{name}: {:.300}", format!("{verdict:?}"));
    }
}

/// The verdict on each kernel. If the program does not build, each is tried alone, so that only the culprits count.
fn verdicts(run: &Run, trial: &Trial, of_one: impl Fn(usize) -> Trial) -> Vec<Verdict> {
    let together = judge(run, trial);
    if together.len() == 1 || !matches!(together[0], Verdict::NotBuilt(_)) {
        return together;
    }
    let mut alone: Vec<_> = (0..together.len())
        .flat_map(|index| judge(run, &of_one(index)))
        .collect();
    if !alone.iter().any(|verdict| matches!(verdict, Verdict::NotBuilt(_))) {
        alone[0] = together[0].clone();
    }
    alone
}
