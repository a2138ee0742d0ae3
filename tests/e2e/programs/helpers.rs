//! The compiler's processes: when they are used again, and when they end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, thread};

use tempfile::TempDir;

use super::*;

/// The ids of the helpers' processes, two for each, that inherited `mark`. A build has one for each half of IGC.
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
fn later_builds_use_the_first_ones_helpers_which_are_no_children_of_the_application() {
    with_helpers(|| {
        let gpu = Gpu::open();
        thread::scope(|scope| drop(scope.spawn(|| builds(&gpu, 1))));
        let first = helpers();
        failure_of(&gpu, "not OpenCL C", "");
        builds(&gpu, 2);
        assert_eq!((first.len(), helpers()), (4, first));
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
        for id in helpers() {
            // SAFETY: the processes are the ones that this program's build started.
            unsafe { libc::kill(id.parse().unwrap(), libc::SIGKILL) };
        }
        eventually(|| helpers().is_empty());
        builds(&gpu, 2);
    });
}

#[test]
fn a_compiler_that_hangs_is_stopped() {
    with_flag("CompilerTimeout", 3, || {
        let (_, log) = failure_of(&Gpu::open(), &blocked_source().0, "");
        assert!(log.contains("stopped after 3 s"), "{log}");
        // The one that has loaded the back end is left.
        eventually(|| helpers().len() <= 2);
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
                libc::_exit((helpers().len() != 8).into());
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
fn the_render_node_does_not_become_a_closed_standard_stream() {
    Run::new().test(|| {
        // SAFETY: nothing in this process reads its input.
        unsafe { libc::close(libc::STDIN_FILENO) };
        let _gpu = Gpu::open();
        assert_eq!(std::fs::read_link("/proc/self/fd/0").ok(), None);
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

#[test]
fn many_builds_at_once_share_a_bounded_number_of_helpers() {
    with_flag("CompilerProcesses", 2, || {
        let gpu = Gpu::open();
        thread::scope(|scope| {
            for answer in 0..12 {
                let gpu = &gpu;
                scope.spawn(move || gpu.build(ANSWER, &format!("-DANSWER={answer}")));
            }
        });
        // Those that were ended to make room may take a moment to go, but the others wait for ten seconds.
        linger();
        assert!((4..=8).contains(&helpers().len()), "{:?}", helpers());
    });
}

#[test]
fn a_build_with_a_callback_returns_before_the_compiler_does_and_its_kernels_wait_for_it() {
    extern "C" fn finished(_: cl_program, calls: *mut c_void) {
        // SAFETY: the test gives its counter, which it leaks.
        unsafe { &*calls.cast::<AtomicU32>() }.fetch_add(1, Ordering::Release);
    }
    with_helpers(|| {
        let (gpu, (source, pipe), calls) = (Gpu::open(), blocked_source(), &*Box::leak(Box::new(AtomicU32::new(0))));
        let program = gpu.context.program(&source).unwrap();
        ok(cl!(clBuildProgram(
            program.raw(),
            0,
            null(),
            null(),
            Some(finished),
            calls.as_ptr().cast()
        )));
        let status = || program.build_info(gpu.device).info::<cl_int>(CL_PROGRAM_BUILD_STATUS);
        assert_eq!((status(), calls.load(Ordering::Acquire)), (CL_BUILD_IN_PROGRESS, 0));
        thread::spawn(|| fs::write(pipe, "#define ANSWER 7"));
        assert_eq!((answer_of(&gpu, &program), status()), (7, CL_BUILD_SUCCESS));
        eventually(|| calls.load(Ordering::Acquire) == 1);
    });
}
