//! The process's counters, and the report that lists them at exit.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use niobe_i915_sys::REQUESTS;
use niobe_probe::{Counter, Statistics};

use crate::lock;

static COUNTERS: [AtomicI64; Counter::ALL.len()] = [const { AtomicI64::new(0) }; _];
static IOCTLS: [AtomicI64; 256] = [const { AtomicI64::new(0) }; _];

pub fn add(counter: Counter, amount: u64) {
    COUNTERS[counter as usize].fetch_add(amount.cast_signed(), Relaxed);
}

pub fn count_ioctl(number: u8) {
    add(Counter::Ioctls, 1);
    IOCTLS[usize::from(number)].fetch_add(1, Relaxed);
}

pub fn read() -> Statistics {
    Statistics {
        counters: COUNTERS.each_ref().map(|counter| counter.load(Relaxed)),
        ioctls: IOCTLS.each_ref().map(|counter| counter.load(Relaxed)),
    }
}

/// Starts from zero, for a forked child.
pub fn reset() {
    COUNTERS
        .iter()
        .chain(&IOCTLS)
        .for_each(|counter| counter.store(0, Relaxed));
}

/// Counts for as long as it exists.
#[derive(Debug)]
pub struct Live(Counter, u64);

impl Live {
    pub fn new(counter: Counter) -> Self {
        Self::amount(counter, 1)
    }

    pub fn amount(counter: Counter, amount: u64) -> Self {
        add(counter, amount);
        Self(counter, amount)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        COUNTERS[self.0 as usize].fetch_sub(self.1.cast_signed(), Relaxed);
    }
}

/// The launches and instructions of each kernel that ran.
#[derive(Default)]
pub struct KernelLog(Mutex<BTreeMap<String, (u64, u64)>>);

impl KernelLog {
    pub fn record(&self, kernel: String, instructions: u64) {
        let mut kernels = lock(&self.0);
        let totals = kernels.entry(kernel).or_default();
        *totals = (totals.0 + 1, totals.1 + instructions);
    }

    /// All counters and kernels, one a line.
    pub fn report(&self) -> String {
        let statistics = read();
        let mut text = format!("process {}\n", std::process::id());
        for &counter in Counter::ALL {
            _ = writeln!(text, "{counter:?} {}", statistics[counter]);
        }
        for &(name, code) in REQUESTS.iter().filter(|(_, code)| statistics.ioctls_of(*code) > 0) {
            _ = writeln!(text, "{name} {}", statistics.ioctls_of(code));
        }
        for (kernel, (launches, instructions)) in lock(&self.0).iter() {
            _ = writeln!(text, "{kernel}: {launches} launches, {instructions} instructions");
        }
        text
    }
}
