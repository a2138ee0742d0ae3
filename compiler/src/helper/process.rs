//! One helper as the driver sees it: starting it, the time limit, and explaining its death.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use niobe_debug_flags as flags;
use niobe_host::above_standard_streams;

use super::{Greeting, Priority, Reply, Request, receive, seconds, send, system};
use crate::job::Job;
use crate::{BuildError, BuildErrorKind, Installation};

/// How much of what a dying helper printed goes into the log.
const LAST_WORDS_SIZE: u64 = 8192;
/// A new process spends a fifth of a small build on page faults, unless its heap grows in huge pages and never shrinks.
const HEAP_SETTINGS: &str = "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.top_pad=0x1000000:\
                             glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x40000000";

/// Why a helper gave no reply.
pub(super) enum Failure {
    TimedOut,
    /// With the last that it printed.
    Died(String),
}

impl From<Failure> for BuildError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::TimedOut => {
                let limit = flags::CompilerTimeout.get();
                Self::failed(format!(
                    "the compiler was stopped after {limit} s (NIOBE_CompilerTimeout)"
                ))
            }
            Failure::Died(last_words) => Self::failed("the compiler crashed on this program").after(&last_words),
        }
    }
}

/// A helper, which ends when this is dropped, whatever it is doing.
pub(super) struct Process {
    socket: UnixStream,
    printed: File,
}

impl Process {
    pub fn start(installation: &Installation, environment: &[(OsString, OsString)]) -> Result<Self, BuildError> {
        let unavailable = |cause: &dyn std::fmt::Display| {
            BuildError::new(
                BuildErrorKind::Unavailable,
                format!("cannot start the compiler's process: {cause}"),
            )
        };
        let process = Self::spawn(installation, environment).map_err(|error| unavailable(&error))?;
        match receive::<Greeting>(&process.socket) {
            Ok(greeting) if greeting == Greeting::ours() => Ok(process),
            Ok(_) => Err(unavailable(
                &"the driver was replaced while in use; restart the application",
            )),
            Err(error) => Err(unavailable(&error).after(&process.last_words(0))),
        }
    }

    fn spawn(installation: &Installation, environment: &[(OsString, OsString)]) -> io::Result<Self> {
        let (socket, helpers_end) = above_standard_streams(UnixStream::pair)?;
        socket.set_read_timeout(seconds(flags::CompilerTimeout.get()))?;
        let printed = above_standard_streams(system::memory_file)?;
        let mut loader = installation
            .own_loader()
            .map_or_else(|| system::dynamic_loader().map(Command::new), Ok)?;
        let mut child = loader
            .arg(system::own_library()?)
            .env_clear()
            .envs(environment.iter().cloned())
            // A preloaded library was meant for the application, and may bring another LLVM.
            .env_remove("LD_PRELOAD")
            .env("GLIBC_TUNABLES", HEAP_SETTINGS)
            // The terminal's interrupt is the application's to handle.
            .process_group(0)
            .stdin(OwnedFd::from(helpers_end))
            .stdout(printed.try_clone()?)
            .stderr(printed.try_clone()?)
            .spawn()?;
        // It leaves the work to a child at once. An application that reaps every child may have been first.
        let _ = child.wait();
        system::reap_if_adopted(child.id());
        Ok(Self { socket, printed })
    }

    /// Has the helper load the back end, and does not wait for that.
    pub fn load_back_end(&self, installation: &Installation) -> io::Result<()> {
        send(&self.socket, &(installation, Request::<&Job>::LoadBackEnd))
    }

    pub fn run(
        &self,
        installation: &Installation,
        job: &Job,
        priority: Priority,
        meanwhile: impl Fn(),
    ) -> Result<Reply, Failure> {
        let printed_before = self.printed_size();
        let sent = send(&self.socket, &(installation, Request::Run(job, priority)));
        meanwhile();
        sent.and_then(|()| receive(&self.socket))
            .map_err(|error| match error.kind() {
                ErrorKind::WouldBlock => Failure::TimedOut,
                _ => Failure::Died(self.last_words(printed_before)),
            })
    }

    fn printed_size(&self) -> u64 {
        self.printed.metadata().map_or(0, |file| file.len())
    }

    fn last_words(&self, from: u64) -> String {
        let mut words = vec![0; LAST_WORDS_SIZE as usize];
        let size = self.printed.read_at(
            &mut words,
            from.max(self.printed_size().saturating_sub(LAST_WORDS_SIZE)),
        );
        String::from_utf8_lossy(&words[..size.unwrap_or(0)]).replace('\0', "")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Unlike closing, this reaches the helper even if a fork of the application has a copy of the socket.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}
