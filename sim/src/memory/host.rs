//! The host's memory calls, made directly so that they do not come back into this library. Errors are error numbers.

use std::ffi::{CStr, c_int, c_long, c_void};
use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;

pub const PAGE: u64 = 4096;

/// The arguments of `mmap` that say where and how to map.
#[derive(Clone, Copy)]
pub struct Placement {
    pub at: *mut c_void,
    pub size: usize,
    pub prot: c_int,
    pub flags: c_int,
}

impl Placement {
    /// A shared, writable mapping wherever there is room.
    pub fn anywhere(size: u64) -> Self {
        let (prot, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_NORESERVE,
        );
        Self {
            at: std::ptr::null_mut(),
            size: size as usize,
            prot,
            flags,
        }
    }
}

fn checked(result: c_long) -> Result<c_long, c_int> {
    if result == -1 {
        Err(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO))
    } else {
        Ok(result)
    }
}

/// # Safety
/// Nothing may rely on the memory that a fixed mapping replaces.
pub unsafe fn map(placement: Placement, fd: c_int, offset: i64) -> Result<*mut c_void, c_int> {
    let Placement { at, size, prot, flags } = placement;
    let [prot, flags, fd] = [prot, flags, fd].map(c_long::from);
    // SAFETY: the caller's promise.
    checked(unsafe { libc::syscall(libc::SYS_mmap, at, size, prot, flags, fd, offset) }).map(|at| at as *mut c_void)
}

/// # Safety
/// Nothing may rely on the memory.
pub unsafe fn unmap(at: *mut c_void, size: usize) -> Result<(), c_int> {
    // SAFETY: the caller's promise.
    checked(unsafe { libc::syscall(libc::SYS_munmap, at, size) }).map(drop)
}

/// Maps pages whose every access raises `SIGBUS`: those past the end of an empty file.
///
/// # Safety
/// As for [`map`].
pub unsafe fn map_bus_error(placement: Placement) -> Result<*mut c_void, c_int> {
    let empty = memory_file(c"niobe-sim-hidden", 0, true)
        .map_err(|_| libc::ENOMEM)?
        .into_raw_fd();
    // SAFETY: the caller's promise. The descriptor is ours alone, and the mapping outlasts it.
    unsafe {
        let mapped = map(placement, empty, 0);
        libc::syscall(libc::SYS_close, c_long::from(empty));
        mapped
    }
}

/// A sparse file in memory.
pub fn memory_file(name: &CStr, size: u64, close_on_exec: bool) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), if close_on_exec { libc::MFD_CLOEXEC } else { 0 }) };
    checked(fd.into()).map_err(io::Error::from_raw_os_error)?;
    // SAFETY: the descriptor is new and has no other owner.
    let file = unsafe { File::from_raw_fd(fd) };
    file.set_len(size)?;
    Ok(file)
}

/// What `fstat` says about a descriptor.
pub fn status(fd: c_int) -> Option<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the call fills the structure when it succeeds.
    unsafe {
        (libc::syscall(libc::SYS_fstat, c_long::from(fd), status.as_mut_ptr()) == 0).then(|| status.assume_init())
    }
}

/// Whether the process has closed every descriptor of the file that `status` describes.
pub fn is_closed(status: &libc::stat) -> bool {
    let is_duplicate = |entry: fs::DirEntry| {
        fs::metadata(entry.path()).is_ok_and(|file| (file.dev(), file.ino()) == (status.st_dev, status.st_ino))
    };
    fs::read_dir("/proc/self/fd").is_ok_and(|descriptors| !descriptors.flatten().any(is_duplicate))
}

/// Whether whole pages have no hole in them. Touches none of them.
pub fn is_mapped(address: u64, size: u64) -> bool {
    // SAFETY: an asynchronous `msync` only walks the mappings.
    unsafe { libc::syscall(libc::SYS_msync, address, size, c_long::from(libc::MS_ASYNC)) == 0 }
}

/// Whether the page at `address` can be written, found by having the kernel add zero to its first word.
pub fn is_writable(address: u64) -> bool {
    let nobody = 0u32;
    let operation = c_long::from(libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG);
    let add_zero = c_long::from(libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, -1));
    // SAFETY: the addition is atomic and changes nothing, and a bad address gives `EFAULT`.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            &raw const nobody,
            operation,
            0u64,
            0u64,
            address,
            add_zero,
        ) >= 0
    }
}
