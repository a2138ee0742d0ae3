//! The Debian packages that each chore needs, and their installation.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use anyhow::Result;

use crate::shell;

/// To run a program under the driver: the ICD loader and Intel's compiler.
pub const DRIVER: &[&str] = &["ocl-icd-libopencl1", "libigc1", "libigdfcl1"];
/// Intel's own driver, the peer in tests and benchmarks.
pub const INTEL: &[&str] = &["intel-opencl-icd"];
/// For `cargo test`.
pub const TESTS: &[&str] = &[
    "clinfo",
    "ffmpeg",
    "g++",
    "intel-media-va-driver",
    "libdrm-dev",
    "libigc-dev",
    "libigc-tools",
    "libigdfcl-dev",
    "ocl-icd-opencl-dev",
    "spirv-tools",
];
/// To assemble SPIR-V.
pub const SPIRV_TOOLS: &[&str] = &["spirv-tools"];
/// For `cargo xtask lint`.
pub const LINTERS: &[&str] = &["mypy", "pyflakes3", "shellcheck"];
/// For the benchmark.
pub const PYOPENCL: &[&str] = &["python3-mako", "python3-pyopencl"];
/// The other ways to run kernels without a GPU, which the kernel benchmark compares with.
pub const KERNEL_PEERS: &[&str] = &["oclgrind", "pocl-opencl-icd"];
/// For PyOpenCL's own tests.
pub const PYOPENCL_TESTS: &[&str] = &[
    "python-pyopencl-doc",
    "python3-mako",
    "python3-pyopencl",
    "python3-pytest",
];
/// For `cargo xtask deb`.
pub const PACKAGING: &[&str] = &["binutils", "dpkg-dev"];
/// Mesa's test suite.
pub const PIGLIT: &[&str] = &["piglit"];

/// Installs those that are missing, saying so first. Elsewhere than on Debian 12 it only names them.
pub fn install(lists: &[&[&str]]) -> Result<()> {
    let needed = BTreeSet::from_iter(lists.concat());
    let missing: Vec<&str> = needed.into_iter().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if !std::fs::read_to_string("/etc/debian_version").is_ok_and(|version| version.starts_with("12")) {
        eprintln!(
            "This needs your system's equivalents of these Debian 12 packages: {}",
            missing.join(" ")
        );
        return Ok(());
    }
    eprintln!("Installing these Debian packages with apt-get: {}", missing.join(" "));
    shell::run(apt_get()?.arg("update"))?;
    shell::run(
        apt_get()?
            .args(["install", "--yes", "--no-install-recommends"])
            .args(missing),
    )
}

fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}\n", package])
        .output();
    query.is_ok_and(|output| {
        output
            .stdout
            .split(|&byte| byte == b'\n')
            .any(|line| line == b"installed")
    })
}

fn apt_get() -> Result<Command> {
    let is_root = std::fs::metadata("/proc/self")?.uid() == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args([
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "--quiet",
        "--option=DPkg::Lock::Timeout=300",
    ]);
    Ok(command)
}
