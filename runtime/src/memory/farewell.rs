//! The end of a memory object. Its destructor callbacks tell the application that it may free the memory behind it, so
//! they wait until no command uses that.

use std::mem;
use std::sync::{Arc, Weak};

use niobe_hw::Memory;

use super::Mem;
use crate::context::Destructors;
use crate::event::watcher::Watcher;
use crate::{Context, Ref};

/// Destructors that run when this is dropped, before those of the parent and the context that it keeps alive.
pub struct Farewell {
    _destructors: Destructors,
    memory: Weak<Memory>,
    _parent: Option<Ref<Mem>>,
    context: Ref<Context>,
}

impl Farewell {
    /// Runs `destructors` once `memory` has no owner but the caller, who is letting it go.
    pub fn after_use(memory: &Arc<Memory>, destructors: Destructors, parent: Option<Ref<Mem>>, context: &Ref<Context>) {
        if Arc::strong_count(memory) > 1 {
            retire_batches(context);
        }
        if Arc::strong_count(memory) > 1 {
            let (memory, context) = (Arc::downgrade(memory), context.clone());
            Watcher::get().postpone(Self {
                _destructors: destructors,
                memory,
                _parent: parent,
                context,
            });
        }
    }

    /// Takes out those of `farewells` whose memory is out of use.
    pub fn take_due(farewells: &mut Vec<Self>) -> Vec<Self> {
        for same_context in farewells.chunk_by(|first, second| first.context == second.context) {
            retire_batches(&same_context[0].context);
        }
        farewells
            .extract_if(.., |farewell| farewell.memory.strong_count() == 0)
            .collect()
    }
}

fn retire_batches(context: &Context) {
    context.streams().iter().for_each(|stream| stream.retire());
}

impl Drop for Mem {
    #[inline]
    fn drop(&mut self) {
        if self.parent.is_none() {
            self.context.note_release(&self.memory);
        }
        if !self.destructors.is_empty() {
            let parent = self.parent.as_ref().map(|(parent, _)| parent.clone());
            Farewell::after_use(&self.memory, mem::take(&mut self.destructors), parent, &self.context);
        }
    }
}
