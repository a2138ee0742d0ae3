//! Hardware contexts, their fences, and the bans that hangs earn.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Engine;
use super::state::State;
use crate::lock;

/// A recoverable context is banned at its third hang within this time.
const CONTEXT_FAST_HANG: Duration = Duration::from_secs(120);
/// A file earns a point for a hang this soon after its last.
const CLIENT_FAST_HANG: Duration = Duration::from_secs(60);
const POINTS_PER_CONTEXT_BAN: u32 = 3;
const POINTS_FOR_CLIENT_BAN: u32 = 9;

/// Signalled when a batch has ended, whether it ran or was killed.
#[derive(Debug, Default)]
pub struct Fence {
    /// Identifies the context. Its fences signal in order.
    pub timeline: u64,
    pub engine: Engine,
    signalled: AtomicBool,
    /// Its walkers, copies and fills that have yet to run. Counted in strict mode only.
    pub(super) work_left: AtomicU32,
}

impl Fence {
    pub fn signalled() -> Arc<Self> {
        Arc::new(Self {
            signalled: true.into(),
            ..Self::default()
        })
    }

    pub fn is_signalled(&self) -> bool {
        self.signalled.load(SeqCst)
    }

    pub fn has_work_left(&self) -> bool {
        self.work_left.load(SeqCst) > 0 && !self.is_signalled()
    }
}

/// An open file's record of hangs.
#[derive(Default)]
pub struct Client {
    points: AtomicU32,
    last_hang: Mutex<Option<Instant>>,
}

impl Client {
    /// Whether it may no longer make contexts.
    pub fn is_banned(&self) -> bool {
        self.points.load(SeqCst) >= POINTS_FOR_CLIENT_BAN
    }

    fn record_hang(&self, banned_a_context: bool) {
        let is_repeat = lock(&self.last_hang)
            .replace(Instant::now())
            .is_some_and(|last| last.elapsed() < CLIENT_FAST_HANG);
        self.points.fetch_add(
            u32::from(banned_a_context) * POINTS_PER_CONTEXT_BAN + u32::from(is_repeat),
            SeqCst,
        );
    }
}

/// What the engines of one GEM context share: a hang on any of them counts against all.
pub struct Standing {
    pub recoverable: AtomicBool,
    client: Arc<Client>,
    banned: AtomicBool,
    hangs: Mutex<Vec<Instant>>,
}

impl Standing {
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            recoverable: true.into(),
            client,
            banned: false.into(),
            hangs: Mutex::default(),
        }
    }

    pub fn is_banned(&self) -> bool {
        self.banned.load(SeqCst)
    }

    pub fn hangs(&self) -> u32 {
        lock(&self.hangs).len() as u32
    }

    /// Says whether the hang earns a ban.
    fn record_hang(&self) -> bool {
        let mut hangs = lock(&self.hangs);
        let is_third_in_a_row = hangs
            .iter()
            .rev()
            .nth(1)
            .is_some_and(|hang| hang.elapsed() < CONTEXT_FAST_HANG);
        hangs.push(Instant::now());
        let earns_ban = is_third_in_a_row || !self.recoverable.load(SeqCst);
        self.banned.fetch_or(earns_ban, SeqCst);
        self.client.record_hang(earns_ban);
        earns_ban
    }
}

/// A GEM context on one engine.
pub struct Context {
    pub engine: Engine,
    pub standing: Arc<Standing>,
    /// What its batches have programmed so far.
    pub(super) state: Mutex<State>,
    /// What they will have programmed once all have run. Kept in strict mode only.
    pub(super) submitted_state: Mutex<State>,
    /// Stops its running walker.
    pub(super) interrupt: AtomicBool,
    timeline: u64,
    unfinished: AtomicU64,
}

impl Context {
    pub fn new(engine: Engine, standing: Arc<Standing>) -> Self {
        static TIMELINES: AtomicU64 = AtomicU64::new(1);
        let (state, submitted_state, interrupt, unfinished) = Default::default();
        let timeline = TIMELINES.fetch_add(1, SeqCst);
        Self {
            engine,
            standing,
            state,
            submitted_state,
            interrupt,
            timeline,
            unfinished,
        }
    }

    /// The fence of a batch that is about to be submitted.
    pub fn next_fence(&self) -> Arc<Fence> {
        self.unfinished.fetch_add(1, SeqCst);
        Arc::new(Fence {
            timeline: self.timeline,
            engine: self.engine,
            ..Fence::default()
        })
    }

    pub(super) fn signal(&self, fence: &Fence) {
        self.unfinished.fetch_sub(1, SeqCst);
        fence.signalled.store(true, SeqCst);
    }

    pub(super) fn unfinished_batches(&self) -> u64 {
        self.unfinished.load(SeqCst)
    }

    pub fn is_banned(&self) -> bool {
        self.standing.is_banned()
    }

    pub(super) fn ban(&self) {
        self.standing.banned.store(true, SeqCst);
        self.interrupt.store(true, SeqCst);
    }

    /// Resets the engine: the context loses its state, and may be banned.
    pub(super) fn reset_after_hang(&self) {
        *lock(&self.state) = State::default();
        self.interrupt.store(self.standing.record_hang(), SeqCst);
    }
}
