//! The kernel suite: varied kernels whose results are compared with the host's.
//!
//! It uses nothing particular to Niobe, so under Intel's driver it is a test of the software GPU. Kernels come in a few
//! programs, since each build has a high fixed cost.

mod control;
mod extensions;
mod floats;
mod integers;
mod launches;
mod parallel;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::{Enqueue, Gpu, Kernel};

/// Launches a kernel and checks its results.
pub type Check = fn(&Gpu, &Kernel);

/// One program of the suite.
pub struct Group {
    /// The name of its module.
    pub name: &'static str,
    /// Its OpenCL C.
    pub source: &'static str,
    /// Its build options.
    pub options: &'static str,
    /// Each kernel's name and check.
    pub kernels: &'static [(&'static str, Check)],
}

/// The whole suite.
pub const GROUPS: &[Group] = &[
    launches::GROUP,
    control::GROUP,
    integers::GROUP,
    floats::GROUP,
    parallel::GROUP,
    extensions::GROUP,
];

/// Declares a module's `GROUP`. Each kernel has a check of the same name.
macro_rules! group {
    ($name:literal, $options:literal: $($kernel:ident),* $(,)?) => {
        pub const GROUP: super::Group = super::Group {
            name: $name,
            source: include_str!(concat!($name, ".cl")),
            options: $options,
            kernels: &[$((stringify!($kernel), $kernel)),*],
        };
    };
}
use group;

impl Group {
    /// The group of this name.
    pub fn named(name: &str) -> &'static Self {
        GROUPS
            .iter()
            .find(|group| group.name == name)
            .expect("the suite has this group")
    }

    /// Checks every kernel, and then names those that failed.
    pub fn check(&self, gpu: &Gpu) {
        let program = gpu.build(self.source, self.options);
        let mut failed = Vec::new();
        for (name, check) in self.kernels {
            eprintln!("kernel {name}");
            if catch_unwind(AssertUnwindSafe(|| check(gpu, &program.kernel(name)))).is_err() {
                failed.push(name);
            }
        }
        assert!(failed.is_empty(), "wrong results from {failed:?}");
    }
}

/// `count` values that are the same in every run.
fn random<T>(seed: u64, count: usize, mut value: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| value(&mut rng)).collect()
}

fn random_floats(seed: u64, count: usize, low: f32, high: f32) -> Vec<f32> {
    random(seed, count, |rng| low + rng.f32() * (high - low))
}

/// Runs a kernel of the form `(const global I *, global O *)` and compares each result with `expected`'s.
#[track_caller]
fn check_each<I, O>(gpu: &Gpu, kernel: &Kernel, inputs: &[I], expected: impl Fn(I) -> O)
where
    I: bytemuck::Pod + std::fmt::Debug,
    O: bytemuck::Pod + std::fmt::Debug + PartialEq,
{
    for (input, result) in inputs.iter().zip(apply::<I, O>(gpu, kernel, inputs)) {
        assert_eq!(result, expected(*input), "for {input:?}");
    }
}

/// Runs a kernel of the form `(const global I *, global O *)` with one work-item per input.
#[track_caller]
fn apply<I: bytemuck::Pod, O: bytemuck::Pod>(gpu: &Gpu, kernel: &Kernel, inputs: &[I]) -> Vec<O> {
    let (from, to) = (gpu.buffer(inputs), gpu.zeros::<O>(inputs.len()));
    gpu.queue.launch(kernel.args(&[&from, &to]), inputs.len());
    gpu.read(&to)
}

#[track_caller]
fn assert_close(actual: f32, expected: f64, tolerance: f64) {
    assert!(
        (f64::from(actual) - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}
