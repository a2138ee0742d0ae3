//! A timeline of calls, commands and batches, in a file that Perfetto opens.
//!
//! With the `Trace` flag unset, a hook costs one load. Times are those of `CLOCK_MONOTONIC`, in nanoseconds, so that
//! several processes can share a trace.

mod file;
mod summary;
mod timeline;

use std::cell::Cell;
use std::sync::Arc;

use niobe_debug_flags as flags;
pub use niobe_host::monotonic_ns as now;
use once_cell::sync::OnceCell;

use crate::timeline::{Place, Timeline};

/// Whether a trace is being written.
#[inline]
pub fn is_on() -> bool {
    flags::Trace.is_set()
}

static BEFORE_EXIT: OnceCell<fn()> = OnceCell::new();

/// Has `draw` called when the process exits, before the trace is finished. Only the first call counts.
pub fn before_exit(draw: fn()) {
    BEFORE_EXIT.get_or_init(|| draw);
}

/// What a slice of the timeline shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    /// A call of the application's.
    Call,
    /// A callback of the application's.
    Callback,
    /// The submission of a batch.
    Batch,
    /// A launch, on its queue.
    Kernel,
    /// Any other command, on its queue.
    Command,
}

/// Something that this thread is doing, until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct Span {
    category: Category,
    name: &'static str,
    start: u64,
}

/// Starts a span, if a trace is being written.
#[inline]
pub fn span(category: Category, name: &'static str) -> Option<Span> {
    is_on().then(|| Span::start(category, name))
}

thread_local! {
    /// The call that this thread began last, which names the command that it enqueues.
    static CALL: Cell<&'static str> = const { Cell::new("") };
}

impl Span {
    #[cold]
    fn start(category: Category, name: &'static str) -> Self {
        if category == Category::Call {
            CALL.set(name);
        }
        Self {
            category,
            name,
            start: now(),
        }
    }
}

impl Drop for Span {
    #[cold]
    fn drop(&mut self) {
        let end = now();
        Timeline::with(|timeline| timeline.add_span(self.category, self.name, self.start..end));
    }
}

/// A command that has not ended.
#[derive(Debug)]
pub struct Command {
    category: Category,
    name: String,
    enqueued_at: Place,
    /// Where it is drawn, once it has ended.
    place: Arc<OnceCell<Place>>,
    waits_for: Vec<Arc<OnceCell<Place>>>,
}

impl Command {
    /// The command that this thread is enqueueing, which launches `kernel` if there is one.
    pub fn new(kernel: Option<&str>) -> Self {
        let (category, name) = match kernel {
            Some(kernel) => (Category::Kernel, kernel),
            None => (Category::Command, CALL.get().trim_start_matches("clEnqueue")),
        };
        let enqueued_at = Timeline::with(Timeline::here);
        Self {
            category,
            name: name.into(),
            enqueued_at,
            place: Arc::default(),
            waits_for: Vec::new(),
        }
    }

    /// Names it, and those that it waits for, by their events' addresses, which a later command may take over.
    pub fn identify(&mut self, event: usize, waits_for: impl Iterator<Item = usize>) {
        Timeline::with(|timeline| {
            self.waits_for = waits_for
                .filter_map(|event| timeline.commands.get(&event).cloned())
                .collect();
            timeline.commands.insert(event, self.place.clone());
        });
    }

    /// Draws it on the queue at the address `queue`, with arrows from its call and from what it waited for.
    pub fn ended(self, queue: usize, time: std::ops::Range<u64>) {
        Timeline::with(|timeline| {
            let place = timeline.add_command(queue, self.category, &self.name, time);
            timeline.add_arrow("enqueue", self.enqueued_at, place);
            timeline
                .dependencies
                .extend(self.waits_for.into_iter().map(|wait| (wait, place)));
            _ = self.place.set(place);
        });
    }
}
