//! The libc functions that this library takes over.
//!
//! Each passes what is not about a GPU on to libc, without a lock or an allocation, since it may be called from
//! an allocator, a signal handler or a forked child. `open` and `ioctl` are variadic in C; on the Linux ABIs their
//! optional argument arrives where a fixed one would.

mod node;
mod paths;

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::{mode_t, off_t, size_t};
use niobe_probe::Rule;

use self::node::Descriptor;
use self::paths::Target;
use crate::memory::{DmaBuf, host};
use crate::process::Process;
use crate::settings::SETTINGS;
use crate::{probe, report};

/// Calls the definition of a function that this library hides.
macro_rules! next {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            // SAFETY: the name is a C string.
            ADDRESS.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) }, Relaxed);
        }
        // SAFETY: libc defines the function with this signature, and our caller has met its preconditions.
        unsafe {
            let function: unsafe extern "C" fn($($type),*) -> $result = std::mem::transmute(ADDRESS.load(Relaxed));
            function($($argument),*)
        }
    }};
}

/// Sets `errno` and gives `failure`, as libc does.
fn fail<T>(errno: c_int, failure: T) -> T {
    // SAFETY: the pointer is to this thread's own `errno`.
    unsafe { *libc::__errno_location() = errno };
    failure
}

/// # Safety
/// `path` is null or a C string.
unsafe fn target(path: *const c_char) -> Option<Target> {
    // SAFETY: the caller's promise.
    Target::of((!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?)
}

macro_rules! open_functions {
    ($($name:ident($([$folder:ident],)? path, flags $(, $mode:ident)?);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($folder: c_int,)? path: *const c_char, flags: c_int $(, $mode: mode_t)?) -> c_int {
            // SAFETY: a path is a C string.
            let target = unsafe { target(path) };
            if let Some(Target { gpu: Some(gpu), .. }) = target {
                return node::open(gpu, flags).unwrap_or_else(|errno| fail(errno, -1));
            }
            let path = target.as_ref().map_or(path, |target| target.stand_in.as_ptr());
            next!($name($($folder: c_int,)? path: *const c_char, flags: c_int $(, $mode: mode_t)?) -> c_int)
        }
    )+};
}

open_functions! {
    open(path, flags, mode);
    open64(path, flags, mode);
    __open_2(path, flags);
    __open64_2(path, flags);
    openat([folder], path, flags, mode);
    openat64([folder], path, flags, mode);
}

macro_rules! redirected_functions {
    ($($name:ident(path $(, $argument:ident: $type:ty)*) -> $result:ty;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char $(, $argument: $type)*) -> $result {
            // SAFETY: a path is a C string.
            let target = unsafe { target(path) };
            let path = target.as_ref().map_or(path, |target| target.stand_in.as_ptr());
            next!($name(path: *const c_char $(, $argument: $type)*) -> $result)
        }
    )+};
}

redirected_functions! {
    opendir(path) -> *mut libc::DIR;
    access(path, mode: c_int) -> c_int;
    readlink(path, buffer: *mut c_char, size: size_t) -> libc::ssize_t;
    stat(path, status: *mut libc::stat) -> c_int;
    stat64(path, status: *mut libc::stat) -> c_int;
}

macro_rules! status_functions {
    ($($name:ident)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(fd: c_int, status: *mut libc::stat) -> c_int {
            let result = next!($name(fd: c_int, status: *mut libc::stat) -> c_int);
            if result == 0 {
                // SAFETY: libc has just filled the caller's structure.
                node::disguise(unsafe { &mut *status });
            }
            result
        }
    )+};
}

status_functions!(fstat fstat64);

#[unsafe(no_mangle)]
unsafe extern "C" fn close(fd: c_int) -> c_int {
    // A `vfork` child closes only its own copy of a descriptor, so its parent's file stays open.
    let owner = Process::existing().filter(|process| process.id == std::process::id());
    let descriptor = owner.and_then(|_| Descriptor::of(fd));
    let dma_buf = owner.and_then(|_| DmaBuf::of(fd));
    let result = next!(close(fd: c_int) -> c_int);
    if let Some(dma_buf) = dma_buf {
        dma_buf.release_if_last();
    }
    if let Some(descriptor) = descriptor {
        descriptor.release_if_last();
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: libc::Ioctl, argument: *mut c_void) -> c_int {
    if request == niobe_i915_sys::DMA_BUF_IOCTL_SYNC.code
        && let Some(dma_buf) = DmaBuf::of(fd)
    {
        // SAFETY: the caller passes what the request asks for.
        let argument = unsafe { argument.cast::<niobe_i915_sys::dma_buf_sync>().read_unaligned() };
        return dma_buf
            .export()
            .sync(argument)
            .map_or_else(|errno| fail(errno, -1), |()| 0);
    }
    let Some(descriptor) = niobe_i915_sys::request_number(request).and_then(|_| Descriptor::of(fd)) else {
        return next!(ioctl(fd: c_int, request: libc::Ioctl, argument: *mut c_void) -> c_int);
    };
    probe::show_ioctl(fd, request, argument);
    let Some(file) = descriptor.file() else {
        report::finding(
            Rule::InheritedDescriptor,
            format_args!("ioctl {request:#x} on descriptor {fd}"),
        );
        return fail(libc::EIO, -1);
    };
    // SAFETY: the caller passes what the request asks for.
    unsafe { file.ioctl(request, argument) }.map_or_else(|errno| fail(errno, -1), |()| 0)
}

/// Goes straight to the kernel with other mappings: looking up libc's function could call an allocator's `mmap`.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: *mut c_void,
    size: size_t,
    prot: c_int,
    flags: c_int,
    fd: c_int,
    offset: off_t,
) -> *mut c_void {
    let placement = host::Placement { at, size, prot, flags };
    let file = (flags & libc::MAP_ANONYMOUS == 0).then_some(fd);
    let (descriptor, dma_buf) = (file.and_then(Descriptor::of), file.and_then(DmaBuf::of));
    let result = match descriptor.map(|descriptor| descriptor.file()) {
        // SAFETY: the caller answers for what a fixed mapping replaces.
        Some(Some(file)) => unsafe { file.mmap(placement, offset.cast_unsigned()) },
        Some(None) => Err(libc::EACCES),
        // SAFETY: as above.
        None if let Some(dma_buf) = dma_buf => unsafe { dma_buf.export().mmap(placement, offset.cast_unsigned()) },
        // SAFETY: as above.
        None => unsafe { host::map(placement, fd, offset) },
    };
    let Ok(address) = result.map_err(|errno| fail(errno, ())) else {
        return libc::MAP_FAILED;
    };
    if descriptor.is_none() && dma_buf.is_none() && flags & libc::MAP_FIXED != 0 {
        forget_mappings(address, size);
    }
    address
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    at: *mut c_void,
    size: size_t,
    prot: c_int,
    flags: c_int,
    fd: c_int,
    offset: off_t,
) -> *mut c_void {
    // SAFETY: the two are one function on 64-bit Linux.
    unsafe { mmap(at, size, prot, flags, fd, offset) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(at: *mut c_void, size: size_t) -> c_int {
    // First, because another thread may be given these addresses as soon as they are free.
    if at.addr().is_multiple_of(host::PAGE as usize) {
        forget_mappings(at, size);
    }
    // SAFETY: the caller answers for what it unmaps.
    unsafe { host::unmap(at, size) }.map_or_else(|errno| fail(errno, -1), |()| 0)
}

/// Drivers size an integrated GPU's memory by the machine's, which they ask for here.
#[unsafe(no_mangle)]
extern "C" fn sysconf(name: c_int) -> c_long {
    unsafe extern "C" {
        /// glibc's other name for the function, which takes no look-up: allocators ask for the page size.
        safe fn __sysconf(name: c_int) -> c_long;
    }
    match (name == libc::_SC_PHYS_PAGES).then(|| SETTINGS.memory_mib).flatten() {
        Some(mib) => (c_long::from(mib.get()) << 20) / host::PAGE as c_long,
        None => __sysconf(name),
    }
}

fn forget_mappings(at: *mut c_void, size: size_t) {
    if let Some(process) = Process::existing() {
        process.mappings.remove(at.addr() as u64, size as u64);
    }
}
