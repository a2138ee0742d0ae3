//! `niobe run` itself, and the harness's use of it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use niobe_tests::prelude::*;

fn shell(script: &str) -> Outcome {
    Run::new().program("sh", &["-c", script])
}

#[test]
fn exit_status_is_the_programs() {
    assert_eq!(shell("exit 0").status.code(), Some(0));
    assert_eq!(shell("exit 42").status.code(), Some(42));
    assert_eq!(shell("kill -USR1 $$").status.code(), Some(128 + libc::SIGUSR1));
}

#[test]
fn a_finding_in_any_process_fails_the_run() {
    assert_eq!(
        shell(r#"(echo finding >> "$NIOBESIM_DIR/findings"); true"#)
            .status
            .code(),
        Some(1)
    );
}

#[test]
fn a_missing_program_or_driver_is_named() {
    assert_eq!(
        Run::new()
            .program("no-such-program", &[])
            .says("no-such-program")
            .status
            .code(),
        Some(127)
    );
    let missing_driver = Run::new()
        .driver(Driver::At("/no/such driver.so".into()))
        .program("true", &[]);
    assert_eq!(missing_driver.says("/no/such driver.so").status.code(), Some(125));
}

#[test]
fn a_signal_reaches_the_program_and_no_folder_stays() {
    let mut niobe = Command::new(built("niobe"));
    niobe.args([
        "run",
        "--gpu",
        "tgl",
        "sh",
        "-c",
        r#"echo "$OCL_ICD_VENDORS"; exec sleep 600"#,
    ]);
    let mut niobe = niobe.stdout(Stdio::piped()).spawn().unwrap();
    let vendors = BufReader::new(niobe.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert!(Path::new(&vendors).is_dir());

    Outcome::of(Command::new("sh").args(["-c", &format!("kill {}", niobe.id())])).passed();
    assert_eq!(niobe.wait().unwrap().code(), Some(128 + libc::SIGTERM));
    assert!(!Path::new(&vendors).exists());
}

#[test]
fn a_body_gets_its_input_and_its_panic_fails_the_run() {
    assert_eq!(
        Run::new().input(21).test(|| print!("{}", input::<u32>() * 2)).stdout,
        "42"
    );
    assert!(
        !Run::new()
            .attempt(|| panic!("on purpose"))
            .says("on purpose")
            .status
            .success()
    );
}

#[test]
fn a_body_that_hangs_is_ended() {
    let run = Run::new().limit(Duration::from_millis(200));
    assert!(run.attempt(|| std::thread::sleep(Duration::MAX)).timed_out());
}
