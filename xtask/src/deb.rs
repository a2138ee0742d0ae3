//! `cargo xtask deb`: installs into an empty root with `niobe install`, and has dpkg's tools make a package of it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{packages, shell};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BINARIES: [&str; 3] = [
    "usr/bin/niobe",
    "usr/lib/niobe/libniobe.so",
    "usr/lib/niobe/libniobe_sim.so",
];

/// IGC is loaded at run time, where dpkg-shlibdeps cannot see it. Intel's own packages name it differently.
const CONTROL: &str = "\
Package: niobe
Architecture: amd64
Section: libs
Priority: optional
Provides: opencl-icd
Recommends: ocl-icd-libopencl1
Description: OpenCL driver for Intel GPUs, with a software GPU to test on
 Niobe runs OpenCL 3.0 programs on the Intel GPUs that the i915 kernel
 driver serves. The niobe command checks an installation, and runs programs on
 a software GPU where there is no real one.
";
const DEPENDENCIES: &str = "libopencl1, libigc1 | libigc2 | intel-igc-core | intel-igc-core-2, \
                            libigdfcl1 | libigdfcl2 | intel-igc-opencl | intel-igc-opencl-2";

/// Brings back Intel's driver if `niobe install --only` has hidden it.
const BEFORE_REMOVAL: &str = "#!/bin/sh
set -e
if [ \"$1\" = remove ]; then
    \"$DPKG_ROOT/usr/bin/niobe\" uninstall --root \"$DPKG_ROOT/\" >/dev/null
fi
";

#[derive(clap::Args)]
pub struct Deb {
    /// The package's Maintainer field
    #[arg(long, default_value = "Unmaintained local build <root@localhost>")]
    maintainer: String,
    /// Package the everyday build, to try the packaging quickly
    #[arg(long)]
    debug: bool,
    /// Where to write the package
    #[arg(long, value_name = "DIR", default_value = "target/debian")]
    output: PathBuf,
}

impl Deb {
    pub fn run(&self) -> Result<()> {
        packages::install(&[packages::PACKAGING])?;
        let niobe = self.build()?;
        let work = tempfile::tempdir()?;
        let root = work.path().join("debian/niobe");
        shell::run(
            Command::new(niobe)
                .args(["install", "--prefix=/usr", "--root"])
                .arg(&root),
        )?;
        shell::run(
            Command::new("strip")
                .current_dir(&root)
                .arg("--strip-unneeded")
                .args(BINARIES),
        )?;
        for (source, name) in [("LICENSE", "copyright"), ("CHANGELOG.md", "changelog")] {
            write(
                &root.join("usr/share/doc/niobe").join(name),
                &fs::read_to_string(shell::root().join(source))?,
                0o644,
            )?;
        }
        let documents = ["usr/share/man/man1/niobe.1", "usr/share/doc/niobe/changelog"];
        shell::run(Command::new("gzip").current_dir(&root).arg("-9n").args(documents))?;

        let dependencies = format!("{}, {DEPENDENCIES}", linked_libraries(work.path())?);
        let control = format!(
            "Version: {VERSION}\nMaintainer: {}\nDepends: {dependencies}\n{CONTROL}",
            self.maintainer
        );
        write(&root.join("DEBIAN/control"), &control, 0o644)?;
        // The vendor file is not a conffile: one that outlived the package would point the loader at nothing.
        write(&root.join("DEBIAN/prerm"), BEFORE_REMOVAL, 0o755)?;
        shell::run(Command::new("chmod").args(["-R", "a+rX,go-w"]).arg(&root))?;

        let output = shell::root().join(&self.output);
        fs::create_dir_all(&output)?;
        shell::run(
            Command::new("dpkg-deb")
                .args(["--root-owner-group", "-Zgzip", "--build"])
                .args([root, output]),
        )
    }

    /// Gives the path of the command.
    fn build(&self) -> Result<PathBuf> {
        if self.debug {
            return Ok(niobe_tests::built("niobe"));
        }
        let packages = ["--package=niobe", "--package=niobe-icd", "--package=niobe-sim"];
        shell::run(shell::cargo().args(["build", "--release", "--locked"]).args(packages))?;
        Ok(std::env::current_exe()?
            .ancestors()
            .nth(2)
            .context("xtask lies in the target folder")?
            .join("release/niobe"))
    }
}

/// The packages that the binaries are linked against. dpkg-shlibdeps insists on a source package around it.
fn linked_libraries(work: &Path) -> Result<String> {
    write(&work.join("debian/control"), "Source: niobe\n", 0o644)?;
    let binaries = BINARIES.map(|binary| Path::new("debian/niobe").join(binary));
    let output = Command::new("dpkg-shlibdeps")
        .current_dir(work)
        .arg("-O")
        .args(binaries)
        .output()?;
    ensure!(
        output.status.success(),
        "dpkg-shlibdeps failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?
        .trim()
        .trim_start_matches("shlibs:Depends=")
        .into())
}

fn write(path: &Path, text: &str, mode: u32) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)?;
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}
