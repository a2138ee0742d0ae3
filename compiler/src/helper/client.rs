//! The driver's side of the helpers: which one takes a build, and keeping them for the next.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use niobe_host::{Mutex, PerProcess};

use super::idle_limit;
use super::process::{Failure, Process};
use crate::job::{Job, Output, Worker};
use crate::{BuildError, Installation, Target};

/// With this many helpers idle, a build that can use none of them ends the oldest.
const IDLE_VARIETY: usize = 4;

/// The helpers that have no build, the most recently used last. A forked child leaves its parent's alone.
static IDLE: PerProcess<Mutex<Vec<Idle>>> = PerProcess::new();

struct Idle {
    process: Process,
    surroundings: Surroundings,
    since: Instant,
}

/// All that a helper inherits or that IGC remembers. A used helper is as good as a new one while these are the same.
#[derive(PartialEq)]
struct Surroundings {
    compiler: u128,
    target: Target,
    emulate_doubles: bool,
    /// Some of the back end's options set variables that nothing resets.
    options: String,
    environment: Vec<(OsString, OsString)>,
    /// The device and inode of the root and of the working directory, from which headers are found.
    folders: [Option<(u64, u64)>; 2],
    user: (u32, u32),
}

/// Carries out the jobs of one build in a helper process, which is chosen for the first of them.
pub(crate) struct Helper {
    installation: &'static Installation,
    emulate_doubles: bool,
    back_end_options: String,
    chosen: Option<(Process, Surroundings)>,
}

impl Helper {
    pub fn new(installation: &'static Installation, emulate_doubles: bool, back_end_options: String) -> Self {
        Self {
            installation,
            emulate_doubles,
            back_end_options,
            chosen: None,
        }
    }

    fn surroundings(&self, target: Target) -> Surroundings {
        Surroundings {
            compiler: self.installation.identity,
            target,
            emulate_doubles: self.emulate_doubles,
            options: self.back_end_options.clone(),
            environment: std::env::vars_os().collect(),
            folders: ["/", "."].map(|path| std::fs::metadata(path).ok().map(|folder| (folder.dev(), folder.ino()))),
            user: super::system::user_and_group(),
        }
    }
}

impl Worker for Helper {
    fn run(&mut self, job: Job) -> Result<Output, BuildError> {
        let (used, surroundings) = match self.chosen.take() {
            Some((process, surroundings)) => (Some(process), surroundings),
            None => {
                let surroundings = self.surroundings(job.target);
                (take_idle(&surroundings), surroundings)
            }
        };
        let attempt = |process: Process| process.run(self.installation, &job).map(|reply| (process, reply));
        // A used helper may have retired, or been harmed by an earlier program, so only a new one's death is blamed on this.
        let (process, reply) = match used.map(attempt) {
            None | Some(Err(Failure::Died(_))) => attempt(Process::start(self.installation, self.emulate_doubles)?)?,
            Some(outcome) => outcome?,
        };
        self.chosen = Some((process, surroundings));
        reply
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        if let Some((process, surroundings)) = self.chosen.take().filter(|_| idle_limit().is_some()) {
            IDLE.get().lock().push(Idle {
                process,
                surroundings,
                since: Instant::now(),
            });
        }
    }
}

fn take_idle(surroundings: &Surroundings) -> Option<Process> {
    let mut idle = IDLE.get().lock();
    idle.retain(|helper| Some(helper.since.elapsed()) < idle_limit());
    let found = idle.iter().rposition(|helper| helper.surroundings == *surroundings);
    if found.is_none() && idle.len() >= IDLE_VARIETY {
        idle.remove(0);
    }
    Some(idle.remove(found?).process)
}
