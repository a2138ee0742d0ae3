//! SAMPLER_STATE, checked against the surface that it is used with.

use niobe_commands::{AddressMode, Layout, MapFilter, MipFilter, SamplerState};

use crate::surface::Surface;
use crate::{Environment, Error};

/// What happens to a coordinate outside the surface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addressing {
    /// The surface repeats.
    Wrap,
    /// The surface repeats, every other copy reversed.
    Mirror,
    /// The nearest texel stands in.
    Edge,
    /// The border colour stands in.
    Border,
}

/// Which mip levels a level of detail chooses.
#[derive(Clone, Copy)]
pub enum LevelFilter {
    First,
    Nearest,
    /// The two around it, blended.
    Linear,
}

/// A sampler that the model can apply to one surface.
pub struct Sampler {
    /// Whether neighbouring texels are blended.
    pub linear: bool,
    /// Whether coordinates run from 0 to 1 across the surface.
    pub normalized: bool,
    pub level_filter: LevelFilter,
    /// The lowest and the highest level of detail.
    pub detail: [f32; 2],
    /// The mode of each axis.
    pub addressing: [Addressing; 3],
    /// The border colour as components of the surface's format, which decides what missing channels read as.
    pub border: [u32; 4],
}

impl Sampler {
    /// Reads entry `index` of the sampler states at `table`.
    pub fn open<E: Environment>(environment: &E, table: u32, index: u32, surface: &Surface) -> Result<Self, E::Error> {
        let offset = table.wrapping_add(index * SamplerState::BYTES as u32);
        let state = SamplerState(environment.dynamic_state(offset)?);
        let mut sampler = Self::decode(&state, surface)?;
        if sampler.addressing.contains(&Addressing::Border) {
            let color = environment.dynamic_state(state.border_color())?;
            sampler.border = surface.channel_of.map(|channel| color[channel]);
        }
        Ok(sampler)
    }

    fn decode(state: &SamplerState, surface: &Surface) -> Result<Self, Error> {
        Error::require(!state.disable(), "a kernel uses a disabled sampler")?;
        Error::require(!surface.geometry.is_buffer, "a buffer surface cannot be sampled")?;
        Error::refuse(state.border_color_8_bit(), "an 8-bit border colour")?;
        let linear = match (state.min_filter(), state.mag_filter()) {
            (Some(MapFilter::Nearest), Some(MapFilter::Nearest)) => false,
            (Some(MapFilter::Linear), Some(MapFilter::Linear)) => true,
            filters => return Err(Error::NotModelled(format!("the pair of filters {filters:?}"))),
        };
        Error::require(
            !(linear && surface.texel.numeric.is_integer()),
            "an integer image cannot be filtered linearly",
        )?;

        let normalized = !state.non_normalized();
        let addressing = |mode| match mode {
            Some(AddressMode::Clamp) => Ok(Addressing::Edge),
            Some(AddressMode::ClampBorder) => Ok(Addressing::Border),
            Some(AddressMode::Wrap | AddressMode::Mirror) if !normalized => Err(Error::Invalid(
                "a sampler that repeats needs normalised coordinates".into(),
            )),
            Some(AddressMode::Wrap) => Ok(Addressing::Wrap),
            Some(AddressMode::Mirror) => Ok(Addressing::Mirror),
            other => Err(Error::NotModelled(format!("the addressing mode {other:?}"))),
        };
        let addressing = [
            addressing(state.address_x())?,
            addressing(state.address_y())?,
            addressing(state.address_z())?,
        ];
        let level_filter = match state.mip_filter() {
            Some(MipFilter::None) => LevelFilter::First,
            Some(MipFilter::Nearest) => LevelFilter::Nearest,
            Some(MipFilter::Linear) => LevelFilter::Linear,
            None => return Err(Error::Invalid("a sampler state has a reserved mip filter".into())),
        };
        Error::refuse(state.lod_bias() != 0, "a bias on the level of detail")?;
        let detail = [state.min_lod(), state.max_lod()].map(|steps| steps as f32 / SamplerState::LOD_STEPS);
        Ok(Self {
            linear,
            normalized,
            level_filter,
            detail,
            addressing,
            border: [0; 4],
        })
    }
}
