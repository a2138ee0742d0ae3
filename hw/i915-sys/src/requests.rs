//! Request numbers, each tied to the type of its argument.

use std::marker::PhantomData;

use crate::*;

const DRM_IOCTL_BASE: u32 = b'd' as u32;
/// Where the numbers of a particular DRM driver start.
const I915: u32 = 0x40;

/// An ioctl whose argument is a `T`.
#[derive(Debug)]
pub struct Request<T> {
    /// What to pass to `ioctl`.
    pub code: libc::Ioctl,
    /// Its name in the kernel's header.
    pub name: &'static str,
    argument: PhantomData<fn(&mut T)>,
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Request<T> {}

/// The part of a request code by which the kernel picks the handler; `None` if it is not a DRM request.
pub const fn request_number(code: libc::Ioctl) -> Option<u8> {
    if (code >> 8) as u8 == DRM_IOCTL_BASE as u8 {
        Some(code as u8)
    } else {
        None
    }
}

/// The size of the argument that a request code announces.
pub const fn request_size(code: libc::Ioctl) -> usize {
    (code >> 16) as usize & 0x3fff
}

macro_rules! requests {
    ($($name:ident = $direction:ident($number:expr, $argument:ty),)+) => {
        $(pub const $name: Request<$argument> = Request {
            code: libc::$direction::<$argument>(DRM_IOCTL_BASE, $number),
            name: stringify!($name),
            argument: PhantomData,
        };)+

        /// The name and code of every request.
        pub const REQUESTS: &[(&str, libc::Ioctl)] = &[$(($name.name, $name.code),)+];
    };
}

requests! {
    DRM_IOCTL_VERSION = _IOWR(0x00, drm_version),
    DRM_IOCTL_GEM_CLOSE = _IOW(0x09, drm_gem_close),
    DRM_IOCTL_GET_CAP = _IOWR(0x0c, drm_get_cap),
    DRM_IOCTL_PRIME_HANDLE_TO_FD = _IOWR(0x2d, drm_prime_handle),
    DRM_IOCTL_PRIME_FD_TO_HANDLE = _IOWR(0x2e, drm_prime_handle),
    DRM_IOCTL_SYNCOBJ_CREATE = _IOWR(0xbf, drm_syncobj_create),
    DRM_IOCTL_SYNCOBJ_DESTROY = _IOWR(0xc0, drm_syncobj_destroy),
    DRM_IOCTL_SYNCOBJ_WAIT = _IOWR(0xc3, drm_syncobj_wait),
    DRM_IOCTL_SYNCOBJ_RESET = _IOWR(0xc4, drm_syncobj_array),
    DRM_IOCTL_SYNCOBJ_SIGNAL = _IOWR(0xc5, drm_syncobj_array),
    DRM_IOCTL_I915_GETPARAM = _IOWR(I915 + 0x06, drm_i915_getparam),
    DRM_IOCTL_I915_GEM_BUSY = _IOWR(I915 + 0x17, drm_i915_gem_busy),
    DRM_IOCTL_I915_GEM_CREATE = _IOWR(I915 + 0x1b, drm_i915_gem_create),
    DRM_IOCTL_I915_GEM_MMAP = _IOWR(I915 + 0x1e, drm_i915_gem_mmap),
    DRM_IOCTL_I915_GEM_SET_DOMAIN = _IOW(I915 + 0x1f, drm_i915_gem_set_domain),
    DRM_IOCTL_I915_GEM_SET_TILING = _IOWR(I915 + 0x21, drm_i915_gem_set_tiling),
    DRM_IOCTL_I915_GEM_GET_TILING = _IOWR(I915 + 0x22, drm_i915_gem_get_tiling),
    DRM_IOCTL_I915_GEM_GET_APERTURE = _IOR(I915 + 0x23, drm_i915_gem_get_aperture),
    DRM_IOCTL_I915_GEM_MMAP_OFFSET = _IOWR(I915 + 0x24, drm_i915_gem_mmap_offset),
    DRM_IOCTL_I915_GEM_MADVISE = _IOWR(I915 + 0x26, drm_i915_gem_madvise),
    DRM_IOCTL_I915_GEM_EXECBUFFER2 = _IOW(I915 + 0x29, drm_i915_gem_execbuffer2),
    DRM_IOCTL_I915_GEM_WAIT = _IOWR(I915 + 0x2c, drm_i915_gem_wait),
    DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT = _IOWR(I915 + 0x2d, drm_i915_gem_context_create_ext),
    DRM_IOCTL_I915_GEM_CONTEXT_DESTROY = _IOW(I915 + 0x2e, drm_i915_gem_context_destroy),
    DRM_IOCTL_I915_GEM_SET_CACHING = _IOW(I915 + 0x2f, drm_i915_gem_caching),
    DRM_IOCTL_I915_GEM_GET_CACHING = _IOWR(I915 + 0x30, drm_i915_gem_caching),
    DRM_IOCTL_I915_REG_READ = _IOWR(I915 + 0x31, drm_i915_reg_read),
    DRM_IOCTL_I915_GET_RESET_STATS = _IOWR(I915 + 0x32, drm_i915_reset_stats),
    DRM_IOCTL_I915_GEM_USERPTR = _IOWR(I915 + 0x33, drm_i915_gem_userptr),
    DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM = _IOWR(I915 + 0x34, drm_i915_gem_context_param),
    DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM = _IOWR(I915 + 0x35, drm_i915_gem_context_param),
    DRM_IOCTL_I915_QUERY = _IOWR(I915 + 0x39, drm_i915_query),
    DRM_IOCTL_I915_GEM_VM_CREATE = _IOWR(I915 + 0x3a, drm_i915_gem_vm_control),
    DRM_IOCTL_I915_GEM_VM_DESTROY = _IOW(I915 + 0x3b, drm_i915_gem_vm_control),
    DRM_IOCTL_I915_GEM_CREATE_EXT = _IOWR(I915 + 0x3c, drm_i915_gem_create_ext),
}

/// The one request here that is made on a dma-buf, and not on a render node.
pub const DMA_BUF_IOCTL_SYNC: Request<dma_buf_sync> = Request {
    code: libc::_IOW::<dma_buf_sync>(b'b' as u32, 0),
    name: "DMA_BUF_IOCTL_SYNC",
    argument: PhantomData,
};
