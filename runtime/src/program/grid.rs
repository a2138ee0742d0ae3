//! The work-items of a launch, and their division into groups.

use std::cmp::Reverse;

use opencl_sys::*;
use smallvec::SmallVec;

use crate::Result;

/// The range that an application asks for. Unused dimensions have offset 0 and size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    /// 1 to 3.
    pub dimensions: u32,
    /// The first global id.
    pub offset: [usize; 3],
    /// The number of work-items.
    pub global: [usize; 3],
    /// The size of a work-group, unless that is left to the driver.
    pub local: Option<[usize; 3]>,
}

impl NdRange {
    /// Whether it has no work-items.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }

    /// The offset and the size, which kernels take as 32-bit numbers.
    pub(super) fn narrow(&self) -> Result<([u32; 3], [u32; 3])> {
        let Self { offset, global, .. } = *self;
        let limit = u32::MAX as usize;
        ensure!(
            global.iter().all(|&size| size <= limit),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "the global size {global:?} exceeds {limit}"
        );
        let fits = offset
            .iter()
            .zip(global)
            .all(|(&offset, size)| offset <= limit - size.saturating_sub(1));
        ensure!(
            fits,
            CL_INVALID_GLOBAL_OFFSET,
            "the offset {offset:?} takes global ids past {limit}"
        );
        Ok((offset.map(|offset| offset as u32), global.map(|size| size as u32)))
    }
}

/// A range that suits its kernel. The groups at its far edges may be smaller than the rest.
#[derive(Clone, Debug)]
pub struct Grid {
    /// 1 to 3.
    pub dimensions: u32,
    /// The first global id.
    pub offset: [u32; 3],
    /// The number of work-items.
    pub global: [u32; 3],
    /// The size of a whole work-group.
    pub local: [u32; 3],
    /// The number of work-groups.
    pub groups: [u32; 3],
    /// One if it is uniform, and at most eight.
    pub regions: SmallVec<[Region; 1]>,
}

/// A box of work-groups of one size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// The size.
    pub local: [u32; 3],
    /// The first group id in each dimension.
    pub first_group: [u32; 3],
    /// One past the last.
    pub end_group: [u32; 3],
}

impl Grid {
    /// Divides `global` work-items into groups of `local`.
    pub fn new(dimensions: u32, offset: [u32; 3], global: [u32; 3], local: [u32; 3]) -> Self {
        let whole: [u32; 3] = std::array::from_fn(|axis| global[axis] / local[axis]);
        let mut regions = SmallVec::from_buf([Region {
            local,
            first_group: [0; 3],
            end_group: whole,
        }]);
        let mut groups = whole;
        for axis in 0..3 {
            let rest = global[axis] - whole[axis] * local[axis];
            for index in (0..regions.len()).filter(|_| rest > 0) {
                let mut edge = regions[index];
                groups[axis] = whole[axis] + 1;
                (edge.local[axis], edge.first_group[axis], edge.end_group[axis]) = (rest, whole[axis], groups[axis]);
                regions.push(edge);
            }
        }
        if whole.contains(&0) {
            regions.retain(|region| !region.end_group.contains(&0));
        }
        Self {
            dimensions,
            offset,
            global,
            local,
            groups,
            regions,
        }
    }
}

/// What the choice of a work-group size depends on.
#[derive(Clone, Copy, Debug)]
pub struct GroupLimits {
    /// Work-items in a hardware thread.
    pub simd: u32,
    /// The size that is aimed for, a power of two.
    pub preferred: u32,
    /// The largest size.
    pub largest: u32,
    /// Whether the kernel works on images, whose memory is laid out in tiles.
    pub wants_tiles: bool,
}

impl GroupLimits {
    /// The size that divides `global` and takes the fewest hardware threads. Among those it is the nearest to the
    /// preferred one, and then the widest, since neighbours along x share cache lines.
    pub fn choose(self, global: [u32; 3]) -> [u32; 3] {
        self.choose_power_of_two(global).unwrap_or_else(|| self.search(global))
    }

    fn choose_power_of_two(self, global: [u32; 3]) -> Option<[u32; 3]> {
        const TILE_HEIGHT: u32 = 4;
        let part = |axis: usize, limit: u32| limit.min(1 << global[axis].trailing_zeros());
        let rows = if self.wants_tiles { part(1, TILE_HEIGHT) } else { 1 };
        let x = part(0, self.preferred / rows);
        let y = part(1, self.preferred / x);
        let z = part(2, self.preferred / (x * y));
        (x * y * z == self.preferred && x >= self.simd.min(global[0])).then_some([x, y, z])
    }

    fn search(self, global: [u32; 3]) -> [u32; 3] {
        let [xs, ys, zs] = global.map(|size| divisors(size, self.largest));
        let cost = |&[x, y, z]: &[u32; 3]| {
            let items = x * y * z;
            // The threads for each work-item, which is exact since the denominators are small.
            let threads = (u64::from(items.div_ceil(self.simd)) << 40) / u64::from(items);
            (threads, items.abs_diff(self.preferred), Reverse(x), Reverse(y))
        };
        let planes = xs.iter().flat_map(|&x| {
            ys.iter()
                .map(move |&y| (x, y))
                .take_while(|(x, y)| x * y <= self.largest)
        });
        let sizes = planes.flat_map(|(x, y)| {
            zs.iter()
                .map(move |&z| [x, y, z])
                .take_while(|[x, y, z]| x * y * z <= self.largest)
        });
        sizes.min_by_key(cost).unwrap_or([1; 3])
    }
}

/// Those of `number` up to `limit`, in rising order. They are built from its prime factors, which are mostly small.
fn divisors(mut number: u32, limit: u32) -> SmallVec<[u32; 32]> {
    let (mut divisors, mut factor) = (SmallVec::from_slice(&[1]), 2);
    while number > 1 && factor <= limit {
        let mut multiplied = 0;
        while number.is_multiple_of(factor) {
            number /= factor;
            let known = std::mem::replace(&mut multiplied, divisors.len())..divisors.len();
            for index in known {
                divisors.extend(Some(divisors[index] * factor).filter(|&product| product <= limit));
            }
        }
        factor = if factor * factor > number {
            number
        } else {
            (factor + 1) | 1
        };
    }
    divisors.sort_unstable();
    divisors
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: GroupLimits = GroupLimits {
        simd: 32,
        preferred: 256,
        largest: 512,
        wants_tiles: false,
    };

    #[test]
    fn the_default_group_fills_its_threads() {
        assert_eq!(LIMITS.choose([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(LIMITS.choose([1920, 1080, 1]), [128, 2, 1]);
        assert_eq!(LIMITS.choose([96_032, 1, 1]), [32, 1, 1]);
        assert_eq!(LIMITS.choose([1000, 1, 1]), [250, 1, 1]);
        assert_eq!(LIMITS.choose([100, 1, 1]), [100, 1, 1]);
        assert_eq!(LIMITS.choose([1009, 1, 1]), [1, 1, 1]);
        assert_eq!(LIMITS.choose([3, 64, 1]), [3, 64, 1]);
        assert_eq!(
            GroupLimits {
                wants_tiles: true,
                ..LIMITS
            }
            .choose([1024, 1024, 1]),
            [64, 4, 1]
        );
    }

    #[test]
    fn every_divisor_is_found_once() {
        for number in (1..3000).chain([1 << 31, 720_720, 1021 * 1031, u32::MAX]) {
            let expected = Vec::from_iter((1..=1024).filter(|&divisor| u32::is_multiple_of(number, divisor)));
            assert_eq!(divisors(number, 1024)[..], expected, "{number}");
        }
    }

    #[test]
    fn regions_cover_each_work_item_once() {
        for (global, local) in [([8, 4, 2], [4, 2, 1]), ([9, 5, 3], [4, 2, 2]), ([3, 5, 1], [4, 2, 1])] {
            let mut covered = Vec::new();
            for region in Grid::new(3, [0; 3], global, local).regions {
                let ids = |axis: usize| {
                    let groups = region.first_group[axis]..region.end_group[axis];
                    groups.flat_map(move |group| (0..region.local[axis]).map(move |id| group * local[axis] + id))
                };
                covered.extend(ids(0).flat_map(|x| ids(1).flat_map(move |y| ids(2).map(move |z| [x, y, z]))));
            }
            covered.sort();
            let all =
                (0..global[0]).flat_map(|x| (0..global[1]).flat_map(move |y| (0..global[2]).map(move |z| [x, y, z])));
            assert_eq!(covered, all.collect::<Vec<_>>());
        }
    }
}
