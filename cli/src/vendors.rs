//! Vendor files, which tell the ICD loader where the drivers are.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{files, libraries};

pub const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";
/// Added to a vendor file's name to hide it, as loaders read only names that end in `.icd`.
pub const HIDDEN_EXTENSION: &str = "disabled-by-niobe";

pub struct VendorFile {
    pub path: PathBuf,
    /// The first line as the loader reads it: a path, or a name to look for on the library path.
    pub library: PathBuf,
}

impl VendorFile {
    fn read(path: PathBuf) -> Self {
        let text = std::fs::read(&path).unwrap_or_default();
        let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        Self {
            library: OsStr::from_bytes(line).into(),
            path,
        }
    }

    pub fn is_niobe(&self) -> bool {
        self.library.ends_with(libraries::DRIVER)
    }

    /// Whether it names Intel's driver for GPUs, current or legacy.
    pub fn is_intel(&self) -> bool {
        self.library
            .file_name()
            .is_some_and(|name| name.as_bytes().starts_with(b"libigdrcl"))
    }
}

/// The vendor files in `folder`.
pub fn read(folder: &Path) -> Vec<VendorFile> {
    with_extension(folder, "icd")
}

/// What ocl-icd makes of `OCL_ICD_VENDORS`, which may name a folder, one vendor file or a driver.
pub fn read_chosen(chosen: &Path) -> Vec<VendorFile> {
    match chosen.extension() {
        _ if chosen.is_dir() => read(chosen),
        Some(extension) if extension == "icd" => {
            let is_bare_name = chosen.components().count() == 1;
            let installed = Some(Path::new(SYSTEM_FOLDER).join(chosen)).filter(|path| is_bare_name && path.exists());
            vec![VendorFile::read(installed.unwrap_or_else(|| chosen.into()))]
        }
        _ => vec![VendorFile {
            path: "OCL_ICD_VENDORS".into(),
            library: chosen.into(),
        }],
    }
}

/// The vendor files in `folder` that `niobe install --only` has hidden.
pub fn read_hidden(folder: &Path) -> Vec<VendorFile> {
    with_extension(folder, HIDDEN_EXTENSION)
}

fn with_extension(folder: &Path, extension: &str) -> Vec<VendorFile> {
    let paths = files::list(folder)
        .into_iter()
        .filter(|path| path.extension() == Some(extension.as_ref()));
    paths.map(VendorFile::read).collect()
}
