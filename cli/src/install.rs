//! `niobe install` and `niobe uninstall`. The Debian package is made by installing into an empty root.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::files::{self, EXECUTABLE, READABLE};
use crate::vendors::{self, VendorFile};
use crate::{Arguments, libraries};

const DEFAULT_PREFIX: &str = "/usr/local";
const PACKAGE_PREFIX: &str = "/usr";

#[derive(clap::Args)]
pub struct Location {
    /// The folder that gets bin, lib and share. Outside /usr it gets the vendor file too [default: /usr/local]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Work on the system whose root folder this is, such as a container's image
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
}

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    location: Location,
    /// Hide Intel's driver from programs, until `niobe uninstall` or an install without this option
    #[arg(long)]
    only: bool,
}

/// What is installed.
#[derive(Clone, Copy)]
enum Item {
    Library(&'static str),
    Command,
    Manual,
    Completions(Shell),
    VendorFile,
}

/// A location with its defaults filled in. Paths are as the installed system sees them.
struct Installation {
    root: PathBuf,
    prefix: PathBuf,
    vendors: PathBuf,
    /// Whether the files belong to the system's package, and so are not ours to write or remove.
    packaged: bool,
}

impl Install {
    pub fn execute(self) -> Result<ExitCode> {
        let installation = Installation::new(self.location)?;
        if installation.packaged {
            println!("Niobe is already installed, by the system's package.");
        } else {
            installation.write_files().map_err(suggest_root)?;
        }
        if self.only {
            installation.hide_intel()
        } else {
            installation.restore_intel()
        }
        .map_err(suggest_root)?;
        installation.advise();
        Ok(ExitCode::SUCCESS)
    }
}

pub fn uninstall(location: Location) -> Result<ExitCode> {
    let installation = Installation::new(location)?;
    installation.restore_intel().map_err(suggest_root)?;
    if installation.packaged {
        println!("The files belong to the system's package; `sudo apt remove niobe` removes them.");
    } else if installation.remove_files().map_err(suggest_root)? {
        println!("Removed Niobe from {}.", installation.prefix.display());
    } else {
        println!("Niobe is not installed in {}.", installation.prefix.display());
    }
    Ok(ExitCode::SUCCESS)
}

fn suggest_root(error: anyhow::Error) -> anyhow::Error {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::PermissionDenied) {
        return error.context("this needs root (sudo \"$(which niobe)\" ...), or a --prefix of your own");
    }
    error
}

impl Installation {
    fn new(Location { prefix, root }: Location) -> Result<Self> {
        let packaged_libraries = Path::new(PACKAGE_PREFIX).join(libraries::INSTALLED_FOLDER);
        let packaged = prefix.is_none() && files::under(&root, packaged_libraries).exists();
        let prefix = std::path::absolute(prefix.unwrap_or_else(|| DEFAULT_PREFIX.into()))?;
        let is_system = [DEFAULT_PREFIX, PACKAGE_PREFIX]
            .map(Path::new)
            .contains(&prefix.as_path());
        let vendors = files::under(if is_system { Path::new("/") } else { &prefix }, vendors::SYSTEM_FOLDER);
        Ok(Self {
            root,
            prefix,
            vendors,
            packaged,
        })
    }

    fn library(&self, name: &str) -> PathBuf {
        self.prefix.join(libraries::INSTALLED_FOLDER).join(name)
    }

    /// Every file, in an order in which the loader is never pointed at a library that is not there.
    fn items(&self) -> [(Item, PathBuf); 8] {
        let zsh = if self.prefix == Path::new(PACKAGE_PREFIX) {
            "vendor-completions"
        } else {
            "site-functions"
        };
        [
            (Item::Library(libraries::DRIVER), self.library(libraries::DRIVER)),
            (
                Item::Library(libraries::SOFTWARE_GPU),
                self.library(libraries::SOFTWARE_GPU),
            ),
            (Item::Command, self.prefix.join("bin/niobe")),
            (Item::Manual, self.prefix.join("share/man/man1/niobe.1")),
            (
                Item::Completions(Shell::Bash),
                self.prefix.join("share/bash-completion/completions/niobe"),
            ),
            (
                Item::Completions(Shell::Fish),
                self.prefix.join("share/fish/vendor_completions.d/niobe.fish"),
            ),
            (
                Item::Completions(Shell::Zsh),
                self.prefix.join("share/zsh").join(zsh).join("_niobe"),
            ),
            (Item::VendorFile, self.vendors.join("niobe.icd")),
        ]
        .map(|(item, path)| (item, files::under(&self.root, path)))
    }

    fn contents(&self, item: Item) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        match item {
            Item::Library(name) => return libraries::read(name),
            Item::Command => return Ok(fs::read(std::env::current_exe()?)?),
            Item::Manual => crate::manual::write(&mut text)?,
            Item::Completions(shell) => clap_complete::generate(shell, &mut Arguments::command(), "niobe", &mut text),
            Item::VendorFile => text = [self.library(libraries::DRIVER).as_os_str().as_bytes(), b"\n"].concat(),
        }
        Ok(text)
    }

    fn write_files(&self) -> Result<()> {
        // Every user's programs must be able to read a driver, whatever the installer's habits.
        // SAFETY: umask has no preconditions.
        unsafe { libc::umask(0o022) };
        for (item, path) in self.items() {
            let mode = if matches!(item, Item::Command) {
                EXECUTABLE
            } else {
                READABLE
            };
            files::replace(&path, &self.contents(item)?, mode)?;
        }
        println!("Installed Niobe in {}.", self.prefix.display());
        Ok(())
    }

    /// Says whether there was anything to remove.
    fn remove_files(&self) -> Result<bool> {
        let mut removed = false;
        for (_, path) in self.items().into_iter().rev() {
            match fs::remove_file(&path) {
                Ok(()) => removed = true,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error).with_context(|| format!("cannot remove {}", path.display())),
            }
        }
        // The other folders are shared. This one stays too if something else was put in it.
        let _ = fs::remove_dir(files::under(&self.root, self.prefix.join(libraries::INSTALLED_FOLDER)));
        Ok(removed)
    }

    fn intel_files(&self) -> impl Iterator<Item = PathBuf> {
        let all = vendors::read(&files::under(&self.root, &self.vendors));
        all.into_iter().filter(VendorFile::is_intel).map(|file| file.path)
    }

    fn hide_intel(&self) -> Result<()> {
        for path in self.intel_files() {
            let hidden = path.with_added_extension(vendors::HIDDEN_EXTENSION);
            fs::rename(&path, hidden).with_context(|| format!("cannot rename {}", path.display()))?;
            println!(
                "Hid Intel's driver ({}); `niobe uninstall` brings it back.",
                path.display()
            );
        }
        Ok(())
    }

    fn restore_intel(&self) -> Result<()> {
        for VendorFile { path: hidden, .. } in &vendors::read_hidden(&files::under(&self.root, &self.vendors)) {
            let path = hidden.with_extension("");
            // If Intel's package has been installed again, its new file is the right one.
            let restored = if path.exists() {
                fs::remove_file(hidden)
            } else {
                fs::rename(hidden, &path)
            };
            restored.with_context(|| format!("cannot restore {}", path.display()))?;
            println!("Brought back Intel's driver ({}).", path.display());
        }
        Ok(())
    }

    fn advise(&self) {
        if self.vendors != Path::new(vendors::SYSTEM_FOLDER) {
            println!(
                "Programs will find it when OCL_ICD_VENDORS is set to {}/",
                self.vendors.display()
            );
        }
        if self.intel_files().next().is_some() {
            println!(
                "Intel's driver is installed too, so programs see the GPU twice and some, such as ffmpeg, refuse to \
                 choose. `niobe install --only` hides Intel's until `niobe uninstall`."
            );
        }
    }
}
