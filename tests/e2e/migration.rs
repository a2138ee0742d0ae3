//! Memory in a context that has both a card and an integrated GPU.

use niobe_tests::prelude::*;

use crate::device_memory::{numbers, on_a_card, plus};

const MIB: usize = 1 << 20;

/// The card and the integrated GPU, in one context.
pub fn both() -> [Gpu; 2] {
    let devices = Platform::only().devices();
    let context = Context::new(&devices).unwrap();
    let gpus = [0, 1].map(|index| Gpu::within(context.clone(), devices[index]));
    assert_eq!(
        gpus[0].device.info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY),
        CL_FALSE,
        "the card comes first"
    );
    gpus
}

fn mixed() -> Run {
    on_a_card().gpus(&["dg2", "tgl"])
}

/// Runs `enqueue` to its end, and gives the MiB that came to the card meanwhile.
fn arrivals(gpu: &Gpu, enqueue: impl FnOnce()) -> i64 {
    let work = counted(|| {
        enqueue();
        gpu.queue.finish();
    });
    work[Counter::DeviceBytes] / MIB as i64
}

fn migrate(gpu: &Gpu, buffer: &Mem, flags: cl_mem_migration_flags) -> i64 {
    arrivals(gpu, || {
        gpu.queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueMigrateMemObjects(q, 1, &buffer.raw(), flags, n, waits, event)))
    })
}

#[test]
fn a_buffer_leaves_the_card_for_another_gpu_and_returns_when_the_card_keeps_using_it() {
    for gpus in [["tgl", "dg2"], ["dg2", "tgl"]] {
        on_a_card().gpus(&gpus).test(|| {
            let ([card, integrated], values) = (both(), numbers(MIB));
            let (kernel, buffer) = (card.common_kernel("add"), card.buffer(&values));
            let add = |gpu: &Gpu| arrivals(gpu, || gpu.queue.launch(kernel.args(&[&buffer, &1u32]), MIB));
            assert_eq!(
                [&card, &integrated, &card, &integrated, &card].map(add),
                [0, -4, 0, 0, 0]
            );
            assert_eq!([&card, &card, &card, &integrated].map(add), [0, 4, 0, -4]);
            for gpu in [card, integrated] {
                assert_same(&gpu.read(&buffer), &plus(&values, 9));
            }
        });
    }
}

#[test]
fn a_migration_moves_a_buffer_to_its_queues_device_at_once() {
    mixed().test(|| {
        let ([card, integrated], values) = (both(), numbers(MIB));
        let buffer = card.buffer(&values);
        assert_eq!(migrate(&integrated, &buffer, CL_MIGRATE_MEM_OBJECT_HOST), 0);
        assert_eq!(
            [&integrated, &integrated, &card, &card].map(|gpu| migrate(gpu, &buffer, 0)),
            [-4, 0, 4, 0]
        );
        assert_same(&card.read(&buffer), &values);
    });
}

#[test]
fn svm_keeps_its_address_and_its_bytes_there_and_back() {
    mixed().test(|| {
        let [card, integrated] = both();
        let (kernel, svm) = (
            card.common_kernel("add"),
            Pointer(cl!(clSVMAlloc(card.context.raw(), 0, 4 * MIB, 0))),
        );
        card.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueSVMMemFill(
                q,
                svm.0,
                [5u32].as_ptr().cast(),
                4,
                4 * MIB,
                n,
                waits,
                event
            ))
        });
        card.queue.finish();
        let moves = [&integrated, &card].map(|gpu| {
            arrivals(gpu, || {
                let mut pointer = svm.0.cast_const();
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueSVMMigrateMem(
                        q,
                        1,
                        &raw mut pointer,
                        null(),
                        0,
                        n,
                        waits,
                        event
                    ))
                });
                gpu.queue.launch(kernel.args(&[&svm, &1u32]), MIB);
            })
        });
        card.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueSVMMap(
                q,
                CL_TRUE,
                CL_MAP_READ,
                svm.0,
                4 * MIB,
                n,
                waits,
                event
            ))
        });
        assert_eq!(moves, [-4, 4]);
        assert_same(&svm.load(MIB), &vec![7u32; MIB]);
    });
}

#[test]
fn a_buffer_stays_where_it_is_while_the_other_gpu_uses_it_or_the_card_is_full() {
    mixed().test(|| {
        let [card, integrated] = both();
        let buffer = card.zeros::<u32>(8 * MIB);
        let busy = integrated.keep_busy(&integrated.queue, &buffer);
        assert_eq!(migrate(&card, &buffer, 0), 0);
        drop(busy);
        integrated.queue.finish();

        let all = Vec::from_iter(std::iter::from_fn(|| card.context.buffer(0, 32 * MIB, null_mut()).ok()).take(100));
        assert_eq!(migrate(&card, &buffer, 0), 0);
        drop(all);
        assert_eq!(migrate(&card, &buffer, 0), 32);
        assert_eq!(card.read::<u32>(&buffer)[..2], [7, 0]);
    });
}

#[test]
fn small_buffers_that_share_a_slab_lose_nothing_when_two_threads_pull_them_to_and_fro() {
    const ROUNDS: u32 = 60;
    mixed().test(|| {
        let gpus = both();
        let buffers = [(); 2].map(|()| gpus[0].zeros::<u32>(64));
        std::thread::scope(|scope| {
            for (gpu, buffer) in gpus.iter().zip(&buffers) {
                let kernel = gpu.common_kernel("add");
                scope.spawn(move || {
                    for _ in 0..ROUNDS {
                        migrate(gpu, buffer, 0);
                        arrivals(gpu, || gpu.queue.launch(kernel.args(&[buffer, &1u32]), 64));
                    }
                });
            }
        });
        buffers
            .iter()
            .for_each(|buffer| assert_eq!(gpus[0].read::<u32>(buffer), [ROUNDS; 64]));
    });
}

#[test]
fn a_move_neither_waits_for_another_gpus_unrelated_kernel_nor_binds_a_busy_address() {
    mixed().test(|| {
        let [card, integrated] = both();
        let (kernel, values) = (card.common_kernel("add"), numbers(MIB));
        for words in [64, 16 << 10, MIB] {
            let [moved, neighbour] = [(); 2].map(|()| card.buffer(&values[..words]));
            let add = |gpu: &Gpu| arrivals(gpu, || gpu.queue.launch(kernel.args(&[&moved, &1u32]), 64));
            for (idle, other) in [(&integrated, &card), (&card, &integrated), (&integrated, &card)] {
                let busy = other.keep_busy(&other.queue, &neighbour);
                migrate(idle, &moved, 0);
                add(idle);
                drop(busy);
                other.queue.finish();
            }
            assert_eq!(card.read::<u32>(&moved)[62..64], [65, 66]);
        }
    });
}
