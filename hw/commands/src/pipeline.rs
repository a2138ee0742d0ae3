//! Commands that synchronise the pipelines of a render or compute engine and set the state that they share.

use crate::layout::{Address, choice, layout};

choice! {
    /// What a [`PipeControl`] writes once its flushes are done.
    PostSync {
        None = 0,
        WriteImmediate = 1,
        WriteTimestamp = 3,
    }

    /// A pipeline of the render engine.
    Pipeline {
        ThreeD = 0,
        Media = 1,
        Gpgpu = 2,
    }

    /// Whether the data port keeps its accesses coherent with the CPU's caches.
    ForceNonCoherent {
        Disabled = 0,
        Cpu = 1,
        Gpu = 2,
    }

    /// What the L1 cache does with stateless writes.
    L1Policy {
        WriteBypass = 0,
        Uncached = 1,
        WriteBack = 2,
        WriteThrough = 3,
        WriteStreaming = 4,
    }
}

layout! {
    /// Stalls, flushes and invalidates caches, then optionally writes a qword.
    PipeControl("PIPE_CONTROL", 6, header = 0x7a00_0004) {
        hdc_flush: bool = 0[9] on [Gen12Lp, XeHpg];
        /// Flushes and invalidates the L1 cache of buffer accesses. It needs `hdc_flush`.
        untyped_cache_flush: bool = 0[11] on [XeHpg];
        /// Flushes the cache of compression state.
        compression_flush: bool = 0[13] on [XeHpg];
        depth_cache_flush: bool = 1[0];
        pixel_scoreboard_stall: bool = 1[1];
        state_cache_invalidate: bool = 1[2];
        constant_cache_invalidate: bool = 1[3];
        vf_cache_invalidate: bool = 1[4];
        dc_flush: bool = 1[5];
        pipe_control_flush: bool = 1[7];
        notify: bool = 1[8];
        texture_cache_invalidate: bool = 1[10];
        instruction_cache_invalidate: bool = 1[11];
        render_target_flush: bool = 1[12];
        depth_stall: bool = 1[13];
        post_sync: PostSync = 1[14..=15];
        media_state_clear: bool = 1[16];
        tlb_invalidate: bool = 1[18];
        cs_stall: bool = 1[20];
        tile_cache_flush: bool = 1[28] on [Gen11, Gen12Lp, XeHpg];
        command_cache_invalidate: bool = 1[29] on [Gen12Lp, XeHpg];
        address: Address = 2[2..=63];
        data: u64 = 4[0..=63];
    }

    /// Switches the render engine to another pipeline.
    PipelineSelect("PIPELINE_SELECT", 1, header = 0x6904_0000) {
        pipeline: Pipeline = 0[0..=1];
        media_sampler_dop_clock_gate: bool = 0[4];
        force_media_awake: bool = 0[5] on [Gen9, Gen11];
        media_sampler_power_clock_gate_disable: bool = 0[6] on [Gen11, Gen12Lp, XeHpg];
        /// Powers the systolic array, for matrix instructions.
        systolic_mode: bool = 0[7] on [XeHpg];
        /// Which of bits 0 to 7 take effect.
        mask: u32 = 0[8..=15];
    }

    /// Sets modes of the compute pipeline. From Gen12 on.
    StateComputeMode("STATE_COMPUTE_MODE", 2, header = 0x6105_0000) {
        z_pass_async_thread_limit: u32 = 1[0..=2] on [XeHpg];
        force_non_coherent: ForceNonCoherent = 1[3..=4] on [Gen12Lp, XeHpg];
        pixel_async_thread_limit: u32 = 1[7..=9] on [XeHpg];
        /// Each thread has 256 registers, and each execution unit half as many threads.
        large_grf: bool = 1[15] on [XeHpg];
        /// Which of bits 0 to 15 take effect.
        mask: u32 = 1[16..=31] on [Gen12Lp, XeHpg];
    }

    /// Sets the addresses that other state counts from. Gen9 has the short form.
    ///
    /// A base or size takes effect only with its `modify` bit. A `mocs` field holds an index into the kernel's table
    /// of cache policies.
    StateBaseAddress("STATE_BASE_ADDRESS", 22, header = 0x6101_0014, short = 19) {
        general_modify: bool = 1[0];
        general_mocs: u32 = 1[5..=10];
        general_base: Address = 1[12..=63];
        multi_gpu_atomics_disable: bool = 3[14] on [XeHpg];
        multi_gpu_partial_writes_disable: bool = 3[15] on [XeHpg];
        stateless_mocs: u32 = 3[17..=22];
        l1_policy: L1Policy = 3[23..=25] on [XeHpg];
        surface_modify: bool = 4[0];
        surface_mocs: u32 = 4[5..=10];
        surface_base: Address = 4[12..=63];
        dynamic_modify: bool = 6[0];
        dynamic_mocs: u32 = 6[5..=10];
        dynamic_base: Address = 6[12..=63];
        indirect_modify: bool = 8[0];
        indirect_mocs: u32 = 8[5..=10];
        indirect_base: Address = 8[12..=63];
        instruction_modify: bool = 10[0];
        instruction_mocs: u32 = 10[5..=10];
        instruction_base: Address = 10[12..=63];
        general_size_modify: bool = 12[0];
        general_pages: u32 = 12[12..=31];
        dynamic_size_modify: bool = 13[0];
        dynamic_pages: u32 = 13[12..=31];
        indirect_size_modify: bool = 14[0];
        indirect_pages: u32 = 14[12..=31];
        instruction_size_modify: bool = 15[0];
        instruction_pages: u32 = 15[12..=31];
        bindless_surface_modify: bool = 16[0];
        bindless_surface_mocs: u32 = 16[5..=10];
        bindless_surface_base: Address = 16[12..=63];
        bindless_surface_size: u32 = 18[12..=31] on [Gen9, Gen11, Gen12Lp];
        bindless_surface_states: u32 = 18[0..=31] on [XeHpg];
        bindless_sampler_modify: bool = 19[0] on [Gen11, Gen12Lp, XeHpg];
        bindless_sampler_mocs: u32 = 19[5..=10] on [Gen11, Gen12Lp, XeHpg];
        bindless_sampler_base: Address = 19[12..=63] on [Gen11, Gen12Lp, XeHpg];
        bindless_sampler_pages: u32 = 21[12..=31] on [Gen11, Gen12Lp, XeHpg];
    }

    /// Names the system routine that saves and restores a thread that is preempted part-way.
    StateSip("STATE_SIP", 3, header = 0x6102_0001) {
        /// Counted from the instruction base.
        pointer: Address = 1[4..=63];
    }

    /// Names the memory in which the system routine saves preempted threads.
    CsrBaseAddress("GPGPU_CSR_BASE_ADDRESS", 3, header = 0x6104_0001) {
        address: Address = 1[12..=63];
    }
}

impl PipeControl {
    /// Also writes `value` to `address`, which must be a multiple of 8.
    #[inline]
    #[must_use]
    pub const fn with_write(self, address: Address, value: u64) -> Self {
        self.with_post_sync(PostSync::WriteImmediate)
            .with_address(address)
            .with_data(value)
    }

    /// Also writes the GPU's clock to `address`, which must be a multiple of 8.
    #[inline]
    #[must_use]
    pub const fn with_timestamp(self, address: Address) -> Self {
        self.with_post_sync(PostSync::WriteTimestamp).with_address(address)
    }
}

impl StateBaseAddress {
    /// The largest value of a `pages` field: one page short of 4 GiB.
    pub const MAX_PAGES: u32 = 0xf_ffff;
}
