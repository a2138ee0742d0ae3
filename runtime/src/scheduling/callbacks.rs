//! Decides which thread runs the application's callbacks, and when.
//!
//! A call runs only the callbacks of the objects that it names or waits for, since its caller may hold a lock that
//! other callbacks need. The rest go to the async events handler. Callbacks do not nest: one that becomes due inside
//! another is deferred until that returns, and then goes to the handler too.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::Event;
use super::sync::{self, handler};
use crate::Ref;

/// Code of the application's that is due.
pub enum Task {
    /// The callbacks of an event.
    Event(Ref<Event>),
    /// A destructor callback, a notification or the like.
    Other(Box<dyn FnOnce() + Send>),
}

impl Task {
    pub fn other(call: impl FnOnce() + Send + 'static) -> Self {
        Self::Other(Box::new(call))
    }
}

// Neither has a destructor, so both still work in `atexit` handlers.
sync::thread_local! {
    static IS_DEFERRING: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: ManuallyDrop<RefCell<Vec<Task>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// While one of these lives, its thread defers callbacks. The outermost hands them to the handler when it is dropped.
pub struct Deferring {
    is_nested: bool,
}

impl Deferring {
    pub fn begin() -> Self {
        Self {
            is_nested: IS_DEFERRING.with(|flag| flag.replace(true)),
        }
    }

    pub fn is_active() -> bool {
        IS_DEFERRING.with(Cell::get)
    }
}

impl Drop for Deferring {
    fn drop(&mut self) {
        if !self.is_nested {
            IS_DEFERRING.with(|flag| flag.set(false));
            post_deferred();
        }
    }
}

/// Hands what this thread has deferred to the handler.
pub fn post_deferred() {
    for task in DEFERRED.with(|deferred| deferred.take()) {
        handler().post(task);
    }
}

/// Runs `task` now, unless this thread is deferring.
pub fn run(task: Task) {
    if Deferring::is_active() {
        DEFERRED.with(|deferred| deferred.borrow_mut().push(task));
    } else {
        run_nested(task);
    }
}

/// Runs `task` now, even inside a callback. That is only for one that waits.
pub fn run_nested(task: Task) {
    let _deferring = Deferring::begin();
    match task {
        Task::Event(event) => Event::fire(&event),
        Task::Other(call) => call(),
    }
}
