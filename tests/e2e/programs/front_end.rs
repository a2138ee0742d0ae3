//! The front end gets only some of its built-in declarations, which must change neither its output nor its log.

use niobe_tests::Igc;
use niobe_tests::programs::compile;

use super::*;

/// Sources that come by a built-in function's name in roundabout ways, or clash with one.
const SOURCES: &[&str] = &[
    "#define CAT(a, b) a##b\nkernel void k(global float4 *p) { *p = CAT(convert_, float4)(CAT(vload, 4)(0, (global int *)p)); }",
    // No scan of the text finds these names.
    "kernel void k(global float *p) { *p = sq\\\nrt(*p); }",
    "float __attribute__((overloadable)) sq\\\nrt(int x) { return 0; } kernel void k(global float *p) { *p = sq\\\nrt(*p); }",
    "int cl\\\namp; kernel void k() {}",
    // The log suggests a function that the source does not name, or points into the headers.
    "kernel void k(global float *p) { *p = sqrtt(*p); }",
    "#define M_PI_F 3\nkernel void k(global int *p) { *p = sub_group_non_uniform_reduce_add(*p) + printf(\"%d\"); }",
];

#[test]
fn filtering_the_built_in_headers_changes_no_object_and_no_log() {
    for &igc in Igc::serving("tgl") {
        let [whole, filtered] = [0, 1].map(|filters| {
            let run = Run::new().igc(igc).flag("CachePersistent", 0);
            run.flag("FilterBuiltInHeaders", filters).test(|| {
                let gpu = Gpu::open();
                let suite = niobe_tests::suite::GROUPS.iter().map(|group| &group.source);
                for source in SOURCES.iter().chain(suite.take(4)) {
                    let program = gpu.context.program(source).unwrap();
                    ok(cl!(clRetainProgram(program.raw())));
                    let object = compile(Program::from_raw(program.raw()), &[]).map(|object| binary_of(&object));
                    println!("{object:?}\n{}", program.log(gpu.device));
                }
            })
        });
        assert!(whole.stdout.contains("'sqrtt'") && whole.stdout.contains("Ok(["));
        assert!(whole.stdout == filtered.stdout, "{igc:?}");
    }
}

#[test]
fn every_log_calls_the_source_1() {
    run(|| {
        let gpu = Gpu::open();
        for _ in 0..2 {
            assert!(failure_of(&gpu, "nonsense", "").1.starts_with("1:1:1: error"));
        }
    });
}
