//! Mipmapped images. All levels share one [`Layout`](super::Layout), in which each is a box at an origin of its own.

use niobe_commands::mipmap::{self, MipChain};
use opencl_sys::*;

use super::{Description, Kind, Region, Shape, limits, state};
use crate::{Context, Result};

impl Description {
    /// The same with `levels` mip levels. Both 0 and 1 mean that it has no mipmaps.
    pub fn with_levels(self, levels: u32) -> Result<Self> {
        let (description, most) = (Self { levels, ..self }, limits::LEVELS);
        ensure!(
            levels <= most,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an image has at most {most} mip levels, not {levels}"
        );
        // The extension rules out depth images too, but Khronos' tests make them.
        let is_suitable = self.shape.kind != Kind::Image1dBuffer && self.format.block() == [1, 1];
        ensure!(
            is_suitable || !description.is_mipmapped(),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "1D buffer images and YUV images cannot have mipmaps"
        );
        Ok(description)
    }

    /// Whether it has more than one level.
    pub fn is_mipmapped(&self) -> bool {
        self.levels > 1
    }

    /// The shape of one of its levels.
    pub(super) fn level(&self, level: usize) -> Result<Shape> {
        let (mut shape, count) = (self.shape, self.levels.max(1) as usize);
        ensure!(
            level < count,
            CL_INVALID_MIP_LEVEL,
            "the image has {count} mip levels, and none with index {level}"
        );
        shape.size[..shape.kind.axes()]
            .iter_mut()
            .for_each(|side| *side = mipmap::side(*side, level));
        Ok(shape)
    }

    /// Where the devices of `context` expect its levels, if it is mipmapped.
    pub(super) fn chain(&self, context: &Context) -> Result<Option<MipChain>> {
        if !self.is_mipmapped() {
            return Ok(None);
        }
        let outline = state::outline(self.shape);
        let mut chains = context
            .devices()
            .iter()
            .map(|device| device.adapter().mip_chain(outline, self.format.size()));
        let chain = chains.next().filter(|&first| chains.all(|other| other == first));
        ensure!(
            chain.is_some(),
            CL_INVALID_OPERATION,
            "the context's GPUs lay mip levels out differently"
        );
        Ok(chain)
    }

    /// A shape that has room for all its levels.
    pub(super) fn room(&self, chain: MipChain) -> Shape {
        let (mut shape, axes) = (self.shape, self.shape.kind.axes().min(2));
        shape.size[..axes].copy_from_slice(&chain.extent(self.levels as usize)[..axes]);
        shape
    }
}

impl Region {
    /// The same pixels, counted from the corner that all levels of `chain` share.
    pub(super) fn within(self, chain: MipChain) -> Self {
        let ([x, y, z], [left, top]) = (self.origin, chain.origin(self.level));
        Self {
            origin: [left + x, top + y, z],
            level: 0,
            ..self
        }
    }
}
