//! Ways for a test's body to watch what happens in its process.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// Far above what a loaded machine needs.
const PATIENCE: Duration = Duration::from_secs(60);

/// Expects `condition` to become true by itself.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "the condition never came true");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Gives what must not happen the time to happen.
pub fn linger() {
    thread::sleep(Duration::from_millis(30));
}

/// A list that callbacks on any thread append to. Clones share it.
#[derive(Clone, Debug)]
pub struct Journal<T>(Arc<Mutex<Vec<T>>>);

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Clone + Send + 'static> Journal<T> {
    /// Appends.
    pub fn push(&self, entry: T) {
        self.0.lock().expect("no holder panics").push(entry);
    }

    /// A callback that appends what `entry` makes of its argument.
    pub fn writer<A, F: FnOnce(A) -> T + Send>(&self, entry: F) -> impl FnOnce(A) + Send + use<A, F, T> {
        let journal = self.clone();
        move |argument| journal.push(entry(argument))
    }

    /// The entries so far.
    pub fn entries(&self) -> Vec<T> {
        self.0.lock().expect("no holder panics").clone()
    }

    /// The entries, once there are `count` and any surplus has had time to come.
    #[track_caller]
    pub fn settled(&self, count: usize) -> Vec<T> {
        eventually(|| self.entries().len() >= count);
        linger();
        self.entries()
    }
}

/// The names of this process's threads.
pub fn thread_names() -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").expect("/proc is mounted").flatten();
    tasks
        .filter_map(|task| fs::read_to_string(task.path().join("comm")).ok())
        .map(|name| name.trim().into())
        .collect()
}

/// The names of the threads that the driver has started.
pub fn driver_threads() -> Vec<String> {
    thread_names()
        .into_iter()
        .filter(|name| name.starts_with("niobe-") && !name.starts_with("niobe-sim"))
        .collect()
}

/// This process's resident memory, in KiB.
pub fn resident_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("/proc is mounted");
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok());
    value.expect("the status has VmRSS")
}

/// How the software GPU's counters move while `work` runs.
pub fn counted(work: impl FnOnce()) -> niobe_probe::Statistics {
    let before = niobe_probe::statistics();
    work();
    niobe_probe::statistics() - before
}
