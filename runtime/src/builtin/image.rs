//! Copies and fills of images on the GPU, by kernels that work out tiled addresses themselves.

use niobe_commands::tiling::Tiling;
use niobe_hw::Encoder;

use super::{Argument, Builtins};
use crate::Result;
use crate::image::Pixels;
use crate::transfer::Operand;

/// The kernels and the bytes that each work-item moves, fastest first.
const KERNELS: [(&str, usize); 3] = [("copy_pixel_vectors", 16), ("copy_pixel_words", 4), ("copy_pixel_bytes", 1)];

/// A box as the kernels take it.
struct Side<'a> {
    memory: Argument<'a>,
    /// The `uint8` that `image.cl` describes.
    numbers: [u32; 8],
    /// The bits that must be clear below a work-item's share, so that it is aligned and stays in a run of its tile.
    alignment: usize,
}

impl<'a> Side<'a> {
    fn of(pixels: &'a Pixels) -> Self {
        let Operand::Gpu(part) = &pixels.memory else {
            unreachable!("the GPU is never asked to reach the application's memory")
        };
        let (layout, [x, y, z], tiling) = (pixels.layout, pixels.region.origin, pixels.layout.rows.tiling);
        let start = z * layout.slice_pitch;
        let (run, height) = (tiling.run().unwrap_or(1), tiling.tile_height());
        let numbers = [x, y, layout.rows.pitch, layout.slice_pitch, run, height, usize::MAX, 0];
        // Vectors need only the alignment of words, so in plain rows nothing above that matters.
        let placement = (part.address() as usize | x | layout.rows.pitch | layout.slice_pitch) % size_of::<u32>();
        Self {
            memory: Argument::Memory(&part.memory, part.offset + start, part.size - start),
            numbers: numbers.map(|number| number as u32),
            alignment: if tiling == Tiling::Linear { placement } else { x },
        }
    }
}

impl Builtins {
    /// Adds a copy between two boxes of one size in GPU memory.
    pub fn copy_pixels(&self, encoder: &mut Encoder, source: &Pixels, target: &Pixels) -> Result<()> {
        self.write_pixels(encoder, Side::of(source), target)
    }

    /// Adds a fill of a box in GPU memory, whose rows each repeat `pattern`.
    pub fn fill_pixels(&self, encoder: &mut Encoder, pattern: &[u8], target: &Pixels) -> Result<()> {
        let memory = encoder.space().allocate(pattern.len())?;
        memory.span().write(pattern);
        let numbers = [0, 0, 0, 0, 1, 1, pattern.len() as u32 - 1, 0];
        self.write_pixels(
            encoder,
            Side { memory: Argument::Memory(&memory, 0, pattern.len()), numbers, alignment: 0 },
            target,
        )
    }

    fn write_pixels(&self, encoder: &mut Encoder, from: Side<'_>, target: &Pixels) -> Result<()> {
        let (to, [bytes, rows, slices]) = (Side::of(target), target.region.size);
        let alignment = from.alignment | to.alignment | bytes;
        let (name, unit) =
            KERNELS.into_iter().find(|&(_, unit)| alignment.is_multiple_of(unit)).expect("the last unit is 1");
        let arguments = [from.memory, to.memory, Argument::Value(&from.numbers), Argument::Value(&to.numbers)];
        self.launch(encoder, name, [bytes / unit, rows, slices].map(|count| count as u32), None, &arguments)
    }
}
