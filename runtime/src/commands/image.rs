//! Copies and fills of images.

use std::sync::Arc;

use niobe_hw::{AddressSpace, Encoder};
use opencl_sys::*;

use super::transfer::{executor_for, on_cpu};
use super::{Side, Transfer};
use crate::builtin::Builtins;
use crate::memory::Operand;
use crate::memory::image::color::{self, PATTERN_SIZE};
use crate::memory::image::{ImageRef, Pixels, Region};
use crate::scheduling::{Command, Executor};
use crate::{Queue, Result};

impl Side for Pixels {
    fn operand(&self) -> &Operand {
        &self.memory
    }

    fn operand_mut(&mut self) -> &mut Operand {
        &mut self.memory
    }

    fn cost(&self) -> usize {
        self.size()
    }

    fn staging(&self, space: &Arc<AddressSpace>) -> Result<Self> {
        Pixels::staging(self, space)
    }

    fn encode_copy(&self, target: &Self, builtins: &Builtins, encoder: &mut Encoder) -> Result<()> {
        builtins.copy_pixels(encoder, self, target)
    }

    fn copy_from(&self, source: &Self) {
        Pixels::copy_from(self, source);
    }

    fn refresh_from(&self, source: &Self) {
        Pixels::refresh_from(self, source);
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
    fn executor(&self, busy: bool) -> Executor {
        executor_for(self.target.cost(), busy, [self.target.memory.part()])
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
