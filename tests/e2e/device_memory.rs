//! A card with memory of its own, of which the BAR shows the CPU only a little.

use niobe_tests::prelude::*;

const MIB: usize = 1 << 20;
const DEVICE_MIB: usize = 256;

pub fn on_a_card() -> Run {
    Run::new()
        .gpu("dg2")
        .sim("DEVICE_MEMORY_MIB", DEVICE_MIB)
        .sim("BAR_MIB", 8)
}

pub fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

pub fn plus(values: &[u32], amount: u32) -> Vec<u32> {
    values.iter().map(|value| value + amount).collect()
}

#[test]
fn buffers_live_on_the_card_unless_host_memory_is_forced() {
    on_a_card().test(|| {
        let gpu = Gpu::open();
        assert_eq!(gpu.device.info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY), CL_FALSE);
        let (kernel, mut values) = (gpu.common_kernel("add"), numbers(4 * MIB));
        for (flags, mib_on_card) in [(CL_MEM_FORCE_HOST_MEMORY_INTEL, 0), (0, 16)] {
            let mut kept = None;
            let work = counted(|| {
                let buffer = gpu
                    .context
                    .buffer(CL_MEM_COPY_HOST_PTR | flags, 16 * MIB, values.as_mut_ptr().cast());
                let buffer = kept.insert(buffer.unwrap());
                gpu.queue.launch(kernel.args(&[buffer, &5u32]), values.len());
                assert_same(&gpu.read(buffer), &plus(&values, 5));
            });
            assert_eq!(work[Counter::DeviceBytes] as usize / MIB, mib_on_card);
        }
    });
}

#[test]
fn a_large_transfer_ends_while_another_queues_kernel_still_runs() {
    on_a_card().test(|| {
        let gpu = Gpu::open();
        let source = "kernel void await(volatile global uint *flag) { while (atomic_or(flag, 0) == 0); }";
        let flag = Pointer(ext!(clSharedMemAllocINTEL_t(
            gpu.context.raw(),
            gpu.device.raw(),
            null(),
            4,
            0,
            null_mut()
        )));
        flag.store(&[0u32]);
        let other = gpu.new_queue(0);
        let running = other.after(&[]).launch(gpu.kernel(source, "await").args(&[&flag]), 1);
        other.flush();

        // An odd place and size, over several of the pieces in which it goes.
        let (buffer, values) = (
            gpu.context.buffer(0, 12 * MIB, null_mut()).unwrap(),
            numbers(2 * MIB + 777),
        );
        let mut seen = vec![0; values.len()];
        let work = counted(|| {
            gpu.queue.write(&buffer, 3, &values);
            gpu.queue.read(&buffer, 3, &mut seen);
        });
        assert_same(&seen, &values);
        assert!(
            work[Counter::CopyBatches] > 2 && running.status() > CL_COMPLETE,
            "{:?}",
            work.counters
        );
        flag.store(&[1u32]);
        running.wait().unwrap();
    });
}

#[test]
fn a_large_transfer_returns_before_it_ends_and_a_kernel_follows_it_on_the_gpu() {
    on_a_card().sim("BLIT_US", 100_000).test(|| {
        let (gpu, values) = (Gpu::open(), numbers(MIB));
        let (queue, kernel) = (gpu.new_queue(CL_QUEUE_PROFILING_ENABLE), gpu.common_kernel("add"));
        let buffer = gpu.context.buffer(0, 4 * MIB, null_mut()).unwrap();
        let written = queue.after(&[]).enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(
                q,
                buffer.raw(),
                CL_FALSE,
                0,
                4 * MIB,
                values.as_ptr().cast(),
                n,
                waits,
                event
            ))
        });
        let added = queue.after(&[]).launch(kernel.args(&[&buffer, &2u32]), MIB);
        queue.flush();
        assert!(written.status() > CL_COMPLETE && added.status() == CL_SUBMITTED);
        let mut seen = vec![0u32; MIB];
        let (target, from) = (seen.as_mut_ptr().cast(), buffer.raw());
        queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueReadBuffer(
                q,
                from,
                CL_FALSE,
                0,
                4 * MIB,
                target,
                n,
                waits,
                event
            ))
        });
        queue.finish();
        assert_same(&seen, &plus(&values, 2));
        let [started, ended, next] = [
            (&written, CL_PROFILING_COMMAND_START),
            (&written, CL_PROFILING_COMMAND_END),
            (&added, CL_PROFILING_COMMAND_START),
        ]
        .map(|(event, name)| event.profiling().info::<u64>(name));
        assert!(ended - started >= 90_000_000 && ended <= next);
    });
}

#[test]
fn a_large_transfer_uses_the_applications_pages_and_lets_them_go() {
    on_a_card().test(|| {
        let (gpu, values) = (Gpu::open(), numbers(4 * MIB));
        let buffer = gpu.context.buffer(0, 16 * MIB, null_mut()).unwrap();
        let write = |blocking| {
            let (to, from) = (buffer.raw(), values.as_ptr().cast());
            gpu.queue.enqueue(|q, n, waits, event| {
                cl!(clEnqueueWriteBuffer(
                    q,
                    to,
                    blocking,
                    0,
                    16 * MIB,
                    from,
                    n,
                    waits,
                    event
                ))
            });
            gpu.queue.finish();
        };
        write(CL_FALSE);
        for blocking in [CL_TRUE, CL_FALSE] {
            let work = counted(|| write(blocking));
            // Staging would take eight batches.
            assert_eq!([work[Counter::CopyBatches], work[Counter::LiveHandles]], [2, 0]);
        }
    });
}

#[test]
fn pages_that_cannot_be_pinned_are_staged() {
    on_a_card().test(|| {
        let (gpu, values) = (Gpu::open(), numbers(5 * MIB));
        let size = size_of_val(&values[..]);
        // Of the first only the last piece is refused, when others are under way.
        let [partly, wholly] = [(); 2].map(|()| HostMemory::new(size));
        [&partly, &wholly].iter().for_each(|host| host.start.store(&values));
        partly.make_read_only_from(size - 4096);
        wholly.make_read_only();
        let other = gpu.buffer(&values);
        let (mapped, ()) = gpu.queue.map(&other, CL_MAP_READ, 0, size);
        for blocking in [CL_TRUE, CL_FALSE] {
            for source in [partly.start, wholly.start, mapped] {
                let buffer = gpu.zeros::<u32>(values.len());
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueWriteBuffer(
                        q,
                        buffer.raw(),
                        blocking,
                        0,
                        size,
                        source.0,
                        n,
                        waits,
                        event
                    ))
                });
                assert_same(&gpu.read(&buffer), &values);
            }
        }
        assert_same(
            &gpu.read(&gpu.context.buffer(CL_MEM_COPY_HOST_PTR, size, partly.start.0).unwrap()),
            &values,
        );
    });
}

#[test]
fn a_huge_buffer_is_kept_for_reuse_until_anyone_needs_the_room() {
    on_a_card().sim("DEVICE_MEMORY_MIB", 2048).test(|| {
        let (gpu, other) = (Gpu::open(), Gpu::open());
        let used = |gpu: &Gpu, mib: usize| {
            let buffer = gpu.context.buffer(0, mib * MIB, null_mut()).unwrap();
            gpu.queue.fill(&buffer, &[mib as u32], 0, 64);
            let mut seen = [0u32; 16];
            gpu.queue.read(&buffer, 0, &mut seen);
            assert_eq!(seen, [mib as u32; 16]);
            buffer
        };
        drop(used(&gpu, 800));
        let before = statistics();
        let again = used(&gpu, 780);
        assert_eq!((statistics() - before)[Counter::DeviceBytes], 0);
        drop(again);
        let others = [700, 700].map(|mib| used(&other, mib));
        assert_eq!(statistics()[Counter::Migrations], 0);
        drop(others);
        drop(used(&gpu, 800));
        // Its own context's account gives way too.
        _ = [630, 630].map(|mib| used(&gpu, mib));
    });
}

#[test]
fn running_out_of_the_cards_memory_is_an_error_that_a_release_mends() {
    on_a_card().test(|| {
        let gpu = Gpu::open();
        let allocate = || gpu.context.buffer(0, 32 * MIB, null_mut());
        let mut buffers = Vec::from_iter(std::iter::from_fn(|| allocate().ok()).take(100));
        assert_eq!(buffers.len(), DEVICE_MIB / 32);
        assert_eq!(allocate(), Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        // The memory of a released buffer comes back even if a command still has it.
        buffers
            .drain(..2)
            .for_each(|buffer| gpu.queue.fill(&buffer, &[1u32], 0, 32 * MIB));
        let large = gpu.context.buffer(0, 60 * MIB, null_mut()).unwrap();
        gpu.queue.fill(&large, &[7u32], 0, 64);
        let mut seen = [0u32; 16];
        gpu.queue.read(&large, 0, &mut seen);
        assert_eq!(seen, [7; 16]);
    });
}

#[test]
fn a_kernel_with_private_memory_runs_on_a_full_card() {
    on_a_card().test(|| {
        let gpu = Gpu::open();
        let source = "kernel void pick(global uint *at) { uint all[200]; for (int i = 0; i < 200; i++) all[(i + *at) % 200] = i; *at = all[*at + 9]; }";
        let (kernel, at) = (gpu.kernel(source, "pick"), gpu.buffer(&[50u32]));
        let _all = Vec::from_iter(std::iter::from_fn(|| gpu.context.buffer(0, MIB, null_mut()).ok()).take(1000));
        gpu.queue.launch(kernel.args(&[&at]), 1);
        assert_eq!(gpu.read::<u32>(&at), [9]);
    });
}

#[test]
fn a_large_map_of_read_only_host_memory_leaves_it_alone() {
    on_a_card().test(|| {
        let (gpu, host, values) = (Gpu::open(), HostMemory::new(4 * MIB), numbers(MIB));
        host.start.store(&values);
        host.make_read_only();
        let buffer = gpu
            .context
            .buffer(CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, 4 * MIB, host.start.0)
            .unwrap();
        let (mapped, ()) = gpu.queue.map(&buffer, CL_MAP_READ, 0, 4 * MIB);
        assert_eq!(mapped, host.start);
        assert_same(&mapped.load(MIB), &values);
        gpu.queue.unmap(&buffer, mapped.0);
        gpu.queue.finish();
    });
}

#[test]
fn a_large_part_that_is_mapped_again_shows_its_new_bytes_in_the_same_place() {
    const SIZE: usize = 64 * MIB;
    on_a_card().lenient().test(|| {
        let gpu = Gpu::open();
        let buffer = gpu.context.buffer(0, SIZE + 4, null_mut()).unwrap();
        let places = [(1u32, 0), (2, 0), (3, 4)].map(|(value, offset)| {
            gpu.queue.fill(&buffer, &[value], offset, 4);
            let (mapped, ()) = gpu.queue.map(&buffer, CL_MAP_READ, offset, SIZE);
            assert_eq!(mapped.load::<u32>(1), [value]);
            gpu.queue.unmap(&buffer, mapped.0);
            mapped
        });
        assert_eq!(places[0], places[1]);
    });
}

#[test]
fn a_pointer_to_the_cards_memory_serves_wherever_a_host_pointer_does() {
    on_a_card().test(|| {
        let (gpu, values) = (Gpu::open(), numbers(1000));
        let (context, source, target) = (gpu.context.raw(), gpu.buffer(&values), gpu.zeros::<u32>(1000));
        let pointer = ext!(clDeviceMemAllocINTEL_t(
            context,
            gpu.device.raw(),
            null(),
            4000,
            0,
            null_mut()
        ));
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueReadBuffer(
                q,
                source.raw(),
                CL_FALSE,
                0,
                4000,
                pointer,
                n,
                waits,
                event
            ))
        });
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(
                q,
                target.raw(),
                CL_FALSE,
                0,
                4000,
                pointer,
                n,
                waits,
                event
            ))
        });
        assert_eq!(gpu.read::<u32>(&target), values);
        for flags in [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR] {
            let buffer = gpu.context.buffer(flags, 4000, pointer).unwrap();
            assert_eq!(gpu.queue.map(&buffer, CL_MAP_READ, 0, 4000).0.load::<u32>(1000), values);
        }
    });
}

#[test]
fn svm_lives_on_the_card_and_while_it_is_mapped_the_hosts_copy_counts() {
    on_a_card().test(|| {
        let (gpu, values) = (Gpu::open(), numbers(MIB));
        let (kernel, buffer) = (gpu.common_kernel("add"), gpu.zeros::<u32>(MIB));
        let work = counted(|| {
            let svm = Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4 * MIB, 0)));
            let map = |flags| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueSVMMap(q, CL_BLOCKING, flags, svm.0, 4 * MIB, n, waits, event))
                })
            };
            let unmap = || {
                gpu.queue
                    .enqueue(|q, n, waits, event| cl!(clEnqueueSVMUnmap(q, svm.0, n, waits, event)))
            };
            let through_buffer = || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueWriteBuffer(
                        q,
                        buffer.raw(),
                        CL_FALSE,
                        0,
                        4 * MIB,
                        svm.0,
                        n,
                        waits,
                        event
                    ))
                });
                gpu.read::<u32>(&buffer)
            };
            map(CL_MAP_WRITE_INVALIDATE_REGION);
            svm.store(&values);
            assert_same(&through_buffer(), &values);
            unmap();
            gpu.queue.launch(kernel.args(&[&svm, &3u32]), MIB);
            assert_same(&through_buffer(), &plus(&values, 3));
            map(CL_MAP_READ);
            assert_same(&svm.load(MIB), &plus(&values, 3));
        });
        assert_eq!(work[Counter::DeviceBytes] as usize / MIB, 4);
    });
}

#[test]
fn a_write_takes_its_bytes_only_after_the_kernel_that_makes_them() {
    on_a_card().sim("LATE", 1).test(|| {
        let (gpu, host) = (Gpu::open(), HostMemory::new(4096));
        let flags = CL_MEM_USE_HOST_PTR | CL_MEM_FORCE_HOST_MEMORY_INTEL;
        let (in_place, target) = (
            gpu.context.buffer(flags, 4096, host.start.0).unwrap(),
            gpu.zeros::<u32>(1024),
        );
        gpu.queue
            .launch(gpu.common_kernel("add").args(&[&in_place, &9u32]), 1024);
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(
                q,
                target.raw(),
                CL_FALSE,
                0,
                4096,
                host.start.0,
                n,
                waits,
                event
            ))
        });
        assert_eq!(gpu.read::<u32>(&target), [9; 1024]);
    });
}

#[test]
fn kernels_with_and_without_the_large_register_file_take_turns() {
    on_a_card().test(|| {
        let gpu = Gpu::open();
        let source = "kernel __attribute__((intel_reqd_sub_group_size(8)))
                      void append(global uint *number, uint digit) { if (!get_local_id(0)) *number = *number * 10 + digit; }";
        let kernels = ["", "-cl-intel-256-GRF-per-thread"].map(|options| gpu.build(source, options).kernel("append"));
        let sizes = kernels.each_ref().map(|kernel| kernel.work_group_info(gpu.device).info(CL_KERNEL_WORK_GROUP_SIZE));
        assert_eq!(sizes, [1024usize, 512]);
        let number = gpu.zeros::<u32>(1);
        for digit in 1..=6u32 {
            let size = [sizes[digit as usize % 2]];
            gpu.queue.launch(kernels[digit as usize % 2].args(&[&number, &digit]), NdRange::grouped(size, size));
        }
        assert_eq!(gpu.read::<u32>(&number), [123_456]);
    });
}
