//! Memory for the application's objects, and back-pressure on the memory that only queued commands keep alive.
//!
//! A program that makes a buffer for each launch and releases it at once would fill the machine's memory as fast as it
//! can enqueue. So each time that [`BACKLOG_STEP`] bytes have piled up, an allocation waits for the work that was queued
//! the time before, which leaves the GPU plenty to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use niobe_host::Mutex;
use niobe_hw::{Error, Fence, Memory};
use opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE;

use super::Context;
use crate::Result;

const BACKLOG_STEP: usize = 256 << 20;

/// Where memory should lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In system memory, which the CPU can use directly.
    Host,
    /// In VRAM, if one of the context's devices has any.
    Device,
}

#[derive(Default)]
pub struct Backlog {
    bytes: AtomicUsize,
    /// The ends of all streams when `bytes` last reached a step.
    fences: Mutex<Vec<Fence>>,
}

impl Context {
    /// Memory for an object of the application's. The caller holds no lock.
    pub fn allocate(&self, placement: Placement, size: usize) -> Result<Arc<Memory>> {
        let resources = self.resources()?;
        if resources.backlog.bytes.load(Ordering::Relaxed) >= BACKLOG_STEP {
            resources.backlog.bytes.store(0, Ordering::Relaxed);
            let fences = resources.last_fences();
            let earlier = std::mem::replace(&mut *resources.backlog.fences.lock(), fences);
            wait_for(&earlier);
        }
        let allocate = || match placement {
            Placement::Host => resources.space.allocate(size),
            Placement::Device => resources.space.allocate_for_kernels(size),
        };
        let memory = match allocate() {
            // Commands may still hold memory that the application has released.
            Err(Error::DeviceMemory { .. }) => {
                self.wait_for_gpus();
                allocate()
            }
            memory => memory,
        };
        memory.map_err(|error| error!(CL_MEM_OBJECT_ALLOCATION_FAILURE, "{error}"))
    }

    /// Notes that the application has let go of `memory`, which commands may still use.
    pub(crate) fn note_release(&self, memory: &Arc<Memory>) {
        if Arc::strong_count(memory) > 1
            && let Some(resources) = self.resources_if_made()
        {
            resources.backlog.bytes.fetch_add(memory.size(), Ordering::Relaxed);
        }
    }

    /// Waits for all that the context's queues have sent to the GPU.
    pub fn wait_for_gpus(&self) {
        if let Some(resources) = self.resources_if_made() {
            wait_for(&resources.last_fences());
        }
    }
}

/// A failure is the concern of the queue that it happened on.
fn wait_for(fences: &[Fence]) {
    fences.iter().for_each(|fence| _ = fence.wait());
}
