//! Where the levels of a mipmapped surface lie, as Intel's gmmlib lays them out before any mip tail.
//!
//! All levels of one slice share a rectangle, and the slices of an array or a 3D surface repeat it:
//!
//! ```text
//! 1D  [   0   ][ 1 ][2]      2D and 3D  ┌───────┐
//!                                       │   0   │
//!                                       ├───┬─┬─┘
//!                                       │ 1 │2│
//!                                       └───┤3│
//! ```

use crate::{Generation, RenderSurfaceState, SurfaceType};

/// Before Xe-HPG, the levels of a 1D surface lie a multiple of this many texels apart, whatever its state says.
const ALIGNMENT_1D: usize = 64;

/// How long a side of `base` texels is at `level`.
pub fn side(base: usize, level: usize) -> usize {
    (base >> level).max(1)
}

/// The levels of a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MipChain {
    /// The width and height of level 0.
    size: [usize; 2],
    /// The room of each level is a multiple of these.
    alignment: [usize; 2],
    is_1d: bool,
}

impl MipChain {
    /// The chain that the type, size and alignment of `state` make. Gives nothing if an alignment is reserved.
    pub fn of(state: &RenderSurfaceState, generation: Generation, texel_size: usize) -> Option<Self> {
        let is_1d = state.surface_type() == Some(SurfaceType::Image1D);
        let across = match generation {
            Generation::XeHpg => (16 << state.row_alignment()? as usize) / texel_size,
            _ if is_1d => ALIGNMENT_1D,
            _ => 2 << state.horizontal_alignment()? as usize,
        };
        let down = if is_1d {
            1
        } else {
            2 << state.vertical_alignment()? as usize
        };
        let size = [state.width_minus_one(), state.height_minus_one()].map(|field| field as usize + 1);
        Some(Self {
            size,
            alignment: [across, down],
            is_1d,
        })
    }

    /// The same chain in tiles of 64 KiB that are this many texels wide and high. Each level starts on one.
    pub fn in_large_tiles(self, alignment: [usize; 2]) -> Self {
        Self { alignment, ..self }
    }

    /// The texels that `level` takes along `axis`, with its padding.
    fn room(self, level: usize, axis: usize) -> usize {
        side(self.size[axis], level).next_multiple_of(self.alignment[axis])
    }

    /// The column and row of the first texel of `level`.
    pub fn origin(self, level: usize) -> [usize; 2] {
        match level {
            _ if self.is_1d => [(0..level).map(|earlier| self.room(earlier, 0)).sum(), 0],
            0 => [0, 0],
            1 => [0, self.room(0, 1)],
            _ => [
                self.room(1, 0),
                self.room(0, 1) + (2..level).map(|above| self.room(above, 1)).sum::<usize>(),
            ],
        }
    }

    /// The width and height of the rectangle that holds the first `levels`.
    pub fn extent(self, levels: usize) -> [usize; 2] {
        let end = |axis| {
            (0..levels)
                .map(|level| self.origin(level)[axis] + self.room(level, axis))
                .max()
        };
        [0, 1].map(|axis| end(axis).unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RowAlignment, SurfaceAlignment};

    fn state(surface_type: SurfaceType, [width, height]: [u32; 2]) -> RenderSurfaceState {
        RenderSurfaceState::new()
            .with_surface_type(surface_type)
            .with_width_minus_one(width - 1)
            .with_height_minus_one(height - 1)
            .with_horizontal_alignment(SurfaceAlignment::Align4)
            .with_vertical_alignment(SurfaceAlignment::Align4)
    }

    #[test]
    fn level_1_lies_below_level_0_and_the_rest_stack_up_beside_it() {
        let chain = MipChain::of(&state(SurfaceType::Image2D, [21, 10]), Generation::Gen9, 4).unwrap();
        assert_eq!(
            [0, 1, 2, 3, 4].map(|level| chain.origin(level)),
            [[0, 0], [0, 12], [12, 12], [12, 16], [12, 20]]
        );
        assert_eq!(
            [1, 2, 5].map(|levels| chain.extent(levels)),
            [[24, 12], [24, 20], [24, 24]]
        );
    }

    #[test]
    fn the_levels_of_a_1d_surface_lie_side_by_side() {
        let state = state(SurfaceType::Image1D, [130, 1]);
        assert_eq!(
            MipChain::of(&state, Generation::Gen12Lp, 4).unwrap().origin(2),
            [192 + 128, 0]
        );
        let state = state.with_row_alignment(RowAlignment::Bytes128);
        assert_eq!(
            MipChain::of(&state, Generation::XeHpg, 4).unwrap().origin(2),
            [160 + 96, 0]
        );
    }
}
