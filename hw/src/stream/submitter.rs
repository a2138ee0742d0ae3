//! The thread that sends what no call would: the tail of a burst, and batches that were held for lack of room.
//!
//! It never runs the application's code. It starts on first need and sleeps while no stream has work for it.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use niobe_debug_flags as flags;
use niobe_host::{Mutex, PerProcess};

use super::Stream;

/// A batch that stays open from one round to the next is sent. Linux adds 50 µs to the sleep.
const ROUND: Duration = Duration::from_micros(40);
/// Rounds slow down to this while they only wait for long kernels.
const SLOWEST_ROUND: Duration = Duration::from_millis(2);

static SUBMITTER: PerProcess<Submitter> = PerProcess::new();

#[derive(Default)]
struct Submitter {
    thread: OnceLock<Option<Thread>>,
    newcomers: Mutex<Vec<Client>>,
}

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
    Moving,
    /// The round sent a batch, which another stream may have been waiting for.
    Sent,
}

/// Puts `stream` in the thread's care until it has nothing left to send. Returns false if there is no thread.
pub fn enlist(stream: &Arc<Stream>) -> bool {
    if !flags::EnableAsyncEventsHandler.get() {
        return false;
    }
    let submitter = SUBMITTER.get();
    let Some(thread) = submitter
        .thread
        .get_or_init(|| niobe_host::spawn("niobe-submit", || submitter.run()).ok())
    else {
        return false;
    };
    submitter.newcomers.lock().push(Client {
        stream: Arc::downgrade(stream),
        seen: 0,
    });
    thread.unpark();
    true
}

impl Submitter {
    fn run(&self) {
        let (mut clients, mut pause) = (Vec::new(), ROUND);
        loop {
            clients.append(&mut self.newcomers.lock());
            let mut busiest = Activity::Finished;
            clients.retain_mut(|client| {
                let activity = client.visit();
                busiest = busiest.max(activity);
                activity != Activity::Finished
            });
            pause = if busiest == Activity::Waiting {
                (pause * 2).min(SLOWEST_ROUND)
            } else {
                ROUND
            };
            match busiest {
                Activity::Finished => thread::park(),
                Activity::Waiting | Activity::Moving => thread::park_timeout(pause),
                Activity::Sent => {
                    while clients.iter().fold(false, |sent, client| client.send_held() | sent) {}
                    thread::park_timeout(pause);
                }
            }
        }
    }
}

impl Client {
    /// Sends what is due, and returns whether there was any.
    fn send_held(&self) -> bool {
        self.stream
            .upgrade()
            .is_some_and(|stream| stream.pipe.lock().submit_due(&stream.timeline))
    }

    fn visit(&mut self) -> Activity {
        let Some(stream) = self.stream.upgrade() else {
            return Activity::Finished;
        };
        let previous = std::mem::replace(&mut self.seen, stream.last_seqno());
        // The application is filling and sending batches by itself; the lock is left to it.
        if self.seen > previous && stream.is_submitted(previous) {
            return Activity::Moving;
        }
        let mut pipe = stream.pipe.lock();
        if flags::CsrDispatchMode.get() != flags::DispatchMode::Batched {
            pipe.demand(previous);
        }
        if pipe.submit_due(&stream.timeline) {
            return Activity::Sent;
        }
        if self.seen > previous {
            return Activity::Moving;
        }
        pipe.enlisted = pipe.needs_thread();
        if pipe.enlisted {
            Activity::Waiting
        } else {
            Activity::Finished
        }
    }
}
