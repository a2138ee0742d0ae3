//! Finds the two libraries that the command hands to other programs.
//!
//! A build leaves them beside the executable, an installation has them in `lib/niobe`, and the executable that
//! `cargo install` makes carries them and unpacks them on first use.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub const DRIVER: &str = "libniobe.so";
pub const SOFTWARE_GPU: &str = "libniobe_sim.so";
/// Where the libraries are installed, under a prefix.
pub const INSTALLED_FOLDER: &str = "lib/niobe";

#[cfg(carries_libraries)]
const CARRIED: &[(&str, &[u8])] = &[
    (
        DRIVER,
        include_bytes!(concat!(env!("CARRIED_LIBRARIES"), "/libniobe.so")),
    ),
    (
        SOFTWARE_GPU,
        include_bytes!(concat!(env!("CARRIED_LIBRARIES"), "/libniobe_sim.so")),
    ),
];
#[cfg(not(carries_libraries))]
const CARRIED: &[(&str, &[u8])] = &[];

/// The absolute path of the OpenCL driver.
pub fn driver() -> Result<PathBuf> {
    find(DRIVER)
}

/// The absolute path of the software GPU.
pub fn software_gpu() -> Result<PathBuf> {
    find(SOFTWARE_GPU)
}

/// The contents of the library called `name`.
pub fn read(name: &str) -> Result<Vec<u8>> {
    carried(name).map_or_else(|| Ok(std::fs::read(find(name)?)?), |bytes| Ok(bytes.into()))
}

fn carried(name: &str) -> Option<&'static [u8]> {
    CARRIED
        .iter()
        .find(|(carried, _)| *carried == name)
        .map(|&(_, bytes)| bytes)
}

fn find(name: &str) -> Result<PathBuf> {
    if let Some(bytes) = carried(name) {
        return unpack(name, bytes);
    }
    let executable = std::env::current_exe().context("cannot find the niobe executable")?;
    let beside = executable.with_file_name(name);
    let installed = executable
        .ancestors()
        .nth(2)
        .map(|prefix| prefix.join(INSTALLED_FOLDER).join(name));
    [beside.clone()]
        .into_iter()
        .chain(installed)
        .find(|path| path.is_file())
        .with_context(|| {
            format!(
                "{} is missing; `cargo build` makes it, and `cargo install --path` needs `--features carry-libraries`",
                beside.display()
            )
        })
}

/// The folder is named after the contents, so that two versions of the command do not disturb each other.
fn unpack(name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let cache = niobe_compiler::user_directory().context("cannot unpack the libraries: set HOME or NIOBE_CacheDir")?;
    let path = std::path::absolute(cache)?
        .join(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes)))
        .join(name);
    if !path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
        crate::files::replace(&path, bytes, crate::files::READABLE)?;
    }
    Ok(path)
}
