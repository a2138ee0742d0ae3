//! Programs that include headers come from the cache while, and only while, the front end would read the same.

use std::fs::{self, File};
use std::path::PathBuf;

use super::*;

/// Runs `body` in an empty folder with an empty cache, and counts the runs of the front end and of the back end.
fn runs_of(body: fn()) -> [usize; 2] {
    let folder = tempfile::tempdir().unwrap();
    let outcome = with_cache(folder.path()).input(folder.path().display()).test(body);
    [FRONT_END, BACK_END].map(|step| outcome.stderr.matches(step).count())
}

fn open_in_folder() -> Gpu {
    std::env::set_current_dir(input::<PathBuf>()).unwrap();
    Gpu::open()
}

fn define(path: &str, answer: i32) {
    fs::create_dir_all(PathBuf::from(path).parent().unwrap()).unwrap();
    fs::write(path, format!("#define ANSWER {answer}")).unwrap();
}

/// Builds twice, of which the second must be a hit.
#[track_caller]
fn expect(gpu: &Gpu, directives: &str, options: &str, answer: i32) {
    for _ in 0..2 {
        assert_eq!(
            answer_of(gpu, &gpu.build(&format!("{directives}\n{ANSWER}"), options)),
            answer
        );
    }
}

#[test]
fn an_edit_is_noticed_even_if_the_size_and_time_stay() {
    let runs = runs_of(|| {
        let gpu = open_in_folder();
        for answer in [1, 2, 1] {
            define("answer.h", answer);
            File::open("answer.h")
                .unwrap()
                .set_modified(std::time::UNIX_EPOCH)
                .unwrap();
            expect(&gpu, "#  inc\\\nlude \"answer.h\"", "", answer);
        }
    });
    assert_eq!(runs, [3, 2]);
}

#[test]
fn a_header_that_newly_shadows_another_is_noticed() {
    let runs = runs_of(|| {
        let gpu = open_in_folder();
        fs::create_dir("outer").unwrap();
        fs::write("outer/outer.h", "#define NAME \"deep/answer.h\"\n#include NAME").unwrap();
        // Each is searched before the last, and none of the folders exists until then.
        for (answer, folder) in (1..).zip(["second", "first", "outer"]) {
            define(&format!("{folder}/deep/answer.h"), answer);
            expect(&gpu, "#include \"outer/outer.h\"", "-Ifirst -Isecond", answer);
        }
    });
    assert_eq!(runs, [3, 3]);
}

#[test]
fn a_header_that_appears_or_vanishes_is_noticed() {
    let runs = runs_of(|| {
        let (gpu, directives) = (
            open_in_folder(),
            "#if __has_include(\"flag.h\")\n#define ANSWER 1\n#endif",
        );
        expect(&gpu, directives, "", 42);
        fs::write("flag.h", "").unwrap();
        expect(&gpu, directives, "", 1);
        fs::remove_file("flag.h").unwrap();
        expect(&gpu, directives, "", 42);
    });
    assert_eq!(runs, [3, 2]);
}

#[test]
fn a_header_that_reads_the_clock_is_compiled_each_time() {
    let runs = runs_of(|| {
        let gpu = open_in_folder();
        fs::write("time.h", "#define ANSWER sizeof(__TIME__)").unwrap();
        expect(&gpu, "#include \"time.h\"", "", 9);
    });
    assert_eq!(runs, [2, 1]);
}
