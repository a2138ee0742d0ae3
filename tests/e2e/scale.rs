//! Very many commands: time stays linear, and neither the stack nor the heap grows.

use std::thread;

use niobe_tests::prelude::*;

/// Far too little for a recursion over a chain.
const SMALL_STACK: usize = 256 << 10;

/// A million markers on two queues, each waiting for the one before. Gives the last.
fn chain(gpu: &Gpu, gate: &Event) -> Event {
    let queues = [gpu.queue.clone(), gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)];
    (0..1_000_000).fold(gate.clone(), |before, index| {
        queues[index / 3 % 2].after(&[&before]).marker()
    })
}

fn on_a_small_stack(body: fn()) {
    thread::Builder::new()
        .stack_size(SMALL_STACK)
        .spawn(body)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_chain_of_a_million_blocked_commands_completes_or_fails() {
    run_both_ways(|| {
        on_a_small_stack(|| {
            let gpu = Gpu::open();
            for status in [CL_COMPLETE, -1] {
                let gate = gpu.user_event();
                let last = chain(&gpu, &gate);
                gate.set_status(status);
                assert_eq!(last.wait().is_ok(), status == CL_COMPLETE);
            }
        });
    });
}

#[test]
fn a_chain_that_is_never_started_can_be_released() {
    run(|| {
        on_a_small_stack(|| {
            let gpu = Gpu::open();
            assert_eq!(chain(&gpu, &gpu.user_event()).status(), CL_QUEUED);
        });
    });
}

/// One round of the soak: a hundred commands of several kinds, with the objects that come and go with them.
fn hundred_commands(gpu: &Gpu, queue: &Queue, kernel: &Kernel) {
    let (gate, buffer) = (gpu.user_event(), gpu.zeros::<u32>(64));
    kernel.args(&[&buffer, &1u32]);
    (0..10).for_each(|_| queue.launch(kernel, 64));
    queue.after(&[&gate]).launch(kernel, 64).on(CL_COMPLETE, drop);
    (0..20).for_each(|_| drop(queue.after(&[]).marker()));
    gate.complete();
    queue.finish();
    for _ in 0..23 {
        queue.write(&buffer, 0, &[1u32; 8]);
        queue.after(&[]).read(&buffer, 0, &mut [0u32; 8]);
        queue.barrier();
    }
}

#[test]
fn ten_million_commands_from_four_threads_hold_memory_flat() {
    Run::new().sim("SKIP_KERNELS", 1).test(|| {
        const ALLOWED_GROWTH_KIB: usize = 4096;
        let gpu = Gpu::open();
        let workers = [(); 4].map(|()| (gpu.new_queue(0), gpu.common_kernel("add")));
        let million_commands = || {
            thread::scope(|scope| {
                for (queue, kernel) in &workers {
                    scope.spawn(|| (0..2500).for_each(|_| hundred_commands(&gpu, queue, kernel)));
                }
            });
            resident_kib()
        };
        let sizes = [(); 10].map(|()| million_commands());
        assert!(
            sizes[9] < sizes[1] + ALLOWED_GROWTH_KIB,
            "resident KiB after each million: {sizes:?}"
        );
        assert_eq!(statistics()[Counter::Walkers], 1_100_000);
    });
}

#[test]
fn buffers_that_are_released_behind_a_slow_gpu_do_not_pile_up() {
    Run::new().sim("SKIP_KERNELS", 1).sim("WALKER_US", 5000).test(|| {
        let gpu = Gpu::open();
        let kernel = gpu.common_kernel("add");
        let handles = (0..200).map(|_| {
            let temporary = create!(clCreateBuffer(gpu.context.raw(), 0, 64 << 20, null_mut())).map(Mem::from_raw);
            gpu.queue.launch(kernel.args(&[&temporary.unwrap(), &1u32]), 64);
            statistics()[Counter::LiveHandles]
        });
        let most = handles.max().unwrap();
        assert!(most < 30, "{most} objects were alive at once");
    });
}

#[test]
fn contexts_may_outnumber_the_descriptors_of_a_process() {
    run(|| {
        let limit = libc::rlimit {
            rlim_cur: 100,
            rlim_max: 100,
        };
        // SAFETY: it only reads the limit.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) }, 0);
        let all = Vec::from_iter((0..200u32).map(|index| {
            let gpu = Gpu::open();
            let buffer = gpu.zeros::<u32>(8 << 10);
            gpu.queue.fill(&buffer, &[index], 0, 32 << 10);
            (gpu, buffer, index)
        }));
        for (gpu, buffer, index) in &all {
            assert_eq!(gpu.read::<u32>(buffer)[0], *index);
        }
    });
}

#[test]
fn writes_behind_a_busy_gpu_wait_before_their_copies_pile_up() {
    const WRITES: usize = 2000;
    static DATA: [u8; 128 << 10] = [3; _];
    run(|| {
        let (gpu, written) = (Gpu::open(), Journal::default());
        let buffer = gpu.zeros::<u8>(DATA.len());
        let busy = gpu.keep_busy(&gpu.queue, &buffer);
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..WRITES {
                    let (size, data) = (DATA.len(), DATA.as_ptr().cast());
                    gpu.queue.enqueue(|q, n, waits, event| {
                        cl!(clEnqueueWriteBuffer(
                            q,
                            buffer.raw(),
                            CL_FALSE,
                            0,
                            size,
                            data,
                            n,
                            waits,
                            event
                        ))
                    });
                    written.push(());
                }
            });
            eventually(|| {
                let before = written.entries().len();
                (0..5).for_each(|_| linger());
                before > 8 && before == written.entries().len()
            });
            let staged = written.entries().len() * DATA.len();
            drop(busy);
            assert!(staged < 128 << 20, "{staged} bytes were staged");
        });
        assert_same(&gpu.read(&buffer), &DATA);
    });
}
