//! `niobe install` and `uninstall`, in folders of their own, and what the installed driver needs of its loader.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use niobe_tests::prelude::*;

const INTEL_VENDOR_FILE: &str = "etc/OpenCL/vendors/intel.icd";

fn niobe(subcommand: &str, option: &str, folder: &Path, more: &[&str]) -> Outcome {
    Outcome::of(
        Command::new(built("niobe"))
            .args([subcommand, option])
            .arg(folder)
            .args(more),
    )
    .passed()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}

fn root_with_intel() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("etc/OpenCL/vendors")).unwrap();
    fs::write(
        root.path().join(INTEL_VENDOR_FILE),
        "/usr/lib/intel-opencl/libigdrcl.so\n",
    )
    .unwrap();
    root
}

#[test]
fn an_installed_prefix_runs_a_kernel_and_is_removed_whole() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("my prefix");
    assert!(
        niobe("install", "--prefix", &prefix, &[])
            .stdout
            .contains("OCL_ICD_VENDORS")
    );

    // The installed command supplies only the software GPU; the loader finds the driver by the vendor file.
    let vendors = format!("OCL_ICD_VENDORS={}/etc/OpenCL/vendors/", prefix.display());
    let mut command = Command::new(prefix.join("bin/niobe"));
    command.args(["run", "--gpu", "tgl", "--", "env", &vendors]);
    let outcome = Outcome::of(
        command
            .arg(crate::examples::c_example())
            .env("NIOBE_CachePersistent", "0"),
    )
    .passed();
    assert_eq!(outcome.stdout, crate::examples::OUTPUT);

    let manual = fs::read_to_string(prefix.join("share/man/man1/niobe.1")).unwrap();
    assert!(manual.contains("selftest") && manual.contains("NIOBE_LogApiCalls"));
    Outcome::of(
        Command::new("bash")
            .arg("-n")
            .arg(prefix.join("share/bash-completion/completions/niobe")),
    )
    .passed();

    niobe("uninstall", "--prefix", &prefix, &[]);
    assert_eq!(files_under(&prefix), [] as [PathBuf; 0]);
}

#[test]
fn intels_driver_is_hidden_only_on_request_and_comes_back() {
    let root = root_with_intel();
    let (root, intel) = (root.path(), root.path().join(INTEL_VENDOR_FILE));
    assert!(
        niobe("install", "--root", root, &[])
            .stdout
            .contains("niobe install --only")
    );
    assert!(intel.exists());
    let vendor_file = fs::read_to_string(root.join("etc/OpenCL/vendors/niobe.icd")).unwrap();
    assert_eq!(vendor_file, "/usr/local/lib/niobe/libniobe.so\n");

    niobe("install", "--root", root, &["--only"]);
    assert!(!intel.exists());
    niobe("uninstall", "--root", root, &[]);
    assert_eq!(files_under(root), [intel]);
}

#[test]
fn the_files_of_a_package_are_left_to_its_manager() {
    let root = root_with_intel();
    niobe("install", "--root", root.path(), &["--prefix", "/usr"]);
    let packaged = files_under(root.path()).len();
    niobe("install", "--root", root.path(), &["--only"]);
    niobe("uninstall", "--root", root.path(), &[]);
    assert_eq!(files_under(root.path()).len(), packaged);
    assert!(root.path().join(INTEL_VENDOR_FILE).exists());
}

#[test]
fn the_page_on_flags_is_the_one_that_the_declarations_give() {
    let page = Outcome::of(Command::new(built("niobe")).args(["flags", "--markdown"]))
        .passed()
        .stdout;
    assert!(
        page == include_str!("../../docs/flags.md"),
        "run `niobe flags --markdown > docs/flags.md`"
    );
}

#[test]
fn flags_are_listed_with_their_current_values() {
    let mut command = Command::new(built("niobe"));
    let outcome = Outcome::of(
        command
            .arg("flags")
            .env("NEO_CACHE_MAX_SIZE", "5M")
            .env("NIOBE_DumpKernel", "1"),
    );
    assert!(
        outcome
            .says("nearest is NIOBE_DumpKernels")
            .stdout
            .contains("default 1G, now 5M")
    );
}
