//! Traces, read back with Python's JSON parser.

use std::fs;
use std::path::Path;
use std::process::Command;

use niobe_tests::prelude::*;

use crate::examples::c_example;

/// Prints each slice as `category name @ track`, and each arrow between slices as `from -> to`. It fails if slices
/// overlap in part or an arrow ends outside one, since Perfetto would drop them.
const OUTLINE: &str = r#"
import collections, json, sys
events = json.load(open(sys.argv[1]))
track = lambda event: (event["pid"], event["tid"])
names = {track(event): event["args"]["name"] for event in events if event["name"] == "thread_name"}
slices = [event for event in events if event["ph"] == "X"]
end = lambda event: event["ts"] + event["dur"]
for a in slices:
    print(a["cat"], a["name"], "@", names[track(a)])
    assert not any(track(a) == track(b) and a["ts"] < b["ts"] < end(a) - 0.01 < end(b) - 0.02 for b in slices)
arrows = collections.defaultdict(list)
for event in events:
    if event["ph"] in "sf":
        around = [s for s in slices if track(s) == track(event) and s["ts"] <= event["ts"] <= end(s)]
        arrows[event["id"]].append(min(around, key=lambda s: s["dur"])["name"])
for ends in arrows.values():
    print(" -> ".join(ends))
"#;

fn outline(trace: &Path) -> String {
    Outcome::of(Command::new("/usr/bin/python3").args(["-c", OUTLINE]).arg(trace))
        .passed()
        .stdout
}

#[test]
fn a_trace_shows_calls_commands_batches_callbacks_and_dependencies() {
    extern "C" fn callback(_: cl_event, _: cl_int, _: *mut c_void) {}
    let trace = tempfile::NamedTempFile::new().unwrap();
    let outcome = Run::new().env("NIOBE_Trace", trace.path()).test(|| {
        let gpu = Gpu::open();
        // A name that would break a trace that did not escape it.
        let source = r#"kernel void k(global int *) __asm__("fi\"r\\st"); kernel void k(global int *out) { *out = 1; }
                        kernel void second(global int *out) { *out *= 7; }"#;
        let (program, out, other) = (gpu.build(source, ""), gpu.zeros::<i32>(1), gpu.new_queue(0));
        let first = gpu
            .queue
            .after(&[])
            .launch(program.kernel("fi\"r\\st").args(&[&out]), 1);
        ok(cl!(clSetEventCallback(
            first.raw(),
            CL_COMPLETE,
            Some(callback),
            null_mut()
        )));
        other.after(&[&first]).launch(program.kernel("second").args(&[&out]), 1);
        other.finish();
        assert_eq!(gpu.read::<i32>(&out), [7]);
        gpu.queue.finish();
    });
    let outline = outline(trace.path());
    for line in [
        "Call clBuildProgram @",
        "Batch submit batch @",
        "Callback event callback @",
        "Kernel fi\"r\\st @ queue",
        "Command ReadBuffer @ queue",
        "clEnqueueNDRangeKernel -> second",
        "fi\"r\\st -> second",
    ] {
        assert!(outline.contains(line), "{line:?} is not in:\n{outline}");
    }
    outcome.says("second").says("clBuildProgram");
}

#[test]
fn every_process_of_a_run_adds_to_its_trace() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    fs::write(&trace, "an earlier trace").unwrap();
    let mut command = Command::new(built("niobe"));
    command
        .env("XDG_CACHE_HOME", built("e2e-cache"))
        .args(["run", "--gpu", "tgl", "--trace"])
        .arg(trace.path());
    Outcome::of(
        command
            .args(["--", "sh", "-c", r#""$0" & "$0"; wait"#])
            .arg(c_example()),
    )
    .passed();
    assert_eq!(outline(trace.path()).matches("Kernel saxpy @ queue 1").count(), 2);
}

#[test]
fn the_flag_leaves_a_file_that_is_not_a_trace_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    Run::new()
        .env("NIOBE_Trace", file.path())
        .program(c_example(), &[])
        .passed()
        .says("is not a trace");
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
}
