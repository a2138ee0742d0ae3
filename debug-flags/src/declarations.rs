//! Every flag. The static, its parser, `niobe flags` and `docs/flags.md` all come from its one line here.

use crate::{Declaration, DeviceId, DispatchMode, Flag, Size, Text, Value};

macro_rules! flags {
    ($($name:ident $(or $alias:ident)?: $type:ty = $default:literal, $help:literal;)*) => {
        $(
            #[doc = $help]
            #[allow(non_upper_case_globals, reason = "the static is spelt as users spell the flag")]
            pub static $name: Flag<$type> = Flag::new(Declaration::new(
                stringify!($name),
                &[$(stringify!($alias))?],
                <$type>::SYNTAX,
                $default,
                $help,
                <$type>::parse,
            ));
        )*

        /// All flags, in the order of their declarations.
        pub static ALL: &[&Declaration] = &[$($name.declaration()),*];
    };
}

flags! {
    // Scheduling
    EnableAsyncEventsHandler: bool = "1", "Run callbacks and submit batches from background threads. When off, the driver starts no thread and callbacks fire inside API calls.";
    MakeEachEnqueueBlocking: bool = "0", "Wait for each command before its enqueue returns, unless it waits for a user event.";
    CsrDispatchMode: DispatchMode = "adaptive", "When batches go to the GPU: a lone command at once and a burst together, every command at once, or only at a flush or wait.";
    FlushAllCaches: bool = "0", "Flush and invalidate every GPU cache after each command.";
    DisableZeroCopyForBuffers: bool = "0", "Copy the memory of CL_MEM_USE_HOST_PTR buffers instead of using it in place.";

    // Devices
    FilterDeviceId: Option<DeviceId> = "", "Offer only the GPUs with this PCI device id.";
    OverridePlatformName: Option<Text> = "", "Report this as CL_PLATFORM_NAME.";

    // Compiler
    InjectApiBuildOptions: Option<Text> = "", "Append these options to those of every build.";
    DumpKernels: bool = "0", "Write the source, options, SPIR-V, machine code and log of every build to the working directory.";
    EnableFP64Emulation or NEO_FP64_EMULATION: bool = "0", "Offer cl_khr_fp64 on GPUs without double precision, through slow emulation.";
    CompilerTimeout: u32 = "600", "Seconds after which a compilation is stopped and the build fails.";
    CompilerIdleTime: u32 = "10", "Seconds for which the compiler's process waits for another build. With 0, each build starts its own.";
    CompilerProcesses: u32 = "0", "How many of the compiler's processes may work at once. With 0, one for each core and 2 GiB of RAM, and at least two.";
    DeferCodeGeneration: bool = "1", "Let clBuildProgram return before all kernels of a large program have their machine code.";
    FilterBuiltInHeaders: bool = "1", "Give the front end only the declarations of the built-in functions that a program names. This changes no result.";
    IgcDirectory: Option<Text> = "", "Load Intel's compiler from this folder only, instead of the system's library path.";
    CachePersistent or NEO_CACHE_PERSISTENT: bool = "1", "Keep compiled programs on disk.";
    CacheDir or NEO_CACHE_DIR: Option<Text> = "", "The folder in which the cache's own folder, niobe, is made. When unset, $XDG_CACHE_HOME or ~/.cache.";
    CacheMaxSize or NEO_CACHE_MAX_SIZE: Size = "1G", "The cache's size limit; 0 means none. The programs unused for longest go first.";

    // Logging
    PrintDebugSettings: bool = "0", "Print the flags that are set.";
    PrintDebugMessages: bool = "0", "Print the cause of every error, and what the driver decides about devices and builds.";
    LogApiCalls: bool = "0", "Print every API call and its result.";
    PrintDriverDiagnostics: bool = "0", "Print the performance hints of cl_intel_driver_diagnostics for every context.";
    PrintDispatchParameters: bool = "0", "Print the kernel, sizes and SIMD width of every launch.";
    PrintExecutionBuffer: bool = "0", "Print every batch, decoded, as it is submitted.";
    PrintIoctlEntries: bool = "0", "Print every ioctl and its result.";
    Trace: Option<Text> = "", "Add a timeline of calls, commands, batches and callbacks to this file, for Perfetto, and print a summary at exit.";
    EventsTrackerEnable: bool = "0", "Write the graph of unfinished events as Graphviz when a wait is stuck, naming what it waits for.";
}
