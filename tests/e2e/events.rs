//! The order of commands, user events, failure and profiling, with the async handler and without it.

use std::thread;

use niobe_tests::prelude::*;

const FAILED_WAIT: Result<(), cl_int> = Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

#[test]
fn a_user_event_is_set_once_and_only_to_an_end() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let event = gpu.user_event();
        let set = |event: &Event, status| cl!(clSetUserEventStatus(event.raw(), status));
        assert_eq!(event.status(), CL_SUBMITTED);
        assert_eq!(
            [CL_RUNNING, CL_SUBMITTED, CL_QUEUED].map(|status| set(&event, status)),
            [CL_INVALID_VALUE; 3]
        );
        event.complete();
        assert_eq!(
            [CL_COMPLETE, -1].map(|status| set(&event, status)),
            [CL_INVALID_OPERATION; 2]
        );
        assert_eq!(event.status(), CL_COMPLETE);
        assert_eq!(set(&gpu.queue.after(&[]).marker(), CL_COMPLETE), CL_INVALID_EVENT);
    });
}

#[test]
fn an_in_order_queue_waits_behind_a_user_event() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        digits.append(&gpu.queue.after(&[]), 1).wait().unwrap();
        digits.append(&gpu.queue.after(&[&gate]), 2);
        let behind = digits.append(&gpu.queue.after(&[]), 3);
        gpu.queue.flush();
        linger();
        assert_eq!((behind.status(), digits.number()), (CL_QUEUED, 1));
        gate.complete();
        behind.wait().unwrap();
        assert_eq!(digits.number(), 123);
    });
}

#[test]
fn an_out_of_order_queue_holds_back_only_dependants() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        let queue = gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let held = digits.append(&queue.after(&[&gate]), 2);
        digits.append(&queue.after(&[&held]), 3);
        digits.append(&queue.after(&[]), 1).wait().unwrap();
        assert_eq!(held.status(), CL_QUEUED);
        gate.complete();
        queue.finish();
        assert_eq!(digits.number(), 123);
    });
}

#[test]
fn a_barrier_holds_back_what_follows_and_a_marker_does_not() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        let queue = gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        digits.append(&queue.after(&[&gate]), 2);
        let marker = queue.after(&[]).marker();
        digits.append(&queue.after(&[]), 1).wait().unwrap();
        queue.barrier();
        let last = digits.append(&queue.after(&[]), 3);
        queue.flush();
        linger();
        assert!(marker.status() > CL_RUNNING && last.status() > CL_RUNNING);
        gate.complete();
        queue.finish();
        assert_eq!((marker.status(), digits.number()), (CL_COMPLETE, 123));
    });
}

#[test]
fn events_order_commands_across_queues_with_no_flush() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (digits, queues) = (gpu.digits(), [(); 3].map(|()| gpu.new_queue(0)));
        let first = digits.append(&queues[0].after(&[]), 1);
        let last = (2..=9).fold(first, |before, digit| {
            digits.append(&queues[digit as usize % 3].after(&[&before]), digit)
        });
        last.wait().unwrap();
        assert_eq!(digits.number(), 123_456_789);
    });
}

#[test]
fn a_held_launch_keeps_the_arguments_and_objects_it_was_given() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, kernel, out) = (gpu.user_event(), gpu.common_kernel("mix_two"), gpu.zeros::<u32>(1));
        let (a, b) = (gpu.buffer(&[2u32]), gpu.buffer(&[4u32]));
        gpu.queue
            .after(&[&gate])
            .launch(kernel.args(&[&out, &a, &b, &1001u32]), 1);
        kernel.args(&[&a, &a, &a, &0u32]);
        drop((kernel, a, b));
        let _reusing_their_memory = [(); 8].map(|()| gpu.buffer(&[99u32]));
        gate.complete();
        assert_eq!(gpu.read::<u32>(&out), [2 * 31 + 4 * 17 + 1001]);
    });
}

#[test]
fn failure_spreads_to_dependants_only_and_the_queue_stays_usable() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        let unordered = gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let before = digits.append(&gpu.queue.after(&[]), 1);
        let waiting = digits.append(&gpu.queue.after(&[&gate]), 7);
        let behind = digits.append(&gpu.queue.after(&[]), 8);
        let elsewhere = digits.append(&unordered.after(&[&behind]), 9);
        let unrelated = digits.append(&unordered.after(&[&before]), 2);
        gate.set_status(-5);

        for failed in [&gate, &waiting, &behind, &elsewhere] {
            assert_eq!(failed.wait(), FAILED_WAIT);
            assert!(failed.status() < 0);
        }
        digits.append(&gpu.queue.after(&[&unrelated]), 3).wait().unwrap();
        assert_eq!(digits.number(), 123);
    });
}

#[test]
fn a_command_that_waits_for_a_failed_event_does_not_run() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits, buffer) = (gpu.user_event(), gpu.digits(), gpu.buffer(&[1u32]));
        gate.set_status(-5);
        assert_eq!(digits.append(&gpu.queue.after(&[&gate]), 1).wait(), FAILED_WAIT);
        let mut host = [0u32];
        assert_eq!(
            gpu.queue.after(&[&gate]).tried().read(&buffer, 0, &mut host).map(drop),
            FAILED_WAIT
        );
        assert_eq!((digits.number(), host), (0, [0]));
    });
}

#[test]
fn another_thread_ends_every_kind_of_wait() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, buffer) = (gpu.user_event(), gpu.buffer(&[5u32]));
        let filled = gpu.queue.after(&[&gate]).fill(&buffer, &[6u32], 0, 4);
        thread::scope(|scope| {
            let waits = [
                scope.spawn(|| gate.wait().unwrap()),
                scope.spawn(|| filled.wait().unwrap()),
                scope.spawn(|| gpu.queue.finish()),
                scope.spawn(|| assert_eq!(gpu.read::<u32>(&buffer), [6])),
            ];
            linger();
            assert!(!waits.iter().any(|wait| wait.is_finished()));
            gate.complete();
        });
    });
}

#[test]
fn a_polled_status_only_moves_forward_and_ends() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (kernel, value) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1));
        let events = [(); 20].map(|()| gpu.queue.after(&[]).launch(kernel.args(&[&value, &2000u32]), 1));
        let mut seen = [CL_QUEUED; 20];
        eventually(|| {
            for (event, seen) in events.iter().zip(&mut seen) {
                let status = event.status();
                assert!((CL_COMPLETE..=*seen).contains(&status), "{status} after {seen}");
                *seen = status;
            }
            seen == [CL_COMPLETE; 20]
        });
    });
}

#[test]
fn a_released_queue_still_does_its_work() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits) = (gpu.user_event(), gpu.digits());
        let done = digits.append(&gpu.new_queue(0).after(&[&gate]), 4);
        gate.complete();
        done.wait().unwrap();
        assert_eq!(digits.number(), 4);
    });
}

#[test]
fn malformed_wait_lists_are_refused() {
    run(|| {
        let (gpu, other) = (Gpu::open(), Gpu::open());
        let [own, foreign] = [&gpu, &other].map(|gpu| gpu.queue.after(&[]).marker());
        let marker = |count, list| cl!(clEnqueueMarkerWithWaitList(gpu.queue.raw(), count, list, null_mut()));
        assert_eq!(
            [marker(1, null()), marker(0, &own.raw())],
            [CL_INVALID_EVENT_WAIT_LIST; 2]
        );
        assert_eq!(marker(1, &foreign.raw()), CL_INVALID_CONTEXT);
        assert_eq!(
            cl!(clWaitForEvents(2, [own.raw(), foreign.raw()].as_ptr())),
            CL_INVALID_CONTEXT
        );
    });
}

const STAGES: [cl_uint; 5] = [
    CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_COMMAND_SUBMIT,
    CL_PROFILING_COMMAND_START,
    CL_PROFILING_COMMAND_END,
    CL_PROFILING_COMMAND_COMPLETE,
];

/// Runs commands of every kind for a while, and expects ordered times on the device's clock.
pub fn check_profiling_times() {
    let gpu = Gpu::open();
    let queue = gpu.new_queue(CL_QUEUE_PROFILING_ENABLE);
    let (kernel, buffer) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1024));
    let now = || cl3::device::get_device_and_host_timer(gpu.device.raw()).unwrap()[0];
    let mut previous_end = now();
    for _ in 0..10 {
        let events = [
            queue.after(&[]).launch(kernel.args(&[&buffer, &5000u32]), 1),
            queue.after(&[]).fill(&buffer, &[1u32], 0, 2048),
            queue.after(&[]).marker(),
            queue.after(&[]).copy((&buffer, 0), (&buffer, 2048), 2048),
            queue.after(&[]).read(&buffer, 0, &mut [0u32; 16]),
        ];
        let times = events
            .each_ref()
            .map(|event| STAGES.map(|stage| event.profiling().info::<u64>(stage)));
        for stages @ [_, _, start, end, _] in times {
            assert!(
                stages.is_sorted() && previous_end <= start,
                "{previous_end}, then {times:?}"
            );
            previous_end = end;
        }
        assert!(times[0][2] < times[0][3] && previous_end <= now(), "{times:?}");
        linger();
    }
}

#[test]
fn profiling_times_are_ordered() {
    run_both_ways(check_profiling_times);
}

#[test]
fn only_a_completed_command_of_a_profiling_queue_has_times() {
    run(|| {
        let gpu = Gpu::open();
        let gate = gpu.user_event();
        let held = gpu.new_queue(CL_QUEUE_PROFILING_ENABLE).after(&[&gate]).marker();
        let ask = |event: &Event| event.profiling().query(CL_PROFILING_COMMAND_END, 0, null_mut(), &mut 0);
        assert_eq!(ask(&held), CL_PROFILING_INFO_NOT_AVAILABLE);
        gate.complete();
        let unprofiled = gpu.queue.after(&[&held]).marker();
        unprofiled.wait().unwrap();
        assert_eq!([&gate, &unprofiled].map(ask), [CL_PROFILING_INFO_NOT_AVAILABLE; 2]);
        ok(ask(&held));
    });
}
