//! Launches, markers, wait lists and command buffers.

use niobe_tests::prelude::*;

use super::{Case, case};
use crate::measure::{each, enqueued, rounds};

const ITEMS: usize = 1024;

fn ready_kernel(gpu: &Gpu) -> (Kernel, Mem) {
    let (kernel, values) = (gpu.common_kernel("add"), gpu.zeros::<u32>(ITEMS));
    kernel.args(&[&values, &1u32]);
    (kernel, values)
}

/// Each launch gets a new argument, so that none is a repeat of the last.
fn launch(name: &str, properties: cl_command_queue_properties, enqueue: fn(&Queue, &Kernel)) -> Case {
    case(name, move |gpu| {
        let (queue, (kernel, _values)) = (gpu.new_queue(properties), ready_kernel(gpu));
        enqueued(&queue, |round| {
            ok((round as u32).set(&kernel, 1));
            enqueue(&queue, &kernel);
        })
    })
}

fn with_thirty_arguments(gpu: &Gpu) -> f64 {
    let parameters = Vec::from_iter((0..15).map(|i| format!("global uint *b{i}, uint s{i}"))).join(", ");
    let body = String::from_iter((0..15).map(|i| format!("b{i}[get_global_id(0)] = s{i};")));
    let kernel = gpu.kernel(&format!("kernel void wide({parameters}) {{ {body} }}"), "wide");
    let buffers = [(); 16].map(|()| gpu.zeros::<u32>(ITEMS));
    enqueued(&gpu.queue, |round| {
        for pair in 0..15 {
            ok(buffers[(round + pair as usize) % 16].set(&kernel, 2 * pair));
            ok((round as u32).set(&kernel, 2 * pair + 1));
        }
        gpu.queue.launch(&kernel, ITEMS);
    })
}

fn after_a_thousand_events(gpu: &Gpu) -> f64 {
    let (other, (kernel, _values)) = (gpu.new_queue(0), ready_kernel(gpu));
    let events = Vec::from_iter((0..1000).map(|_| other.after(&[]).launch(&kernel, ITEMS)));
    other.finish();
    let after = gpu.queue.after(&Vec::from_iter(&events));
    enqueued(&gpu.queue, |_| after.launch(&kernel, ITEMS))
}

pub fn cases() -> Vec<Case> {
    let plain: fn(&Queue, &Kernel) = |queue, kernel| queue.launch(kernel, ITEMS);
    let with_event: fn(&Queue, &Kernel) = |queue, kernel| drop(queue.after(&[]).launch(kernel, ITEMS));
    vec![
        launch("Launch", 0, plain),
        launch("Launch with an event", 0, with_event),
        launch("Launch with profiling", CL_QUEUE_PROFILING_ENABLE, with_event),
        launch("Launch out of order", CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, plain),
        launch("Launch with a callback", 0, |queue, kernel| {
            queue.after(&[]).launch(kernel, ITEMS).on(CL_COMPLETE, drop)
        }),
        launch("Launch and finish", 0, |queue, kernel| {
            queue.launch(kernel, ITEMS);
            queue.finish();
        }),
        case("Launch with changing sizes", |gpu| {
            let (kernel, _values) = ready_kernel(gpu);
            enqueued(&gpu.queue, |round| gpu.queue.launch(&kernel, 10 * (round + 1)))
        }),
        case("Launch with a non-uniform last group", |gpu| {
            let source = "kernel void mark(global uint *out, uint to) { out[get_global_id(0)] = to; }";
            let (kernel, out) = (
                gpu.build(source, "-cl-std=CL3.0").kernel("mark"),
                gpu.zeros::<u32>(ITEMS),
            );
            enqueued(&gpu.queue, |round| {
                gpu.queue
                    .launch(kernel.args(&[&out, &(round as u32)]), NdRange::grouped([1000], [64]))
            })
        }),
        case("Launch a kernel with printf, and finish", |gpu| {
            let kernel = gpu.kernel(r#"kernel void say(int n) { printf("%d", n); }"#, "say");
            each(10, || {
                gpu.queue.launch(kernel.args(&[&1i32]), 1);
                gpu.queue.finish();
            })
        }),
        case("Set 30 arguments and launch", with_thirty_arguments),
        case("Launch after a wait list of 1,000", after_a_thousand_events),
        case("Launch behind a user event, and release", |gpu| {
            let (kernel, _values) = ready_kernel(gpu);
            let burst = |_| {
                let gate = gpu.user_event();
                gpu.queue.after(&[&gate]).marker();
                for round in 0..100u32 {
                    ok(round.set(&kernel, 1));
                    gpu.queue.launch(&kernel, ITEMS);
                }
                gate.complete();
            };
            rounds(1, burst, || gpu.queue.finish()) / 100.0
        }),
        case("Replay a command buffer, per launch", |gpu| {
            let (recording, (kernel, _values)) = (CommandBuffer::new(&gpu.queue), ready_kernel(gpu));
            (0..100).for_each(|_| _ = recording.launch(&kernel, ITEMS, &[]).unwrap());
            recording.finalize().unwrap();
            enqueued(&gpu.queue, |_| recording.replay(&gpu.queue)) / 100.0
        }),
        case("Marker", |gpu| enqueued(&gpu.queue, |_| gpu.queue.after(&[]).marker())),
        case("Barrier", |gpu| enqueued(&gpu.queue, |_| gpu.queue.barrier())),
        case("Finish an idle queue", |gpu| each(100, || gpu.queue.finish())),
        case("Read a profiling time", |gpu| {
            let event = gpu
                .new_queue(CL_QUEUE_PROFILING_ENABLE)
                .after(&[])
                .launch(&ready_kernel(gpu).0, ITEMS);
            event.wait().unwrap();
            each(1000, || event.profiling().info::<u64>(CL_PROFILING_COMMAND_END))
        }),
    ]
}
