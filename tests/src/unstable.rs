//! Later releases of IGC and of Intel's driver, and Khronos' ICD loader, which Debian 12 lacks, unpacked from Debian
//! unstable into cargo's target folder.
//!
//! The first two need that system's C library too, so whatever loads them runs under its dynamic loader. Nothing is installed,
//! and no privilege is needed. The first use downloads the packages; deleting the folder brings them up to date.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::Outcome;

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const DEFAULT_MIRROR: &str = "http://deb.debian.org/debian";

/// The folder of IGC 2 and Intel's newest driver. `E2E_ROOT` names a system to use in place of a download.
pub fn libraries() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let root = std::env::var_os("E2E_ROOT").map(PathBuf::from);
        // Intel's driver depends on all the rest.
        root.unwrap_or_else(|| root_with("intel-opencl-icd", "debian-unstable"))
            .join(LIBRARIES)
    });
    &FOLDER
}

/// The folder of the last IGC 1 and Intel's driver for it.
pub fn legacy_libraries() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> =
        LazyLock::new(|| root_with("intel-opencl-icd-legacy", "debian-unstable-legacy").join(LIBRARIES));
    &FOLDER
}

/// Khronos' `libOpenCL.so.1`. Its package conflicts with ocl-icd's, so it has a root of its own.
pub fn khronos_loader() -> PathBuf {
    root_with("khronos-opencl-icd-libopencl1", "debian-unstable-khronos")
        .join(LIBRARIES)
        .join("libOpenCL.so.1")
}

/// The words to put before a program's path, so that it can load these `libraries`.
pub fn launcher(libraries: &Path) -> [PathBuf; 3] {
    [
        libraries.join("ld-linux-x86-64.so.2"),
        "--library-path".into(),
        libraries.into(),
    ]
}

fn root_with(package: &str, name: &str) -> PathBuf {
    unpack(package, name).unwrap_or_else(|error| panic!("cannot unpack Debian unstable's {package}: {error}"))
}

fn unpack(package: &str, name: &str) -> io::Result<PathBuf> {
    let folder = crate::run::profile_folder()
        .parent()
        .expect("a profile's folder lies in the target folder");
    let root = folder.join(name);
    let lock = File::create(root.with_extension("lock"))?;
    lock.lock()?;
    if !root.exists() {
        eprintln!("Unpacking Debian unstable's {package} into {}", root.display());
        let work = tempfile::tempdir_in(folder)?;
        let partial = work.path().join("root");
        for file in download(package, work.path())? {
            Outcome::of(Command::new("dpkg-deb").arg("--extract").args([&file, &partial])).passed();
        }
        fs::rename(partial, &root)?;
    }
    Ok(root)
}

/// Has apt fetch and verify `package` and all that it needs, as for an empty system, whose state it keeps in `work`.
fn download(package: &str, work: &Path) -> io::Result<Vec<PathBuf>> {
    let [sources, status, lists, archives] =
        ["sources.list", "status", "lists", "archives"].map(|name| work.join(name));
    fs::write(
        &sources,
        format!("deb [arch=amd64 signed-by={KEYRING}] {} unstable main\n", mirror()),
    )?;
    fs::write(&status, "")?;
    [&lists, &archives]
        .iter()
        .try_for_each(|folder| fs::create_dir_all(folder.join("partial")))?;
    let places = [
        ("Etc::SourceList", sources.as_path()),
        ("Etc::SourceParts", "/dev/null".as_ref()),
        ("State::Status", &status),
        ("State::Lists", &lists),
        ("State", work),
        ("Cache", work),
    ];
    for task in [
        &["update", "--error-on=any"][..],
        &["install", "--download-only", "--no-install-recommends", package],
    ] {
        let places = places.map(|(name, path)| format!("--option=Dir::{name}={}", path.display()));
        Outcome::of(
            Command::new("apt-get")
                .args(["--yes", "--option=Debug::NoLocking=true"])
                .args(places)
                .args(task),
        )
        .passed();
    }
    let mut packages = fs::read_dir(archives)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    packages.retain(|path| path.extension().is_some_and(|extension| extension == "deb"));
    Ok(packages)
}

/// The Debian mirror that this system uses.
fn mirror() -> String {
    let query = [
        "indextargets",
        "--format=$(REPO_URI)",
        "Origin: Debian",
        "Label: Debian",
    ];
    Outcome::of(Command::new("apt-get").args(query))
        .stdout
        .lines()
        .next()
        .unwrap_or(DEFAULT_MIRROR)
        .into()
}
