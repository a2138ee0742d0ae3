//! `niobe selftest`, on a software GPU that works, does nothing, or hangs.

use std::fs;
use std::process::Command;

use niobe_tests::prelude::*;

/// The exit status and the report, for a user called `alice smith`.
fn selftest(variables: &[(&str, &str)], arguments: &[&str]) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("alice smith");
    fs::create_dir(&home).unwrap();
    let mut command = Command::new(built("niobe"));
    command
        .env_clear()
        .env("HOME", &home)
        .envs(variables.iter().copied())
        .current_dir(&home);
    let outcome = Outcome::of(command.args(["selftest", "--gpu", "tgl"]).args(arguments));
    (
        outcome.status.code(),
        fs::read_to_string(home.join("niobe-selftest.txt")).unwrap(),
    )
}

#[test]
fn both_drivers_pass_every_step_and_the_report_names_nobody() {
    let (status, report) = selftest(&[], &["--step-limit", "300"]);
    assert_eq!(
        (status, report.matches("ok      bandwidth").count()),
        (Some(0), 2),
        "{report}"
    );
    assert!(
        report.contains("software GPU") && !report.contains("alice") && !report.contains("smith"),
        "{report}"
    );
}

#[test]
fn it_passes_on_the_gpu_of_an_enclosing_run_from_arc_on() {
    for (gpu, matrices) in [("dg2", "matrices\n"), ("mtl", "matrices        not offered")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let arguments = [
            "selftest",
            "--step-limit",
            "300",
            "--report",
            file.path().to_str().unwrap(),
        ];
        let report = Run::new()
            .gpu(gpu)
            .lenient()
            .program(built("niobe"), &arguments)
            .passed()
            .stdout;
        assert!(
            report.contains(&format!("ok      {matrices}")) && !report.contains("Iris"),
            "{report}"
        );
    }
}

#[test]
fn kernels_that_do_nothing_stop_it_at_the_first_that_must_write() {
    let (status, report) = selftest(&[("NIOBESIM_SKIP_KERNELS", "1")], &["--step-limit", "300"]);
    assert_eq!(status, Some(1));
    assert!(
        report.contains("FAILED  kernel          4096 of 4096 words are wrong (4096 were never"),
        "{report}"
    );
    assert!(!report.contains("local memory"));
}

#[test]
fn a_gpu_hang_is_reported_with_its_step() {
    let (status, report) = selftest(&[("NIOBESIM_HANG_BATCH", "1")], &["--step-limit", "300"]);
    assert_eq!(status, Some(1));
    assert!(
        report.contains("FAILED  empty kernel    clWaitForEvents gave"),
        "{report}"
    );
}

#[test]
fn a_step_that_outlasts_its_limit_is_reported_as_hung() {
    let (status, report) = selftest(&[], &["--step-limit", "0"]);
    assert_eq!(
        (status, report.contains("FAILED  device          it hung")),
        (Some(1), true),
        "{report}"
    );
}
