//! The end of a memory object. Its destructor callbacks tell the application that it may free the memory behind it, so
//! they wait until no command uses that.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use niobe_hw::Progress;

use super::Mem;
use crate::context::Destructors;
use crate::scheduling::callbacks::{self, Task};
use crate::scheduling::handler::{Watch, handler, poll_if_off};
use crate::{Context, Ref};

/// Attached to memory that is still in use. When that is dropped, the handler gets the callbacks.
struct DeferredDestructors {
    /// The parent and the context are kept so that their own callbacks come later.
    pending: Option<(Destructors, Option<Ref<Mem>>, Ref<Context>)>,
}

impl Drop for DeferredDestructors {
    fn drop(&mut self) {
        let Some(pending) = self.pending.take() else { return };
        if let Some(resources) = pending.2.resources_if_made() {
            resources.deferred_destructors.fetch_sub(1, Ordering::Relaxed);
        }
        handler().post(Task::other(|| drop(pending)));
    }
}

impl Mem {
    #[cold]
    fn run_or_defer_destructors(&mut self) {
        let Some(resources) = self.context.resources_if_made() else {
            return;
        };
        let pending = (
            mem::take(&mut self.destructors),
            self.parent.as_ref().map(|(parent, _)| parent.clone()),
            self.context.clone(),
        );
        // A map that was left open holds the memory too.
        self.maps = Default::default();
        if Arc::strong_count(&self.memory) > 1 {
            // A batch holds its memory until it is retired. The count has later batches watched as they are encoded.
            resources.deferred_destructors.fetch_add(1, Ordering::Relaxed);
            let streams = resources.streams();
            streams.iter().for_each(|stream| stream.retire());
            if Arc::strong_count(&self.memory) > 1 {
                self.memory.attach(DeferredDestructors { pending: Some(pending) });
                for fence in streams.iter().map(|stream| stream.last_fence()) {
                    if fence.poll() == Progress::Pending {
                        handler().watch(&self.context, fence, Watch::Retirement);
                    }
                }
                return;
            }
            resources.deferred_destructors.fetch_sub(1, Ordering::Relaxed);
        }
        callbacks::run(Task::other(|| drop(pending)));
        poll_if_off();
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if self.parent.is_none() {
            self.context.note_release(&self.memory);
        }
        if !self.destructors.is_empty() {
            self.run_or_defer_destructors();
        }
    }
}
