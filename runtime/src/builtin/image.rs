//! Copies and fills of images on the GPU, by kernels that work out tiled addresses themselves.

use niobe_commands::tiling::Tiling;
use niobe_hw::Encoder;

use super::{Argument, Builtins, in_pieces};
use crate::Result;
use crate::memory::image::Pixels;

/// The kernels and the bytes that each work-item moves, fastest first.
const KERNELS: [(&str, usize); 3] = [
    ("copy_pixel_vectors", 16),
    ("copy_pixel_words", 4),
    ("copy_pixel_bytes", 1),
];

/// A box as the kernels take it.
struct Side<'a> {
    memory: Argument<'a>,
    /// The `uint8` that `image.cl` describes.
    numbers: [u32; 8],
    /// The bits that must be clear below a work-item's share, so that it is aligned and stays in a run of its tile.
    alignment: usize,
}

impl<'a> Side<'a> {
    /// What lies from `origin` on within the box `pixels`. Its memory starts with the row of tiles there.
    fn of(pixels: &'a Pixels, origin: [usize; 3]) -> Self {
        let (part, layout, tiling) = (pixels.memory.part(), pixels.layout, pixels.layout.rows.tiling);
        let [x, y, z] = std::array::from_fn(|axis| pixels.region.origin[axis] + origin[axis]);
        let (run, height) = (tiling.run().unwrap_or(1), tiling.tile_height());
        let start = layout.offset([0, y - y % height, z]);
        let is_tile4 = usize::from(tiling == Tiling::Four);
        let numbers = [
            x,
            y % height,
            layout.rows.pitch,
            layout.slice_pitch,
            run,
            height,
            usize::MAX,
            is_tile4,
        ];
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
        let extent = |size| source.layout.extent(size).max(target.layout.extent(size));
        in_pieces(target.region.size, extent, |origin, size| {
            self.write_pixels(encoder, Side::of(source, origin), Side::of(target, origin), size)
        })
    }

    /// Adds a fill of a box in GPU memory, whose rows each repeat `pattern`.
    pub fn fill_pixels(&self, encoder: &mut Encoder, pattern: &[u8], target: &Pixels) -> Result<()> {
        let memory = encoder.space().allocate(pattern.len())?;
        memory.span().write(pattern);
        let numbers = [0, 0, 0, 0, 1, 1, pattern.len() as u32 - 1, 0];
        let extent = |size| target.layout.extent(size);
        in_pieces(target.region.size, extent, |origin, size| {
            let from = Side {
                memory: Argument::Memory(&memory, 0, pattern.len()),
                numbers,
                alignment: 0,
            };
            self.write_pixels(encoder, from, Side::of(target, origin), size)
        })
    }

    fn write_pixels(
        &self,
        encoder: &mut Encoder,
        from: Side<'_>,
        to: Side<'_>,
        [bytes, rows, slices]: [usize; 3],
    ) -> Result<()> {
        let alignment = from.alignment | to.alignment | bytes;
        let (name, unit) = KERNELS
            .into_iter()
            .find(|&(_, unit)| alignment.is_multiple_of(unit))
            .expect("the last unit is 1");
        let arguments = [
            from.memory,
            to.memory,
            Argument::Value(&from.numbers),
            Argument::Value(&to.numbers),
        ];
        let global = [bytes / unit, rows, slices].map(|count| count as u32);
        self.launch(encoder, name, global, None, &arguments)
    }
}
