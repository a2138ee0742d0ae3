//! The compute pipeline's commands before Xe-HPG, and the descriptor that names a kernel.

use crate::layout::{Address, Offset, choice, layout};

choice! {
    /// How many work-items a hardware thread runs.
    SimdSize {
        Simd8 = 0,
        Simd16 = 1,
        Simd32 = 2,
    }

    /// The rounding mode that a thread starts with.
    RoundingMode {
        NearestEven = 0,
        Up = 1,
        Down = 2,
        TowardZero = 3,
    }
}

layout! {
    /// Sets up the thread dispatcher and scratch memory.
    MediaVfeState("MEDIA_VFE_STATE", 9, header = 0x7000_0007) {
        /// Each thread has `1 KiB << per_thread_scratch`.
        per_thread_scratch: u32 = 1[0..=3];
        stack_size: u32 = 1[4..=7];
        /// Counted from the general state base.
        scratch_base: Address = 1[10..=47];
        dispatch_load_balance: bool = 3[2] on [Gen11, Gen12Lp];
        disable_slice0_subslice2: bool = 3[6] on [Gen11, Gen12Lp];
        reset_gateway_timer: bool = 3[7] on [Gen9];
        urb_entries: u32 = 3[8..=15];
        max_threads_minus_one: u32 = 3[16..=31];
        /// In registers of 32 bytes.
        curbe_allocation_size: u32 = 5[0..=15];
        /// In registers of 32 bytes.
        urb_entry_allocation_size: u32 = 5[16..=31];
    }

    /// Waits until the dispatcher has read the state of earlier walkers.
    MediaStateFlush("MEDIA_STATE_FLUSH", 2, header = 0x7004_0000) {
        descriptor_index: u32 = 1[0..=5];
        watermark_required: bool = 1[6] on [Gen9];
        flush_to_go: bool = 1[7];
    }

    /// Loads a table of [`InterfaceDescriptor`]s.
    MediaInterfaceDescriptorLoad("MEDIA_INTERFACE_DESCRIPTOR_LOAD", 4, header = 0x7002_0002) {
        /// In bytes.
        total_length: u32 = 2[0..=16];
        /// Counted from the dynamic state base; a multiple of 64.
        start: Offset = 3[0..=31];
    }

    /// Launches a grid of work-groups.
    GpgpuWalker("GPGPU_WALKER", 15, header = 0x7105_000d) {
        predicated: bool = 0[8];
        indirect_parameters: bool = 0[10];
        descriptor_index: u32 = 1[0..=5];
        /// The payload's size in bytes: cross-thread data, then each thread's own.
        indirect_data_length: u32 = 2[0..=16];
        /// The payload's offset from the indirect object base.
        indirect_data_start: Offset = 3[6..=31];
        thread_width_minus_one: u32 = 4[0..=5];
        thread_height_minus_one: u32 = 4[8..=13];
        thread_depth_minus_one: u32 = 4[16..=21];
        simd_size: SimdSize = 4[30..=31];
        group_start_x: u32 = 5[0..=31];
        /// One past the last group id.
        groups_x: u32 = 7[0..=31];
        group_start_y: u32 = 8[0..=31];
        /// One past the last group id.
        groups_y: u32 = 10[0..=31];
        group_start_z: u32 = 11[0..=31];
        /// One past the last group id.
        groups_z: u32 = 12[0..=31];
        /// The channels that run in the last thread of each row.
        right_mask: u32 = 13[0..=31];
        /// The channels that run in the last row of threads.
        bottom_mask: u32 = 14[0..=31];
    }

    /// A kernel's code, state tables and work-group shape.
    InterfaceDescriptor("INTERFACE_DESCRIPTOR_DATA", 8) {
        /// Counted from the instruction base.
        kernel_start: Address = 0[6..=47];
        software_exception: bool = 2[7];
        mask_stack_exception: bool = 2[11];
        illegal_opcode_exception: bool = 2[13];
        alternate_float_mode: bool = 2[16];
        high_priority: bool = 2[17];
        single_program_flow: bool = 2[18];
        /// The kernel's code chooses whether denormals are kept; otherwise they are flushed.
        denorm_set_by_kernel: bool = 2[19];
        preemption_disable: bool = 2[20] on [Gen11, Gen12Lp];
        /// How many samplers to prefetch, in fours.
        sampler_count: u32 = 3[2..=4];
        /// Counted from the dynamic state base.
        sampler_state: Offset = 3[5..=31];
        /// How many entries to prefetch.
        binding_table_entries: u32 = 4[0..=4];
        /// Counted from the surface state base.
        binding_table: Offset = 4[5..=15];
        constant_read_offset: u32 = 5[0..=15];
        /// Each thread's own payload, in registers of 32 bytes.
        per_thread_registers: u32 = 5[16..=31];
        threads_per_group: u32 = 6[0..=9];
        /// See [`Self::with_slm_bytes`].
        slm_size: u32 = 6[16..=20];
        barrier: bool = 6[21];
        rounding_mode: RoundingMode = 6[22..=23];
        /// The payload that all threads share, in registers of 32 bytes.
        cross_thread_registers: u32 = 7[0..=7];
    }
}

const KIB: u32 = 1024;

impl SimdSize {
    /// The number of channels.
    pub const fn lanes(self) -> u32 {
        8 << self as u32
    }
}

impl MediaVfeState {
    /// Each thread's scratch memory.
    pub fn per_thread_scratch_bytes(&self) -> u32 {
        KIB << self.per_thread_scratch()
    }

    /// Gives each thread `bytes` of scratch memory, rounded up to a power of two of at least 1 KiB.
    #[must_use]
    pub const fn with_per_thread_scratch_bytes(self, bytes: u32) -> Self {
        self.with_per_thread_scratch(bytes.div_ceil(KIB).next_power_of_two().ilog2())
    }
}

impl InterfaceDescriptor {
    /// The most local memory that a work-group can have.
    pub const MAX_SLM_BYTES: u32 = 64 * KIB;

    /// Each work-group's local memory.
    pub fn slm_bytes(&self) -> u64 {
        slm_bytes(self.slm_size())
    }

    /// Gives each work-group `bytes` of local memory, rounded up to a power of two of at least 1 KiB.
    #[inline]
    #[must_use]
    pub const fn with_slm_bytes(self, bytes: u32) -> Self {
        self.with_slm_size(slm_size(bytes))
    }
}

/// Decodes a descriptor's size of local memory.
pub(crate) fn slm_bytes(size: u32) -> u64 {
    size.checked_sub(1).map_or(0, |shift| u64::from(KIB) << shift)
}

/// Encodes a descriptor's size of local memory.
#[inline]
pub(crate) const fn slm_size(bytes: u32) -> u32 {
    if bytes == 0 {
        0
    } else {
        bytes.div_ceil(KIB).next_power_of_two().ilog2() + 1
    }
}
