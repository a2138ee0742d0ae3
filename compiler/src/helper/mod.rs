//! The helper process, in which IGC can exit, crash or hang at the cost of one build.
//!
//! The driver is a single file, so the helper is the driver's own library, run by the dynamic loader as a program:
//! its entry point calls [`serve`]. A helper serves one build, because some of IGC's settings stick for the life of
//! a process. Messages pass over a socket on its standard input; what IGC prints goes to a file in memory, and into
//! the log if the helper dies.

mod client;
mod system;

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::client::Helper;
pub(crate) use self::system::LOADER;
use crate::Installation;
use crate::binary::PRODUCER;
use crate::igc::InProcess;
use crate::job::{Job, Worker};

/// Deep expressions make LLVM recurse deeply, whatever the application's own stack limit is.
const STACK_SIZE: usize = 256 << 20;

/// The helper's first message. The library's file may have been replaced since the application loaded it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Greeting(String, u32);

impl Greeting {
    fn ours() -> Self {
        Self(PRODUCER.0.into(), PRODUCER.1)
    }
}

/// The helper's main function: carries out jobs until the driver hangs up.
pub extern "C" fn serve() -> ! {
    let socket = system::become_helper();
    let server = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || serve_jobs(&socket));
    let hung_up = server.is_ok_and(|server| server.join().is_ok());
    system::exit_at_once(if hung_up { 0 } else { 1 })
}

fn serve_jobs(socket: &UnixStream) -> io::Result<()> {
    send(socket, &Greeting::ours())?;
    loop {
        let (installation, job): (Installation, Job) = receive(socket)?;
        send(socket, &InProcess(installation).run(job))?;
    }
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
