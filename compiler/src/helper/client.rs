//! The driver's side of the helper process: starting it, the time limit, and explaining its death.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use niobe_debug_flags as flags;

use super::{Greeting, receive, send, system};
use crate::job::{Job, Output, Worker};
use crate::{BuildError, BuildErrorKind, Installation};

/// How much of what a dying helper printed goes into the log.
const LAST_WORDS_SIZE: usize = 8192;
/// A new process spends a fifth of a small build on page faults, unless its heap grows in huge pages and never shrinks.
const HEAP_SETTINGS: &str = "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.top_pad=0x1000000:\
                             glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x40000000";

/// Carries out the jobs of one build in a helper process, which starts with the first of them.
pub(crate) struct Helper {
    installation: &'static Installation,
    emulate_doubles: bool,
    process: Option<Process>,
}

impl Helper {
    pub fn new(installation: &'static Installation, emulate_doubles: bool) -> Self {
        Self { installation, emulate_doubles, process: None }
    }
}

impl Worker for Helper {
    fn run(&mut self, job: Job) -> Result<Output, BuildError> {
        let process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.installation, self.emulate_doubles).map_err(|error| {
                BuildError::new(BuildErrorKind::Unavailable, format!("cannot start the compiler's process: {error}"))
            })?,
        };
        let process = self.process.insert(process);
        let reply = send(&process.socket, &(self.installation, job)).and_then(|()| receive(&process.socket));
        reply.unwrap_or_else(|error| Err(process.explain(&error)))
    }
}

struct Process {
    child: Child,
    socket: UnixStream,
    printed: File,
}

impl Process {
    fn start(installation: &Installation, emulate_doubles: bool) -> io::Result<Self> {
        let (socket, helpers_end) = UnixStream::pair()?;
        let limit = Some(Duration::from_secs(flags::CompilerTimeout.get().into())).filter(|limit| !limit.is_zero());
        socket.set_read_timeout(limit)?;
        let printed = system::memory_file()?;
        let own_loader = installation.own_loader();
        let mut command =
            Command::new(own_loader.clone().map_or_else(system::dynamic_loader, |(loader, _)| Ok(loader))?);
        if let Some((_, libraries)) = own_loader {
            command.arg("--library-path").arg(libraries);
        }
        let child = command
            .arg(system::own_library()?)
            // A preloaded library was meant for the application, and may bring another LLVM.
            .env_remove("LD_PRELOAD")
            .env("GLIBC_TUNABLES", HEAP_SETTINGS)
            .envs(emulate_doubles.then_some(("IGC_EnableDPEmulation", "1")))
            // The terminal's interrupt is the application's to handle.
            .process_group(0)
            .stdin(OwnedFd::from(helpers_end))
            .stdout(printed.try_clone()?)
            .stderr(printed.try_clone()?)
            .spawn()?;
        let mut process = Self { child, socket, printed };
        match receive::<Greeting>(&process.socket) {
            Ok(greeting) if greeting == Greeting::ours() => Ok(process),
            Ok(_) => Err(io::Error::other("the driver was replaced while in use; restart the application")),
            Err(error) => Err(io::Error::other(process.explain(&error))),
        }
    }

    /// Ends a helper that gave no reply, and says what became of it.
    fn explain(&mut self, error: &io::Error) -> BuildError {
        if error.kind() == ErrorKind::WouldBlock {
            // It still holds the socket, so the process id is still its own.
            let _ = self.child.kill();
            let limit = flags::CompilerTimeout.get();
            return BuildError::failed(format!("the compiler was stopped after {limit} s (NIOBE_CompilerTimeout)"));
        }
        let _ = self.socket.shutdown(Shutdown::Both);
        // An application that reaps every child leaves no status to collect.
        let status = self.child.wait().map_or_else(|_| String::new(), |status| format!(" ({status})"));
        let mut last_words = vec![0; LAST_WORDS_SIZE];
        let size = self.printed.read_at(&mut last_words, 0).unwrap_or(0);
        let last_words = String::from_utf8_lossy(&last_words[..size]).replace('\0', "");
        BuildError::failed(format!("the compiler crashed on this program{status}")).after(&last_words)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Unlike closing, this reaches the helper even if a fork of the application has a copy of the socket.
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}
