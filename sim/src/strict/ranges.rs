//! Sets of GPU addresses.

use std::ops::Range;

/// Sorted, disjoint ranges.
pub type Ranges = Vec<Range<u64>>;

/// An address that is in both sorted lists, if there is any.
pub fn common_address(first: &[Range<u64>], second: &[Range<u64>]) -> Option<u64> {
    let (short, long) = if first.len() <= second.len() {
        (first, second)
    } else {
        (second, first)
    };
    short.iter().find_map(|range| {
        let other = long.get(long.partition_point(|other| other.end <= range.start))?;
        (other.start < range.end).then(|| other.start.max(range.start))
    })
}

pub fn union(mut ranges: Ranges, more: &[Range<u64>]) -> Ranges {
    ranges.extend_from_slice(more);
    // The stable sort merges two sorted runs in linear time.
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// A growing set, kept as lists of falling length, so that adding to it and searching it stay cheap whether a batch
/// has thousands of small walkers or one that touches a million scattered words.
#[derive(Clone, Debug, Default)]
pub struct RangeSet(Vec<Ranges>);

impl RangeSet {
    pub fn add(&mut self, ranges: &[Range<u64>]) {
        if ranges.is_empty() {
            return;
        }
        let mut merged = ranges.to_vec();
        while let Some(last) = self.0.pop_if(|last| last.len() <= 2 * merged.len()) {
            merged = union(last, &merged);
        }
        self.0.push(merged);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn common_address(&self, ranges: &[Range<u64>]) -> Option<u64> {
        self.0.iter().find_map(|list| common_address(list, ranges))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_agrees_with_a_bitmap() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = |count| {
            let ranges: Ranges = (0..count)
                .map(|_| (random.u64(..4000), random.u64(1..8)))
                .map(|(at, size)| at..at + size)
                .collect();
            union(Vec::new(), &ranges)
        };
        let (mut set, mut bitmap) = (RangeSet::default(), [false; 4008]);
        for round in 0..200 {
            let (added, asked) = (sample(round % 9), sample(2));
            set.add(&added);
            added
                .into_iter()
                .flatten()
                .for_each(|address| bitmap[address as usize] = true);
            let shared: Vec<u64> = asked
                .iter()
                .cloned()
                .flatten()
                .filter(|&address| bitmap[address as usize])
                .collect();
            assert!(
                set.common_address(&asked)
                    .map_or(shared.is_empty(), |address| shared.contains(&address))
            );
        }
    }
}
