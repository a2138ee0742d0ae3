//! The primitives that scheduling is built on. In unit tests `sync_model.rs` takes this file's place.

pub use std::sync as standard;
pub use std::thread_local;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use niobe_host::PerProcess;
pub use niobe_host::{Mutex, spawn};

use super::handler::AsyncEventsHandler;

/// How long a receiver polls before it sleeps, since waking it takes longer than a short kernel.
const POLL_TIME: Duration = Duration::from_micros(100);

pub fn handler() -> &'static AsyncEventsHandler {
    static HANDLER: PerProcess<AsyncEventsHandler> = PerProcess::new();
    HANDLER.get()
}

/// Both ends of an unbounded channel.
pub struct Channel<T>((Sender<T>, Receiver<T>));

impl<T> Default for Channel<T> {
    fn default() -> Self {
        Self(crossbeam_channel::unbounded())
    }
}

impl<T> Channel<T> {
    pub fn send(&self, message: T) {
        _ = self.0.0.send(message);
    }

    pub fn try_recv(&self) -> Option<T> {
        self.0.1.try_recv().ok()
    }

    pub fn recv(&self) -> Option<T> {
        let start = Instant::now();
        while self.0.1.is_empty() && start.elapsed() < POLL_TIME {
            std::thread::yield_now();
        }
        self.0.1.recv().ok()
    }
}
