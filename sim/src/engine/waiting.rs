//! Where threads sleep: the program's for fences, and each engine's for batches.
//!
//! A fence can come from any GPU, since they share objects, so all waiters of a process sleep in one place.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Fence;
use super::streamer::Batch;
use crate::lock;
use crate::process::Process;
use crate::settings::SETTINGS;

/// Waking a thread takes longer than a short batch, so both sides look this long before they sleep.
const SPIN_TIME: Duration = Duration::from_micros(20);

/// The threads that wait for fences and sync objects.
#[derive(Default)]
pub struct Waiters {
    count: AtomicUsize,
    gate: Mutex<()>,
    progress: Condvar,
    scheduler_cpu: LastCpu,
    /// The address of the inbox that was last given a batch. Only its engine spins, or the others could get no CPU.
    last_inbox: AtomicUsize,
}

/// Waits for all of `fences`; false if the deadline came first.
pub fn wait_for(fences: &[Arc<Fence>], deadline: Option<Instant>) -> bool {
    wait_until(deadline, || fences.iter().all(|fence| fence.is_signalled()))
}

/// Waits for a condition on fences and sync objects; false if the deadline came first.
pub fn wait_until(deadline: Option<Instant>, mut is_over: impl FnMut() -> bool) -> bool {
    let Process { waiters, gpus, .. } = Process::current();
    let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    if is_over() || !has_time() || waiters.scheduler_cpu.spin_until(&mut is_over) {
        return is_over();
    }
    waiters.count.fetch_add(1, Ordering::SeqCst);
    if SETTINGS.late_seed.is_some() {
        gpus.iter().flat_map(|gpu| &gpu.inboxes).for_each(Inbox::wake);
    }
    let mut gate = lock(&waiters.gate);
    while !is_over() && has_time() {
        gate = sleep(&waiters.progress, gate, deadline);
    }
    waiters.count.fetch_sub(1, Ordering::SeqCst);
    is_over()
}

/// After a fence was signalled, or a sync object changed.
pub fn wake_waiters() {
    let waiters = &Process::current().waiters;
    // Taking the lock orders this after a waiter's last look at its condition.
    drop(lock(&waiters.gate));
    if has_waiters() {
        waiters.progress.notify_all();
    }
}

pub(super) fn has_waiters() -> bool {
    Process::current().waiters.count.load(Ordering::SeqCst) > 0
}

/// After a fence was signalled: wakes the engines that hold batches which depend on other contexts.
pub(super) fn wake_dependants() {
    let inboxes = Process::current().gpus.iter().flat_map(|gpu| &gpu.inboxes);
    inboxes
        .filter(|inbox| inbox.dependants.load(Ordering::SeqCst) > 0)
        .for_each(Inbox::wake);
}

/// The batches that an engine's scheduler has not seen yet.
#[derive(Default)]
pub(super) struct Inbox {
    batches: Mutex<Vec<Batch>>,
    /// The scheduler should look again.
    has_news: AtomicBool,
    news: Condvar,
    submitter_cpu: LastCpu,
    /// How many of the engine's unfinished batches came with fences to wait for.
    pub dependants: AtomicUsize,
}

impl Inbox {
    pub fn post(&self, batch: Batch) {
        self.submitter_cpu.note();
        Process::current()
            .waiters
            .last_inbox
            .store(ptr::from_ref(self).addr(), Ordering::Relaxed);
        lock(&self.batches).push(batch);
        self.wake();
    }

    pub fn wake(&self) {
        self.has_news.store(true, Ordering::SeqCst);
        drop(lock(&self.batches));
        self.news.notify_one();
    }

    /// Waits for news, or until the deadline.
    pub fn wait(&self, deadline: Option<Instant>) {
        let has_news = || self.has_news.load(Ordering::SeqCst);
        let is_last = || Process::current().waiters.last_inbox.load(Ordering::Relaxed) == ptr::from_ref(self).addr();
        self.submitter_cpu.spin_until(|| has_news() || !is_last());
        if !has_news() {
            let batches = lock(&self.batches);
            if !has_news() {
                drop(sleep(&self.news, batches, deadline));
            }
        }
    }

    pub fn take(&self) -> Vec<Batch> {
        Process::current().waiters.scheduler_cpu.note();
        self.has_news.store(false, Ordering::SeqCst);
        std::mem::take(&mut lock(&self.batches))
    }
}

/// The CPU on which a thread was last seen.
#[derive(Default)]
struct LastCpu(AtomicI32);

impl LastCpu {
    fn note(&self) {
        self.0.store(current_cpu(), Ordering::Relaxed);
    }

    /// Watches briefly for something that the thread will do, unless that would only keep it off this CPU.
    fn spin_until(&self, mut is_over: impl FnMut() -> bool) -> bool {
        let start = Instant::now();
        while self.0.load(Ordering::Relaxed) != current_cpu() && start.elapsed() < SPIN_TIME {
            if is_over() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }
}

fn current_cpu() -> i32 {
    // SAFETY: `sched_getcpu` has no precondition.
    unsafe { libc::sched_getcpu() }
}

fn sleep<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>, deadline: Option<Instant>) -> MutexGuard<'a, T> {
    match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
        Some(timeout) => {
            condition
                .wait_timeout(guard, timeout)
                .unwrap_or_else(PoisonError::into_inner)
                .0
        }
        None => condition.wait(guard).unwrap_or_else(PoisonError::into_inner),
    }
}
