//! The render engine's registers that a compute batch touches, as offsets, and the values written to them.

/// Where the render engine's own registers start. Each engine has a block like it.
pub const RENDER_BASE: u32 = 0x2000;

/// Where the first compute engine's own registers start.
pub const COMPUTE_BASE: u32 = 0x1_a000;

/// Where the first copy engine's own registers start.
pub const COPY_BASE: u32 = 0x2_2000;

/// The size of an engine's own block of registers.
pub const ENGINE_BLOCK_BYTES: u32 = 0x800;

/// The copy engine's counterpart of one of the render engine's own registers.
pub const fn on_copy_engine(register: u32) -> u32 {
    register - RENDER_BASE + COPY_BASE
}

/// The global clock; the high half follows it. It has [`TIMESTAMP_BITS`] valid bits.
pub const TIMESTAMP: u32 = 0x2358;

/// The valid bits of [`TIMESTAMP`].
pub const TIMESTAMP_BITS: u32 = 36;

/// A clock that runs only while the context does.
pub const CONTEXT_TIMESTAMP: u32 = 0x23a8;

/// Chooses where a running batch can be preempted. Its high half says which low bits take effect.
pub const CS_CHICKEN1: u32 = 0x2580;

/// The bits of [`CS_CHICKEN1`] that choose the preemption level.
pub const PREEMPTION_MASK: u32 = 0b110;

/// [`CS_CHICKEN1`]: preempt within a thread, which needs a system routine and a save area.
pub const PREEMPT_MID_THREAD: u32 = PREEMPTION_MASK << 16;

/// [`CS_CHICKEN1`]: preempt between work-groups.
pub const PREEMPT_THREAD_GROUP: u32 = PREEMPTION_MASK << 16 | 0b010;

/// [`CS_CHICKEN1`]: preempt between commands.
pub const PREEMPT_COMMAND: u32 = PREEMPTION_MASK << 16 | 0b100;

/// How many general-purpose registers the command streamer has.
pub const GPR_COUNT: u32 = 16;

/// The low half of a general-purpose register; the high half follows it.
pub const fn gpr(number: u32) -> u32 {
    0x2600 + 8 * number
}

/// Partitions the L3 cache on Gen9 and Gen11.
pub const L3_CONTROL: u32 = 0x7034;

/// [`L3_CONTROL`] on Gen9: part of the cache serves as local memory.
pub const L3_SLM_ENABLE: u32 = 1 << 0;

/// [`L3_CONTROL`] on Gen11: the error detection behaviour that Wa_1406697149 asks for.
pub const L3_ERROR_DETECTION: u32 = 1 << 9;

/// Holds Gemini Lake's barrier mode. Masked like [`CS_CHICKEN1`].
pub const SLICE_COMMON_ECO_CHICKEN1: u32 = 0x731c;

/// [`SLICE_COMMON_ECO_CHICKEN1`]: barriers serve compute kernels, not hull shaders. It clears bit 7.
pub const COMPUTE_BARRIER_MODE: u32 = 1 << 7 << 16;

/// Chooses the order in which a Gen9 execution unit runs its threads.
pub const DEBUG_CONTROL2: u32 = 0xe404;

/// Chooses the order in which a Gen11 execution unit runs its threads. Masked like [`CS_CHICKEN1`].
pub const ROW_CHICKEN4: u32 = 0xe48c;

/// Chooses whether Gen11's data port is coherent with the CPU's caches. Masked like [`CS_CHICKEN1`].
pub const HDC_MODE: u32 = 0xe5f4;

/// Partitions the L3 cache on Gen12.
pub const L3_ALLOCATION: u32 = 0xb134;
