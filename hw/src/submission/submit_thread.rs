//! The thread that submits what no call would: the tail of a burst, and batches that were held for lack of room.
//!
//! It never runs the application's code. It starts on first need and sleeps while no stream has work for it.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use niobe_debug_flags as flags;
use niobe_host::PerProcess;
use once_cell::sync::OnceCell;

use super::Stream;

/// A batch that stays open from one round to the next is submitted. Linux adds 50 µs to the sleep.
const ROUND: Duration = Duration::from_micros(40);
/// Rounds slow down to this while they only wait for long kernels.
const SLOWEST_ROUND: Duration = Duration::from_millis(2);

/// A stream that the thread looks after.
struct Client {
    stream: Weak<Stream>,
    /// The stream's last batch with commands, as of the last round.
    seen: u64,
}

/// What a round found on a stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Finished,
    /// It waits for the GPU or for another stream.
    Waiting,
    /// The application is adding commands.
    Encoding,
    /// The round submitted a batch, which another stream may have been waiting for.
    Submitted,
}

/// Hands `stream` to the thread until it has nothing left to submit. Returns false if there is no thread.
pub fn add(stream: &Arc<Stream>) -> bool {
    static THREAD: PerProcess<OnceCell<Option<Sender<Client>>>> = PerProcess::new();
    let client = Client {
        stream: Arc::downgrade(stream),
        seen: 0,
    };
    let thread = THREAD.get().get_or_init(start);
    thread.as_ref().is_some_and(|thread| thread.send(client).is_ok())
}

fn start() -> Option<Sender<Client>> {
    let (sender, receiver) = crossbeam_channel::unbounded();
    let mut clients = Vec::new();
    let spawn = || niobe_host::spawn("niobe-submit", move || run(&receiver, &mut clients));
    (flags::EnableAsyncEventsHandler.get() && spawn().is_ok()).then_some(sender)
}

fn run(receiver: &Receiver<Client>, clients: &mut Vec<Client>) {
    let mut pause = ROUND;
    loop {
        let woken_by = if clients.is_empty() {
            receiver.recv().ok()
        } else {
            receiver.recv_timeout(pause).ok()
        };
        clients.extend(woken_by.into_iter().chain(receiver.try_iter()));
        let mut busiest = Activity::Finished;
        clients.retain_mut(|client| {
            let activity = client.visit();
            busiest = busiest.max(activity);
            activity != Activity::Finished
        });
        if busiest == Activity::Submitted {
            while clients.iter().fold(false, |any, client| client.submit_due() | any) {}
        }
        pause = if busiest == Activity::Waiting {
            (pause * 2).min(SLOWEST_ROUND)
        } else {
            ROUND
        };
    }
}

impl Client {
    fn submit_due(&self) -> bool {
        self.stream
            .upgrade()
            .is_some_and(|stream| stream.state.lock().submit_due())
    }

    fn visit(&mut self) -> Activity {
        let Some(stream) = self.stream.upgrade() else {
            return Activity::Finished;
        };
        let previous = std::mem::replace(&mut self.seen, stream.last_seqno());
        // The application is filling and submitting batches by itself, so the lock is left to it.
        if self.seen > previous && stream.timeline.is_submitted(previous) {
            return Activity::Encoding;
        }
        let mut state = stream.state.lock();
        if flags::CsrDispatchMode.get() != flags::DispatchMode::Batched {
            state.request(previous);
        }
        if state.submit_due() {
            return Activity::Submitted;
        }
        if self.seen > previous {
            return Activity::Encoding;
        }
        state.is_with_thread = state.needs_thread();
        if state.is_with_thread {
            Activity::Waiting
        } else {
            Activity::Finished
        }
    }
}
