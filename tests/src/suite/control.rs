//! Divergent control flow, calls, private memory and spills.

use super::{check_each, group, random};
use crate::{Enqueue, Gpu, Kernel, assert_same};

group!("control", "": collatz, nested_loops, interpreter, calls, private_array, insertion_sort, spills, binary_search);

fn collatz(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &Vec::from_iter(1..=1000u32), |start| {
        let path = std::iter::successors(Some(start), |n| Some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 }));
        path.take_while(|&n| n != 1).count() as u32
    });
}

fn nested_loops(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &random(1, 300, |rng| rng.u32(..120)), |n| {
        let primes = (2..=n).filter(|candidate| candidate % 10 != 3 && (2..*candidate).all(|d| candidate % d != 0));
        if n % 7 == 0 {
            0
        } else {
            (primes.count() as u32).min(n % 16 + 5)
        }
    });
}

fn interpreter(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &random(2, 1000, |rng| rng.u32(..)), |mut code| {
        let mut value = 1u32;
        while code != 0 {
            value = match code & 7 {
                0 => value.wrapping_add(17),
                1 => value.wrapping_mul(31),
                2 => !(value ^ value >> 3),
                3 => !value,
                5 => value << 2,
                6 => break,
                _ => value.wrapping_sub(code),
            };
            code >>= 3;
        }
        value
    });
}

fn calls(gpu: &Gpu, kernel: &Kernel) {
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    check_each(
        gpu,
        kernel,
        &random(3, 500, |rng| [rng.u32(1..5000), 6 * rng.u32(1..900)]),
        |[top, bottom]| {
            if top & 2 != 0 {
                [top, bottom].map(|n| n / gcd(top, bottom))
            } else {
                [gcd(top, 360), bottom]
            }
        },
    );
}

fn private_array(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &random(4, 700, |rng| rng.u32(..)), |mut state| {
        let mut counts = Vec::from_iter(0..300u32);
        let steps = (0..100).map(|_| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let count = &mut counts[(state >> 8) as usize % 300];
            *count += state >> 24;
            *count
        });
        steps.sum::<u32>()
    });
}

fn insertion_sort(gpu: &Gpu, kernel: &Kernel) {
    check_each(
        gpu,
        kernel,
        &random(5, 200, |rng| [(); 8].map(|()| rng.i32(..))),
        |mut values| {
            values.sort_unstable();
            values
        },
    );
}

fn spills(gpu: &Gpu, kernel: &Kernel) {
    check_each(gpu, kernel, &random(6, 600, |rng| rng.u32(..1 << 30)), |seed| {
        let mut live = Vec::from_iter((0..160).map(|i| seed + i * i));
        for i in (0..=seed % 3).flat_map(|_| 0..160) {
            live[i] = live[i].wrapping_add(live[(i + 53) % 160] >> 1);
        }
        live.iter().fold(0, |sum, value| sum ^ value)
    });
}

fn binary_search(gpu: &Gpu, kernel: &Kernel) {
    let [mut sorted, keys] = [7, 8].map(|seed| random(seed, 3000, |rng| rng.u32(..10_000)));
    sorted.sort_unstable();
    let (table, places) = (gpu.buffer(&sorted), gpu.buffer(&keys));
    gpu.queue.launch(kernel.args(&[&table, &3000u32, &places]), keys.len());
    let expected = keys
        .iter()
        .map(|key| sorted.partition_point(|value| value < key) as u32);
    assert_same(&gpu.read(&places), &expected.collect::<Vec<_>>());
}
