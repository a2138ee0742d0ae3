//! RENDER_SURFACE_STATE, checked and brought into one form for all surface types.
//!
//! Every surface is a box of texels. The layers of an array lie along the axis after the surface's own, so a 1D array
//! is addressed like a 2D surface and a 2D array like a 3D one.

use niobe_commands::format::{Components, SurfaceFormat, Texel};
use niobe_commands::mipmap::{self, MipChain};
use niobe_commands::tiling::{Rows, TILE_SIZE, Tile64, Tiling};
use niobe_commands::{ChannelSelect, Generation, RenderSurfaceState, SurfaceType, TileMode};

use crate::window::Window;
use crate::{Environment, Error, tail};

/// The unit of the state's slice pitch and of its X and Y offsets.
const STEP: u32 = 4;

/// What a message does with a surface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Read,
    Write,
    ReadBlock,
    WriteBlock,
}

impl Usage {
    /// Whether this is a media block message, which sees bytes and not texels.
    pub fn is_block(self) -> bool {
        matches!(self, Self::ReadBlock | Self::WriteBlock)
    }
}

/// Where one of the channels that a read returns comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// A component of the texel.
    Component(usize),
    /// Zero or one, as a float or an integer.
    Constant(u32),
}

/// Where a surface's texels are.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The texels along each axis; 1 on those that the surface lacks.
    pub size: [u32; 3],
    /// The axes that are filtered.
    pub axes: usize,
    /// Whether the next axis holds layers.
    pub is_array: bool,
    /// Whether this is a buffer, which can only be read by index.
    pub is_buffer: bool,
    pub rows: Rows,
    /// The surface's tiles, if they are of 64 KiB. The tiling of `rows` then counts for nothing.
    pub large_tile: Option<Tile64>,
    /// The bytes of a row that belong to the surface.
    pub row_size: usize,
    /// The rows from one position on the third axis to the next.
    pub slice_rows: u32,
    /// The byte and the row at which the surface starts in its first tile.
    pub origin: [u32; 2],
    /// The slice at which it starts there, if that tile is a solid one.
    first_slice: u32,
    /// The first row of a planar format's chroma; otherwise 0.
    pub chroma_row: u32,
}

/// The mip levels that a state gives access to.
#[derive(Clone, Copy)]
struct Levels {
    chain: MipChain,
    /// The geometry of the chain's level 0.
    base: Geometry,
    /// The level that a message calls 0.
    first: u32,
    count: u32,
    /// The first level in the mip tail, which only tiles of 64 KiB have.
    tail_start: usize,
}

/// A surface and its memory. Its geometry is that of its first mip level.
#[derive(Clone, Copy)]
pub struct Surface<'e> {
    pub geometry: Geometry,
    pub texel: Texel,
    /// The components that a read decodes.
    pub components: usize,
    /// What a read returns for red, green, blue and alpha.
    pub sources: [Source; 4],
    /// For each component, the channel that a write or a border colour gives it.
    pub channel_of: [usize; 4],
    pub memory: Window<'e>,
    /// Nothing if it has only one.
    levels: Option<Levels>,
}

impl<'e> Surface<'e> {
    /// Maps the message's surface.
    pub fn open<E: Environment>(environment: &'e E, usage: Usage) -> Result<Self, E::Error> {
        let state = RenderSurfaceState(environment.surface_state()?);
        let format = format(&state, environment.generation(), usage)?;
        let texel = format.texel();
        let geometry = Geometry::decode(&state, environment.generation(), texel, usage)?;
        let levels = Levels::decode(&state, environment.generation(), texel, geometry)?;
        let extent = levels.map_or(Ok(geometry.extent()), |levels| levels.checked_extent(texel))?;
        let geometry = levels.map_or(geometry, |levels| levels.geometry(0, texel));
        let sources = sources(&state, texel)?;
        let channel_of = std::array::from_fn(|component| texel.components.channel_of(component).unwrap_or(0));
        let components = texel
            .components
            .sources()
            .iter()
            .flatten()
            .max()
            .map_or(0, |last| last + 1);
        let write = matches!(usage, Usage::Write | Usage::WriteBlock);
        let memory = Window::map(environment, state.base_address(), extent, write)?;
        Ok(Self {
            geometry,
            texel,
            components,
            sources,
            channel_of,
            memory,
            levels,
        })
    }

    /// How many mip levels a message can name.
    #[inline(always)]
    pub fn level_count(&self) -> u32 {
        self.levels.as_ref().map_or(1, |levels| levels.count)
    }

    /// One of its mip levels, as a surface of its own.
    pub fn level(&self, level: u32) -> Option<Self> {
        let geometry = || {
            self.levels
                .map_or(self.geometry, |levels| levels.geometry(level, self.texel))
        };
        (level < self.level_count()).then(|| Self {
            geometry: geometry(),
            levels: None,
            ..*self
        })
    }
}

impl Levels {
    fn decode(
        state: &RenderSurfaceState,
        generation: Generation,
        texel: Texel,
        base: Geometry,
    ) -> Result<Option<Self>, Error> {
        // Intel's driver counts the whole chain even where it starts from a later level. Silicon would take the
        // levels beyond the chain's end from whatever lies there; here they do not exist.
        let (first, count) = (state.min_lod(), state.mip_count().saturating_sub(state.min_lod()) + 1);
        if first == 0 && count == 1 {
            return Ok(None);
        }
        Error::require(
            !base.is_buffer && base.chroma_row == 0,
            "a buffer or a planar surface has mip levels",
        )?;
        let chain = MipChain::of(state, generation, texel.size());
        let chain = chain.ok_or(Error::Invalid("a mipmapped surface has a reserved alignment".into()))?;
        let Some(shape) = base.large_tile.map(Tile64::shape) else {
            return Ok(Some(Self {
                chain,
                base,
                first,
                count,
                tail_start: usize::MAX,
            }));
        };
        let tail_start = state.mip_tail_start_lod() as usize;
        let last_slot = ((first + count - 1) as usize).saturating_sub(tail_start);
        Error::refuse(
            tail::place(shape, last_slot).is_none(),
            "a mip tail with more levels than a tile has sizes",
        )?;
        let chain = chain.in_large_tiles([shape[0] / texel.size(), shape[1]]);
        Ok(Some(Self {
            chain,
            base,
            first,
            count,
            tail_start,
        }))
    }

    fn geometry(&self, level: u32, texel: Texel) -> Geometry {
        let (mut geometry, level) = (self.base, (self.first + level) as usize);
        for side in &mut geometry.size[..self.base.axes] {
            *side = mipmap::side(*side as usize, level) as u32;
        }
        let [column, row] = self.chain.origin(level.min(self.tail_start));
        let in_tail = geometry.large_tile.zip(level.checked_sub(self.tail_start));
        let [x, y, z] = in_tail
            .and_then(|(tile, slot)| tail::place(tile.shape(), slot))
            .unwrap_or_default();
        geometry.origin[0] += (column * texel.size() + x) as u32;
        geometry.origin[1] += (row + y) as u32;
        geometry.first_slice = z as u32;
        geometry.row_size = mipmap::side(self.base.row_size / texel.size(), level) * texel.size();
        geometry
    }

    /// The bytes that the levels reach, if the pitches leave room for them.
    fn checked_extent(&self, texel: Texel) -> Result<usize, Error> {
        let Geometry {
            rows,
            axes,
            size: [_, height, depth],
            slice_rows,
            ..
        } = self.base;
        let [columns, all_rows] = self
            .chain
            .extent(((self.first + self.count - 1) as usize).min(self.tail_start) + 1);
        let has_pitch = axes > 1 || height > 1;
        Error::require(
            !has_pitch || columns * texel.size() <= rows.pitch,
            "a surface's mip levels are wider than its pitch",
        )?;
        Error::require(
            depth == 1 || all_rows <= slice_rows as usize,
            "the mip levels of a surface's slices overlap",
        )?;
        Ok((0..self.count)
            .map(|level| self.geometry(level, texel).extent())
            .fold(0, usize::max))
    }
}

/// The state's format, if the model knows it and no feature that it lacks is switched on.
fn format(state: &RenderSurfaceState, generation: Generation, usage: Usage) -> Result<SurfaceFormat, Error> {
    let format = SurfaceFormat::from_code(state.format())
        .ok_or_else(|| Error::NotModelled(format!("a typed access to surface format {:#x}", state.format())))?;
    if usage == Usage::Write && !format.is_writable() {
        return Err(Error::Invalid(format!(
            "a surface of format {format:?} cannot be written"
        )));
    }
    // Xe-HPG's compression is transparent to whatever reaches an image through its surface state.
    let has_auxiliary = state.auxiliary_mode() != 0 && format.texel().components != Components::Planar420;
    Error::refuse(
        (has_auxiliary || state.memory_compression()) && generation != Generation::XeHpg,
        "a compressed surface",
    )?;
    Error::refuse(
        state.base_mip_level() + state.resource_min_lod() != 0,
        "a base or a limit for the level of detail",
    )?;
    Error::refuse(state.multisamples() != 0, "a multisampled surface")?;
    Error::refuse(state.minimum_array_element() != 0, "a view of part of an array")?;
    Ok(format)
}

/// Combines the format's channels with the state's selection from them.
fn sources(state: &RenderSurfaceState, texel: Texel) -> Result<[Source; 4], Error> {
    let zero = Source::Constant(0);
    let one = Source::Constant(if texel.numeric.is_integer() { 1 } else { 1f32.to_bits() });
    let [red, green, blue, alpha] = texel.components.sources().map(|source| source.map(Source::Component));
    let select = |select| match select {
        Some(ChannelSelect::Zero) => Ok(zero),
        Some(ChannelSelect::One) => Ok(one),
        Some(ChannelSelect::Red) => Ok(red.unwrap_or(zero)),
        Some(ChannelSelect::Green) => Ok(green.unwrap_or(zero)),
        Some(ChannelSelect::Blue) => Ok(blue.unwrap_or(zero)),
        Some(ChannelSelect::Alpha) => Ok(alpha.unwrap_or(one)),
        None => Err(Error::Invalid("a surface state has a reserved channel select".into())),
    };
    Ok([
        select(state.select_red())?,
        select(state.select_green())?,
        select(state.select_blue())?,
        select(state.select_alpha())?,
    ])
}

fn tiling(state: &RenderSurfaceState, generation: Generation, texel: Texel) -> Result<(Tiling, Option<Tile64>), Error> {
    let is_xe = generation == Generation::XeHpg;
    Error::refuse(!is_xe && state.tiled_resource_mode() != 0, "Yf or Ys tiling")?;
    if is_xe && state.tile_mode() == Some(TileMode::WMajor) {
        return Ok((
            Tiling::Four,
            Some(Tile64::new(
                texel.size(),
                state.surface_type() == Some(SurfaceType::Image3D),
            )),
        ));
    }
    let tiling = state.tile_mode().and_then(|mode| Tiling::from_mode(mode, generation));
    Ok((tiling.ok_or(Error::NotModelled("W tiling".into()))?, None))
}

impl Geometry {
    /// Where byte `x` of row `y` of slice `z` lies, counted from the surface's origin.
    pub fn offset(&self, x: usize, y: usize, z: usize) -> usize {
        let ([left, top], slice_rows) = (self.origin.map(|start| start as usize), self.slice_rows as usize);
        match self.large_tile {
            Some(tile) => tile.offset(
                [left + x, top + y, self.first_slice as usize + z],
                self.rows.pitch,
                slice_rows,
            ),
            None => self.rows.offset(left + x, top + y + z * slice_rows),
        }
    }

    fn decode(state: &RenderSurfaceState, generation: Generation, texel: Texel, usage: Usage) -> Result<Self, Error> {
        let (tiling, large_tile) = tiling(state, generation, texel)?;
        let [width, height, depth, pitch] = [
            state.width_minus_one(),
            state.height_minus_one(),
            state.depth_minus_one(),
            state.pitch_minus_one(),
        ]
        .map(|field| field + 1);
        let (texel_size, slice_pitch) = (texel.size() as u32, state.qpitch() * STEP);
        let layers = if state.array() { depth } else { 1 };
        let kind = state.surface_type();
        let (axes, size, pitch) = match kind {
            Some(SurfaceType::Buffer) => {
                Error::refuse(pitch != texel_size, "a typed buffer with gaps between its elements")?;
                Error::require(
                    state.buffer_length() <= RenderSurfaceState::MAX_TEXELS,
                    "a typed buffer is too long",
                )?;
                (1, [state.buffer_length() as u32, 1, 1], 0)
            }
            // A 1D surface ignores its pitch, and gives the distance between layers in texels.
            Some(SurfaceType::Image1D) => (1, [width, layers, 1], slice_pitch * texel_size),
            Some(SurfaceType::Image2D) => (2, [width, height, layers], pitch),
            Some(SurfaceType::Image3D) => (3, [width, height, depth], pitch),
            other => {
                return Err(Error::NotModelled(format!(
                    "a typed access to a surface of type {other:?}"
                )));
            }
        };
        let row_size = if usage.is_block() {
            (width * 4).min(pitch)
        } else {
            size[0] * texel_size
        };
        let geometry = Self {
            size,
            axes,
            is_array: state.array() && axes < 3,
            is_buffer: kind == Some(SurfaceType::Buffer),
            rows: Rows {
                tiling,
                pitch: pitch as usize,
            },
            large_tile,
            row_size: row_size as usize,
            slice_rows: slice_pitch,
            origin: [state.x_offset() * STEP * texel_size, state.y_offset() * STEP],
            first_slice: 0,
            chroma_row: if texel.components == Components::Planar420 {
                state.chroma_row()
            } else {
                0
            },
        };
        geometry.check(state.base_address(), texel, usage)?;
        Ok(geometry)
    }

    /// Checks the rules that silicon sets for the layout.
    fn check(&self, address: u64, texel: Texel, usage: Usage) -> Result<(), Error> {
        let (Rows { tiling, pitch }, [_, height, depth]) = (self.rows, self.size);
        if tiling == Tiling::Linear {
            Error::require(self.origin == [0, 0], "a linear surface has an X or Y offset")?;
        } else {
            Error::refuse(self.axes == 1, "a tiled 1D surface")?;
            let (size, width) = self
                .large_tile
                .map_or((TILE_SIZE, tiling.tile_width()), |tile| (Tile64::SIZE, tile.shape()[0]));
            Error::require(
                address.is_multiple_of(size as u64),
                "a tiled surface does not start on a tile",
            )?;
            Error::require(
                pitch.is_multiple_of(width),
                "a surface's pitch is not a whole number of tiles",
            )?;
        }
        Error::require(
            height == 1 && self.axes == 1 || self.row_size <= pitch,
            "a surface's rows overlap",
        )?;
        Error::require(depth == 1 || height <= self.slice_rows, "a surface's slices overlap")?;
        let is_plain_2d = self.axes == 2 && depth == 1;
        Error::require(
            !usage.is_block() || is_plain_2d,
            "a media block message needs a 2D surface",
        )?;
        Error::require(
            self.row_size >= texel.size().min(4),
            "a surface's rows are shorter than a texel",
        )?;
        let is_yuv = matches!(texel.components, Components::Planar420 | Components::Packed422 { .. });
        Error::require(
            usage.is_block() || !is_yuv || self.size[0].is_multiple_of(2),
            "a YUV surface has an odd width",
        )
    }

    /// The bytes from the base address to the end of the last row, or of the last row of tiles.
    fn extent(&self) -> usize {
        let [_, height, depth] = self.size;
        let [_, tile_height, tile_depth] = self
            .large_tile
            .map_or([0, self.rows.tiling.tile_height(), 1], Tile64::shape);
        let luma_rows = (depth - 1) / tile_depth as u32 * self.slice_rows + height;
        let chroma_rows = if self.chroma_row == 0 {
            0
        } else {
            self.chroma_row + height.div_ceil(2)
        };
        let rows = (self.origin[1] + luma_rows.max(chroma_rows)) as usize;
        match self.rows.tiling {
            Tiling::Linear => (rows - 1) * self.rows.pitch + self.origin[0] as usize + self.row_size,
            _ => rows.next_multiple_of(tile_height) * self.rows.pitch * tile_depth,
        }
    }

    /// What `resinfo` returns: the size along each axis that the surface has, and the number of mip `levels`.
    pub fn dimensions(&self, levels: u32) -> [u32; 4] {
        let along = |axis: usize| {
            if axis < self.axes + usize::from(self.is_array) {
                self.size[axis]
            } else {
                0
            }
        };
        [along(0), along(1), along(2), if self.is_buffer { 0 } else { levels }]
    }
}
