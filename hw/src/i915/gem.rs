//! Memory objects.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;

use niobe_commands::tiling::Tiling;
use niobe_i915_sys::*;

use super::{Features, File};
use crate::memory::Mapping;
use crate::{Result, Span};

/// Pages that the GPU can be given.
#[derive(Debug)]
pub struct Object {
    file: Arc<File>,
    handle: u32,
    /// Whether other drivers use it too.
    pub(super) is_shared: bool,
}

impl Object {
    /// New pages, with a mapping that is coherent with the GPU. `size` is a multiple of the page size.
    pub fn create(file: &Arc<File>, features: Features, size: usize) -> Result<(Self, Mapping)> {
        let request = drm_i915_gem_create { size: size as u64, ..Default::default() };
        // SAFETY: the argument holds no address.
        let handle = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_CREATE, request) }?.handle;
        let object = Self { file: file.clone(), handle, is_shared: false };
        if !features.llc {
            // Makes the GPU snoop the CPU's caches, which it does not share.
            let request = drm_i915_gem_caching { handle, caching: I915_CACHING_CACHED };
            // SAFETY: the argument holds no address.
            unsafe { file.ioctl(DRM_IOCTL_I915_GEM_SET_CACHING, request) }?;
        }
        let mapping = object.map(features, size)?;
        Ok((object, mapping))
    }

    /// The process's own whole pages. Fails unless they are all there and writable.
    pub fn from_host(file: &Arc<File>, pages: Span<'_>) -> Result<Self> {
        let request = drm_i915_gem_userptr {
            user_ptr: pages.address() as u64,
            user_size: pages.len() as u64,
            ..Default::default()
        };
        // SAFETY: the kernel only notes the range, and checks it whenever it pins the pages.
        let handle = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_USERPTR, request) }?.handle;
        let object = Self { file: file.clone(), handle, is_shared: false };
        // A trial pin. Without it a bad range would only show when it fails a whole batch.
        let request = drm_i915_gem_set_domain { handle, read_domains: I915_GEM_DOMAIN_CPU, write_domain: 0 };
        // SAFETY: the argument holds no address.
        unsafe { file.ioctl(DRM_IOCTL_I915_GEM_SET_DOMAIN, request) }?;
        Ok(object)
    }

    /// The handle of a dma-buf in `file`. It is a new one only if the file has none for that memory yet.
    pub fn handle_for(file: &File, dma_buf: BorrowedFd<'_>) -> Result<u32> {
        let request = drm_prime_handle { fd: dma_buf.as_raw_fd(), ..Default::default() };
        // SAFETY: the argument holds no address.
        Ok(unsafe { file.ioctl(DRM_IOCTL_PRIME_FD_TO_HANDLE, request) }?.handle)
    }

    /// Takes over a new handle from [`Object::handle_for`].
    pub fn imported(file: &Arc<File>, handle: u32) -> Self {
        Self { file: file.clone(), handle, is_shared: true }
    }

    /// The tiling that its maker has told the kernel of.
    pub fn recorded_tiling(&self) -> Result<Tiling> {
        let request = drm_i915_gem_get_tiling { handle: self.handle, ..Default::default() };
        // SAFETY: the argument holds no address.
        Ok(match unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_GET_TILING, request) }?.tiling_mode {
            I915_TILING_X => Tiling::X,
            I915_TILING_Y => Tiling::Y,
            _ => Tiling::Linear,
        })
    }

    pub(super) fn handle(&self) -> u32 {
        self.handle
    }

    /// A write-back mapping.
    pub(super) fn map(&self, features: Features, size: usize) -> Result<Mapping> {
        if features.mmap_offset { self.map_by_offset(size) } else { self.map_in_kernel(size) }
    }

    fn map_by_offset(&self, size: usize) -> Result<Mapping> {
        let request =
            drm_i915_gem_mmap_offset { handle: self.handle, flags: I915_MMAP_OFFSET_WB, ..Default::default() };
        // SAFETY: the argument holds no address.
        let offset = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MMAP_OFFSET, request) }?.offset;
        Mapping::shared(self.file.as_fd(), offset, size)
    }

    fn map_in_kernel(&self, size: usize) -> Result<Mapping> {
        let request = drm_i915_gem_mmap { handle: self.handle, size: size as u64, ..Default::default() };
        // SAFETY: the argument holds no address, and comes back with a new mapping of `size` bytes that is ours.
        unsafe {
            self.file.ioctl(DRM_IOCTL_I915_GEM_MMAP, request).map(|map| Mapping::adopt(map.addr_ptr as usize, size))
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the argument holds no address.
        _ = unsafe { self.file.ioctl(DRM_IOCTL_GEM_CLOSE, drm_gem_close { handle: self.handle, pad: 0 }) };
    }
}
