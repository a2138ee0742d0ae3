//! The software DG2 and Meteor Lake through their own ioctls, with no driver: engines, copies and device memory.

use libc::{E2BIG, EFAULT, EINVAL, ENODEV, ENOMEM, EOPNOTSUPP, ETIME};
use niobe_commands::tiling::{Rows, Tiling};
use niobe_commands::*;
use niobe_i915_sys::*;
use niobe_tests::i915::{Buffer, Node, PAGE, pinned};
use niobe_tests::prelude::*;

const MIB: u64 = 1 << 20;
const DATA: u64 = 1 << 32;
const BATCH: u64 = 0x20_0000;
const FOREVER: i64 = -1;
const DEVICE: &[u16] = &[I915_MEMORY_CLASS_DEVICE];
const EITHER: &[u16] = &[I915_MEMORY_CLASS_DEVICE, I915_MEMORY_CLASS_SYSTEM];

/// A card of 8 MiB, of which the CPU reaches 2. The tests make mistakes on purpose, and look at the error numbers.
fn card() -> Run {
    Run::new()
        .lenient()
        .gpu("dg2")
        .sim("DEVICE_MEMORY_MIB", 8)
        .sim("BAR_MIB", 2)
}

/// Runs an empty batch that lists these objects, each at an address of its own.
fn use_objects(node: Node, handles: &[u32]) -> Result<(), i32> {
    let batch = node.batch(BATCH, &[]);
    let objects = handles
        .iter()
        .map(|&handle| pinned(handle, u64::from(handle) * DATA, 0));
    node.submit(0, &Vec::from_iter(objects.chain([batch.entry(0)])), &[])?;
    node.wait(&batch, FOREVER)
}

fn books() -> [i64; 2] {
    [
        statistics()[Counter::DeviceBytes] / MIB as i64,
        statistics()[Counter::Migrations],
    ]
}

/// Whether reading the first byte of a mapping ends a child with `SIGBUS`.
fn raises_bus_error(buffer: &Buffer) -> bool {
    let mut status = 0;
    // SAFETY: the child reads a mapped byte and leaves by `_exit`.
    unsafe {
        match libc::fork() {
            0 => {
                libc::signal(libc::SIGBUS, libc::SIG_DFL);
                libc::prctl(libc::PR_SET_DUMPABLE, 0);
                libc::_exit(buffer.memory.0.cast::<u8>().read_volatile().into())
            }
            child => libc::waitpid(child, &raw mut status, 0),
        };
    }
    libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGBUS
}

fn linear(pitch: u32) -> BlitLayout {
    BlitLayout::new().with_pitch_minus_one(pitch - 1)
}

fn at(address: u64) -> BlitAddress {
    BlitAddress::new().with_address(address)
}

fn fill_word(address: u64, value: u32) -> Command {
    let fill = ColorFill::new()
        .with_color_depth(ColorDepth::Bits32)
        .with_right(1)
        .with_bottom(1);
    fill.with_destination(at(address))
        .with_destination_layout(linear(4))
        .with_color_low(value.into())
        .into()
}

/// The least that reaches a walker, for a run that skips kernels. It ends by writing 1 to the data.
fn walk() -> [Command; 4] {
    let sync = WalkerPostSync::new()
        .with_operation(PostSync::WriteImmediate)
        .with_address(DATA)
        .with_data(1);
    [
        PipelineSelect::new().with_mask(3).with_pipeline(Pipeline::Gpgpu).into(),
        StateBaseAddress::new().into(),
        CfeState::new().into(),
        ComputeWalker::new().with_post_sync(sync).into(),
    ]
}

#[test]
fn device_memory_is_taken_at_first_use_and_evicted_by_age() {
    card().test(|| {
        let node = Node::open();
        let [first, second, third] = [(); 3].map(|()| node.create_in(DEVICE, 3 * MIB, 0).unwrap());
        assert_eq!(books(), [0, 0]);
        [first, second, first, third, first]
            .into_iter()
            .for_each(|object| use_objects(node, &[object]).unwrap());
        assert_eq!(books(), [6, 1]);
        assert_eq!(use_objects(node, &[first, second, third]), Err(ENOMEM));
        assert_eq!(
            use_objects(node, &[node.create_in(DEVICE, 9 * MIB, 0).unwrap()]),
            Err(E2BIG)
        );
        node.ioctl(DRM_IOCTL_GEM_CLOSE, drm_gem_close { handle: first, pad: 0 })
            .unwrap();
        use_objects(node, &[second, third]).unwrap();
        assert_eq!(books(), [6, 1]);
    });
}

#[test]
fn an_object_goes_to_system_memory_only_if_no_eviction_helps() {
    card().test(|| {
        let node = Node::open();
        let for_cpu = node
            .create_in(EITHER, 3 * MIB, I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS)
            .unwrap();
        let [first, second, third] = [5, 6, 4].map(|mib| node.create_in(EITHER, mib * MIB, 0).unwrap());
        [first, for_cpu, second]
            .into_iter()
            .for_each(|object| use_objects(node, &[object]).unwrap());
        assert_eq!(books(), [6, 1]);
        use_objects(node, &[second, third]).unwrap();
        assert_eq!(books(), [6, 1]);
    });
}

#[test]
fn an_object_that_is_not_needed_is_the_first_to_lose_its_pages() {
    card().test(|| {
        let node = Node::open();
        let [old, spare, new, unused] = [(); 4].map(|()| node.create_in(EITHER, 3 * MIB, 0).unwrap());
        let advise = |handle, madv| {
            node.ioctl(
                DRM_IOCTL_I915_GEM_MADVISE,
                drm_i915_gem_madvise {
                    handle,
                    madv,
                    retained: 0,
                },
            )
            .unwrap()
            .retained
        };
        [old, spare]
            .into_iter()
            .for_each(|object| use_objects(node, &[object]).unwrap());
        assert_eq!([spare, unused].map(|object| advise(object, I915_MADV_DONTNEED)), [1, 0]);
        use_objects(node, &[new]).unwrap();
        assert_eq!([old, spare].map(|object| advise(object, I915_MADV_WILLNEED)), [1, 0]);
        assert_eq!((books(), use_objects(node, &[spare])), ([6, 0], Err(EFAULT)));
    });
}

#[test]
fn the_cpu_reaches_device_memory_only_through_the_bar() {
    card().test(|| {
        let node = Node::open();
        let map = |handle| node.map(handle, DATA, PAGE);
        let [small, large] = [MIB, 3 * MIB].map(|size| node.create_in(DEVICE, size, 0).unwrap());
        let movable = node.create_in(EITHER, 3 * MIB, 0).unwrap();
        let early = map(large);
        assert!(!raises_bus_error(&early));
        use_objects(node, &[small, movable, large]).unwrap();
        assert!(raises_bus_error(&early) && raises_bus_error(&map(large)));
        assert!(!raises_bus_error(&map(small)) && !raises_bus_error(&map(movable)));
        assert_eq!(books(), [4, 2]);
    });
}

#[test]
fn an_object_for_another_gpu_moves_to_system_memory() {
    card().gpus(&["dg2", "tgl"]).test(|| {
        let (card, integrated) = (Node::of_gpu(0), Node::of_gpu(1));
        let import = |classes| {
            let handle = card.create_in(classes, MIB, 0).unwrap();
            use_objects(card, &[handle]).unwrap();
            let exported = card.ioctl(
                DRM_IOCTL_PRIME_HANDLE_TO_FD,
                drm_prime_handle {
                    handle,
                    flags: 0,
                    fd: 0,
                },
            );
            integrated.ioctl(DRM_IOCTL_PRIME_FD_TO_HANDLE, exported.unwrap())?;
            use_objects(card, &[handle])
        };
        assert_eq!((import(EITHER), books()), (Ok(()), [0, 1]));
        assert_eq!((import(DEVICE), books()), (Err(EOPNOTSUPP), [1, 1]));
    });
}

#[test]
fn each_part_refuses_the_ioctls_that_it_lacks() {
    card().gpus(&["dg2", "mtl", "tgl"]).test(|| {
        let errors = |gpu| {
            let node = Node::of_gpu(gpu);
            let handle = node.create(PAGE);
            let mapping = |flags| drm_i915_gem_mmap_offset {
                handle,
                flags,
                ..Default::default()
            };
            let results = [
                node.ioctl(DRM_IOCTL_I915_GEM_MMAP_OFFSET, mapping(I915_MMAP_OFFSET_WB))
                    .err(),
                node.ioctl(DRM_IOCTL_I915_GEM_MMAP_OFFSET, mapping(I915_MMAP_OFFSET_FIXED))
                    .err(),
                node.ioctl(DRM_IOCTL_I915_GEM_SET_DOMAIN, Default::default()).err(),
                node.ioctl(
                    DRM_IOCTL_I915_GEM_SET_CACHING,
                    drm_i915_gem_caching { handle, caching: 1 },
                )
                .err(),
                node.create_in(DEVICE, PAGE, 0).err(),
                node.create_in(DEVICE, PAGE, I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS)
                    .err(),
                node.create_with_pat(3, PAGE).err(),
            ];
            results.map(Option::unwrap_or_default)
        };
        assert_eq!(errors(0), [ENODEV, 0, ENODEV, ENODEV, 0, EINVAL, ENODEV]);
        assert_eq!(errors(1), [0, ENODEV, 0, EOPNOTSUPP, EINVAL, EINVAL, 0]);
        assert_eq!(errors(2), [0, ENODEV, 0, 0, EINVAL, EINVAL, ENODEV]);
    });
}

#[test]
fn a_copy_runs_beside_a_kernel_unless_it_depends_on_it() {
    card().sim("SKIP_KERNELS", 1).sim("WALKER_US", 50_000_000).test(|| {
        let node = Node::open();
        let (data, other) = (node.buffer(DATA, PAGE), node.buffer(2 * DATA, PAGE));
        let kernel = node.batch(BATCH, &walk());
        node.submit(
            node.context_on(I915_ENGINE_CLASS_COMPUTE),
            &[data.entry(EXEC_OBJECT_WRITE), kernel.entry(0)],
            &[],
        )
        .unwrap();
        for (index, target, outcome) in [(1, other, Ok(())), (2, data, Err(ETIME))] {
            let copy = node.batch(
                BATCH + index * PAGE,
                &[FlushDw::new().with_write(target.address, 7).into()],
            );
            node.submit(
                node.context_on(I915_ENGINE_CLASS_COPY),
                &[target.entry(EXEC_OBJECT_WRITE), copy.entry(0)],
                &[],
            )
            .unwrap();
            assert_eq!(
                node.wait(&copy, if outcome.is_ok() { FOREVER } else { 30_000_000 }),
                outcome
            );
        }
        assert_eq!([data, other].map(|buffer| buffer.memory.load::<u32>(1)[0]), [0, 7]);
    });
}

#[test]
fn a_semaphore_on_one_engine_waits_for_a_walker_on_another() {
    card().sim("SKIP_KERNELS", 1).test(|| {
        let node = Node::open();
        let data = node.buffer(DATA, PAGE);
        let gate = SemaphoreWait::new()
            .with_polling(true)
            .with_comparison(Comparison::Equal)
            .with_data(1);
        let copy = node.batch(
            BATCH,
            &[
                gate.with_address(DATA).into(),
                FlushDw::new().with_write(DATA + 8, 2).into(),
            ],
        );
        node.submit(
            node.context_on(I915_ENGINE_CLASS_COPY),
            &[data.entry(0), copy.entry(0)],
            &[],
        )
        .unwrap();
        assert_eq!(node.wait(&copy, 10_000_000), Err(ETIME));
        let kernel = node.batch(BATCH + PAGE, &walk());
        node.submit(
            node.context_on(I915_ENGINE_CLASS_COMPUTE),
            &[data.entry(0), kernel.entry(0)],
            &[],
        )
        .unwrap();
        node.wait(&data, FOREVER).unwrap();
        assert_eq!(data.memory.load::<u64>(2), [1, 2]);
        assert_eq!(
            [Counter::ComputeBatches, Counter::CopyBatches].map(|counter| statistics()[counter]),
            [1, 1]
        );
    });
}

#[test]
fn a_copy_moves_its_rectangle_into_tiles_and_nothing_else() {
    card().test(|| {
        let node = Node::open();
        let (source, tiled) = (node.buffer(DATA, 4 * PAGE), node.buffer(2 * DATA, 4 * PAGE));
        source.memory.store(&Vec::from_iter(0..4096u32));
        let layout = BlitLayout::new()
            .with_tiling(BlitTiling::Tile4)
            .with_pitch_minus_one(256 / 4 - 1);
        let copy = BlockCopy::new()
            .with_color_depth(ColorDepth::Bits32)
            .with_source_left(1)
            .with_source_top(2);
        let copy = copy
            .with_left(3)
            .with_top(30)
            .with_right(40)
            .with_bottom(35)
            .with_destination_layout(layout);
        let copy = copy
            .with_source(at(source.address))
            .with_source_layout(linear(200))
            .with_destination(at(tiled.address));
        let batch = node.batch(BATCH, &[copy.into()]);
        node.submit(
            node.context_on(I915_ENGINE_CLASS_COPY),
            &[source.entry(0), tiled.entry(0), batch.entry(0)],
            &[],
        )
        .unwrap();
        node.wait(&batch, FOREVER).unwrap();
        let (rows, mut expected) = (
            Rows {
                tiling: Tiling::Four,
                pitch: 256,
            },
            vec![0u32; 4096],
        );
        for (x, y) in (0..37).flat_map(|x| (0..5).map(move |y| (x, y))) {
            expected[rows.offset(4 * (x + 3), y + 30) / 4] = ((y + 2) * 50 + x + 1) as u32;
        }
        assert_same(&tiled.memory.load::<u32>(4096), &expected);
    });
}

#[test]
fn a_hang_on_the_copy_engine_ends_the_batch_and_is_counted() {
    card().sim("HANG_BATCH", 1).test(|| {
        let node = Node::open();
        let (data, ctx_id) = (node.buffer(DATA, PAGE), node.context_on(I915_ENGINE_CLASS_COPY));
        node.submit(
            ctx_id,
            &[data.entry(0), node.batch(BATCH, &[fill_word(DATA, 7)]).entry(0)],
            &[],
        )
        .unwrap();
        node.wait(&data, FOREVER).unwrap();
        let resets = node.ioctl(
            DRM_IOCTL_I915_GET_RESET_STATS,
            drm_i915_reset_stats {
                ctx_id,
                ..Default::default()
            },
        );
        assert_eq!((resets.unwrap().batch_active, data.memory.load::<u32>(1)[0]), (1, 0));
    });
}
