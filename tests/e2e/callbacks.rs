//! Event callbacks: each fires once, in order, and may do anything.

use std::thread;

use niobe_tests::prelude::*;

const TRIGGERS: [cl_int; 3] = [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE];

/// Registers a callback per trigger, latest first, each writing its trigger and the status it is given.
fn watch(event: &Event) -> Journal<(cl_int, cl_int)> {
    let journal = Journal::default();
    for trigger in TRIGGERS.into_iter().rev() {
        event.on(trigger, journal.writer(move |status| (trigger, status)));
    }
    journal
}

#[test]
fn only_three_statuses_and_a_function_are_accepted() {
    run(|| {
        extern "C" fn never(_: cl_event, _: cl_int, _: *mut c_void) {
            panic!("a refused callback ran");
        }
        let event = Gpu::open().user_event();
        for status in [CL_QUEUED, -1, 4, i32::MAX] {
            assert_eq!(
                cl!(clSetEventCallback(event.raw(), status, Some(never), null_mut())),
                CL_INVALID_VALUE
            );
        }
        assert_eq!(
            cl!(clSetEventCallback(event.raw(), CL_COMPLETE, None, null_mut())),
            CL_INVALID_VALUE
        );
        event.complete();
    });
}

#[test]
fn callbacks_fire_once_each_in_the_order_of_their_statuses() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        // A marker does no work, so it skips statuses.
        let events = [
            digits.append(&gpu.queue.after(&[&gate]), 1),
            gpu.queue.after(&[]).marker(),
        ];
        let journals = events.each_ref().map(watch);
        linger();
        assert!(journals.iter().all(|journal| journal.entries().is_empty()));
        gate.complete();
        gpu.queue.finish();
        for journal in journals {
            assert_eq!(journal.settled(3), TRIGGERS.map(|trigger| (trigger, trigger)));
        }
    });
}

#[test]
fn a_status_that_was_reached_before_registration_fires() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let done = gpu.digits().append(&gpu.queue.after(&[]), 1);
        done.wait().unwrap();
        let mut fired = watch(&done).settled(3);
        fired.sort_unstable();
        assert_eq!(
            fired,
            [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED].map(|trigger| (trigger, trigger))
        );
    });
}

#[test]
fn a_failure_is_the_status_of_early_and_late_callbacks() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let gate = gpu.user_event();
        let failed = gpu.digits().append(&gpu.queue.after(&[&gate]), 1);
        let (early, of_gate) = (watch(&failed), Journal::default());
        gate.on(CL_COMPLETE, of_gate.writer(|status| status));
        gate.set_status(-1234);
        assert_eq!(failed.wait(), Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST));

        let error = failed.status();
        assert!(error < 0);
        assert_eq!(of_gate.settled(1), [-1234]);
        assert_eq!(early.settled(3), TRIGGERS.map(|trigger| (trigger, error)));
        assert_eq!(
            Vec::from_iter(watch(&failed).settled(3).iter().map(|entry| entry.1)),
            [error; 3]
        );
    });
}

#[test]
fn a_callback_gets_its_event_which_answers_even_when_released() {
    run_both_ways(|| {
        extern "C" fn ask(event: cl_event, _: cl_int, journal: *mut c_void) {
            ok(cl!(clRetainEvent(event)));
            // SAFETY: the test's journal outlives the callback, which it waits for.
            let journal = unsafe { &*journal.cast::<Journal<(usize, cl_int)>>() }.clone();
            journal.push((event as usize, Event::from_raw(event).status()));
        }
        let gpu = Gpu::open();
        let (gate, journal) = (gpu.user_event(), Journal::<(usize, cl_int)>::default());
        let event = gpu.digits().append(&gpu.queue.after(&[&gate]), 1);
        let handle = event.raw();
        ok(cl!(clSetEventCallback(
            handle,
            CL_COMPLETE,
            Some(ask),
            (&raw const journal).cast_mut().cast()
        )));
        drop(event);
        gate.complete();
        gpu.queue.finish();
        assert_eq!(journal.settled(1), [(handle as usize, CL_COMPLETE)]);
    });
}

#[test]
fn a_callback_may_enqueue_and_complete_user_events() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (digits, other) = (gpu.digits(), gpu.new_queue(0));
        let [start, middle, end] = [(); 3].map(|()| gpu.user_event());
        let first = digits.append(&gpu.queue.after(&[&start]), 1);
        let last = digits.append(&gpu.queue.after(&[&end]), 3);
        let (inner_digits, inner_middle) = (digits.clone(), middle.clone());
        first.on(CL_COMPLETE, move |_| {
            inner_digits
                .append(&other.after(&[&inner_middle]), 2)
                .on(CL_COMPLETE, move |_| end.complete());
            inner_middle.complete();
        });
        start.complete();
        last.wait().unwrap();
        assert_eq!(digits.number(), 123);
    });
}

#[test]
fn a_callback_may_release_the_last_reference_to_everything() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits, journal) = (gpu.user_event(), gpu.digits(), Journal::default());
        let done = digits.append(&gpu.queue.after(&[&gate]), 1);
        let everything = (done.clone(), gate.clone(), digits, gpu);
        done.on(CL_COMPLETE, journal.writer(move |_| drop(everything)));
        drop(done);
        ok(cl!(clSetUserEventStatus(gate.raw(), CL_COMPLETE)));
        drop(gate);
        // Calls on an unrelated context give a driver without the handler its chance.
        let bystander = Gpu::open();
        eventually(|| {
            bystander.queue.finish();
            !journal.entries().is_empty()
        });
    });
}

#[test]
fn callbacks_that_race_with_completion_all_fire_once() {
    run_both_ways(|| {
        let (gpu, journal) = (Gpu::open(), Journal::default());
        let gates = Vec::from_iter((0..500).map(|_| gpu.user_event()));
        let markers = Vec::from_iter(gates.iter().map(|gate| gpu.queue.after(&[gate]).marker()));
        thread::scope(|scope| {
            scope.spawn(|| gates.iter().for_each(Event::complete));
            for trigger in TRIGGERS {
                let (markers, journal) = (&markers, &journal);
                scope.spawn(move || {
                    for (index, marker) in markers.iter().enumerate() {
                        marker.on(trigger, journal.writer(move |_| 3 * index + trigger as usize));
                    }
                });
            }
        });
        gpu.queue.finish();
        let mut fired = journal.settled(1500);
        fired.sort_unstable();
        assert_same(&fired, &Vec::from_iter(0..1500));
    });
}

#[test]
fn with_the_handler_callbacks_fire_with_no_further_call() {
    run(|| {
        let (gpu, journal) = (Gpu::open(), Journal::default());
        let (kernel, values) = (gpu.common_kernel("add"), gpu.zeros::<u32>(64));
        kernel.args(&[&values, &1u32]);
        for round in 1..=3 {
            (1..100).for_each(|_| gpu.queue.launch(&kernel, 64));
            gpu.queue
                .after(&[])
                .launch(&kernel, 64)
                .on(CL_COMPLETE, journal.writer(|status| status));
            assert_eq!(journal.settled(round), vec![CL_COMPLETE; round]);
        }
        assert!(!driver_threads().is_empty());
        assert_eq!(gpu.read::<u32>(&values), [300; 64]);
    });
}

#[test]
fn without_the_handler_there_is_no_thread_and_callbacks_fire_inside_calls() {
    Run::new().flag("EnableAsyncEventsHandler", false).test(|| {
        let (gpu, journal) = (Gpu::open(), Journal::default());
        let (gate, digits, caller) = (gpu.user_event(), gpu.digits(), thread::current().id());
        let done = digits.append(&gpu.queue.after(&[&gate]), 1);
        gate.on(CL_COMPLETE, journal.writer(|_| thread::current().id()));
        done.on(CL_COMPLETE, journal.writer(|_| thread::current().id()));
        gate.complete();
        assert_eq!(journal.entries()[0], caller);
        gpu.queue.finish();
        assert_eq!(journal.entries(), [caller; 2]);
        assert_eq!(driver_threads(), [""; 0]);
    });
}

#[test]
fn a_call_runs_no_callback_of_another_context() {
    run(|| {
        let (gpu, other, journal) = (Gpu::open(), Gpu::open(), Journal::default());
        let (digits, own_digits) = (other.digits(), gpu.digits());
        // The handler is kept in a callback, so that the next one is due during the calls below.
        let (open, closed) = std::sync::mpsc::channel::<()>();
        for blocks in [Some(closed), None] {
            let (busy, journal) = (other.keep_busy(&other.queue, &other.zeros::<u32>(1)), journal.clone());
            let entries = journal.clone();
            digits.append(&other.queue.after(&[]), 1).on(CL_COMPLETE, move |_| {
                entries.push(thread::current().id());
                blocks.map(|closed| closed.recv());
            });
            drop(busy);
            journal.settled(1);
        }
        for _ in 0..20 {
            let gate = gpu.user_event();
            let done = own_digits.append(&gpu.queue.after(&[&gate]), 0);
            done.on(CL_COMPLETE, |_| {});
            gate.complete();
            done.wait().unwrap();
            gpu.queue.finish();
        }
        drop(open);
        assert!(!journal.settled(2).contains(&thread::current().id()));
    });
}

#[test]
fn callbacks_that_each_enqueue_the_next_transfer_do_not_nest() {
    fn next(queue: Queue, buffer: Mem, left: u32, depths: Journal<u32>) {
        thread_local!(static DEPTH: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
        queue.after(&[]).write(&buffer, 0, &[1u32]).on(CL_COMPLETE, move |_| {
            depths.push(DEPTH.replace(DEPTH.get() + 1));
            if left > 1 {
                next(queue, buffer, left - 1, depths);
            }
            DEPTH.set(DEPTH.get() - 1);
        });
    }
    run_both_ways(|| {
        let (gpu, depths) = (Gpu::open(), Journal::default());
        next(gpu.new_queue(0), gpu.zeros::<u32>(1), 20_000, depths.clone());
        eventually(|| {
            gpu.queue.finish();
            depths.entries().len() == 20_000
        });
        assert_same(&depths.entries(), &[0; 20_000]);
    });
}

#[test]
fn a_callback_has_as_much_stack_as_a_thread_of_the_application() {
    fn stack_size() -> usize {
        let (mut attributes, mut size) = (std::mem::MaybeUninit::uninit(), 0);
        // SAFETY: the first call initialises the attributes.
        unsafe {
            assert_eq!(
                libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()),
                0
            );
            libc::pthread_attr_getstacksize(attributes.as_ptr(), &raw mut size);
        }
        size
    }
    extern "C" fn measure(_: *mut c_void) -> *mut c_void {
        stack_size() as *mut c_void
    }
    run(|| {
        let (mut thread, mut default) = (0, null_mut());
        // SAFETY: the thread uses no argument.
        unsafe {
            assert_eq!(libc::pthread_create(&raw mut thread, null(), measure, null_mut()), 0);
            libc::pthread_join(thread, &raw mut default);
        }
        let (gpu, sizes) = (Gpu::open(), Journal::default());
        let busy = gpu.keep_busy(&gpu.queue, &gpu.zeros::<u32>(1));
        gpu.queue
            .after(&[])
            .marker()
            .on(CL_COMPLETE, sizes.writer(|_| stack_size()));
        drop(busy);
        assert!(sizes.settled(1)[0] >= default as usize);
    });
}

#[test]
fn idle_threads_do_not_wake() {
    fn context_switches() -> Vec<String> {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let statuses = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
        let own =
            statuses.filter(|status| status.starts_with("Name:\tniobe-") && !status.starts_with("Name:\tniobe-sim"));
        own.map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect())
            .collect()
    }
    run(|| {
        let (gpu, journal) = (Gpu::open(), Journal::default());
        let (digits, gate) = (gpu.digits(), gpu.user_event());
        let busy = gpu.keep_busy(&gpu.queue, &gpu.zeros::<u32>(1));
        (0..3).for_each(|_| {
            digits
                .append(&gpu.queue.after(&[]), 1)
                .on(CL_COMPLETE, journal.writer(|status| status))
        });
        drop(busy);
        digits
            .append(&gpu.queue.after(&[&gate]), 2)
            .on(CL_COMPLETE, journal.writer(|status| status));
        journal.settled(3);
        eventually(|| {
            let before = context_switches();
            (0..10).for_each(|_| linger());
            !before.is_empty() && before == context_switches()
        });
        gate.complete();
        journal.settled(4);
    });
}
