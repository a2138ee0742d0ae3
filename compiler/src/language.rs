//! The OpenCL C that a GPU is offered: versions, extensions and optional features.
//!
//! The compiler is told these lists and device queries report them, so the two cannot disagree.

use niobe_debug_flags as flags;

use crate::{Family, Installation, Product, Target};

/// Major, minor and patch.
pub type Version = (u32, u32, u32);

/// The versions of SPIR-V that every supported compiler reads.
pub const SPIRV_VERSIONS: &[Version] = &[(1, 0, 0), (1, 1, 0), (1, 2, 0)];

/// An extension or an optional feature of OpenCL C.
#[derive(Debug)]
pub struct Extension {
    /// The name, which is also a macro in kernels.
    pub name: &'static str,
    /// The version.
    pub version: Version,
    needs: Need,
}

/// What a GPU must have to offer an extension.
#[derive(Clone, Copy, Debug)]
enum Need {
    Nothing,
    Doubles,
    /// OpenCL 2's memory model and 64-bit atomics, which the Atom parts lack.
    BigCore,
    IndependentSubGroups,
    LocalBlockMessages,
    /// IGC 1 declares these functions, and lacks their code.
    SplitBarriers,
    MatrixUnits,
    /// Two fused execution units that share a matrix between them.
    SplitMatrices,
}

const fn extension(name: &'static str, needs: Need) -> Extension {
    Extension {
        name,
        version: (1, 0, 0),
        needs,
    }
}

const fn feature(name: &'static str, needs: Need) -> Extension {
    Extension {
        name,
        version: (3, 0, 0),
        needs,
    }
}

static EXTENSIONS: &[Extension] = &[
    extension("cl_khr_3d_image_writes", Need::Nothing),
    extension("cl_khr_byte_addressable_store", Need::Nothing),
    extension("cl_khr_depth_images", Need::Nothing),
    extension("cl_khr_fp16", Need::Nothing),
    extension("cl_khr_fp64", Need::Doubles),
    extension("cl_khr_global_int32_base_atomics", Need::Nothing),
    extension("cl_khr_global_int32_extended_atomics", Need::Nothing),
    extension("cl_khr_il_program", Need::Nothing),
    extension("cl_khr_image2d_from_buffer", Need::Nothing),
    extension("cl_khr_int64_base_atomics", Need::BigCore),
    extension("cl_khr_int64_extended_atomics", Need::BigCore),
    extension("cl_khr_local_int32_base_atomics", Need::Nothing),
    extension("cl_khr_local_int32_extended_atomics", Need::Nothing),
    extension("cl_khr_mipmap_image", Need::Nothing),
    extension("cl_khr_mipmap_image_writes", Need::Nothing),
    extension("cl_khr_spirv_no_integer_wrap_decoration", Need::Nothing),
    extension("cl_khr_subgroup_ballot", Need::BigCore),
    extension("cl_khr_subgroup_clustered_reduce", Need::BigCore),
    extension("cl_khr_subgroup_extended_types", Need::BigCore),
    extension("cl_khr_subgroup_non_uniform_arithmetic", Need::BigCore),
    extension("cl_khr_subgroup_non_uniform_vote", Need::BigCore),
    extension("cl_khr_subgroup_shuffle", Need::BigCore),
    extension("cl_khr_subgroup_shuffle_relative", Need::BigCore),
    extension("cl_intel_media_block_io", Need::Nothing),
    extension("cl_intel_packed_yuv", Need::Nothing),
    extension("cl_intel_planar_yuv", Need::Nothing),
    extension("cl_khr_subgroups", Need::IndependentSubGroups),
    extension("cl_intel_required_subgroup_size", Need::Nothing),
    extension("cl_intel_spirv_subgroups", Need::Nothing),
    extension("cl_intel_split_work_group_barrier", Need::SplitBarriers),
    extension("cl_intel_subgroup_local_block_io", Need::LocalBlockMessages),
    extension("cl_intel_subgroup_matrix_multiply_accumulate", Need::MatrixUnits),
    extension(
        "cl_intel_subgroup_split_matrix_multiply_accumulate",
        Need::SplitMatrices,
    ),
    extension("cl_intel_subgroups", Need::Nothing),
    extension("cl_intel_subgroups_char", Need::Nothing),
    extension("cl_intel_subgroups_long", Need::Nothing),
    extension("cl_intel_subgroups_short", Need::Nothing),
];

static FEATURES: &[Extension] = &[
    feature("__opencl_c_3d_image_writes", Need::Nothing),
    feature("__opencl_c_atomic_order_acq_rel", Need::BigCore),
    feature("__opencl_c_atomic_order_seq_cst", Need::BigCore),
    feature("__opencl_c_atomic_scope_all_devices", Need::BigCore),
    feature("__opencl_c_atomic_scope_device", Need::BigCore),
    feature("__opencl_c_fp64", Need::Doubles),
    feature("__opencl_c_generic_address_space", Need::BigCore),
    feature("__opencl_c_images", Need::Nothing),
    feature("__opencl_c_int64", Need::Nothing),
    feature("__opencl_c_program_scope_global_variables", Need::BigCore),
    feature("__opencl_c_read_write_images", Need::Nothing),
    feature("__opencl_c_subgroups", Need::BigCore),
    feature("__opencl_c_work_group_collective_functions", Need::BigCore),
];

/// The OpenCL C of one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Language {
    target: Target,
    emulates_doubles: bool,
}

impl Language {
    /// The language of `target`, under the current flags.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            emulates_doubles: !has_native_doubles(target.product) && flags::EnableFP64Emulation.get(),
        }
    }

    /// The versions of OpenCL C, oldest first.
    pub fn c_versions(self) -> &'static [Version] {
        &[(1, 0, 0), (1, 1, 0), (1, 2, 0), (3, 0, 0)]
    }

    /// The extensions that concern kernels.
    pub fn extensions(self) -> impl Iterator<Item = &'static Extension> {
        EXTENSIONS.iter().filter(move |extension| self.meets(extension.needs))
    }

    /// The optional features of OpenCL C 3.0.
    pub fn features(self) -> impl Iterator<Item = &'static Extension> {
        FEATURES.iter().filter(move |feature| self.meets(feature.needs))
    }

    /// Whether `name` is among the extensions or features.
    pub fn has(self, name: &str) -> bool {
        self.extensions()
            .chain(self.features())
            .any(|extension| extension.name == name)
    }

    /// Whether kernels can use `double`, in hardware or emulated.
    pub fn has_doubles(self) -> bool {
        has_native_doubles(self.target.product) || self.emulates_doubles
    }

    pub(crate) fn emulates_doubles(self) -> bool {
        self.emulates_doubles
    }

    fn meets(self, need: Need) -> bool {
        let product = self.target.product;
        let family = product.family();
        let big_core = !matches!(product, Product::Broxton | Product::GeminiLake | Product::ElkhartLake);
        match need {
            Need::Nothing => true,
            Need::Doubles => self.has_doubles(),
            Need::BigCore => big_core,
            Need::IndependentSubGroups => big_core && family < Family::Gen12Lp,
            Need::LocalBlockMessages => family != Family::Gen9,
            Need::SplitBarriers => family >= Family::XeHpg && Installation::find(family).is_ok_and(|igc| igc.major > 1),
            Need::MatrixUnits => self.target.has_matrix_units(),
            Need::SplitMatrices => family == Family::XeHpg,
        }
    }
}

pub(crate) fn has_native_doubles(product: Product) -> bool {
    matches!(product.family(), Family::Gen9 | Family::XeLpg)
}
