//! What the driver hands to a kernel: sizes, ids and every kind of argument.

use bytemuck::cast;
use cl3::ext::CL_DEVICE_LOCAL_MEM_SIZE;

use super::{group, random};
use crate::{Enqueue, Gpu, Info, Kernel, Local, NdRange, Value, assert_same};

group!("launches", "":
    add_vectors, work_item_ids, visit_once, scalar_arguments, vector_arguments, struct_argument, local_arguments,
    large_local_memory, mixed_local_memory, null_buffer, unaligned_vectors,
);

fn add_vectors(gpu: &Gpu, kernel: &Kernel) {
    let [a, b] = [1, 2].map(|seed| random(seed, 10_000, |rng| rng.i32(-1 << 30..1 << 30)));
    let (a_buffer, b_buffer, sum) = (gpu.buffer(&a), gpu.buffer(&b), gpu.zeros::<i32>(a.len()));
    gpu.queue.launch(kernel.args(&[&a_buffer, &b_buffer, &sum]), a.len());
    assert_same(
        &gpu.read(&sum),
        &a.iter().zip(b).map(|(a, b)| a + b).collect::<Vec<_>>(),
    );
}

fn work_item_ids(gpu: &Gpu, kernel: &Kernel) {
    let (global, local, offset) = ([15, 6, 8], [5, 3, 4], [100, 7, 1]);
    let count = global.iter().product();
    let out = gpu.zeros::<[[u32; 6]; 3]>(count);
    gpu.queue
        .launch(kernel.args(&[&out]), NdRange::grouped(global, local).offset(offset));
    let expected = (0..count).map(|i| {
        let id = [i % global[0], i / global[0] % global[1], i / (global[0] * global[1])];
        [0, 1, 2].map(|d| {
            [
                id[d] + offset[d],
                id[d] % local[d],
                id[d] / local[d],
                local[d],
                global[d] / local[d],
                3,
            ]
            .map(|n| n as u32)
        })
    });
    assert_same(&gpu.read(&out), &expected.collect::<Vec<_>>());
}

/// Awkward sizes with the driver's own choice of local size. The spare elements show a work-item too many.
fn visit_once(gpu: &Gpu, kernel: &Kernel) {
    const SPARE: usize = 64;
    for global in [
        [1, 1, 1],
        [1009, 1, 1],
        [4096, 1, 1],
        [33, 17, 1],
        [640, 12, 1],
        [1, 300, 1],
        [7, 5, 24],
    ] {
        let count = global.iter().product();
        let visits = gpu.zeros::<u32>(count + SPARE);
        gpu.queue.launch(kernel.args(&[&visits]), global);
        assert_same(&gpu.read(&visits), &[vec![1u32; count], vec![0; SPARE]].concat());
    }
}

fn scalar_arguments(gpu: &Gpu, kernel: &Kernel) {
    let out = gpu.zeros::<i64>(8);
    kernel.args(&[
        &-3i8,
        &(1u64 << 50),
        &65_000u16,
        &1.5f32,
        &200u8,
        &-70_000i32,
        &-2i16,
        &i64::MIN,
        &out,
    ]);
    gpu.queue.launch(kernel, 1);
    assert_eq!(
        gpu.read::<i64>(&out),
        [-3, 1 << 50, 65_000, 0x3fc0_0000, 200, -70_000, -2, i64::MIN]
    );
}

fn vector_arguments(gpu: &Gpu, kernel: &Kernel) {
    let out = gpu.zeros::<i64>(25);
    let sixteen: [i32; 16] = std::array::from_fn(|i| i as i32 + 5);
    kernel.args(&[
        &Value([1u8, 2, 3, 4]),
        &Value(sixteen),
        &Value([21i16, 22, 23, -1]),
        &Value([24i64, 25]),
        &out,
    ]);
    gpu.queue.launch(kernel, 1);
    assert_eq!(gpu.read::<i64>(&out), Vec::from_iter(1..=25));
}

fn struct_argument(gpu: &Gpu, kernel: &Kernel) {
    let (scale, table, bias) = (100_003u32, [9u16, 1, 60_000, 4, 0, 77], 5u64 << 40);
    let bytes = [
        &scale.to_ne_bytes()[..],
        &cast::<_, [u8; 12]>(table),
        &bias.to_ne_bytes(),
    ]
    .concat();
    let mapping: [u8; 24] = bytes.try_into().expect("the struct has no padding");
    let out = gpu.zeros::<u64>(48);
    gpu.queue.launch(kernel.args(&[&11u8, &Value(mapping), &out]), 48);
    let expected = (0..48).map(|i| u64::from(table[i % 6]) * u64::from(scale) + bias + 11);
    assert_same(&gpu.read(&out), &expected.collect::<Vec<_>>());
}

fn local_arguments(gpu: &Gpu, kernel: &Kernel) {
    const GROUP_SIZE: usize = 37;
    let out = gpu.zeros::<u32>(5 * GROUP_SIZE);
    kernel.args(&[&Local(GROUP_SIZE), &out, &Local(16 * GROUP_SIZE)]);
    gpu.queue
        .launch(kernel, NdRange::grouped([5 * GROUP_SIZE], [GROUP_SIZE]));
    let expected = (0..5 * GROUP_SIZE).map(|i| {
        let mirror = GROUP_SIZE - 1 - i % GROUP_SIZE;
        (4 * mirror + 1000 * (i - i % GROUP_SIZE + mirror) + (1 << 24)) as u32
    });
    assert_same(&gpu.read(&out), &expected.collect::<Vec<_>>());
}

fn large_local_memory(gpu: &Gpu, kernel: &Kernel) {
    let count = (gpu.device.info::<u64>(CL_DEVICE_LOCAL_MEM_SIZE).min(64 << 10) / 4) as u32;
    let out = gpu.zeros::<u32>(512);
    gpu.queue.launch(
        kernel.args(&[&out, &Local(4 * count as usize), &count]),
        NdRange::grouped([512], [128]),
    );
    assert_same(
        &gpu.read(&out),
        &(0..512).map(|i| count - 1 - i % 128 * 61 + i / 128).collect::<Vec<_>>(),
    );
}

fn mixed_local_memory(gpu: &Gpu, kernel: &Kernel) {
    let out = gpu.zeros::<u32>(256);
    gpu.queue
        .launch(kernel.args(&[&out, &Local(1024)]), NdRange::grouped([256], [256]));
    assert_same(
        &gpu.read(&out),
        &(0..256u32).map(|i| 1003 * (255 - i)).collect::<Vec<_>>(),
    );
}

fn null_buffer(gpu: &Gpu, kernel: &Kernel) {
    let (given, out) = (gpu.buffer(&[1u32, 2, 3]), gpu.zeros::<u32>(3));
    gpu.queue.launch(kernel.args(&[&given, &out]), 3);
    assert_eq!(gpu.read::<u32>(&out), [1, 2, 3]);
    gpu.queue.launch(kernel.args(&[&Value(0usize)]), 3);
    assert_eq!(gpu.read::<u32>(&out), [7, 7, 7]);
}

fn unaligned_vectors(gpu: &Gpu, kernel: &Kernel) {
    let bytes = random(3, 803, |rng| rng.u8(1..));
    let (from, to) = (gpu.buffer(&bytes), gpu.zeros::<u8>(802));
    gpu.queue.launch(kernel.args(&[&from, &to]), 100);
    let reversed = bytes[3..].chunks(8).flat_map(|chunk| chunk.iter().rev().copied());
    assert_same(
        &gpu.read(&to),
        &[0].into_iter().chain(reversed).chain([0]).collect::<Vec<_>>(),
    );
}
