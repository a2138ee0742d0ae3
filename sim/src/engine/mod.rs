//! A GPU's engines: their queues of batches, and the threads that run them.
//!
//! Each engine has a thread, which starts with its first batch and sleeps when there is none. It never takes a file's
//! lock.

mod clock;
mod context;
mod cursor;
mod problem;
mod scheduler;
mod state;
mod streamer;
mod waiting;
mod walker;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::Instant;

use niobe_commands::{DeviceInfo, register};
use niobe_i915_sys::{I915_ENGINE_CLASS_COMPUTE, I915_ENGINE_CLASS_COPY, I915_ENGINE_CLASS_RENDER};
use niobe_probe::Counter;

use self::clock::Clock;
pub use self::context::{Client, Context, Fence, Standing};
pub use self::cursor::Cursor;
pub use self::problem::Place;
use self::scheduler::Scheduler;
pub use self::state::State;
use self::streamer::Batch;
pub use self::streamer::{Blit, Rectangle};
use self::waiting::Inbox;
pub use self::waiting::{Waiters, wait_for, wait_until, wake_waiters};
pub use self::walker::{ComputeFrontEnd, Dispatch, FrontEnd, MediaFrontEnd, physical_thread_ids};
use crate::memory::{BatchMemory, DeviceMemory};
use crate::{report, statistics};

/// About as many batches as fit in a context's ring of 16 KiB.
const RING_CAPACITY: u64 = 64;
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

/// The engines that run batches. Before Xe-HPG only the first is modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Render,
    Compute,
    Copy,
}

impl Engine {
    pub const ALL: [Self; 3] = [Self::Render, Self::Compute, Self::Copy];

    /// i915's number for its kind.
    pub const fn class(self) -> u16 {
        [
            I915_ENGINE_CLASS_RENDER,
            I915_ENGINE_CLASS_COMPUTE,
            I915_ENGINE_CLASS_COPY,
        ][self as usize]
    }

    const fn register_base(self) -> u32 {
        [register::RENDER_BASE, register::COMPUTE_BASE, register::COPY_BASE][self as usize]
    }

    /// The engine whose own register this is, if any.
    pub fn owner_of(offset: u32) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|engine| offset.wrapping_sub(engine.register_base()) < register::ENGINE_BLOCK_BYTES)
    }

    /// The offset by which [`register`] knows a register: the render engine's, if each engine has one.
    pub fn common_name(offset: u32) -> u32 {
        Self::owner_of(offset).map_or(offset, |engine| offset - engine.register_base() + register::RENDER_BASE)
    }
}

pub struct Gpu {
    pub device: DeviceInfo,
    pub clock: Clock,
    pub memory: DeviceMemory,
    inboxes: [Inbox; Engine::ALL.len()],
    started: [Once; Engine::ALL.len()],
    /// How many engines are running commands.
    busy_engines: AtomicUsize,
}

impl Gpu {
    pub fn new(device: DeviceInfo) -> Self {
        let (inboxes, busy_engines) = Default::default();
        let (clock, memory) = (Clock::new(device), DeviceMemory::new(device));
        Self {
            device,
            clock,
            memory,
            inboxes,
            started: [const { Once::new() }; _],
            busy_engines,
        }
    }

    fn inbox(&self, engine: Engine) -> &Inbox {
        &self.inboxes[engine as usize]
    }

    /// Queues a batch. Those of one context must come in the order of their fences.
    pub fn submit(&'static self, submission: Submission) {
        let engine = submission.context.engine;
        self.started[engine as usize].call_once(|| spawn(move || Scheduler::new(self, engine).run()));
        statistics::add(Counter::Batches, 1);
        statistics::add(
            [Counter::RenderBatches, Counter::ComputeBatches, Counter::CopyBatches][engine as usize],
            1,
        );
        self.inbox(engine)
            .dependants
            .fetch_add(usize::from(!submission.awaited.is_empty()), SeqCst);
        self.inbox(engine).post(Batch::new(self, submission));
        wake_waiters();
    }

    /// Stops the running batch of a context and drops its others.
    pub fn cancel(&self, context: &Context) {
        context.ban();
        self.inbox(context.engine).wake();
    }
}

/// Waits until the context's ring has room. Without waiting, says whether it has.
pub fn wait_for_ring_space(context: &Context, nonblocking: bool) -> bool {
    wait_until(nonblocking.then(Instant::now), || {
        context.unfinished_batches() < RING_CAPACITY
    })
}

/// Starts a thread that takes none of the program's signals, and whose panic ends the process.
fn spawn(body: impl FnOnce() + Send + 'static) {
    let builder = std::thread::Builder::new()
        .name("niobe-sim".into())
        .stack_size(STACK_BYTES);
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
