//! Generates the code of a program that was [split](crate::split): in groups of kernels, on several helpers, and as far
//! as possible after its build has returned.
//!
//! A thread that needs a kernel generates it itself, unless another has started on it, so progress never depends on the
//! [`background`] threads. No lock is held while a helper works.

mod background;
mod results;
mod schedule;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use self::results::Generated;
use self::schedule::{Group, LEAST_GROUP, Schedule};
use crate::cache::{Cache, Entry, Key};
use crate::dependencies::Dependencies;
use crate::helper::{Helpers, Permit, Priority, helper_limit};
use crate::settings::Settings;
use crate::split::Split;
use crate::{Binary, BuildError, BuildErrorKind, Built, KernelCode, KernelNames, debug};

/// How long after a build speculation starts. Most applications say within this what they want first.
const GRACE: Duration = Duration::from_millis(2);

/// When the kernels of a program are generated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    /// All before the build returns.
    InBuild,
    /// Those that may be refused before the build returns, and the others in the background from then on.
    Deferred,
    /// As `Deferred`, but the background starts only if the application asks for a kernel that the cache lacks. It has
    /// run with this program before, and is likely to need no more than it did then.
    Resumed,
    /// Each only when it is asked for.
    OnDemand,
}

/// A program as far as the front end takes it.
pub(crate) struct Program {
    /// It has no code.
    pub binary: Binary,
    pub log: String,
    /// Where the cache keeps the whole program, if it may.
    pub place: Option<(Key, Dependencies)>,
}

impl Program {
    /// The cache entry that gives `binary` and `log` for this program.
    pub fn entry(&self, binary: &Binary, log: &str) -> Option<(Key, Entry)> {
        let (key, dependencies) = self.place.clone()?;
        Some((
            key,
            Entry {
                binary: binary.clone(),
                log: log.into(),
                dependencies,
            },
        ))
    }
}

pub(crate) struct Generation {
    settings: Settings,
    helpers: Helpers,
    cache: Option<Cache>,
    program: Program,
    split: Split,
    /// Each kernel's place in the cache.
    keys: Vec<Key>,
    names: KernelNames,
    timing: Timing,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    schedule: Schedule,
    outcomes: Vec<Option<Result<Generated, BuildError>>>,
    /// When the build returned. Until then any failure is final, and nothing is generated on speculation.
    built_at: Option<Instant>,
    /// Why the last group found no compiler. Its kernels are tried again when they are asked for.
    interruption: Option<BuildError>,
    /// Made when the last kernel is.
    binary: Option<Result<Binary, BuildError>>,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Generation {
    /// Takes from the cache what it has of `program`, and generates what `timing` leaves to the build.
    pub fn build(
        settings: &Settings,
        cache: Option<Cache>,
        program: Program,
        split: Split,
        timing: Timing,
    ) -> Result<Built, BuildError> {
        let constants = Vec::from_iter(program.binary.units.iter().map(|unit| &unit.constants));
        let keys = split
            .kernels
            .iter()
            .map(|kernel| settings.code_key(("kernel", kernel.digest, &constants)));
        let state = State {
            schedule: Schedule::new(split.kernels.iter().map(|kernel| kernel.weight), helper_limit()),
            outcomes: vec![None; split.kernels.len()],
            built_at: None,
            interruption: None,
            binary: None,
        };
        let generation = Arc::new(Self {
            settings: settings.clone(),
            helpers: Helpers::for_back_end(settings),
            cache,
            keys: keys.collect(),
            names: split.kernels.iter().map(|kernel| kernel.name.as_str()).collect(),
            program,
            split,
            timing,
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        generation.start().map_err(|error| error.after(&generation.program.log))
    }

    fn start(self: &Arc<Self>) -> Result<Built, BuildError> {
        let cached = self
            .keys
            .iter()
            .enumerate()
            .filter_map(|(index, &key)| Some((index, Ok(Generated::from_entry(self.cache.as_ref()?.load(key)?)?))));
        let mut state = self.state();
        self.record(&mut state, cached);
        // Deferring gains nothing if all that is left makes one small group.
        let is_small = state.schedule.waiting_weight() < 2 * LEAST_GROUP;
        let is_due = |&index: &usize| match self.timing {
            Timing::InBuild => true,
            Timing::Deferred => is_small || self.split.kernels[index].may_be_refused,
            Timing::Resumed => self.split.kernels[index].may_be_refused,
            Timing::OnDemand => false,
        };
        let mut state = self.require(state, &Vec::from_iter((0..self.keys.len()).filter(is_due)))?;
        if let Some(binary) = state.binary.clone() {
            return Ok(Built::new(binary?, self.log_of(&state)));
        }
        state.built_at = Some(Instant::now());
        drop(state);
        let Program { binary, log, .. } = &self.program;
        if self.timing == Timing::Deferred {
            // The application may end before the last kernel is made. Its next run then needs no front end.
            self.store(self.program.entry(binary, log).as_slice());
            background::request_help(self, false);
        }
        Ok(Built {
            generation: Some(self.clone()),
            ..Built::from(binary.clone())
        })
    }

    pub fn names(&self) -> &KernelNames {
        &self.names
    }

    pub fn log(&self) -> String {
        self.log_of(&self.state())
    }

    /// The kernel at `index`.
    pub fn kernel(self: &Arc<Self>, index: usize) -> Result<KernelCode, BuildError> {
        let mut state = self.state();
        loop {
            if let Some(outcome) = state.outcomes[index].clone() {
                return Ok(outcome?.code);
            }
            let group = state.schedule.group_for(index, self.timing != Timing::OnDemand);
            state = self.generate_or_wait(state, group)?;
        }
    }

    /// The binary with all kernels.
    pub fn binary(self: &Arc<Self>) -> Result<Binary, BuildError> {
        let state = self.require(self.state(), &Vec::from_iter(0..self.keys.len()))?;
        state.binary.clone().expect("the binary is made with the last kernel")
    }

    /// Generates one group in a background thread, if there is one to generate.
    fn help(self: &Arc<Self>) {
        let permit = Permit::acquire(Priority::Background);
        let state = self.state();
        let grace = state
            .built_at
            .map_or(Duration::ZERO, |time| GRACE.saturating_sub(time.elapsed()));
        let waited = self
            .changed
            .wait_timeout_while(state, grace, |state| !state.schedule.is_urgent());
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let may_speculate = state.built_at.is_some() && self.timing != Timing::OnDemand;
        if let Some(group) = state.schedule.next_group(may_speculate) {
            // If no helper can be started, the application learns it when it asks for a kernel.
            drop(self.generate(state, &group, Some(permit)));
        }
    }

    /// Generates the kernels at `indices` with all workers, and gives up at the first that fails.
    fn require<'a>(self: &'a Arc<Self>, mut state: Guard<'a>, indices: &[usize]) -> Result<Guard<'a>, BuildError> {
        indices.iter().for_each(|&index| state.schedule.require(index));
        self.changed.notify_all();
        loop {
            let mut outcomes = indices.iter().map(|&index| &state.outcomes[index]);
            if let Some(error) = outcomes.clone().find_map(|outcome| outcome.as_ref()?.as_ref().err()) {
                return Err(error.clone());
            }
            if outcomes.all(Option::is_some) {
                return Ok(state);
            }
            let group = state.schedule.next_group(false);
            state = self.generate_or_wait(state, group)?;
        }
    }

    fn generate_or_wait<'a>(
        self: &'a Arc<Self>,
        state: Guard<'a>,
        group: Option<Group>,
    ) -> Result<Guard<'a>, BuildError> {
        match group {
            Some(group) => self.generate(state, &group, None),
            None => Ok(self.changed.wait(state).unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// Generates `group` and records what came of it. It fails only if there is no compiler, which may pass.
    fn generate<'a>(
        self: &'a Arc<Self>,
        state: Guard<'a>,
        group: &Group,
        permit: Option<Permit>,
    ) -> Result<Guard<'a>, BuildError> {
        let has_more = state.schedule.waiting_weight() > 0;
        drop(state);
        let permit = permit.unwrap_or_else(|| Permit::acquire(Priority::Foreground));
        let outcome = self.run_back_end(group, &permit, || {
            if has_more {
                background::request_help(self, true);
            }
        });
        drop(permit);
        if let (Ok(kernels), Some(_)) = (&outcome, &self.cache) {
            let entry =
                |(&index, kernel): (&usize, &Generated)| Some((self.keys[index], kernel.entry(&self.settings).ok()?));
            self.store(&Vec::from_iter(group.kernels.iter().zip(kernels).filter_map(entry)));
        }

        let (mut state, indices) = (self.state(), group.kernels.iter().copied());
        self.changed.notify_all();
        state.interruption = None;
        match outcome {
            Ok(kernels) => self.record(&mut state, indices.zip(kernels.into_iter().map(Ok))),
            Err(error) if error.kind == BuildErrorKind::Unavailable => {
                state.schedule.put_back(group, false);
                return Err(state.interruption.insert(error).clone());
            }
            Err(_) if state.built_at.is_some() && group.kernels.len() > 1 => state.schedule.put_back(group, true),
            Err(error) => self.record(&mut state, indices.map(|index| (index, Err(error.clone())))),
        }
        Ok(state)
    }

    fn run_back_end(&self, group: &Group, permit: &Permit, meanwhile: impl Fn()) -> Result<Vec<Generated>, BuildError> {
        let names = Vec::from_iter(
            group
                .kernels
                .iter()
                .map(|&index| self.split.kernels[index].name.as_str()),
        );
        debug(format_args!(
            "generating code for {} with {}",
            names.join(", "),
            self.settings.installation.back_end().display()
        ));
        let job = self.settings.back_end_job(&[self.split.module_of(&group.kernels)]);
        let output = self.helpers.run(&job, group.priority, permit, meanwhile);
        let output = output.map_err(|error| self.settings.explain(error))?;
        Ok(Generated::from_output(output, &names)?)
    }

    /// Notes the outcomes of some kernels, of which the first for each stands. After the last it makes the binary.
    fn record(&self, state: &mut State, outcomes: impl Iterator<Item = (usize, Result<Generated, BuildError>)>) {
        for (index, outcome) in outcomes {
            state.outcomes[index].get_or_insert(outcome);
            state.schedule.finish(index);
        }
        let kernels = state
            .outcomes
            .iter()
            .map(|outcome| Some(outcome.as_ref()?.as_ref().ok()?.code.clone()));
        if state.binary.is_none()
            && let Some(kernels) = kernels.collect::<Option<Vec<_>>>()
        {
            let binary = results::executable(&self.settings, &self.program.binary.units, &kernels);
            // This is under the lock so that an application which has its kernels does not exit before it.
            if let Ok(binary) = &binary {
                self.store(self.program.entry(binary, &self.log_of(state)).as_slice());
            }
            state.binary = Some(binary.map_err(BuildError::from));
        }
    }

    fn log_of(&self, state: &State) -> String {
        let mut log = self.program.log.clone();
        for (kernel, outcome) in self.split.kernels.iter().zip(&state.outcomes) {
            match outcome {
                Some(Ok(generated)) => log += &generated.log,
                Some(Err(error)) => {
                    log += &format!(
                        "error: the kernel {} could not be generated\n{}",
                        kernel.name, error.log
                    )
                }
                None => {}
            }
        }
        log + state.interruption.as_ref().map_or("", |error| &error.log)
    }

    fn store(&self, entries: &[(Key, Entry)]) {
        if let Some(cache) = &self.cache {
            cache.store(entries);
        }
    }

    fn state(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
