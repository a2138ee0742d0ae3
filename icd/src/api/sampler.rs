//! Samplers.

use niobe_runtime::sampler::{LevelChoice, Sampling};
use niobe_runtime::{Context, Ref, Result, Sampler};
use opencl_sys::*;

use super::pairs;
use crate::abi::{Borrowed, In, Reply};

pub fn create(
    context: Ref<Context>,
    normalized: bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Ref<Sampler>> {
    Ok(Ref::new(Sampler {
        sampling: Sampling::new(normalized, addressing, filter)?,
        properties: Vec::new(),
        context,
    }))
}

pub fn create_with_properties(context: Ref<Context>, properties: In<cl_sampler_properties>) -> Result<Ref<Sampler>> {
    let properties = properties.properties();
    let (mut normalized, mut addressing, mut filter) = (true, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
    let (mut level_filter, mut limits) = (CL_FILTER_NEAREST, LevelChoice::DEFAULT.limits);
    for pair in pairs(properties, CL_INVALID_VALUE) {
        let (name, value) = pair?;
        match (name.try_into(), value.try_into()) {
            (Ok(CL_SAMPLER_NORMALIZED_COORDS), Ok(flag @ (CL_FALSE | CL_TRUE))) => normalized = flag == CL_TRUE,
            (Ok(CL_SAMPLER_ADDRESSING_MODE), Ok(mode)) => addressing = mode,
            (Ok(CL_SAMPLER_FILTER_MODE), Ok(mode)) => filter = mode,
            (Ok(CL_SAMPLER_MIP_FILTER_MODE), Ok(mode)) => level_filter = mode,
            // Applications store the float over the start of the value, and may leave the rest unset.
            (Ok(CL_SAMPLER_LOD_MIN), _) => limits[0] = f32::from_bits(value as u32),
            (Ok(CL_SAMPLER_LOD_MAX), _) => limits[1] = f32::from_bits(value as u32),
            _ => fail!(
                CL_INVALID_VALUE,
                "a sampler has no property {name:#x} with the value {value:#x}"
            ),
        }
    }
    let mut sampling = Sampling::new(normalized, addressing, filter)?;
    sampling.levels = LevelChoice::new(level_filter, limits)?;
    Ok(Ref::new(Sampler {
        sampling,
        properties: properties.to_vec(),
        context,
    }))
}

pub fn get_info(sampler: Borrowed<Sampler>, name: cl_sampler_info, reply: Reply) -> Result<()> {
    match name {
        CL_SAMPLER_REFERENCE_COUNT => reply.uint(sampler.application_count()),
        CL_SAMPLER_CONTEXT => reply.object(&sampler.context),
        CL_SAMPLER_NORMALIZED_COORDS => reply.flag(sampler.sampling.normalized),
        CL_SAMPLER_ADDRESSING_MODE => reply.uint(sampler.sampling.addressing_mode()),
        CL_SAMPLER_FILTER_MODE => reply.uint(sampler.sampling.filter_mode()),
        CL_SAMPLER_MIP_FILTER_MODE => reply.uint(sampler.sampling.levels.filter_mode()),
        CL_SAMPLER_LOD_MIN => reply.uint(sampler.sampling.levels.limits[0].to_bits()),
        CL_SAMPLER_LOD_MAX => reply.uint(sampler.sampling.levels.limits[1].to_bits()),
        CL_SAMPLER_PROPERTIES => reply.list(&sampler.properties),
        _ => reply.unknown(name),
    }
}
