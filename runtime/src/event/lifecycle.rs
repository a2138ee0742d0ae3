//! An event's state machine: its status, who waits for it, and one list of callbacks for each status.
//!
//! The status only moves forward. The event is *released* once, when it gets a fence or ends, and whoever releases it
//! is handed its dependants. Each callback is handed out once. Only one thread at a time runs an event's callbacks,
//! which keeps them in the order of their statuses; a thread that finds another at it leaves its own to that one.

use std::mem;

use smallvec::SmallVec;

use super::sync::standard::atomic::{AtomicI32, AtomicU64, Ordering};
use super::sync::{Mutex, MutexGuard, lock};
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

type Guard<'a, Callback, Dependant> = MutexGuard<'a, Option<Box<Lists<Callback, Dependant>>>>;

struct Lists<Callback, Dependant> {
    callbacks: [SmallVec<[Callback; 1]>; Trigger::ALL.len()],
    dependants: Vec<Dependant>,
    is_firing: bool,
    has_sleepers: bool,
}

impl<Callback, Dependant> Default for Lists<Callback, Dependant> {
    #[inline]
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
    pub has_callbacks: bool,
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

impl Outcome<u64> {
    #[inline]
    pub fn map<Fence>(self, fence: impl FnOnce(u64) -> Fence) -> Outcome<Fence> {
        match self {
            Self::Held => Outcome::Held,
            Self::Fenced(seqno) => Outcome::Fenced(fence(seqno)),
            Self::Ended(status) => Outcome::Ended(status),
        }
    }
}

impl<Callback, Dependant> Lifecycle<Callback, Dependant> {
    #[inline]
    pub fn new(status: Status, seqno: Option<u64>) -> Self {
        Self {
            status: AtomicI32::new(status.0),
            seqno: AtomicU64::new(seqno.unwrap_or(NO_BATCH)),
            lists: Mutex::new(None),
        }
    }

    #[inline]
    pub fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire))
    }

    #[inline]
    pub fn outcome(&self) -> Outcome<u64> {
        match (self.status(), self.seqno.load(Ordering::Acquire)) {
            (status, _) if status.has_ended() => Outcome::Ended(status),
            (_, NO_BATCH) => Outcome::Held,
            (_, seqno) => Outcome::Fenced(seqno),
        }
    }

    /// Adds `dependant` if the event is still held.
    pub fn follow(&self, dependant: impl FnOnce() -> Dependant) -> Outcome<u64> {
        self.if_held(|lists| lists.dependants.push(dependant()))
    }

    /// Asks, if the event is still held, that whoever releases it wakes the sleepers.
    pub fn announce_sleeper(&self) -> Outcome<u64> {
        self.if_held(|lists| lists.has_sleepers = true)
    }

    fn if_held(&self, note: impl FnOnce(&mut Lists<Callback, Dependant>)) -> Outcome<u64> {
        let mut lists = lock(&self.lists);
        let outcome = self.outcome();
        if outcome == Outcome::Held {
            note(lists.get_or_insert_default());
        }
        outcome
    }

    /// Moves to `status`, and to the batch `seqno` if there is one. Gives nothing if the event has ended or is there.
    #[inline(always)]
    pub fn advance(&self, status: Status, seqno: Option<u64>) -> Option<Change<Dependant>> {
        let mut lists = lock(&self.lists);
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
            has_callbacks: false,
            has_sleepers: false,
        };
        if let Some(lists) = &mut *lists {
            change.has_callbacks = lists.next_trigger().is_some();
            if status.has_ended() || seqno.is_some() {
                (change.dependants, change.has_sleepers) =
                    (mem::take(&mut lists.dependants), mem::take(&mut lists.has_sleepers));
            }
        }
        Some(change)
    }

    /// Adds a callback, and runs those that are due. Returns whether any is left for later.
    #[inline]
    pub fn add_callback(&self, trigger: Trigger, callback: Callback, call: impl Fn(Callback, Status)) -> bool {
        let mut lists = lock(&self.lists);
        lists.get_or_insert_default().callbacks[trigger.index()].push(callback);
        self.fire_with(lists, call)
    }

    /// Runs the callbacks that are due. Returns whether any is left for later.
    #[inline]
    pub fn fire(&self, call: impl Fn(Callback, Status)) -> bool {
        self.fire_with(lock(&self.lists), call)
    }

    #[inline]
    fn fire_with<'a>(&'a self, mut guard: Guard<'a, Callback, Dependant>, call: impl Fn(Callback, Status)) -> bool {
        loop {
            let Some(lists) = &mut *guard else { return false };
            let (Some(next), status) = (lists.next_trigger(), self.status()) else {
                return false;
            };
            if lists.is_firing || !status.has_reached(next.status()) {
                return true;
            }
            let due = mem::take(&mut lists.callbacks[next.index()]);
            lists.is_firing = true;
            drop(guard);
            due.into_iter()
                .for_each(|callback| call(callback, if status.has_failed() { status } else { next.status() }));
            guard = lock(&self.lists);
            guard.iter_mut().for_each(|lists| lists.is_firing = false);
        }
    }
}

impl<Callback, Dependant> Lists<Callback, Dependant> {
    /// The earliest status that a callback waits for.
    #[inline]
    fn next_trigger(&self) -> Option<Trigger> {
        self.callbacks
            .iter()
            .position(|list| !list.is_empty())
            .map(|index| Trigger::ALL[index])
    }
}
