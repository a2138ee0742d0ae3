//! Boxes of bytes in linear memory, as the rectangular transfers take them.

use opencl_sys::CL_INVALID_VALUE;

use crate::Result;

/// A box of bytes in linear memory.
#[derive(Clone, Copy, Debug)]
pub struct Rect {
    /// The offset of its first byte.
    pub start: usize,
    /// The distance from its first byte to past its last.
    pub extent: usize,
    /// Its bytes in a row, rows in a slice, and slices.
    pub size: [usize; 3],
    /// The distances between its rows and between its slices.
    pub pitches: [usize; 2],
}

impl Rect {
    /// A box at `origin`. A pitch of 0 stands for the tightest.
    pub fn new(origin: [usize; 3], size: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Result<Self> {
        ensure!(!size.contains(&0), CL_INVALID_VALUE, "the region {size:?} is empty");
        let too_large = || {
            error!(
                CL_INVALID_VALUE,
                "the region {size:?} at {origin:?} is beyond any memory"
            )
        };
        let row = if row_pitch == 0 { size[0] } else { row_pitch };
        ensure!(
            row >= size[0],
            CL_INVALID_VALUE,
            "the row pitch {row} is less than a row of {}",
            size[0]
        );
        let tightest = row.checked_mul(size[1]).ok_or_else(too_large)?;
        let slice = if slice_pitch == 0 { tightest } else { slice_pitch };
        ensure!(
            slice >= tightest,
            CL_INVALID_VALUE,
            "the slice pitch {slice} is less than a slice of {tightest}"
        );
        let offset = |[x, y, z]: [usize; 3]| z.checked_mul(slice)?.checked_add(y.checked_mul(row)?)?.checked_add(x);
        let (start, extent) = offset(origin)
            .zip(offset([size[0], size[1] - 1, size[2] - 1]))
            .ok_or_else(too_large)?;
        start.checked_add(extent).ok_or_else(too_large)?;
        Ok(Self {
            start,
            extent,
            size,
            pitches: [row, slice],
        })
    }

    /// The box of `size` at `origin` within it, with an offset from its start.
    pub(crate) fn within(self, origin: [usize; 3], size: [usize; 3]) -> Self {
        let offset = |[x, y, z]: [usize; 3]| z * self.pitches[1] + y * self.pitches[0] + x;
        Self {
            start: offset(origin),
            extent: offset([size[0], size[1] - 1, size[2] - 1]),
            size,
            ..self
        }
    }

    /// The offsets of its rows from its start, in rising order.
    pub(crate) fn rows(self) -> impl Iterator<Item = usize> {
        (0..self.size[2]).flat_map(move |z| (0..self.size[1]).map(move |y| z * self.pitches[1] + y * self.pitches[0]))
    }

    /// Whether it shares a byte with `other`, when the two start at these addresses.
    pub(crate) fn overlaps(self, address: usize, other: Self, other_address: usize) -> bool {
        if address >= other_address + other.extent || other_address >= address + self.extent {
            return false;
        }
        let mut others = other.rows().map(|row| other_address + row).peekable();
        self.rows().map(|row| address + row).any(|row| {
            while others.next_if(|theirs| theirs + other.size[0] <= row).is_some() {}
            others.peek().is_some_and(|&theirs| theirs < row + self.size[0])
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn boxes_overlap_only_if_they_share_a_byte() {
        let bytes = |rect: Rect, start: usize| -> HashSet<usize> {
            rect.rows()
                .flat_map(|row| start + row..start + row + rect.size[0])
                .collect()
        };
        let first = Rect::new([0; 3], [3, 2, 2], 7, 21).unwrap();
        for second in [first, Rect::new([0; 3], [3, 2, 2], 4, 16).unwrap()] {
            for start in 0..100 {
                let share = !bytes(first, 40).is_disjoint(&bytes(second, start));
                assert_eq!(first.overlaps(40, second, start), share, "{second:?} at {start}");
            }
        }
    }
}
