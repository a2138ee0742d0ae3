//! The driver's side of the helpers: which one takes a job.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::Priority;
use super::pool::{self, Permit};
use super::process::{Failure, Process};
use crate::job::{Job, Output};
use crate::settings::Settings;
use crate::{BuildError, Installation, Target};

/// All that a helper inherits or that IGC remembers. A used helper is as good as a new one while these are the same.
#[derive(PartialEq)]
pub(super) struct Surroundings {
    compiler: u128,
    target: Target,
    /// The options, in a helper for the back end. Some set variables that nothing resets.
    back_end_options: Option<String>,
    environment: Vec<(OsString, OsString)>,
    /// The device and inode of the root and of the working directory, from which headers are found.
    folders: [Option<(u64, u64)>; 2],
    user: (u32, u32),
}

/// The helpers that run one half of IGC for one build. It reads the environment when it is made, in the application's
/// call, because a background thread that did so would race with `setenv`.
pub(crate) struct Helpers {
    installation: &'static Installation,
    surroundings: Arc<Surroundings>,
}

impl Helpers {
    pub fn for_front_end(settings: &Settings) -> Self {
        Self::new(settings, None)
    }

    pub fn for_back_end(settings: &Settings) -> Self {
        Self::new(settings, Some(settings.options.back_end()))
    }

    fn new(settings: &Settings, back_end_options: Option<String>) -> Self {
        let emulation = ("IGC_EnableDPEmulation".into(), "1".into());
        let surroundings = Surroundings {
            compiler: settings.installation.identity,
            target: settings.target,
            back_end_options,
            environment: std::env::vars_os()
                .chain(settings.language.emulates_doubles().then_some(emulation))
                .collect(),
            folders: ["/", "."].map(|path| std::fs::metadata(path).ok().map(|folder| (folder.dev(), folder.ino()))),
            user: super::system::user_and_group(),
        };
        Self {
            installation: settings.installation,
            surroundings: Arc::new(surroundings),
        }
    }

    /// Has `count` helpers load the back end while the caller's permit is used for the front end.
    pub fn load_back_ends(&self, count: usize, _: &Permit) {
        for _ in 0..pool::shortfall(&self.surroundings, count) {
            // The job that needs the helper reports why none can be started.
            if let Ok(process) = self.start()
                && process.load_back_end(self.installation).is_ok()
            {
                pool::put_idle(process, &self.surroundings);
            }
        }
    }

    /// Carries out `job`, and calls `meanwhile` once a helper has it.
    pub fn run(
        &self,
        job: &Job,
        priority: Priority,
        permit: &Permit,
        meanwhile: impl Fn(),
    ) -> Result<Output, BuildError> {
        let attempt = |process: Process| {
            let reply = process.run(self.installation, job, priority, &meanwhile)?;
            pool::put_idle(process, &self.surroundings);
            Ok(reply)
        };
        // A used helper may have retired, or been harmed by an earlier program, so only a new one's death is blamed on this.
        match pool::take_idle(&self.surroundings, permit).map(attempt) {
            None | Some(Err(Failure::Died(_))) => attempt(self.start()?)?,
            Some(outcome) => outcome?,
        }
    }

    fn start(&self) -> Result<Process, BuildError> {
        Process::start(self.installation, &self.surroundings.environment)
    }
}
