//! A GPU's render engine: the queue of batches, and the thread that runs them.
//!
//! The thread starts with the first batch and sleeps when there is none. It never takes a file's lock.

mod clock;
mod context;
mod cursor;
mod problem;
mod scheduler;
mod state;
mod streamer;
mod walker;

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use niobe_commands::DeviceInfo;
use niobe_probe::Counter;

use self::clock::Clock;
pub use self::context::{Client, Context, Fence};
pub use self::cursor::Cursor;
pub use self::problem::Place;
use self::scheduler::Scheduler;
pub use self::state::State;
use self::streamer::Batch;
pub use self::walker::Dispatch;
use crate::memory::BatchMemory;
use crate::settings::SETTINGS;
use crate::{lock, report, statistics};

/// About as many batches as fit in a context's ring of 16 KiB.
const RING_CAPACITY: u64 = 64;
/// Waking a thread takes longer than a short batch, so both sides look this long before they sleep.
const SPIN_TIME: Duration = Duration::from_micros(20);
const STACK_BYTES: usize = 8 << 20;

/// A batch that i915 has accepted.
pub struct Submission {
    pub context: Arc<Context>,
    pub fence: Arc<Fence>,
    /// The batches of other contexts that must end first.
    pub awaited: Vec<Arc<Fence>>,
    pub memory: BatchMemory,
    /// The GPU address of its first command.
    pub start: u64,
}

pub struct Engine {
    pub device: DeviceInfo,
    pub clock: Clock,
    /// The batches that the scheduler has not seen yet. Both condition variables go with this lock.
    inbox: Mutex<Vec<Batch>>,
    /// The scheduler should look again.
    has_news: AtomicBool,
    news: Condvar,
    /// A fence was signalled, or a sync object changed.
    progress: Condvar,
    /// The threads that are waiting for progress.
    waiters: AtomicUsize,
    started: Once,
    scheduler_cpu: LastCpu,
    submitter_cpu: LastCpu,
}

impl Engine {
    pub fn new(device: DeviceInfo) -> Self {
        let (inbox, has_news, news, progress, waiters, scheduler_cpu, submitter_cpu) = Default::default();
        let (clock, started) = (Clock::new(device), Once::new());
        Self { device, clock, inbox, has_news, news, progress, waiters, started, scheduler_cpu, submitter_cpu }
    }

    /// Queues a batch. Those of one context must come in the order of their fences.
    pub fn submit(&'static self, submission: Submission) {
        self.started.call_once(|| spawn(move || Scheduler::new(self).run()));
        statistics::add(Counter::Batches, 1);
        self.submitter_cpu.note();
        let batch = Batch::new(self, submission);
        lock(&self.inbox).push(batch);
        self.wake_scheduler();
        self.wake_waiters();
    }

    /// Stops the running batch of a context and drops its others.
    pub fn cancel(&self, context: &Context) {
        context.ban();
        self.wake_scheduler();
    }

    /// Waits until the context's ring has room. Without waiting, says whether it has.
    pub fn wait_for_ring_space(&self, context: &Context, nonblocking: bool) -> bool {
        self.wait_until(nonblocking.then(Instant::now), || context.unfinished_batches() < RING_CAPACITY)
    }

    /// Waits for all of `fences`; false if the deadline came first.
    pub fn wait_for(&self, fences: &[Arc<Fence>], deadline: Option<Instant>) -> bool {
        self.wait_until(deadline, || fences.iter().all(|fence| fence.is_signalled()))
    }

    /// Waits for a condition on fences and sync objects; false if the deadline came first.
    pub fn wait_until(&self, deadline: Option<Instant>, mut is_over: impl FnMut() -> bool) -> bool {
        let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        if is_over() || !has_time() || self.scheduler_cpu.spin_until(&mut is_over) {
            return is_over();
        }
        self.waiters.fetch_add(1, Ordering::SeqCst);
        if SETTINGS.late_seed.is_some() {
            self.wake_scheduler();
        }
        let mut inbox = lock(&self.inbox);
        while !is_over() && has_time() {
            inbox = sleep(&self.progress, inbox, deadline);
        }
        self.waiters.fetch_sub(1, Ordering::SeqCst);
        is_over()
    }

    pub fn wake_waiters(&self) {
        // Taking the lock orders this after a waiter's last look at its condition.
        let has_waiters = {
            let _inbox = lock(&self.inbox);
            self.has_waiters()
        };
        if has_waiters {
            self.progress.notify_all();
        }
    }

    fn has_waiters(&self) -> bool {
        self.waiters.load(Ordering::SeqCst) > 0
    }

    fn wake_scheduler(&self) {
        self.has_news.store(true, Ordering::SeqCst);
        drop(lock(&self.inbox));
        self.news.notify_one();
    }

    /// For the scheduler: waits for news, or until the deadline.
    fn wait_for_news(&self, deadline: Option<Instant>) {
        let has_news = || self.has_news.load(Ordering::SeqCst);
        if !self.submitter_cpu.spin_until(has_news) {
            let inbox = lock(&self.inbox);
            if !has_news() {
                drop(sleep(&self.news, inbox, deadline));
            }
        }
    }

    /// For the scheduler: the batches that came since it last asked.
    fn take_new_batches(&self) -> Vec<Batch> {
        self.scheduler_cpu.note();
        self.has_news.store(false, Ordering::SeqCst);
        std::mem::take(&mut lock(&self.inbox))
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
        Some(timeout) => condition.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner).0,
        None => condition.wait(guard).unwrap_or_else(PoisonError::into_inner),
    }
}

/// Starts a thread that takes none of the program's signals, and whose panic ends the process.
fn spawn(body: impl FnOnce() + Send + 'static) {
    let builder = std::thread::Builder::new().name("niobe-sim".into()).stack_size(STACK_BYTES);
    let guarded = || {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err() {
            report::exit(format_args!("the software GPU has failed"));
        }
    };
    // SAFETY: both sets are initialised before they are read. The new thread inherits the full mask.
    let spawned = unsafe {
        let (mut all, mut previous) = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const all, &raw mut previous);
        let spawned = builder.spawn(guarded);
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const previous, std::ptr::null_mut());
        spawned
    };
    if let Err(error) = spawned {
        report::exit(format_args!("cannot start a thread: {error}"));
    }
}
