//! Ioctls on a DRM render node. Each goes through libc, because a preloaded library cannot see raw system calls.

use std::fs::OpenOptions;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::path::{Path, PathBuf};

use niobe_debug_flags as flags;
use niobe_host::Epoch;
use niobe_i915_sys::{DRM_IOCTL_VERSION, Request, drm_version};

use crate::{Error, Result};

/// An open render node. GEM handles, contexts and bans all belong to one.
#[derive(Debug)]
pub struct File {
    file: std::fs::File,
    pub path: PathBuf,
    epoch: Epoch,
}

impl File {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            OpenOptions::new()
                .read(true)
                .write(true)
                .open(path)
                .map_err(|_| Error::last("open"))
        };
        Ok(Self {
            file: niobe_host::above_standard_streams(open)?,
            path: path.to_owned(),
            epoch: Epoch::watch(),
        })
    }

    /// The name of the kernel driver behind the node.
    pub fn driver_name(&self) -> Result<String> {
        let mut name = [0u8; 32];
        let request = drm_version {
            name_len: name.len() as _,
            name: name.as_mut_ptr().cast(),
            ..Default::default()
        };
        // SAFETY: Linux writes at most `name_len` bytes to `name`, and nothing to the other, empty strings.
        let version = unsafe { self.ioctl(DRM_IOCTL_VERSION, request) }?;
        Ok(String::from_utf8_lossy(&name[..name.len().min(version.name_len as usize)]).into_owned())
    }

    /// Makes an ioctl, and returns the argument as Linux left it.
    ///
    /// # Safety
    /// Every address in `argument` must be valid for what `request` does with it.
    pub(super) unsafe fn ioctl<T>(&self, request: Request<T>, mut argument: T) -> Result<T> {
        // SAFETY: `Request<T>` ties the request's number to its argument's type; the rest is the caller's promise.
        unsafe { self.raw_ioctl(request.code, request.name, (&raw mut argument).cast()) }?;
        Ok(argument)
    }

    unsafe fn raw_ioctl(&self, code: libc::Ioctl, call: &'static str, argument: *mut libc::c_void) -> Result<()> {
        // In a forked child the descriptor still names the parent's objects.
        if self.epoch != Epoch::current() {
            return Err(Error::System {
                call,
                errno: libc::EBADF,
            });
        }
        // SAFETY: as promised to `ioctl`.
        unsafe { retry_ioctl(self.file.as_raw_fd(), code, call, argument) }
    }
}

/// Makes an ioctl until it is not interrupted.
///
/// # Safety
/// `argument` must be what the request `code` takes.
#[inline(always)]
pub(super) unsafe fn retry_ioctl(
    fd: RawFd,
    code: libc::Ioctl,
    call: &'static str,
    argument: *mut libc::c_void,
) -> Result<()> {
    loop {
        // SAFETY: the caller's promise.
        let failed = unsafe { libc::ioctl(fd, code, argument) } != 0;
        let error = failed.then(|| Error::last(call));
        if flags::PrintIoctlEntries.get() {
            flags::report!(
                "ioctl {}",
                error.map_or_else(|| format!("{call} succeeded"), |error| error.to_string())
            );
        }
        if !matches!(error.and_then(Error::errno), Some(libc::EINTR | libc::EAGAIN)) {
            return error.map_or(Ok(()), Err);
        }
    }
}

impl AsFd for File {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
