//! The two ways to get Niobe without a checkout, each tried in a folder of its own, and what the library exports.
//!
//! Both use unoptimised builds, which take the same path as release builds in a fraction of the time.

use std::fs;
use std::path::Path;
use std::process::Command;

use niobe_tests::prelude::*;

use crate::examples::{OUTPUT, c_example};

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    Outcome::of(command).passed().stdout
}

/// Runs the C example under the command at `niobe`, for a user whose home is empty.
#[track_caller]
fn runs_a_kernel(niobe: &Path) {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(niobe);
    command.env_clear().env("HOME", home.path()).current_dir(&home);
    assert_eq!(
        output_of(command.args(["run", "--gpu", "tgl", "--"]).arg(c_example())),
        OUTPUT
    );
}

#[test]
fn the_debian_package_installs_beside_other_drivers_and_removes_cleanly() {
    let folder = tempfile::tempdir().unwrap();
    let mut xtask = Command::new(env!("CARGO"));
    output_of(
        xtask
            .current_dir(workspace())
            .args(["xtask", "deb", "--debug", "--output"])
            .arg(folder.path()),
    );
    let package = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let dependencies = output_of(Command::new("dpkg-deb").arg("--field").arg(&package).arg("Depends"));
    assert!(
        ["libc6", "libopencl1", "libigc1", "libigdfcl1"]
            .iter()
            .all(|name| dependencies.contains(name))
    );

    let root = folder.path().join("root");
    let vendors = root.join("etc/OpenCL/vendors");
    [&vendors, &root.join("var/lib/dpkg")]
        .iter()
        .for_each(|folder| fs::create_dir_all(folder).unwrap());
    fs::write(vendors.join("intel.icd"), "libigdrcl.so\n").unwrap();
    fs::write(vendors.join("pocl.icd"), "libpocl.so.2\n").unwrap();
    let dpkg = || {
        let mut dpkg = Command::new("dpkg");
        dpkg.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .arg("--root")
            .arg(&root);
        dpkg.args([
            "--log=/dev/null",
            "--force-depends",
            "--force-not-root",
            "--force-script-chrootless",
        ]);
        dpkg
    };
    output_of(dpkg().arg("--install").arg(&package));
    assert_eq!(
        fs::read_to_string(vendors.join("niobe.icd")).unwrap(),
        "/usr/lib/niobe/libniobe.so\n"
    );
    runs_a_kernel(&root.join("usr/bin/niobe"));

    output_of(
        Command::new(root.join("usr/bin/niobe"))
            .args(["install", "--only", "--root"])
            .arg(&root),
    );
    output_of(dpkg().args(["--remove", "niobe"]));
    assert!(!root.join("usr").exists());
    assert_eq!(output_of(Command::new("ls").arg(&vendors)), "intel.icd\npocl.icd\n");
}

/// This installs the last commit, not the working tree.
#[test]
fn cargo_install_gives_a_command_that_carries_both_libraries() {
    let folder = tempfile::tempdir().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(&folder).args([
        "install", "--quiet", "--locked", "--debug", "--root=.", "niobe", "--git",
    ]);
    cargo.arg(format!("file://{}", workspace().display()));
    cargo
        .arg("--target-dir")
        .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
    cargo
        .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    output_of(cargo.env_remove("BUILT_IN_NIOBE_CHECKOUT"));
    runs_a_kernel(&folder.path().join("bin/niobe"));

    let prefix = folder.path().join("prefix");
    output_of(
        Command::new(folder.path().join("bin/niobe"))
            .args(["install", "--prefix"])
            .arg(&prefix),
    );
    assert!(prefix.join("lib/niobe/libniobe.so").is_file());
}

#[test]
fn the_driver_exports_only_what_loaders_look_for_and_is_never_unloaded() {
    let driver = built("libniobe.so");
    let symbols = output_of(
        Command::new("nm")
            .args(["--dynamic", "--defined-only", "--just-symbols"])
            .arg(&driver),
    );
    assert_eq!(
        symbols,
        "clGetExtensionFunctionAddress\nclGetPlatformInfo\nclIcdGetPlatformIDsKHR\n"
    );
    let dynamic = output_of(Command::new("readelf").arg("--dynamic").arg(&driver));
    assert!(
        dynamic.contains("NODELETE") && !dynamic.contains("libOpenCL"),
        "{dynamic}"
    );
}

#[test]
fn the_driver_works_under_khronos_loader() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(unstable::khronos_loader(), folder.path().join("libOpenCL.so.1")).unwrap();
    let run = Run::new().env("LD_LIBRARY_PATH", folder.path());
    let clinfo = run.program("clinfo", &[]).passed().stdout;
    assert!(
        clinfo.contains("Khronos OpenCL ICD Loader") && clinfo.contains("Niobe for Intel GPUs"),
        "{clinfo}"
    );
    run.test(|| suite::Group::named("launches").check(&Gpu::open()));
}

#[test]
fn the_driver_shares_a_process_and_a_gpu_with_intels() {
    let vendors = tempfile::tempdir().unwrap();
    fs::write(vendors.path().join("niobe.icd"), built("libniobe.so").to_str().unwrap()).unwrap();
    fs::copy("/etc/OpenCL/vendors/intel.icd", vendors.path().join("intel.icd")).unwrap();
    Run::new()
        .driver(Driver::Intel)
        .lenient()
        .input(vendors.path().display())
        .test(|| {
            // SAFETY: the process has one thread.
            unsafe { std::env::set_var("OCL_ICD_VENDORS", input::<String>()) };
            let platforms = cl3::platform::get_platform_ids().unwrap();
            assert_eq!(platforms.len(), 2);
            let gpus = platforms.into_iter().map(Platform::from_raw).map(|platform| {
                let device = platform.devices()[0];
                let context = Context::new(&[device]).unwrap();
                Gpu {
                    queue: context.queue(device, 0).unwrap(),
                    context,
                    device,
                    platform,
                }
            });
            for gpu in gpus.collect::<Vec<_>>() {
                let out = gpu.zeros::<i32>(1);
                gpu.queue.launch(
                    gpu.kernel("kernel void k(global int *out) { *out = 5; }", "k")
                        .args(&[&out]),
                    1,
                );
                assert_eq!(gpu.read::<i32>(&out), [5]);
            }
        });
}
