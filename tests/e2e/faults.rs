//! A kernel that refuses, interrupts or lacks things, and a GPU that hangs.

use std::ffi::{c_int, c_ulong};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use niobe_i915_sys::{DRM_IOCTL_SYNCOBJ_WAIT, drm_syncobj_wait};
use niobe_probe::hang_next_batch;
use niobe_tests::prelude::*;

use crate::events::check_profiling_times;
use crate::transfers::check_transfers;

const WORDS: usize = 1 << 18;
const LIVE: [Counter; 4] = [
    Counter::LiveHandles,
    Counter::LiveMappings,
    Counter::LiveContexts,
    Counter::LiveSyncobjs,
];
/// How many objects of each kind the device may keep for itself when no context is left.
const KEPT_BY_THE_DEVICE: i64 = 8;

/// Uses most of the driver, and gives either the right result or the first error.
fn workload() -> Result<(), cl_int> {
    let platform = cl3::platform::get_platform_ids()?
        .first()
        .copied()
        .ok_or(CL_PLATFORM_NOT_FOUND_KHR)?;
    let device = Platform::from_raw(platform).devices()[0];
    let context = Context::new(&[device])?;
    let (first, second) = (
        context.queue(device, 0)?,
        context.queue(device, CL_QUEUE_PROFILING_ENABLE)?,
    );
    let program = context.program(COMMON_KERNELS)?;
    program.build("")?;
    let kernel = Kernel::from_raw(create!(clCreateKernel(program.raw(), c"add".as_ptr()))?);

    let host = HostMemory::new(4 * WORDS);
    let borrowed = context.buffer(CL_MEM_USE_HOST_PTR, 4 * WORDS, host.start.0)?;
    let (large, small) = (
        context.buffer(0, 32 * WORDS, null_mut())?,
        context.buffer(0, 16, null_mut())?,
    );
    let gate = Event::from_raw(create!(clCreateUserEvent(context.raw()))?);
    let enqueue = || {
        let mut events = vec![first.after(&[&gate]).tried().fill(&large, &[5u32], 0, 64)?];
        events.push(first.tried().launch(kernel.args(&[&large, &1u32]), 2)?);
        events.push(
            second
                .after(&[&events[1]])
                .tried()
                .copy((&large, 0), (&borrowed, 0), 16)?,
        );
        events.push(second.tried().launch(kernel.args(&[&borrowed, &10u32]), 3)?);
        events.push(second.tried().copy((&borrowed, 0), (&small, 0), 16)?);
        Ok::<_, cl_int>(events)
    };
    let events = enqueue();
    gate.complete();
    let mut result = [0u32; 4];
    let outcome = events.and_then(|events| {
        second.tried().read(&small, 0, &mut result)?;
        events.iter().try_for_each(Event::wait)
    });
    // The host's memory must outlive the commands, whatever became of them.
    [first, second].iter().for_each(|queue| _ = cl!(clFinish(queue.raw())));
    outcome.map(|()| assert_eq!(result, [16, 16, 15, 5]))
}

/// Sends a large buffer through every way to and from a card, and to another GPU and back.
fn workload_with_a_card() -> Result<(), cl_int> {
    const ROWS: usize = 300;
    let platform = cl3::platform::get_platform_ids()?
        .first()
        .copied()
        .ok_or(CL_PLATFORM_NOT_FOUND_KHR)?;
    let devices = Platform::from_raw(platform).devices();
    let context = Context::new(&devices)?;
    let (card, other) = (
        context.queue(devices[0], 0)?,
        context.queue(*devices.last().unwrap(), 0)?,
    );
    let values = Vec::from_iter(0..1024 * ROWS as u32);
    let (size, mut rows, mut all) = (
        size_of_val(&values[..]),
        vec![0u32; values.len()],
        vec![0; values.len()],
    );
    let buffer = context.buffer(0, size, null_mut())?;
    let (mem, origin, region) = (buffer.raw(), [0; 3], [4096, ROWS, 1]);
    let (from, to, at, extent) = (
        values.as_ptr().cast(),
        rows.as_mut_ptr().cast(),
        origin.as_ptr(),
        region.as_ptr(),
    );
    let mut transfers = || {
        card.tried().enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(q, mem, CL_FALSE, 0, size, from, n, waits, event))
        })?;
        for queue in [&card, &other, &card] {
            let migrate = |q, n, waits, event| cl!(clEnqueueMigrateMemObjects(q, 1, &mem, 0, n, waits, event));
            queue.tried().enqueue(migrate)?.wait()?;
        }
        card.tried().enqueue(|q, n, waits, event| {
            cl!(clEnqueueReadBufferRect(
                q, mem, CL_FALSE, at, at, extent, 0, 0, 0, 0, to, n, waits, event
            ))
        })?;
        card.tried().read(&buffer, 0, &mut all)
    };
    let outcome = transfers();
    cl!(clFinish(card.raw()));
    outcome.map(|_| [rows, all].iter().for_each(|seen| assert_same(seen, &values)))
}

fn chosen_workload() -> Result<(), cl_int> {
    if input() { workload_with_a_card() } else { workload() }
}

fn expect_nothing_left_behind() {
    eventually(|| LIVE.iter().all(|&counter| statistics()[counter] <= KEPT_BY_THE_DEVICE));
    eventually(|| driver_threads().len() <= 2);
}

/// Injects the fault at each place in turn, until the workload ends before it.
fn sweep(fault: &str, with_a_card: bool) {
    let run = if with_a_card {
        Run::new().gpus(&["dg2", "tgl"]).sim("LATE", 1)
    } else {
        Run::new()
    }
    .input(with_a_card);
    run.test(|| chosen_workload().unwrap());
    let mut outcomes = (1..).map(|place| {
        let outcome = run.clone().sim(fault, place).test(|| {
            let result = chosen_workload();
            let clean = [
                CL_OUT_OF_RESOURCES,
                CL_OUT_OF_HOST_MEMORY,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                CL_BUILD_PROGRAM_FAILURE,
            ];
            let injected = statistics()[Counter::InjectedFaults] > 0;
            print!("{}", if injected { format!("{result:?}") } else { String::new() });
            match result {
                // A GPU that could not be opened is not offered.
                Err(CL_PLATFORM_NOT_FOUND_KHR) => assert!(injected),
                Err(error) => {
                    assert!(
                        clean.contains(&error) || error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                        "{error}"
                    );
                    chosen_workload().expect("the driver recovers");
                }
                Ok(()) => {}
            }
            expect_nothing_left_behind();
        });
        println!("{fault}={place}: {}", outcome.stdout);
        outcome.stdout
    });
    let injected = Vec::from_iter(outcomes.by_ref().take_while(|result| !result.is_empty()));
    assert!(
        injected.len() > 3 && injected.iter().any(|result| result.starts_with("Err")),
        "{injected:?}"
    );
}

#[test]
fn any_ioctl_may_fail() {
    sweep("FAIL_IOCTL", false);
}

#[test]
fn any_ioctl_may_fail_while_memory_goes_to_and_from_a_card() {
    sweep("FAIL_IOCTL", true);
}

#[test]
fn any_mapping_may_fail() {
    sweep("FAIL_MMAP", false);
}

#[test]
fn interrupted_ioctls_are_repeated() {
    for period in [2, 3] {
        Run::new().sim("INTERRUPT_EVERY", period).test(|| {
            workload().unwrap();
            assert!(statistics()[Counter::InjectedFaults] > 10);
        });
    }
}

#[test]
fn contexts_that_come_and_go_leave_nothing_behind() {
    run_both_ways(|| {
        (0..30).for_each(|_| workload().unwrap());
        expect_nothing_left_behind();
    });
}

#[test]
fn missing_kernel_features_change_no_result() {
    for feature in ["userptr", "userptr-probe", "mmap-offset", "create-ext"] {
        println!("without {feature}");
        Run::new().sim("HIDE", feature).test(|| {
            workload().unwrap();
            check_transfers();
        });
    }
}

#[test]
fn profiling_times_survive_the_counters_wrap() {
    // The GPU's counter has 36 bits, of which some commands store 32. The test takes at least 0.3 s, or 5,000,000 ticks.
    for bits in [32, 36] {
        Run::new()
            .sim("CLOCK_START", (1u64 << bits) - 4_000_000)
            .test(check_profiling_times);
    }
}

#[test]
fn a_hang_fails_the_affected_events_and_ends_every_wait() {
    run_both_ways(|| {
        let (gpu, bystander, statuses) = (Gpu::open(), Gpu::open(), Journal::default());
        let (digits, safe, other) = (gpu.digits(), bystander.digits(), gpu.new_queue(0));
        let before = digits.append(&gpu.queue.after(&[]), 1);
        before.wait().unwrap();
        safe.append(&bystander.queue.after(&[]), 1).wait().unwrap();

        hang_next_batch();
        let hung = digits.append(&gpu.queue.after(&[]), 2);
        hung.on(CL_COMPLETE, statuses.writer(|status| status));
        let dependant = digits.append(&other.after(&[&hung]), 3);
        assert_eq!(
            [dependant.wait(), hung.wait()],
            [Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST); 2]
        );
        cl!(clFinish(gpu.queue.raw()));
        assert!(hung.status() < 0 && statuses.settled(1) == [hung.status()]);
        assert_eq!(before.status(), CL_COMPLETE);

        safe.append(&bystander.queue.after(&[]), 2).wait().unwrap();
        assert_eq!(safe.number(), 12);
    });
}

#[test]
fn a_new_context_works_after_repeated_bans() {
    run_both_ways(|| {
        for _ in 0..8 {
            let gpu = Gpu::open();
            let digits = gpu.digits();
            hang_next_batch();
            assert!(digits.append(&gpu.queue.after(&[]), 1).wait().is_err());
            workload().unwrap();
        }
        expect_nothing_left_behind();
    });
}

#[test]
fn a_kernel_that_never_ends_fails_its_event() {
    Run::new().sim("HANG_AFTER_MS", 200).test(|| {
        let gpu = Gpu::open();
        let (kernel, value) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1));
        assert!(
            gpu.queue
                .after(&[])
                .launch(kernel.args(&[&value, &u32::MAX]), 1)
                .wait()
                .is_err()
        );
    });
}

#[test]
fn a_wait_ioctl_that_keeps_failing_neither_spins_nor_hides_the_end() {
    static WAITS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn spoil_waits(_: c_int, request: c_ulong, argument: *mut c_void) {
        if request == DRM_IOCTL_SYNCOBJ_WAIT.code {
            WAITS.fetch_add(1, Ordering::Relaxed);
            // SAFETY: that is the request's argument. No flags of these are valid.
            unsafe { (*argument.cast::<drm_syncobj_wait>()).flags = u32::MAX };
        }
    }
    extern "C" fn keep(_: &mut niobe_probe::Fetched) {}
    Run::new().lenient().sim("WALKER_US", 300_000).test(|| {
        let gpu = Gpu::open();
        let digits = gpu.digits();
        niobe_probe::intercept(spoil_waits, keep);
        let started = Instant::now();
        digits.append(&gpu.queue.after(&[]), 4).wait().unwrap();
        assert!((1..=started.elapsed().as_millis() as usize).contains(&WAITS.load(Ordering::Relaxed)));
        assert_eq!(digits.number(), 4);
    });
}
