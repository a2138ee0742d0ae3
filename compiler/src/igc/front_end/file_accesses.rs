//! Learns which paths the front end looks at, from its system calls.
//!
//! Clang can list the headers that it read, but not those that it looked for in vain, and a new file in one of those
//! places changes the program. So the front end runs on a thread with a seccomp filter that reports each call which
//! takes a path, and then lets it continue. This needs Linux 5.5; see seccomp_unotify(2).

use std::ffi::{CStr, c_char, c_long};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc;

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

use crate::helper::on_large_stack;

/// The calls that open or examine a path, and whether a directory's descriptor comes before it.
const CALLS: [(c_long, bool); 10] = [
    (libc::SYS_open, false),
    (libc::SYS_stat, false),
    (libc::SYS_lstat, false),
    (libc::SYS_access, false),
    (libc::SYS_openat, true),
    (libc::SYS_openat2, true),
    (libc::SYS_newfstatat, true),
    (libc::SYS_statx, true),
    (libc::SYS_faccessat, true),
    (libc::SYS_faccessat2, true),
];

/// Runs `work`, and calls `notice` with each path before `work` gets to it. After an error `work` may not have run,
/// or may have failed to find its files.
pub(super) fn watch<T: Send>(work: impl FnOnce() -> T + Send, notice: impl FnMut(&[u8])) -> io::Result<T> {
    let (finished, running) = io::pipe()?;
    let (sender, receiver) = mpsc::channel();
    let watched = move || {
        let _running = running;
        sender.send(install_filter()?).map_err(io::Error::other)?;
        Ok(work())
    };
    let (outcome, served) = on_large_stack(watched, || {
        let listener = receiver.recv().map_err(io::Error::other)?;
        serve(&listener, &finished.into(), notice)
    })?;
    served.and(outcome)
}

/// Filters this thread's system calls, and gives the descriptor on which they are reported.
fn install_filter() -> io::Result<OwnedFd> {
    let instruction = |code: u32, k, skipped_if_true: usize| libc::sock_filter {
        code: code as u16,
        jt: skipped_if_true as u8,
        jf: 0,
        k,
    };
    // The call's number is the first field of `seccomp_data`. Each comparison jumps to the last instruction.
    let mut filter = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for (index, (call, _)) in CALLS.into_iter().enumerate() {
        filter.push(instruction(BPF_JMP | BPF_JEQ | BPF_K, call as u32, CALLS.len() - index));
    }
    filter.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    filter.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0));
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // This is no sandbox, so it should not bring the mitigations that Linux before 5.16 gives one.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: Linux copies the program, and nothing else owns the new descriptor.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        let listener = libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        );
        Ok(OwnedFd::from_raw_fd(checked(listener as i32)?))
    }
}

/// Answers the reports on `listener` until the other end of the pipe `finished` is closed.
fn serve(listener: &OwnedFd, finished: &OwnedFd, mut notice: impl FnMut(&[u8])) -> io::Result<()> {
    let mut ends = [listener, finished].map(|end| libc::pollfd {
        fd: end.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    });
    loop {
        // SAFETY: the pointers are to these variables, which are plain numbers of the types that the requests take. The
        // path is a C string in this process, whose thread is stopped in its call until the response.
        unsafe {
            checked(libc::poll(ends.as_mut_ptr(), ends.len() as libc::nfds_t, -1))?;
            if ends[0].revents & libc::POLLIN == 0 {
                return Ok(());
            }
            let mut report: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(ends[0].fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut report))?;
            let has_directory = CALLS.contains(&(report.data.nr.into(), true));
            let path = report.data.args[usize::from(has_directory)] as *const c_char;
            let is_from_working_directory = !has_directory || report.data.args[0] as i32 == libc::AT_FDCWD;
            match if path.is_null() {
                &[]
            } else {
                CStr::from_ptr(path).to_bytes()
            } {
                // This is `fstat`, of a file that was noticed when it was opened.
                [] => {}
                path if is_from_working_directory || path.starts_with(b"/") => notice(path),
                _ => return Err(io::ErrorKind::Unsupported.into()),
            }
            let mut response = libc::seccomp_notif_resp {
                id: report.id,
                val: 0,
                error: 0,
                flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            };
            checked(libc::ioctl(
                ends[0].fd,
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw mut response,
            ))?;
        }
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
