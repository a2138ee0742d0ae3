//! Finds the two libraries that the command hands to other programs.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The absolute path of the OpenCL driver.
pub fn driver() -> Result<PathBuf> {
    beside_executable("libniobe.so")
}

/// The absolute path of the software GPU.
pub fn software_gpu() -> Result<PathBuf> {
    beside_executable("libniobe_sim.so")
}

fn beside_executable(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe().context("cannot find the niobe executable")?.with_file_name(name);
    ensure!(path.is_file(), "{} is missing; `cargo build` makes it", path.display());
    Ok(path)
}
