//! The threads that generate kernels beside the application's own.
//!
//! Each only waits for a helper, and ends when there is no work. There is one fewer than jobs may run, so a kernel that
//! the application asks for never waits for a permit that speculation holds. Nothing joins them, not even at exit.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use niobe_host::PerProcess;

use super::Generation;
use crate::helper::helper_limit;

#[derive(Default)]
struct Queue {
    /// A program that the application releases drops out.
    generations: VecDeque<Weak<Generation>>,
    threads: usize,
}

fn queue() -> MutexGuard<'static, Queue> {
    static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::new();
    QUEUE.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has a thread call [`Generation::help`], before it helps others if this `is_urgent`. If no thread can be started,
/// kernels are generated when they are asked for.
pub(super) fn request_help(generation: &Arc<Generation>, is_urgent: bool) {
    let (mut queue, generation) = (queue(), Arc::downgrade(generation));
    queue
        .generations
        .retain(|other| other.strong_count() > 0 && !other.ptr_eq(&generation));
    let place = if is_urgent { 0 } else { queue.generations.len() };
    queue.generations.insert(place, generation);
    if queue.threads + 1 < helper_limit() && niobe_host::spawn("niobe-codegen", work).is_ok() {
        queue.threads += 1;
    }
}

fn work() {
    let next = || {
        let mut queue = queue();
        let generation = queue.generations.pop_front();
        queue.threads -= usize::from(generation.is_none());
        generation
    };
    for generation in std::iter::from_fn(next).filter_map(|generation| generation.upgrade()) {
        generation.help();
    }
}
