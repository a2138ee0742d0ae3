//! Runs generated programs under any driver, and says what is wrong with each kernel.
//!
//! A child runs the launches and appends what it saw to a file. If a launch or a build takes it down, that one is to
//! blame, and another child goes on from the next.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use niobe_generator::{Argument as Given, Code, Launch, Trial};

use crate::prelude::*;
use crate::programs::{assemble, from_il};

/// A generated kernel runs for milliseconds and builds in seconds at most, so only a hang reaches these limits.
const LAUNCH_SECONDS: u32 = 20;
const BUILD_SECONDS: u32 = 240;

/// What the child saw of a launch: the buffers and the GPU's instructions, or why the program did not build.
type Report = Result<(Vec<Vec<u8>>, u64), String>;

/// How one kernel fared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Its results are right, after so many instructions.
    Right(u64),
    /// The first wrong value.
    Wrong(String),
    /// Its program does not build, with this log.
    NotBuilt(String),
    /// Its launch failed, stopped the software GPU or hung, with this output.
    NotRun(String),
}

impl Verdict {
    /// Whether the results are right.
    pub fn is_right(&self) -> bool {
        matches!(self, Self::Right(_))
    }
}

/// The verdict on each launch of `trial`.
pub fn judge(run: &Run, trial: &Trial) -> Vec<Verdict> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    // Both drivers emulate doubles where the GPU has none.
    let run = run
        .clone()
        .input(folder.path().display())
        .flag("EnableFP64Emulation", 1);
    let run = match run.chosen_driver() {
        Driver::Intel => run
            .env("OverrideDefaultFP64Settings", "1")
            .env("IGC_EnableDPEmulation", "1"),
        _ => run,
    };
    let mut verdicts = Vec::new();
    while verdicts.len() < trial.launches.len() {
        let rest = Trial {
            launches: trial.launches[verdicts.len()..].to_vec(),
            ..trial.clone()
        };
        fs::write(
            folder.path().join("trial"),
            postcard::to_allocvec(&rest).expect("a trial encodes"),
        )
        .unwrap();
        let _ = fs::remove_file(folder.path().join("reports"));
        let outcome = run.attempt(|| execute(&input::<PathBuf>()));
        let last_words = format!("{}: {}", outcome.status, outcome.stderr.trim());
        let bytes = fs::read(folder.path().join("reports"));
        let mut reports = bytes.as_deref().unwrap_or_default();
        for launch in &rest.launches {
            let Ok((report, more)) = postcard::take_from_bytes::<Report>(reports) else {
                if bytes.is_ok() {
                    verdicts.push(Verdict::NotRun(last_words));
                } else {
                    verdicts.resize(trial.launches.len(), Verdict::NotBuilt(last_words));
                }
                break;
            };
            reports = more;
            verdicts.push(match report {
                Ok((buffers, count)) => launch
                    .difference(&buffers)
                    .map_or(Verdict::Right(count), Verdict::Wrong),
                Err(log) => Verdict::NotBuilt(log),
            });
        }
    }
    verdicts
}

/// The child's part. The file of reports exists once the build has ended.
fn execute(folder: &Path) {
    let trial: Trial = postcard::from_bytes(&fs::read(folder.join("trial")).unwrap()).unwrap();
    let gpu = Gpu::open();
    let program = match &trial.code {
        Code::Source(source) => gpu.context.program(source),
        Code::Assembly(text) => from_il(&gpu, &assemble(text)),
    };
    let program = program.expect("a program");
    end_after(BUILD_SECONDS);
    let built = program.build(&trial.options).map_err(|_| program.log(gpu.device));
    let mut file = File::create(folder.join("reports")).unwrap();
    for launch in &trial.launches {
        let report: Report = built.clone().map(|()| observe(&gpu, &program, launch));
        file.write_all(&postcard::to_allocvec(&report).unwrap()).unwrap();
    }
}

fn observe(gpu: &Gpu, program: &Program, launch: &Launch) -> (Vec<Vec<u8>>, u64) {
    end_after(BUILD_SECONDS);
    let (kernel, mut buffers) = (program.kernel(&launch.kernel), Vec::new());
    end_after(LAUNCH_SECONDS);
    for (index, argument) in (0..).zip(&launch.arguments) {
        ok(match argument {
            Given::Buffer(bytes) => buffers.push_mut(gpu.buffer(bytes)).set(&kernel, index),
            Given::Value(bytes) => cl!(clSetKernelArg(kernel.raw(), index, bytes.len(), bytes.as_ptr().cast())),
            &Given::Local(size) => Local(size).set(&kernel, index),
        });
    }
    let work = counted(|| {
        gpu.queue.launch(&kernel, NdRange::grouped(launch.items, launch.group));
        gpu.queue.finish();
    });
    (
        buffers.iter().map(|buffer| gpu.read(buffer)).collect(),
        work[Counter::Instructions] as u64,
    )
}

fn end_after(seconds: u32) {
    // SAFETY: the call has no preconditions.
    unsafe { libc::alarm(seconds) };
}
