//! The driver under the timing that the rules allow, and kernels under the garbage that hardware leaves.

use niobe_i915_sys::DRM_IOCTL_I915_GEM_EXECBUFFER2;
use niobe_tests::prelude::*;
use niobe_tests::suite::Group;

use super::workload::count_for_ever_at;

const COUNT: &str = "kernel void count(global uint *total) { *total += 1; }";

#[test]
fn late_batches_change_no_result() {
    for (seed, driver) in [(1, Driver::Niobe), (2, Driver::Niobe), (3, Driver::Intel)] {
        Run::new()
            .driver(driver)
            .sim("LATE", seed)
            .test(|| Group::named("launches").check(&Gpu::open()));
    }
}

/// Each copy and each kernel takes a while, so either engine would overtake the other if nothing held it back.
#[test]
fn copies_and_kernels_of_one_queue_keep_their_order_across_engines() {
    const WORDS: usize = 1 << 20;
    for (driver, blit, walker) in [
        (Driver::Niobe, 20_000, 0),
        (Driver::Niobe, 0, 20_000),
        (Driver::Intel, 20_000, 0),
    ] {
        Run::new()
            .gpu("dg2")
            .driver(driver)
            .sim("BLIT_US", blit)
            .sim("WALKER_US", walker)
            .sim("LATE", 5)
            .test(|| {
                let gpu = Gpu::open();
                let (buffer, kernel) = (gpu.zeros::<u32>(WORDS), gpu.kernel(COUNT, "count"));
                let counters = counted(|| {
                    for round in 0..4 {
                        gpu.queue.write(&buffer, 0, &vec![10 * round; WORDS]);
                        gpu.queue.launch(kernel.args(&[&buffer]), 1);
                        assert_eq!(gpu.read::<u32>(&buffer)[..2], [10 * round + 1, 10 * round]);
                    }
                });
                assert!(counters[Counter::CopyBatches] >= 8);
            });
    }
}

/// Nothing waits between these launches, so the driver's own recycling is all that keeps them apart.
#[test]
fn late_batches_find_their_commands_state_and_buffers_intact() {
    Run::new().sim("LATE", 4).test(|| {
        const ROUNDS: u32 = 1500;
        let gpu = Gpu::open();
        let source =
            "kernel void add(global uint *total, const global uint *term, uint own) { *total += *term + own; }";
        let queues = [gpu.new_queue(0), gpu.new_queue(0)];
        let (total, program) = (gpu.zeros::<u32>(1), gpu.build(source, ""));
        let mut last = gpu.queue.after(&[]).marker();
        for round in 0..ROUNDS {
            let (queue, kernel) = (&queues[round as usize / 7 % 2], program.kernel("add"));
            last = queue
                .after(&[&last])
                .launch(kernel.args(&[&total, &gpu.buffer(&[round]), &round]), 1);
            queue.flush();
        }
        last.wait().unwrap();
        assert_eq!(gpu.read::<u32>(&total), [ROUNDS * (ROUNDS - 1)]);
    });
}

#[test]
fn a_long_queue_of_slow_launches_stays_within_the_request_limit() {
    Run::new().sim("WALKER_US", 50_000).sim("CLOCK_SCALE", 50).test(|| {
        let gpu = Gpu::open();
        let (total, kernel) = (gpu.zeros::<u32>(1), gpu.kernel(COUNT, "count"));
        kernel.args(&[&total]);
        (0..2000).for_each(|_| gpu.queue.launch(&kernel, 1));
        assert_eq!(gpu.read::<u32>(&total), [2000]);
    });
}

#[test]
fn host_data_beside_an_unaligned_buffer_shares_no_cached_line_with_it() {
    for driver in [Driver::Niobe, Driver::Intel] {
        Run::new().driver(driver).test(|| {
            let (gpu, host) = (Gpu::open(), Box::leak(Box::new(HostMemory::new(4096))));
            let total = gpu.context.buffer(CL_MEM_USE_HOST_PTR, 4, host.start.0).unwrap();
            count_for_ever_at(host.start.at(4));
            let kernel = gpu.kernel(COUNT, "count");
            (0..200).for_each(|_| gpu.queue.launch(kernel.args(&[&total]), 1));
            assert_eq!(gpu.read::<u32>(&total), [200]);
        });
    }
}

#[test]
fn local_memory_starts_as_garbage() {
    run(|| {
        let gpu = Gpu::open();
        let source =
            "kernel void peek(global uint *out, local uint *fresh) { out[get_local_id(0)] = fresh[get_local_id(0)]; }";
        let out = gpu.zeros::<u32>(64);
        gpu.queue.launch(
            gpu.kernel(source, "peek").args(&[&out, &Local(256)]),
            NdRange::grouped([64], [64]),
        );
        assert!(gpu.read::<u32>(&out).iter().filter(|&&word| word != 0).count() > 32);
    });
}

#[test]
fn a_kernels_own_mistake_is_reported_on_request_only() {
    fn overrun() {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(
            "kernel void overrun(global uint *out) { out[get_global_id(0)] = 7; }",
            "overrun",
        );
        gpu.queue
            .launch(kernel.args(&[&gpu.zeros::<u32>(64)]), NdRange::grouped([96], [32]));
        gpu.queue.finish();
    }
    run(overrun);
    let outcome = Run::new().sim("CHECK_KERNELS", 1).attempt(overrun);
    outcome
        .says("kernel overrun: offset 256 is outside the 256-byte buffer")
        .says("work-group [2, 0, 0]");
    assert!(!outcome.status.success());
}

/// The compiler may send a read-only argument through a cache that does not see writes.
#[test]
fn a_batch_reads_what_it_wrote_through_read_only_arguments() {
    const SOURCE: &str = "
        kernel void produce(global uint16 *out, uint value) { out[get_global_id(0)] = value; }
        kernel void consume(global uint16 *sum, constant uint16 *fixed, const global uint16 *restrict viewed, uint at) {
            sum[get_global_id(0)] += fixed[at] + fixed[get_global_id(0)] + viewed[at] + viewed[get_global_id(0)];
        }";
    for gpu in ["tgl", "icl", "skl"] {
        Run::new().gpu(gpu).test(|| {
            let gpu = Gpu::open();
            let (program, gate) = (gpu.build(SOURCE, ""), gpu.user_event());
            let (produce, consume) = (program.kernel("produce"), program.kernel("consume"));
            let (shared, sum) = (gpu.zeros::<u32>(16 * 8), gpu.zeros::<u32>(16 * 8));
            gpu.queue.after(&[&gate]).barrier();
            for value in 1..=100u32 {
                gpu.queue.launch(produce.args(&[&shared, &value]), 8);
                gpu.queue.launch(consume.args(&[&sum, &shared, &shared, &3u32]), 8);
            }
            gate.complete();
            assert_same(&gpu.read::<u32>(&sum), &[4 * 5050; 16 * 8]);
        });
    }
}

/// A fence lands before its batch has ended. The GPU may be preempted in between, and then reads the rest later.
#[test]
fn a_batchs_last_commands_outlive_its_fence() {
    Run::new().sim("LATE", 5).sim("SKIP_KERNELS", 1).test(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(
            "kernel void big(global long16 *out, long16 a, long16 b) { out[get_local_id(1)] = a + b; }",
            "big",
        );
        let (out, junk) = (gpu.zeros::<u8>(128), vec![u8::MAX; 256 << 10]);
        for round in 0..1000i64 {
            gpu.queue.launch(
                kernel.args(&[&out, &Value([round; 16]), &Value([0i64; 16])]),
                NdRange::grouped([256], [256]),
            );
            let earlier = gpu.queue.after(&[]).marker();
            gpu.queue
                .launch(kernel.args(&[&out, &Value([0i64; 16])]), NdRange::grouped([256], [256]));
            while earlier.status() != CL_COMPLETE {
                std::thread::yield_now();
            }
            // These take whatever memory the driver has just freed.
            drop([gpu.buffer(&junk), gpu.buffer(&junk[..64 << 10])]);
        }
    });
}

/// Together the queues hold 64 s of work, and each alone stays far below the limit. The scaled clock hides a batch's
/// age from the driver, so none may be passed over.
#[test]
fn many_queues_of_slow_launches_stay_within_the_request_limit() {
    Run::new()
        .punctual()
        .sim("WALKER_US", 100_000)
        .sim("CLOCK_SCALE", 25)
        .test(|| {
            let gpu = Gpu::open();
            let kernel = gpu.kernel(COUNT, "count");
            let queues = [(); 32].map(|()| (gpu.new_queue(0), gpu.zeros::<u32>(1)));
            for (queue, total) in &queues {
                (0..20).for_each(|_| queue.launch(kernel.args(&[total]), 1));
                queue.flush();
            }
            for (queue, total) in &queues {
                queue.finish();
                assert_eq!(gpu.read::<u32>(total), [20]);
            }
        });
}

/// Its first launches are quick, and then each takes 100 ms of the GPU's time.
#[test]
fn a_kernel_that_gets_slower_stays_within_the_request_limit() {
    Run::new()
        .sim("QUICK_WALKERS", 200)
        .sim("WALKER_US", 100_000)
        .sim("CLOCK_SCALE", 25)
        .test(|| {
            let gpu = Gpu::open();
            let (total, kernel) = (gpu.zeros::<u32>(1), gpu.kernel(COUNT, "count"));
            kernel.args(&[&total]);
            for launches in [200, 600] {
                (0..launches).for_each(|_| gpu.queue.launch(&kernel, 1));
                gpu.queue.finish();
            }
            assert_eq!(gpu.read::<u32>(&total), [800]);
        });
}

#[test]
fn nothing_is_submitted_behind_a_batch_that_has_outlived_its_estimate() {
    run(|| {
        let gpu = Gpu::open();
        let (total, kernel) = (gpu.zeros::<u32>(1), gpu.kernel(COUNT, "count"));
        gpu.queue.launch(kernel.args(&[&total]), 1);
        gpu.queue.finish();
        let busy = gpu.keep_busy(&gpu.queue, &total);
        std::thread::sleep(Duration::from_millis(1100));
        let work = counted(|| {
            gpu.queue.launch(&kernel, 1);
            gpu.queue.flush();
        });
        drop(busy);
        assert_eq!(work.ioctls_of(DRM_IOCTL_I915_GEM_EXECBUFFER2.code), 0);
        assert_eq!(gpu.read::<u32>(&total), [8]);
    });
}
