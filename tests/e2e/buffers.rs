//! Buffers: their arguments, their host memory, their parts and their ends.

use std::sync::LazyLock;

use niobe_tests::prelude::*;

#[test]
fn bad_sizes_flags_and_host_pointers_are_refused() {
    run(|| {
        let gpu = Gpu::open();
        let (host, largest) = (
            HostMemory::new(64),
            gpu.device.info::<usize>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        );
        for (flags, size, pointer, error) in [
            (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
            (0, largest + 1, null_mut(), CL_INVALID_BUFFER_SIZE),
            (0, usize::MAX, null_mut(), CL_INVALID_BUFFER_SIZE),
            (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 64, null_mut(), CL_INVALID_VALUE),
            (
                CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS,
                64,
                null_mut(),
                CL_INVALID_VALUE,
            ),
            (
                CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
                64,
                host.start.0,
                CL_INVALID_VALUE,
            ),
            (CL_MEM_USE_HOST_PTR, 64, null_mut(), CL_INVALID_HOST_PTR),
            (0, 64, host.start.0, CL_INVALID_HOST_PTR),
        ] {
            assert_eq!(
                gpu.context.buffer(flags, size, pointer),
                Err(error),
                "flags {flags:#x}, size {size}"
            );
        }
    });
}

#[test]
fn transfers_outside_a_buffer_or_its_rights_are_refused() {
    run(|| {
        let gpu = Gpu::open();
        let (buffer, on) = (gpu.zeros::<u8>(64), gpu.queue.tried());
        for offset in [61, 64, usize::MAX - 1] {
            assert_eq!(on.read(&buffer, offset, &mut [0u8; 4]), Err(CL_INVALID_VALUE));
            assert_eq!(on.write(&buffer, offset, &[0u8; 4]), Err(CL_INVALID_VALUE));
            assert_eq!(on.fill(&buffer, &[0u8], offset, 4), Err(CL_INVALID_VALUE));
            assert_eq!(on.copy((&buffer, 0), (&buffer, offset), 4), Err(CL_INVALID_VALUE));
            assert_eq!(on.map(&buffer, CL_MAP_READ, offset, 4).1, Err(CL_INVALID_VALUE));
        }
        assert_eq!(on.fill(&buffer, &[0u8; 3], 0, 6), Err(CL_INVALID_VALUE));
        assert_eq!(on.fill(&buffer, &[0u32], 2, 4), Err(CL_INVALID_VALUE));
        assert_eq!(on.copy((&buffer, 0), (&buffer, 3), 4), Err(CL_MEM_COPY_OVERLAP));
        assert_eq!(on.unmap(&buffer, buffer.raw()), Err(CL_INVALID_VALUE));
        assert_eq!(
            on.write(&Gpu::open().zeros::<u8>(64), 0, &[0u8]),
            Err(CL_INVALID_CONTEXT)
        );

        let hidden = gpu.context.buffer(CL_MEM_HOST_NO_ACCESS, 64, null_mut()).unwrap();
        assert_eq!(on.read(&hidden, 0, &mut [0u8]), Err(CL_INVALID_OPERATION));
        assert_eq!(on.write(&hidden, 0, &[0u8]), Err(CL_INVALID_OPERATION));
        assert_eq!(on.map(&hidden, CL_MAP_READ, 0, 4).1, Err(CL_INVALID_OPERATION));
    });
}

#[test]
fn a_rectangle_whose_size_overflows_is_refused() {
    run(|| {
        let gpu = Gpu::open();
        let (from, to, origin) = (gpu.zeros::<u8>(64), gpu.zeros::<u8>(64), [0; 3]);
        for (region, row) in [
            ([1, 3, 1], 1 << 63),
            ([1 << 32, 1 << 32, 1], 0),
            ([8, 9, 1], 0),
            ([8, 0, 1], 0),
        ] {
            let (from, to, origin, region) = (from.raw(), to.raw(), origin.as_ptr(), region.as_ptr());
            let copied = gpu.queue.tried().enqueue(|q, n, waits, event| {
                cl!(clEnqueueCopyBufferRect(
                    q, from, to, origin, origin, region, row, 0, row, 0, n, waits, event
                ))
            });
            assert_eq!(copied, Err(CL_INVALID_VALUE));
        }
    });
}

#[test]
fn a_rectangle_may_span_more_than_one_surface_does() {
    const PITCH: usize = (1 << 30) + 4;
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).sim("DEVICE_MEMORY_MIB", 16 << 10).test(|| {
            let gpu = Gpu::open();
            let (wide, tight) = (
                gpu.context.buffer(0, 4 * PITCH + 8, null_mut()).unwrap(),
                gpu.zeros::<u32>(5),
            );
            (0..5).for_each(|row| gpu.queue.fill(&wide, &[row as u32 + 1], row * PITCH + 4, 4));
            // On a busy queue the GPU does the copy.
            gpu.queue
                .launch(gpu.common_kernel("spin").args(&[&tight, &100_000u32]), 1);
            let (from, to, region) = ([4, 0, 0], [0; 3], [4, 5, 1]);
            gpu.queue.enqueue(|q, n, waits, event| {
                let (wide, tight, from, to, region) =
                    (wide.raw(), tight.raw(), from.as_ptr(), to.as_ptr(), region.as_ptr());
                cl!(clEnqueueCopyBufferRect(
                    q, wide, tight, from, to, region, PITCH, 0, 0, 0, n, waits, event
                ))
            });
            assert_eq!(gpu.read::<u32>(&tight), [1, 2, 3, 4, 5]);
        });
    }
}

#[test]
fn a_sub_buffer_is_a_window_on_its_parent() {
    run(|| {
        let gpu = Gpu::open();
        let parent = gpu.zeros::<u32>(256);
        let part = parent.sub_buffer(0, 512, 16).unwrap();
        gpu.queue.launch(gpu.common_kernel("add").args(&[&part, &5u32]), 4);
        assert_eq!(gpu.read::<u32>(&parent)[127..133], [0, 5, 5, 5, 5, 0]);
        assert_eq!(
            [CL_MEM_OFFSET, CL_MEM_ASSOCIATED_MEMOBJECT].map(|name| part.info::<usize>(name)),
            [512, parent.raw() as usize]
        );
        assert_eq!(
            gpu.queue
                .tried()
                .copy((&part, 0), (&parent.sub_buffer(0, 512, 64).unwrap(), 8), 16),
            Err(CL_MEM_COPY_OVERLAP)
        );

        assert_eq!(parent.sub_buffer(0, 4, 16), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
        assert_eq!(parent.sub_buffer(0, 512, 513), Err(CL_INVALID_VALUE));
        assert_eq!(parent.sub_buffer(0, 512, 0), Err(CL_INVALID_BUFFER_SIZE));
        assert_eq!(part.sub_buffer(0, 0, 4), Err(CL_INVALID_MEM_OBJECT));
    });
}

/// Whether a kernel's write to an aligned `CL_MEM_USE_HOST_PTR` buffer shows in the host's memory with no mapping.
pub fn host_memory_is_used_in_place() -> bool {
    let (gpu, host) = (Gpu::open(), HostMemory::new(8192));
    let buffer = gpu.context.buffer(CL_MEM_USE_HOST_PTR, 8192, host.start.0).unwrap();
    gpu.queue.launch(gpu.common_kernel("add").args(&[&buffer, &9u32]), 1);
    gpu.queue.finish();
    host.start.load::<u32>(1) == [9]
}

#[test]
fn aligned_host_memory_is_used_in_place() {
    run(|| assert!(host_memory_is_used_in_place()));
}

#[test]
fn read_only_and_overlapping_host_memory_can_back_buffers() {
    run(|| {
        let (gpu, host) = (Gpu::open(), HostMemory::new(3 * 4096));
        host.start.store(&Vec::from_iter(0..3072u32));
        host.make_read_only();
        let [a, b] = [0, 4096].map(|at| {
            gpu.context
                .buffer(CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY, 8192, host.start.at(at).0)
                .unwrap()
        });
        let out = gpu.zeros::<u32>(1);
        gpu.queue
            .launch(gpu.common_kernel("mix_two").args(&[&out, &a, &b, &1u32]), 1);
        assert_eq!(gpu.read::<u32>(&out), [17 * 1024 + 1]);
        let (mapped, ()) = gpu.queue.map(&b, CL_MAP_READ, 4, 4);
        assert_eq!(mapped.load::<u32>(1), [1025]);
        gpu.queue.unmap(&b, mapped.0);
        gpu.queue.finish();
    });
}

#[test]
fn what_a_map_shows_lasts_until_its_unmap_has_run() {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).test(|| {
            let gpu = Gpu::open();
            let (source, target, gate) = (gpu.buffer(&[1u32; 64]), gpu.zeros::<u32>(64), gpu.user_event());
            let (mapped, ()) = gpu.queue.map(&source, CL_MAP_READ, 0, 256);
            gpu.queue.after(&[&gate]).enqueue(|q, n, waits, event| {
                cl!(clEnqueueWriteBuffer(
                    q,
                    target.raw(),
                    CL_FALSE,
                    0,
                    256,
                    mapped.0,
                    n,
                    waits,
                    event
                ))
            });
            gpu.queue.unmap(&source, mapped.0);
            drop(source);
            let _reusers = [(); 8].map(|()| gpu.buffer(&[2u32; 64]));
            gate.complete();
            assert_eq!(gpu.read::<u32>(&target), [1; 64]);
        });
    }
}

#[test]
fn migration_keeps_the_contents() {
    run(|| {
        let gpu = Gpu::open();
        let buffer = gpu.buffer(&[1u32, 2]);
        for flags in [0, CL_MIGRATE_MEM_OBJECT_HOST] {
            let moved = gpu.queue.after(&[]).enqueue(|q, n, waits, event| {
                cl!(clEnqueueMigrateMemObjects(q, 1, &buffer.raw(), flags, n, waits, event))
            });
            assert_eq!(moved.info::<u32>(CL_EVENT_COMMAND_TYPE), CL_COMMAND_MIGRATE_MEM_OBJECTS);
            assert_eq!(gpu.read::<u32>(&buffer), [1, 2]);
        }
    });
}

#[test]
fn destructor_callbacks_run_last_first_once_no_command_needs_the_buffer() {
    run_both_ways(|| {
        static CALLS: LazyLock<Journal<usize>> = LazyLock::new(Journal::default);
        extern "C" fn record(_: cl_mem, number: *mut c_void) {
            CALLS.push(number as usize);
        }
        let gpu = Gpu::open();
        let (gate, buffer) = (gpu.user_event(), gpu.zeros::<u32>(64));
        for number in [1usize, 2] {
            ok(cl!(clSetMemObjectDestructorCallback(
                buffer.raw(),
                Some(record),
                number as *mut c_void
            )));
        }
        gpu.queue
            .after(&[&gate])
            .launch(gpu.common_kernel("add").args(&[&buffer, &1u32]), 64);
        drop(buffer);
        linger();
        assert_eq!(CALLS.entries(), []);
        gate.complete();
        gpu.queue.finish();
        assert_eq!(CALLS.settled(2), [2, 1]);
    });
}

#[test]
fn a_buffer_of_more_than_four_gibibytes_works_with_no_option() {
    run(|| {
        const WORDS: usize = (1 << 30) + 1024;
        let gpu = Gpu::open();
        let (buffer, mut end) = (gpu.context.buffer(0, 4 * WORDS, null_mut()).unwrap(), [0u32; 2]);
        for offset in [4 * (1024 - 2), 4 * (WORDS - 2)] {
            gpu.queue.write(&buffer, offset, &[10u32, 20]);
        }
        gpu.queue.launch(
            gpu.common_kernel("add").args(&[&buffer, &1u32]),
            NdRange::from(1).offset([WORDS - 1]),
        );
        gpu.queue.copy((&buffer, 4 * (WORDS - 2)), (&buffer, 0), 8);
        for (offset, expected) in [(0, [10, 21]), (4 * (1024 - 2), [10, 20])] {
            gpu.queue.read(&buffer, offset, &mut end);
            assert_eq!(end, expected);
        }
    });
}
