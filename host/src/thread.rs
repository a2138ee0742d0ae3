//! The driver's background threads.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::Builder;
use std::{io, ptr};

/// The signals that report a thread's own faults. Blocking them would bypass the application's crash handlers.
const FAULTS: [libc::c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];
/// Rust's own default.
const SMALLEST_STACK: usize = 2 << 20;

/// Starts a detached thread that runs `body`, and runs it again after each panic.
///
/// The thread gets none of the application's signals. It has the stack that `pthread_create` gives by default, since
/// the application's callbacks may run on it.
pub fn spawn(name: &str, mut body: impl FnMut() + Send + 'static) -> io::Result<()> {
    let builder = Builder::new()
        .name(name.to_owned())
        .stack_size(default_stack_size().max(SMALLEST_STACK));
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
    let spawned = builder.spawn(move || while catch_unwind(AssertUnwindSafe(&mut body)).is_err() {});
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned.map(drop)
}

fn default_stack_size() -> usize {
    let (mut attributes, mut size) = (MaybeUninit::uninit(), 0);
    // SAFETY: the first call, which cannot fail on Linux, initialises `attributes` for the others.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &raw mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    size
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thread_survives_a_panic() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let mut round = 0;
        let body = move || {
            round += 1;
            assert!(round > 2, "a bug");
            sender.send(round).unwrap();
        };
        super::spawn("test", body).unwrap();
        assert_eq!(Vec::from_iter(receiver), [3]);
    }
}
