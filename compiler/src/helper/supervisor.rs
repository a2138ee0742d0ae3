//! How a helper's process lives and ends.
//!
//! The process that the driver starts forks and exits, so the application has no child to wait for or to be told
//! about. The orphan forks the worker and watches over it: it kills the worker when the driver hangs up or its
//! application ends, and prints how the worker ended, which the driver could not learn otherwise.

use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The descriptors that are closed one by one where Linux is too old for `close_range`.
const USUAL_DESCRIPTORS: i32 = 1024;

/// Returns in the worker only, with its socket.
///
/// # Safety
/// Nothing has run in this process yet, so it has one thread and no descriptor has an owner.
pub(super) unsafe fn become_worker() -> io::Result<UnixStream> {
    // SAFETY: the caller vouches for the descriptors and for the forks; the rest sets attributes.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"niobe-compiler".as_ptr());
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        // The driver's own threads block signals, and a process inherits that.
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        // The application's `RLIMIT_FSIZE` also applies to the file in which the helper's output is kept.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        if libc::syscall(libc::SYS_close_range, libc::STDERR_FILENO + 1, u32::MAX, 0) != 0 {
            (libc::STDERR_FILENO + 1..USUAL_DESCRIPTORS).for_each(|descriptor| _ = libc::close(descriptor));
        }
        let socket = UnixStream::from_raw_fd(libc::STDIN_FILENO);
        if fork()?.is_some() {
            exit_at_once(0);
        }
        let (watched, held_by_worker) = io::pipe()?;
        if let Some(worker) = fork()? {
            drop(held_by_worker);
            supervise(worker, &socket, &watched);
        }
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        std::mem::forget(held_by_worker);
        Ok(socket)
    }
}

/// Gives the child's id in the parent.
///
/// # Safety
/// The process has one thread.
unsafe fn fork() -> io::Result<Option<libc::pid_t>> {
    // SAFETY: no other thread can hold a lock.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok((child != 0).then_some(child)),
    }
}

fn supervise(worker: libc::pid_t, socket: &UnixStream, worker_lives: &PipeReader) -> ! {
    // With no events asked for, only a hang-up ends the wait.
    let mut ends = [socket.as_raw_fd(), worker_lives.as_raw_fd()].map(|fd| libc::pollfd {
        fd,
        events: 0,
        revents: 0,
    });
    let mut status = 0;
    // SAFETY: the pointers are to these variables, and the id stays the worker's until it has been waited for.
    unsafe {
        while libc::poll(ends.as_mut_ptr(), ends.len() as libc::nfds_t, -1) < 0 {}
        libc::kill(worker, libc::SIGKILL);
        libc::waitpid(worker, &raw mut status, 0);
    }
    eprintln!(
        "note: the compiler's process ended with {}",
        ExitStatus::from_raw(status)
    );
    exit_at_once(0)
}

/// Adds `niceness` to the calling thread's nice value. On Linux each thread has its own.
pub(super) fn lower_priority_of_thread(niceness: i32) {
    // SAFETY: nice has no preconditions.
    unsafe { libc::nice(niceness) };
}

/// The most memory that this process has had, in bytes.
pub(super) fn peak_memory() -> u64 {
    // SAFETY: the structure is plain numbers, which the call fills.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    usage.ru_maxrss.unsigned_abs() << 10
}

/// Exits without running IGC's destructors.
pub(super) fn exit_at_once(status: i32) -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(status) }
}
