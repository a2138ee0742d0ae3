//! Xe-HPG's tiles of 64 KiB, whose shape depends on the size of a texel and on whether the surface is 3D.

/// The bits of an offset in a tile that come from x, y and z, for texels of 1, 2, 4, 8 and 16 bytes.
const FLAT: [[u16; 3]; 5] = [
    [0x12cf, 0xed30, 0],
    [0x32cf, 0xcd30, 0],
    [0x32cf, 0xcd30, 0],
    [0x72cf, 0x8d30, 0],
    [0x72cf, 0x8d30, 0],
];
const SOLID: [[u16; 3]; 5] = [
    [0x104f, 0x0d30, 0xe280],
    [0x044f, 0x1930, 0xe280],
    [0x144f, 0x2930, 0xc280],
    [0x1c4f, 0x2130, 0xc280],
    [0x1c4f, 0x2130, 0xc280],
];

/// One shape of a 64 KiB tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile64([u16; 3]);

impl Tile64 {
    /// The size of a tile, and the alignment of a surface's address.
    pub const SIZE: usize = 1 << 16;

    /// The tile of a surface whose texels have `texel_size` bytes: a power of two up to 16.
    pub const fn new(texel_size: usize, is_3d: bool) -> Self {
        Self((if is_3d { SOLID } else { FLAT })[texel_size.trailing_zeros() as usize])
    }

    /// Its bytes in a row, its rows and its slices.
    pub fn shape(self) -> [usize; 3] {
        self.0.map(|bits| 1 << bits.count_ones())
    }

    /// Where byte `x` of row `y` of slice `z` lies, if rows have `pitch` bytes and slices `slice_rows` rows.
    pub fn offset(self, [x, y, z]: [usize; 3], pitch: usize, slice_rows: usize) -> usize {
        let [width, height, depth] = self.shape();
        let tile = (z / depth * slice_rows + y) / height * (pitch / width) + x / width;
        let [x_bits, y_bits, z_bits] = self.0;
        tile * Self::SIZE + deposit(x, x_bits) + deposit(z / depth * slice_rows + y, y_bits) + deposit(z, z_bits)
    }
}

/// Spreads the low bits of `value` over the set bits of `places`.
fn deposit(mut value: usize, mut places: u16) -> usize {
    let mut spread = 0;
    while places != 0 {
        spread |= (value & 1) << places.trailing_zeros();
        (value, places) = (value >> 1, places & (places - 1));
    }
    spread
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tiling::{Rows, Tiling};

    #[test]
    fn tiles_have_the_standard_sparse_block_shapes() {
        let shapes = |is_3d| {
            [1, 2, 4, 8, 16].map(|size| {
                let [bytes, rows, slices] = Tile64::new(size, is_3d).shape();
                [bytes / size, rows, slices]
            })
        };
        assert_eq!(
            shapes(false),
            [[256, 256, 1], [256, 128, 1], [128, 128, 1], [128, 64, 1], [64, 64, 1]]
        );
        assert_eq!(
            shapes(true),
            [[64, 32, 32], [32, 32, 32], [32, 32, 16], [32, 16, 16], [16, 16, 16]]
        );
    }

    #[test]
    fn each_bit_of_an_offset_comes_from_one_axis() {
        for [x, y, z] in FLAT.into_iter().chain(SOLID) {
            assert_eq!((x ^ y ^ z, x & y, y & z, z & x), (u16::MAX, 0, 0, 0));
        }
    }

    #[test]
    fn a_flat_tile_starts_with_a_tile4() {
        let four = Rows {
            tiling: Tiling::Four,
            pitch: 512,
        };
        for (x, y) in (0..128).flat_map(|x| (0..32).map(move |y| (x, y))) {
            assert_eq!(Tile64::new(4, false).offset([x, y, 0], 512, 0), four.offset(x, y));
        }
    }
}
