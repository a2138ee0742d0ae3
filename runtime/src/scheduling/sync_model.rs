//! `sync.rs` for the model tests: the same primitives from `shuttle`, which explores the orders in which threads run.

use std::marker::PhantomData;

use shuttle::sync::mpsc::{self, Receiver, Sender};
pub use shuttle::{sync as standard, thread_local};

use super::handler::AsyncEventsHandler;

shuttle::lazy_static! {
    static ref HANDLER: AsyncEventsHandler = AsyncEventsHandler::default();
}

pub fn handler() -> &'static AsyncEventsHandler {
    &HANDLER
}

pub fn spawn(_name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    shuttle::thread::spawn(body);
    Ok(())
}

pub struct Mutex<T, Rank = ()>(standard::Mutex<T>, PhantomData<Rank>);

impl<T, Rank> Mutex<T, Rank> {
    pub fn new(value: T) -> Self {
        Self(standard::Mutex::new(value), PhantomData)
    }

    pub fn lock(&self) -> standard::MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

impl<T: Default, Rank> Default for Mutex<T, Rank> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

pub struct Channel<T>(Mutex<Option<Sender<T>>>, Mutex<Receiver<T>>);

impl<T> Default for Channel<T> {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self(Mutex::new(Some(sender)), Mutex::new(receiver))
    }
}

impl<T> Channel<T> {
    pub fn send(&self, message: T) {
        self.0
            .lock()
            .as_ref()
            .expect("the channel is open")
            .send(message)
            .unwrap();
    }

    pub fn try_recv(&self) -> Option<T> {
        self.1.lock().try_recv().ok()
    }

    pub fn recv(&self) -> Option<T> {
        self.1.lock().recv().ok()
    }

    /// Ends the receiving thread once it has taken every message.
    pub fn close(&self) {
        self.0.lock().take();
    }
}
