//! How long the GPU will take over some commands.
//!
//! i915 cancels a batch 20 s after its submission, counting the time that it waits behind others. So batches are sized by
//! the time that their kernels took before. That can change with a kernel's arguments, so the number of walkers is
//! limited too.

use std::iter::Sum;
use std::ops::Add;
use std::sync::atomic::{AtomicU64, Ordering};

const MILLISECOND_NS: u64 = 1_000_000;
/// What a launch of a kernel that has never run is taken to cost.
const UNKNOWN_NS: u64 = 125 * MILLISECOND_NS;
/// The binary places of a time per work-item.
const FRACTION_BITS: u32 = 16;

/// An upper bound on a kernel's time per work-item, from the last batch that ran it.
#[derive(Debug, Default)]
pub struct DurationEstimate(AtomicU64);

impl DurationEstimate {
    pub(crate) fn load(&self, items: u64) -> Load {
        self.known_load(items).unwrap_or(Load {
            walkers: 1,
            ns: UNKNOWN_NS,
        })
    }

    /// Gives nothing if the kernel has never run.
    pub(crate) fn known_load(&self, items: u64) -> Option<Load> {
        let per_item = self.0.load(Ordering::Relaxed);
        (per_item > 0).then(|| Load {
            walkers: 1,
            ns: per_item.saturating_mul(items) >> FRACTION_BITS,
        })
    }

    /// Notes that `items` work-items took at most `ns`.
    pub(crate) fn observe(&self, items: u64, ns: u64) {
        self.0.store(
            (ns.saturating_mul(1 << FRACTION_BITS) / items.max(1)).max(1),
            Ordering::Relaxed,
        );
    }
}

/// An amount of work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub walkers: u32,
    pub ns: u64,
}

impl Load {
    /// A batch is closed when it reaches this.
    pub const BATCH: Self = Self {
        walkers: 40,
        ns: 250 * MILLISECOND_NS,
    };

    pub fn reaches(self, limit: Self) -> bool {
        self.walkers >= limit.walkers || self.ns >= limit.ns
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            walkers: self.walkers + other.walkers,
            ns: self.ns.saturating_add(other.ns),
        }
    }
}

impl Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::default(), Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launches_in_a_batch(estimate: &DurationEstimate, items: u64) -> usize {
        (1..)
            .find(|&count| {
                std::iter::repeat_n(estimate.load(items), count)
                    .sum::<Load>()
                    .reaches(Load::BATCH)
            })
            .unwrap()
    }

    #[test]
    fn batches_are_small_until_a_kernel_is_known_to_be_quick() {
        let estimate = DurationEstimate::default();
        assert_eq!(launches_in_a_batch(&estimate, 1024), 2);
        estimate.observe(1024, 50 * MILLISECOND_NS);
        assert_eq!(launches_in_a_batch(&estimate, 1024), 5);
        assert_eq!(launches_in_a_batch(&estimate, 1 << 20), 1);
        estimate.observe(1024, 10_000);
        assert_eq!(launches_in_a_batch(&estimate, 1024), 40);
    }
}
