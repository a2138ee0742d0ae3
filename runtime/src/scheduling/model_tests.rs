//! The real events, queues and handler under seeded random orders of threads, with commands that need no GPU.

use std::sync::{Arc, Mutex};

use opencl_sys::*;
use shuttle::scheduler::RandomScheduler;
use shuttle::thread::{self, ThreadId};
use shuttle::{Config, Runner};

use super::event::DEPENDENCY_FAILED;
use super::handler::handler;
use super::*;
use crate::context::{Devices, Diagnostics};
use crate::{Context, Ref};

const ORDERS: usize = 1000;
const SUBMITTED: Trigger = Trigger::ALL[0];
const RUNNING: Trigger = Trigger::ALL[1];

/// A queue whose first command, `marker`, waits for the user event `gate`.
struct World {
    queue: Ref<Queue>,
    gate: Ref<Event>,
    marker: Ref<Event>,
    /// What the callbacks and commands did, in order.
    log: Mutex<Vec<(u32, Status, ThreadId)>>,
}

type Shared = Arc<World>;

fn enqueue(queue: &Ref<Queue>, waits: &[Ref<Event>], command: impl Command + Send + Sync + 'static) -> Ref<Event> {
    let options = EnqueueOptions {
        waits,
        wants_event: true,
        ..EnqueueOptions::new(CL_COMMAND_MARKER)
    };
    Queue::enqueue(queue, options, command).unwrap().unwrap()
}

impl World {
    fn note(&self, number: u32, status: Status) {
        // Neither a callback nor a held command runs under a lock, so another thread can get in.
        thread::yield_now();
        let id = thread::current().id();
        self.log.lock().unwrap().push((number, status, id));
    }

    fn on(self: &Shared, event: &Ref<Event>, trigger: Trigger, number: u32) {
        let world = self.clone();
        Event::on(event, trigger, Box::new(move |_, status| world.note(number, status)));
    }

    fn set(&self, status: Status) -> bool {
        Event::set_user_status(&self.gate, status).is_ok()
    }

    fn entries(&self) -> Vec<(u32, Status)> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .map(|&(number, status, _)| (number, status))
            .collect()
    }
}

/// Runs `prepare`, then `threads` at once, and `check` when there are `entries`. A thread that never ends is a failure.
fn explore(prepare: fn(&Shared), threads: &'static [fn(&Shared)], entries: usize, check: fn(&Shared)) {
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(7, ORDERS), config).run(move || {
        handler().start();
        let context = Context::new(
            Devices::new(),
            &[],
            Diagnostics {
                notify: None,
                hint_levels: 0,
            },
        );
        let queue = Queue::new(context.clone(), 0, Properties::default());
        let gate = Event::user(context);
        let marker = enqueue(&queue, std::slice::from_ref(&gate), Marker);
        let world = Arc::new(World {
            queue,
            gate,
            marker,
            log: Mutex::default(),
        });
        prepare(&world);
        let spawn = |body: &'static fn(&Shared)| {
            let world = world.clone();
            thread::spawn(move || body(&world))
        };
        for thread in Vec::from_iter(threads.iter().map(spawn)) {
            thread.join().unwrap();
        }
        while world.entries().len() < entries {
            thread::yield_now();
        }
        handler().inbox.close();
        assert_eq!(world.entries().len(), entries);
        check(&world);
    });
}

#[test]
fn callbacks_fire_once_in_the_order_of_their_statuses() {
    explore(
        |world| {
            Trigger::ALL
                .into_iter()
                .zip(0..)
                .for_each(|(trigger, number)| world.on(&world.marker, trigger, number))
        },
        &[
            |world| assert!(world.set(Status::COMPLETE)),
            |world| assert_eq!(Event::wait(&world.marker), Status::COMPLETE),
        ],
        3,
        |world| {
            assert_eq!(
                world.entries(),
                [(0, Status::SUBMITTED), (1, Status::RUNNING), (2, Status::COMPLETE)]
            )
        },
    );
}

#[test]
fn a_callback_that_races_with_a_failure_fires_once_with_the_error() {
    explore(
        |_| (),
        &[
            |world| world.on(&world.marker, SUBMITTED, 0),
            |world| world.on(&world.marker, RUNNING, 0),
            |world| assert!(world.set(Status(-7))),
        ],
        2,
        |world| assert_eq!(world.entries(), [(0, DEPENDENCY_FAILED); 2]),
    );
}

#[test]
fn only_one_of_two_ends_counts() {
    fn end(world: &Shared, status: Status) {
        assert_eq!(world.set(status), Event::status(&world.gate) == status);
    }
    explore(
        |world| world.on(&world.gate, Trigger::COMPLETE, 0),
        &[|world| end(world, Status::COMPLETE), |world| end(world, Status(-1))],
        1,
        |world| assert_eq!(world.entries(), [(0, Event::status(&world.gate))]),
    );
}

#[test]
fn commands_that_race_with_their_gate_run_once_in_order_and_no_waiter_misses_it() {
    fn two_commands(world: &Shared) {
        for (number, executor) in [(1, Executor::Callback), (2, Executor::Cpu)] {
            let own = world.clone();
            enqueue(
                &world.queue,
                &[],
                OnCpu(executor, move || own.note(number, Status::RUNNING)),
            );
        }
        Queue::finish(&world.queue).unwrap();
        assert_eq!(world.entries().len(), 2);
    }
    explore(
        |_| (),
        &[
            two_commands,
            |world| _ = Event::wait(&world.marker),
            |world| assert!(world.set(Status::COMPLETE)),
        ],
        2,
        |world| assert_eq!(world.entries(), [(1, Status::RUNNING), (2, Status::RUNNING)]),
    );
}

#[test]
fn a_call_leaves_the_callbacks_of_other_events_to_the_handler() {
    fn set(world: &Shared) {
        world.set(Status::COMPLETE);
        world.note(2, Status::COMPLETE);
    }
    explore(
        |world| {
            world.on(&world.gate, Trigger::COMPLETE, 0);
            world.on(&world.marker, Trigger::COMPLETE, 1);
        },
        &[set],
        3,
        |world| {
            let mut log = world.log.lock().unwrap();
            log.sort_by_key(|entry| entry.0);
            assert!(log[0].2 == log[2].2 && log[1].2 != log[2].2);
        },
    );
}

#[test]
fn a_callback_that_becomes_due_inside_another_runs_after_it() {
    fn prepare(world: &Shared) {
        let own = world.clone();
        let outer = move |_: &Ref<Event>, status| {
            own.on(&own.gate, Trigger::COMPLETE, 2);
            own.note(1, status);
        };
        Event::on(&world.marker, Trigger::COMPLETE, Box::new(outer));
    }
    explore(
        prepare,
        &[
            |world| assert!(world.set(Status::COMPLETE)),
            |world| _ = Event::wait(&world.marker),
        ],
        2,
        |world| assert_eq!(world.entries(), [(1, Status::COMPLETE), (2, Status::COMPLETE)]),
    );
}

#[test]
fn a_callback_may_wait_for_a_user_event_that_a_later_callback_sets() {
    fn prepare(world: &Shared) {
        let own = world.clone();
        let outer = move |_: &Ref<Event>, _| {
            let awaited = Event::user(own.queue.context().clone());
            let set = awaited.clone();
            Event::on(
                &own.gate,
                Trigger::COMPLETE,
                Box::new(move |_, status| Event::set_user_status(&set, status).unwrap()),
            );
            own.note(1, Event::wait(&awaited));
        };
        Event::on(&world.marker, Trigger::COMPLETE, Box::new(outer));
    }
    explore(
        prepare,
        &[
            |world| assert!(world.set(Status::COMPLETE)),
            |world| _ = Event::wait(&world.marker),
        ],
        1,
        |world| assert_eq!(world.entries(), [(1, Status::COMPLETE)]),
    );
}
