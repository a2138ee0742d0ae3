//! The rules that the software GPU enforces, each declared once.

/// When a rule is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    /// In every run, which it ends, because the model cannot go on.
    Fatal,
    /// In strict mode.
    Strict,
    /// In strict mode, and for Niobe only: Intel's driver breaks it and works, but another source asks for it.
    Cautious,
    /// On request, because hardware tolerates what the kernel's author did.
    KernelAuthor,
}

macro_rules! rules {
    ($($enforcement:ident { $(#[doc = $summary:literal] $rule:ident = $name:literal,)+ })+) => {
        /// Something that i915 or the hardware demands.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Rule {
            $($(#[doc = $summary] $rule,)+)+
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$($(Self::$rule,)+)+];

            /// Its name in a finding.
            pub const fn name(self) -> &'static str {
                match self {
                    $($(Self::$rule => $name,)+)+
                }
            }

            /// What it demands, in one sentence.
            pub const fn summary(self) -> &'static str {
                match self {
                    $($(Self::$rule => $summary.trim_ascii(),)+)+
                }
            }

            /// When it is checked.
            pub const fn enforcement(self) -> Enforcement {
                match self {
                    $($(Self::$rule => Enforcement::$enforcement,)+)+
                }
            }
        }
    };
}

rules! {
    Fatal {
        /// Only commands, instructions and ioctls that the software GPU models can run.
        NotModelled = "not-modelled",
        /// The GPU touches only the objects that the batch lists, and writes none that is read-only.
        UnlistedMemory = "unlisted-memory",
        /// An engine gets only the commands that it has in its generation.
        WrongEngine = "wrong-engine",
        /// A walker needs the GPGPU pipeline, base addresses, and CFE state or VFE state and a loaded descriptor.
        WalkerState = "walker-state",
        /// A kernel does nothing that the hardware forbids or would hang on.
        InvalidKernel = "invalid-kernel",
    }
    Strict {
        /// An ioctl's flags, sizes, alignments and addresses are ones that i915 accepts.
        IoctlArguments = "ioctl-arguments",
        /// A handle, context or sync object is used only while it exists.
        UnknownHandle = "unknown-handle",
        /// The objects of one batch do not overlap.
        ObjectOverlap = "object-overlap",
        /// An address passes to another object only once its old owner is idle.
        BusyAddress = "busy-address",
        /// A batch ends within 20 seconds of becoming ready.
        RequestTimeLimit = "request-time-limit",
        /// Commands, state and code stay as they were submitted until the GPU has read them.
        ChangedAfterSubmit = "changed-after-submit",
        /// A command or structure has its generation's length, and no reserved bit set.
        ReservedBits = "reserved-bits",
        /// Qword writes, descriptor tables and payloads are aligned.
        Alignment = "alignment",
        /// A batch writes only the registers that are open to it, and names none of another engine's.
        RegisterAllowList = "register-allow-list",
        /// A `PIPE_CONTROL` combines only bits that work together.
        PipeControlBits = "pipe-control-bits",
        /// What the command streamer reads ahead of a batch's last command is listed: 512 bytes to 2 KiB.
        CommandPadding = "command-padding",
        /// The 512 bytes after a kernel's code are listed, because instructions are fetched ahead.
        CodePadding = "code-padding",
        /// A stall, on Gen9 with a flush, comes between a walker and `MEDIA_VFE_STATE` or `CFE_STATE`.
        StallBeforeVfe = "stall-before-vfe",
        /// A stall and a flush come between a walker and a change of pipeline, mode, base addresses or L3 partition.
        FlushBeforeStateChange = "flush-before-state-change",
        /// `MEDIA_STATE_FLUSH` follows a walker before the next descriptor load or the batch's end.
        MediaStateFlush = "media-state-flush",
        /// On Gen12, descriptors are loaded again after a visit to another pipeline.
        DescriptorReload = "descriptor-reload",
        /// On Gen12, base addresses and the compute mode are set outside the GPGPU pipeline (Wa_1607854226).
        StateIn3dPipeline = "state-in-3d-pipeline",
        /// On Gen9 and Alder Lake-N, a stall of its own precedes each post-sync write (Wa_14014966230).
        StallBeforePostSync = "stall-before-post-sync",
        /// On Gen9, the texture cache is invalidated before one image is sampled in a second format.
        RedescribedSurface = "redescribed-surface",
        /// A work-group's threads and local memory fit in a subslice, and walker and descriptor agree on them.
        GroupShape = "group-shape",
        /// A walker's payload covers what its threads read, and fits in a URB entry.
        PayloadSize = "payload-size",
        /// Descriptors, payloads, code and scratch lie within the sizes of their heaps.
        HeapBounds = "heap-bounds",
        /// Scratch memory has room for every thread id of the unfused part.
        ScratchSize = "scratch-size",
        /// The L3 partition has local memory when a Gen9 kernel uses it, and Gen11's bit 9 (Wa_1406697149).
        L3Partition = "l3-partition",
        /// Kernels can be preempted between work-groups, or within threads with a system routine before Gen12.
        Preemption = "preemption",
        /// On Gen11 a descriptor prefetches no samplers (Wa_1606682166).
        SamplerPrefetch = "sampler-prefetch",
        /// A cache policy is one that i915 defines, and not an L1 one for memory that a kernel writes.
        CachePolicy = "cache-policy",
        /// A buffer that a kernel writes through L3 shares no cache line with host data that the CPU is writing.
        SharedCacheLine = "shared-cache-line",
        /// A stall comes between two walkers or blits of which one writes what the other touches, atomics apart.
        MissingStall = "missing-stall",
        /// A read-only cache is invalidated, after the flush, before it serves what the same batch wrote.
        StaleCache = "stale-cache",
        /// A fence is written only after a stall and a data cache flush for the work before it.
        EarlyFence = "early-fence",
        /// Xe-HPG generates local ids only for a size that it can count through, and that fills the threads.
        LocalIds = "local-ids",
        /// A copy or fill has at most 16384 rows and pixels in a row, and a copy does not overlap itself.
        BlitShape = "blit-shape",
    }
    Cautious {
        /// Without a shared last-level cache, an object with a write-back mapping is made coherent.
        IncoherentMapping = "incoherent-mapping",
        /// A context that runs kernels is not recoverable, or it would carry on after a reset with its state lost.
        RecoverableContext = "recoverable-context",
        /// The host memory of a listed userptr object is mapped and writable until its batch ends. On a discrete GPU, its first batch may find out.
        UserptrMemory = "userptr-memory",
        /// A batch lists each object once. i915 lets a repeat pass, but checks and pins it again.
        ListedTwice = "listed-twice",
        /// A forked child makes no ioctl on its parent's descriptor.
        InheritedDescriptor = "inherited-descriptor",
        /// On Gemini Lake, barriers are switched to compute mode, as in Mesa.
        BarrierMode = "barrier-mode",
        /// The stall between dependent walkers also flushes the data port, as Mesa's does.
        MissingFlush = "missing-flush",
        /// The state and texture caches are invalidated after base addresses change within a batch, as in Mesa.
        InvalidateAfterBaseChange = "invalidate-after-base-change",
        /// A flush directly precedes DG2's compute mode (Wa_14015782607), and a stall Arrow Lake-H's pipeline.
        FlushBeforeMode = "flush-before-mode",
        /// On DG2, matrix kernels run unfused if their work-groups would leave half a fused pair idle.
        FusedMatrix = "fused-matrix",
        /// A fill of four narrow rows comes between a blit and an `MI_FLUSH_DW` that writes (Wa_16018063123).
        DummyBlit = "dummy-blit",
        /// With a small BAR, an object in device memory is mapped only if it was created for CPU access.
        CpuAccess = "cpu-access",
    }
    KernelAuthor {
        /// A kernel stays within its buffers.
        BufferBounds = "buffer-bounds",
        /// A kernel stays within its local memory.
        LocalBounds = "local-bounds",
        /// All threads of a work-group reach each barrier.
        DivergentBarrier = "divergent-barrier",
    }
}
