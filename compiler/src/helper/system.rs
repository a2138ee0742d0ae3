//! What starting a helper needs from glibc and Linux that the standard library lacks.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The file name of the dynamic loader.
pub(crate) const LOADER: &CStr = c"ld-linux-x86-64.so.2";

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    address: usize,
    name: *const c_char,
}

fn as_path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}

/// Asks the dynamic loader about the loaded library `name`.
///
/// # Safety
/// `answer` has room for what `request` writes.
unsafe fn ask_loader(name: &CStr, request: i32, answer: *mut c_void) -> io::Result<()> {
    // SAFETY: `name` is a C string, the handle is used only if there is one, and the caller vouches for `answer`.
    let found = unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        !handle.is_null() && (libc::dlinfo(handle, request, answer), libc::dlclose(handle)).0 == 0
    };
    if found {
        Ok(())
    } else {
        Err(io::Error::other(format!("{} is not loaded", name.to_string_lossy())))
    }
}

/// The dynamic loader that runs this process.
pub(super) fn dynamic_loader() -> io::Result<PathBuf> {
    let mut map: *const LinkMap = std::ptr::null();
    // SAFETY: the request writes a pointer to the loader's own link map, which lives for ever and has a name.
    unsafe {
        ask_loader(LOADER, libc::RTLD_DI_LINKMAP, (&raw mut map).cast())?;
        Ok(as_path(CStr::from_ptr((*map).name)).into())
    }
}

/// The library that holds this code, by a path that holds even if the working directory has changed.
pub(super) fn own_library() -> io::Result<PathBuf> {
    let mut info = MaybeUninit::uninit();
    let mut origin = [0; libc::PATH_MAX as usize];
    // SAFETY: dladdr fills `info` if it succeeds, and the request writes a C string of at most PATH_MAX bytes.
    unsafe {
        if libc::dladdr(own_library as *const c_void, info.as_mut_ptr()) == 0 {
            return Err(io::Error::other("the driver is not a loaded library"));
        }
        let name = CStr::from_ptr(info.assume_init().dli_fname);
        ask_loader(name, libc::RTLD_DI_ORIGIN, origin.as_mut_ptr().cast())?;
        Ok(as_path(CStr::from_ptr(origin.as_ptr())).join(as_path(name).file_name().unwrap_or_default()))
    }
}

/// A file that needs no writable folder.
pub(super) fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    unsafe {
        match libc::memfd_create(c"niobe-compiler".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// The ids by which this process opens files.
pub(super) fn user_and_group() -> (u32, u32) {
    // SAFETY: these calls have no preconditions.
    unsafe { (libc::geteuid(), libc::getegid()) }
}

/// Has a thread reap the orphans of the process group `group`, if they have become this process's children. They do
/// if it is a subreaper or a container's first process, and would stay zombies.
pub(super) fn reap_if_adopted(group: u32) {
    // SAFETY: waitpid may be given no place for the status.
    let wait = move |options| unsafe { libc::waitpid(-group.cast_signed(), std::ptr::null_mut(), options) };
    if wait(libc::WNOHANG) >= 0 {
        // Without a thread the zombie stays, which fails no build.
        let _ = niobe_host::spawn("niobe-reaper", move || while wait(0) > 0 {});
    }
}

/// The bytes of RAM.
pub(super) fn memory_size() -> u64 {
    // SAFETY: sysconf has no preconditions.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    (pages * page_size).unsigned_abs()
}
