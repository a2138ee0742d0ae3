//! Media block messages: a rectangle of raw bytes moves between a 2D surface and consecutive registers.
//!
//! These messages take the surface's width as a number of dwords, whatever its format. In the registers each row is
//! padded to a power of two.

use crate::Error;
use crate::lanes::Parameters;
use crate::surface::Surface;

/// The most bytes that one message moves.
const MAX_SIZE: usize = 256;

/// The rectangle that a message's header names.
struct Block {
    /// The first byte in each row. It may lie outside the surface, as may `top`.
    left: i64,
    top: i64,
    width: usize,
    height: usize,
}

impl Block {
    fn new(header: &[u8], registers: usize) -> Result<Self, Error> {
        let [left, top, size, ..] = Parameters {
            bytes: header,
            lanes: 8,
        }
        .get(0);
        let (width, height) = ((size & 0x3F) as usize + 1, (size >> 16 & 0x3F) as usize + 1);
        let block = Self {
            left: (left as i32).into(),
            top: (top as i32).into(),
            width,
            height,
        };
        let fits = block.pitch() * height <= registers.min(MAX_SIZE);
        Error::require(fits, "a media block is larger than its registers, or than 256 bytes")?;
        Ok(block)
    }

    /// The distance between rows in the registers.
    fn pitch(&self) -> usize {
        self.width.next_power_of_two().max(4)
    }
}

/// The offset of byte `x` of row `y`.
fn offset(surface: &Surface, x: i64, y: i64) -> usize {
    surface.geometry.offset(x as usize, y as usize, 0)
}

/// Reads a block. Outside the surface, the texel at its edge repeats.
pub fn read(surface: &Surface, header: &[u8], response: &mut [u8]) -> Result<(), Error> {
    let block = Block::new(header, response.len())?;
    let (row_size, unit) = (surface.geometry.row_size as i64, surface.texel.size().min(4) as i64);
    for (y, row) in (block.top..).zip(response.chunks_mut(block.pitch()).take(block.height)) {
        let y = y.clamp(0, i64::from(surface.geometry.size[1]) - 1);
        for (x, byte) in (block.left..).zip(&mut row[..block.width]) {
            let x = x.div_euclid(unit).clamp(0, row_size / unit - 1) * unit + x.rem_euclid(unit);
            [*byte] = surface.memory.read(offset(surface, x, y));
        }
    }
    Ok(())
}

/// Writes a block, less what lies outside the surface.
pub fn write(surface: &Surface, header: &[u8], data: &[u8]) -> Result<(), Error> {
    let block = Block::new(header, data.len())?;
    Error::require(block.left % 4 == 0, "a media block write must start on a dword")?;
    let (columns, rows) = (
        0..surface.geometry.row_size as i64,
        0..i64::from(surface.geometry.size[1]),
    );
    for (y, row) in (block.top..)
        .zip(data.chunks(block.pitch()).take(block.height))
        .filter(|(y, _)| rows.contains(y))
    {
        for (x, &byte) in (block.left..)
            .zip(&row[..block.width])
            .filter(|(x, _)| columns.contains(x))
        {
            surface.memory.write(offset(surface, x, y), &[byte]);
        }
    }
    Ok(())
}
