//! Opening and writing files without harm to the program.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr;

use crate::{Mutex, PerProcess, rank};

/// Runs `open`, so that the descriptors that it makes are none of 0, 1 and 2. A daemon may have closed those, and what
/// it still prints would then go to the driver's file. Calls must not nest.
pub fn above_standard_streams<T>(open: impl FnOnce() -> T) -> T {
    /// Keeps one thread from closing its placeholders while another relies on them.
    static PLACEHOLDERS: PerProcess<Mutex<(), rank::Descriptors>> = PerProcess::new();
    let _guard = PLACEHOLDERS.get().lock();
    // Reading or writing an `O_PATH` descriptor fails with `EBADF`, like a closed one.
    let placeholder = || File::options().read(true).custom_flags(libc::O_PATH).open("/").ok();
    let _placeholders: Vec<_> = std::iter::from_fn(placeholder)
        .take_while(|file| file.as_raw_fd() <= libc::STDERR_FILENO)
        .collect();
    open()
}

/// Runs `write`, so that passing `RLIMIT_FSIZE` only fails with `EFBIG`. Linux also sends the thread `SIGXFSZ`, which
/// would end the program.
pub fn without_file_size_signal<T>(write: impl FnOnce() -> T) -> T {
    let (mut signal, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigemptyset` initialises `signal` before it is read, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigemptyset(signal.as_mut_ptr());
        libc::sigaddset(signal.as_mut_ptr(), libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, signal.as_ptr(), before.as_mut_ptr());
    }
    let outcome = write();
    let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both sets were initialised above, and `sigtimedwait` may be given no place for the signal's details.
    unsafe {
        libc::sigtimedwait(signal.as_ptr(), ptr::null_mut(), &raw const no_wait);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
    }
    outcome
}
