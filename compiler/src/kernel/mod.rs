//! What a launch needs to know about a compiled kernel.
//!
//! A [`Kernel`] that a [`Module`](crate::Module) hands out has been checked: every [`Field`] lies inside the
//! cross-thread payload, and every binding and sampler index inside its table.

mod check;

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Bytes in a general register, the unit of payloads.
pub const REGISTER_SIZE: u32 = 32;
/// The alignment of a kernel's first instruction.
pub const CODE_ALIGNMENT: u32 = 64;
/// The room that Intel's driver gives the block of implicit arguments in the indirect data.
pub(crate) const ARGUMENT_BLOCK_SIZE: u32 = 128;

/// A compiled kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// The name in the source.
    pub name: String,
    /// The instructions' place in the module's code segment. The start is a multiple of [`CODE_ALIGNMENT`].
    pub code: Range<u32>,
    /// Where to start if the GPU generates the local ids: the bytes of code that would load them. Zero before Xe-HPG.
    pub local_id_load_size: u32,
    /// Work-items in a hardware thread: 8, 16 or 32.
    pub simd_size: u32,
    /// General registers in a hardware thread: 128, or 256 with the large register file.
    pub register_count: u32,
    /// Whether the kernel has matrix instructions, which need the systolic mode.
    pub uses_dpas: bool,
    /// Whether the kernel must run with the fusion of execution units switched off.
    pub needs_unfused_eus: bool,
    /// Bytes of local memory that the kernel declares itself. Local arguments go after them.
    pub slm_size: u32,
    /// Bytes of scratch space for each hardware thread, not rounded.
    pub scratch_size: u32,
    /// The same for the second scratch space, in which Xe-HPG keeps private variables.
    pub private_scratch_size: u32,
    /// Bytes for each hardware thread of the GPU behind [`Implicit::PrivateBase`].
    pub private_size: u32,
    /// Whether the kernel has a work-group barrier.
    pub uses_barrier: bool,
    /// Whether the work-groups must all be of one size (OpenCL C 1.x, or `-cl-uniform-work-group-size`).
    pub uniform_work_groups: bool,
    /// The attributes.
    pub attributes: Attributes,
    /// Bytes of payload that all threads share: a multiple of [`REGISTER_SIZE`].
    pub cross_thread_size: u32,
    /// Bytes at the start of that payload which the walker carries itself: zero or one register. The kernel loads
    /// the rest from the indirect data, and the threads' own payloads from behind that.
    pub inline_data_size: u32,
    /// Bytes at the start of the indirect data for the block of [`Implicit::ArgumentBlock`], or zero. From Xe-HPG on,
    /// called functions find the block there, and read their local ids from the table that it points to.
    pub argument_block_size: u32,
    /// How many of the local ids x, y and z each thread is given, as 16-bit lanes padded to whole registers.
    pub local_id_channels: u32,
    /// The dimensions in the order in which local ids advance, fastest first.
    pub walk_order: [u8; 3],
    /// Entries in the binding table.
    pub binding_count: u32,
    /// Entries in the sampler table.
    pub sampler_count: u32,
    /// The arguments that the application sets, in order.
    pub arguments: Vec<Argument>,
    /// The values that the driver adds to the payload.
    pub implicit: Vec<(Implicit, Field)>,
    /// Binding table entries that must describe a whole data segment of the module.
    pub segment_bindings: Vec<(crate::Segment, u8)>,
    /// The samplers that the source declares as constants.
    pub inline_samplers: Vec<InlineSampler>,
}

impl Kernel {
    /// Bytes of payload for each thread.
    pub fn per_thread_size(&self) -> u32 {
        self.local_id_channels * Self::local_id_channel_size(self.simd_size)
    }

    pub(crate) fn local_id_channel_size(simd_size: u32) -> u32 {
        (simd_size * 2).next_multiple_of(REGISTER_SIZE)
    }

    /// Where the kernel wants `value`, if it does.
    pub fn implicit_field(&self, value: Implicit) -> Option<Field> {
        self.implicit
            .iter()
            .find(|(kind, _)| *kind == value)
            .map(|&(_, field)| field)
    }
}

/// A kernel's `__attribute__`s.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    /// `reqd_work_group_size`.
    pub required_work_group_size: Option<[u32; 3]>,
    /// `intel_reqd_sub_group_size`.
    pub required_sub_group_size: Option<u32>,
    /// All of them as CL_KERNEL_ATTRIBUTES gives them.
    pub text: String,
}

/// A place in the cross-thread payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Bytes from the start of the payload.
    pub offset: u16,
    /// The length in bytes.
    pub size: u16,
}

impl Field {
    /// The field's bytes in the payload.
    #[inline]
    pub fn range(self) -> Range<usize> {
        usize::from(self.offset)..usize::from(self.offset) + usize::from(self.size)
    }

    /// Copies as much of the little-endian `value` as the field holds.
    #[inline]
    pub fn write(self, payload: &mut [u8], value: &[u8]) {
        let length = value.len().min(self.size.into());
        copy_small(&mut payload[self.range()][..length], &value[..length]);
    }
}

/// Like `copy_from_slice`, with no call to `memcpy` for the sizes that most values have.
#[inline(always)]
pub fn copy_small(target: &mut [u8], source: &[u8]) {
    match source.len() {
        4 => target.copy_from_slice(&source[..4]),
        8 => target.copy_from_slice(&source[..8]),
        12 => target.copy_from_slice(&source[..12]),
        _ => target.copy_from_slice(source),
    }
}

/// A value that the driver puts in the payload. Sizes and offsets are up to three `u32`; addresses are `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Implicit {
    /// The global offset.
    GlobalOffset,
    /// The size of this walker's work-groups, which is smaller at the edge of a non-uniform range.
    LocalSize,
    /// The local size that was enqueued.
    EnqueuedLocalSize,
    /// The global size.
    GlobalSize,
    /// The number of work-groups in the whole range.
    GroupCount,
    /// The number of dimensions, one `u32`.
    WorkDimensions,
    /// The address of private memory; see [`Kernel::private_size`].
    PrivateBase,
    /// The address of the printf buffer.
    PrintfBuffer,
    /// The address of the block from which called functions read the other values.
    ArgumentBlock,
    /// The address of the module's constant segment.
    ConstantBase,
    /// The address of the module's global segment.
    GlobalBase,
}

/// An argument that the application sets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// How the value reaches the kernel.
    pub kind: ArgumentKind,
    /// What clGetKernelArgInfo reports.
    pub info: ArgumentInfo,
}

impl Argument {
    /// Whether the same values suit both, wherever each puts them.
    pub fn is_declared_like(&self, other: &Self) -> bool {
        let size = |argument: &Self| {
            if let ArgumentKind::Value { size, .. } = argument.kind {
                size
            } else {
                0
            }
        };
        self.info.type_name == other.info.type_name
            && self.info.address_space == other.info.address_space
            && size(self) == size(other)
    }
}

/// How an argument reaches the kernel. Whatever the kernel does not use has no place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// A scalar, vector or struct.
    Value {
        /// The size that the application must give.
        size: u32,
        /// The pieces that are used: the offset in the value, and the place. Each lies inside the value.
        parts: Vec<(u32, Field)>,
    },
    /// A pointer to global or constant memory.
    Buffer(BufferArgument),
    /// A pointer to local memory.
    Local {
        /// Where its offset in local memory goes.
        offset: Option<Field>,
        /// The offset's alignment: a power of two.
        alignment: u32,
    },
    /// An image.
    Image(ImageArgument),
    /// A sampler.
    Sampler {
        /// Its entry in the sampler table.
        index: Option<u8>,
        /// The properties that the kernel reads, each a `u32`.
        properties: Vec<(SamplerProperty, Field)>,
    },
}

/// The places of a buffer argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BufferArgument {
    /// Where the GPU address goes.
    pub address: Option<Field>,
    /// The binding table entry for its surface state. A kernel with one cannot reach beyond 4 GiB of the buffer.
    pub binding: Option<u8>,
    /// Where the distance from the surface's base, which is aligned to 4, to the address goes, as a `u32`.
    pub offset: Option<Field>,
}

/// The places of an image argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageArgument {
    /// The type of image that the kernel takes.
    pub image_type: ImageType,
    /// The binding table entry for its surface state.
    pub binding: Option<u8>,
    /// The properties that the kernel reads, each a `u32`.
    pub properties: Vec<(ImageProperty, Field)>,
}

/// The OpenCL C image types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
pub enum ImageType {
    Image1d,
    Image1dArray,
    Image1dBuffer,
    Image2d,
    Image2dArray,
    Image2dDepth,
    Image2dArrayDepth,
    Image3d,
    /// A 2D image that the kernel reaches with media block messages.
    Image2dInBlocks,
}

/// What `get_image_*` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
pub enum ImageProperty {
    Width,
    Height,
    Depth,
    ArraySize,
    ChannelDataType,
    ChannelOrder,
    MipLevels,
    Samples,
}

/// What a kernel reads of a sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SamplerProperty {
    /// The addressing mode.
    Addressing,
    /// Whether coordinates are normalized.
    Normalized,
    /// Whether coordinates must be snapped, as for nearest filtering with a clamp to the border.
    SnapWorkaround,
}

/// A sampler that the source declares as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineSampler {
    /// Its entry in the sampler table.
    pub index: u8,
    /// The addressing mode.
    pub addressing: Addressing,
    /// Whether filtering is linear, not nearest.
    pub linear: bool,
    /// Whether coordinates are normalized.
    pub normalized: bool,
}

/// OpenCL's addressing modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
pub enum Addressing {
    None,
    ClampToEdge,
    Clamp,
    Repeat,
    MirroredRepeat,
}

/// An argument's declaration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgumentInfo {
    /// The name.
    pub name: String,
    /// The type's name, without qualifiers.
    pub type_name: String,
    /// The address space.
    pub address_space: AddressSpace,
    /// An image's access qualifier.
    pub access: Option<Access>,
    /// Whether it points to `const`.
    pub is_const: bool,
    /// Whether it is `restrict`.
    pub is_restrict: bool,
    /// Whether it points to `volatile`.
    pub is_volatile: bool,
}

impl ArgumentInfo {
    /// Whether there is a declaration at all. A binary from another generator than IGC may have none, and then a
    /// value's size is only that of the part that the kernel reads.
    pub fn is_known(&self) -> bool {
        !self.type_name.is_empty()
    }
}

/// OpenCL C's named address spaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
pub enum AddressSpace {
    Global,
    Local,
    Constant,
    #[default]
    Private,
}

/// OpenCL C's access qualifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in OpenCL C")]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
