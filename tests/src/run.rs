//! Runs a test's body, or any program, in a child under `niobe run`.
//!
//! A child sees no driver setting from the developer's shell, and always has a time limit.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use crate::{Igc, child, unstable};

/// Only there to end a hang, so it is far above what a loaded machine needs.
const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
/// What `timeout` exits with when the limit passes.
const TIMED_OUT: i32 = 124;
/// What `niobe run` exits with when SIGXCPU ends its program.
const OUT_OF_CPU_TIME: i32 = 128 + libc::SIGXCPU;

/// The folder in which cargo puts the programs of this one's profile.
pub(crate) fn profile_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let executable = env::current_exe().expect("the executable has a path");
        let mut parents = executable.ancestors().skip(1);
        let folder = parents.find(|folder| !folder.ends_with("deps") && !folder.ends_with("examples"));
        folder.expect("the executable lies in cargo's target folder").to_owned()
    });
    &FOLDER
}

/// The path of a file that `cargo build` makes, such as `niobe`. The first call brings them all up to date.
pub fn built(name: &str) -> PathBuf {
    static FOLDER: LazyLock<&Path> = LazyLock::new(|| {
        let folder = profile_folder();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--quiet"]);
        cargo.args(["--package=niobe", "--package=niobe-icd", "--package=niobe-sim"]);
        cargo.args(folder.ends_with("release").then_some("--release"));
        assert!(
            cargo.status().expect("cargo starts").success(),
            "the driver does not build"
        );
        folder
    });
    FOLDER.join(name)
}

/// Runs `body` with the default settings of [`Run::new`] and expects it to pass.
#[track_caller]
pub fn run(body: fn()) -> Outcome {
    Run::new().test(body)
}

/// Runs `body` with the async events handler and without it, and expects it to pass both times.
#[track_caller]
pub fn run_both_ways(body: fn()) {
    for enabled in [true, false] {
        println!("EnableAsyncEventsHandler={enabled}");
        Run::new().flag("EnableAsyncEventsHandler", enabled).test(body);
    }
}

/// The OpenCL driver of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Driver {
    /// This project's.
    Niobe,
    /// Debian's `intel-opencl-icd`.
    Intel,
    /// Any other, by its library.
    At(PathBuf),
}

/// The settings of a child.
#[derive(Clone, Debug)]
#[must_use]
pub struct Run {
    driver: Driver,
    gpus: Vec<String>,
    igc: Igc,
    strict: bool,
    limit: Duration,
    cpu_limit: Option<Duration>,
    variables: BTreeMap<String, OsString>,
}

impl Default for Run {
    fn default() -> Self {
        Self::new()
    }
}

impl Run {
    /// Niobe on a software Tiger Lake, in strict mode, with the compile cache that all tests share.
    ///
    /// `E2E_DRIVER` (`intel` or a path) and `E2E_GPU` replace the first two, to try a test elsewhere.
    /// `E2E_NEWEST=1` stands for [`Run::newest`].
    /// `E2E_LENIENT=1` turns strict mode off, to see what it costs, and `E2E_LATE=SEED` runs batches late.
    pub fn new() -> Self {
        let driver = match env::var_os("E2E_DRIVER") {
            None => Driver::Niobe,
            Some(name) if name == "intel" => Driver::Intel,
            Some(path) => Driver::At(path.into()),
        };
        let gpus = vec![env::var("E2E_GPU").unwrap_or_else(|_| "tgl".into())];
        let variables = env::var_os("E2E_LATE")
            .map(|seed| ("NIOBESIM_LATE".into(), seed))
            .into_iter()
            .collect();
        let [newest, lenient] = ["E2E_NEWEST", "E2E_LENIENT"].map(|name| env::var_os(name).is_some());
        Self {
            driver,
            gpus,
            igc: if newest { Igc::Newest } else { Igc::Debian12 },
            strict: !lenient,
            limit: DEFAULT_LIMIT,
            cpu_limit: None,
            variables,
        }
    }

    /// Chooses the driver.
    pub fn driver(self, driver: Driver) -> Self {
        Self { driver, ..self }
    }

    /// The driver that the child gets.
    pub fn chosen_driver(&self) -> &Driver {
        &self.driver
    }

    /// Chooses the one software GPU.
    pub fn gpu(self, name: &str) -> Self {
        self.gpus(&[name])
    }

    /// Chooses several software GPUs.
    pub fn gpus(self, names: &[&str]) -> Self {
        Self {
            gpus: names.iter().map(ToString::to_string).collect(),
            ..self
        }
    }

    /// Chooses IGC, and with it the release of Intel's driver. Meteor and Arrow Lake always get the newest.
    pub fn igc(self, igc: Igc) -> Self {
        Self { igc, ..self }
    }

    /// Chooses [`Igc::Newest`].
    pub fn newest(self) -> Self {
        self.igc(Igc::Newest)
    }

    fn chosen_igc(&self) -> Igc {
        let needs_newest = self.gpus.iter().any(|gpu| Igc::serving(gpu) == [Igc::Newest]);
        if needs_newest { Igc::Newest } else { self.igc }
    }

    /// Runs batches in the order of their submission, whatever `E2E_LATE` says.
    pub fn punctual(mut self) -> Self {
        self.variables.remove("NIOBESIM_LATE");
        self
    }

    /// Turns strict mode off.
    pub fn lenient(self) -> Self {
        Self { strict: false, ..self }
    }

    /// Sets the time after which the child is killed.
    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Sets the processor time after which a process of the child is killed, which does not depend on the load.
    pub fn cpu_limit(self, limit: Duration) -> Self {
        Self {
            cpu_limit: Some(limit),
            ..self
        }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    /// Sets one of the driver's debug flags.
    pub fn flag(self, name: &str, value: impl ToString) -> Self {
        self.env(&format!("NIOBE_{name}"), value.to_string())
    }

    /// Sets one of the software GPU's variables, named without `NIOBESIM_`.
    pub fn sim(self, name: &str, value: impl ToString) -> Self {
        self.env(&format!("NIOBESIM_{name}"), value.to_string())
    }

    /// Hands a value to the body, which cannot capture one. It reads it with [`input`](crate::input).
    pub fn input(self, value: impl ToString) -> Self {
        self.env(child::INPUT_VARIABLE, value.to_string())
    }

    /// Runs `body` in a child and expects it to pass.
    #[track_caller]
    pub fn test(&self, body: fn()) -> Outcome {
        self.attempt(body).passed()
    }

    /// Runs `body` in a child, whatever comes of it.
    pub fn attempt(&self, body: fn()) -> Outcome {
        // This path stays good when the executable is rebuilt meanwhile.
        let executable = format!("/proc/{}/exe", std::process::id());
        Outcome::of(
            self.command(executable)
                .env(child::BODY_VARIABLE, child::offset_of(body).to_string()),
        )
    }

    /// Runs another program, whatever comes of it.
    pub fn program(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(program).args(arguments))
    }

    /// The command that runs `program` with these settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.arg("--kill-after=5").arg(self.limit.as_secs_f64().to_string());
        if let Some(limit) = self.cpu_limit {
            command.args(["prlimit", "--core=0", &format!("--cpu={}:", limit.as_secs())]);
        }
        command.arg(built("niobe")).arg("run");
        command.args(self.gpus.iter().flat_map(|gpu| ["--gpu", gpu]));
        command.args(self.strict.then_some("--strict"));
        let igc = self.chosen_igc();
        let unpacked = (igc != Igc::Debian12).then(|| igc.libraries());
        match &self.driver {
            Driver::Niobe => &mut command,
            Driver::Intel => command.arg("--driver").arg(igc.intel_driver()),
            Driver::At(path) => command.arg("--driver").arg(path),
        };
        command.arg("--");
        // Niobe leaves the other system's libraries to its compiler's process. Intel's driver brings them into the program.
        if let (Some(libraries), Driver::Intel) = (unpacked, &self.driver) {
            command
                .args(unstable::launcher(libraries))
                .arg(which::which(&program).expect("the program is installed"));
        } else {
            command.arg(program);
        }

        for (name, _) in env::vars_os() {
            if ["NIOBE", "NEO"]
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            {
                command.env_remove(name);
            }
        }
        command.envs(unpacked.map(|libraries| ("NIOBE_IgcDirectory", libraries)));
        share_caches(&mut command, &built("e2e-cache"));
        command.envs(&self.variables);
        command
    }
}

fn share_caches(command: &mut Command, folder: &Path) {
    // Intel's driver caches only if its folder exists.
    let intel = folder.join("intel");
    fs::create_dir_all(&intel).expect("the cache folder can be made");
    command.env("XDG_CACHE_HOME", folder).env("cl_cache_dir", intel);
}

/// How a child ended, and what it printed.
#[derive(Debug)]
pub struct Outcome {
    /// The exit status of `niobe run`.
    pub status: ExitStatus,
    /// The standard output.
    pub stdout: String,
    /// The standard error.
    pub stderr: String,
}

impl Outcome {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Whether a time limit ended the child.
    pub fn timed_out(&self) -> bool {
        matches!(self.status.code(), Some(TIMED_OUT | OUT_OF_CPU_TIME))
    }

    /// Expects success.
    #[track_caller]
    pub fn passed(self) -> Self {
        let ending = if self.timed_out() {
            "timed out".into()
        } else {
            self.status.to_string()
        };
        assert!(
            self.status.success(),
            "the child failed ({ending})\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Expects `text` on the standard error.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }
}
