//! An event's state machine: its status, who waits for it, and one list of callbacks for each status.
//!
//! The status only moves forward. The event is *released* once, when it gets a fence or ends, and whoever releases it
//! is handed its dependants. Each callback is handed out once. Only one thread at a time runs an event's callbacks,
//! which keeps them in the order of their statuses; a thread that finds another at it leaves its own to that one.

use std::mem;

use smallvec::SmallVec;

use super::sync::Mutex;
use super::sync::standard::atomic::{AtomicI32, AtomicU64, Ordering};
use super::{Status, Trigger};

const NO_BATCH: u64 = u64::MAX;

pub struct Lifecycle<Callback, Dependant> {
    /// Written under the lock.
    status: AtomicI32,
    /// The batch of its queue's stream in which its command ends. Written under the lock.
    seqno: AtomicU64,
    /// Most events never need any.
    lists: Mutex<Option<Box<Lists<Callback, Dependant>>>>,
}

struct Lists<Callback, Dependant> {
    callbacks: [SmallVec<[Callback; 1]>; Trigger::ALL.len()],
    dependants: Vec<Dependant>,
    is_firing: bool,
    has_sleepers: bool,
}

impl<Callback, Dependant> Default for Lists<Callback, Dependant> {
    fn default() -> Self {
        Self {
            callbacks: [const { SmallVec::new_const() }; _],
            dependants: Vec::new(),
            is_firing: false,
            has_sleepers: false,
        }
    }
}

/// What whoever changed an event must now see to.
#[must_use]
pub struct Change<Dependant> {
    pub dependants: Vec<Dependant>,
    /// The earliest status that a callback waits for.
    pub next_trigger: Option<Trigger>,
    pub has_sleepers: bool,
}

/// What became of an event that a command depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome<Fence> {
    /// It is not released yet.
    Held,
    /// It ends with this fence.
    Fenced(Fence),
    Ended(Status),
}

impl<Callback, Dependant> Lifecycle<Callback, Dependant> {
    pub fn new(status: Status, seqno: Option<u64>) -> Self {
        Self {
            status: AtomicI32::new(status.0),
            seqno: AtomicU64::new(seqno.unwrap_or(NO_BATCH)),
            lists: Mutex::new(None),
        }
    }

    pub fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire))
    }

    pub fn outcome(&self) -> Outcome<u64> {
        match (self.status(), self.seqno.load(Ordering::Acquire)) {
            (status, _) if status.has_ended() => Outcome::Ended(status),
            (_, NO_BATCH) => Outcome::Held,
            (_, seqno) => Outcome::Fenced(seqno),
        }
    }

    /// Adds `dependant` if the event is still held, and returns whether it is.
    pub fn follow(&self, dependant: impl FnOnce() -> Dependant) -> bool {
        self.if_held(|lists| lists.dependants.push(dependant()))
    }

    /// Returns whether the event is still held. If so, whoever releases it will wake the sleepers.
    pub fn request_wake_up(&self) -> bool {
        self.if_held(|lists| lists.has_sleepers = true)
    }

    fn if_held(&self, note: impl FnOnce(&mut Lists<Callback, Dependant>)) -> bool {
        let mut lists = self.lists.lock();
        let is_held = self.outcome() == Outcome::Held;
        if is_held {
            note(lists.get_or_insert_default());
        }
        is_held
    }

    /// Moves to `status`, and to the batch `seqno` if there is one. Gives nothing if the event has ended or is there.
    #[inline(always)]
    pub fn advance(&self, status: Status, seqno: Option<u64>) -> Option<Change<Dependant>> {
        let mut lists = self.lists.lock();
        let before = self.status();
        if before.has_ended() || before.has_reached(status) {
            return None;
        }
        if let Some(seqno) = seqno {
            self.seqno.store(seqno, Ordering::Release);
        }
        self.status.store(status.0, Ordering::Release);
        let mut change = Change {
            dependants: Vec::new(),
            next_trigger: None,
            has_sleepers: false,
        };
        if let Some(lists) = &mut *lists {
            change.next_trigger = lists.next_trigger();
            if status.has_ended() || seqno.is_some() {
                (change.dependants, change.has_sleepers) =
                    (mem::take(&mut lists.dependants), mem::take(&mut lists.has_sleepers));
            }
        }
        Some(change)
    }

    /// Adds a callback. The caller must then fire it or have it watched.
    pub fn add_callback(&self, trigger: Trigger, callback: Callback) {
        self.lists.lock().get_or_insert_default().callbacks[trigger.index()].push(callback);
    }

    /// The earliest status that a callback waits for.
    pub fn next_trigger(&self) -> Option<Trigger> {
        self.lists.lock().as_ref()?.next_trigger()
    }

    /// Runs the callbacks that are due. Returns whether any is left for later.
    pub fn fire(&self, call: impl Fn(Callback, Status)) -> bool {
        let mut guard = self.lists.lock();
        while let Some(lists) = &mut *guard
            && let Some(next) = lists.next_trigger()
        {
            let status = self.status();
            if lists.is_firing || !status.has_reached(next.status()) {
                return true;
            }
            let due = mem::take(&mut lists.callbacks[next.index()]);
            lists.is_firing = true;
            drop(guard);
            for callback in due {
                call(callback, if status.has_failed() { status } else { next.status() });
            }
            guard = self.lists.lock();
            guard.iter_mut().for_each(|lists| lists.is_firing = false);
        }
        false
    }
}

impl<Callback, Dependant> Lists<Callback, Dependant> {
    /// The earliest status that a callback waits for.
    fn next_trigger(&self) -> Option<Trigger> {
        self.callbacks
            .iter()
            .position(|list| !list.is_empty())
            .map(|index| Trigger::ALL[index])
    }
}
