//! What the driver costs, in counts that do not depend on the machine: allocations, ioctls and the GPU's work.

use std::cell::Cell;
use std::collections::BTreeMap;

use niobe_tests::prelude::*;
use niobe_tests::suite::GROUPS;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// Replaces C's allocation functions, for the driver too, with ones that count.
macro_rules! count_calls {
    ($($name:ident => $inner:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
            unsafe extern "C" {
                fn $inner($($argument: $type),*) -> *mut c_void;
            }
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
            // SAFETY: this is glibc's own function of the same contract.
            unsafe { $inner($($argument),*) }
        }
    )*};
}

count_calls! {
    malloc => __libc_malloc(size: usize);
    calloc => __libc_calloc(count: usize, size: usize);
    realloc => __libc_realloc(memory: *mut c_void, size: usize);
}

fn allocations(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

const LAUNCHES: i64 = 20_000;

fn without_execution() -> Run {
    Run::new().sim("SKIP_KERNELS", 1)
}

/// A kernel on a queue that has seen a long stream of it, so that the driver's pools are full.
fn warmed_up() -> (Gpu, Kernel, Mem) {
    let gpu = Gpu::open();
    let (kernel, values) = (gpu.common_kernel("add"), gpu.zeros::<u32>(64));
    (0..LAUNCHES).for_each(|_| gpu.queue.launch(kernel.args(&[&values, &1u32]), 64));
    gpu.queue.finish();
    (gpu, kernel, values)
}

#[test]
fn a_launch_allocates_nothing() {
    without_execution().test(|| {
        let (gpu, kernel, values) = warmed_up();
        assert!(
            allocations(|| drop(gpu.new_queue(0))) > 0,
            "the driver's allocations are not seen"
        );
        // A GPU that falls further behind than before makes the pools grow, so each burst is waited for.
        let allocating_launches = || {
            let launches = (0..LAUNCHES as u32).filter(|&amount| {
                let mut count = 0;
                let work = counted(|| count = allocations(|| gpu.queue.launch(kernel.args(&[&values, &amount]), 64)));
                if amount % 100 == 0 {
                    gpu.queue.finish();
                }
                // The software GPU allocates inside an ioctl.
                count > 0 && work[Counter::Ioctls] == 0
            });
            launches.count() as i64
        };
        allocating_launches();
        let allocating = allocating_launches();
        assert!(
            allocating < LAUNCHES / 500,
            "{allocating} of {LAUNCHES} launches allocated"
        );
    });
}

#[test]
fn a_stream_of_launches_shares_its_ioctls() {
    without_execution().test(|| {
        let (gpu, kernel, _values) = warmed_up();
        let work = counted(|| {
            (0..LAUNCHES).for_each(|_| gpu.queue.launch(&kernel, 64));
            gpu.queue.finish();
        });
        assert_eq!(work[Counter::Walkers], LAUNCHES);
        assert!(
            work[Counter::Ioctls] < LAUNCHES / 20,
            "{} ioctls",
            work[Counter::Ioctls]
        );
    });
}

#[test]
fn a_launch_that_has_ended_by_the_finish_makes_one_ioctl() {
    without_execution().test(|| {
        let (gpu, kernel, _values) = warmed_up();
        let mut ioctls = [(); 9].map(|()| {
            let work = counted(|| {
                gpu.queue.launch(&kernel, 64);
                linger();
                gpu.queue.finish();
            });
            work[Counter::Ioctls]
        });
        ioctls.sort_unstable();
        assert_eq!(ioctls[4], 1, "{ioctls:?}");
    });
}

#[test]
fn transfers_on_idle_memory_make_no_ioctl() {
    run(|| {
        let gpu = Gpu::open();
        let buffer = gpu.zeros::<u32>(1024);
        let work = counted(|| {
            gpu.queue.write(&buffer, 0, &[1u32; 1024]);
            assert_eq!(gpu.read::<u32>(&buffer), [1; 1024]);
        });
        assert_eq!(work[Counter::Ioctls], 0);
    });
}

#[test]
fn independent_launches_of_an_out_of_order_queue_have_no_stall_between_them() {
    run(|| {
        let gpu = Gpu::open();
        let (queue, kernel) = (
            gpu.new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
            gpu.common_kernel("add"),
        );
        let buffers = Vec::from_iter((0..200).map(|_| gpu.zeros::<u32>(64)));
        let launch_all = || {
            buffers
                .iter()
                .for_each(|buffer| queue.launch(kernel.args(&[buffer, &1u32]), 64));
            queue.finish();
        };
        launch_all();
        let work = counted(launch_all);
        // A batch starts and ends with a stall.
        assert!(
            work[Counter::Stalls] <= 2 * work[Counter::Batches],
            "{:?}",
            work.counters
        );
        assert_eq!(gpu.read::<u32>(&buffers[199]), [2; 64]);
    });
}

const GPU_WORK: [Counter; 4] = [
    Counter::Instructions,
    Counter::Messages,
    Counter::Threads,
    Counter::Walkers,
];

fn report(case: &str, gpu: &Gpu, work: impl FnOnce()) {
    let work = counted(|| {
        work();
        gpu.queue.finish();
    });
    GPU_WORK
        .iter()
        .for_each(|&counter| println!("{case}, {counter:?}={}", work[counter]));
    // New base addresses need stalls, and the two drivers change those at different times.
    println!("all cases, Stalls={}", work[Counter::Stalls]);
}

/// Runs `body` under both drivers, and gives the figures that it reports more than 2% above Intel's, with Intel's.
fn more_work_than_intel(run: Run, body: fn()) -> Vec<(String, u64, u64)> {
    let [ours, intels] = [Driver::Niobe, Driver::Intel].map(|driver| {
        let report = run.clone().driver(driver).test(body).stdout;
        let mut sums = BTreeMap::<String, u64>::new();
        for (name, value) in report.lines().filter_map(|line| line.split_once('=')) {
            *sums.entry(name.to_owned()).or_default() += value.parse::<u64>().unwrap();
        }
        sums
    });
    assert!(ours.keys().eq(intels.keys()) && ours.values().sum::<u64>() > 0);
    let above = ours.iter().filter(|&(name, ours)| *ours * 100 > intels[name] * 102);
    above.map(|(name, &ours)| (name.clone(), ours, intels[name])).collect()
}

fn expect_no_more_work_than_intel(run: Run, body: fn()) {
    assert_eq!(more_work_than_intel(run, body), []);
}

fn report_kernel_suite() {
    let gpu = Gpu::open();
    for group in GROUPS {
        let program = gpu.build(group.source, group.options);
        // How often its compare-and-swap loop turns depends on timing.
        for (name, check) in group.kernels.iter().filter(|(name, _)| *name != "atomics") {
            report(name, &gpu, || check(&gpu, &program.kernel(name)));
        }
    }
}

#[test]
fn the_kernel_suite_costs_the_gpu_no_more_than_under_intels_newest_driver() {
    expect_no_more_work_than_intel(Run::new().newest(), report_kernel_suite);
}

/// In a zebin, IGC 1.0.12504 reaches program-scope data only by 64-bit addresses. Intel's 22.43 takes another format.
#[test]
fn with_igc_1_only_the_kernels_with_program_scope_tables_cost_more() {
    let above = more_work_than_intel(Run::new(), report_kernel_suite);
    let is_known = |name: &str| ["math_builtins, Instructions", "program_variables, Instructions"].contains(&name);
    assert!(
        above
            .iter()
            .all(|(name, ours, intels)| is_known(name) && ours * 100 < intels * 110),
        "{above:?}"
    );
}

#[test]
fn copies_and_fills_cost_the_gpu_no_more_than_under_intels_driver() {
    expect_no_more_work_than_intel(Run::new(), || {
        let gpu = Gpu::open();
        let [from, to] = [(); 2].map(|()| gpu.zeros::<u8>(2 << 20));
        // Behind a user event the work cannot be done at once, on the CPU.
        let held = |enqueue: &dyn Fn(&After) -> Event| {
            let gate = gpu.user_event();
            enqueue(&gpu.queue.after(&[&gate]));
            gate.complete();
        };
        for size in [1, 16, 100, 4096, 65_537, 1 << 20] {
            for (source, target) in [(0, 0), (1, 0), (0, 3), (4, 4), (16, 48), (61, 62)] {
                let case = format!("copy of {size} from {source} to {target}");
                report(&case, &gpu, || {
                    held(&|on| on.copy((&from, source), (&to, target), size))
                });
            }
            for (length, offset) in [(1, 0), (1, 3), (2, 2), (4, 0), (16, 16), (128, 0)] {
                let case = format!("fill of {size} at {offset} with {length}");
                report(&case, &gpu, || {
                    held(&|on| on.fill(&to, &vec![7u8; length], offset, size.next_multiple_of(length)))
                });
            }
        }
    });
}
