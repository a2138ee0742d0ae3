//! The state through which a kernel reaches buffers, images and samplers.

use crate::L1Policy;
use crate::layout::{Address, Offset, choice, layout};

choice! {
    /// A surface's shape.
    SurfaceType {
        Image1D = 0,
        Image2D = 1,
        Image3D = 2,
        Cube = 3,
        Buffer = 4,
        /// A buffer with an element for each hardware thread, whose pitch is what the thread may use.
        Scratch = 6,
        Null = 7,
    }

    /// How a surface's rows lie in memory.
    TileMode {
        Linear = 0,
        /// On Xe-HPG this is Tile64.
        WMajor = 1,
        XMajor = 2,
        /// On Xe-HPG this is Tile4.
        YMajor = 3,
    }

    /// The pixels to which a surface's slices are aligned.
    SurfaceAlignment {
        Align4 = 1,
        Align8 = 2,
        Align16 = 3,
    }

    /// The bytes to which Xe-HPG aligns a surface's rows.
    RowAlignment {
        Bytes16 = 0,
        Bytes32 = 1,
        Bytes64 = 2,
        Bytes128 = 3,
    }

    /// Where a channel that the sampler returns comes from.
    ChannelSelect {
        Zero = 0,
        One = 1,
        Red = 4,
        Green = 5,
        Blue = 6,
        Alpha = 7,
    }

    /// How the sampler blends texels.
    MapFilter {
        Nearest = 0,
        Linear = 1,
        Anisotropic = 2,
        Mono = 6,
    }

    /// How the sampler blends mip levels.
    MipFilter {
        None = 0,
        Nearest = 1,
        Linear = 3,
    }

    /// What the sampler does with a coordinate outside the image.
    AddressMode {
        Wrap = 0,
        Mirror = 1,
        Clamp = 2,
        Cube = 3,
        ClampBorder = 4,
        MirrorOnce = 5,
        HalfBorder = 6,
        Mirror101 = 7,
    }
}

layout! {
    /// One entry of a binding table.
    BindingTableEntry("BINDING_TABLE_STATE", 1) {
        /// Counted from the surface state base.
        surface_state: Offset = 0[6..=31];
    }

    /// Describes a buffer or an image.
    RenderSurfaceState("RENDER_SURFACE_STATE", 16) {
        media_boundary_pixel_mode: u32 = 0[6..=7];
        render_cache_read_write: bool = 0[8];
        sampler_l2_out_of_order_disable: bool = 0[9];
        tile_mode: TileMode = 0[12..=13];
        horizontal_alignment: SurfaceAlignment = 0[14..=15] on [Gen9, Gen11, Gen12Lp];
        row_alignment: RowAlignment = 0[14..=15] on [XeHpg];
        vertical_alignment: SurfaceAlignment = 0[16..=17];
        format: u32 = 0[18..=26];
        array: bool = 0[28];
        surface_type: SurfaceType = 0[29..=31];
        /// The rows from one slice to the next, divided by 4.
        qpitch: u32 = 1[0..=14];
        /// The sampler keeps taps whose alpha is zero.
        sample_tap_discard_disable: bool = 1[15] on [Gen11, Gen12Lp, XeHpg];
        double_fetch_disable: bool = 1[17] on [XeHpg];
        base_mip_level: u32 = 1[19..=23];
        /// An index into the kernel's table of cache policies.
        mocs: u32 = 1[25..=30];
        unorm_path_in_color_pipe: bool = 1[31] on [Gen11, Gen12Lp, XeHpg];
        width_minus_one: u32 = 2[0..=13];
        height_minus_one: u32 = 2[16..=29];
        depth_stencil_resource: bool = 2[31] on [Gen12Lp, XeHpg];
        pitch_minus_one: u32 = 3[0..=17];
        depth_minus_one: u32 = 3[21..=31];
        multisamples: u32 = 4[3..=5];
        multisample_depth_stencil_layout: bool = 4[6];
        view_extent_minus_one: u32 = 4[7..=17];
        minimum_array_element: u32 = 4[18..=28];
        decompress_in_l3: bool = 4[31] on [XeHpg];
        mip_count: u32 = 5[0..=3];
        min_lod: u32 = 5[4..=7];
        mip_tail_start_lod: u32 = 5[8..=11];
        /// Accesses are coherent with the CPU's caches.
        ia_coherent: bool = 5[14];
        l1_policy: L1Policy = 5[16..=18] on [XeHpg];
        tiled_resource_mode: u32 = 5[18..=19] on [Gen9, Gen11, Gen12Lp];
        y_offset: u32 = 5[21..=23];
        x_offset: u32 = 5[25..=31];
        auxiliary_mode: u32 = 6[0..=2];
        /// A planar format has no auxiliary surface, and keeps the low bits of its chroma row in that mode's place.
        chroma_row_high: u32 = 6[3..=13];
        resource_min_lod: u32 = 7[0..=11];
        select_alpha: ChannelSelect = 7[16..=18];
        select_blue: ChannelSelect = 7[19..=21];
        select_green: ChannelSelect = 7[22..=24];
        select_red: ChannelSelect = 7[25..=27];
        memory_compression: bool = 7[30];
        base_address: Address = 8[0..=63];
        clear_value_in_memory: bool = 10[10] on [XeHpg];
        auxiliary_address: Address = 10[12..=63];
        compression_format: u32 = 12[0..=4] on [XeHpg];
        clear_value_address: Address = 12[6..=47] on [XeHpg];
        disallow_low_quality_filter: bool = 13[31] on [XeHpg];
    }

    /// Describes a sampler.
    SamplerState("SAMPLER_STATE", 4) {
        ewa_lod_algorithm: bool = 0[0];
        lod_bias: u32 = 0[1..=13];
        min_filter: MapFilter = 0[14..=16];
        mag_filter: MapFilter = 0[17..=19];
        mip_filter: MipFilter = 0[20..=21];
        lod_preclamp_mode: u32 = 0[27..=28];
        border_color_8_bit: bool = 0[29];
        disable: bool = 0[31];
        shadow_function: u32 = 1[1..=3];
        /// In units of 1/256.
        max_lod: u32 = 1[8..=19];
        /// In units of 1/256.
        min_lod: u32 = 1[20..=31];
        lod_clamp_magnification: bool = 2[0];
        /// The border colour's offset from the dynamic state base.
        border_color: Offset = 2[6..=23];
        address_z: AddressMode = 3[0..=2];
        address_y: AddressMode = 3[3..=5];
        address_x: AddressMode = 3[6..=8];
        non_normalized: bool = 3[10];
        trilinear_quality: u32 = 3[11..=12];
        round_r_min: bool = 3[13];
        round_r_mag: bool = 3[14];
        round_v_min: bool = 3[15];
        round_v_mag: bool = 3[16];
        round_u_min: bool = 3[17];
        round_u_mag: bool = 3[18];
        max_anisotropy: u32 = 3[19..=21];
        low_quality_filter: bool = 3[26] on [Gen12Lp, XeHpg];
    }
}

/// A buffer's length, less one, is spread over the width, the height and the depth, from the low bits up.
const BUFFER_WIDTH_BITS: u32 = 7;
const BUFFER_HEIGHT_BITS: u32 = 14;

impl SamplerState {
    /// The steps in which `min_lod` and `max_lod` count one level.
    pub const LOD_STEPS: f32 = 256.0;
    /// The highest level of detail that they may hold.
    pub const HIGHEST_LOD: f32 = 14.0;
}

impl RenderSurfaceState {
    /// The format of a buffer that is addressed in bytes.
    pub const FORMAT_RAW: u32 = 0x1ff;

    /// The most elements that a buffer surface can span.
    pub const MAX_BUFFER_LENGTH: u64 = 1 << 32;

    /// The most elements that a buffer surface of a typed format can span.
    pub const MAX_TEXELS: u64 = 1 << 27;

    /// Sets a buffer's length in elements, from 1 to [`Self::MAX_BUFFER_LENGTH`]. A raw buffer's elements are bytes,
    /// and their number must be a multiple of 4.
    #[inline]
    #[must_use]
    pub const fn with_buffer_length(self, elements: u64) -> Self {
        debug_assert!(elements >= 1 && elements <= Self::MAX_BUFFER_LENGTH);
        let last = (elements - 1) as u32;
        self.with_width_minus_one(last % (1 << BUFFER_WIDTH_BITS))
            .with_height_minus_one((last >> BUFFER_WIDTH_BITS) % (1 << BUFFER_HEIGHT_BITS))
            .with_depth_minus_one(last >> (BUFFER_WIDTH_BITS + BUFFER_HEIGHT_BITS))
    }

    /// Sets the row at which a planar format's second plane starts.
    #[must_use]
    pub const fn with_chroma_row(self, row: u32) -> Self {
        let low_bits = Self::CHROMA_ROW_HIGH.low;
        self.with_auxiliary_mode(row % (1 << low_bits))
            .with_chroma_row_high(row >> low_bits)
    }

    /// The row at which a planar format's second plane starts.
    pub fn chroma_row(&self) -> u32 {
        self.chroma_row_high() << Self::CHROMA_ROW_HIGH.low | self.auxiliary_mode()
    }

    /// A buffer's length in elements.
    #[inline]
    pub fn buffer_length(&self) -> u64 {
        let last = (self.width_minus_one() % (1 << BUFFER_WIDTH_BITS))
            | self.height_minus_one() << BUFFER_WIDTH_BITS
            | self.depth_minus_one() << (BUFFER_WIDTH_BITS + BUFFER_HEIGHT_BITS);
        u64::from(last) + 1
    }
}
