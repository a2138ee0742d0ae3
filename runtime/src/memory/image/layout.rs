//! Where an image's pixels lie, in its own memory and in the application's.

use niobe_commands::tiling::{Rows, Tiling};
use opencl_sys::CL_INVALID_VALUE;

use super::{Format, Kind, Shape};
use crate::Result;

/// A lower image is left linear, since tiles would be more than half padding.
const LOWEST_TILED: usize = Tiling::Y.tile_height() / 2;
/// The slices of a linear surface lie a multiple of this many rows apart.
const SLICE_ROW_STEP: usize = 4;
/// Xe-HPG lays rows out in multiples of this many bytes.
const ROW_STEP: usize = 128;
/// The layers of a 1D array lie a multiple of this many pixels apart.
const LAYER_PIXEL_STEP: usize = 64;

/// A stack of slices, each of which is a 2D surface. The layers of a 1D array are the rows of one slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The rows of each slice.
    pub rows: Rows,
    /// The bytes from one slice to the next.
    pub slice_pitch: usize,
}

impl Layout {
    /// Rows and slices that lie these many bytes apart.
    pub fn linear(pitch: usize, slice_pitch: usize) -> Self {
        Self {
            rows: Rows {
                tiling: Tiling::Linear,
                pitch,
            },
            slice_pitch,
        }
    }

    /// The layout that suits a GPU that has `tiles`. A planar image's chroma is its second slice.
    pub(super) fn choose(format: Format, shape: Shape, tiles: Tiling) -> Self {
        let [width, height, _] = shape.size;
        let (tiling, alignment) = match shape.kind.axes() {
            1 => (Tiling::Linear, ROW_STEP.max(LAYER_PIXEL_STEP * format.size())),
            _ if height < LOWEST_TILED && !format.is_planar() => (Tiling::Linear, ROW_STEP),
            _ => (tiles, ROW_STEP),
        };
        let rows = Rows {
            tiling,
            pitch: (width * format.size()).next_multiple_of(alignment),
        };
        Self {
            rows,
            slice_pitch: rows.size(height.next_multiple_of(SLICE_ROW_STEP)),
        }
    }

    /// The memory from the first byte to past the last of a box of bytes, rows and slices; in whole tiles if tiled.
    pub(crate) fn extent(self, [bytes, rows, slices]: [usize; 3]) -> usize {
        let last_slice = match self.rows.tiling {
            Tiling::Linear => self.rows.offset(bytes, rows - 1),
            _ => self.rows.size(rows),
        };
        (slices - 1) * self.slice_pitch + last_slice
    }

    /// Where a byte, row and slice lie.
    pub(crate) fn offset(self, [x, y, z]: [usize; 3]) -> usize {
        z * self.slice_pitch + self.rows.offset(x, y)
    }
}

/// A linear layout in OpenCL's terms, where the layers of a 1D array are slices and only some kinds have any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pitches {
    /// The bytes from one row to the next.
    pub row: usize,
    /// The bytes from one slice to the next.
    pub slice: usize,
}

impl Pitches {
    /// Checks the application's pitches for a box of bytes, rows and slices, and puts the tightest in place of a 0.
    pub(super) fn resolve(self, kind: Kind, [bytes, rows, slices]: [usize; 3]) -> Result<Self> {
        /// No memory is larger, and sums of such sizes cannot overflow.
        const LARGEST: usize = isize::MAX as usize / 4;
        let pitch = |name, given, tightest: usize, count: usize| {
            let pitch = if given == 0 { tightest } else { given };
            ensure!(
                pitch >= tightest,
                CL_INVALID_VALUE,
                "the {name} pitch {pitch} is less than a {name} of {tightest}"
            );
            ensure!(
                pitch <= LARGEST / count,
                CL_INVALID_VALUE,
                "the {name} pitch {pitch} is beyond any memory"
            );
            Ok(pitch)
        };
        let row = pitch("row", self.row, bytes, rows)?;
        let slice = match kind {
            Kind::Image1dArray => pitch("slice", self.slice, row, rows)?,
            _ if kind.has_slices() => pitch("slice", self.slice, row * rows, slices)?,
            _ => 0,
        };
        Ok(Self { row, slice })
    }

    /// The pitches of a linear `layout`.
    pub(crate) fn of(kind: Kind, layout: Layout) -> Self {
        let row = layout.rows.pitch;
        match kind {
            Kind::Image1dArray => Self { row, slice: row },
            _ => Self {
                row,
                slice: if kind.has_slices() { layout.slice_pitch } else { 0 },
            },
        }
    }

    pub(super) fn layout(self, kind: Kind) -> Layout {
        if kind == Kind::Image1dArray {
            Layout::linear(self.slice, 0)
        } else {
            Layout::linear(self.row, self.slice)
        }
    }
}
