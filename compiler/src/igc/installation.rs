//! Finding an IGC that supports a GPU, and telling it from any other, without loading it.

use std::ffi::{OsStr, OsString};
use std::hash::Hash;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use niobe_debug_flags as flags;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::helper::LOADER;
use crate::{BuildError, BuildErrorKind, Family};

/// Where Intel's own packages and the distributions put IGC, in the dynamic loader's usual order.
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// An installed IGC.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installation {
    directory: OsString,
    pub(crate) major: u32,
    /// What [`Installation::identify`] gave when it was found.
    pub(crate) identity: u128,
}

impl Installation {
    /// Finds the newest IGC that supports `family`, once for the life of the process. The error names the packages to install.
    pub fn find(family: Family) -> Result<&'static Self, BuildError> {
        static FOUND: [OnceLock<Installation>; Family::ALL.len()] = [const { OnceLock::new() }; _];
        let found = &FOUND[family as usize];
        if let Some(installation) = found.get() {
            return Ok(installation);
        }
        let installation = Self::search(family)?;
        let installation = Self {
            identity: installation.identify(),
            ..installation
        };
        Ok(found.get_or_init(|| installation))
    }

    fn search(family: Family) -> Result<Self, BuildError> {
        let directories = search_path();
        let mut candidates = majors(family).iter().flat_map(|&major| {
            directories.iter().map(move |directory| Self {
                directory: directory.into(),
                major,
                identity: 0,
            })
        });
        candidates
            .find(|candidate| candidate.back_end().exists() && candidate.front_end().exists())
            .ok_or_else(|| {
                let cause = format!(
                    "{}. Install {} (Debian, Ubuntu), intel-igc (Fedora) or intel-graphics-compiler (Arch), \
                 or name its folder in NIOBE_IgcDirectory.",
                    Self::absence(family),
                    Self::packages(family),
                );
                BuildError::new(BuildErrorKind::Unavailable, cause)
            })
    }

    /// Says what is missing when nothing is found for `family`.
    pub fn absence(family: Family) -> String {
        match majors(family) {
            [major] => {
                format!("Intel's graphics compiler (IGC) is not installed in version {major}, which {family} needs")
            }
            _ => "Intel's graphics compiler (IGC) is not installed".into(),
        }
    }

    /// The Debian packages that serve `family`.
    pub fn packages(family: Family) -> String {
        let pairs = majors(family)
            .iter()
            .rev()
            .map(|major| format!("libigc{major} libigdfcl{major}"));
        pairs.collect::<Vec<_>>().join(", or ")
    }

    /// Runs the dynamic loader beside IGC, if IGC was unpacked from another system together with its C library.
    pub fn own_loader(&self) -> Option<Command> {
        let directory = Path::new(&self.directory);
        let loader = directory.join(OsStr::from_bytes(LOADER.to_bytes()));
        let is_foreign = !SYSTEM_DIRECTORIES.iter().any(|system| directory == *system) && loader.exists();
        let mut command = is_foreign.then(|| Command::new(loader))?;
        command.arg("--library-path").arg(directory);
        Some(command)
    }

    /// The library that generates machine code.
    pub fn back_end(&self) -> PathBuf {
        self.library("igc")
    }

    /// The library that compiles OpenCL C.
    pub fn front_end(&self) -> PathBuf {
        self.library("igdfcl")
    }

    /// The major and minor version, as the name of the library's file has them. Without one it counts as the oldest.
    pub(crate) fn release(&self) -> [u32; 2] {
        let file = self.back_end().canonicalize().unwrap_or_default();
        let version = file
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix("libigc.so."));
        [
            self.major,
            version
                .and_then(|version| version.split('.').nth(1)?.parse().ok())
                .unwrap_or(0),
        ]
    }

    fn library(&self, name: &str) -> PathBuf {
        PathBuf::from(&self.directory).join(format!("lib{name}.so.{}", self.major))
    }

    /// Whether it is still as it was found: neither upgraded nor given other settings.
    pub(crate) fn is_unchanged(&self) -> bool {
        self.identify() == self.identity
    }

    /// A hash of what tells this compiler's output from another's: its files, and its own debug variables.
    /// Debian's build has no revision string, and reading one would mean loading the library.
    fn identify(&self) -> u128 {
        let hasher = &mut Xxh3::new();
        for library in [self.back_end(), self.front_end()] {
            let file = library.metadata().ok();
            (library, file.map(|file| (file.size(), file.mtime(), file.mtime_nsec()))).hash(hasher);
        }
        for variable in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"IGC_")) {
            variable.hash(hasher);
        }
        hasher.digest128()
    }
}

/// The major versions of IGC that support `family`, the best first. IGC 2 may abort when asked for Gen9 or Gen11, and
/// the IGC 1 of most distributions predates Meteor Lake, for which it makes code all the same.
fn majors(family: Family) -> &'static [u32] {
    match family {
        Family::Gen9 | Family::Gen11 => &[1],
        Family::Gen12Lp | Family::XeHpg => &[2, 1],
        Family::XeLpg => &[2],
    }
}

fn search_path() -> Vec<PathBuf> {
    if let Some(directory) = flags::IgcDirectory.get() {
        return vec![directory.as_path().into()];
    }
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let chosen = std::env::split_paths(&library_path).filter(|directory| !directory.as_os_str().is_empty());
    chosen.chain(SYSTEM_DIRECTORIES.iter().map(PathBuf::from)).collect()
}
