//! An event's state machine: its status, who waits for it, and one list of callbacks for each status.
//!
//! The status only moves forward. The event is *released* once, when it gets a fence or ends, and whoever releases it
//! is handed its dependants. Each callback is handed out once. Only one thread at a time runs an event's callbacks,
//! which keeps them in the order of their statuses; a thread that finds another at it leaves its own to that one.

use std::mem;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::sync::atomic::{AtomicI32, Ordering};
use super::sync::{Mutex, MutexGuard, lock};
use super::{Status, Trigger};

pub struct Lifecycle<Callback, Dependant, Fence> {
    /// Written under the lock.
    status: AtomicI32,
    /// Set under the lock.
    fence: OnceLock<Fence>,
    lists: Mutex<Lists<Callback, Dependant>>,
}

struct Lists<Callback, Dependant> {
    callbacks: [SmallVec<[Callback; 1]>; Trigger::ALL.len()],
    dependants: SmallVec<[Dependant; 1]>,
    is_firing: bool,
    has_sleepers: bool,
}

/// What whoever changed an event must now see to.
#[must_use]
pub struct Change<Dependant> {
    pub dependants: SmallVec<[Dependant; 1]>,
    pub has_callbacks: bool,
    pub has_sleepers: bool,
}

/// What became of an event that a command depends on.
#[derive(Debug, PartialEq)]
pub enum Outcome<'a, Fence> {
    /// It is not released yet.
    Held,
    /// It ends with this fence.
    Fenced(&'a Fence),
    Ended(Status),
}

impl<Callback, Dependant, Fence> Lifecycle<Callback, Dependant, Fence> {
    #[inline]
    pub fn new(status: Status, fence: Option<Fence>) -> Self {
        let lists = Lists {
            callbacks: [const { SmallVec::new_const() }; Trigger::ALL.len()],
            dependants: SmallVec::new(),
            is_firing: false,
            has_sleepers: false,
        };
        Self {
            status: AtomicI32::new(status.0),
            fence: fence.map_or_else(OnceLock::new, OnceLock::from),
            lists: Mutex::new(lists),
        }
    }

    #[inline]
    pub fn status(&self) -> Status {
        Status(self.status.load(Ordering::Acquire))
    }

    #[inline]
    pub fn outcome(&self) -> Outcome<'_, Fence> {
        match self.status() {
            status if status.has_ended() => Outcome::Ended(status),
            _ => self.fence.get().map_or(Outcome::Held, Outcome::Fenced),
        }
    }

    /// Adds `dependant` if the event is still held.
    pub fn follow(&self, dependant: impl FnOnce() -> Dependant) -> Outcome<'_, Fence> {
        self.if_held(|lists| lists.dependants.push(dependant()))
    }

    /// Asks, if the event is still held, that whoever releases it wakes the sleepers.
    pub fn announce_sleeper(&self) -> Outcome<'_, Fence> {
        self.if_held(|lists| lists.has_sleepers = true)
    }

    fn if_held(&self, note: impl FnOnce(&mut Lists<Callback, Dependant>)) -> Outcome<'_, Fence> {
        let mut lists = lock(&self.lists);
        let outcome = self.outcome();
        if matches!(outcome, Outcome::Held) {
            note(&mut lists);
        }
        outcome
    }

    /// Moves to `status`, and to `fence` if there is one. Gives nothing if the event has ended or is already there.
    #[inline]
    pub fn advance(&self, status: Status, fence: Option<Fence>) -> Option<Change<Dependant>> {
        let mut lists = lock(&self.lists);
        let before = self.status();
        if before.has_ended() || before.has_reached(status) {
            return None;
        }
        let releases = status.has_ended() || fence.is_some();
        if let Some(fence) = fence {
            _ = self.fence.set(fence);
        }
        self.status.store(status.0, Ordering::Release);
        Some(Change {
            dependants: if releases { mem::take(&mut lists.dependants) } else { SmallVec::new() },
            has_callbacks: lists.callbacks.iter().any(|list| !list.is_empty()),
            has_sleepers: releases && mem::take(&mut lists.has_sleepers),
        })
    }

    /// Adds a callback, and runs those that are due. Returns whether any is left for later.
    #[inline]
    pub fn add_callback(&self, trigger: Trigger, callback: Callback, call: impl Fn(Callback, Status)) -> bool {
        let mut lists = lock(&self.lists);
        lists.callbacks[trigger.index()].push(callback);
        self.fire_with(lists, call)
    }

    /// Runs the callbacks that are due. Returns whether any is left for later.
    #[inline]
    pub fn fire(&self, call: impl Fn(Callback, Status)) -> bool {
        self.fire_with(lock(&self.lists), call)
    }

    fn fire_with<'a>(
        &'a self,
        mut lists: MutexGuard<'a, Lists<Callback, Dependant>>,
        call: impl Fn(Callback, Status),
    ) -> bool {
        loop {
            let status = self.status();
            let Some(next) = Trigger::ALL.into_iter().find(|next| !lists.callbacks[next.index()].is_empty()) else {
                return false;
            };
            if lists.is_firing || !status.has_reached(next.status()) {
                return true;
            }
            let due = mem::take(&mut lists.callbacks[next.index()]);
            lists.is_firing = true;
            drop(lists);
            for callback in due {
                call(callback, if status.has_failed() { status } else { next.status() });
            }
            lists = lock(&self.lists);
            lists.is_firing = false;
        }
    }
}
