use std::path::{Path, PathBuf};
use std::{fs, thread};

use super::*;

/// Builds and runs [`ANSWER`], and says whether that took the compiler.
#[track_caller]
fn compiles(run: &Run) -> bool {
    let outcome = run.test(|| {
        let gpu = Gpu::open();
        assert_eq!(answer_of(&gpu, &gpu.build(ANSWER, "")), 42);
    });
    outcome.stderr.contains(FRONT_END)
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder.join("niobe"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "program"))
        .collect()
}

#[test]
fn a_second_build_needs_no_compiler_unless_an_input_changed() {
    let folder = tempfile::tempdir().unwrap();
    let run = with_cache(folder.path());
    assert_eq!([compiles(&run), compiles(&run)], [true, false]);
    assert!(
        compiles(&run.clone().flag("InjectApiBuildOptions", "-cl-mad-enable")),
        "options"
    );
    assert!(compiles(&run.clone().gpu("0x46a6")), "the GPU");
    assert!(
        compiles(&run.clone().env("IGC_DisableLoopUnroll", "1")),
        "the compiler's variables"
    );

    let igc = tempfile::tempdir().unwrap();
    for name in ["libigc.so.1", "libigdfcl.so.1"] {
        std::os::unix::fs::symlink(Path::new("/usr/lib/x86_64-linux-gnu").join(name), igc.path().join(name)).unwrap();
    }
    assert!(compiles(&run.env("NIOBE_IgcDirectory", igc.path())), "the compiler");
}

#[test]
fn warnings_come_back_from_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    with_cache(folder.path()).test(|| {
        let gpu = Gpu::open();
        for _ in 0..2 {
            assert!(
                gpu.build(&format!("#warning beware\n{ANSWER}"), "")
                    .log(gpu.device)
                    .contains("beware")
            );
        }
    });
}

#[test]
fn a_damaged_entry_is_compiled_again_and_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let run = with_cache(folder.path());
    compiles(&run);
    let entry = &entries(folder.path())[0];
    fs::write(entry, &fs::read(entry).unwrap()[..500]).unwrap();
    assert_eq!([compiles(&run), compiles(&run)], [true, false]);
}

#[test]
fn a_cache_that_is_off_unwritable_or_full_costs_only_time() {
    let folder = tempfile::tempdir().unwrap();
    let run = with_cache(folder.path());
    assert!(compiles(&run.clone().env("NEO_CACHE_PERSISTENT", "0")));
    assert!(compiles(&run.clone().env("NEO_CACHE_MAX_SIZE", "100")));
    assert!(compiles(&with_cache("/proc/self".as_ref())));
    assert_eq!(entries(folder.path()), [] as [PathBuf; 0]);
}

#[test]
fn sixteen_processes_share_one_cache() {
    let folder = tempfile::tempdir().unwrap();
    let run = with_cache(folder.path());
    thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| compiles(&run)))));
    assert_eq!(entries(folder.path()).len(), 1);
    assert!(!compiles(&run));
}

#[test]
fn a_file_size_limit_costs_only_the_entry() {
    let folder = tempfile::tempdir().unwrap();
    with_cache(folder.path()).test(|| {
        let gpu = Gpu::open();
        let limit = libc::rlimit {
            rlim_cur: 100,
            rlim_max: 100,
        };
        // SAFETY: the pointer is to that variable.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit) }, 0);
        assert!(!binary_of(&gpu.build(ANSWER, "")).is_empty());
    });
    assert_eq!(entries(folder.path()), [] as [PathBuf; 0]);
}
