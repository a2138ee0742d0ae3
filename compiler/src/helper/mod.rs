//! The helper process, in which IGC can exit, crash or hang at the cost of one build.
//!
//! The driver is a single file, so the helper is the driver's own library, run by the dynamic loader as a program:
//! its entry point calls [`serve`]. Messages pass over a socket on its standard input; what IGC prints goes to a
//! file in memory, and into the log if the helper dies. A helper runs one half of IGC, for one job at a time, and waits a
//! few seconds for another, which then finds IGC loaded.

mod client;
mod pool;
mod process;
mod supervisor;
mod system;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use niobe_debug_flags as flags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::client::Helpers;
pub(crate) use self::pool::{Permit, helper_limit};
pub(crate) use self::system::LOADER;
use crate::binary::PRODUCER;
use crate::igc::InProcess;
use crate::job::{Job, Output, Step};
use crate::{BuildError, Installation};

/// Deep expressions make LLVM recurse deeply, whatever the application's own stack limit is.
const STACK_SIZE: usize = 256 << 20;
/// A helper that has grown to this many bytes ends, since it gives no memory back. A small build needs a third.
const RETIRING_SIZE: u64 = 512 << 20;

/// How much a background job adds to the application's nice value. It gets about a quarter of a contended core.
const BACKGROUND_NICENESS: i32 = 5;

/// Whether the application waits for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Priority {
    Foreground,
    Background,
}

/// What the driver sends, after the [`Installation`].
#[derive(Serialize, Deserialize)]
enum Request<J> {
    /// It has no reply.
    LoadBackEnd,
    Run(J, Priority),
}

type Reply = Result<Output, BuildError>;

/// The helper's first message. The library's file may have been replaced since the application loaded it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Greeting(String, [u32; 3]);

impl Greeting {
    fn ours() -> Self {
        Self(PRODUCER.0.into(), PRODUCER.1)
    }
}

/// The helper's main function: carries out jobs until the driver hangs up or has none for a while.
///
/// # Safety
/// It is the first thing that the process does.
pub unsafe extern "C" fn serve() -> ! {
    // SAFETY: the caller's promise is the one that is asked for.
    let server = unsafe { supervisor::become_worker() }.and_then(|socket| {
        std::thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn(move || serve_jobs(&socket))
    });
    let ended_well = server
        .inspect_err(|error| eprintln!("{error}"))
        .is_ok_and(|server| server.join().is_ok());
    supervisor::exit_at_once(if ended_well { 0 } else { 1 })
}

fn serve_jobs(socket: &UnixStream) -> io::Result<()> {
    send(socket, &Greeting::ours())?;
    loop {
        let (installation, request): (Installation, Request<Job>) = receive(socket)?;
        socket.set_read_timeout(idle_limit())?;
        let igc = InProcess(installation);
        let Request::Run(job, priority) = request else {
            igc.load_back_end();
            continue;
        };
        // The back end leaves a failed build by an exception or a `longjmp`, in no state to be trusted.
        let is_back_end = !matches!(job.step, Step::FrontEnd(_));
        let reply: Reply = match priority {
            Priority::Foreground => igc.run(job),
            // A thread's nice value cannot be lowered again, so the job gets a thread of its own.
            Priority::Background => {
                let politely = || {
                    supervisor::lower_priority_of_thread(BACKGROUND_NICENESS);
                    igc.run(job)
                };
                on_large_stack(politely, || ())?.0
            }
        };
        send(socket, &reply)?;
        if (is_back_end && reply.is_err()) || supervisor::peak_memory() > RETIRING_SIZE {
            return Ok(());
        }
    }
}

/// Runs `work` on a thread with a stack that suits LLVM, and `meanwhile` on this one.
pub(crate) fn on_large_stack<T: Send, U>(
    work: impl FnOnce() -> T + Send,
    meanwhile: impl FnOnce() -> U,
) -> io::Result<(T, U)> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, work)?;
        let other = meanwhile();
        Ok((
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            other,
        ))
    })
}

/// How long a helper waits for another build, unless it serves only one.
fn idle_limit() -> Option<Duration> {
    seconds(flags::CompilerIdleTime.get())
}

fn seconds(flag: u32) -> Option<Duration> {
    (flag != 0).then(|| Duration::from_secs(flag.into()))
}

fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(message).map_err(io::Error::other)?;
    socket.write_all(&(bytes.len() as u64).to_le_bytes())?;
    socket.write_all(&bytes)
}

fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut size = [0; 8];
    socket.read_exact(&mut size)?;
    let mut bytes = Vec::new();
    socket.take(u64::from_le_bytes(size)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
