//! The programs in `examples/`, built and run as their comments say.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use niobe_tests::prelude::*;

/// The sum of the first 1024 odd numbers.
pub const OUTPUT: &str = "the sum is 1048576\n";

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name)
}

/// The executable of the C example.
pub fn c_example() -> &'static Path {
    static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
        let executable = Path::new(env!("CARGO_TARGET_TMPDIR")).join("saxpy-c");
        let mut cc = Command::new("cc");
        cc.args(["-Wall", "-Wextra", "-Werror"])
            .arg(source("c/saxpy.c"))
            .args(["-lOpenCL", "-o"])
            .arg(&executable);
        Outcome::of(&mut cc).passed();
        executable
    });
    &EXECUTABLE
}

#[test]
fn the_c_example_runs() {
    assert_eq!(Run::new().program(c_example(), &[]).passed().stdout, OUTPUT);
}

#[test]
fn the_python_example_runs() {
    let outcome = Outcome::of(Run::new().command("/usr/bin/python3").arg(source("python/saxpy.py")));
    assert_eq!(outcome.passed().stdout, OUTPUT);
}

#[test]
fn the_rust_example_runs() {
    let executable = built("saxpy");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(source("rust")).args(["build", "--quiet"]);
    Outcome::of(cargo.args(executable.ends_with("release/saxpy").then_some("--release"))).passed();
    assert_eq!(Run::new().program(executable, &[]).passed().stdout, OUTPUT);
}
