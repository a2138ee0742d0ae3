//! Copies and fills of boxes of bytes in any layout.

use std::sync::Arc;

use niobe_commands::tiling::{Area, Tiling};
use niobe_hw::{Encoder, Space};
use opencl_sys::*;

use super::color::{self, PATTERN_SIZE};
use super::{ImageRef, Layout, Region};
use crate::builtin::Builtins;
use crate::queue::{Command, Venue};
use crate::transfer::{Operand, Part, Side, Transfer, on_cpu, venue_on_gpu};
use crate::{Queue, Result, Span};

/// How many rows pass through the CPU's scratch memory at a time.
const BAND: usize = Tiling::Y.tile_height();

/// One side of a transfer: a box of bytes, rows and slices that lies inside its memory.
#[derive(Clone)]
pub struct Pixels {
    pub(crate) memory: Operand,
    pub(crate) layout: Layout,
    pub(crate) region: Region,
}

impl Pixels {
    pub(super) fn new(memory: Operand, layout: Layout, region: Region) -> Self {
        Self { memory, layout, region }
    }

    /// The memory from the box's slice `z` on, and the area there of its rows from `y` on, `count` at most.
    fn slice(&self, z: usize, y: usize, count: usize) -> (Span<'_>, Area) {
        let (Region { origin, size, .. }, span) = (self.region, self.memory.span());
        let start = self.layout.offset([0, 0, origin[2] + z]);
        let area = Area {
            x: origin[0]..origin[0] + size[0],
            y: origin[1] + y..origin[1] + size[1].min(y + count),
        };
        (span.slice(start, span.len() - start), area)
    }

    /// Copies the box's slice `z`, from row `y` on and `count` rows at most, to rows that lie `pitch` apart.
    fn read(&self, [z, y, count]: [usize; 3], rows: &mut [u8], pitch: usize) {
        let (span, area) = self.slice(z, y, count);
        span.with_bytes(|surface| self.layout.rows.read(surface, &area, rows, pitch));
    }

    /// The reverse of [`Pixels::read`].
    fn write(&self, [z, y, count]: [usize; 3], rows: &[u8], pitch: usize) {
        let (span, area) = self.slice(z, y, count);
        span.with_bytes_mut(|surface| self.layout.rows.write(surface, &area, rows, pitch));
    }

    /// In a linear layout, the memory from the first byte of the box's slice `z` on.
    fn plain_slice(&self, z: usize) -> Span<'_> {
        let (span, area) = self.slice(z, 0, 1);
        let start = self.layout.rows.offset(area.x.start, area.y.start);
        span.slice(start, span.len() - start)
    }

    /// The slice, first row and row count of each band of the box.
    fn bands(&self) -> impl Iterator<Item = [usize; 3]> {
        let [_, rows, slices] = self.region.size;
        (0..slices).flat_map(move |z| (0..rows).step_by(BAND).map(move |y| [z, y, BAND]))
    }
}

impl Side for Pixels {
    fn operand(&self) -> &Operand {
        &self.memory
    }

    fn operand_mut(&mut self) -> &mut Operand {
        &mut self.memory
    }

    fn cost(&self) -> usize {
        self.region.size.iter().product()
    }

    fn encode_copy(&self, target: &Self, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        builtins.copy_pixels(encoder, self, target)
    }

    fn copy_from(&self, source: &Self) {
        let [bytes, rows, slices] = self.region.size;
        let (to, from) = (self.memory.span(), source.memory.span());
        let are_apart = to.address() >= from.address() + from.len() || from.address() >= to.address() + to.len();
        if are_apart && source.layout.rows.tiling == Tiling::Linear {
            let pitch = source.layout.rows.pitch;
            (0..slices).for_each(|z| {
                source
                    .plain_slice(z)
                    .with_bytes(|plain| self.write([z, 0, rows], plain, pitch))
            });
        } else if are_apart && self.layout.rows.tiling == Tiling::Linear {
            let pitch = self.layout.rows.pitch;
            (0..slices).for_each(|z| {
                self.plain_slice(z)
                    .with_bytes_mut(|plain| source.read([z, 0, rows], plain, pitch))
            });
        } else {
            let mut scratch = vec![0; bytes * rows.min(BAND)];
            for band in self.bands() {
                source.read(band, &mut scratch, bytes);
                self.write(band, &scratch, bytes);
            }
        }
    }

    fn refresh_from(&self, source: &Self) {
        let [bytes, rows, _] = self.region.size;
        let [mut old, mut new] = [(); 2].map(|()| vec![0; bytes * rows.min(BAND)]);
        for band in self.bands() {
            self.read(band, &mut old, bytes);
            source.read(band, &mut new, bytes);
            if old != new {
                self.write(band, &new, bytes);
            }
        }
    }

    fn scratch(&self, space: &Arc<Space>) -> Result<Self> {
        let size @ [bytes, rows, _] = self.region.size;
        let memory = Operand::Gpu(Part::new(space.allocate(self.cost())?, 0, self.cost()));
        Ok(Self::new(
            memory,
            Layout::linear(bytes, bytes * rows),
            Region::whole(size),
        ))
    }
}

/// A copy between two boxes of one size.
pub type ImageCopy = Transfer<Pixels>;

impl ImageCopy {
    /// A copy of a region of `source` to one of the same size in `target`.
    pub fn between(
        queue: &Queue,
        source: ImageRef<'_>,
        region: Region,
        target: ImageRef<'_>,
        destination: Region,
    ) -> Result<Self> {
        let is_alike = source.description().format == target.description().format;
        ensure!(
            is_alike,
            CL_IMAGE_FORMAT_MISMATCH,
            "the two images have different formats"
        );
        // The layers of a 1D array are rows here, so they can be copied to and from the rows of other kinds.
        let (from, to) = (source.pixels(region)?, target.pixels(destination)?);
        let overlap = std::ptr::eq(source.mem, target.mem) && region.overlaps(destination);
        ensure!(!overlap, CL_MEM_COPY_OVERLAP, "the source and the target overlap");
        Self::unchecked(queue, from, to)
    }
}

/// A fill of a box with one colour.
pub struct ImageFill {
    target: Pixels,
    pattern: [u8; PATTERN_SIZE],
    builtins: Builtins,
}

impl ImageFill {
    /// A fill on `queue` with `color`, which is the bits of four floats or integers.
    pub fn new(queue: &Queue, image: ImageRef<'_>, region: Region, color: [u32; 4]) -> Result<Self> {
        let (format, target) = (image.description().format, image.pixels(region)?);
        ensure!(
            format.block() == [1, 1],
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "a YUV image cannot be filled"
        );
        Ok(Self {
            target,
            pattern: color::pattern(format.texel(), color),
            builtins: Builtins::of(queue)?,
        })
    }
}

impl Command for ImageFill {
    fn venue(&self, busy: bool) -> Venue {
        venue_on_gpu(self.target.cost(), busy, [self.target.memory.part()])
    }

    fn encode(&self, encoder: &mut Encoder) -> Result<()> {
        self.builtins.fill_pixels(encoder, &self.pattern, &self.target)
    }

    fn run(&self) -> Result<()> {
        let [bytes, rows, slices] = self.target.region.size;
        let row = self.pattern.repeat(bytes.div_ceil(PATTERN_SIZE));
        on_cpu([&self.target.memory], || {
            (0..slices).for_each(|z| self.target.write([z, 0, rows], &row, 0))
        })
    }
}
