//! `niobe doctor`, on systems staged in a folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use niobe_tests::prelude::*;

const NOBODY: u32 = 65534;
const TIGER_LAKE: &str = "0x9a49";

struct System(tempfile::TempDir);

impl System {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.path(name), format!("{text}\n")).unwrap();
        self
    }

    fn with_gpu(self, id: &str, driver: Option<&str>) -> Self {
        let file = |name| format!("sys/bus/pci/devices/0000:00:02.0/{name}");
        driver.inspect(|driver| symlink(format!("../../drivers/{driver}"), self.path(&file("driver"))).unwrap());
        self.with(&file("vendor"), "0x8086")
            .with(&file("class"), "0x030000")
            .with(&file("device"), id)
    }

    fn with_niobe(self) -> Self {
        symlink(built("libniobe.so"), self.path("usr/lib/niobe/libniobe.so")).unwrap();
        self.with("etc/OpenCL/vendors/niobe.icd", "/usr/lib/niobe/libniobe.so")
    }

    fn doctor(&self, executable: PathBuf) -> Command {
        let mut command = Command::new(executable);
        command
            .env_clear()
            .env("HOME", self.0.path())
            .args(["doctor", "--root"])
            .arg(self.0.path());
        command
    }

    #[track_caller]
    fn shows(&self, words: &[&str]) {
        has_line(&Outcome::of(&mut self.doctor(built("niobe"))), words);
    }

    #[track_caller]
    fn shows_under(&self, variable: &str, value: &str, words: &[&str]) {
        has_line(&Outcome::of(self.doctor(built("niobe")).env(variable, value)), words);
    }
}

#[track_caller]
fn has_line(outcome: &Outcome, words: &[&str]) {
    let found = outcome
        .stdout
        .lines()
        .any(|line| words.iter().all(|word| line.contains(word)));
    assert!(found, "no line has {words:?}:\n{}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn a_working_system_passes_in_text_and_in_json() {
    let doctor = |arguments| Run::new().program(built("niobe"), arguments).passed();
    has_line(&doctor(&["doctor"]), &["ok", "renderD128", TIGER_LAKE, "96 EUs"]);
    let script =
        "import json, sys; report = json.loads(sys.argv[1]); print(report['status'], report['findings'][0]['check'])";
    let read =
        Outcome::of(Command::new("/usr/bin/python3").args(["-c", script, &doctor(&["doctor", "--json"]).stdout]));
    assert_eq!(read.passed().stdout, "ok gpu\n");
}

#[test]
fn no_gpu_fails_and_points_to_the_software_gpu() {
    let outcome = Outcome::of(&mut System::new().doctor(built("niobe")));
    assert_eq!(outcome.status.code(), Some(1));
    has_line(&outcome, &["ERROR", "no Intel GPU", "niobe run"]);
}

#[test]
fn a_gpu_without_a_node_is_explained() {
    let with_driver = |driver| System::new().with_gpu(TIGER_LAKE, driver);
    with_driver(Some("i915")).shows(&["ERROR", "container", "--device /dev/dri"]);
    with_driver(Some("xe")).shows(&["ERROR", "xe.force_probe=!9a49 i915.force_probe=9a49"]);
    with_driver(Some("vfio-pci")).shows(&["ERROR", "bound to vfio-pci"]);
    with_driver(None).shows(&["ERROR", "modprobe i915"]);
    with_driver(None)
        .with("proc/cmdline", "quiet nomodeset")
        .shows(&["ERROR", "boot without nomodeset"]);
    System::new()
        .with_gpu("0xe20b", Some("xe"))
        .shows(&["ERROR", "0xe20b", "does not support"]);
}

#[test]
fn a_gpu_that_is_newer_than_the_kernel_names_the_release_that_drives_it() {
    let debian_12 = |id| {
        System::new()
            .with_gpu(id, None)
            .with("proc/sys/kernel/osrelease", "6.1.0-37-amd64")
    };
    debian_12("0x56a0").shows(&["ERROR", "install Linux 6.2 or newer"]);
    debian_12("0x7d55").shows(&["ERROR", "install Linux 6.7 or newer"]);
    debian_12("0x7d67").shows(&["ERROR", "install Linux 6.7 or newer"]);
    debian_12("0x7d41").shows(&["ERROR", "install Linux 6.9 or newer"]);
    debian_12("0x56be").shows(&["ERROR", "install Linux 6.10 or newer"]);
    debian_12(TIGER_LAKE).shows(&["ERROR", "modprobe i915"]);
}

#[test]
fn a_card_with_a_small_bar_draws_a_warning_and_another_systems_compiler_is_accepted() {
    let doctor = |run: Run| run.program(built("niobe"), &["doctor"]).passed();
    has_line(&doctor(Run::new().gpu("dg2")), &["ok", "all visible"]);
    has_line(
        &doctor(Run::new().gpu("dg2").sim("BAR_MIB", 256)),
        &["warning", "only 256"],
    );
    has_line(&doctor(Run::new().gpu("mtl")), &["ok", "libigc.so.2 serves Xe-LPG"]);
}

#[test]
fn a_node_that_may_not_be_opened_names_its_group() {
    let system = System::new().with("dev/dri/renderD128", "");
    let node = system.path("dev/dri/renderD128");
    fs::set_permissions(&node, Permissions::from_mode(0o000)).unwrap();
    let owner = node.metadata().unwrap();
    let system = system.with("etc/group", &format!("render:x:{}:", owner.gid()));

    // Root may open anything, so it hands over to a user, who needs a copy of the command within reach.
    fs::set_permissions(&system.0, Permissions::from_mode(0o755)).unwrap();
    Outcome::of(Command::new("cp").arg(built("niobe")).arg(system.path("niobe"))).passed();
    let mut doctor = system.doctor(system.path("niobe"));
    if owner.uid() == 0 {
        doctor.uid(NOBODY).gid(NOBODY);
    }
    has_line(
        &Outcome::of(&mut doctor),
        &["ERROR", "may not open", "usermod -aG render"],
    );
}

#[test]
fn a_node_that_does_not_answer_and_an_old_kernel_are_named() {
    System::new()
        .with("dev/dri/renderD128", "")
        .shows(&["ERROR", "renderD128 does not answer"]);
    System::new()
        .with("proc/sys/kernel/osrelease", "4.19.0-21-amd64")
        .shows(&["ERROR", "Linux 4.19.0 is too old"]);
    System::new()
        .with("proc/sys/kernel/osrelease", "5.10.0")
        .shows(&["ok", "Linux 5.10.0"]);
}

#[test]
fn vendor_files_are_checked() {
    const INTEL: &str = "etc/OpenCL/vendors/intel.icd";
    System::new().shows(&["ERROR", "no vendor file", "sudo niobe install"]);
    System::new().with_niobe().shows(&["ok", "Niobe is registered"]);
    System::new()
        .with_niobe()
        .shows_under("OCL_ICD_VENDORS", "/nonexistent", &["ERROR", "unset OCL_ICD_VENDORS"]);
    System::new()
        .with_niobe()
        .shows_under("OCL_ICD_VENDORS", "/usr/lib/niobe/libniobe.so", &["ok", "registered"]);
    let dangling = System::new().with_niobe().with(INTEL, "/usr/lib/libigdrcl.so");
    dangling.shows(&["warning", "intel.icd", "does not exist"]);
    dangling
        .with("usr/lib/libigdrcl.so", "")
        .shows(&["warning", "both", "niobe install --only"]);
    System::new()
        .with(INTEL, "libnone.so")
        .shows(&["warning", "intel.icd", "leads to no driver"]);
    System::new()
        .with(INTEL, "libigdrcl.so\r")
        .shows(&["warning", "intel.icd", "Windows line end"]);
}

#[test]
fn a_broken_loader_or_compiler_names_its_package() {
    let system = System::new()
        .with("lib/libOpenCL.so.1", "")
        .with("lib/libigc.so.1", "")
        .with("lib/libigdfcl.so.1", "");
    let broken = system.path("lib").display().to_string();
    system.shows_under("LD_LIBRARY_PATH", &broken, &["ERROR", "loader", "ocl-icd-libopencl1"]);
    system.shows_under(
        "NIOBE_IgcDirectory",
        &broken,
        &["ERROR", "IGC does not load", "libigc1"],
    );
    system.shows_under(
        "NIOBE_IgcDirectory",
        "/nonexistent",
        &["ERROR", "(IGC) is not installed", "libigc1"],
    );
}

#[test]
fn an_unusable_cache_and_a_misspelt_flag_draw_warnings() {
    System::new().shows_under("NIOBE_CacheDir", "/proc/self", &["warning", "cache", "NIOBE_CacheDir"]);
    System::new().shows_under("NEO_CACHE_PERSISTENT", "0", &["warning", "switched off"]);
    System::new().shows_under("NIOBE_CachDir", "/tmp", &["warning", "nearest is NIOBE_CacheDir"]);
}
