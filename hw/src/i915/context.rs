//! Address spaces, hardware contexts and the submission of batches.

use std::ops::Range;
use std::sync::Arc;

use niobe_commands::canonical;
use niobe_i915_sys::*;
use smallvec::SmallVec;

use super::{File, Object, Syncobj};
use crate::{Priority, Result};

/// A GPU address space, with a descriptor of its own. Closing that frees it.
#[derive(Debug)]
pub struct Vm {
    pub file: Arc<File>,
    id: u32,
}

impl Vm {
    pub fn new(file: File) -> Result<Self> {
        // SAFETY: the argument holds no address.
        let id = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_VM_CREATE, drm_i915_gem_vm_control::default()) }?.vm_id;
        Ok(Self { file: Arc::new(file), id })
    }
}

/// The objects of one batch and their addresses. The first holds the commands.
#[derive(Debug, Default)]
pub struct ObjectList {
    entries: Vec<drm_i915_gem_exec_object2>,
    /// A bit for each handle; the kernel keeps handles small.
    listed: Vec<u64>,
}

impl ObjectList {
    /// Adds `object` unless it is there already.
    ///
    /// Implicit synchronisation is kept only for objects that other drivers share. It works on whole objects, so it
    /// would serialise streams that only share a slab.
    #[inline]
    pub fn add(&mut self, object: &Object, address: u64) {
        // The kernel refuses a batch that is marked as written.
        let write = if self.entries.is_empty() { 0 } else { EXEC_OBJECT_WRITE };
        let unordered = if object.is_shared { 0 } else { EXEC_OBJECT_ASYNC };
        self.push(drm_i915_gem_exec_object2 {
            handle: object.handle(),
            offset: canonical(address),
            flags: EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS | unordered | write,
            ..Default::default()
        });
    }

    /// Adds the objects of `other`.
    pub fn extend(&mut self, other: &Self) {
        other.entries.iter().for_each(|&entry| self.push(entry));
    }

    #[inline]
    fn push(&mut self, entry: drm_i915_gem_exec_object2) {
        let (word, bit) = (entry.handle as usize / 64, 1 << (entry.handle % 64));
        if word >= self.listed.len() {
            self.listed.resize(word + 1, 0);
        }
        if self.listed[word] & bit == 0 {
            self.listed[word] |= bit;
            self.entries.push(entry);
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn clear(&mut self) {
        self.entries.drain(..).for_each(|entry| self.listed[entry.handle as usize / 64] = 0);
    }
}

/// The GPU's state for one stream of batches, which run in order.
#[derive(Debug)]
pub struct HardwareContext {
    file: Arc<File>,
    id: u32,
}

impl HardwareContext {
    pub fn new(vm: &Vm, priority: Priority) -> Result<Self> {
        let setting = |param, value, next_extension| drm_i915_gem_context_create_ext_setparam {
            base: i915_user_extension { next_extension, name: I915_CONTEXT_CREATE_EXT_SETPARAM, ..Default::default() },
            param: drm_i915_gem_context_param { param, value, ..Default::default() },
        };
        // After a reset a recoverable context would carry on with default state, and our batches rely on theirs.
        let unrecoverable = setting(I915_CONTEXT_PARAM_RECOVERABLE, 0, 0);
        let space = setting(I915_CONTEXT_PARAM_VM, vm.id.into(), (&raw const unrecoverable).expose_provenance() as u64);
        let request = drm_i915_gem_context_create_ext {
            ctx_id: 0,
            flags: I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS,
            extensions: (&raw const space).expose_provenance() as u64,
        };
        // SAFETY: the kernel reads the chain of two extensions above.
        let id = unsafe { vm.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT, request) }?.ctx_id;
        let context = Self { file: vm.file.clone(), id };
        // A runaway kernel then stops with its process. The kernel refuses this if it cannot reset one engine alone.
        context.suggest(I915_CONTEXT_PARAM_PERSISTENCE, 0);
        match priority {
            Priority::Low => context.suggest(I915_CONTEXT_PARAM_PRIORITY, I915_CONTEXT_MIN_USER_PRIORITY),
            Priority::Medium => {}
            // The kernel refuses this without `CAP_SYS_NICE`.
            Priority::High => context.suggest(I915_CONTEXT_PARAM_PRIORITY, I915_CONTEXT_MAX_USER_PRIORITY),
        }
        Ok(context)
    }

    /// Sets a parameter that the context can do without.
    fn suggest(&self, param: u64, value: i64) {
        let request = drm_i915_gem_context_param { ctx_id: self.id, size: 0, param, value: value as u64 };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM, request) };
    }

    /// Queues the `commands` of the first of `objects`, to run after `waits` and then signal `done`.
    pub fn submit<'a>(
        &self,
        objects: &mut ObjectList,
        commands: Range<u32>,
        waits: impl Iterator<Item = &'a Syncobj>,
        done: &Syncobj,
    ) -> Result<()> {
        let mut fences = SmallVec::<[_; 4]>::new();
        fences.extend(waits.map(|wait| wait.fence(I915_EXEC_FENCE_WAIT)));
        fences.push(done.fence(I915_EXEC_FENCE_SIGNAL));
        let request = drm_i915_gem_execbuffer2 {
            buffers_ptr: objects.entries.as_mut_ptr().expose_provenance() as u64,
            buffer_count: objects.entries.len() as u32,
            batch_start_offset: commands.start,
            batch_len: commands.end - commands.start,
            cliprects_ptr: fences.as_ptr().expose_provenance() as u64,
            num_cliprects: fences.len() as u32,
            flags: I915_EXEC_RENDER | I915_EXEC_NO_RELOC | I915_EXEC_BATCH_FIRST | I915_EXEC_FENCE_ARRAY,
            rsvd1: self.id.into(),
            ..Default::default()
        };
        // SAFETY: both arrays have the stated lengths, and the objects have no relocations.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_EXECBUFFER2, request) }.map(drop)
    }
}

impl Drop for HardwareContext {
    fn drop(&mut self) {
        let request = drm_i915_gem_context_destroy { ctx_id: self.id, pad: 0 };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_DESTROY, request) };
    }
}
