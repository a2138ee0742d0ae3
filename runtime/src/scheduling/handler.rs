//! The async events handler: a thread for all that becomes due with no call of the application's to see to it.
//!
//! It runs the [`Task`]s that it is sent, and watches fences for callbacks, for held commands and for released queues.
//! It starts on first need, and sleeps without a timer while it watches no fence.
//!
//! A thread that waits for a held command dispatches its own context's commands too, since the handler may be blocked
//! in a callback. With `EnableAsyncEventsHandler` off there is no thread, and calls [poll](poll_if_off) in its place.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use niobe_debug_flags as flags;
use niobe_handles::Weak;
use niobe_host::rank;
use niobe_hw::{Fence, FenceRef, Progress, Stream};
use once_cell::sync::OnceCell;

use super::callbacks::{self, Deferring, Task};
use super::event_count::EventCount;
use super::held::{HeldCommand, PendingWork};
pub use super::sync::handler;
use super::sync::standard::atomic::{AtomicBool, Ordering};
use super::sync::{self, Channel, Mutex};
use super::{Event, tracker};
use crate::{Context, Ref};

/// The longest sleep on one fence, after which the other fences and new tasks are looked at.
const LONGEST_FENCE_WAIT: Duration = Duration::from_millis(1);
/// How long the handler lets the application fill an open batch before it has that submitted.
const FILL_TIME: Duration = Duration::from_micros(50);

sync::thread_local!(static IS_HANDLER: Cell<bool> = const { Cell::new(false) });

/// What waits for a fence.
pub enum Watch {
    /// The callbacks of the event that ends with it.
    Event(Ref<Event>),
    /// A command that the host must hold until then.
    Command(Arc<HeldCommand>),
    /// The driver's own clean-up.
    Cleanup(Box<dyn FnOnce() + Send>),
    /// Nothing but the release of the memory that the batch holds.
    Retirement,
}

/// Watches on one stream, in the order of their batches. Those of commands have a list of their own.
struct WatchList {
    context: Weak<Context>,
    has_commands: bool,
    batches: VecDeque<(Fence, Vec<Watch>)>,
}

/// Which watches a thread sees to.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    All,
    /// The held commands of one context, which run none of the application's code.
    Commands(&'a Ref<Context>),
    /// Everything on one stream.
    Stream(&'a Arc<Stream>),
}

impl WatchList {
    fn first_fence(&self) -> &Fence {
        &self.batches[0].0
    }

    fn is_in(&self, scope: Scope<'_>) -> bool {
        match scope {
            Scope::All => true,
            Scope::Commands(context) => self.has_commands && self.context == context.downgrade(),
            Scope::Stream(stream) => self.first_fence().is_on(stream),
        }
    }
}

#[derive(Default)]
pub struct AsyncEventsHandler {
    watches: Mutex<Vec<WatchList>, rank::Watches>,
    has_watches: AtomicBool,
    /// `None` only wakes the thread for a new watch.
    pub(super) inbox: Channel<Option<Task>>,
    /// Whether the thread runs, once that has been tried.
    has_thread: OnceCell<bool>,
    /// Where threads that wait for a held event sleep.
    pub(super) waiters: EventCount,
}

/// Does the handler's work if there is no handler. The caller holds no lock.
pub fn poll_if_off() {
    let handler = handler();
    if handler.is_off() && !Deferring::is_active() {
        while handler.run_due() {}
    }
}

impl AsyncEventsHandler {
    fn is_off(&self) -> bool {
        !flags::EnableAsyncEventsHandler.get() || self.has_thread.get() == Some(&false)
    }

    /// Starts the thread if that is allowed and has not been tried, and returns whether it runs.
    pub(super) fn start(&'static self) -> bool {
        *self.has_thread.get_or_init(|| {
            let started = flags::EnableAsyncEventsHandler
                .get()
                .then(|| sync::spawn("niobe-events", || self.run()));
            if let Some(Err(error)) = &started {
                flags::report!("callbacks will fire only inside calls, since no thread can be started: {error}");
            }
            matches!(started, Some(Ok(())))
        })
    }

    /// Has `task` run by the handler. It may be called under any lock.
    pub fn post(&'static self, task: Task) {
        self.start();
        self.inbox.send(Some(task));
        self.waiters.notify_all();
    }

    /// Sees to `watch` once `fence`, which is one of `context`'s, has ended.
    pub fn watch(&'static self, context: &Ref<Context>, fence: FenceRef<'_>, watch: Watch) {
        let (is_command, is_awaited) = match &watch {
            Watch::Command(command) => (true, command.is_blocking()),
            _ => (false, false),
        };
        let mut lists = self.watches.lock();
        let is_own = |list: &WatchList| list.has_commands == is_command && list.first_fence().shares_stream(fence);
        let list = match lists.iter().position(is_own) {
            Some(index) => &mut lists[index],
            None => lists.push_mut(WatchList {
                context: context.downgrade(),
                has_commands: is_command,
                batches: VecDeque::new(),
            }),
        };
        let found = list
            .batches
            .binary_search_by_key(&fence.seqno(), |(fence, _)| fence.seqno());
        let (Ok(index) | Err(index)) = found;
        if found.is_err() {
            list.batches.insert(index, (fence.to_owned(), Vec::new()));
        }
        if !matches!(watch, Watch::Retirement) {
            list.batches[index].1.push(watch);
        }
        self.has_watches.store(true, Ordering::Release);
        drop(lists);
        if found.is_err() {
            self.waiters.notify_all();
            // A thread that waits for its own command dispatches the others on that fence too.
            if !is_awaited && self.start() {
                self.inbox.send(None);
            }
        }
    }

    /// Sees to the watches in `scope` whose fences have ended, and returns whether there were any.
    pub fn poll(&self, scope: Scope<'_>) -> bool {
        self.has_watches.load(Ordering::Acquire) && self.poll_watches(scope)
    }

    fn poll_watches(&self, scope: Scope<'_>) -> bool {
        let due = self.take_due(scope);
        let found_any = !due.is_empty();
        let (mut work, mut events) = (PendingWork::default(), Vec::new());
        let deferring = Deferring::begin();
        for watch in due.into_iter().flatten() {
            match watch {
                Watch::Command(command) => work.add(command),
                Watch::Event(event) => events.push(event),
                Watch::Cleanup(clean_up) => clean_up(),
                Watch::Retirement => {}
            }
        }
        // Commands go first, since a callback may wait for one.
        work.run();
        drop(deferring);
        for event in events {
            Event::poll(&event);
        }
        found_any
    }

    fn take_due(&self, scope: Scope<'_>) -> Vec<Vec<Watch>> {
        let (mut lists, mut due) = (self.watches.lock(), Vec::new());
        lists.retain_mut(|list| {
            if list.is_in(scope) {
                while let Some((_, watches)) = list
                    .batches
                    .pop_front_if(|(fence, _)| fence.poll() != Progress::Pending)
                {
                    due.push(watches);
                }
            }
            !list.batches.is_empty()
        });
        self.has_watches.store(!lists.is_empty(), Ordering::Release);
        due
    }

    /// Sees to all due watches and to the tasks that have come, and returns whether there were any.
    fn run_due(&self) -> bool {
        /// Tasks that keep making more must not starve the watches.
        const TASKS_PER_ROUND: usize = 64;
        let mut found_any = self.poll(Scope::All);
        for task in std::iter::from_fn(|| self.inbox.try_recv()).take(TASKS_PER_ROUND) {
            task.into_iter().for_each(callbacks::run_nested);
            found_any = true;
        }
        found_any
    }

    /// The next fence to sleep on, taking the streams in turn.
    fn next_fence(&self, scope: Scope<'_>, is_preferred: impl Fn(&Fence) -> bool) -> Option<Fence> {
        let mut lists = self.watches.lock();
        let turn = lists.len().min(1);
        lists.rotate_left(turn);
        let fences = || {
            lists
                .iter()
                .filter(|list| list.is_in(scope))
                .map(WatchList::first_fence)
        };
        fences()
            .find(|fence| is_preferred(fence))
            .or_else(|| fences().next())
            .cloned()
    }

    /// Returns once `event` has a fence or has ended.
    pub(super) fn wait_until_dispatched(&self, event: &Ref<Event>) {
        let is_own = |fence: &Fence| {
            event
                .queue()
                .and_then(|queue| queue.stream())
                .is_some_and(|own| fence.is_on(own))
        };
        let (commands, mut stuck) = (Scope::Commands(event.context()), tracker::StuckWait::new(event));
        loop {
            let key = self.waiters.key();
            poll_if_off();
            while self.poll(commands) {}
            if !event.life.request_wake_up() {
                return;
            }
            let mut fence = self.next_fence(commands, is_own);
            if fence.is_none() {
                // It waits for a user event, which a callback may have to set. If this is a callback too, those that it
                // has deferred must go on, and run inside it unless another thread can run them.
                callbacks::post_deferred();
                if self.is_off() || IS_HANDLER.with(Cell::get) {
                    if self.run_due() {
                        continue;
                    }
                    fence = self.next_fence(Scope::All, is_own);
                }
            }
            match fence {
                Some(fence) => _ = fence.wait_for(LONGEST_FENCE_WAIT),
                None => self.waiters.wait(key, stuck.check()),
            }
        }
    }

    fn run(&self) {
        IS_HANDLER.with(|flag| flag.set(true));
        loop {
            while self.run_due() {}
            if let Some(fence) = self.next_fence(Scope::All, Fence::is_submitted) {
                if !fence.is_submitted() {
                    std::thread::sleep(FILL_TIME);
                }
                fence.wait_for(LONGEST_FENCE_WAIT);
            } else {
                let Some(task) = self.inbox.recv() else { return };
                task.into_iter().for_each(callbacks::run_nested);
            }
        }
    }
}
