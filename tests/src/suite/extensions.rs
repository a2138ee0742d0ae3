//! The optional features of OpenCL C 3.0, and the extensions that every supported GPU has.

use half::f16;

use super::{check_each, group, random};
use crate::{Enqueue, Gpu, Kernel, NdRange, assert_same};

group!("extensions", "-cl-std=CL3.0":
    half_arithmetic, long_atomics, subgroups, collectives, uneven_groups, generic_pointers, program_variables,
);

fn half_arithmetic(gpu: &Gpu, kernel: &Kernel) {
    let inputs = random(1, 400, |rng| {
        [(); 2].map(|()| f16::from_f32(rng.f32() * 200.0 - 100.0).to_bits())
    });
    check_each(gpu, kernel, &inputs, |bits| {
        let [a, b] = bits.map(|bits| f16::from_bits(bits).to_f32());
        [a + b, a * b, a.max(b), a.floor()].map(|value| f16::from_f32(value).to_bits())
    });
}

fn long_atomics(gpu: &Gpu, kernel: &Kernel) {
    let values = random(2, 1000, |rng| rng.u64(..1 << 50));
    let (from, sum) = (gpu.buffer(&values), gpu.zeros::<u64>(1));
    gpu.queue.launch(kernel.args(&[&from, &sum]), values.len());
    assert_eq!(gpu.read::<u64>(&sum), [values.iter().sum()]);
}

/// Compares each result with `expected(the values of its team, its place there)`.
fn check_teams(gpu: &Gpu, kernel: &Kernel, team_size: usize, expected: fn(&[u32], usize) -> [u32; 4]) {
    let values = random(3, 960, |rng| rng.u32(..1000));
    let (from, to) = (gpu.buffer(&values), gpu.zeros::<[u32; 4]>(values.len()));
    gpu.queue
        .launch(kernel.args(&[&from, &to]), NdRange::grouped([values.len()], [96]));
    let expected = values
        .chunks(team_size)
        .flat_map(|team| (0..team_size).map(move |i| expected(team, i)));
    assert_same(&gpu.read(&to), &expected.collect::<Vec<_>>());
}

fn subgroups(gpu: &Gpu, kernel: &Kernel) {
    check_teams(gpu, kernel, 16, |team, i| {
        [
            team.iter().sum(),
            team[..i].iter().sum(),
            team[5],
            team[team[i] as usize % 16],
        ]
    });
}

fn collectives(gpu: &Gpu, kernel: &Kernel) {
    check_teams(gpu, kernel, 96, |team, i| {
        let largest = team.iter().copied().fold(0, u32::max);
        [
            largest,
            team[..=i].iter().sum(),
            team[70],
            team.iter().any(|&value| value < 5).into(),
        ]
    });
}

fn uneven_groups(gpu: &Gpu, kernel: &Kernel) {
    let out = gpu.zeros::<[u32; 2]>(37 * 11);
    gpu.queue
        .launch(kernel.args(&[&out]), NdRange::grouped([37, 11], [16, 4]));
    let expected = (0..37 * 11).map(|i| {
        let (width, height) = (if i % 37 < 32 { 16 } else { 5 }, if i / 37 < 8 { 4 } else { 3 });
        [width * 100 + height, width * height]
    });
    assert_same(&gpu.read(&out), &expected.collect::<Vec<[u32; 2]>>());
}

fn generic_pointers(gpu: &Gpu, kernel: &Kernel) {
    let values = gpu.buffer(&[3000u32; 32]);
    gpu.queue.launch(kernel.args(&[&values]), NdRange::grouped([32], [32]));
    assert_same(
        &gpu.read(&values),
        &(0..32).map(|i| 2000 * (i % 3 + 1) + 1).collect::<Vec<u32>>(),
    );
}

fn program_variables(gpu: &Gpu, kernel: &Kernel) {
    let out = gpu.zeros::<u32>(1);
    for expected in [41, 42] {
        gpu.queue.launch(kernel.args(&[&out]), 1);
        assert_eq!(gpu.read::<u32>(&out), [expected]);
    }
}
