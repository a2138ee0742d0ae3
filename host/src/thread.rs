//! Threads that stay out of the application's way.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread::{Builder, Thread};
use std::{io, ptr};

/// The signals that report a thread's own faults. Blocking them would bypass the application's crash handlers.
const FAULTS: [libc::c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];

/// Whether the process has only ever had this thread. glibc keeps the answer for libraries to skip atomics by, as its
/// own locks and the C++ library's counts do.
#[inline]
pub fn is_single_threaded() -> bool {
    // SAFETY: glibc has this byte since 2.32, and changes it only while there is one thread.
    unsafe extern "C" {
        safe static __libc_single_threaded: AtomicU8;
    }
    __libc_single_threaded.load(Ordering::Relaxed) != 0
}

/// Starts a detached thread to which none of the application's signals is delivered.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked` before it is read, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in FAULTS {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
    }
    // A new thread inherits its creator's mask.
    let spawned = Builder::new().name(name.to_owned()).spawn(body);
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned.map(|handle| handle.thread().clone())
}
