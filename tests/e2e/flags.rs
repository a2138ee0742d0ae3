//! The effect of each debug flag that is not the compiler's.

use std::{fs, thread};

use niobe_tests::prelude::*;

use crate::buffers::host_memory_is_used_in_place;
use crate::contexts::force_a_copy;

fn a_launch_and_two_mistakes() {
    let gpu = Gpu::open();
    let (kernel, values) = (gpu.common_kernel("add"), gpu.zeros::<u32>(96));
    gpu.queue
        .launch(kernel.args(&[&values, &1u32]), NdRange::grouped([96], [48]));
    gpu.queue.finish();
    gpu.context.buffer(0, 0, null_mut()).unwrap_err();
    force_a_copy(&gpu.context);
}

#[test]
fn the_driver_is_silent_until_a_logging_flag_is_set() {
    assert_eq!(run(a_launch_and_two_mistakes).stderr, "");
    for (flag, texts) in [
        ("PrintDebugSettings", &["PrintDebugSettings"][..]),
        (
            "PrintDebugMessages",
            &["renderD128 is Intel", "clCreateBuffer failed with -61"],
        ),
        (
            "LogApiCalls",
            &["clEnqueueNDRangeKernel returned 0", "clCreateBuffer returned -61"],
        ),
        ("PrintDriverDiagnostics", &["forces a copy"]),
        ("PrintDispatchParameters", &["add", "96", "48", "SIMD"]),
        ("PrintExecutionBuffer", &["GPGPU_WALKER", "PIPE_CONTROL"]),
        ("PrintIoctlEntries", &["EXECBUFFER2"]),
    ] {
        let outcome = Run::new().flag(flag, 1).test(a_launch_and_two_mistakes);
        texts.iter().for_each(|text| _ = outcome.says(text));
    }
}

fn platform_name(run: Run) -> Outcome {
    run.test(|| print!("{}", Platform::only().info_text(CL_PLATFORM_NAME)))
}

#[test]
fn the_platform_is_renamed_under_our_spelling_and_on_request_under_intels() {
    assert_eq!(
        platform_name(Run::new().flag("OverridePlatformName", "Other name")).stdout,
        "Other name"
    );
    for spelling in ["OverridePlatformName", "NEO_OverridePlatformName"] {
        let run = Run::new().env(spelling, "Other name");
        assert_eq!(platform_name(run.clone()).stdout, "Niobe for Intel GPUs");
        assert_eq!(platform_name(run.env("NEOReadDebugKeys", "1")).stdout, "Other name");
    }
}

#[test]
fn a_misspelt_flag_or_a_bad_value_is_reported() {
    platform_name(Run::new().flag("LogApiCals", 1)).says("LogApiCalls");
    platform_name(Run::new().flag("CsrDispatchMode", "imediate")).says("immediate");
}

#[test]
fn devices_are_filtered_by_id() {
    Run::new()
        .gpus(&["0x9a49", "0x46a6"])
        .flag("FilterDeviceId", "0x46a6")
        .test(|| {
            let ids = Platform::only()
                .devices()
                .into_iter()
                .map(|device| device.info::<u32>(CL_DEVICE_ID_INTEL));
            assert_eq!(Vec::from_iter(ids), [0x46a6]);
        });
}

#[test]
fn zero_copy_can_be_disabled() {
    Run::new()
        .flag("DisableZeroCopyForBuffers", 1)
        .test(|| assert!(!host_memory_is_used_in_place()));
}

/// What the GPU has seen once twenty launches are enqueued, and once they are finished.
fn twenty_launches() -> [niobe_probe::Statistics; 2] {
    let gpu = Gpu::open();
    let (kernel, value) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1));
    kernel.args(&[&value, &10_000u32]);
    let before = statistics();
    (0..20).for_each(|_| gpu.queue.launch(&kernel, 1));
    let enqueued = statistics();
    gpu.queue.finish();
    [enqueued - before, statistics() - before]
}

#[test]
fn each_enqueue_can_be_made_blocking() {
    Run::new().flag("MakeEachEnqueueBlocking", 1).test(|| {
        assert_eq!(twenty_launches()[0][Counter::Walkers], 20);
        // What waits for a user event must not block, or nobody could complete that.
        let gpu = Gpu::open();
        let gate = gpu.user_event();
        gpu.queue.after(&[&gate]).marker();
        gate.complete();
    });
}

#[test]
fn the_dispatch_mode_decides_when_batches_go() {
    Run::new().flag("CsrDispatchMode", "immediate").test(|| {
        let gpu = Gpu::open();
        let (kernel, value) = (gpu.common_kernel("spin"), gpu.zeros::<u32>(1));
        // Few enough that none is held back for the limit on batches in flight.
        let work = counted(|| (0..3).for_each(|_| gpu.queue.launch(kernel.args(&[&value, &100_000u32]), 1)));
        assert_eq!(work[Counter::Batches], 3);
    });
    Run::new().flag("CsrDispatchMode", "batched").test(|| {
        let gpu = Gpu::open();
        let digits = gpu.digits();
        let held_back = counted(|| {
            digits.append(&gpu.queue, 1);
            linger();
        });
        assert_eq!(held_back[Counter::Batches], 0);
        gpu.queue.flush();
        eventually(|| statistics()[Counter::Walkers] == 1);
    });
}

#[test]
fn all_caches_can_be_flushed_after_each_command() {
    let invalidations = |on: bool| {
        let run = Run::new().flag("CsrDispatchMode", "batched").flag("FlushAllCaches", on);
        run.test(|| print!("{}", twenty_launches()[1][Counter::Invalidations]))
            .stdout
            .parse::<u32>()
            .unwrap()
    };
    let (with, without) = (invalidations(true), invalidations(false));
    assert!(
        with >= without + 19,
        "{with} invalidations with the flag, {without} without"
    );
}

#[test]
fn the_events_tracker_names_what_a_stuck_wait_waits_for() {
    let outcome = Run::new().flag("EventsTrackerEnable", 1).test(|| {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        let gpu = Gpu::open();
        let gate = gpu.user_event();
        gpu.digits().append(&gpu.queue.after(&[&gate]), 1);
        let read_graph = || fs::read_to_string(format!("niobe-events-{}.dot", std::process::id())).unwrap_or_default();
        thread::scope(|scope| {
            scope.spawn(|| gpu.queue.finish());
            eventually(|| read_graph().ends_with("}\n"));
            gate.complete();
        });
        let (graph, edge) = (read_graph(), format!("-> e{:x};", gate.raw() as usize));
        assert!(
            graph.starts_with("digraph") && graph.contains("append") && graph.contains(&edge),
            "{graph}"
        );
    });
    outcome.says("is stuck on user event");
}
