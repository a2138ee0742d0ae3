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
        Ok(Self {
            file: Arc::new(file),
            id,
        })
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
        self.entries
            .drain(..)
            .for_each(|entry| self.listed[entry.handle as usize / 64] = 0);
    }
}

/// One of the parts of a GPU that run batches side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Render,
    Compute,
    Copy,
}

/// The GPU's state for one stream of batches, which run in order.
#[derive(Debug)]
pub struct HardwareContext {
    file: Arc<File>,
    id: u32,
    /// The bits of an execbuffer's flags that name its engine.
    ring: u64,
}

/// `i915_context_param_engines` with one entry.
#[repr(C, packed)]
struct EngineMap {
    extensions: u64,
    engine: i915_engine_class_instance,
}

fn address_of<T>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

impl HardwareContext {
    pub fn new(vm: &Vm, engine: Engine, priority: Priority) -> Result<Self> {
        let setting = |param, size, value, next_extension| drm_i915_gem_context_create_ext_setparam {
            base: i915_user_extension {
                next_extension,
                name: I915_CONTEXT_CREATE_EXT_SETPARAM,
                ..Default::default()
            },
            param: drm_i915_gem_context_param {
                param,
                size,
                value,
                ..Default::default()
            },
        };
        // The compute engine has no number among the fixed rings, so it is entry 0 of a map of engines.
        let map = EngineMap {
            extensions: 0,
            engine: i915_engine_class_instance {
                engine_class: I915_ENGINE_CLASS_COMPUTE,
                engine_instance: 0,
            },
        };
        let mapped = setting(
            I915_CONTEXT_PARAM_ENGINES,
            size_of_val(&map) as u32,
            address_of(&map),
            0,
        );
        let (ring, engines) = match engine {
            Engine::Render => (I915_EXEC_RENDER, 0),
            Engine::Copy => (I915_EXEC_BLT, 0),
            Engine::Compute => (0, address_of(&mapped)),
        };
        // After a reset a recoverable context would carry on with default state, and our batches rely on theirs.
        let unrecoverable = setting(I915_CONTEXT_PARAM_RECOVERABLE, 0, 0, engines);
        let space = setting(I915_CONTEXT_PARAM_VM, 0, vm.id.into(), address_of(&unrecoverable));
        let request = drm_i915_gem_context_create_ext {
            ctx_id: 0,
            flags: I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS,
            extensions: address_of(&space),
        };
        // SAFETY: the kernel reads the chain of extensions above, and the map.
        let id = unsafe { vm.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT, request) }?.ctx_id;
        let context = Self {
            file: vm.file.clone(),
            id,
            ring,
        };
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
        let request = drm_i915_gem_context_param {
            ctx_id: self.id,
            size: 0,
            param,
            value: value as u64,
        };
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
            flags: self.ring | I915_EXEC_NO_RELOC | I915_EXEC_BATCH_FIRST | I915_EXEC_FENCE_ARRAY,
            rsvd1: self.id.into(),
            ..Default::default()
        };
        // SAFETY: both arrays have the stated lengths, and the objects have no relocations.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_EXECBUFFER2, request) }.map(drop)
    }
}

impl Drop for HardwareContext {
    fn drop(&mut self) {
        let request = drm_i915_gem_context_destroy {
            ctx_id: self.id,
            pad: 0,
        };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_DESTROY, request) };
    }
}
