//! Commands for a discrete GPU's copy engine.

use niobe_commands::{ArbCheck, BlitAddress, BlitLayout, BlitShape, BlockCopy, ColorDepth, ColorFill, FlushDw};

use super::Chunk;

/// The entry of i915's table of cache policies that bypasses L3 and stays coherent with it.
const UNCACHED_MOCS: u32 = 1;
const LONGEST_ROW: usize = BlockCopy::MAX_EXTENT as usize;
/// The most that [`copy`] takes.
pub const LONGEST_COPY: usize = LONGEST_ROW * LONGEST_ROW;

/// The rectangle that [`end`] fills.
const DUMMY_PITCH: u32 = 64;
const DUMMY_ROWS: u32 = 4;
pub const DUMMY_BYTES: usize = (DUMMY_PITCH * DUMMY_ROWS) as usize;

fn rows(pitch: u32) -> BlitLayout {
    BlitLayout::new()
        .with_pitch_minus_one(pitch - 1)
        .with_mocs(UNCACHED_MOCS)
}

fn shape(width: u32, height: u32) -> BlitShape {
    let shape = BlitShape::new()
        .with_width_minus_one(width - 1)
        .with_height_minus_one(height - 1);
    shape.with_dimensions_minus_one((height > 1).into())
}

/// Copies `size` bytes as a rectangle of full rows and one row for the rest.
pub fn copy(source: u64, target: u64, size: usize, out: &mut Chunk) {
    let (full_rows, rest) = (size / LONGEST_ROW, size % LONGEST_ROW);
    for (offset, width, height) in [(0, LONGEST_ROW, full_rows), (size - rest, rest, 1)] {
        if width * height == 0 {
            continue;
        }
        let at = |start: u64| BlitAddress::new().with_address(start + offset as u64);
        let (width, height) = (width as u32, height as u32);
        let copy = BlockCopy::new()
            .with_color_depth(ColorDepth::Bits8)
            .with_right(width)
            .with_bottom(height);
        let copy = copy
            .with_source(at(source))
            .with_source_layout(rows(width))
            .with_source_shape(shape(width, height));
        let copy = copy.with_destination(at(target)).with_destination_layout(rows(width));
        out.emit(copy.with_destination_shape(shape(width, height)));
        out.emit(ArbCheck::new());
    }
}

/// Writes `value` to `fence` once all copies are done. Wa_16018063123: a small fill, of `dummy`, comes before the flush.
pub fn end(dummy: u64, fence: u64, value: u64, out: &mut Chunk) {
    let fill = ColorFill::new()
        .with_color_depth(ColorDepth::Bits64)
        .with_right(1)
        .with_bottom(DUMMY_ROWS);
    let fill = fill
        .with_destination(BlitAddress::new().with_address(dummy))
        .with_destination_layout(rows(DUMMY_PITCH));
    out.emit(fill.with_destination_shape(shape(1, DUMMY_ROWS)));
    let flush = FlushDw::new().with_flush_llc(true).with_flush_ccs(true);
    // Intel's driver too sends a bare flush before one that writes.
    out.emit(FlushDw::new());
    out.emit(flush.with_write(fence, value));
}
