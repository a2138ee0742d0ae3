//! A card with memory of its own, of which the BAR shows the CPU only a little.

use niobe_tests::prelude::*;

const MIB: usize = 1 << 20;
const DEVICE_MIB: usize = 256;

fn on_a_card() -> Run {
    Run::new().gpu("dg2").sim("DEVICE_MEMORY_MIB", DEVICE_MIB).sim("BAR_MIB", 8)
}

fn numbers(count: usize) -> Vec<u32> {
    (0..count as u32).collect()
}

fn plus(values: &[u32], amount: u32) -> Vec<u32> {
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
                let buffer = gpu.context.buffer(CL_MEM_COPY_HOST_PTR | flags, 16 * MIB, values.as_mut_ptr().cast());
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
        let flag =
            Pointer(ext!(clSharedMemAllocINTEL_t(gpu.context.raw(), gpu.device.raw(), null(), 4, 0, null_mut())));
        flag.store(&[0u32]);
        let other = gpu.new_queue(0);
        let running = other.after(&[]).launch(gpu.kernel(source, "await").args(&[&flag]), 1);
        other.flush();

        // An odd place and size, over several of the pieces in which it goes.
        let (buffer, values) = (gpu.context.buffer(0, 12 * MIB, null_mut()).unwrap(), numbers(2 * MIB + 777));
        let mut seen = vec![0; values.len()];
        let work = counted(|| {
            gpu.queue.write(&buffer, 3, &values);
            gpu.queue.read(&buffer, 3, &mut seen);
        });
        assert_same(&seen, &values);
        assert!(work[Counter::CopyBatches] > 2 && running.status() > CL_COMPLETE, "{:?}", work.counters);
        flag.store(&[1u32]);
        running.wait().unwrap();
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
        buffers.drain(..2).for_each(|buffer| gpu.queue.fill(&buffer, &[1u32], 0, 32 * MIB));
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
        let buffer = gpu.context.buffer(CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, 4 * MIB, host.start.0).unwrap();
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
        let pointer = ext!(clDeviceMemAllocINTEL_t(context, gpu.device.raw(), null(), 4000, 0, null_mut()));
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueReadBuffer(q, source.raw(), CL_FALSE, 0, 4000, pointer, n, waits, event))
        });
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(q, target.raw(), CL_FALSE, 0, 4000, pointer, n, waits, event))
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
            let unmap = || gpu.queue.enqueue(|q, n, waits, event| cl!(clEnqueueSVMUnmap(q, svm.0, n, waits, event)));
            let through_buffer = || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueWriteBuffer(q, buffer.raw(), CL_FALSE, 0, 4 * MIB, svm.0, n, waits, event))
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
        let (in_place, target) = (gpu.context.buffer(flags, 4096, host.start.0).unwrap(), gpu.zeros::<u32>(1024));
        gpu.queue.launch(gpu.common_kernel("add").args(&[&in_place, &9u32]), 1024);
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteBuffer(q, target.raw(), CL_FALSE, 0, 4096, host.start.0, n, waits, event))
        });
        assert_eq!(gpu.read::<u32>(&target), [9; 1024]);
    });
}

#[test]
fn a_buffer_moves_off_the_card_when_an_integrated_gpu_first_needs_it() {
    for gpus in [["tgl", "dg2"], ["dg2", "tgl"]] {
        on_a_card().gpus(&gpus).test(|| {
            let devices = Platform::only().devices();
            let context = Context::new(&devices).unwrap();
            let [card, integrated] = [0, 1].map(|index| Gpu::within(context.clone(), devices[index]));
            assert_eq!(card.device.info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY), CL_FALSE, "the card comes first");
            let (kernel, values) = (card.common_kernel("add"), numbers(MIB));
            let buffer = card.buffer(&values);
            let add = |gpu: &Gpu, amount: u32| {
                let work = counted(|| {
                    gpu.queue.launch(kernel.args(&[&buffer, &amount]), MIB);
                    gpu.queue.finish();
                });
                work[Counter::DeviceBytes] / MIB as i64
            };
            assert_eq!([add(&card, 1), add(&integrated, 10), add(&card, 100)], [0, -4, 0]);
            for gpu in [card, integrated] {
                assert_same(&gpu.read(&buffer), &plus(&values, 111));
            }
        });
    }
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
