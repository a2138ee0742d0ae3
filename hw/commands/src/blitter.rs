//! The copy engine's commands, as Xe-HPG has them. Each works on a rectangle of pixels.

use crate::layout::{Address, choice, layout};

choice! {
    /// The size of a pixel.
    ColorDepth {
        Bits8 = 0,
        Bits16 = 1,
        Bits32 = 2,
        Bits64 = 3,
        Bits96 = 4,
        Bits128 = 5,
    }

    /// How a surface's pixels are laid out.
    BlitTiling {
        Linear = 0,
        Tile4 = 2,
        Tile64 = 3,
    }
}

layout! {
    /// Copies a rectangle. Its coordinates are 16 bits with a sign, and `right` and `bottom` lie just outside it.
    BlockCopy("XY_BLOCK_COPY_BLT", 22, header = 0x5040_0014) {
        color_depth: ColorDepth = 0[19..=21];
        left: u32 = 2[0..=15];
        top: u32 = 2[16..=31];
        right: u32 = 3[0..=15];
        bottom: u32 = 3[16..=31];
        source_left: u32 = 7[0..=15];
        source_top: u32 = 7[16..=31];
        source_compression_format: u32 = 12[0..=4];
        destination_compression_format: u32 = 14[0..=4];
    }
    + holds {
        destination_layout: BlitLayout = 1;
        destination: BlitAddress = 4;
        source_layout: BlitLayout = 8;
        source: BlitAddress = 9;
        destination_shape: BlitShape = 16;
        source_shape: BlitShape = 19;
    }

    /// Fills a rectangle, given as for [`BlockCopy`], with one pixel.
    ColorFill("XY_FAST_COLOR_BLT", 16, header = 0x5100_000e) {
        color_depth: ColorDepth = 0[19..=21];
        left: u32 = 2[0..=15];
        top: u32 = 2[16..=31];
        right: u32 = 3[0..=15];
        bottom: u32 = 3[16..=31];
        color_low: u64 = 7[0..=63];
        color_high: u64 = 9[0..=63];
        destination_compression_format: u32 = 11[0..=4];
    }
    + holds {
        destination_layout: BlitLayout = 1;
        destination: BlitAddress = 4;
        destination_shape: BlitShape = 13;
    }

    /// The rows of a surface in a copy or a fill.
    BlitLayout("layout", 1) {
        /// In bytes if the surface is linear, and in dwords if it is tiled.
        pitch_minus_one: u32 = 0[0..=17];
        auxiliary_mode: u32 = 0[18..=20];
        /// An index into the kernel's table of cache policies.
        mocs: u32 = 0[22..=27];
        compressed: bool = 0[29];
        tiling: BlitTiling = 0[30..=31];
    }

    /// Where a surface in a copy or a fill lies.
    BlitAddress("memory", 3) {
        address: Address = 0[0..=63];
        /// A hint that it lies in system memory, and not in device memory.
        in_system_memory: bool = 2[31];
    }

    /// The size of a surface in a copy or a fill, and the slice that is meant.
    BlitShape("shape", 3) {
        height_minus_one: u32 = 0[0..=13];
        width_minus_one: u32 = 0[14..=27];
        /// 0 to 2, for one to three dimensions.
        dimensions_minus_one: u32 = 0[29..=31];
        /// The rows from one slice to the next, divided by 4.
        qpitch: u32 = 1[4..=20];
        depth_minus_one: u32 = 1[21..=31];
        horizontal_alignment: u32 = 2[0..=1];
        vertical_alignment: u32 = 2[3..=4];
        mip_tail_start: u32 = 2[8..=11];
        slice: u32 = 2[21..=31];
    }
}

impl ColorDepth {
    /// The size of a pixel in bytes.
    pub const fn bytes(self) -> u32 {
        [1, 2, 4, 8, 12, 16][self as usize]
    }
}

impl BlockCopy {
    /// The most pixels in a row, and the most rows, of a copy or a fill.
    pub const MAX_EXTENT: u32 = 0x4000;

    /// The largest pitch of a linear surface, in bytes.
    pub const MAX_PITCH: u32 = 1 << 18;
}
