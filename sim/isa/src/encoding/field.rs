//! Bit fields of a 128-bit instruction.

/// A value whose bits are spread over inclusive ranges of an instruction, least significant range first.
#[derive(Clone, Copy)]
pub struct Field {
    ranges: &'static [(u8, u8)],
    implied_zeros: u8,
}

/// Declares a [`Field`] from single bits and inclusive ranges: `bits![36..=39, 50]`.
macro_rules! bits {
    (@last $first:literal) => { $first };
    (@last $first:literal $last:literal) => { $last };
    ($($first:literal $(..= $last:literal)?),*) => {
        $crate::encoding::Field::new(&[$(($first, bits!(@last $first $($last)?))),*])
    };
}
pub(super) use bits;

impl Field {
    /// A field that the encoding lacks. It reads as zero.
    pub const ABSENT: Self = Self::new(&[]);

    pub const fn new(ranges: &'static [(u8, u8)]) -> Self {
        Self {
            ranges,
            implied_zeros: 0,
        }
    }

    /// The same bits, above `implied_zeros` low bits that are not stored.
    pub const fn shifted(self, implied_zeros: u8) -> Self {
        Self { implied_zeros, ..self }
    }

    /// Each range's position in the instruction, its position in the value, and a mask of its width.
    fn pieces(self) -> impl Iterator<Item = (u8, u8, u128)> {
        self.ranges.iter().scan(self.implied_zeros, |position, &(first, last)| {
            let (start, width) = (*position, last - first + 1);
            *position += width;
            Some((first, start, (1 << width) - 1))
        })
    }

    pub fn get(self, word: u128) -> u64 {
        self.pieces().fold(0, |value, (first, start, mask)| {
            value | ((word >> first & mask) as u64) << start
        })
    }

    pub fn is_set(self, word: u128) -> bool {
        self.get(word) != 0
    }

    /// The value as a two's complement number.
    pub fn get_signed(self, word: u128) -> i64 {
        let width = self
            .pieces()
            .last()
            .map_or(u64::BITS, |(_, start, mask)| u32::from(start) + mask.count_ones());
        let unused = u64::BITS - width;
        (self.get(word) << unused).cast_signed() >> unused
    }

    /// The instruction with this field replaced.
    pub fn put(self, word: u128, value: u64) -> u128 {
        self.pieces().fold(word, |word, (first, start, mask)| {
            word & !(mask << first) | (u128::from(value) >> start & mask) << first
        })
    }

    /// A field whose values stand for those of a table.
    pub const fn selects<T>(self, values: &'static [Option<T>]) -> Choice<T> {
        Choice { field: self, values }
    }
}

/// A field that selects from a table, in which gaps are reserved values.
#[derive(Clone, Copy)]
pub struct Choice<T: 'static> {
    field: Field,
    values: &'static [Option<T>],
}

impl<T: Copy> Choice<T> {
    pub fn get(&self, word: u128) -> Option<T> {
        *self.values.get(self.field.get(word) as usize)?
    }
}

/// Declares the table of a [`Choice`], with `_` for a reserved value.
macro_rules! table {
    (@entry _) => { None };
    (@entry $value:tt) => { Some($value) };
    ($($value:tt),*) => { &[$(table!(@entry $value)),*] };
}
pub(super) use table;
