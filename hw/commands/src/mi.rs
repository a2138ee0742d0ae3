//! Memory-interface commands, which the command streamer executes itself.

use crate::layout::{Address, Offset, choice, layout};
use crate::pipeline::PostSync;

choice! {
    /// How a semaphore compares the word in memory (left) with its operand (right).
    Comparison {
        Greater = 0,
        GreaterOrEqual = 1,
        Less = 2,
        LessOrEqual = 3,
        Equal = 4,
        NotEqual = 5,
    }

    /// What [`Math`] computes.
    AluOperation {
        Add = 0x100,
        Subtract = 0x101,
        And = 0x102,
        Or = 0x103,
    }
}

layout! {
    /// Does nothing.
    Noop("MI_NOOP", 1, header = 0x0000_0000) {}

    /// Offers a point for preemption; on Gen12 also switches the pre-parser.
    ArbCheck("MI_ARB_CHECK", 1, header = 0x0280_0000) {
        pre_parser_disable: bool = 0[0] on [Gen12Lp, XeHpg];
        mask: u32 = 0[8..=15] on [Gen12Lp, XeHpg];
    }

    /// Ends a batch, or returns from a second-level one.
    BatchBufferEnd("MI_BATCH_BUFFER_END", 1, header = 0x0500_0000) {}

    /// Jumps to other commands, or calls them as a second-level batch.
    BatchBufferStart("MI_BATCH_BUFFER_START", 3, header = 0x1880_0001) {
        /// The address is in the context's own address space, as it must be in a user's batch.
        ppgtt: bool = 0[8];
        predicated: bool = 0[15];
        second_level: bool = 0[22];
        address: Address = 1[2..=63];
    }

    /// Writes a register.
    LoadRegisterImm("MI_LOAD_REGISTER_IMM", 3, header = 0x1100_0001) {
        /// Redirects a render-engine register to the engine that runs the batch.
        mmio_remap: bool = 0[17] on [Gen12Lp, XeHpg];
        register: Offset = 1[2..=22];
        data: u32 = 2[0..=31];
    }

    /// Copies one register to another.
    LoadRegisterReg("MI_LOAD_REGISTER_REG", 3, header = 0x1500_0001) {
        source_mmio_remap: bool = 0[16] on [Gen12Lp, XeHpg];
        destination_mmio_remap: bool = 0[17] on [Gen12Lp, XeHpg];
        source: Offset = 1[2..=22];
        destination: Offset = 2[2..=22];
    }

    /// The four-instruction form of the streamer's arithmetic, which [`Math::binary`] makes. Its operands are the
    /// numbers of general-purpose registers.
    Math("MI_MATH", 5, header = 0x0d00_0003) {
        left: u32 = 1[0..=9];
        load_left: u32 = 1[10..=31];
        right: u32 = 2[0..=9];
        load_right: u32 = 2[10..=31];
        operation: AluOperation = 3[20..=31];
        store_from: u32 = 4[0..=9];
        result: u32 = 4[10..=19];
        store: u32 = 4[20..=31];
    }

    /// Copies a register to memory, without waiting for earlier work.
    StoreRegisterMem("MI_STORE_REGISTER_MEM", 4, header = 0x1200_0002) {
        /// Redirects a render-engine register to the engine that runs the batch.
        mmio_remap: bool = 0[17] on [Gen12Lp, XeHpg];
        predicated: bool = 0[21];
        register: Offset = 1[2..=22];
        address: Address = 2[2..=63];
    }

    /// Writes a qword, or in its short form a dword, without waiting for earlier work.
    StoreDataImm("MI_STORE_DATA_IMM", 5, header = 0x1000_0003, short = 4) {
        store_qword: bool = 0[21];
        address: Address = 1[2..=63];
        data: u64 = 3[0..=63];
    }

    /// Waits for the copy engine's earlier commands and flushes their writes, then optionally writes a qword.
    FlushDw("MI_FLUSH_DW", 5, header = 0x1300_0003) {
        notify: bool = 0[8];
        flush_llc: bool = 0[9];
        post_sync: PostSync = 0[14..=15];
        /// Flushes the cache of compression state.
        flush_ccs: bool = 0[16];
        tlb_invalidate: bool = 0[18];
        address: Address = 1[3..=47];
        data: u64 = 3[0..=63];
    }

    /// Holds the command streamer until a word in memory passes a comparison. Before Gen12 it has the short form.
    SemaphoreWait("MI_SEMAPHORE_WAIT", 5, header = 0x0e00_0003, short = 4) {
        comparison: Comparison = 0[12..=14];
        /// Re-reads the word, in place of waiting for a signal.
        polling: bool = 0[15];
        data: u32 = 1[0..=31];
        address: Address = 2[2..=63];
    }
}

impl FlushDw {
    /// Also writes `value` to `address`, which must be a multiple of 8.
    #[inline]
    #[must_use]
    pub const fn with_write(self, address: Address, value: u64) -> Self {
        self.with_post_sync(PostSync::WriteImmediate)
            .with_address(address)
            .with_data(value)
    }
}

impl Math {
    /// `result = left operation right`.
    pub const fn binary(operation: AluOperation, result: u32, left: u32, right: u32) -> Self {
        const LOAD: u32 = 0x080 << 10;
        const STORE: u32 = 0x180;
        const SOURCE_A: u32 = 0x20;
        const SOURCE_B: u32 = 0x21;
        const ACCUMULATOR: u32 = 0x31;
        Self::new()
            .with_load_left(LOAD | SOURCE_A)
            .with_left(left)
            .with_load_right(LOAD | SOURCE_B)
            .with_right(right)
            .with_operation(operation)
            .with_store(STORE)
            .with_result(result)
            .with_store_from(ACCUMULATOR)
    }
}
