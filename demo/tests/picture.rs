//! The demo under `niobe run`.

use niobe_tests::{Outcome, Run};

#[test]
fn the_demo_draws_the_right_picture() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("demo.png");
    let outcome = Outcome::of(Run::new().command(env!("CARGO_BIN_EXE_niobe-demo")).arg(&path)).passed();
    assert!(
        outcome.stdout.contains("96 tiles") && outcome.stdout.contains("All 393216 pixels match"),
        "{outcome:?}"
    );
    assert!(std::fs::read(path).unwrap().starts_with(b"\x89PNG"));
}
