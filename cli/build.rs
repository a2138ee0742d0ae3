//! `cargo install` copies only executables, so outside a checkout this builds both libraries for the command to embed.
//! In a checkout they lie beside the command, and nothing is built twice.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const CHECKOUT: &str = "BUILT_IN_NIOBE_CHECKOUT";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(carries_libraries)");
    println!("cargo::rerun-if-env-changed={CHECKOUT}");
    if env::var_os(CHECKOUT).is_some() && env::var_os("CARGO_FEATURE_CARRY_LIBRARIES").is_none() {
        return;
    }

    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    // A folder of its own, because the outer build holds the lock on the usual one.
    let folder = PathBuf::from(variable("OUT_DIR")).join("libraries");
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--package=niobe-icd", "--package=niobe-sim"])
        .args((profile == "release").then_some("--release"))
        .args([
            "--target".as_ref(),
            target.as_os_str(),
            "--target-dir".as_ref(),
            folder.as_os_str(),
        ])
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "the driver and the software GPU did not build"
    );

    println!("cargo::rustc-cfg=carries_libraries");
    println!(
        "cargo::rustc-env=CARRIED_LIBRARIES={}",
        folder.join(target).join(profile).display()
    );
    for source in [
        "Cargo.lock",
        "Cargo.toml",
        "compiler",
        "debug-flags",
        "hw",
        "icd",
        "host",
        "runtime",
        "sim",
        "trace",
    ] {
        println!("cargo::rerun-if-changed=../{source}");
    }
}
