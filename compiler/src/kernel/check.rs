//! The checks that let a launch use a kernel's description without checking it again.

use super::{ARGUMENT_BLOCK_SIZE, ArgumentKind, CODE_ALIGNMENT, Field, Kernel, REGISTER_SIZE};
use crate::InvalidBinary;
use crate::error::require;

/// Local memory for one work-group, on every supported GPU.
const MAX_SLM_SIZE: u32 = 64 << 10;
/// The largest per-thread scratch space that MEDIA_VFE_STATE can describe.
const MAX_SCRATCH_SIZE: u32 = 2 << 20;
/// A thread's payload is loaded into its 128 registers, after the header in the first.
const MAX_PAYLOAD_SIZE: u32 = 127 * REGISTER_SIZE;
/// Higher binding table indices select stateless and local memory.
const MAX_BINDINGS: u32 = 252;

impl Kernel {
    pub(crate) fn check(&self, code_segment_size: u64) -> Result<(), InvalidBinary> {
        let Self { slm_size, code, .. } = self;
        let scratch_size = self.scratch_size.max(self.private_scratch_size);
        require!(
            !self.name.is_empty() && !self.name.contains([';', '\0']),
            "its name cannot be listed"
        );
        require!(
            *slm_size <= MAX_SLM_SIZE,
            "it needs {slm_size} bytes of local memory; there are {MAX_SLM_SIZE}"
        );
        require!(
            scratch_size <= MAX_SCRATCH_SIZE,
            "it needs {scratch_size} bytes of scratch space for each thread"
        );
        require!(
            !code.is_empty() && code.start.is_multiple_of(CODE_ALIGNMENT) && u64::from(code.end) <= code_segment_size,
            "its code is misplaced"
        );
        require!(
            self.local_id_load_size.is_multiple_of(CODE_ALIGNMENT) && self.local_id_load_size < code.end - code.start,
            "its second entry point is at {} of {} bytes",
            self.local_id_load_size,
            code.len()
        );
        require!(
            matches!(self.simd_size, 8 | 16 | 32)
                && matches!(self.register_count, 128 | 256)
                && matches!(self.inline_data_size, 0 | REGISTER_SIZE)
                && matches!(self.argument_block_size, 0 | ARGUMENT_BLOCK_SIZE)
                && self.local_id_channels <= 3
                && (0..3).all(|dimension| self.walk_order.contains(&dimension)),
            "its threads are misdescribed"
        );
        require!(
            self.cross_thread_size.is_multiple_of(REGISTER_SIZE)
                && (self.inline_data_size..=MAX_PAYLOAD_SIZE - self.per_thread_size())
                    .contains(&self.cross_thread_size),
            "its arguments do not fit a thread's registers"
        );
        require!(
            self.fields()
                .all(|field| field.range().end <= self.cross_thread_size as usize)
                && self.arguments.iter().all(|argument| argument.kind.is_consistent()),
            "an argument is misplaced"
        );
        require!(
            self.binding_count <= MAX_BINDINGS
                && self.sampler_count <= u8::MAX.into()
                && self.bindings().all(|index| u32::from(index) < self.binding_count)
                && self.samplers().all(|index| u32::from(index) < self.sampler_count),
            "it has too many buffers, images or samplers"
        );
        Ok(())
    }

    /// The binding table entries in use.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = u8> {
        let of_arguments = self.arguments.iter().filter_map(|argument| match &argument.kind {
            ArgumentKind::Buffer(buffer) => buffer.binding,
            ArgumentKind::Image(image) => image.binding,
            _ => None,
        });
        of_arguments.chain(self.segment_bindings.iter().map(|&(_, index)| index))
    }

    /// The sampler table entries in use.
    pub(crate) fn samplers(&self) -> impl Iterator<Item = u8> {
        let of_arguments = self.arguments.iter().filter_map(|argument| match argument.kind {
            ArgumentKind::Sampler { index, .. } => index,
            _ => None,
        });
        of_arguments.chain(self.inline_samplers.iter().map(|sampler| sampler.index))
    }

    fn fields(&self) -> impl Iterator<Item = Field> {
        places(&self.implicit)
            .into_iter()
            .chain(self.arguments.iter().flat_map(|argument| argument.kind.fields()))
    }
}

impl ArgumentKind {
    fn fields(&self) -> Vec<Field> {
        match self {
            Self::Value { parts, .. } => places(parts),
            Self::Buffer(buffer) => buffer.address.into_iter().chain(buffer.offset).collect(),
            Self::Local { offset, .. } => offset.iter().copied().collect(),
            Self::Image(image) => places(&image.properties),
            Self::Sampler { properties, .. } => places(properties),
        }
    }

    fn is_consistent(&self) -> bool {
        match self {
            Self::Value { size, parts } => parts
                .iter()
                .all(|(start, field)| u64::from(*start) + u64::from(field.size) <= u64::from(*size)),
            Self::Local { alignment, .. } => alignment.is_power_of_two() && *alignment <= MAX_SLM_SIZE,
            _ => true,
        }
    }
}

fn places<T>(entries: &[(T, Field)]) -> Vec<Field> {
    entries.iter().map(|&(_, field)| field).collect()
}
