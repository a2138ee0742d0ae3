//! dma-bufs: descriptors that stand for GEM objects and keep them alive.
//!
//! Each is an empty memory file of its object's size, so that `lseek` answers as it should, with a telltale mode. It
//! means something only to the process that exported it.

use std::ffi::c_int;
use std::fs::Permissions;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::sync::Arc;

use niobe_probe::Rule;

use super::{Object, host};
use crate::process::Process;
use crate::{lock, report};

const TELLTALE_MODE: libc::mode_t = libc::S_IFREG | libc::S_ISVTX | 0o612;

/// What a dma-buf stands for.
#[derive(Clone)]
pub struct Export {
    pub object: Arc<Object>,
    /// Whether it may be mapped for writing.
    pub writable: bool,
}

/// A descriptor of a dma-buf.
#[derive(Clone, Copy)]
pub struct DmaBuf(libc::stat);

impl DmaBuf {
    /// Makes a new descriptor for an object.
    pub fn create(export: Export, close_on_exec: bool) -> io::Result<c_int> {
        let file = host::memory_file(c"niobe-sim-dma-buf", export.object.size, close_on_exec)?;
        file.set_permissions(Permissions::from_mode(TELLTALE_MODE))?;
        let inode = file.metadata()?.ino();
        lock(&Process::current().dma_bufs).insert(inode, export);
        Ok(file.into_raw_fd())
    }

    pub fn of(fd: c_int) -> Option<Self> {
        host::status(fd)
            .filter(|status| status.st_mode == TELLTALE_MODE && status.st_nlink == 0)
            .map(Self)
    }

    pub fn export(self) -> Export {
        let export = lock(&Process::current().dma_bufs).get(&self.0.st_ino).cloned();
        export.unwrap_or_else(|| report::stop(Rule::NotModelled, "a dma-buf of another process"))
    }

    /// After a `close`: lets go of the object if no duplicate of the descriptor is left.
    pub fn release_if_last(self) {
        if host::is_closed(&self.0) {
            let export = lock(&Process::current().dma_bufs).remove(&self.0.st_ino);
            drop(export);
        }
    }
}
