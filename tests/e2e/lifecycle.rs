//! The ends of a process: `exit` with work under way, releases from `atexit`, and `fork`.

use std::sync::Mutex;

use niobe_tests::prelude::*;

#[test]
fn calls_from_atexit_work() {
    run_both_ways(|| {
        static KEPT: Mutex<Option<(Gpu, Digits)>> = Mutex::new(None);
        extern "C" fn at_exit() {
            let (gpu, digits) = KEPT.lock().unwrap().take().unwrap();
            digits.append(&gpu.queue.after(&[]), 2).wait().unwrap();
            assert_eq!(digits.number(), 12);
        }
        // Registered before the driver is loaded, so it runs after any handler of the driver's.
        // SAFETY: the function takes nothing and lives as long as the process.
        assert_eq!(unsafe { libc::atexit(at_exit) }, 0);
        let gpu = Gpu::open();
        let digits = gpu.digits();
        digits.append(&gpu.queue.after(&[]), 1).on(CL_COMPLETE, drop);
        *KEPT.lock().unwrap() = Some((gpu, digits));
    });
}

#[test]
fn a_process_may_exit_with_work_running_and_blocked() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (kernel, value, never) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1), gpu.user_event());
        kernel.args(&[&value, &10_000u32]);
        (0..100).for_each(|_| gpu.queue.after(&[]).launch(&kernel, 1).on(CL_COMPLETE, drop));
        gpu.queue.after(&[&never]).launch(&kernel, 1);
        std::process::exit(0);
    });
}

/// Runs `child` in a forked process, which then exits in the ordinary way, and expects it to pass.
fn in_fork(child: impl FnOnce()) {
    // SAFETY: the child only calls the driver, whose safety after `fork` is what is tested.
    let id = unsafe { libc::fork() };
    if id == 0 {
        child();
        std::process::exit(0);
    }
    let mut status = -1;
    // SAFETY: `status` is a place for an int.
    unsafe { libc::waitpid(id, &raw mut status, 0) };
    assert_eq!(status, 0, "the forked child failed");
}

#[test]
fn a_forked_child_cannot_harm_its_parents_objects() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, digits, large) = (gpu.user_event(), gpu.digits(), gpu.buffer(&vec![7u32; 1 << 20]));
        digits.append(&gpu.queue.after(&[]), 1).on(CL_COMPLETE, drop);
        let held = digits.append(&gpu.queue.after(&[&gate]), 2);
        let add = gpu.common_kernel("add");
        add.args(&[&large, &1u32]);
        in_fork(|| {
            assert!(gpu.queue.tried().launch(&add, 1).is_err());
            assert!(gpu.queue.tried().write(&large, 0, &[9u32]).is_err());
            assert!(held.wait().is_err() && cl!(clFinish(gpu.queue.raw())) < 0);
            cl!(clSetUserEventStatus(gate.raw(), CL_COMPLETE));
            cl!(clReleaseMemObject(large.raw()));
            cl!(clReleaseCommandQueue(gpu.queue.raw()));
            cl!(clReleaseContext(gpu.context.raw()));
        });
        gate.complete();
        gpu.queue.launch(&add, 2);
        assert_eq!((&gpu.read::<u32>(&large)[..3], digits.number()), (&[8, 8, 7][..], 12));
    });
}

#[test]
fn a_forked_child_can_make_its_own_context() {
    run_both_ways(|| {
        fn work() {
            let (gpu, journal) = (Gpu::open(), Journal::default());
            let digits = gpu.digits();
            digits.append(&gpu.queue, 4);
            digits
                .append(&gpu.queue.after(&[]), 2)
                .on(CL_COMPLETE, journal.writer(|status| status));
            gpu.queue.finish();
            assert_eq!((journal.settled(1), digits.number()), (vec![CL_COMPLETE], 42));
        }
        let _alive_across_the_fork = Gpu::open();
        work();
        in_fork(work);
        work();
    });
}

#[test]
fn a_child_that_shares_its_parents_memory_may_close_the_render_node() {
    run(|| {
        extern "C" fn close_descriptors(_: *mut c_void) -> i32 {
            // SAFETY: the child has a descriptor table of its own, and ends here.
            (3..64).for_each(|fd| _ = unsafe { libc::close(fd) });
            0
        }
        let gpu = Gpu::open();
        let digits = gpu.digits();
        let (mut stack, mut status) = (vec![0u128; 1 << 16], -1);
        // SAFETY: these are `vfork`'s flags, so this thread rests while the child runs on a stack of its own.
        unsafe {
            let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
            let id = libc::clone(
                close_descriptors,
                stack.as_mut_ptr_range().end.cast(),
                flags,
                null_mut(),
            );
            libc::waitpid(id, &raw mut status, 0);
        }
        digits.append(&gpu.queue, 7);
        gpu.queue.finish();
        assert_eq!((status, digits.number()), (0, 7));
    });
}

#[test]
fn no_release_waits_for_the_gpu() {
    run(|| {
        let gpu = Gpu::open();
        let (queue, out) = (gpu.new_queue(0), gpu.zeros::<u32>(1));
        let first = queue.after(&[]).marker();
        let busy = gpu.keep_busy(&queue, &out);
        let last = queue.after(&[]).marker();
        // An event is then the last to hold the queue.
        drop((queue, last, first));
        drop(busy);
        eventually(|| gpu.read::<u32>(&out) == [7]);
    });
}
