//! Finding out, and waiting, whether a batch has run.
//!
//! A wait polls the batch's word for as long as a sleep would cost, then sleeps on its syncobj, then looks at the word
//! again: the kernel also signals the syncobj of a batch that it has killed.

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use niobe_host::monotonic_ns;

use super::Stream;
use crate::i915::{Engine, REQUEST_LIMIT, Syncobj};
use crate::{Error, Result};

/// The longest that a wait polls, and only for a batch that may end in that time.
const POLL_NS: u64 = 150_000;
/// The longest single sleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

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
    #[inline]
    pub(super) fn new(stream: S, seqno: u64) -> Self {
        Self { stream, seqno }
    }

    #[inline]
    fn stream(&self) -> &Arc<Stream> {
        self.stream.borrow()
    }

    /// The same fence, borrowing the stream.
    #[inline]
    pub fn borrow(&self) -> FenceRef<'_> {
        Fence::new(self.stream(), self.seqno)
    }

    /// The same fence, keeping the stream alive.
    #[inline]
    pub fn to_owned(&self) -> Fence {
        Fence::new(self.stream().clone(), self.seqno)
    }

    /// Its place in its stream.
    #[inline]
    pub fn seqno(&self) -> u64 {
        self.seqno
    }

    /// Whether it belongs to `stream`.
    #[inline]
    pub fn is_on(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(self.stream(), stream)
    }

    /// Whether both belong to one stream.
    #[inline]
    pub fn shares_stream(&self, other: FenceRef<'_>) -> bool {
        self.is_on(other.stream)
    }

    /// Whether the kernel has been given the batch.
    #[inline]
    pub fn is_submitted(&self) -> bool {
        self.stream().is_submitted(self.seqno)
    }

    /// How far the batch has got.
    #[inline]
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
    #[inline]
    pub(super) fn is_submitted(&self, seqno: u64) -> bool {
        seqno <= self.timeline.submitted.load(Ordering::Acquire) || self.timeline.has_settled(seqno)
    }

    #[inline]
    fn progress(&self, seqno: u64) -> Progress {
        if !self.timeline.has_settled(seqno) {
            return Progress::Pending;
        }
        self.timeline.failure(seqno).map_or(Progress::Done, Progress::Failed)
    }

    /// How far the batch `seqno` has got.
    #[inline]
    pub fn poll(self: &Arc<Self>, seqno: u64) -> Progress {
        if self.is_submitted(seqno) && !self.timeline.has_settled(seqno) {
            self.pipe.lock().retire(&self.timeline, false);
        }
        self.progress(seqno)
    }

    /// Waits for the batch `seqno`. The next command is then a lone one.
    pub fn wait(self: &Arc<Self>, seqno: u64) -> Result<()> {
        let mut pipe = self.pipe.lock();
        pipe.in_burst = false;
        pipe.retire(&self.timeline, false);
        drop(pipe);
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
        while !self.is_submitted(seqno) {
            self.sleep(seqno, LONGEST_SLEEP);
        }
    }

    /// Takes the batch `seqno` one step towards its end, in at most `timeout`.
    fn sleep(self: &Arc<Self>, seqno: u64, timeout: Duration) {
        let mut behind = self.sleep_or_find_obstacle(seqno, timeout);
        while let Some(obstacle) = behind {
            behind = obstacle.stream.sleep_or_find_obstacle(obstacle.seqno, timeout);
        }
    }

    /// If nothing is in flight because the next batch waits for one that another stream holds, returns that one.
    fn sleep_or_find_obstacle(self: &Arc<Self>, seqno: u64, timeout: Duration) -> Option<Fence> {
        let mut pipe = self.pipe.lock();
        pipe.demand(seqno);
        self.pump(&mut pipe);
        if self.timeline.has_settled(seqno) {
            return None;
        }
        let Some((target, syncobj, expected_ns)) = pipe.sleep_target(seqno) else {
            let next = pipe.encoder.closed.front().unwrap_or(&pipe.encoder.open);
            return next
                .waits
                .iter()
                .find(|wait| !wait.fence.is_submitted())
                .map(|wait| wait.fence.clone());
        };
        drop(pipe);
        let ended = !self.spin(target, expected_ns) && syncobj.wait(timeout);
        drop(syncobj);
        let mut pipe = self.pipe.lock();
        pipe.retire(&self.timeline, ended);
        self.pump(&mut pipe);
        None
    }

    /// Polls briefly for the batch `seqno`, and returns whether it has run.
    fn spin(&self, seqno: u64, expected_ns: u64) -> bool {
        let has_run = || self.timeline.words.show(seqno) || self.timeline.has_settled(seqno);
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
            syncobj: fence.stream.pipe.lock().syncobj(fence.seqno),
        })
    }

    /// Whether the kernel can be told to wait for it, or need not be.
    pub(super) fn resolve(&mut self) -> bool {
        if self.syncobj.is_none() && self.fence.is_submitted() {
            self.syncobj = self
                .fence
                .stream
                .pipe
                .try_lock()
                .and_then(|pipe| pipe.syncobj(self.fence.seqno));
        }
        self.syncobj.is_some() || self.fence.stream.timeline.has_settled(self.fence.seqno)
    }

    pub(super) fn syncobj(&self) -> Option<&Syncobj> {
        self.syncobj.as_deref()
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.fence.stream.timeline.failure(self.fence.seqno)
    }

    /// Whether it ran to its end, asked after the batch that waited for it has.
    pub(super) fn succeeded(&self) -> bool {
        let timeline = &self.fence.stream.timeline;
        (timeline.words.show(self.fence.seqno) || timeline.has_settled(self.fence.seqno)) && self.failure().is_none()
    }
}

impl Drop for Dependency {
    /// A copy has no command of its own. So the batch that stands for it must not end first, even by failing, since the
    /// application would then take its pages back; and with that batch the copy lets go of them.
    fn drop(&mut self) {
        let Fence { stream, seqno } = &self.fence;
        if stream.engine != Engine::Copy {
            return;
        }
        if let Some(syncobj) = self.syncobj.take().filter(|_| !stream.timeline.words.show(*seqno)) {
            syncobj.wait(REQUEST_LIMIT);
        }
        if let Some(mut pipe) = stream.pipe.try_lock() {
            pipe.retire(&stream.timeline, false);
        }
    }
}
