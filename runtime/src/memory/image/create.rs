//! Making images: with memory of their own, or over that of a buffer or another image.

use std::sync::Arc;

use niobe_commands::mipmap::MipChain;
use niobe_commands::tiling::{Rows, TILE_SIZE, Tiling};
use niobe_hw::Memory;
use opencl_sys::*;

use super::{Format, Image, Kind, Layout, Pitches, Pixels, Region, Shape, limits, state};
use crate::memory::{HostMemory, MemFlags, Operand, Part, contents};
use crate::{Context, Mem, Ref, Result, Span};

/// The most that a surface state's pitch field holds.
pub(super) const LARGEST_PITCH: usize = 1 << 18;

/// An image as the application sees it. Its parts agree with each other.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// The format.
    pub format: Format,
    /// The kind and size.
    pub shape: Shape,
    /// The pitches of the host memory or the buffer that it was made from, or else the tightest.
    pub pitches: Pitches,
    /// The number of mip levels that it was made with, which may be 0.
    pub levels: u32,
}

impl Description {
    /// Checks the parts against each other. A pitch of 0 stands for the tightest.
    pub fn new(format: Format, shape: Shape, pitches: Pitches) -> Result<Self> {
        let ([width, height, depth], block) = (shape.size, format.block());
        let is_whole_blocks = width.is_multiple_of(block[0]) && height.is_multiple_of(block[1]);
        ensure!(
            is_whole_blocks,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "this format needs a width and height in multiples of {block:?}"
        );
        let highest = limits::PLANAR_HEIGHT;
        ensure!(
            !format.is_planar() || height <= highest,
            CL_INVALID_IMAGE_SIZE,
            "a planar image has at most {highest} rows"
        );
        let pitches = pitches.resolve(shape.kind, [width * format.size(), height, depth]);
        let pitches = pitches.map_err(|error| error.with_code(CL_INVALID_IMAGE_DESCRIPTOR))?;
        let is_whole = pitches.row.is_multiple_of(format.size()) && pitches.slice.is_multiple_of(pitches.row);
        ensure!(
            is_whole,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "{pitches:?} are not whole pixels and whole rows"
        );
        Ok(Self {
            format,
            shape,
            pitches,
            levels: 0,
        })
    }

    /// How much of the application's memory an image is made from.
    pub fn host_size(&self) -> usize {
        self.extent(self.host_layout())
    }

    /// `region`, with the first axis in bytes.
    pub(super) fn in_bytes(&self, region: Region) -> Region {
        let scale = |[x, y, z]: [usize; 3]| [x.saturating_mul(self.format.size()), y, z];
        Region {
            origin: scale(region.origin),
            size: scale(region.size),
            ..region
        }
    }

    pub(crate) fn host_layout(&self) -> Layout {
        let layout = self.pitches.layout(self.shape.kind);
        let slice_pitch = if self.format.is_planar() {
            layout.rows.size(self.shape.size[1])
        } else {
            layout.slice_pitch
        };
        Layout { slice_pitch, ..layout }
    }

    /// The boxes of bytes that make up the image: one, or one for each plane.
    fn planes(&self) -> impl Iterator<Item = Region> {
        let first = self.in_bytes(Region::whole(self.shape.size));
        let chroma = Region {
            origin: [0, 0, 1],
            size: [first.size[0], first.size[1] / 2, 1],
            level: 0,
        };
        [first].into_iter().chain(self.format.is_planar().then_some(chroma))
    }

    /// The memory that the image takes in `layout`.
    fn extent(&self, layout: Layout) -> usize {
        self.planes()
            .map(|plane| layout.offset(plane.origin) + layout.extent(plane.size))
            .max()
            .unwrap_or(0)
    }

    fn check_flags(&self, flags: MemFlags) -> Result<()> {
        let (format, kind) = (self.format, self.shape.kind);
        let (order, data_type, bits) = (format.order, format.data_type, flags.bits());
        ensure!(
            format.suits(kind, flags),
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "an {kind:?} with the flags {bits:#x} cannot have the channel order {order:#x} and type {data_type:#x}"
        );
        let has_no_host_access = bits & CL_MEM_HOST_NO_ACCESS != 0;
        ensure!(
            has_no_host_access || !format.is_planar(),
            CL_INVALID_VALUE,
            "a planar image needs CL_MEM_HOST_NO_ACCESS"
        );
        Ok(())
    }
}

impl Image {
    /// An image in `memory`, whose `rows` someone else has laid out. Fails unless the GPU can use them.
    pub(crate) fn in_rows(description: Description, flags: MemFlags, memory: &Memory, rows: Rows) -> Result<Self> {
        description.check_flags(flags)?;
        let (Description { format, shape, .. }, Rows { tiling, pitch }) = (description, rows);
        let is_flat = shape.kind == Kind::Image2d && !format.is_planar() || shape.kind == Kind::Image1dBuffer;
        ensure!(
            is_flat && !description.is_mipmapped(),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "only a 1D buffer image or a 2D image of one plane and one level can use other memory"
        );
        let alignment = if tiling == Tiling::Linear {
            format.size().max(limits::ALIGNMENT)
        } else {
            TILE_SIZE
        };
        let is_aligned = memory.address().is_multiple_of(alignment as u64);
        ensure!(
            is_aligned,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the image's memory is not aligned to {alignment} bytes"
        );
        let pitch_fits = (shape.size[0] * format.size()..=LARGEST_PITCH).contains(&pitch)
            && pitch.is_multiple_of(tiling.tile_width().max(format.size()));
        ensure!(
            pitch_fits || shape.kind == Kind::Image1dBuffer,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the GPU cannot use a row pitch of {pitch} with {tiling:?} tiling"
        );
        let layout = Layout { rows, slice_pitch: 0 };
        let (needed, size) = (description.extent(layout), memory.size());
        ensure!(
            needed <= size,
            CL_INVALID_IMAGE_SIZE,
            "the image takes {needed} bytes, and its memory has {size}"
        );
        Ok(Self::new(description, layout, None, memory))
    }

    fn new(description: Description, layout: Layout, chain: Option<MipChain>, memory: &Memory) -> Self {
        let surface = state::surface(&description, layout, memory.address());
        Self {
            description,
            layout,
            chain,
            surface,
        }
    }
}

impl Mem {
    /// An image with memory of its own. `host` is there if `flags` use or copy the application's memory.
    pub fn new_image(
        context: Ref<Context>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        description: Description,
        host: Option<Span<'static>>,
    ) -> Result<Ref<Self>> {
        description.check_flags(flags)?;
        ensure!(
            description.shape.kind != Kind::Image1dBuffer,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "a 1D buffer image needs a buffer"
        );
        let has_data = host.is_some() && description.is_mipmapped();
        ensure!(
            !has_data,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "a mipmapped image cannot be made from a host pointer"
        );
        let chain = description.chain(&context)?;
        let room = Description {
            shape: chain.map_or(description.shape, |chain| description.room(chain)),
            ..description
        };
        let layout = Layout::choose(room.format, room.shape, context.tiling());
        let pixels = description.shape.size.iter().product::<usize>();
        let limit = context.max_allocation();
        let size = (pixels * description.format.size()) as u64;
        ensure!(
            size <= limit,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "an image has at most {limit} bytes, not {size}"
        );
        let memory = context.allocate(flags.placement(), room.extent(layout))?;
        if let Some(host) = host {
            let host = contents::readable(&context, host)?;
            contents::write_with(&context, &memory, |plain| {
                let own = Operand::Gpu(Part::whole(plain.clone()));
                for plane in description.planes() {
                    let source = Pixels::new(host.clone(), description.host_layout(), plane);
                    Pixels::new(own.clone(), layout, plane).copy_from(&source);
                }
            })?;
        }
        let host = host
            .filter(|_| flags.uses_host_memory())
            .map(|span| HostMemory { span, is_copied: true });
        let image = Image::new(description, layout, chain, &memory);
        Ok(Ref::new(
            Self::new(context, flags, properties, memory, host).with_image(image),
        ))
    }

    /// An image over the memory of `parent`: a buffer, or an image of the same shape.
    pub fn image_over(
        parent: &Ref<Self>,
        flags: cl_mem_flags,
        properties: &[cl_mem_properties],
        mut description: Description,
    ) -> Result<Ref<Self>> {
        let (flags, memory) = (parent.flags().for_part(flags)?, parent.memory());
        let (Description { format, shape, .. }, alignment) = (description, limits::ALIGNMENT);
        let rows = if let Some(original) = parent.image() {
            let is_alike = shape == original.description.shape && format.can_view(original.description.format);
            ensure!(
                is_alike,
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "an image and its parent may differ only in sRGB or depth"
            );
            description.levels = description.levels.max(original.description.levels);
            description.pitches = original.description.pitches;
            original.layout.rows
        } else {
            let pitch = description.pitches.row;
            let has_gaps = shape.kind != Kind::Image1dBuffer && pitch != shape.size[0] * format.size();
            ensure!(
                !has_gaps || pitch.is_multiple_of(alignment),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the row pitch is not a multiple of {alignment}"
            );
            description.host_layout().rows
        };
        let image = Image::in_rows(description, flags, memory, rows)?;
        let memory = memory.slice(0, memory.size());
        Ok(Self::view(parent, flags, properties, memory, parent.host(), image))
    }

    /// An image of plane 0 (luma) or 1 (chroma) of the planar image `parent`.
    pub fn plane_of(
        parent: &Ref<Self>,
        flags: cl_mem_flags,
        properties: &[cl_mem_properties],
        format: Format,
        index: usize,
    ) -> Result<Ref<Self>> {
        let whole = parent.image().filter(|image| image.description.format.is_planar());
        let whole = whole.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the parent is not a planar image"))?;
        let plane = whole.description.planes().nth(index);
        let plane = plane.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "a planar image has no plane {index}"))?;
        let is_plane =
            format.order == [CL_R, CL_RG][index] && matches!(format.data_type, CL_UNORM_INT8 | CL_UNSIGNED_INT8);
        ensure!(
            is_plane,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "luma is CL_R and chroma is CL_RG, of unsigned bytes"
        );

        let shape = Shape {
            kind: Kind::Image2d,
            size: [plane.size[0] / format.size(), plane.size[1], 1],
        };
        let description = Description {
            format,
            shape,
            ..whole.description
        };
        let flags = parent.flags().for_part(flags)?;
        let (layout, host_layout) = (whole.layout, whole.description.host_layout());
        let memory = parent
            .memory()
            .slice(layout.offset(plane.origin), layout.extent(plane.size));
        let within = |span: Span<'static>| span.slice(host_layout.offset(plane.origin), host_layout.extent(plane.size));
        let host = parent.host().map(|host| HostMemory {
            span: within(host.span),
            ..host
        });
        let image = Image::in_rows(description, flags, &memory, layout.rows)?;
        Ok(Self::view(parent, flags, properties, memory, host, image))
    }

    fn view(
        parent: &Ref<Self>,
        flags: MemFlags,
        properties: &[cl_mem_properties],
        memory: Arc<Memory>,
        host: Option<HostMemory>,
        image: Image,
    ) -> Ref<Self> {
        let mem = Self::new(parent.context().clone(), flags, properties, memory, host);
        Ref::new(mem.with_parent(parent, 0).with_image(image))
    }
}
