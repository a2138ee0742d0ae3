//! The i915 kernel driver. Objects are bound by softpinning them in each execbuffer.

mod query;

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use niobe_commands::tiling::Tiling;
use niobe_commands::{canonical, register};
use niobe_host::monotonic_ns;
use niobe_i915_sys::*;
pub use query::probe;
use smallvec::SmallVec;

use super::ioctl::File;
use super::{Engine, KernelDriver, Priority, Region, Submission};
use crate::Result;
use crate::cpu::{Mapping, Span};

#[derive(Debug)]
struct I915 {
    file: File,
    features: Features,
}

/// How memory is made and mapped with this i915 and GPU.
#[derive(Clone, Copy, Debug)]
struct Features {
    /// Whether new objects are coherent with the CPU's caches.
    coherent: bool,
    /// Whether there is `GEM_MMAP_OFFSET`, which came with Linux 5.6.
    mmap_offset: bool,
    /// The instance of a discrete GPU's memory region.
    vram_instance: Option<u16>,
}

/// `i915_context_param_engines` with one entry.
#[repr(C, packed)]
struct EngineMap {
    extensions: u64,
    engine: i915_engine_class_instance,
}

fn address_of<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).expose_provenance() as u64
}

/// One link of the chain of parameters that a context is created with.
fn context_parameter(param: u64, size: usize, value: u64, next: u64) -> drm_i915_gem_context_create_ext_setparam {
    let mut link = drm_i915_gem_context_create_ext_setparam::default();
    (link.base.name, link.base.next_extension) = (I915_CONTEXT_CREATE_EXT_SETPARAM, next);
    (link.param.param, link.param.size, link.param.value) = (param, size as u32, value);
    link
}

impl I915 {
    fn allocate_in_system(&self, size: u64) -> Result<u32> {
        let request = drm_i915_gem_create {
            size,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        let handle = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CREATE, request) }?.handle;
        if !self.features.coherent {
            // Makes the GPU snoop the CPU's caches, which it does not share.
            let request = drm_i915_gem_caching {
                handle,
                caching: I915_CACHING_CACHED,
            };
            // SAFETY: the argument holds no address.
            if let Err(error) = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_SET_CACHING, request) } {
                self.close(handle);
                return Err(error);
            }
        }
        Ok(handle)
    }

    /// System memory is the second placement, so that a full VRAM fails no execbuffer.
    fn allocate_in_vram(&self, instance: u16, size: u64, flags: u32) -> Result<u32> {
        let place = |memory_class, memory_instance| drm_i915_gem_memory_class_instance {
            memory_class,
            memory_instance,
        };
        let places = [
            place(I915_MEMORY_CLASS_DEVICE, instance),
            place(I915_MEMORY_CLASS_SYSTEM, 0),
        ];
        let mut regions = drm_i915_gem_create_ext_memory_regions::default();
        regions.base.name = I915_GEM_CREATE_EXT_MEMORY_REGIONS;
        (regions.num_regions, regions.regions) = (places.len() as u32, address_of(&places));
        let request = drm_i915_gem_create_ext {
            size,
            flags,
            extensions: address_of(&regions),
            ..Default::default()
        };
        // SAFETY: i915 reads the one extension and its two regions.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CREATE_EXT, request) }?.handle)
    }

    /// Sets a parameter that a context can do without.
    fn try_set_parameter(&self, ctx_id: u32, param: u64, value: i64) {
        let request = drm_i915_gem_context_param {
            ctx_id,
            size: 0,
            param,
            value: value as u64,
        };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM, request) };
    }
}

impl KernelDriver for I915 {
    fn reopen(&self) -> Result<Box<dyn KernelDriver>> {
        Ok(Box::new(Self {
            file: File::open(&self.file.path)?,
            features: self.features,
        }))
    }

    fn timestamp(&self) -> Result<u64> {
        let offset = u64::from(register::TIMESTAMP) | I915_REG_READ_8B_WA;
        let request = drm_i915_reg_read { offset, val: 0 };
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_I915_REG_READ, request) }?.val)
    }

    fn create_vm(&self) -> Result<u32> {
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_VM_CREATE, Default::default()) }?.vm_id)
    }

    fn destroy_vm(&self, vm_id: u32) {
        let request = drm_i915_gem_vm_control {
            vm_id,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_VM_DESTROY, request) };
    }

    fn allocate(&self, _vm: u32, region: Region, size: usize) -> Result<u32> {
        match (region, self.features.vram_instance) {
            (Region::DeviceLocal, Some(vram)) => self.allocate_in_vram(vram, size as u64, 0),
            (Region::BarVisible, Some(vram)) => {
                self.allocate_in_vram(vram, size as u64, I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS)
            }
            _ => self.allocate_in_system(size as u64),
        }
    }

    fn create_userptr(&self, pages: Span<'_>) -> Result<u32> {
        let request = drm_i915_gem_userptr {
            user_ptr: pages.address() as u64,
            user_size: pages.len() as u64,
            ..Default::default()
        };
        // SAFETY: i915 only notes the range, and checks it whenever it pins the pages.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_USERPTR, request) }?.handle)
    }

    fn pin_userptr(&self, handle: u32) -> Result<()> {
        let request = drm_i915_gem_set_domain {
            handle,
            read_domains: I915_GEM_DOMAIN_CPU,
            write_domain: 0,
        };
        // SAFETY: the argument holds no address.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_SET_DOMAIN, request) }.map(drop)
    }

    fn map(&self, handle: u32, size: usize) -> Result<Mapping> {
        let flags = if self.features.vram_instance.is_some() {
            I915_MMAP_OFFSET_FIXED
        } else if self.features.mmap_offset {
            I915_MMAP_OFFSET_WB
        } else {
            let request = drm_i915_gem_mmap {
                handle,
                size: size as u64,
                ..Default::default()
            };
            // SAFETY: the argument holds no address.
            let address = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MMAP, request) }?.addr_ptr;
            // SAFETY: i915 has just mapped `size` bytes there for us.
            return Ok(unsafe { Mapping::adopt(address as usize, size) });
        };
        let request = drm_i915_gem_mmap_offset {
            handle,
            flags,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        let offset = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MMAP_OFFSET, request) }?.offset;
        Mapping::shared(self.file.as_fd(), offset, size)
    }

    fn set_purgeable(&self, handle: u32, is_purgeable: bool) -> bool {
        let madv = if is_purgeable {
            I915_MADV_DONTNEED
        } else {
            I915_MADV_WILLNEED
        };
        let request = drm_i915_gem_madvise {
            handle,
            madv,
            retained: 0,
        };
        // SAFETY: the argument holds no address.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MADVISE, request) }.is_ok_and(|reply| reply.retained != 0)
    }

    fn import(&self, dma_buf: BorrowedFd<'_>) -> Result<u32> {
        let request = drm_prime_handle {
            fd: dma_buf.as_raw_fd(),
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_PRIME_FD_TO_HANDLE, request) }?.handle)
    }

    fn export(&self, handle: u32) -> Result<OwnedFd> {
        let flags = (libc::O_CLOEXEC | libc::O_RDWR) as u32;
        let request = drm_prime_handle { handle, flags, fd: -1 };
        // SAFETY: the argument holds no address, and comes back with a new descriptor that is ours.
        niobe_host::above_standard_streams(|| unsafe {
            Ok(OwnedFd::from_raw_fd(
                self.file.ioctl(DRM_IOCTL_PRIME_HANDLE_TO_FD, request)?.fd,
            ))
        })
    }

    fn tiling(&self, handle: u32) -> Result<Tiling> {
        let request = drm_i915_gem_get_tiling {
            handle,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        match unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_GET_TILING, request) }.map(|reply| reply.tiling_mode) {
            Ok(I915_TILING_X) => Ok(Tiling::X),
            Ok(I915_TILING_Y) => Ok(Tiling::Y),
            // From Xe-HPG on, i915 keeps no such record.
            Err(error) if error.errno() != Some(libc::EOPNOTSUPP) => Err(error),
            _ => Ok(Tiling::Linear),
        }
    }

    fn close(&self, handle: u32) {
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_GEM_CLOSE, drm_gem_close { handle, pad: 0 }) };
    }

    fn create_queue(&self, vm: u32, engine: Engine, priority: Priority) -> Result<u32> {
        // The compute engine has no legacy ring number, so it is entry 0 of an engine map.
        let map = EngineMap {
            extensions: 0,
            engine: i915_engine_class_instance {
                engine_class: I915_ENGINE_CLASS_COMPUTE,
                engine_instance: 0,
            },
        };
        let engines = context_parameter(I915_CONTEXT_PARAM_ENGINES, size_of_val(&map), address_of(&map), 0);
        let rest = if engine == Engine::Compute {
            address_of(&engines)
        } else {
            0
        };
        // After a reset a recoverable context would carry on with default state, and our batches rely on theirs.
        let unrecoverable = context_parameter(I915_CONTEXT_PARAM_RECOVERABLE, 0, 0, rest);
        let first = context_parameter(I915_CONTEXT_PARAM_VM, 0, vm.into(), address_of(&unrecoverable));
        let request = drm_i915_gem_context_create_ext {
            ctx_id: 0,
            flags: I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS,
            extensions: address_of(&first),
        };
        // SAFETY: i915 reads the chain of extensions above, and the map.
        let id = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT, request) }?.ctx_id;
        // A runaway kernel then stops with its process. i915 refuses this if it cannot reset one engine alone.
        self.try_set_parameter(id, I915_CONTEXT_PARAM_PERSISTENCE, 0);
        match priority {
            Priority::Low => self.try_set_parameter(id, I915_CONTEXT_PARAM_PRIORITY, I915_CONTEXT_MIN_USER_PRIORITY),
            Priority::Medium => {}
            // i915 refuses this without `CAP_SYS_NICE`.
            Priority::High => self.try_set_parameter(id, I915_CONTEXT_PARAM_PRIORITY, I915_CONTEXT_MAX_USER_PRIORITY),
        }
        Ok(id)
    }

    fn destroy_queue(&self, ctx_id: u32) {
        let request = drm_i915_gem_context_destroy { ctx_id, pad: 0 };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_DESTROY, request) };
    }

    fn submit(&self, batch: &Submission<'_>) -> Result<()> {
        let mut objects = SmallVec::<[_; 16]>::with_capacity(batch.bindings.len());
        for binding in batch.bindings {
            // i915 refuses a batch buffer that is marked as written.
            let write = if objects.is_empty() { 0 } else { EXEC_OBJECT_WRITE };
            // Implicit synchronisation works on whole objects, so it would serialise streams that only share a slab.
            let unordered = if binding.is_shared { 0 } else { EXEC_OBJECT_ASYNC };
            objects.push(drm_i915_gem_exec_object2 {
                handle: binding.handle,
                offset: canonical(binding.address),
                flags: EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS | unordered | write,
                ..Default::default()
            });
        }
        let fence = |handle, flags| drm_i915_gem_exec_fence { handle, flags };
        let mut fences = SmallVec::<[_; 4]>::new();
        fences.extend(batch.waits.iter().map(|&wait| fence(wait, I915_EXEC_FENCE_WAIT)));
        fences.push(fence(batch.signal, I915_EXEC_FENCE_SIGNAL));
        let ring = match batch.engine {
            Engine::Render => I915_EXEC_RENDER,
            Engine::Copy => I915_EXEC_BLT,
            Engine::Compute => 0,
        };
        let request = drm_i915_gem_execbuffer2 {
            buffers_ptr: objects.as_mut_ptr().expose_provenance() as u64,
            buffer_count: objects.len() as u32,
            batch_start_offset: batch.commands.start,
            batch_len: batch.commands.end - batch.commands.start,
            cliprects_ptr: address_of(&fences[..]),
            num_cliprects: fences.len() as u32,
            flags: ring | I915_EXEC_NO_RELOC | I915_EXEC_BATCH_FIRST | I915_EXEC_FENCE_ARRAY,
            rsvd1: batch.queue.into(),
            ..Default::default()
        };
        // SAFETY: both arrays have the stated lengths, and the objects have no relocations.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_EXECBUFFER2, request) }.map(drop)
    }

    fn create_syncobj(&self) -> Result<u32> {
        // SAFETY: the argument holds no address.
        Ok(unsafe { self.file.ioctl(DRM_IOCTL_SYNCOBJ_CREATE, Default::default()) }?.handle)
    }

    fn destroy_syncobj(&self, handle: u32) {
        let request = drm_syncobj_destroy { handle, pad: 0 };
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_SYNCOBJ_DESTROY, request) };
    }

    fn wait(&self, syncobj: u32, timeout: Duration) -> Result<bool> {
        let deadline = if timeout.is_zero() {
            0
        } else {
            monotonic_ns() + timeout.as_nanos() as u64
        };
        let request = drm_syncobj_wait {
            handles: address_of(&syncobj),
            count_handles: 1,
            timeout_nsec: deadline as i64,
            ..Default::default()
        };
        // SAFETY: DRM reads one handle.
        match unsafe { self.file.ioctl(DRM_IOCTL_SYNCOBJ_WAIT, request) } {
            Err(error) if error.errno() == Some(libc::ETIME) => Ok(false),
            result => result.map(|_| true),
        }
    }
}
