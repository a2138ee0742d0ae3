//! How a surface's rows lie in memory, and copies between such a surface and plain rows.
//!
//! A tiled surface is a row-major grid of 4 KiB tiles. An X tile holds 8 rows of 512 bytes. A Y tile holds 32 rows
//! of 128 bytes, stored as 8 columns that are 16 bytes wide. Xe-HPG has Tile4 in its place, which has the same
//! shape and orders its 16-byte cells differently. Gen9 and later swizzle no address bits on top of this. Horizontal
//! positions are in bytes throughout, so only [`Tile64`] depends on the format.

use std::ops::Range;

use crate::{Generation, TileMode};

mod tile64;

pub use tile64::Tile64;

/// The size of a tile, and the alignment of a tiled surface's address.
pub const TILE_SIZE: usize = 4096;

/// The width of a column in a Y tile or a Tile4. No texel straddles two.
const Y_COLUMN: usize = 16;
const Y_WIDTH: usize = Tiling::Y.tile_width();

/// Copies take this many rows at a time, which fill whole cache lines of a Y tile and are few enough to prefetch.
const STRIP: usize = 8;

/// The arrangement of a surface in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiling {
    /// One row after another.
    Linear,
    /// Wide tiles, which the display engine favours.
    X,
    /// Tall tiles, which the sampler and the video engines favour.
    Y,
    /// Xe-HPG's tall tiles.
    Four,
}

impl Tiling {
    /// The tall tiles that a generation has.
    pub const fn tall(generation: Generation) -> Self {
        if matches!(generation, Generation::XeHpg) {
            Self::Four
        } else {
            Self::Y
        }
    }

    /// The value of RENDER_SURFACE_STATE's tile mode field.
    pub const fn mode(self) -> TileMode {
        match self {
            Self::Linear => TileMode::Linear,
            Self::X => TileMode::XMajor,
            Self::Y | Self::Four => TileMode::YMajor,
        }
    }

    /// The tiling with this mode. W tiling, which only stencil buffers use, and [`Tile64`] give `None`.
    pub fn from_mode(mode: TileMode, generation: Generation) -> Option<Self> {
        [Self::Linear, Self::X, Self::tall(generation)]
            .into_iter()
            .find(|tiling| tiling.mode() == mode)
    }

    /// What the pitch must be a multiple of.
    #[inline]
    pub const fn tile_width(self) -> usize {
        match self {
            Self::Linear => 1,
            Self::X => 512,
            Self::Y | Self::Four => 128,
        }
    }

    /// The rows in a tile.
    #[inline]
    pub const fn tile_height(self) -> usize {
        match self {
            Self::Linear => 1,
            Self::X => 8,
            Self::Y | Self::Four => 32,
        }
    }

    /// How many bytes of a row lie together in memory, from a multiple of this number on. Unbounded when linear.
    #[inline]
    pub const fn run(self) -> Option<usize> {
        match self {
            Self::Linear => None,
            Self::X => Some(self.tile_width()),
            Self::Y | Self::Four => Some(Y_COLUMN),
        }
    }

    /// The part of a byte's offset that its position `x` in the row contributes.
    #[inline]
    pub const fn column_offset(self, x: usize) -> usize {
        match self.run() {
            None => x,
            // From the top, the bits of an offset in a Tile4 come from Y Y X Y X X Y Y X X X X.
            _ if matches!(self, Self::Four) => x / Y_WIDTH * TILE_SIZE + ((x & 0x40) << 3 | (x & 0x30) << 2 | x & 0xf),
            Some(run) => x / run * run * self.tile_height() + x % run,
        }
    }

    /// The part of a byte's offset that its row contributes.
    #[inline]
    pub const fn row_offset(self, y: usize, pitch: usize) -> usize {
        match self.run() {
            None => y * pitch,
            _ if matches!(self, Self::Four) => {
                (y & !0x1f) * pitch + ((y & 0x18) << 7 | (y & 0x4) << 6 | (y & 0x3) << 4)
            }
            Some(run) => (y - y % self.tile_height()) * pitch + y % self.tile_height() * run,
        }
    }
}

/// The rows of one surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Their arrangement.
    pub tiling: Tiling,
    /// The length of each in bytes, padding included: a multiple of the tile's width.
    pub pitch: usize,
}

/// A rectangle of a surface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    /// Its bytes in each row.
    pub x: Range<usize>,
    /// Its rows.
    pub y: Range<usize>,
}

impl Rows {
    /// Where byte `x` of row `y` lies.
    #[inline]
    pub const fn offset(self, x: usize, y: usize) -> usize {
        self.tiling.row_offset(y, self.pitch) + self.tiling.column_offset(x)
    }

    /// The memory that `rows` rows take, in whole tiles.
    pub const fn size(self, rows: usize) -> usize {
        rows.next_multiple_of(self.tiling.tile_height()) * self.pitch
    }

    /// Calls `copy(offset in the surface, offset in the linear rows, length)` for each run of bytes of `area` that is
    /// contiguous on both sides. The linear rows start `pitch` bytes apart; a pitch of 0 repeats one row.
    #[inline]
    pub fn for_each_run(self, area: &Area, pitch: usize, mut copy: impl FnMut(usize, usize, usize)) {
        let plain = |x: usize, y: usize| (y - area.y.start) * pitch + (x - area.x.start);
        let width = if self.tiling == Tiling::Linear {
            area.x.end
        } else {
            self.tiling.tile_width()
        };
        for rows in split(area.y.clone(), STRIP) {
            for tile in split(area.x.clone(), width) {
                for run in split(tile, self.tiling.run().unwrap_or(width)) {
                    let mut copy_rows = |length| {
                        rows.clone()
                            .for_each(|y| copy(self.offset(run.start, y), plain(run.start, y), length))
                    };
                    // A constant length lets the compiler copy a whole column's row with one move.
                    match run.len() {
                        Y_COLUMN => copy_rows(Y_COLUMN),
                        length => copy_rows(length),
                    }
                }
            }
        }
    }
}

/// Cuts `range` at every multiple of `step`.
#[inline]
fn split(mut range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        (!range.is_empty()).then(|| {
            let piece = range.start..(range.start + 1).next_multiple_of(step).min(range.end);
            range.start = piece.end;
            piece
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn y_tiles_hold_columns_of_sixteen_bytes() {
        let rows = Rows {
            tiling: Tiling::Y,
            pitch: 256,
        };
        let offsets = [(15, 0), (0, 1), (16, 0), (127, 31), (128, 0), (0, 32)].map(|(x, y)| rows.offset(x, y));
        assert_eq!(offsets, [15, 16, 512, 4095, 4096, 8192]);
    }

    #[test]
    fn tile4_holds_cache_lines_of_four_rows() {
        let rows = Rows {
            tiling: Tiling::Four,
            pitch: 256,
        };
        let offsets =
            [(0, 3), (16, 0), (0, 4), (64, 0), (0, 8), (127, 31), (128, 0), (0, 32)].map(|(x, y)| rows.offset(x, y));
        assert_eq!(offsets, [48, 64, 256, 512, 1024, 4095, 4096, 8192]);
    }

    #[test]
    fn x_tiles_hold_rows_of_512_bytes() {
        let rows = Rows {
            tiling: Tiling::X,
            pitch: 1024,
        };
        let offsets = [(511, 0), (0, 1), (511, 7), (512, 0), (0, 8)].map(|(x, y)| rows.offset(x, y));
        assert_eq!(offsets, [511, 512, 4095, 4096, 8192]);
    }

    #[test]
    fn copies_move_the_bytes_of_the_area_and_no_others() {
        let (area, pitch) = (Area { x: 5..700, y: 3..70 }, 777);
        let linear: Vec<u8> = (0..pitch * area.y.len()).map(|i| (i % 251) as u8 + 1).collect();
        for tiling in [Tiling::Linear, Tiling::X, Tiling::Y, Tiling::Four] {
            let rows = Rows { tiling, pitch: 1024 };
            let mut expected = vec![0; rows.size(area.y.end)];
            let mut expected_back = vec![0; linear.len()];
            for (y, x) in area.y.clone().flat_map(|y| area.x.clone().map(move |x| (y, x))) {
                let plain = (y - area.y.start) * pitch + x - area.x.start;
                expected[rows.offset(x, y)] = linear[plain];
                expected_back[plain] = linear[plain];
            }

            let (mut surface, mut back) = (vec![0; expected.len()], vec![0; linear.len()]);
            rows.for_each_run(&area, pitch, |tiled, plain, length| {
                surface[tiled..][..length].copy_from_slice(&linear[plain..][..length]);
                back[plain..][..length].copy_from_slice(&expected[tiled..][..length]);
            });
            assert!(surface == expected && back == expected_back, "{tiling:?}");
        }
    }
}
