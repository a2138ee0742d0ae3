//! The checks above the kernel: the ICD loader, vendor files, IGC, the cache and the flags.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use niobe_compiler::{Family, Installation};

use super::Finding;
use crate::files;
use crate::vendors::{self, VendorFile};

/// Loads a library as a program would, and looks for `symbol`.
fn try_library(library: impl AsRef<OsStr>, symbol: &str) -> Result<(), String> {
    // SAFETY: these are the libraries that every OpenCL program on this system loads. Nothing in them is called, and
    // they are never unloaded.
    let found = unsafe {
        libloading::Library::new(library.as_ref())
            .and_then(|library| std::mem::ManuallyDrop::new(library).get::<*const ()>(symbol).map(drop))
    };
    found.map_err(|error| anyhow::Error::from(error).root_cause().to_string())
}

pub fn loader() -> Finding {
    match try_library("libOpenCL.so.1", "clGetPlatformIDs") {
        Ok(()) => Finding::ok("loader", "libOpenCL.so.1 loads"),
        Err(cause) => Finding::error("loader", cause, "sudo apt install ocl-icd-libopencl1"),
    }
}

pub fn vendor_files(root: &Path) -> Vec<Finding> {
    let chosen = std::env::var_os("OCL_ICD_VENDORS")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let folder = chosen
        .clone()
        .unwrap_or_else(|| files::under(root, vendors::SYSTEM_FOLDER));
    let mut findings = Vec::new();
    let (mut niobe, mut intel) = (false, false);
    for file in chosen
        .as_deref()
        .map_or_else(|| vendors::read(&folder), vendors::read_chosen)
    {
        match check_library(&file, root) {
            Ok(()) => (niobe, intel) = (niobe || file.is_niobe(), intel || file.is_intel()),
            Err(cause) => {
                let fix = format!("reinstall that driver, or remove {}", file.path.display());
                findings.push(Finding::warning(
                    "vendors",
                    format!("{} {cause}", file.path.display()),
                    fix,
                ));
            }
        }
    }

    let absent = format!("no vendor file in {} leads to Niobe", folder.display());
    findings.push(match (niobe, intel, chosen) {
        (false, _, Some(_)) => Finding::error("vendors", absent, "unset OCL_ICD_VENDORS, which names that place"),
        (false, _, None) => Finding::error("vendors", absent, "sudo niobe install, or niobe run -- PROGRAM"),
        (true, true, _) => {
            let message = "Niobe and Intel's driver both offer the GPU, and some programs refuse to choose";
            Finding::warning("vendors", message, "sudo niobe install --only")
        }
        (true, false, _) => Finding::ok("vendors", format!("Niobe is registered in {}", folder.display())),
    });
    findings
}

/// Another vendor's library is not loaded unless that is the only way to find it.
fn check_library(file: &VendorFile, root: &Path) -> Result<(), String> {
    let library = if file.library.is_absolute() {
        files::under(root, &file.library)
    } else {
        file.library.clone()
    };
    if library.as_os_str().is_empty() {
        Err("is empty or unreadable".into())
    } else if file
        .library
        .to_string_lossy()
        .trim_matches([' ', '\t', '\r', '\u{feff}'])
        != file.library.as_os_str()
    {
        Err(format!(
            "has a space, a Windows line end or a byte-order mark, which loaders take for part of {:?}",
            file.library
        ))
    } else if file.library.is_absolute() && !library.is_file() {
        Err(format!("names {:?}, which does not exist", file.library))
    } else if file.is_niobe() || !file.library.is_absolute() {
        try_library(library, "clGetExtensionFunctionAddress").map_err(|cause| format!("leads to no driver: {cause}"))
    } else {
        Ok(())
    }
}

/// With no GPU to go by, the compiler is checked for the software GPU's default.
pub fn compilers(families: &BTreeSet<Family>) -> Vec<Finding> {
    let families = if families.is_empty() {
        &BTreeSet::from([Family::Gen12Lp])
    } else {
        families
    };
    families.iter().map(|&family| compiler(family)).collect()
}

fn compiler(family: Family) -> Finding {
    let fix = format!("sudo apt install {}", Installation::packages(family));
    let Ok(installation) = Installation::find(family) else {
        return Finding::error("compiler", Installation::absence(family), fix);
    };
    let libraries = [installation.front_end(), installation.back_end()];
    match libraries
        .iter()
        .try_for_each(|library| try_compiler(installation, library))
    {
        Ok(()) => Finding::ok(
            "compiler",
            format!("{} serves {family}", installation.back_end().display()),
        ),
        Err(cause) => Finding::error("compiler", format!("IGC does not load: {cause}"), fix),
    }
}

/// An IGC from another system loads only under that system's dynamic loader, which can tell whether it would.
fn try_compiler(installation: &Installation, library: &Path) -> Result<(), String> {
    let Some(mut loader) = installation.own_loader() else {
        return try_library(library, "CIFCreateMain");
    };
    let output = loader
        .arg("--list")
        .arg(library)
        .output()
        .map_err(|error| error.to_string())?;
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().into())
    }
}

pub fn cache() -> Finding {
    const SLOW: &str = "so every run compiles its programs again";
    if !niobe_debug_flags::CachePersistent.get() {
        let fix = "unset NIOBE_CachePersistent and NEO_CACHE_PERSISTENT";
        return Finding::warning("cache", format!("the cache is switched off, {SLOW}"), fix);
    }
    let fix = "set NIOBE_CacheDir to a folder that you can write to";
    let Some(folder) = niobe_compiler::user_directory() else {
        return Finding::warning("cache", format!("HOME is not set, {SLOW}"), fix);
    };
    // The folder is made on first use, so its nearest existing ancestor is tried instead.
    let existing = folder
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(".".as_ref());
    match tempfile::tempfile_in(existing).and_then(|mut file| std::io::Write::write_all(&mut file, b"probe")) {
        Ok(()) => Finding::ok("cache", format!("{} is writable", folder.display())),
        Err(error) => Finding::warning("cache", format!("{}: {}, {SLOW}", folder.display(), error.kind()), fix),
    }
}

pub fn flags() -> impl Iterator<Item = Finding> {
    let complaints = niobe_debug_flags::read_settings(std::env::vars_os()).complaints;
    complaints
        .into_iter()
        .map(|complaint| Finding::warning("flags", complaint, "see niobe flags"))
}
