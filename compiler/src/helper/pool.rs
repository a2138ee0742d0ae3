//! Bounds the helpers of a process, and keeps idle ones for later jobs.
//!
//! At most [`helper_limit`] jobs run at once, and at most twice as many helpers exist, since each runs only one half of
//! IGC. A forked child leaves its parent's helpers alone.

use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use niobe_debug_flags as flags;
use niobe_host::PerProcess;

use super::client::Surroundings;
use super::process::Process;
use super::{Priority, idle_limit, system};

/// The RAM that the machine must have for each job.
const MEMORY_PER_JOB: u64 = 2 << 30;

static POOL: PerProcess<Pool> = PerProcess::new();

#[derive(Default)]
struct Pool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The most recently used is last.
    idle: Vec<Idle>,
    permits: usize,
    /// The threads that wait for a permit with [`Priority::Foreground`].
    waiting: usize,
}

struct Idle {
    process: Process,
    surroundings: Arc<Surroundings>,
    since: Instant,
}

fn state() -> MutexGuard<'static, State> {
    POOL.get().state.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How many jobs may run at once. By default it is at least two, so that one long build does not hold up all others.
pub(crate) fn helper_limit() -> usize {
    static DEFAULT: LazyLock<usize> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        cores.min((system::memory_size() / MEMORY_PER_JOB) as usize).max(2)
    });
    match flags::CompilerProcesses.get() {
        0 => *DEFAULT,
        limit => limit as usize,
    }
}

/// The right to run a job.
pub(crate) struct Permit(());

impl Permit {
    /// Waits until fewer than [`helper_limit`] jobs run. Background work also lets all other threads go first.
    pub fn acquire(priority: Priority) -> Self {
        let (limit, is_foreground) = (helper_limit(), priority == Priority::Foreground);
        let mut state = state();
        state.waiting += usize::from(is_foreground);
        let must_wait = |state: &mut State| state.permits >= limit || (!is_foreground && state.waiting > 0);
        let mut state = POOL
            .get()
            .changed
            .wait_while(state, must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        state.waiting -= usize::from(is_foreground);
        state.permits += 1;
        POOL.get().changed.notify_all();
        Self(())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        state().permits -= 1;
        POOL.get().changed.notify_all();
    }
}

impl State {
    /// Ends the helpers that have waited too long, and the oldest of those that are too many.
    fn trim(&mut self) {
        self.idle.retain(|helper| Some(helper.since.elapsed()) < idle_limit());
        let room = 2 * helper_limit() - self.permits;
        self.idle.drain(..self.idle.len().saturating_sub(room));
    }
}

/// An idle helper for `surroundings`, if there is one. Otherwise there is now room to start one.
pub(super) fn take_idle(surroundings: &Surroundings, _: &Permit) -> Option<Process> {
    let mut state = state();
    let found = state
        .idle
        .iter()
        .rposition(|helper| *helper.surroundings == *surroundings);
    let found = found.map(|index| state.idle.remove(index).process);
    state.trim();
    found
}

/// Keeps `process` for a later job with the same `surroundings`.
pub(super) fn put_idle(process: Process, surroundings: &Arc<Surroundings>) {
    if idle_limit().is_some() {
        state().idle.push(Idle {
            process,
            surroundings: surroundings.clone(),
            since: Instant::now(),
        });
    }
}

/// How many helpers to start so that `wanted` are ready for `surroundings`. Any busy one may be such a helper.
pub(super) fn shortfall(surroundings: &Surroundings, wanted: usize) -> usize {
    let mut state = state();
    state.trim();
    let ready = state
        .idle
        .iter()
        .filter(|helper| *helper.surroundings == *surroundings)
        .count();
    // The caller holds a permit, which is not for one of these.
    let lacking = (wanted + 1).saturating_sub(ready + state.permits);
    let room = (2 * helper_limit()).saturating_sub(state.idle.len() + state.permits);
    if idle_limit().is_some() { lacking.min(room) } else { 0 }
}
