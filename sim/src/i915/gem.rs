//! The ioctls that configure, close and wait for GEM objects.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use niobe_i915_sys::*;

use super::File;
use super::error::{Refusal, Result, ensure, refuse_if};
use crate::engine;
use crate::memory::{Object, Usage};

/// `GEM_BUSY` has a bit from here on for each class of engine that uses the object. Below, it has the writer's class.
const BUSY_READERS_SHIFT: u32 = 16;

impl File {
    pub(super) fn object(&self, handle: u32) -> Result<Arc<Object>> {
        self.tables().objects.get(handle).cloned()
    }

    pub(super) fn close_object(&self, argument: &mut drm_gem_close) -> Result {
        let object = self.tables().objects.remove(argument.handle);
        object.map(drop).map_err(|refusal| refusal.with_errno(libc::EINVAL))
    }

    pub(super) fn set_domain(&self, argument: &mut drm_i915_gem_set_domain) -> Result {
        refuse_if(self.is_discrete(), libc::ENODEV)?;
        let &mut drm_i915_gem_set_domain {
            handle,
            read_domains: read,
            write_domain: write,
        } = argument;
        let cpu_domains = I915_GEM_DOMAIN_CPU | I915_GEM_DOMAIN_GTT | I915_GEM_DOMAIN_WC;
        ensure!(
            read & !cpu_domains == 0 && (write == 0 || write == read),
            "domains {read:#x} and {write:#x}"
        );
        if read == 0 {
            return Ok(());
        }
        let object = self.object(handle)?;
        engine::wait_for(
            &object.conflicts(if write == 0 { Usage::Read } else { Usage::Write }),
            None,
        );
        if object.is_userptr() {
            object.pin().map(drop).map_err(Refusal::expected)
        } else {
            Ok(())
        }
    }

    pub(super) fn set_caching(&self, argument: &mut drm_i915_gem_caching) -> Result {
        refuse_if(self.is_discrete(), libc::ENODEV)?;
        refuse_if(self.is_xe_hpg(), libc::EOPNOTSUPP)?;
        ensure!(
            argument.caching <= I915_CACHING_DISPLAY,
            "there is no caching mode {}",
            argument.caching
        );
        let (object, coherent) = (self.object(argument.handle)?, argument.caching == I915_CACHING_CACHED);
        if object.is_userptr() && !coherent {
            return Err(Refusal::invalid("a userptr is always cached").with_errno(libc::ENXIO));
        }
        object.coherent.store(coherent, Relaxed);
        Ok(())
    }

    pub(super) fn get_caching(&self, argument: &mut drm_i915_gem_caching) -> Result {
        refuse_if(self.is_discrete(), libc::ENODEV)?;
        let object = self.object(argument.handle)?;
        refuse_if(object.has_own_pat, libc::EOPNOTSUPP)?;
        argument.caching = if object.coherent.load(Relaxed) {
            I915_CACHING_CACHED
        } else {
            I915_CACHING_NONE
        };
        Ok(())
    }

    /// The mode matters only to mappings through the aperture; the GPU goes by its surface states.
    pub(super) fn set_tiling(&self, argument: &mut drm_i915_gem_set_tiling) -> Result {
        refuse_if(self.is_xe_hpg(), libc::EOPNOTSUPP)?;
        let object = self.object(argument.handle)?;
        if object.is_userptr() {
            return Err(Refusal::expected(libc::ENXIO));
        }
        let tile_width = match argument.tiling_mode {
            I915_TILING_NONE => 1,
            I915_TILING_X => 512,
            I915_TILING_Y => 128,
            mode => return Err(Refusal::invalid(format_args!("there is no tiling mode {mode}"))),
        };
        ensure!(
            argument.stride.is_multiple_of(tile_width),
            "a stride of {} is not whole tiles",
            argument.stride
        );
        object.tiling.store(argument.tiling_mode, Relaxed);
        argument.swizzle_mode = 0;
        Ok(())
    }

    pub(super) fn get_tiling(&self, argument: &mut drm_i915_gem_get_tiling) -> Result {
        refuse_if(self.is_xe_hpg(), libc::EOPNOTSUPP)?;
        let tiling_mode = self.object(argument.handle)?.tiling.load(Relaxed);
        *argument = drm_i915_gem_get_tiling {
            handle: argument.handle,
            tiling_mode,
            ..Default::default()
        };
        Ok(())
    }

    pub(super) fn madvise(&self, argument: &mut drm_i915_gem_madvise) -> Result {
        ensure!(
            argument.madv <= I915_MADV_DONTNEED,
            "there is no advice {}",
            argument.madv
        );
        let object = self.object(argument.handle)?;
        argument.retained = object
            .home
            .memory
            .advise(&object, argument.madv == I915_MADV_WILLNEED)
            .into();
        Ok(())
    }

    pub(super) fn busy(&self, argument: &mut drm_i915_gem_busy) -> Result {
        let object = self.object(argument.handle)?;
        let classes = |usage| {
            object
                .conflicts(usage)
                .into_iter()
                .map(|fence| u32::from(fence.engine.class()))
        };
        let readers = classes(Usage::Write).fold(0, |mask, class| mask | 1 << class);
        argument.busy = readers << BUSY_READERS_SHIFT | classes(Usage::Read).next_back().map_or(0, |class| class + 1);
        Ok(())
    }

    /// Succeeds for a batch that was killed, too.
    pub(super) fn wait_for_object(&self, argument: &mut drm_i915_gem_wait) -> Result {
        ensure!(argument.flags == 0, "the flags are not zero");
        let users = self.object(argument.bo_handle)?.conflicts(Usage::Write);
        let timeout = u64::try_from(argument.timeout_ns).ok().map(Duration::from_nanos);
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let is_idle = engine::wait_for(&users, deadline);
        if let Some(deadline) = deadline {
            argument.timeout_ns = deadline.saturating_duration_since(Instant::now()).as_nanos() as i64;
        }
        if is_idle {
            Ok(())
        } else {
            Err(Refusal::expected(libc::ETIME))
        }
    }
}
