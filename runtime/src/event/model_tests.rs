//! The state machine and the wake-ups, under seeded random orders of threads.

use std::sync::{Arc, Mutex};

use shuttle::scheduler::RandomScheduler;
use shuttle::{Config, Runner, thread};

use super::bell::Bell;
use super::lifecycle::{Lifecycle, Outcome};
use super::{Status, Trigger};

const ORDERS: usize = 3000;

/// Callbacks and dependants are numbers, and the logs show what became of them.
struct Subject {
    life: Lifecycle<u32, u32>,
    bell: Bell,
    fired: Mutex<Vec<(u32, Status)>>,
    released: Mutex<Vec<u32>>,
}

impl Subject {
    fn call(&self, callback: u32, status: Status) {
        // A callback runs under no lock, so another thread can get in.
        thread::yield_now();
        self.fired.lock().unwrap().push((callback, status));
    }

    fn on(&self, trigger: Trigger, callback: u32) {
        self.life
            .add_callback(trigger, callback, |callback, status| self.call(callback, status));
    }

    fn advance(&self, status: Status, seqno: Option<u64>) -> bool {
        let Some(change) = self.life.advance(status, seqno) else {
            return false;
        };
        self.released.lock().unwrap().extend(change.dependants);
        if change.has_sleepers {
            self.bell.ring();
        }
        if change.has_callbacks {
            self.life.fire(|callback, status| self.call(callback, status));
        }
        true
    }

    fn sleep_until_released(&self) {
        loop {
            let ticket = self.bell.ticket();
            if self.life.announce_sleeper() != Outcome::Held {
                return;
            }
            self.bell.sleep(ticket, None);
        }
    }
}

/// Runs `prepare`, then `threads` at once, then `check`. A thread that never ends is a failure.
fn explore(prepare: fn(&Subject), threads: &'static [fn(&Subject)], check: fn(&Subject)) {
    Runner::new(RandomScheduler::new_from_seed(7, ORDERS), Config::new()).run(move || {
        let (bell, fired, released) = Default::default();
        let subject = Arc::new(Subject {
            life: Lifecycle::new(Status::QUEUED, None),
            bell,
            fired,
            released,
        });
        prepare(&subject);
        let spawn = |body: &'static fn(&Subject)| {
            let subject = subject.clone();
            thread::spawn(move || body(&subject))
        };
        let handles: Vec<_> = threads.iter().map(spawn).collect();
        handles.into_iter().for_each(|handle| handle.join().unwrap());
        check(&subject);
    });
}

#[test]
fn callbacks_fire_in_the_order_of_their_statuses() {
    explore(
        |subject| {
            Trigger::ALL
                .into_iter()
                .zip(0..)
                .for_each(|(trigger, number)| subject.on(trigger, number))
        },
        &[
            |subject| _ = subject.advance(Status::SUBMITTED, Some(1)),
            |subject| _ = subject.advance(Status::RUNNING, None),
            |subject| _ = subject.advance(Status::COMPLETE, None),
        ],
        |subject| {
            assert_eq!(
                *subject.fired.lock().unwrap(),
                [(0, Status::SUBMITTED), (1, Status::RUNNING), (2, Status::COMPLETE)]
            );
        },
    );
}

#[test]
fn a_callback_that_races_with_a_failure_fires_once_with_the_error() {
    explore(
        |_| (),
        &[
            |subject| subject.on(Trigger::ALL[0], 0),
            |subject| subject.on(Trigger::ALL[2], 1),
            |subject| _ = subject.advance(Status(-7), None),
        ],
        |subject| {
            let mut fired = subject.fired.lock().unwrap();
            fired.sort_by_key(|(number, _)| *number);
            assert_eq!(*fired, [(0, Status(-7)), (1, Status(-7))]);
        },
    );
}

#[test]
fn only_one_of_two_ends_counts() {
    fn end(subject: &Subject, status: Status) {
        assert_eq!(subject.advance(status, None), subject.life.status() == status);
    }
    explore(
        |subject| subject.on(Trigger::ALL[2], 0),
        &[
            |subject| end(subject, Status::COMPLETE),
            |subject| end(subject, Status(-1)),
        ],
        |subject| assert_eq!(*subject.fired.lock().unwrap(), [(0, subject.life.status())]),
    );
}

#[test]
fn a_dependant_is_released_once_or_told_that_it_need_not_wait() {
    explore(
        |_| (),
        &[
            |subject| {
                if subject.life.follow(|| 5) != Outcome::Held {
                    subject.released.lock().unwrap().push(5);
                }
            },
            |subject| _ = subject.advance(Status::SUBMITTED, Some(1)),
            |subject| _ = subject.advance(Status::COMPLETE, None),
        ],
        |subject| assert_eq!(*subject.released.lock().unwrap(), [5]),
    );
}

#[test]
fn no_sleeper_misses_the_end() {
    explore(
        |_| (),
        &[
            Subject::sleep_until_released,
            Subject::sleep_until_released,
            |subject| subject.bell.ring(),
            |subject| {
                _ = (
                    subject.advance(Status::RUNNING, None),
                    subject.advance(Status::COMPLETE, None),
                )
            },
        ],
        |subject| assert_eq!(subject.life.status(), Status::COMPLETE),
    );
}
