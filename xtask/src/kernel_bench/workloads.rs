//! The benchmark's kernels, and what each must give.

use half::f16;

/// The work-items in a work-group, and the texels in a row of the image.
pub const GROUP: usize = 256;
const TILE: usize = 16;

/// A kernel of `kernels.cl`.
pub struct Workload {
    pub name: &'static str,
    pub kind: &'static str,
    pub expected: Expected,
}

/// A work-item's result, from the input and the work-item's id.
pub enum Expected {
    Exactly(fn(&[u32], usize) -> u32),
    Float(fn(&[u32], usize) -> f64),
}

impl Expected {
    pub fn admits(&self, input: &[u32], item: usize, result: u32) -> bool {
        match self {
            Self::Exactly(expected) => result == expected(input, item),
            Self::Float(expected) => (f64::from(f32::from_bits(result)) - expected(input, item)).abs() < 1e-4,
        }
    }
}

macro_rules! workloads {
    ($($name:ident: $how:ident, $kind:literal;)*) => {
        pub const WORKLOADS: &[Workload] =
            &[$(Workload { name: stringify!($name), kind: $kind, expected: Expected::$how($name) }),*];
    };
}

workloads! {
    stream: Float, "streaming";
    stencil: Exactly, "neighbours";
    matrix_product: Exactly, "tiles, barriers";
    reduction: Exactly, "tree, barriers";
    collatz: Exactly, "divergent loop";
    hash64: Exactly, "64-bit integers";
    histogram: Exactly, "atomics";
    math: Float, "math builtins";
    private_array: Exactly, "private array";
    gather: Exactly, "gathers";
    halves: Exactly, "half";
    subgroups: Exactly, "subgroups";
    image_nearest: Float, "nearest sampling";
    image_linear: Float, "linear sampling";
}

fn unit(bits: u32) -> f64 {
    f64::from(bits >> 8) / f64::from(1 << 24)
}

fn wrapped(input: &[u32], index: usize) -> u32 {
    input[index % input.len()]
}

fn sum(values: &[u32]) -> u32 {
    values.iter().fold(0, |sum, &value| sum.wrapping_add(value))
}

fn stream(input: &[u32], item: usize) -> f64 {
    2.5 * unit(input[item]) + 1.0
}

fn stencil(input: &[u32], item: usize) -> u32 {
    let corner = item + input.len() - GROUP - 1;
    (0..9)
        .map(|at| wrapped(input, corner + at / 3 * GROUP + at % 3) >> 4)
        .sum()
}

fn matrix_product(input: &[u32], item: usize) -> u32 {
    let (first, x, y) = (item / GROUP * GROUP, item % TILE, item % GROUP / TILE);
    let element = |tile, row, column| wrapped(input, first + tile * GROUP + row * TILE + column) % 16;
    (0..4 * TILE)
        .map(|k| element(k / TILE, y, k % TILE) * element(k / TILE + 4, k % TILE, x))
        .sum()
}

fn reduction(input: &[u32], item: usize) -> u32 {
    sum(&input[item / GROUP * GROUP..][..GROUP])
}

fn collatz(input: &[u32], item: usize) -> u32 {
    let next = |&n: &u32| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    std::iter::successors(Some(input[item] % 256 + 1), next).count() as u32 - 1
}

fn hash64(input: &[u32], item: usize) -> u32 {
    let round = |state: u64, _| {
        let product = state
            .wrapping_add(0x9e37_79b9_7f4a_7c15)
            .wrapping_mul(0xbf58_476d_1ce4_e5b9);
        product ^ product >> 31
    };
    ((0..4).fold(input[item].into(), round) >> 20) as u32
}

fn histogram(input: &[u32], item: usize) -> u32 {
    if item < GROUP {
        input.iter().filter(|&&value| value as usize % GROUP == item).count() as u32
    } else {
        0
    }
}

fn math(input: &[u32], item: usize) -> f64 {
    let x = unit(input[item]) + 0.5;
    x.exp() + x.ln() * x.sin() + x.powf(1.7) / x.sqrt()
}

fn private_array(input: &[u32], item: usize) -> u32 {
    let mut table: [u32; 32] = std::array::from_fn(|k| input[item].wrapping_mul(2 * k as u32 + 1) >> 7);
    (0..16).fold(input[item], |value, _| {
        let entry = &mut table[value as usize % 32];
        *entry += 1;
        value.wrapping_add(*entry - 1)
    })
}

fn gather(input: &[u32], item: usize) -> u32 {
    (0..4).fold(item as u32, |at, _| wrapped(input, at as usize))
}

fn halves(input: &[u32], item: usize) -> u32 {
    let [x, y] = [0, 16].map(|shift| f16::from_bits((input[item] >> shift) as u16 & 0x3bff).to_f32());
    let [sum, product] = [x + y, x * y].map(|value| u32::from(f16::from_f32(value).to_bits()));
    sum | product << 16
}

fn subgroups(input: &[u32], item: usize) -> u32 {
    let subgroup = &input[item / 16 * 16..][..16];
    sum(subgroup) ^ subgroup[input[item] as usize % 16]
}

fn image_nearest(input: &[u32], item: usize) -> f64 {
    input[item].to_le_bytes().map(f64::from).iter().sum::<f64>() / 255.0
}

fn image_linear(input: &[u32], item: usize) -> f64 {
    let (x, y, rows) = (item % GROUP, item / GROUP, input.len() / GROUP);
    let texel = |at: usize| image_nearest(input, (y + at / 2).min(rows - 1) * GROUP + (x + at % 2).min(GROUP - 1));
    (0..4).map(texel).sum::<f64>() / 4.0
}
