//! The copy engine's work: copying and filling rectangles of linear and tiled surfaces.

use std::ops::Range;

use niobe_commands::tiling::{Rows, Tile64, Tiling};
use niobe_commands::{BlitAddress, BlitLayout, BlitShape, BlitTiling, BlockCopy, ColorDepth, ColorFill};
use niobe_probe::{Counter, Rule};

use super::Batch;
use crate::engine::problem::{Halt, Place, Problem};
use crate::settings::SETTINGS;
use crate::statistics;

/// The unit of a shape's `qpitch`, in rows, and of a tiled surface's pitch, in bytes.
const PITCH_UNIT: usize = 4;
/// How many bytes of a row lie together in either kind of tile.
const COLUMN_WIDTH: usize = Tiling::Four.run().unwrap();

/// A copy or a fill.
#[derive(Clone, Copy, Debug)]
pub struct Blit {
    pub destination: Rectangle,
    /// A fill has none.
    pub source: Option<Rectangle>,
    color: u128,
}

/// The pixels of one surface that a blit works on.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    pub address: u64,
    pub layout: BlitLayout,
    pub pixel_bytes: usize,
    /// The first pixel and row.
    pub origin: [u32; 2],
    /// In pixels and rows.
    pub size: [u32; 2],
    tiling: BlitTiling,
    shape: BlitShape,
}

impl Blit {
    pub fn copy(copy: &BlockCopy) -> Result<Self, Problem> {
        let (depth, corners) = (
            copy.color_depth(),
            [copy.left(), copy.top(), copy.right(), copy.bottom()],
        );
        let destination = Rectangle::new(
            copy.destination(),
            copy.destination_layout(),
            copy.destination_shape(),
            depth,
            corners,
        )?;
        let source = Rectangle::new(copy.source(), copy.source_layout(), copy.source_shape(), depth, corners)?;
        let source = Rectangle {
            origin: [copy.source_left(), copy.source_top()],
            ..source
        };
        Ok(Self {
            destination,
            source: Some(source),
            color: 0,
        })
    }

    pub fn fill(fill: &ColorFill) -> Result<Self, Problem> {
        let (depth, corners) = (
            fill.color_depth(),
            [fill.left(), fill.top(), fill.right(), fill.bottom()],
        );
        let destination = Rectangle::new(
            fill.destination(),
            fill.destination_layout(),
            fill.destination_shape(),
            depth,
            corners,
        )?;
        Ok(Self {
            destination,
            source: None,
            color: u128::from(fill.color_high()) << 64 | u128::from(fill.color_low()),
        })
    }
}

impl Rectangle {
    fn new(
        memory: BlitAddress,
        layout: BlitLayout,
        shape: BlitShape,
        depth: Option<ColorDepth>,
        [left, top, right, bottom]: [u32; 4],
    ) -> Result<Self, Problem> {
        let is_forward = left < right && top < bottom && right.max(bottom) <= i16::MAX as u32;
        let depth = depth.filter(|&depth| depth != ColorDepth::Bits96);
        let (Some(depth), Some(tiling), true) = (depth, layout.tiling(), is_forward) else {
            return Err(Problem::new(
                Rule::NotModelled,
                "this pixel size or tiling, or an empty or negative rectangle",
            ));
        };
        let (origin, size) = ([left, top], [right - left, bottom - top]);
        Ok(Self {
            address: memory.address(),
            layout,
            pixel_bytes: depth.bytes() as usize,
            origin,
            size,
            tiling,
            shape,
        })
    }

    pub fn row_bytes(&self) -> usize {
        self.size[0] as usize * self.pixel_bytes
    }

    pub fn pitch(&self) -> usize {
        (self.layout.pitch_minus_one() as usize + 1)
            * if self.tiling == BlitTiling::Linear {
                1
            } else {
                PITCH_UNIT
            }
    }

    /// The pieces of memory that hold one of its rows, from left to right.
    pub fn pieces(&self, row: u32) -> impl Iterator<Item = Range<u64>> {
        let (mut x, y) = (
            self.origin[0] as usize * self.pixel_bytes,
            (self.origin[1] + row) as usize,
        );
        let end = x + self.row_bytes();
        std::iter::from_fn(move || {
            let next = if self.tiling == BlitTiling::Linear {
                end
            } else {
                (x + 1).next_multiple_of(COLUMN_WIDTH).min(end)
            };
            let start = (x < end).then(|| self.address + self.offset(x, y) as u64)?;
            Some(start..start + (next - std::mem::replace(&mut x, next)) as u64)
        })
    }

    fn offset(&self, x: usize, y: usize) -> usize {
        let (pitch, slice) = (self.pitch(), self.shape.slice() as usize);
        let slice_rows = self.shape.qpitch() as usize * PITCH_UNIT;
        match self.tiling {
            BlitTiling::Linear => (slice * slice_rows + y) * pitch + x,
            BlitTiling::Tile4 => Rows {
                tiling: Tiling::Four,
                pitch,
            }
            .offset(x, slice * slice_rows + y),
            BlitTiling::Tile64 => Tile64::new(self.pixel_bytes, self.shape.dimensions_minus_one() == 2).offset(
                [x, y, slice],
                pitch,
                slice_rows,
            ),
        }
    }
}

impl Batch {
    pub(super) fn blit(&mut self, place: Place<'_>, blit: &Blit) -> Result<(), Halt> {
        if let Some(checker) = &mut self.checker {
            checker.blit(place, blit);
        }
        self.start_work()?;
        if !SETTINGS.skip_kernels {
            self.move_rows(blit)?;
        }
        self.gpu.clock.spend(SETTINGS.blit_time);
        self.end_work();
        statistics::add(Counter::Blits, 1);
        statistics::add(
            Counter::BlitBytes,
            blit.destination.row_bytes() as u64 * u64::from(blit.destination.size[1]),
        );
        Ok(())
    }

    fn move_rows(
        &self,
        Blit {
            destination,
            source,
            color,
        }: &Blit,
    ) -> Result<(), Problem> {
        let mut buffer = color.to_le_bytes()[..destination.pixel_bytes].repeat(destination.size[0] as usize);
        for row in 0..destination.size[1] {
            let mut rest = &mut buffer[..];
            for piece in source.iter().flat_map(|source| source.pieces(row)) {
                let part;
                (part, rest) = rest.split_at_mut((piece.end - piece.start) as usize);
                self.memory.read_into(piece.start, part)?;
            }
            let mut rest = &buffer[..];
            for piece in destination.pieces(row) {
                let part;
                (part, rest) = rest.split_at((piece.end - piece.start) as usize);
                self.memory.write_from(piece.start, part)?;
            }
        }
        Ok(())
    }
}
