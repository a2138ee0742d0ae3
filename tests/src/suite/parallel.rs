//! Algorithms in which work-items cooperate through local memory, barriers, atomics or a series of launches.

use super::{group, random};
use crate::{Enqueue, Gpu, Kernel, Local, NdRange, assert_same};

group!("parallel", "":
    reduction, scan, matrix_product, transpose, bitonic_sort, histogram, compaction, convolution, async_copies,
);

/// The values of `cell(x, y)`, row by row.
fn grid<T>([width, height]: [usize; 2], cell: impl Fn(usize, usize) -> T) -> Vec<T> {
    (0..width * height).map(|i| cell(i % width, i / width)).collect()
}

fn reduction(gpu: &Gpu, kernel: &Kernel) {
    let values = random(1, 8192, |rng| rng.u32(..1 << 20));
    let from = gpu.buffer(&values);
    for size in [4, 64, 256] {
        let sums = gpu.zeros::<u32>(values.len() / size);
        gpu.queue.launch(
            kernel.args(&[&from, &sums, &Local(4 * size)]),
            NdRange::grouped([values.len()], [size]),
        );
        assert_same(
            &gpu.read(&sums),
            &values
                .chunks(size)
                .map(|chunk| chunk.iter().sum())
                .collect::<Vec<u32>>(),
        );
    }
}

fn scan(gpu: &Gpu, kernel: &Kernel) {
    let values = random(2, 2048, |rng| rng.u32(..1000));
    let buffer = gpu.buffer(&values);
    gpu.queue
        .launch(kernel.args(&[&buffer]), NdRange::grouped([values.len()], [256]));
    let expected = (0..values.len()).map(|i| values[i - i % 256..=i].iter().sum());
    assert_same(&gpu.read(&buffer), &expected.collect::<Vec<u32>>());
}

/// Small whole numbers keep every sum exact.
fn matrix_product(gpu: &Gpu, kernel: &Kernel) {
    let (width, height, depth) = (48, 32, 40);
    let [a, b] = [(3, height), (4, width)].map(|(seed, side)| random(seed, side * depth, |rng| f32::from(rng.i8(..))));
    let (a_buffer, b_buffer, product) = (gpu.buffer(&a), gpu.buffer(&b), gpu.zeros::<f32>(width * height));
    kernel.args(&[&a_buffer, &b_buffer, &product, &(depth as u32)]);
    gpu.queue.launch(kernel, NdRange::grouped([width, height], [8, 8]));
    let expected = grid([width, height], |x, y| {
        (0..depth).map(|k| a[y * depth + k] * b[k * width + x]).sum::<f32>()
    });
    assert_same(&gpu.read(&product), &expected);
}

fn transpose(gpu: &Gpu, kernel: &Kernel) {
    let (width, height) = (80, 48);
    let values = random(5, width * height, |rng| rng.u16(..));
    let (from, to) = (gpu.buffer(&values), gpu.zeros::<u16>(values.len()));
    gpu.queue
        .launch(kernel.args(&[&from, &to]), NdRange::grouped([width, height], [16, 16]));
    assert_same(&gpu.read(&to), &grid([height, width], |x, y| values[x * width + y]));
}

/// 55 launches, each of which needs the one before.
fn bitonic_sort(gpu: &Gpu, kernel: &Kernel) {
    let mut values = random(6, 1 << 10, |rng| rng.i32(..));
    let buffer = gpu.buffer(&values);
    for run in 1..=10 {
        for distance in (0..run).rev() {
            gpu.queue.launch(
                kernel.args(&[&buffer, &(1u32 << run), &(1u32 << distance)]),
                values.len(),
            );
        }
    }
    values.sort_unstable();
    assert_same(&gpu.read(&buffer), &values);
}

fn histogram(gpu: &Gpu, kernel: &Kernel) {
    let bytes = random(7, 96 * 100, |rng| rng.u8(..) & rng.u8(..));
    let (from, bins) = (gpu.buffer(&bytes), gpu.zeros::<u32>(256));
    gpu.queue
        .launch(kernel.args(&[&from, &bins]), NdRange::grouped([bytes.len()], [96]));
    let expected = (0..=255).map(|bin| bytes.iter().filter(|&&byte| byte == bin).count() as u32);
    assert_same(&gpu.read(&bins), &expected.collect::<Vec<_>>());
}

fn compaction(gpu: &Gpu, kernel: &Kernel) {
    let mut values = random(8, 5000, |rng| rng.u32(..));
    let (from, kept, count) = (gpu.buffer(&values), gpu.zeros::<u32>(values.len()), gpu.zeros::<u32>(1));
    gpu.queue.launch(kernel.args(&[&from, &kept, &count]), values.len());
    let mut kept = gpu.read::<u32>(&kept);
    kept.truncate(gpu.read::<u32>(&count)[0] as usize);
    kept.sort_unstable();
    values.retain(|value| value % 3 == 0);
    values.sort_unstable();
    assert_same(&kept, &values);
}

fn convolution(gpu: &Gpu, kernel: &Kernel) {
    let ([width, height], weights) = ([61, 44], [1, -2, 3, 4, 50, -6, 7, 8, -9]);
    let pixels = random(9, width * height, |rng| rng.u8(..));
    let (from, table, to) = (
        gpu.buffer(&pixels),
        gpu.buffer(&weights),
        gpu.zeros::<i32>(pixels.len()),
    );
    gpu.queue.launch(kernel.args(&[&from, &table, &to]), [width, height]);
    let expected = grid([width, height], |x, y| {
        let near = |at: usize, size: usize| at.saturating_sub(1).min(size - 1);
        let pixel = |i: usize| i32::from(pixels[near(y + i / 3, height) * width + near(x + i % 3, width)]);
        (0..9).map(|i| weights[i] * pixel(i)).sum::<i32>()
    });
    assert_same(&gpu.read(&to), &expected);
}

fn async_copies(gpu: &Gpu, kernel: &Kernel) {
    let values = random(10, 1024, |rng| rng.u32(..));
    let (from, to) = (gpu.buffer(&values), gpu.zeros::<u32>(512));
    gpu.queue
        .launch(kernel.args(&[&from, &to]), NdRange::grouped([512], [64]));
    assert_same(
        &gpu.read(&to),
        &values.chunks(2).map(|pair| pair[0] ^ pair[1]).collect::<Vec<_>>(),
    );
}
