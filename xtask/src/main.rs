//! The project's chores: `cargo xtask --help`.

mod apps;
mod builtins;
mod cts;
mod deb;
mod expected;
mod kernel_bench;
mod packages;
mod piglit;
mod random_kernels;
mod shell;
mod suite;
mod totals;

use anyhow::Result;
use clap::Parser;

use crate::shell::cargo;

const PYTHON_FOLDERS: [&str; 3] = ["bench", "examples", "tests/apps"];

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Render a picture on the GPU, check it and write it to target/demo.png
    Demo,
    /// Run the unit tests, the end-to-end tests and samples of piglit and of real applications
    Test,
    /// Time each family of calls beside Intel's driver, with kernel execution off; then, with no arguments, bench-kernels
    Bench {
        /// Run only the cases whose names contain one of these
        filters: Vec<String>,
        /// The software GPU
        #[arg(long, default_value = "tgl")]
        gpu: String,
    },
    /// Check the formatting and run the linters
    Lint,
    /// Compile the kernels that the driver embeds
    Builtins(builtins::Builtins),
    /// Make a Debian package in target/debian
    Deb(deb::Deb),
    /// Run piglit's OpenCL tests and compare with the recorded results
    Piglit(suite::Options),
    /// Run real applications and compare with the recorded results
    Apps(suite::Options),
    /// Run a built OpenCL-CTS and compare with the recorded results
    Cts(cts::Cts),
    /// Run random kernels, or each instruction of SPIR-V, and compare with an interpreter's results
    RandomKernels(random_kernels::Options),
    /// Write the sums of the recorded results into docs/test-results.md
    Totals,
    /// Time kernels on the software GPU, beside Oclgrind and PoCL
    BenchKernels(kernel_bench::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo(),
        Task::Test => test(),
        Task::Bench { filters, gpu } => bench(&filters, &gpu),
        Task::Lint => lint(),
        Task::Builtins(builtins) => builtins.run(),
        Task::Deb(deb) => deb.run(),
        Task::Piglit(options) => piglit::run(&options),
        Task::Apps(options) => apps::run(&options),
        Task::Cts(cts) => cts.run(),
        Task::RandomKernels(options) => options.run(),
        Task::Totals => totals::write(),
        Task::BenchKernels(options) => kernel_bench::run(&options),
    }
}

fn demo() -> Result<()> {
    packages::install(&[packages::DRIVER])?;
    shell::run(cargo().args(["build", "--package=niobe-demo"]))?;
    let [niobe, demo] = ["niobe", "niobe-demo"].map(niobe_tests::built);
    shell::run(
        shell::in_root(niobe)
            .args(["run", "--"])
            .arg(demo)
            .arg("target/demo.png"),
    )
}

fn test() -> Result<()> {
    packages::install(&[
        packages::DRIVER,
        packages::INTEL,
        packages::TESTS,
        packages::PYOPENCL,
        packages::PIGLIT,
    ])?;
    shell::run(cargo().args(["test", "--workspace", "--no-fail-fast"]))?;
    piglit::run_samples()?;
    apps::run_sample()
}

fn bench(filters: &[String], gpu: &str) -> Result<()> {
    packages::install(&[packages::DRIVER, packages::INTEL, packages::TESTS, packages::PYOPENCL])?;
    shell::run(
        cargo()
            .args(["run", "--release", "--package=niobe-bench", "--"])
            .args(filters)
            .env("E2E_GPU", gpu),
    )?;
    if filters.is_empty() && gpu == "tgl" {
        kernel_bench::run(&kernel_bench::Options::default())
    } else {
        Ok(())
    }
}

fn lint() -> Result<()> {
    packages::install(&[packages::LINTERS])?;
    shell::run(cargo().args(["fmt", "--all", "--check"]))?;
    shell::run(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--locked",
        "--",
        "--deny=warnings",
    ]))?;
    shell::run(shell::in_root("shellcheck").arg(".ci/run"))?;
    shell::run(shell::in_root("/usr/bin/pyflakes3").args(PYTHON_FOLDERS))?;
    shell::run(shell::in_root("/usr/bin/mypy").args(PYTHON_FOLDERS))
}
