//! A file's table of handles. As in the kernel, they count from 1 and the lowest free one is given out next, so a
//! stale handle soon names something else.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use niobe_probe::{Counter, Rule};

use super::error::{Refusal, Result};
use crate::statistics::Live;

pub struct Handles<T> {
    kind: &'static str,
    counter: Option<Counter>,
    slots: Vec<Option<(T, Option<Live>)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl<T> Handles<T> {
    pub fn new(kind: &'static str, counter: Option<Counter>) -> Self {
        Self {
            kind,
            counter,
            slots: Vec::from([None]),
            free: BinaryHeap::new(),
        }
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let index = self.free.pop().map_or(self.slots.len(), |Reverse(index)| index);
        if index == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[index] = Some((value, self.counter.map(Live::new)));
        index as u32
    }

    pub fn get(&self, handle: u32) -> Result<&T> {
        let slot = self.slots.get(handle as usize).and_then(Option::as_ref);
        slot.map(|(value, _)| value).ok_or_else(|| unknown(self.kind, handle))
    }

    /// The handle of the first value that `is_wanted`.
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<u32> {
        let index = self
            .slots
            .iter()
            .position(|slot| slot.as_ref().is_some_and(|(value, _)| is_wanted(value)));
        index.map(|index| index as u32)
    }

    pub fn get_mut(&mut self, handle: u32) -> Result<&mut T> {
        let slot = self.slots.get_mut(handle as usize).and_then(Option::as_mut);
        slot.map(|(value, _)| value).ok_or_else(|| unknown(self.kind, handle))
    }

    pub fn remove(&mut self, handle: u32) -> Result<T> {
        let slot = self.slots.get_mut(handle as usize).and_then(Option::take);
        let (value, _) = slot.ok_or_else(|| unknown(self.kind, handle))?;
        self.free.push(Reverse(handle as usize));
        Ok(value)
    }
}

fn unknown(kind: &str, handle: u32) -> Refusal {
    Refusal::mistake(
        libc::ENOENT,
        Rule::UnknownHandle,
        format_args!("there is no {kind} {handle}"),
    )
}
