//! The suites of the CTS that apply, and the options that make each small enough for a software GPU.

/// A program of the CTS.
pub struct Suite {
    /// The program's name after `test_`.
    pub name: &'static str,
    /// The options of every run, between spaces.
    pub options: &'static str,
    /// The ways in which each test is run: an ending for its name, and more options.
    pub modes: &'static [(&'static str, &'static str)],
    /// The machine's memory as the drivers are told it, since several tests fill the largest object that they may have.
    pub memory_mib: u32,
}

const fn suite(name: &'static str, options: &'static str) -> Suite {
    Suite {
        name,
        options,
        modes: &[("", "")],
        memory_mib: 384,
    }
}

/// All the precisions that the device has, and doubles alone.
const PRECISIONS: &[(&str, &str)] = &[(":all", ""), (":double", "-f -g -r")];

const LEVELS: &[(&str, &str)] = &[("", ""), (":mipmaps", "test_mipmaps")];
/// Every format with every sampler takes minutes for each kind of image, most of them in the suite's own arithmetic.
const STREAMS: &[(&str, &str)] = &[
    (":formats", "no_offsets CL_ADDRESS_CLAMP UNNORMALIZED"),
    (":samplers", "CL_RGBA CL_UNORM_INT8"),
    (":mipmaps", "test_mipmaps uint"),
];

pub const SUITES: &[Suite] = &[
    // It wants half of the largest object to be 128 MiB.
    Suite {
        memory_mib: 704,
        ..suite("api", "")
    },
    suite("atomics", ""),
    suite("basic", ""),
    Suite {
        modes: PRECISIONS,
        ..suite("bruteforce", "-w -m -[1024]")
    },
    suite("buffers", ""),
    suite(
        "c11_atomics",
        "-internalIterations 100 -maxDeviceThreads 128 -noGlobalVariables -noGenericAddressSpace",
    ),
    Suite {
        modes: LEVELS,
        ..suite("cl_copy_images", "small_images")
    },
    suite("cl_fill_images", "small_images"),
    suite("cl_get_info", "small_images"),
    suite("cl_khr_command_buffer", ""),
    Suite {
        modes: LEVELS,
        ..suite("cl_read_write_images", "small_images")
    },
    suite("commonfns", ""),
    suite("compiler", ""),
    suite("computeinfo", ""),
    suite("conversions", "-w -4 -m -[32768]"),
    suite("device_timer", ""),
    suite("events", ""),
    suite("generic_address_space", ""),
    suite("geometrics", ""),
    suite("half", "-w -[8192]"),
    Suite {
        modes: STREAMS,
        ..suite("image_streams", "")
    },
    suite("integer_ops", ""),
    suite("kernel_image_methods", ""),
    suite("mem_host_flags", ""),
    suite("multiples", ""),
    suite("non_uniform_work_group", ""),
    suite("printf", ""),
    suite("profiling", ""),
    suite("relationals", ""),
    suite("samplerless_reads", "small_images"),
    suite("select", "-w -[4096]"),
    suite("spirv_new", "--spirv-binaries-path spirv_bin"),
    suite("subgroups", ""),
    suite("svm", ""),
    suite("vectors", ""),
    suite("workgroups", ""),
];
