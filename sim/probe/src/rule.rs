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
        /// A walker needs the GPGPU pipeline, base addresses, VFE state and a loaded descriptor.
        WalkerState = "walker-state",
        /// A kernel does nothing that the hardware forbids or would hang on.
        InvalidKernel = "invalid-kernel",
    }
    Strict {
        /// An ioctl's flags, sizes, alignments and addresses are ones that i915 accepts.
        IoctlArguments = "ioctl-arguments",
        /// A handle, context or sync object is used only while it exists.
        UnknownHandle = "unknown-handle",
        /// The objects of one batch do not overlap, and none is listed twice.
        ObjectOverlap = "object-overlap",
        /// An address passes to another object only once its old owner is idle.
        BusyAddress = "busy-address",
        /// A batch ends within 20 seconds of becoming ready.
        RequestTimeLimit = "request-time-limit",
    }
    Cautious {
        /// The host memory of a listed userptr object is mapped and writable until its batch ends.
        UserptrMemory = "userptr-memory",
        /// A forked child makes no ioctl on its parent's descriptor.
        InheritedDescriptor = "inherited-descriptor",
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
