//! Binary sync objects: named holders of a fence.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use niobe_i915_sys::*;

use super::File;
use super::error::{Refusal, Result, ensure, require};
use super::user::UserMemory;
use crate::engine::{self, Fence};
use crate::faults::Feature;
use crate::lock;

#[derive(Default)]
pub struct Syncobj(Mutex<Option<Arc<Fence>>>);

impl Syncobj {
    pub fn fence(&self) -> Option<Arc<Fence>> {
        lock(&self.0).clone()
    }

    pub fn replace(&self, fence: Option<Arc<Fence>>) {
        *lock(&self.0) = fence;
    }
}

impl File {
    pub(super) fn create_syncobj(&self, argument: &mut drm_syncobj_create) -> Result {
        require(Feature::Syncobj, libc::EOPNOTSUPP)?;
        ensure!(
            argument.flags & !DRM_SYNCOBJ_CREATE_SIGNALED == 0,
            "flags {:#x} are unknown",
            argument.flags
        );
        let fence = (argument.flags != 0).then(Fence::signalled);
        argument.handle = self.tables().syncobjs.insert(Arc::new(Syncobj(Mutex::new(fence))));
        Ok(())
    }

    pub(super) fn destroy_syncobj(&self, argument: &mut drm_syncobj_destroy) -> Result {
        ensure!(argument.pad == 0, "the padding is not zero");
        self.tables()
            .syncobjs
            .remove(argument.handle)
            .map(drop)
            .map_err(|refusal| refusal.with_errno(libc::EINVAL))
    }

    pub(super) fn reset_syncobjs(&self, user: &UserMemory, array: &mut drm_syncobj_array) -> Result {
        self.syncobjs(user, array.handles, array.count_handles)?
            .iter()
            .for_each(|syncobj| syncobj.replace(None));
        Ok(())
    }

    pub(super) fn signal_syncobjs(&self, user: &UserMemory, array: &mut drm_syncobj_array) -> Result {
        for syncobj in self.syncobjs(user, array.handles, array.count_handles)? {
            syncobj.replace(Some(Fence::signalled()));
        }
        engine::wake_waiters();
        Ok(())
    }

    /// Waits for the first fence that it sees in each object, even if the object is given another meanwhile.
    /// Succeeds for a batch that was killed, too.
    pub(super) fn wait_for_syncobjs(&self, user: &UserMemory, wait: &mut drm_syncobj_wait) -> Result {
        let wait_all = wait.flags & DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL != 0;
        let wait_for_submit = wait.flags & DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT != 0;
        let known_flags = DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL | DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT;
        ensure!(wait.flags & !known_flags == 0, "flags {:#x} are unknown", wait.flags);
        let syncobjs = self.syncobjs(user, wait.handles, wait.count_handles)?;
        let mut fences: Vec<_> = syncobjs.iter().map(|syncobj| syncobj.fence()).collect();
        ensure!(
            wait_for_submit || fences.iter().all(Option::is_some),
            "a sync object holds no fence"
        );

        let is_signalled = |fence: &Option<Arc<Fence>>| fence.as_ref().is_some_and(|fence| fence.is_signalled());
        let is_over = engine::wait_until(Some(instant_at(wait.timeout_nsec)), || {
            for (fence, syncobj) in fences.iter_mut().zip(&syncobjs).filter(|(fence, _)| fence.is_none()) {
                *fence = syncobj.fence();
            }
            if wait_all {
                fences.iter().all(is_signalled)
            } else {
                fences.iter().any(is_signalled)
            }
        });
        wait.first_signaled = fences.iter().position(is_signalled).unwrap_or_default() as u32;
        if is_over {
            Ok(())
        } else {
            Err(Refusal::expected(libc::ETIME))
        }
    }

    fn syncobjs(&self, user: &UserMemory, handles: u64, count: u32) -> Result<Vec<Arc<Syncobj>>> {
        ensure!(count > 0, "the list is empty");
        let (handles, tables) = (user.read_array(handles, count)?, self.tables());
        handles
            .into_iter()
            .map(|handle| tables.syncobjs.get(handle).cloned())
            .collect()
    }
}

/// The moment at which `CLOCK_MONOTONIC` shows `nanoseconds`, or now if that has passed.
fn instant_at(nanoseconds: i64) -> Instant {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    let now = Duration::new(now.tv_sec.cast_unsigned(), now.tv_nsec as u32);
    Instant::now() + Duration::from_nanos(nanoseconds.max(0).cast_unsigned()).saturating_sub(now)
}
