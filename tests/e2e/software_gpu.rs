//! The software i915 through its own ioctls, with no driver: ordering, memory, hangs and injected faults.

use libc::{EAGAIN, EFAULT, EINTR, EINVAL, EIO, ENODEV, ENOMEM, ETIME};
use niobe_commands::*;
use niobe_i915_sys::*;
use niobe_tests::i915::{Buffer, Node, PAGE, pinned};
use niobe_tests::prelude::*;

const DATA: u64 = 0x10_0000;
const FOREVER: i64 = -1;

/// These tests make mistakes on purpose, and look at the error numbers.
fn bare() -> Run {
    Run::new().lenient()
}

fn batch_address(index: u64) -> u64 {
    0x20_0000 + index * PAGE
}

fn store(word: u64, value: u32) -> Command {
    StoreDataImm::new()
        .shortened()
        .with_address(DATA + 4 * word)
        .with_data(value.into())
        .into()
}

/// Holds a batch until the CPU writes 1 to the first word of the data.
fn gate() -> Command {
    SemaphoreWait::new()
        .with_polling(true)
        .with_comparison(Comparison::Equal)
        .with_address(DATA)
        .with_data(1)
        .into()
}

fn word(data: &Buffer, index: usize) -> u32 {
    data.memory.at(4 * index).load(1)[0]
}

/// The least that reaches a walker, for a run that skips kernels. Its descriptor is the data's zeros.
fn walk() -> [Command; 5] {
    [
        PipelineSelect::new().with_mask(3).with_pipeline(Pipeline::Gpgpu).into(),
        StateBaseAddress::new()
            .with_dynamic_modify(true)
            .with_dynamic_base(DATA)
            .into(),
        MediaVfeState::new().into(),
        MediaInterfaceDescriptorLoad::new()
            .with_start(1024)
            .with_total_length(32)
            .into(),
        GpgpuWalker::new().with_bottom_mask(u32::MAX).into(),
    ]
}

/// Holds one context's batch at the gate, and checks whether a second context's batch has to wait for it.
fn check_order(flags: [u64; 2], through_syncobj: bool, is_ordered: bool) {
    let node = Node::open();
    let data = node.buffer(DATA, PAGE);
    let first = node.batch(batch_address(0), &[gate(), store(1, 1)]);
    let second = node.batch(batch_address(1), &[store(1, 2)]);
    let handle = node.ioctl(DRM_IOCTL_SYNCOBJ_CREATE, Default::default()).unwrap().handle;
    let [signal, wait] =
        [I915_EXEC_FENCE_SIGNAL, I915_EXEC_FENCE_WAIT].map(|flags| [drm_i915_gem_exec_fence { handle, flags }]);
    node.submit(0, &[data.entry(flags[0]), first.entry(0)], &signal)
        .unwrap();
    let waits = if through_syncobj { &wait[..] } else { &[] };
    node.submit(node.context().unwrap(), &[data.entry(flags[1]), second.entry(0)], waits)
        .unwrap();

    if is_ordered {
        assert_eq!(node.wait(&second, 30_000_000), Err(ETIME));
    } else {
        node.wait(&second, FOREVER).unwrap();
    }
    data.memory.store(&[1u32]);
    node.wait(&data, FOREVER).unwrap();
    assert_eq!(word(&data, 1), if is_ordered { 2 } else { 1 });
}

#[test]
fn contexts_are_ordered_by_written_objects_and_sync_objects_only() {
    const WRITE: u64 = EXEC_OBJECT_WRITE;
    bare().test(|| {
        check_order([WRITE, 0], false, true);
        check_order([0, WRITE], false, true);
        check_order([0, 0], false, false);
        check_order([WRITE, WRITE | EXEC_OBJECT_ASYNC], false, false);
        check_order([WRITE, WRITE | EXEC_OBJECT_ASYNC], true, true);
    });
}

#[test]
fn late_mode_reorders_contexts_but_never_one_contexts_batches() {
    bare().sim("LATE", 7).test(|| {
        let node = Node::open();
        let (data, other) = (node.buffer(DATA, PAGE), node.context().unwrap());
        let batches = [1, 2].map(|value| node.batch(batch_address(value.into()), &[store(1, value)]));
        let last_writer = |contexts: [u32; 2]| {
            for (context, batch) in contexts.into_iter().zip(&batches) {
                node.submit(context, &[data.entry(0), batch.entry(0)], &[]).unwrap();
            }
            node.wait(&data, FOREVER).unwrap();
            word(&data, 1)
        };
        assert!((0..50).all(|_| last_writer([0, 0]) == 2));
        eventually(|| last_writer([0, other]) == 1);
    });
}

#[test]
fn the_streamer_computes_with_its_registers() {
    bare().test(|| {
        let node = Node::open();
        let load = |number, data| {
            LoadRegisterImm::new()
                .with_register(register::gpr(number))
                .with_data(data)
                .into()
        };
        let copy = LoadRegisterReg::new()
            .with_source(register::gpr(2))
            .with_destination(register::gpr(3));
        let save = StoreRegisterMem::new()
            .with_register(register::gpr(3))
            .with_address(DATA);
        let math = Math::binary(AluOperation::Or, 2, 0, 1);
        assert_eq!(
            math.dwords(),
            [0x0d00_0003, 0x0800_8000, 0x0800_8401, 0x1030_0000, 0x1800_0831]
        );
        let batch = node.batch(
            batch_address(0),
            &[load(0, 0x0c), load(1, 0x06), math.into(), copy.into(), save.into()],
        );
        let data = node.buffer(DATA, PAGE);
        node.submit(0, &[data.entry(0), batch.entry(0)], &[]).unwrap();
        node.wait(&data, FOREVER).unwrap();
        assert_eq!(word(&data, 0), 0x0e);
    });
}

#[test]
fn a_barely_used_huge_object_stays_cheap() {
    bare().test(|| {
        const SIZE: u64 = 4 << 30;
        let (node, before) = (Node::open(), resident_kib());
        let data = node.buffer(1 << 32, SIZE);
        let last_word = StoreDataImm::new()
            .shortened()
            .with_address(data.address + SIZE - 4)
            .with_data(9);
        let batch = node.batch(batch_address(0), &[last_word.into()]);
        node.submit(0, &[data.entry(EXEC_OBJECT_WRITE), batch.entry(0)], &[])
            .unwrap();
        node.wait(&data, FOREVER).unwrap();
        assert_eq!((word(&data, 0), word(&data, SIZE as usize / 4 - 1)), (0, 9));
        assert!(resident_kib() < before + 16 * 1024);
    });
}

#[test]
fn a_mapping_outlives_its_handle_and_a_file_its_first_descriptor() {
    bare().test(|| {
        let node = Node::open();
        let data = node.buffer(DATA, 3 * PAGE);
        data.memory.store(&[5u32]);
        node.ioctl(
            DRM_IOCTL_GEM_CLOSE,
            drm_gem_close {
                handle: data.handle,
                pad: 0,
            },
        )
        .unwrap();
        let live =
            || [Counter::LiveFiles, Counter::LiveHandles, Counter::LiveMappings].map(|counter| statistics()[counter]);
        assert_eq!((word(&data, 0), live()), (5, [1, 0, 1]));
        // SAFETY: the descriptors and the mapping are this test's own.
        unsafe {
            let duplicate = Node(libc::dup(node.0));
            libc::close(node.0);
            duplicate.create(PAGE);
            libc::munmap(data.memory.at(PAGE as usize).0, PAGE as usize);
            assert_eq!(live(), [1, 1, 2]);
            libc::munmap(data.memory.0, 3 * PAGE as usize);
            libc::close(duplicate.0);
        }
        assert_eq!(live(), [0, 0, 0]);
    });
}

#[test]
fn a_userptr_needs_ordinary_writable_memory() {
    bare().test(|| {
        let node = Node::open();
        let (batch, host) = (
            node.batch(batch_address(0), &[store(0, 3)]),
            HostMemory::new(PAGE as usize),
        );
        let submit = |memory| {
            node.submit(
                0,
                &[pinned(node.userptr(memory, PAGE, 0)?, DATA, 0), batch.entry(0)],
                &[],
            )
        };
        submit(host.start).unwrap();
        node.wait(&batch, FOREVER).unwrap();
        assert_eq!(host.start.load::<u32>(1), [3]);

        assert_eq!(submit(host.start.at(64)), Err(EINVAL));
        assert_eq!(node.userptr(host.start, PAGE, I915_USERPTR_READ_ONLY), Err(ENODEV));
        assert_eq!(node.userptr(batch.memory, PAGE, I915_USERPTR_PROBE), Err(EFAULT));
        host.make_read_only();
        assert_eq!(submit(host.start), Err(EFAULT));
    });
}

#[test]
fn a_hang_ends_the_wait_and_bans_first_the_context_and_then_the_file() {
    bare().sim("SKIP_KERNELS", 1).test(|| {
        let node = Node::open();
        let (data, batch) = (
            node.buffer(DATA, PAGE),
            node.batch(batch_address(0), &[&walk()[..], &[store(0, 1)]].concat()),
        );
        let objects = [data.entry(0), batch.entry(0)];
        for _ in 0..3 {
            let ctx_id = node.context().unwrap();
            node.set(ctx_id, I915_CONTEXT_PARAM_RECOVERABLE, 0).unwrap();
            niobe_probe::hang_next_batch();
            node.submit(ctx_id, &objects, &[]).unwrap();
            assert_eq!((node.wait(&batch, FOREVER), word(&data, 0)), (Ok(()), 0));
            let stats = node.ioctl(
                DRM_IOCTL_I915_GET_RESET_STATS,
                drm_i915_reset_stats {
                    ctx_id,
                    ..Default::default()
                },
            );
            assert_eq!(
                (stats.unwrap().batch_active, node.submit(ctx_id, &objects, &[])),
                (1, Err(EIO))
            );
        }
        assert_eq!(node.context(), Err(EIO));
        assert!(Node::open().context().is_ok());
    });
}

#[test]
fn time_behind_earlier_batches_counts_towards_the_request_limit() {
    extern "C" fn ignore(_: i32, _: libc::Ioctl, _: *mut c_void) {}
    extern "C" fn hold_until_all_are_queued(_: &mut niobe_probe::Fetched) {
        eventually(|| statistics().ioctls_of(DRM_IOCTL_I915_GEM_WAIT.code) > 0);
    }
    bare()
        .sim("SKIP_KERNELS", 1)
        .sim("WALKER_US", 8_000_000)
        .sim("CLOCK_SCALE", 8000)
        .test(|| {
            niobe_probe::intercept(ignore, hold_until_all_are_queued);
            let node = Node::open();
            let data = node.buffer(DATA, PAGE);
            for index in 0..3 {
                let batch = node.batch(batch_address(index), &[&walk()[..], &[store(index, 1)]].concat());
                node.submit(0, &[data.entry(0), batch.entry(0)], &[]).unwrap();
            }
            node.wait(&data, FOREVER).unwrap();
            assert_eq!(data.memory.load::<u32>(3), [1, 1, 0]);
        });
}

#[test]
fn faults_strike_the_chosen_calls() {
    fn errors<const N: usize>() -> [Option<i32>; N] {
        let node = Node::open();
        [(); N].map(|()| node.context().err())
    }
    bare()
        .sim("FAIL_IOCTL", "2,4")
        .test(|| assert_eq!(errors(), [None, Some(ENOMEM), None, Some(ENOMEM), None]));
    bare()
        .sim("INTERRUPT_EVERY", 1)
        .test(|| assert_eq!(errors(), [Some(EINTR), None, Some(EAGAIN), None]));
    bare().sim("HIDE", "userptr").test(|| {
        assert_eq!(
            Node::open().userptr(HostMemory::new(PAGE as usize).start, PAGE, 0),
            Err(ENODEV)
        );
    });
}

#[test]
fn a_context_takes_an_address_space_only_before_its_first_use() {
    bare().test(|| {
        let node = Node::open();
        let shared = node
            .ioctl(DRM_IOCTL_I915_GEM_VM_CREATE, Default::default())
            .unwrap()
            .vm_id
            .into();
        let context = node.context().unwrap();
        node.set(context, I915_CONTEXT_PARAM_VM, shared).unwrap();
        node.submit(context, &[node.batch(batch_address(0), &[]).entry(0)], &[])
            .unwrap();
        assert_eq!(node.set(context, I915_CONTEXT_PARAM_VM, shared), Err(EINVAL));
    });
}

#[test]
fn a_forked_child_gets_a_gpu_of_its_own() {
    fn round_trip(value: u32) -> Buffer {
        let node = Node::open();
        let (data, batch) = (
            node.buffer(DATA, PAGE),
            node.batch(batch_address(0), &[store(0, value)]),
        );
        node.submit(0, &[data.entry(0), batch.entry(0)], &[]).unwrap();
        node.wait(&data, FOREVER).unwrap();
        data
    }
    bare().test(|| {
        let (parents, mut status) = (round_trip(1), 0);
        // SAFETY: the child touches only the software GPU, which is made for this, and leaves by `_exit`.
        unsafe {
            match libc::fork() {
                0 => libc::_exit((word(&round_trip(2), 0) != 2).into()),
                child => libc::waitpid(child, &raw mut status, 0),
            };
        }
        assert_eq!((status, word(&parents, 0), word(&round_trip(3), 0)), (0, 1, 3));
    });
}

#[test]
fn a_misspelt_setting_or_gpu_stops_the_run_with_its_name() {
    for (run, message) in [
        (bare().sim("LAET", 1), "NIOBESIM_LAET"),
        (bare().gpu("tiger"), "no software GPU \"tiger\""),
    ] {
        assert!(!run.attempt(|| _ = Node::open()).says(message).status.success());
    }
}

#[test]
fn an_idle_gpu_uses_no_cpu() {
    bare().test(|| {
        let node = Node::open();
        let batch = node.batch(batch_address(0), &[]);
        node.submit(0, &[batch.entry(0)], &[]).unwrap();
        node.wait(&batch, FOREVER).unwrap();
        let tasks = std::fs::read_dir("/proc/self/task")
            .unwrap()
            .map(|task| task.unwrap().path());
        let engine = tasks
            .filter(|task| !task.ends_with(std::process::id().to_string()))
            .last()
            .unwrap();
        let status = || std::fs::read_to_string(engine.join("status")).unwrap();
        let wake_ups = |status: &str| {
            status
                .lines()
                .find(|line| line.starts_with("voluntary"))
                .map(String::from)
        };
        eventually(|| {
            let before = status();
            linger();
            before.contains("(sleeping)") && wake_ups(&before) == wake_ups(&status())
        });
    });
}
