//! The objects that the kernel signals when a batch ends.

use std::sync::Arc;
use std::time::Duration;

use niobe_host::monotonic_ns;
use niobe_i915_sys::*;

use super::File;
use crate::Result;

/// i915 ends a batch within this time, one way or another.
pub const REQUEST_LIMIT: Duration = Duration::from_secs(20);

/// Follows the last batch that was submitted with it. It is signalled for a killed batch too.
#[derive(Debug)]
pub struct Syncobj {
    file: Arc<File>,
    handle: u32,
}

impl Syncobj {
    pub fn new(file: &Arc<File>) -> Result<Self> {
        // SAFETY: the argument holds no address.
        let created = unsafe { file.ioctl(DRM_IOCTL_SYNCOBJ_CREATE, drm_syncobj_create::default()) }?;
        Ok(Self {
            file: file.clone(),
            handle: created.handle,
        })
    }

    /// Sleeps for at most `timeout`, and returns whether the batch has ended.
    pub fn wait(&self, timeout: Duration) -> bool {
        let request = drm_syncobj_wait {
            handles: (&raw const self.handle).expose_provenance() as u64,
            count_handles: 1,
            timeout_nsec: if timeout.is_zero() {
                0
            } else {
                (monotonic_ns() + timeout.as_nanos() as u64) as i64
            },
            ..Default::default()
        };
        // SAFETY: the kernel reads one handle.
        unsafe { self.file.ioctl(DRM_IOCTL_SYNCOBJ_WAIT, request) }.is_ok()
    }

    pub(super) fn fence(&self, flags: u32) -> drm_i915_gem_exec_fence {
        drm_i915_gem_exec_fence {
            handle: self.handle,
            flags,
        }
    }
}

impl Drop for Syncobj {
    fn drop(&mut self) {
        // SAFETY: the argument holds no address.
        _ = unsafe {
            self.file.ioctl(
                DRM_IOCTL_SYNCOBJ_DESTROY,
                drm_syncobj_destroy {
                    handle: self.handle,
                    pad: 0,
                },
            )
        };
    }
}
