//! A GPU address space: where objects were last pinned, which decides what a new pin evicts.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use niobe_i915_sys::drm_i915_gem_vm_control;
use rustc_hash::FxHashMap;

use super::File;
use super::error::{Result, ensure, require};
use crate::engine::Fence;
use crate::faults::Feature;
use crate::memory::{Binding, Object, Usage};

#[derive(Default)]
pub struct AddressSpace {
    /// Disjoint ranges: the end and the object, by the start.
    pinned: BTreeMap<u64, (u64, Weak<Object>)>,
    /// The start of each object in `pinned`, by its host address, which the weak reference keeps unique.
    starts: FxHashMap<usize, u64>,
    /// The size at which the entries of freed objects are next swept out.
    sweep_at: usize,
}

impl AddressSpace {
    /// Pins an object, and gives the unfinished batches of the objects that lose their place, its own old one included.
    pub fn pin(&mut self, binding: &Binding) -> Vec<Arc<Fence>> {
        let (range, key) = (binding.range(), Arc::as_ptr(&binding.object).addr());
        let old_start = self.starts.get(&key).copied();
        if old_start == Some(range.start) {
            return Vec::new();
        }
        let overlapping = self
            .pinned
            .range(..range.end)
            .rev()
            .take_while(|(_, (end, _))| *end > range.start);
        let evicted: Vec<u64> = overlapping.map(|(&start, _)| start).chain(old_start).collect();
        let busy = evicted
            .into_iter()
            .filter_map(|start| self.unpin(start))
            .flat_map(|old| old.conflicts(Usage::Write));
        let busy = busy.collect();
        self.sweep();
        self.pinned
            .insert(range.start, (range.end, Arc::downgrade(&binding.object)));
        self.starts.insert(key, range.start);
        busy
    }

    fn unpin(&mut self, start: u64) -> Option<Arc<Object>> {
        let (_, object) = self.pinned.remove(&start)?;
        self.starts.remove(&object.as_ptr().addr());
        object.upgrade()
    }

    fn sweep(&mut self) {
        if self.pinned.len() >= self.sweep_at {
            self.pinned.retain(|_, (_, object)| object.strong_count() > 0);
            self.starts.retain(|_, start| self.pinned.contains_key(start));
            self.sweep_at = 2 * self.pinned.len() + 1;
        }
    }
}

impl File {
    pub(super) fn create_address_space(&self, argument: &mut drm_i915_gem_vm_control) -> Result {
        require(Feature::SharedVm, libc::EINVAL)?;
        ensure!(
            argument.flags == 0 && argument.extensions == 0,
            "the flags or extensions are not zero"
        );
        argument.vm_id = self.tables().address_spaces.insert(Arc::default());
        Ok(())
    }

    pub(super) fn destroy_address_space(&self, argument: &mut drm_i915_gem_vm_control) -> Result {
        ensure!(
            argument.flags == 0 && argument.extensions == 0,
            "the flags or extensions are not zero"
        );
        self.tables().address_spaces.remove(argument.vm_id).map(drop)
    }
}
