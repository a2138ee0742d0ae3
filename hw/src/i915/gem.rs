//! Memory objects.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use niobe_commands::tiling::Tiling;
use niobe_i915_sys::*;

use super::{Features, File, Region};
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
    /// New pages of system memory, with a mapping that is coherent with the GPU. `size` is a multiple of the page size.
    pub fn create(file: &Arc<File>, features: Features, size: usize) -> Result<(Self, Mapping)> {
        let request = drm_i915_gem_create {
            size: size as u64,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        let handle = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_CREATE, request) }?.handle;
        let object = Self {
            file: file.clone(),
            handle,
            is_shared: false,
        };
        if !features.coherent {
            // Makes the GPU snoop the CPU's caches, which it does not share.
            let request = drm_i915_gem_caching {
                handle,
                caching: I915_CACHING_CACHED,
            };
            // SAFETY: the argument holds no address.
            unsafe { file.ioctl(DRM_IOCTL_I915_GEM_SET_CACHING, request) }?;
        }
        let mapping = object.map(features, size)?;
        Ok((object, mapping))
    }

    /// New pages in `region`, of a size in whole device pages, and `visible` through the BAR if the CPU is to map them.
    /// The kernel may put them in system memory when it can make no room there, so that no batch fails for that.
    pub fn create_on_card(file: &Arc<File>, region: Region, size: usize, visible: bool) -> Result<Self> {
        let places = [
            (I915_MEMORY_CLASS_DEVICE, region.instance),
            (I915_MEMORY_CLASS_SYSTEM, 0),
        ]
        .map(|(memory_class, memory_instance)| drm_i915_gem_memory_class_instance {
            memory_class,
            memory_instance,
        });
        let placement = drm_i915_gem_create_ext_memory_regions {
            base: i915_user_extension {
                name: I915_GEM_CREATE_EXT_MEMORY_REGIONS,
                ..Default::default()
            },
            num_regions: places.len() as u32,
            regions: places.as_ptr().expose_provenance() as u64,
            ..Default::default()
        };
        let request = drm_i915_gem_create_ext {
            size: size as u64,
            flags: if visible {
                I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS
            } else {
                0
            },
            extensions: (&raw const placement).expose_provenance() as u64,
            ..Default::default()
        };
        // SAFETY: the kernel reads the one extension and its two regions.
        let handle = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_CREATE_EXT, request) }?.handle;
        Ok(Self {
            file: file.clone(),
            handle,
            is_shared: false,
        })
    }

    /// The process's own whole pages. The kernel looks at them only when it first pins them.
    pub fn from_host(file: &Arc<File>, pages: Span<'_>) -> Result<Self> {
        let request = drm_i915_gem_userptr {
            user_ptr: pages.address() as u64,
            user_size: pages.len() as u64,
            ..Default::default()
        };
        // SAFETY: the kernel only notes the range, and checks it whenever it pins the pages.
        let handle = unsafe { file.ioctl(DRM_IOCTL_I915_GEM_USERPTR, request) }?.handle;
        Ok(Self {
            file: file.clone(),
            handle,
            is_shared: false,
        })
    }

    /// Pins the process's pages, and so fails unless they are all there and writable. A card has no such call.
    pub fn pin(&self) -> Result<()> {
        let request = drm_i915_gem_set_domain {
            handle: self.handle,
            read_domains: I915_GEM_DOMAIN_CPU,
            write_domain: 0,
        };
        // SAFETY: the argument holds no address.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_SET_DOMAIN, request) }.map(drop)
    }

    /// Says whether its pages are needed, or may be taken away for good. Returns whether it still has them.
    pub fn advise(&self, is_needed: bool) -> bool {
        let madv = if is_needed {
            I915_MADV_WILLNEED
        } else {
            I915_MADV_DONTNEED
        };
        let request = drm_i915_gem_madvise {
            handle: self.handle,
            madv,
            retained: 0,
        };
        // SAFETY: the argument holds no address.
        unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MADVISE, request) }.is_ok_and(|reply| reply.retained != 0)
    }

    /// The handle of a dma-buf in `file`. It is a new one only if the file has none for that memory yet.
    pub fn handle_for(file: &File, dma_buf: BorrowedFd<'_>) -> Result<u32> {
        let request = drm_prime_handle {
            fd: dma_buf.as_raw_fd(),
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        Ok(unsafe { file.ioctl(DRM_IOCTL_PRIME_FD_TO_HANDLE, request) }?.handle)
    }

    /// Takes over a new handle from [`Object::handle_for`].
    pub fn imported(file: &Arc<File>, handle: u32) -> Self {
        Self {
            file: file.clone(),
            handle,
            is_shared: true,
        }
    }

    /// Another GPU's object, from [`Object::export`]. Only this driver uses the two, and it orders their batches.
    pub fn borrowed(file: &Arc<File>, dma_buf: BorrowedFd<'_>) -> Result<Self> {
        Ok(Self {
            file: file.clone(),
            handle: Self::handle_for(file, dma_buf)?,
            is_shared: false,
        })
    }

    /// A dma-buf of it.
    pub fn export(&self) -> Result<OwnedFd> {
        let flags = (libc::O_CLOEXEC | libc::O_RDWR) as u32;
        let request = drm_prime_handle {
            handle: self.handle,
            flags,
            fd: -1,
        };
        // SAFETY: the argument holds no address, and comes back with a new descriptor that is ours.
        unsafe {
            self.file
                .ioctl(DRM_IOCTL_PRIME_HANDLE_TO_FD, request)
                .map(|prime| OwnedFd::from_raw_fd(prime.fd))
        }
    }

    /// The tiling that its maker has told the kernel of.
    pub fn recorded_tiling(&self) -> Result<Tiling> {
        let request = drm_i915_gem_get_tiling {
            handle: self.handle,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        match unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_GET_TILING, request) }.map(|reply| reply.tiling_mode) {
            Ok(I915_TILING_X) => Ok(Tiling::X),
            Ok(I915_TILING_Y) => Ok(Tiling::Y),
            // From Xe-HPG on, the kernel keeps no such record.
            Err(error) if error.errno() != Some(libc::EOPNOTSUPP) => Err(error),
            _ => Ok(Tiling::Linear),
        }
    }

    pub(super) fn handle(&self) -> u32 {
        self.handle
    }

    /// A write-back mapping of system memory, or a write-combining one of a card's.
    pub fn map(&self, features: Features, size: usize) -> Result<Mapping> {
        match features {
            Features {
                device_memory: Some(_), ..
            } => self.map_by_offset(I915_MMAP_OFFSET_FIXED, size),
            Features { mmap_offset: true, .. } => self.map_by_offset(I915_MMAP_OFFSET_WB, size),
            _ => self.map_in_kernel(size),
        }
    }

    fn map_by_offset(&self, flags: u64, size: usize) -> Result<Mapping> {
        let request = drm_i915_gem_mmap_offset {
            handle: self.handle,
            flags,
            ..Default::default()
        };
        // SAFETY: the argument holds no address.
        let offset = unsafe { self.file.ioctl(DRM_IOCTL_I915_GEM_MMAP_OFFSET, request) }?.offset;
        Mapping::shared(self.file.as_fd(), offset, size)
    }

    fn map_in_kernel(&self, size: usize) -> Result<Mapping> {
        let request = drm_i915_gem_mmap {
            handle: self.handle,
            size: size as u64,
            ..Default::default()
        };
        // SAFETY: the argument holds no address, and comes back with a new mapping of `size` bytes that is ours.
        unsafe {
            self.file
                .ioctl(DRM_IOCTL_I915_GEM_MMAP, request)
                .map(|map| Mapping::adopt(map.addr_ptr as usize, size))
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the argument holds no address.
        _ = unsafe {
            self.file.ioctl(
                DRM_IOCTL_GEM_CLOSE,
                drm_gem_close {
                    handle: self.handle,
                    pad: 0,
                },
            )
        };
    }
}
