//! What the command streamer hands over for one walker, and what it gets back.
//!
//! Addresses are absolute 48-bit GPU addresses and sizes are decoded, unless a field says otherwise.

use std::fmt;
use std::ops::{AddAssign, Range};

use niobe_isa::Isa;

use crate::Finding;

/// One walker, with the state that is current when it starts.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The instruction set of the kernel.
    pub isa: Isa,
    /// The heaps of `STATE_BASE_ADDRESS`.
    pub bases: Bases,
    /// The interface descriptor that the walker selects.
    pub descriptor: Descriptor,
    /// The work-groups to run.
    pub walker: Walker,
    /// The scratch space of `MEDIA_VFE_STATE`, if there is any.
    pub scratch: Option<Scratch>,
    /// Threads that are alive together get distinct ids below this. Scratch and private memory are indexed by id.
    pub thread_ids: u32,
    /// Whether each thread has 256 general registers rather than 128.
    pub large_registers: bool,
    /// Whether the GPU has systolic arrays, and they are switched on.
    pub systolic: bool,
}

impl Launch {
    /// The GPU address of the kernel's first instruction.
    pub fn kernel(&self) -> u64 {
        self.bases.instruction + u64::from(self.descriptor.kernel_start)
    }

    /// The general registers of each thread.
    pub fn registers(&self) -> usize {
        if self.large_registers { 256 } else { 128 }
    }
}

/// The base addresses that state offsets are relative to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bases {
    /// The base of 32-bit stateless accesses, and before Xe-HPG of scratch space.
    pub general_state: u64,
    /// The base of surface states.
    pub surface_state: u64,
    /// The base of binding tables: their pool if one is enabled, else the surface state base.
    pub binding_tables: u64,
    /// The base of sampler states and border colours.
    pub dynamic_state: u64,
    /// The base of bindless surface states.
    pub bindless_surface_state: u64,
    /// The base of kernel code.
    pub instruction: u64,
}

/// The fields of an interface descriptor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Descriptor {
    /// The first instruction, in bytes from the instruction base.
    pub kernel_start: u32,
    /// The binding table, in bytes from the base of binding tables.
    pub binding_table: u32,
    /// The sampler states, in bytes from the dynamic state base.
    pub sampler_states: u32,
    /// The bytes of shared local memory that each work-group gets.
    pub local_memory_size: u32,
    /// Whether each work-group gets a barrier.
    pub barrier: bool,
    /// Whether the kernel may keep single-precision denormals. Otherwise they are flushed whatever it asks for.
    pub keep_denormals: bool,
}

/// The fields of a walker.
#[derive(Clone, Debug)]
pub struct Walker {
    /// Lanes per thread: 8, 16 or 32.
    pub simd_width: u32,
    /// Hardware threads in each work-group, 1 to 64, or to 128 on Xe-HPG.
    pub threads_per_group: u32,
    /// The lanes that are live in the last thread of each work-group.
    pub right_mask: u32,
    /// The work-group ids in x, y and z: from the starting id up to the dimension.
    pub groups: [Range<u32>; 3],
    /// What the threads find in their registers after `r0`.
    pub thread_data: ThreadData,
}

/// How threads get their arguments and local ids.
#[derive(Clone, Copy, Debug)]
pub enum ThreadData {
    /// `GPGPU_WALKER` copies the indirect data into the registers.
    Pushed {
        /// The address of the indirect data: cross-thread data, then one block for each thread.
        address: u64,
        /// How many 32-byte registers of it all threads share.
        cross_thread_registers: u32,
        /// How many 32-byte registers of it each thread has to itself.
        per_thread_registers: u32,
    },
    /// `COMPUTE_WALKER` says in `r0` where the indirect data is, and the kernel loads it.
    Loaded {
        /// The indirect data, in bytes from the general state base.
        offset: u32,
        /// The scratch surface's state of `CFE_STATE`, in bytes from the surface state base.
        scratch_surface: u32,
        /// The local ids, which come first.
        local_ids: LocalIds,
        /// The register that follows them, if the walker emits one.
        inline_data: Option<[u32; 8]>,
    },
}

/// The local ids of a `COMPUTE_WALKER`.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalIds {
    /// A bit for each of x, y and z that gets registers.
    pub emit: u32,
    /// Whether the walker fills those registers.
    pub generate: bool,
    /// The size of a work-group in x, y and z.
    pub size: [u32; 3],
    /// The three axes, from the one that advances fastest.
    pub walk_order: [usize; 3],
}

/// Where threads spill registers before Xe-HPG.
#[derive(Clone, Copy, Debug)]
pub struct Scratch {
    /// The start, in bytes from the general state base.
    pub offset: u64,
    /// The bytes for each thread id: a power of two from 1 KiB.
    pub per_thread: u32,
}

/// How a message names its surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// By an index into the binding table.
    Table(u8),
    /// By its state's offset from the surface state base.
    State(u32),
    /// By its state's offset from the bindless surface state base.
    Bindless(u32),
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(index) => write!(f, "binding table index {index}"),
            Self::State(offset) => write!(f, "surface state offset {offset:#x}"),
            Self::Bindless(offset) => write!(f, "bindless offset {offset:#x}"),
        }
    }
}

/// Checks that cost time and are off by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    /// Fill [`Report::accesses`].
    pub record_accesses: bool,
    /// Fill [`Report::findings`] with the mistakes of a kernel that hardware tolerates.
    pub kernel_mistakes: bool,
    /// Fill fresh registers and local memory with garbage made from this seed.
    pub garbage_seed: Option<u64>,
}

/// What a finished launch did.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How much work it was.
    pub counters: Counters,
    /// The bytes it touched. The ranges of one path are exact, sorted and disjoint.
    pub accesses: Vec<Access>,
    /// The first mistake of each instruction that made one.
    pub findings: Vec<Finding>,
}

/// Totals over all hardware threads of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Instructions executed, whatever their width.
    pub instructions: u64,
    /// Send instructions executed.
    pub messages: u64,
    /// Hardware threads dispatched.
    pub threads: u64,
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.messages += other.messages;
        self.threads += other.threads;
    }
}

/// A range of GPU addresses that a launch touched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The way to memory, which decides the caches that are involved.
    pub path: Path,
    /// The bytes.
    pub range: Range<u64>,
}

/// A way from an execution unit to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Path {
    /// A data port read. Scratch space is left out.
    DataRead,
    /// A data port write. Scratch space is left out.
    DataWrite,
    /// An atomic operation, which reads and writes.
    Atomic,
    /// A read of texels through the sampler.
    Sampler,
    /// A read through the constant cache.
    Constant,
    /// An instruction fetch: all code that the kernel can reach.
    Instruction,
    /// A read of a binding table entry, a surface state or a sampler state.
    State,
    /// The surface states among the reads of [`Path::State`], listed again.
    SurfaceState,
}

impl Path {
    /// Whether it changes memory.
    #[inline(always)]
    pub(crate) fn writes(self) -> bool {
        matches!(self, Self::DataWrite | Self::Atomic)
    }
}
