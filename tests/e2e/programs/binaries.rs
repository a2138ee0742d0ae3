use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::*;

/// What Intel's offline compiler makes of [`ANSWER`].
fn ocloc(arguments: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("answer.cl"), ANSWER).unwrap();
    let mut command = Command::new("ocloc");
    command.current_dir(&folder).env_remove("LD_PRELOAD");
    Outcome::of(command.args(["compile", "-q", "-file", "answer.cl", "-output", "out"]).args(arguments)).passed();
    let mut outputs = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let is_binary = |path: &PathBuf| path.extension().is_none_or(|extension| extension == "bin" || extension == "ar");
    fs::read(outputs.find(is_binary).expect("ocloc writes a binary")).unwrap()
}

#[track_caller]
fn answer_of_binary(gpu: &Gpu, bytes: &[u8]) -> i32 {
    let program = from_binary(gpu, bytes).unwrap();
    assert_eq!(binary_type(gpu, &program), CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    program.build("").unwrap();
    answer_of(gpu, &program)
}

#[test]
fn a_saved_binary_runs_where_there_is_no_compiler() {
    let folder = tempfile::tempdir().unwrap();
    let run = Run::new().input(folder.path().join("binary").display());
    run.test(|| fs::write(input::<PathBuf>(), binary_of(&Gpu::open().build(ANSWER, "-DANSWER=1"))).unwrap());
    run.flag("IgcDirectory", "/nonexistent").test(|| {
        let (gpu, saved) = (Gpu::open(), fs::read(input::<PathBuf>()).unwrap());
        assert_eq!(answer_of_binary(&gpu, &saved), 1);
        assert_eq!(binary_of(&from_binary(&gpu, &saved).unwrap()), saved);
    });
}

#[test]
fn a_truncated_or_foreign_binary_is_invalid() {
    run(|| {
        let gpu = Gpu::open();
        let (ours, zebin) = (binary_of(&gpu.build(ANSWER, "")), ocloc(&["-device", "tgllp", "--format", "zebin"]));
        for whole in [&ours, &zebin] {
            for size in [1, 20, whole.len() / 2, whole.len() - 1] {
                assert_eq!(from_binary(&gpu, &whole[..size]), Err(CL_INVALID_BINARY), "{size} bytes");
            }
        }
        let for_skylake = [ocloc(&["-device", "skl"]), ocloc(&["-device", "skl", "--format", "zebin"])];
        for foreign in for_skylake.into_iter().chain([ANSWER.into(), fs::read("/bin/true").unwrap()]) {
            assert_eq!(from_binary(&gpu, &foreign), Err(CL_INVALID_BINARY));
        }
    });
}

#[test]
fn oclocs_zebin_runs_without_a_compiler() {
    Run::new().flag("IgcDirectory", "/nonexistent").test(|| {
        assert_eq!(answer_of_binary(&Gpu::open(), &ocloc(&["-device", "tgllp", "--format", "zebin"])), 42);
    });
}

#[test]
fn oclocs_patch_tokens_and_archives_are_rebuilt_from_their_spirv() {
    run(|| {
        let gpu = Gpu::open();
        assert_eq!(answer_of_binary(&gpu, &ocloc(&["-device", "tgllp", "-options", "-DANSWER=3"])), 3);
        assert_eq!(answer_of_binary(&gpu, &ocloc(&["-device", "skl,tgllp"])), 42);
    });
}

#[test]
fn intels_driver_refuses_our_binary_so_that_applications_compile_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = Run::new().input(file.path().display());
    run.test(|| fs::write(input::<PathBuf>(), binary_of(&Gpu::open().build(ANSWER, ""))).unwrap());
    run.driver(Driver::Intel).test(|| {
        // Intel's driver gives the binary's own status as success even so, so only the call's is asked for.
        let (gpu, bytes) = (Gpu::open(), fs::read(input::<PathBuf>()).unwrap());
        let (device, size, start) = (gpu.device.raw(), bytes.len(), bytes.as_ptr());
        let loaded = create!(clCreateProgramWithBinary(gpu.context.raw(), 1, &device, &size, &start, null_mut()));
        assert_eq!(loaded, Err(CL_INVALID_BINARY));
    });
}
