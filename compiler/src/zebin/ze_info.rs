//! The parts of `.ze_info` that the driver reads, named as in IGC's `zeinfo.md`.
//!
//! Names and kinds are read as strings: IGC leaves words like `y` and `on` unquoted, and adds kinds over time.

use serde::Deserialize;

use crate::InvalidBinary;
use crate::error::{invalid, require};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ZeInfo {
    version: String,
    pub kernels: Vec<Kernel>,
    pub functions: Vec<Function>,
    pub kernels_misc_info: Vec<MiscInfo>,
}

impl ZeInfo {
    pub fn parse(section: &[u8]) -> Result<Self, InvalidBinary> {
        // The default budget is smaller than a program with thousands of kernels. Work stays linear without aliases.
        let size = section.len();
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_events: size, max_nodes: size, max_total_scalar_bytes: size, max_aliases: 0,
            },
            with_snippet: false,
        };
        let info: Self = serde_saphyr::from_slice_with_options(section, options)
            .map_err(|error| invalid!("the kernels' description is damaged: {error}"))?;
        require!(
            info.version.starts_with("1."),
            "version {} of zebin is not supported",
            info.version
        );
        Ok(info)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Kernel {
    pub name: String,
    pub user_attributes: UserAttributes,
    pub execution_env: ExecutionEnv,
    pub payload_arguments: Vec<PayloadArgument>,
    pub per_thread_payload_arguments: Vec<PayloadArgument>,
    pub binding_table_indices: Vec<BindingTableIndex>,
    pub per_thread_memory_buffers: Vec<MemoryBuffer>,
    pub inline_samplers: Vec<InlineSampler>,
}

#[derive(Deserialize)]
pub(super) struct Function {
    pub execution_env: ExecutionEnv,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct UserAttributes {
    pub intel_reqd_sub_group_size: Option<u32>,
    pub invalid_kernel: Option<String>,
    pub reqd_work_group_size: Option<[u32; 3]>,
    pub vec_type_hint: Option<String>,
    pub work_group_size_hint: Option<[u32; 3]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ExecutionEnv {
    pub barrier_count: u32,
    pub grf_count: u32,
    pub has_4gb_buffers: bool,
    pub has_dpas: bool,
    pub has_stack_calls: bool,
    pub inline_data_payload_size: u16,
    pub offset_to_skip_per_thread_data_load: Option<u32>,
    pub require_disable_eufusion: bool,
    pub required_sub_group_size: Option<u32>,
    pub required_work_group_size: Option<[u32; 3]>,
    pub simd_size: u32,
    pub slm_alloc_mode: u32,
    pub slm_size: u32,
    pub work_group_walk_order_dimensions: Vec<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PayloadArgument {
    pub arg_type: String,
    pub offset: u16,
    pub size: u16,
    pub arg_index: Option<u16>,
    pub addrmode: String,
    pub addrspace: String,
    pub sampler_index: Option<u8>,
    pub source_offset: u32,
    pub slm_alignment: Option<u32>,
    pub image_type: String,
    pub bti_value: Option<u8>,
}

#[derive(Deserialize)]
pub(super) struct BindingTableIndex {
    pub bti_value: u8,
    pub arg_index: u16,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MemoryBuffer {
    pub r#type: String,
    pub size: u32,
    pub slot: u32,
    pub is_simt_thread: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct InlineSampler {
    pub sampler_index: u8,
    pub addrmode: String,
    pub filtermode: String,
    pub normalized: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MiscInfo {
    pub name: String,
    pub args_info: Vec<ArgInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ArgInfo {
    pub index: u16,
    pub name: String,
    pub address_qualifier: String,
    pub access_qualifier: String,
    /// The name and the size, as in `float*;8`.
    pub type_name: String,
    pub type_qualifiers: String,
}
