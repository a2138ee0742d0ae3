//! Open render nodes.
//!
//! Each is an empty memory file with a telltale size, so one `fstat` recognises it and its GPU, however its descriptor
//! was duplicated or inherited.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::Arc;

use super::paths::{DRM_MAJOR, FIRST_RENDER_MINOR};
use crate::i915::File;
use crate::lock;
use crate::memory::host;
use crate::process::Process;

/// The size of the first GPU's nodes. The last byte is the GPU's number.
const TELLTALE_SIZE: u64 = u64::from_be_bytes(*b"\0niobe\0\0");

/// Opens the render node of a GPU.
pub fn open(gpu: usize, flags: c_int) -> Result<c_int, c_int> {
    let node = host::memory_file(
        c"niobe-sim-node",
        TELLTALE_SIZE + gpu as u64,
        flags & libc::O_CLOEXEC != 0,
    )
    .map_err(|error| error.raw_os_error().unwrap_or(libc::ENOMEM))?;
    let descriptor = Descriptor::of(node.as_raw_fd()).ok_or(libc::ENODEV)?;
    let process = Process::current();
    let file = File::new(&process.gpus[gpu], flags & libc::O_NONBLOCK != 0);
    lock(&process.files).insert(descriptor.0.st_ino, Arc::new(file));
    Ok(node.into_raw_fd())
}

/// The GPU whose node `status` describes, if it describes one.
fn gpu_of(status: &libc::stat) -> Option<u8> {
    status
        .st_size
        .cast_unsigned()
        .checked_sub(TELLTALE_SIZE)?
        .try_into()
        .ok()
}

/// Makes a node's status that of a character device, as libdrm expects.
pub fn disguise(status: &mut libc::stat) {
    if let Some(gpu) = gpu_of(status) {
        status.st_mode = libc::S_IFCHR | 0o666;
        status.st_rdev = libc::makedev(DRM_MAJOR, FIRST_RENDER_MINOR as u32 + u32::from(gpu));
        status.st_size = 0;
    }
}

/// A descriptor of a render node.
#[derive(Clone, Copy)]
pub struct Descriptor(libc::stat);

impl Descriptor {
    pub fn of(fd: c_int) -> Option<Self> {
        host::status(fd).filter(|status| gpu_of(status).is_some()).map(Self)
    }

    /// The open file, unless another process opened it.
    pub fn file(self) -> Option<Arc<File>> {
        lock(&Process::existing()?.files).get(&self.0.st_ino).cloned()
    }

    /// After a `close`: frees the file if no duplicate of the descriptor is left.
    pub fn release_if_last(self) {
        if host::is_closed(&self.0) {
            let file = lock(&Process::current().files).remove(&self.0.st_ino);
            drop(file);
        }
    }
}
