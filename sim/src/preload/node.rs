//! `/dev/dri` and its render nodes.
//!
//! The folder is replaced by one of empty files, which also hides any real GPU. An open node is an empty memory file
//! with a telltale size, so one `fstat` recognises it, however its descriptor was duplicated or inherited.

use std::ffi::{CStr, CString, OsStr, c_int};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use crate::i915::File;
use crate::memory::host;
use crate::process::Process;
use crate::settings::SETTINGS;
use crate::{lock, report};

const DRI: &str = "/dev/dri";
const FIRST_RENDER_MINOR: usize = 128;
const TELLTALE_SIZE: u64 = u64::from_be_bytes(*b"\0niobe\0\x01");

/// A path in `/dev/dri`.
pub struct Target {
    /// The same path in the folder that stands in for it.
    pub stand_in: CString,
    /// The GPU whose render node it is.
    pub gpu: Option<usize>,
}

impl Target {
    pub fn of(path: &CStr) -> Option<Self> {
        let name = Path::new(OsStr::from_bytes(path.to_bytes())).strip_prefix(DRI).ok()?;
        let folder = SETTINGS.folder.as_ref()?.join("dri");
        let nodes = (0..SETTINGS.gpus.len()).map(|gpu| format!("renderD{}", FIRST_RENDER_MINOR + gpu));
        let gpu = nodes.clone().position(|node| name == Path::new(&node));
        if gpu.is_none() {
            let made = fs::create_dir_all(&folder)
                .and_then(|()| nodes.into_iter().try_for_each(|node| fs::write(folder.join(node), "")));
            made.unwrap_or_else(|error| report::exit(format_args!("cannot fill {}: {error}", folder.display())));
        }
        let stand_in = if gpu.is_some() { "/dev/null".into() } else { folder.join(name) };
        Some(Self { stand_in: CString::new(stand_in.into_os_string().into_vec()).ok()?, gpu })
    }
}

/// Opens the render node of a GPU.
pub fn open(gpu: usize, flags: c_int) -> Result<c_int, c_int> {
    let node = host::memory_file(c"niobe-sim-node", TELLTALE_SIZE, flags & libc::O_CLOEXEC != 0)
        .map_err(|error| error.raw_os_error().unwrap_or(libc::ENOMEM))?;
    let descriptor = Descriptor::of(node.as_raw_fd()).ok_or(libc::ENODEV)?;
    let process = Process::current();
    let file = File::new(&process.engines[gpu], flags & libc::O_NONBLOCK != 0);
    lock(&process.files).insert(descriptor.inode, Arc::new(file));
    Ok(node.into_raw_fd())
}

/// A descriptor of a render node.
#[derive(Clone, Copy)]
pub struct Descriptor {
    inode: libc::ino_t,
}

impl Descriptor {
    pub fn of(fd: c_int) -> Option<Self> {
        let mut status = MaybeUninit::uninit();
        // SAFETY: `fstat` fills the structure when it succeeds.
        let status = unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
        (status.st_size.cast_unsigned() == TELLTALE_SIZE).then_some(Self { inode: status.st_ino })
    }

    /// The open file, unless another process opened it.
    pub fn file(self) -> Option<Arc<File>> {
        lock(&Process::existing()?.files).get(&self.inode).cloned()
    }

    /// After a `close`: frees the file if no duplicate of the descriptor is left.
    pub fn release_if_last(self) {
        let is_duplicate = |entry: fs::DirEntry| {
            fs::metadata(entry.path()).is_ok_and(|file| file.len() == TELLTALE_SIZE && file.ino() == self.inode)
        };
        if fs::read_dir("/proc/self/fd").is_ok_and(|descriptors| !descriptors.flatten().any(is_duplicate)) {
            let file = lock(&Process::current().files).remove(&self.inode);
            drop(file);
        }
    }
}
