//! Finding out, and waiting, whether a batch has run.
//!
//! A wait polls the batch's word for as long as a sleep would cost, then sleeps on its syncobj, then looks at the word
//! again: i915 also signals the syncobj of a batch that it has killed.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use niobe_host::monotonic_ns;

use super::Stream;
use super::budget::EngineBudget;
use crate::kmd::{Engine, Syncobj};
use crate::{Error, Result};

/// The longest that a wait polls, and only for a batch that may end in that time.
const POLL_NS: u64 = 150_000;
/// The longest single sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The longest sleep on another stream's batch, since any batch's end may make room in the engine's budget.
const BUDGET_SLEEP: Duration = Duration::from_millis(1);

/// How far a batch has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has not ended.
    Pending,
    /// It has run, and the CPU sees what it wrote.
    Done,
    /// It did not run to its end.
    Failed(Error),
}

/// The end of one batch of a stream, which it keeps alive unless it is a [`FenceRef`].
#[derive(Clone, Copy, Debug)]
pub struct Fence<S = Arc<Stream>> {
    stream: S,
    seqno: u64,
}

/// A fence that borrows its stream.
pub type FenceRef<'a> = Fence<&'a Arc<Stream>>;

impl<S: Borrow<Arc<Stream>>> Fence<S> {
    pub(super) fn new(stream: S, seqno: u64) -> Self {
        Self { stream, seqno }
    }

    fn stream(&self) -> &Arc<Stream> {
        self.stream.borrow()
    }

    /// The same fence, borrowing the stream.
    pub fn borrow(&self) -> FenceRef<'_> {
        Fence::new(self.stream(), self.seqno)
    }

    /// The same fence, keeping the stream alive.
    pub fn to_owned(&self) -> Fence {
        Fence::new(self.stream().clone(), self.seqno)
    }

    /// Its place in its stream.
    pub fn seqno(&self) -> u64 {
        self.seqno
    }

    /// Whether it belongs to `stream`.
    pub fn is_on(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(self.stream(), stream)
    }

    /// Whether both belong to one stream.
    pub fn shares_stream(&self, other: FenceRef<'_>) -> bool {
        self.is_on(other.stream)
    }

    /// Whether the batch has been submitted.
    pub fn is_submitted(&self) -> bool {
        self.stream().timeline.is_submitted(self.seqno)
    }

    /// How far the batch has got.
    pub fn poll(&self) -> Progress {
        self.stream().poll(self.seqno)
    }

    /// Makes sure that the batch reaches the GPU with no further call.
    pub fn flush(&self) {
        if !self.is_submitted() {
            self.stream().flush();
        }
    }

    /// Waits for the batch, but for no longer than `timeout`.
    pub fn wait_for(&self, timeout: Duration) -> Progress {
        if self.poll() == Progress::Pending {
            self.stream().sleep(self.seqno, timeout);
        }
        self.poll()
    }

    /// Waits for the batch.
    pub fn wait(&self) -> Result<()> {
        self.stream().wait(self.seqno)
    }
}

impl Stream {
    #[inline(always)]
    fn progress(&self, seqno: u64) -> Progress {
        if !self.timeline.is_retired(seqno) {
            return Progress::Pending;
        }
        self.timeline.failure(seqno).map_or(Progress::Done, Progress::Failed)
    }

    /// How far the batch `seqno` has got.
    pub fn poll(self: &Arc<Self>, seqno: u64) -> Progress {
        if self.timeline.is_submitted(seqno) && !self.timeline.is_retired(seqno) {
            self.state.lock().retire(false);
        }
        self.progress(seqno)
    }

    /// Waits for the batch `seqno`. The next command is then a lone one.
    pub fn wait(self: &Arc<Self>, seqno: u64) -> Result<()> {
        let mut state = self.state.lock();
        state.in_burst = false;
        state.retire(false);
        drop(state);
        loop {
            match self.progress(seqno) {
                Progress::Pending => self.sleep(seqno, LONGEST_SLEEP),
                Progress::Done => return Ok(()),
                Progress::Failed(error) => return Err(error),
            }
        }
    }

    #[cold]
    pub(super) fn wait_until_submitted(self: &Arc<Self>, seqno: u64) {
        while !self.timeline.is_submitted(seqno) {
            self.sleep(seqno, LONGEST_SLEEP);
        }
    }

    /// Takes the batch `seqno` one step towards its end, in at most `timeout`.
    fn sleep(self: &Arc<Self>, seqno: u64, timeout: Duration) {
        let mut first = self.sleep_or_find_dependency(seqno, timeout);
        while let Some(fence) = first {
            first = fence.stream.sleep_or_find_dependency(fence.seqno, timeout);
        }
    }

    /// If nothing is in flight because the next batch waits for one that another stream holds, returns that one.
    fn sleep_or_find_dependency(self: &Arc<Self>, seqno: u64, timeout: Duration) -> Option<Fence> {
        let mut state = self.state.lock();
        state.request(seqno);
        self.submit_or_delegate(&mut state);
        if self.timeline.is_retired(seqno) {
            return None;
        }
        let Some((target, syncobj, expected_ns)) = state.sleep_target(seqno) else {
            if let Some(wait) = state.next_waits().find(|wait| !wait.fence.is_submitted()) {
                return Some(wait.fence.clone());
            }
            let budget = state.budget.clone();
            drop(state);
            wait_for_room(&budget, timeout.min(BUDGET_SLEEP));
            return None;
        };
        drop(state);
        let ended = !self.spin(target, expected_ns) && syncobj.wait(timeout) == Ok(true);
        drop(syncobj);
        let mut state = self.state.lock();
        state.retire(ended);
        self.submit_or_delegate(&mut state);
        None
    }

    /// Polls briefly for the batch `seqno`, and returns whether it has run.
    fn spin(&self, seqno: u64, expected_ns: u64) -> bool {
        let has_run = || self.timeline.has_ended(seqno);
        if has_run() {
            return true;
        }
        let start = monotonic_ns();
        // An estimate includes the wake-up from the last sleep, so it is given some slack.
        let may_end_soon = expected_ns.abs_diff(start) < 2 * POLL_NS;
        while may_end_soon && !has_run() && monotonic_ns() < start + POLL_NS {
            std::thread::yield_now();
        }
        has_run()
    }
}

/// Lets the stream whose turn it is submit, or else sleeps on the oldest batch that takes up `budget`.
#[cold]
fn wait_for_room(budget: &EngineBudget, timeout: Duration) {
    let first = budget.first_waiting().and_then(|timeline| timeline.stream.upgrade());
    if first.is_none_or(|stream| stream.state.lock().submit_due()) {
        return;
    }
    if let Some((timeline, seqno)) = budget.oldest()
        && let Some(stream) = timeline.stream.upgrade()
    {
        stream.fence(seqno).wait_for(timeout);
    }
}

/// A batch of another stream that must run first.
#[derive(Debug)]
pub(crate) struct Dependency {
    fence: Fence,
    syncobj: Option<Arc<Syncobj>>,
}

impl Dependency {
    /// Starts `fence`'s batch on its way. There is no dependency on one that has run.
    pub(super) fn on(fence: FenceRef<'_>) -> Option<Self> {
        fence.flush();
        (fence.poll() != Progress::Done).then(|| Self {
            fence: fence.to_owned(),
            syncobj: fence.stream.state.lock().syncobj(fence.seqno),
        })
    }

    /// Whether an execbuffer can wait for it, or need not.
    pub(super) fn resolve(&mut self) -> bool {
        if self.syncobj.is_none() && self.fence.is_submitted() {
            let state = self.fence.stream.state.try_lock();
            self.syncobj = state.and_then(|state| state.syncobj(self.fence.seqno));
        }
        self.syncobj.is_some() || self.fence.stream.timeline.is_retired(self.fence.seqno)
    }

    pub(super) fn syncobj(&self) -> Option<&Syncobj> {
        self.syncobj.as_deref()
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.fence.stream.timeline.failure(self.fence.seqno)
    }

    /// Whether it ran to its end, asked after the batch that waited for it has.
    pub(super) fn succeeded(&self) -> bool {
        self.fence.stream.timeline.has_ended(self.fence.seqno) && self.failure().is_none()
    }
}

impl Drop for Dependency {
    /// A copy-engine transfer ends in the batch that waits for it. That batch must not end first, even by failing, since
    /// the application would then take its pages back. The copy is retired with it, which unpins them.
    fn drop(&mut self) {
        let Fence { stream, seqno } = &self.fence;
        if stream.engine != Engine::Copy {
            return;
        }
        if let Some(syncobj) = self.syncobj.take().filter(|_| !stream.timeline.words.show(*seqno)) {
            syncobj.wait_for_end();
        }
        if let Some(mut state) = stream.state.try_lock() {
            state.retire(false);
        }
    }
}
