//! Decides which kernels of a program are generated together, and in what order.
//!
//! A call of IGC's back end costs as much as a few small kernels before it does anything, so kernels go in groups. But
//! whoever asks for a kernel waits for its whole group, and cores idle beside the last large one.

use crate::helper::Priority;

/// The weight of kernels that take about as long as the fixed cost of a call. No group should be lighter.
pub(super) const LEAST_GROUP: u64 = 500;
/// The weight of about a second's work.
const LARGEST_GROUP: u64 = 16_000;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Waiting,
    /// In a group of this weight.
    Running(u64),
    Finished,
}

struct Kernel {
    weight: u64,
    status: Status,
    /// Whether the application waits for it.
    is_required: bool,
    /// Whether it was in a group that failed, and goes alone to show which kernel is at fault.
    is_suspect: bool,
}

/// Kernels for one call of the back end.
#[derive(Debug, PartialEq)]
pub(super) struct Group {
    /// Their indices, in order.
    pub kernels: Vec<usize>,
    pub priority: Priority,
}

pub(super) struct Schedule {
    kernels: Vec<Kernel>,
    workers: u64,
    /// The weight of the groups that were started for single kernels which the application asked for.
    demanded: u64,
    /// The weight of a group in this round, and how many such groups are left to start.
    round: (u64, u64),
}

impl Schedule {
    pub fn new(weights: impl Iterator<Item = u64>, workers: usize) -> Self {
        let kernel = |weight| Kernel {
            weight,
            status: Status::Waiting,
            is_required: false,
            is_suspect: false,
        };
        Self {
            kernels: weights.map(kernel).collect(),
            workers: workers as u64,
            demanded: 0,
            round: (0, 0),
        }
    }

    /// The weight of the kernels that nobody has started on.
    pub fn waiting_weight(&self) -> u64 {
        self.weight_of(|_| true)
    }

    pub fn require(&mut self, kernel: usize) {
        self.kernels[kernel].is_required = true;
    }

    /// Whether a kernel that the application waits for has not been started on.
    pub fn is_urgent(&self) -> bool {
        self.weight_of(|kernel| kernel.is_required) > 0
    }

    /// The next group of required kernels or, if there are none and it `may_speculate`, of any. They come from the end,
    /// since applications tend to ask for kernels from the start.
    pub fn next_group(&mut self, may_speculate: bool) -> Option<Group> {
        let is_urgent = self.is_urgent();
        let is_eligible = |kernel: &Kernel| if is_urgent { kernel.is_required } else { may_speculate };
        let candidates = Vec::from_iter(self.waiting().rev().filter(|&index| is_eligible(&self.kernels[index])));
        let (&first, others) = candidates.split_first()?;
        let weight = self.weight_of(is_eligible);
        if self.round.1 == 0 {
            // Each round gives all workers equal shares. It leaves a quarter of a large one, to even out bad estimates.
            let share = weight.div_ceil(self.workers);
            let share = if share > 12 * LEAST_GROUP { share / 4 * 3 } else { share };
            self.round = (share.clamp(LEAST_GROUP, LARGEST_GROUP), self.workers);
        }
        self.round.1 -= 1;
        let budget = if weight < self.round.0 + LEAST_GROUP {
            u64::MAX
        } else {
            self.round.0
        };
        let priority = if is_urgent {
            Priority::Foreground
        } else {
            Priority::Background
        };
        Some(self.start(first, others, budget, priority))
    }

    /// The group to generate for an application that asks for `kernel`, unless it had better wait for a running one.
    ///
    /// The first such kernel goes alone. If it `may_speculate`, each later one takes along as many of those after it as were asked for so far,
    /// so an application that wants a few waits for few, and one that wants all pays for few calls.
    pub fn group_for(&mut self, kernel: usize, may_speculate: bool) -> Option<Group> {
        let Kernel { weight, status, .. } = self.kernels[kernel];
        let budget = match status {
            Status::Waiting => self
                .demanded
                .min(self.waiting_weight() / self.workers)
                .min(LARGEST_GROUP),
            // Generating it a second time is quicker, and wastes little in all.
            Status::Running(group) if 4 * (self.demanded + weight.max(LEAST_GROUP)) < group => 0,
            Status::Running(_) | Status::Finished => return None,
        };
        let later = Vec::from_iter(self.waiting().filter(|&index| may_speculate && index > kernel));
        let group = self.start(kernel, &later, budget, Priority::Foreground);
        let weight: u64 = group.kernels.iter().map(|&index| self.kernels[index].weight).sum();
        self.demanded += weight.max(LEAST_GROUP);
        Some(group)
    }

    pub fn finish(&mut self, kernel: usize) {
        self.kernels[kernel].status = Status::Finished;
    }

    /// Lets the kernels of `group` wait again.
    pub fn put_back(&mut self, group: &Group, is_suspect: bool) {
        for &index in &group.kernels {
            let kernel = &mut self.kernels[index];
            if kernel.status != Status::Finished {
                kernel.status = Status::Waiting;
                kernel.is_suspect |= is_suspect;
            }
        }
    }

    /// Starts on `first`, and on as many of `others` as come closest to `budget`.
    fn start(&mut self, first: usize, others: &[usize], budget: u64, priority: Priority) -> Group {
        let (mut kernels, mut weight) = (vec![first], self.kernels[first].weight);
        for &index in others {
            let other = &self.kernels[index];
            if self.kernels[first].is_suspect || other.is_suspect || weight + other.weight / 2 > budget {
                break;
            }
            weight += other.weight;
            kernels.push(index);
        }
        kernels.sort_unstable();
        for &index in &kernels {
            self.kernels[index].status = Status::Running(weight);
        }
        Group { kernels, priority }
    }

    fn waiting(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.kernels.len()).filter(|&index| self.kernels[index].status == Status::Waiting)
    }

    fn weight_of(&self, is_counted: impl Fn(&Kernel) -> bool) -> u64 {
        let kernels = self.waiting().map(|index| &self.kernels[index]);
        kernels
            .filter(|kernel| is_counted(kernel))
            .map(|kernel| kernel.weight)
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(kernels: usize) -> Schedule {
        Schedule::new(std::iter::repeat_n(LEAST_GROUP / 2, kernels), 2)
    }

    fn sizes(next: impl FnMut() -> Option<Group>) -> Vec<usize> {
        std::iter::from_fn(next).map(|group| group.kernels.len()).collect()
    }

    #[test]
    fn workers_get_equal_shares_that_shrink_towards_the_end() {
        let [mut small, mut large] = [3, 64].map(schedule);
        assert_eq!(sizes(|| small.next_group(true)), [3]);
        assert_eq!(sizes(|| large.next_group(true)), [24, 24, 8, 8]);
    }

    #[test]
    fn required_kernels_go_first_and_in_the_foreground() {
        let mut schedule = schedule(64);
        assert_eq!(schedule.next_group(false), None);
        schedule.require(7);
        let expected = Group {
            kernels: vec![7],
            priority: Priority::Foreground,
        };
        assert_eq!(schedule.next_group(true), Some(expected));
        assert_eq!(schedule.next_group(true).unwrap().priority, Priority::Background);
    }

    #[test]
    fn groups_grow_while_the_application_keeps_asking() {
        let mut schedule = schedule(64);
        let sizes = sizes(|| {
            let first = schedule.waiting().next()?;
            schedule.group_for(first, true)
        });
        assert_eq!(sizes[..5], [1, 2, 4, 8, 16]);
    }

    #[test]
    fn the_first_kernel_asked_for_does_not_wait_for_a_large_group() {
        let mut schedule = schedule(64);
        assert!(schedule.next_group(true).unwrap().kernels.contains(&63));
        assert_eq!(schedule.group_for(63, true).unwrap().kernels, [63]);
        assert_eq!(schedule.group_for(63, true), None);
    }

    #[test]
    fn the_kernels_of_a_failed_group_are_tried_alone() {
        let mut schedule = schedule(3);
        let group = schedule.next_group(true).unwrap();
        schedule.put_back(&group, true);
        assert_eq!(sizes(|| schedule.next_group(true)), [1, 1, 1]);
    }
}
