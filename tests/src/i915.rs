//! A bare i915 client, for tests of the software GPU itself.

use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;

use niobe_commands::{BatchBufferEnd, Command, Layout, canonical};
use niobe_i915_sys::*;

use crate::Pointer;

/// The size of a page.
pub const PAGE: u64 = 4096;

/// A descriptor of a render node. It is never closed unless the test does so.
#[derive(Clone, Copy, Debug)]
pub struct Node(pub c_int);

/// A GEM object with a CPU mapping and a GPU address.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Its handle.
    pub handle: u32,
    /// Where batches pin it.
    pub address: u64,
    /// Its mapping.
    pub memory: Pointer,
}

impl Buffer {
    /// Its entry in an execbuffer's list.
    pub fn entry(&self, flags: u64) -> drm_i915_gem_exec_object2 {
        pinned(self.handle, self.address, flags)
    }
}

/// An entry of an execbuffer's list.
pub fn pinned(handle: u32, address: u64, flags: u64) -> drm_i915_gem_exec_object2 {
    let flags = flags | EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS;
    drm_i915_gem_exec_object2 {
        handle,
        offset: canonical(address),
        flags,
        ..Default::default()
    }
}

impl Node {
    /// Opens the first render node.
    pub fn open() -> Self {
        Self::of_gpu(0)
    }

    /// Opens the render node of the GPU with this index.
    pub fn of_gpu(index: u32) -> Self {
        let path = format!("/dev/dri/renderD{}", 128 + index);
        Self(
            File::options()
                .read(true)
                .write(true)
                .open(path)
                .expect("a GPU")
                .into_raw_fd(),
        )
    }

    /// Makes an ioctl once, and gives its argument back, or the error number.
    pub fn ioctl<T>(self, request: Request<T>, mut argument: T) -> Result<T, c_int> {
        // SAFETY: the request takes a `T`. The test vouches for the pointers in it.
        match unsafe { libc::ioctl(self.0, request.code, &raw mut argument) } {
            0 => Ok(argument),
            _ => Err(io::Error::last_os_error().raw_os_error().expect("an error number")),
        }
    }

    /// Makes an object.
    pub fn create(self, size: u64) -> u32 {
        let argument = drm_i915_gem_create {
            size,
            ..Default::default()
        };
        self.ioctl(DRM_IOCTL_I915_GEM_CREATE, argument)
            .expect("an object")
            .handle
    }

    /// Makes an object that may lie in these classes of memory.
    pub fn create_in(self, classes: &[u16], size: u64, flags: u32) -> Result<u32, c_int> {
        let region = |&memory_class| drm_i915_gem_memory_class_instance {
            memory_class,
            memory_instance: 0,
        };
        let regions = Vec::from_iter(classes.iter().map(region));
        let (num_regions, regions) = (regions.len() as u32, regions.as_ptr() as u64);
        let list = drm_i915_gem_create_ext_memory_regions {
            num_regions,
            regions,
            ..Default::default()
        };
        let argument = drm_i915_gem_create_ext {
            size,
            handle: 0,
            flags,
            extensions: &raw const list as u64,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_CREATE_EXT, argument)
            .map(|made| made.handle)
    }

    /// Makes an object with an entry of the page attribute table.
    pub fn create_with_pat(self, pat_index: u32, size: u64) -> Result<u32, c_int> {
        let base = i915_user_extension {
            name: I915_GEM_CREATE_EXT_SET_PAT,
            ..Default::default()
        };
        let pat = drm_i915_gem_create_ext_set_pat {
            base,
            pat_index,
            rsvd: 0,
        };
        let argument = drm_i915_gem_create_ext {
            size,
            handle: 0,
            flags: 0,
            extensions: &raw const pat as u64,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_CREATE_EXT, argument)
            .map(|made| made.handle)
    }

    /// Makes an object of host memory.
    pub fn userptr(self, memory: Pointer, size: u64, flags: u32) -> Result<u32, c_int> {
        let argument = drm_i915_gem_userptr {
            user_ptr: memory.0 as u64,
            user_size: size,
            flags,
            handle: 0,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_USERPTR, argument).map(|made| made.handle)
    }

    /// Makes an object and gives it a write-back mapping.
    pub fn buffer(self, address: u64, size: u64) -> Buffer {
        self.map(self.create(size), address, size)
    }

    /// Maps an object: write-back, or on a card in the one way that it has.
    pub fn map(self, handle: u32, address: u64, size: u64) -> Buffer {
        let ask = |flags| {
            self.ioctl(
                DRM_IOCTL_I915_GEM_MMAP_OFFSET,
                drm_i915_gem_mmap_offset {
                    handle,
                    flags,
                    ..Default::default()
                },
            )
        };
        let offset = ask(I915_MMAP_OFFSET_WB).or_else(|_| ask(I915_MMAP_OFFSET_FIXED));
        let offset = offset.expect("an offset").offset.cast_signed();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping touches no existing memory.
        let memory = unsafe { libc::mmap(null_mut(), size as usize, access, libc::MAP_SHARED, self.0, offset) };
        assert_ne!(memory, libc::MAP_FAILED);
        Buffer {
            handle,
            address,
            memory: Pointer(memory),
        }
    }

    /// Makes a batch of these commands and an end.
    pub fn batch(self, address: u64, commands: &[Command]) -> Buffer {
        let batch = self.buffer(address, PAGE);
        let end = BatchBufferEnd::new();
        batch.memory.store(
            &commands
                .iter()
                .flat_map(Command::dwords)
                .chain(end.dwords())
                .copied()
                .collect::<Vec<_>>(),
        );
        batch
    }

    /// Makes a context.
    pub fn context(self) -> Result<u32, c_int> {
        self.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT, Default::default())
            .map(|made| made.ctx_id)
    }

    /// Makes a context whose batches run on an engine of this class.
    pub fn context_on(self, engine_class: u16) -> u32 {
        // No extensions, then instance 0 of the class.
        let map = [0, 0, u32::from(engine_class)];
        let (ctx_id, size) = (self.context().expect("a context"), size_of_val(&map) as u32);
        let param = drm_i915_gem_context_param {
            ctx_id,
            size,
            param: I915_CONTEXT_PARAM_ENGINES,
            value: map.as_ptr() as u64,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM, param)
            .expect("an engine");
        ctx_id
    }

    /// Sets a parameter of a context.
    pub fn set(self, ctx_id: u32, param: u64, value: u64) -> Result<(), c_int> {
        let argument = drm_i915_gem_context_param {
            ctx_id,
            size: 0,
            param,
            value,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM, argument).map(drop)
    }

    /// Submits the batch that is the last of `objects`.
    pub fn submit(
        self,
        context: u32,
        objects: &[drm_i915_gem_exec_object2],
        fences: &[drm_i915_gem_exec_fence],
    ) -> Result<(), c_int> {
        let call = drm_i915_gem_execbuffer2 {
            buffers_ptr: objects.as_ptr() as u64,
            buffer_count: objects.len() as u32,
            cliprects_ptr: fences.as_ptr() as u64,
            num_cliprects: fences.len() as u32,
            flags: I915_EXEC_FENCE_ARRAY,
            rsvd1: context.into(),
            ..Default::default()
        };
        self.ioctl(DRM_IOCTL_I915_GEM_EXECBUFFER2, call).map(drop)
    }

    /// Waits until an object is idle; a negative timeout never passes.
    pub fn wait(self, buffer: &Buffer, timeout_ns: i64) -> Result<(), c_int> {
        let argument = drm_i915_gem_wait {
            bo_handle: buffer.handle,
            flags: 0,
            timeout_ns,
        };
        self.ioctl(DRM_IOCTL_I915_GEM_WAIT, argument).map(drop)
    }
}
