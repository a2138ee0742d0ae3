//! `cl_khr_command_buffer`: commands that are recorded once and replayed.

use niobe_tests::prelude::*;

/// Records launches that append 1, 2 and 3 to `number`, each after the one before.
fn one_two_three(gpu: &Gpu, queue: &Queue, number: &Mem) -> CommandBuffer {
    let (recording, kernel) = (CommandBuffer::new(queue), gpu.common_kernel("append"));
    (1..=3u32).fold(Vec::new(), |before, digit| {
        vec![recording.launch(kernel.args(&[number, &digit]), 1, &before).unwrap()]
    });
    recording.finalize().unwrap();
    recording
}

#[test]
fn each_replay_runs_the_launches_with_their_recorded_arguments() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        for properties in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE] {
            let (queue, number) = (gpu.new_queue(properties), gpu.zeros::<u32>(1));
            let recording = one_two_three(&gpu, &queue, &number);
            assert_eq!(gpu.read::<u32>(&number), [0]);
            (0..3).for_each(|_| recording.replay(&queue.after(&[])).wait().unwrap());
            assert_eq!(gpu.read::<u32>(&number), [123_123_123]);
        }
    });
}

#[test]
fn a_replay_takes_its_turn_and_outlives_its_release() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let (gate, number, kernel) = (gpu.user_event(), gpu.zeros::<u32>(1), gpu.common_kernel("append"));
        kernel.args(&[&number, &9u32]);
        gpu.queue.launch(&kernel, 1);
        let replayed = one_two_three(&gpu, &gpu.queue, &number).replay(&gpu.queue.after(&[&gate]));
        gpu.queue.launch(&kernel, 1);
        assert_eq!(
            replayed.info::<u32>(CL_EVENT_COMMAND_TYPE),
            CL_COMMAND_COMMAND_BUFFER_KHR
        );
        gate.complete();
        assert_eq!(gpu.read::<u32>(&number), [91_239]);
    });
}

#[test]
fn fills_and_copies_are_recorded() {
    run(|| {
        let gpu = Gpu::open();
        let (recording, buffer) = (CommandBuffer::new(&gpu.queue), gpu.zeros::<u32>(4));
        let (raw, memory, none) = (recording.raw(), buffer.raw(), null_mut::<c_void>());
        let pattern = [5u32].as_ptr().cast();
        ok(ext!(clCommandFillBufferKHR_t(
            raw,
            none,
            null(),
            memory,
            pattern,
            4,
            0,
            8,
            0,
            null(),
            null_mut(),
            null_mut()
        )));
        recording
            .launch(gpu.common_kernel("add").args(&[&buffer, &1u32]), 1, &[])
            .unwrap();
        ok(ext!(clCommandCopyBufferKHR_t(
            raw,
            none,
            null(),
            memory,
            memory,
            0,
            8,
            8,
            0,
            null(),
            null_mut(),
            null_mut()
        )));
        recording.finalize().unwrap();
        for _ in 0..2 {
            recording.replay(&gpu.queue);
            assert_eq!(gpu.read::<u32>(&buffer), [6, 5, 6, 5]);
            gpu.queue.write(&buffer, 0, &[0u32; 4]);
        }
    });
}

#[test]
fn calls_in_the_wrong_state_and_bad_handles_are_refused() {
    run(|| {
        let gpu = Gpu::open();
        let (recording, kernel, values) = (
            CommandBuffer::new(&gpu.queue),
            gpu.common_kernel("add"),
            gpu.zeros::<u32>(1),
        );
        assert_eq!(recording.launch(&kernel, 1, &[]), Err(CL_INVALID_KERNEL_ARGS));
        kernel.args(&[&values, &1u32]);
        assert_eq!(
            recording.launch(&kernel, 1, &[77]),
            Err(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR)
        );
        assert_eq!(recording.replay(&gpu.queue.tried()), Err(CL_INVALID_OPERATION));
        assert_eq!(
            recording.queries().info::<u32>(CL_COMMAND_BUFFER_STATE_KHR),
            CL_COMMAND_BUFFER_STATE_RECORDING_KHR
        );
        recording.finalize().unwrap();
        assert_eq!(
            recording.queries().info::<u32>(CL_COMMAND_BUFFER_STATE_KHR),
            CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR
        );
        assert_eq!(recording.finalize(), Err(CL_INVALID_OPERATION));
        assert_eq!(recording.launch(&kernel, 1, &[]), Err(CL_INVALID_OPERATION));

        let released = recording.raw();
        drop(recording);
        for bad in [null_mut(), released, kernel.raw(), 0x1234_5678 as *mut c_void] {
            assert_eq!(ext!(clRetainCommandBufferKHR_t(bad)), CL_INVALID_COMMAND_BUFFER_KHR);
        }
    });
}

#[test]
fn another_queue_may_replay_it() {
    run(|| {
        let gpu = Gpu::open();
        let number = gpu.zeros::<u32>(1);
        let recording = one_two_three(&gpu, &gpu.queue, &number);
        let first = recording.replay(&gpu.queue.after(&[]));
        recording
            .replay(&gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).after(&[&first]))
            .wait()
            .unwrap();
        assert_eq!(gpu.read::<u32>(&number), [123_123]);
        assert_eq!(recording.replay(&Gpu::open().queue.tried()), Err(CL_INVALID_CONTEXT));
    });
}

#[test]
fn host_memory_is_read_at_each_replay() {
    run_both_ways(|| {
        let (gpu, host) = (Gpu::open(), HostMemory::new(4));
        let memory = Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4, 0)));
        let recording = CommandBuffer::new(&gpu.queue);
        let copy = |to: Pointer, from: Pointer| {
            let none = null_mut();
            ok(ext!(clCommandSVMMemcpyKHR_t(
                recording.raw(),
                none,
                null(),
                to.0,
                from.0,
                4,
                0,
                null(),
                null_mut(),
                null_mut()
            )));
        };
        copy(memory, host.start);
        recording
            .launch(gpu.common_kernel("append").args(&[&memory, &7u32]), 1, &[])
            .unwrap();
        copy(host.start, memory);
        recording.finalize().unwrap();
        host.start.store(&[1u32]);
        (0..2).for_each(|_| recording.replay(&gpu.queue));
        gpu.queue.finish();
        assert_eq!(host.start.load::<u32>(1), [177]);
    });
}

#[test]
fn a_recording_of_a_kernel_that_turns_out_quick_replays_as_one_batch() {
    run(|| {
        let gpu = Gpu::open();
        let (recording, values) = (CommandBuffer::new(&gpu.queue), gpu.zeros::<u32>(1));
        let kernel = gpu.common_kernel("add");
        (0..30).for_each(|_| _ = recording.launch(kernel.args(&[&values, &1u32]), 1, &[]).unwrap());
        recording.finalize().unwrap();
        let replay = || {
            recording.replay(&gpu.queue);
            gpu.queue.finish();
        };
        let batches = [(); 10].map(|()| counted(replay)[Counter::Batches]);
        assert!(batches[0] > 10 && batches.contains(&1), "{batches:?}");
        assert_eq!(gpu.read::<u32>(&values), [300]);
    });
}
