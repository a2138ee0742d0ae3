//! The compiler's processes: when they are used again, and when they end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;

use super::*;

/// The ids of the helpers' processes, two for each, that inherited `mark`.
fn helpers_of(mark: &Path) -> BTreeSet<String> {
    let ids = fs::read_dir("/proc")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let has =
        |id: &str, file, text| fs::read_to_string(format!("/proc/{id}/{file}")).is_ok_and(|all| all.contains(text));
    ids.filter(|id| has(id, "comm", "niobe-compiler") && has(id, "environ", mark.to_str().unwrap()))
        .collect()
}

fn helpers() -> BTreeSet<String> {
    helpers_of(&input::<PathBuf>())
}

/// Runs `body` without the cache and with an empty folder as its input, and expects no helper to outlive it.
fn with_flag(name: &str, value: u32, body: fn()) {
    let folder = TempDir::new().unwrap();
    Run::new()
        .flag("CachePersistent", 0)
        .flag(name, value)
        .input(folder.path().display())
        .test(body);
    eventually(|| helpers_of(folder.path()).is_empty());
}

/// The same, with helpers that wait long for another build.
fn with_helpers(body: fn()) {
    with_flag("CompilerIdleTime", 600, body);
}

fn builds(gpu: &Gpu, answer: i32) {
    assert_eq!(
        answer_of(gpu, &gpu.build(ANSWER, &format!("-DANSWER={answer}"))),
        answer
    );
}

/// A source whose compilation waits for somebody to write the header that is also given.
fn blocked_source() -> (String, PathBuf) {
    let pipe = input::<PathBuf>().join("pipe.h");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    (format!("#include \"{}\"\n{ANSWER}", pipe.display()), pipe)
}

#[test]
fn later_builds_use_the_first_ones_helper_which_is_no_child_of_the_application() {
    with_helpers(|| {
        let gpu = Gpu::open();
        thread::scope(|scope| drop(scope.spawn(|| builds(&gpu, 1))));
        let first = helpers();
        failure_of(&gpu, "not OpenCL C", "");
        builds(&gpu, 2);
        assert_eq!((first.len(), helpers()), (2, first));
        // SAFETY: waitpid may be given no place for the status.
        assert_eq!(unsafe { libc::waitpid(-1, null_mut(), libc::WNOHANG) }, -1);
    });
}

#[test]
fn a_used_helper_makes_the_same_code_as_a_new_one() {
    let binaries = |idle_time| {
        let outcome = Run::new()
            .flag("CachePersistent", 0)
            .flag("CompilerIdleTime", idle_time)
            .test(|| {
                let gpu = Gpu::open();
                gpu.build(ANSWER, "-igc_opts 'ForceOCLSIMDWidth=8'");
                for group in &niobe_tests::suite::GROUPS[..3] {
                    println!("{:?}", binary_of(&gpu.build(group.source, group.options)));
                }
            });
        outcome.stdout
    };
    assert!(binaries(600) == binaries(0));
}

#[test]
fn headers_are_found_from_the_working_directory_of_each_build() {
    with_helpers(|| {
        let gpu = Gpu::open();
        for answer in [1, 2] {
            let folder = input::<PathBuf>().join(answer.to_string());
            fs::create_dir(&folder)
                .and_then(|()| env::set_current_dir(folder))
                .unwrap();
            fs::write("answer.h", format!("#define ANSWER {answer}")).unwrap();
            assert_eq!(
                answer_of(&gpu, &gpu.build(&format!("#include \"answer.h\"\n{ANSWER}"), "")),
                answer
            );
        }
    });
}

#[test]
fn an_idle_helper_ends() {
    with_flag("CompilerIdleTime", 1, || {
        let gpu = Gpu::open();
        builds(&gpu, 1);
        eventually(|| helpers().is_empty());
        builds(&gpu, 2);
    });
}

#[test]
fn a_helper_that_was_killed_is_replaced() {
    with_helpers(|| {
        let gpu = Gpu::open();
        builds(&gpu, 1);
        // SAFETY: the processes are the ones that this program's build started.
        helpers()
            .iter()
            .for_each(|id| _ = unsafe { libc::kill(id.parse().unwrap(), libc::SIGKILL) });
        eventually(|| helpers().is_empty());
        builds(&gpu, 2);
    });
}

#[test]
fn a_compiler_that_hangs_is_stopped() {
    with_flag("CompilerTimeout", 3, || {
        let (_, log) = failure_of(&Gpu::open(), &blocked_source().0, "");
        assert!(log.contains("stopped after 3 s"), "{log}");
        eventually(|| helpers().is_empty());
    });
}

#[test]
fn a_build_does_not_wait_for_another_threads_whose_helper_ends_with_the_application() {
    with_helpers(|| {
        let (source, pipe) = blocked_source();
        thread::spawn(move || drop(Gpu::open().build(&source, "")));
        // Opening returns once the compiler reads.
        std::mem::forget(fs::File::create(pipe).unwrap());
        builds(&Gpu::open(), 1);
    });
}

#[test]
fn a_forked_child_starts_its_own_helper_and_leaves_its_parents() {
    with_helpers(|| {
        let gpu = Gpu::open();
        builds(&gpu, 1);
        let (parents, mut status) = (helpers(), -1);
        // SAFETY: the child uses only objects of its own, and ends without returning.
        unsafe {
            if libc::fork() == 0 {
                builds(&Gpu::open(), 2);
                libc::_exit((helpers().len() != 4).into());
            }
            libc::wait(&raw mut status);
        }
        builds(&gpu, 3);
        assert_eq!(status, 0);
        eventually(|| helpers() == parents);
    });
}

#[test]
fn closed_standard_streams_stay_closed() {
    with_helpers(|| {
        let gpu = Gpu::open();
        // SAFETY: nothing in this process owns the standard streams, and a write to a closed descriptor only fails.
        unsafe {
            let stderr = libc::dup(libc::STDERR_FILENO);
            (0..3).for_each(|stream| _ = libc::close(stream));
            let mut taken = Vec::new();
            for answer in [1, 2] {
                let program = gpu.build(ANSWER, &format!("-DANSWER={answer}"));
                taken.extend((0..3).filter(|&stream| libc::write(stream, c"output".as_ptr().cast(), 6) != -1));
                drop(program);
            }
            libc::dup2(stderr, libc::STDERR_FILENO);
            assert_eq!(taken, [] as [i32; 0]);
        }
    });
}

#[test]
fn a_subreaper_is_left_no_zombies() {
    with_flag("CompilerIdleTime", 1, || {
        // SAFETY: this only sets an attribute of the process.
        assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }, 0);
        builds(&Gpu::open(), 1);
        let has_children = || {
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            // SAFETY: the structure is plain numbers, and `WNOWAIT` leaves a zombie as it is.
            unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
        };
        eventually(|| !has_children());
    });
}
