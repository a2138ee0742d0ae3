//! Samplers.

use niobe_commands::{AddressMode, MapFilter, MipFilter, SamplerState};
use niobe_compiler::kernel::{Addressing, Field, InlineSampler, SamplerProperty};
use niobe_handles::object;
use niobe_hw::DispatchState;
use opencl_sys::*;

use crate::{Context, Ref, Result};

/// Each addressing mode in the API's terms. Its place here is the number that IGC's code knows it by.
const ADDRESSING: [(Addressing, cl_addressing_mode); 5] = [
    (Addressing::None, CL_ADDRESS_NONE),
    (Addressing::Clamp, CL_ADDRESS_CLAMP),
    (Addressing::ClampToEdge, CL_ADDRESS_CLAMP_TO_EDGE),
    (Addressing::Repeat, CL_ADDRESS_REPEAT),
    (Addressing::MirroredRepeat, CL_ADDRESS_MIRRORED_REPEAT),
];
/// What IGC's code takes for normalised coordinates.
const NORMALIZED: u32 = 8;
/// The way of clamping the level of detail that OpenGL uses.
const LOD_PRECLAMP_OPENGL: u32 = 2;

/// How a sampler reads.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// Whether coordinates run from 0 to 1.
    pub normalized: bool,
    addressing: Addressing,
    linear: bool,
    /// How it chooses among mip levels.
    pub levels: LevelChoice,
}

/// How a sampler chooses among the levels of a mipmapped image.
#[derive(Clone, Copy, Debug)]
pub struct LevelChoice {
    linear: bool,
    /// The lowest and the highest level of detail.
    pub limits: [f32; 2],
}

impl LevelChoice {
    /// The nearest of all levels.
    pub const DEFAULT: Self = Self {
        linear: false,
        limits: [0.0, f32::MAX],
    };

    /// Checks the API's values.
    pub fn new(filter: cl_filter_mode, limits: [f32; 2]) -> Result<Self> {
        ensure!(
            limits.iter().all(|&limit| limit >= 0.0),
            CL_INVALID_VALUE,
            "{limits:?} are not levels of detail"
        );
        Ok(Self {
            linear: is_linear(filter)?,
            limits,
        })
    }

    /// The filter mode.
    pub fn filter_mode(self) -> cl_filter_mode {
        filter_mode(self.linear)
    }
}

fn is_linear(filter: cl_filter_mode) -> Result<bool> {
    ensure!(
        matches!(filter, CL_FILTER_NEAREST | CL_FILTER_LINEAR),
        CL_INVALID_VALUE,
        "{filter:#x} is not a filter mode"
    );
    Ok(filter == CL_FILTER_LINEAR)
}

fn filter_mode(linear: bool) -> cl_filter_mode {
    if linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST }
}

impl Sampling {
    /// Checks the API's values.
    pub fn new(normalized: bool, addressing: cl_addressing_mode, filter: cl_filter_mode) -> Result<Self> {
        let Some(&(addressing, _)) = ADDRESSING.iter().find(|&&(_, code)| code == addressing) else {
            fail!(CL_INVALID_VALUE, "{addressing:#x} is not an addressing mode");
        };
        Ok(Self {
            normalized,
            addressing,
            linear: is_linear(filter)?,
            levels: LevelChoice::DEFAULT,
        })
    }

    /// The addressing mode.
    pub fn addressing_mode(self) -> cl_addressing_mode {
        ADDRESSING[self.addressing_number()].1
    }

    /// The filter mode.
    pub fn filter_mode(self) -> cl_filter_mode {
        filter_mode(self.linear)
    }

    fn addressing_number(self) -> usize {
        ADDRESSING
            .iter()
            .position(|&(mode, _)| mode == self.addressing)
            .expect("every mode is listed")
    }

    fn state(self) -> SamplerState {
        let filter = if self.linear {
            MapFilter::Linear
        } else {
            MapFilter::Nearest
        };
        let mode = match self.addressing {
            Addressing::None | Addressing::Clamp => AddressMode::ClampBorder,
            Addressing::ClampToEdge => AddressMode::Clamp,
            Addressing::Repeat => AddressMode::Wrap,
            Addressing::MirroredRepeat => AddressMode::Mirror,
        };
        // Rounding coordinates to the sampler's precision would move them across the edges of texels, which only a
        // linear filter does not mind.
        let rounds = self.linear;
        let [lowest, highest] = self
            .levels
            .limits
            .map(|limit| (limit.min(SamplerState::HIGHEST_LOD) * SamplerState::LOD_STEPS) as u32);
        SamplerState::new()
            .with_non_normalized(!self.normalized)
            .with_min_filter(filter)
            .with_mag_filter(filter)
            .with_mip_filter(if self.levels.linear {
                MipFilter::Linear
            } else {
                MipFilter::Nearest
            })
            .with_min_lod(lowest)
            .with_max_lod(highest)
            .with_lod_preclamp_mode(LOD_PRECLAMP_OPENGL)
            .with_address_x(mode)
            .with_address_y(mode)
            .with_address_z(mode)
            .with_round_u_min(rounds)
            .with_round_u_mag(rounds)
            .with_round_v_min(rounds)
            .with_round_v_mag(rounds)
            .with_round_r_min(rounds)
            .with_round_r_mag(rounds)
    }

    /// Gives a walker the sampler as an argument.
    pub(crate) fn bind(
        self,
        index: Option<u8>,
        properties: &[(SamplerProperty, Field)],
        state: &mut DispatchState<'_>,
    ) {
        if let Some(index) = index {
            state.set_sampler(index, self.state());
        }
        for &(property, field) in properties {
            let value = match property {
                SamplerProperty::Addressing => self.addressing_number() as u32,
                SamplerProperty::Normalized => NORMALIZED * u32::from(self.normalized),
                SamplerProperty::SnapWorkaround if self.addressing == Addressing::Clamp && !self.linear => u32::MAX,
                SamplerProperty::SnapWorkaround => 0,
            };
            field.write(state.payload, &value.to_le_bytes());
        }
    }

    /// Gives a walker a sampler that its source declares.
    pub(crate) fn bind_inline(sampler: &InlineSampler, state: &mut DispatchState<'_>) {
        let sampling = Self {
            normalized: sampler.normalized,
            addressing: sampler.addressing,
            linear: sampler.linear,
            levels: LevelChoice::DEFAULT,
        };
        state.set_sampler(sampler.index, sampling.state());
    }
}

/// A sampler.
pub struct Sampler {
    /// How it reads.
    pub sampling: Sampling,
    /// Its properties as they were given.
    pub properties: Vec<cl_sampler_properties>,
    /// Its context.
    pub context: Ref<Context>,
}

object!(Sampler, b"SAMP");
