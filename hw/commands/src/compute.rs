//! The compute front end, which from Xe-HPG on takes the place of the media pipeline in [`crate::gpgpu`].

use crate::gpgpu::{RoundingMode, SimdSize, slm_bytes, slm_size};
use crate::layout::{Address, Offset, choice, layout};
use crate::pipeline::PostSync;

choice! {
    /// The dimensions along which generated local ids count, the fastest first.
    WalkOrder {
        Xyz = 0,
        Xzy = 1,
        Yxz = 2,
        Zxy = 3,
        Yzx = 4,
        Zyx = 5,
    }

    /// How many work-groups go to one subslice before the next gets any.
    DispatchSize {
        Eight = 0,
        Four = 1,
        Two = 2,
        One = 3,
    }

    /// How much of a subslice's L1 cache serves as local memory.
    SlmPartition {
        Largest = 0,
        None = 8,
        Kib16 = 9,
        Kib32 = 10,
        Kib64 = 11,
        Kib96 = 12,
        Kib128 = 13,
    }
}

layout! {
    /// Sets up the thread dispatcher and scratch memory.
    CfeState("CFE_STATE", 6, header = 0x7200_0004) {
        /// See [`Self::with_scratch_surface`].
        scratch_surface_index: u32 = 1[10..=31];
        concurrent_walkers_minus_one: u32 = 3[3..=5];
        fused_eu_dispatch_disable: bool = 3[6];
        large_grf_thread_adjust_disable: bool = 3[10];
        overdispatch_disable: bool = 3[11];
        single_slice_dispatch: bool = 3[13];
        /// From 0 for none to 3 for high; 2 is normal.
        overdispatch: u32 = 3[14..=15];
        max_threads: u32 = 3[16..=31];
    }

    /// Names the memory that binding table offsets count from.
    BindingTablePool("3DSTATE_BINDING_TABLE_POOL_ALLOC", 4, header = 0x7919_0002) {
        mocs: u32 = 1[1..=6];
        base: Address = 1[12..=63];
        /// With 0 there is no pool, and the offsets count from the surface state base.
        pages: u32 = 3[12..=31];
    }

    /// Launches a grid of work-groups.
    ComputeWalker("COMPUTE_WALKER", 39, header = 0x7208_0025) {
        predicated: bool = 0[8];
        indirect_parameters: bool = 0[10];
        /// The kernel has matrix instructions.
        systolic_mode: bool = 0[14];
        /// The payload's size in bytes, a multiple of 64. The kernel loads the payload itself.
        indirect_data_length: u32 = 2[0..=16];
        l3_prefetch_disable: bool = 2[17];
        /// The payload's offset from the general state base.
        indirect_data_start: Offset = 3[6..=31];
        /// Dispatches work-groups down the columns, and not along the rows.
        groups_in_y_order: bool = 4[5];
        message_simd: SimdSize = 4[17..=18];
        /// Not 0 if generated local ids follow an image's tiles.
        tile_layout: u32 = 4[19..=21];
        walk_order: WalkOrder = 4[22..=24];
        /// Each thread gets the inline data, in the register after its local ids.
        emit_inline_data: bool = 4[25];
        /// The dimensions whose local ids each thread gets, as a mask: 1, 3 or 7.
        emit_local_ids: u32 = 4[26..=28];
        /// The dispatcher makes the local ids; otherwise the kernel loads them from the payload.
        generate_local_ids: bool = 4[29];
        simd_size: SimdSize = 4[30..=31];
        /// The channels that run in each work-group's last thread.
        execution_mask: u32 = 5[0..=31];
        local_x_minus_one: u32 = 6[0..=9];
        local_y_minus_one: u32 = 6[10..=19];
        local_z_minus_one: u32 = 6[20..=29];
        /// One past the last group id.
        groups_x: u32 = 7[0..=31];
        /// One past the last group id.
        groups_y: u32 = 8[0..=31];
        /// One past the last group id.
        groups_z: u32 = 9[0..=31];
        group_start_x: u32 = 10[0..=31];
        group_start_y: u32 = 11[0..=31];
        group_start_z: u32 = 12[0..=31];
    }
    + holds {
        descriptor: ComputeDescriptor = 18;
        post_sync: WalkerPostSync = 26;
        inline_data: InlineData = 31;
    }

    /// A kernel's code, state tables and work-group shape, within a [`ComputeWalker`].
    ComputeDescriptor("INTERFACE_DESCRIPTOR_DATA", 8) {
        /// Counted from the instruction base.
        kernel_start: Offset = 0[6..=31];
        software_exception: bool = 2[7];
        mask_stack_exception: bool = 2[11];
        illegal_opcode_exception: bool = 2[13];
        alternate_float_mode: bool = 2[16];
        single_program_flow: bool = 2[18];
        /// The kernel's code chooses whether denormals are kept; otherwise they are flushed.
        denorm_set_by_kernel: bool = 2[19];
        preemption_disable: bool = 2[20];
        /// How many samplers to prefetch, in fours.
        sampler_count: u32 = 3[2..=4];
        /// Counted from the dynamic state base.
        sampler_state: Offset = 3[5..=31];
        /// How many entries to prefetch.
        binding_table_entries: u32 = 4[0..=4];
        /// Counted from the [`BindingTablePool`].
        binding_table: Offset = 4[5..=20];
        threads_per_group: u32 = 5[0..=9];
        /// See [`Self::with_slm_bytes`].
        slm_size: u32 = 5[16..=20];
        rounding_mode: RoundingMode = 5[22..=23];
        dispatch_size: DispatchSize = 5[26..=27];
        /// 0 or 1.
        barriers: u32 = 5[28..=30];
        slm_partition: SlmPartition = 6[0..=3];
    }

    /// What a [`ComputeWalker`] does when its last thread has ended. The command streamer does not wait for it.
    ///
    /// A timestamp is four dwords at a multiple of 16: the context's and the global clock at the start, then both at
    /// the end.
    WalkerPostSync("POSTSYNC_DATA", 5) {
        operation: PostSync = 0[0..=1];
        /// As [`PipeControl::hdc_flush`](crate::PipeControl::hdc_flush).
        hdc_flush: bool = 0[2];
        mocs: u32 = 0[5..=10];
        system_memory_fence: bool = 0[11];
        /// As [`PipeControl::untyped_cache_flush`](crate::PipeControl::untyped_cache_flush).
        untyped_cache_flush: bool = 0[12];
        address: Address = 1[0..=63];
        data: u64 = 3[0..=63];
    }

    /// The first register of a kernel's cross-thread data, within a [`ComputeWalker`].
    InlineData("INLINE_DATA", 8) {
        first: u64 = 0[0..=63];
        second: u64 = 2[0..=63];
        third: u64 = 4[0..=63];
        fourth: u64 = 6[0..=63];
    }
}

/// The size of a surface state.
const SURFACE_STATE_BYTES: u32 = 64;

impl CfeState {
    /// The offset from the surface state base of the surface that describes scratch memory.
    pub fn scratch_surface(&self) -> Offset {
        self.scratch_surface_index() * SURFACE_STATE_BYTES
    }

    /// Sets [`Self::scratch_surface`].
    #[must_use]
    pub const fn with_scratch_surface(self, offset: Offset) -> Self {
        self.with_scratch_surface_index(offset / SURFACE_STATE_BYTES)
    }
}

impl ComputeDescriptor {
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

impl WalkOrder {
    /// The dimensions as indices, the fastest first.
    pub const fn dimensions(self) -> [usize; 3] {
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]][self as usize]
    }
}
