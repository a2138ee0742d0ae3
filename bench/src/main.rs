//! The host benchmark: prints a Markdown table of what calls cost under Niobe and under Intel's newest driver.
//!
//! Each case runs in its own process on the software GPU with kernel execution off, so no figure is a GPU's. The
//! arguments, if any, choose the cases whose names contain one of them.

mod cases;
mod measure;

use std::process::ExitCode;

use niobe_tests::prelude::*;

const PYTHON: &str = "/usr/bin/python3";
const PYTHON_CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/pyopencl_cases.py");

/// Gives the seconds that one operation takes under a driver, on its standard output.
type Timer = Box<dyn Fn(&Run) -> Outcome>;

fn main() -> ExitCode {
    let filters = Vec::from_iter(std::env::args().skip(1));
    let (mut ratios, mut failures) = (Vec::new(), 0);
    println!("| Case | Niobe | Intel | Ratio |\n|---|--:|--:|--:|");
    for (name, timer) in timers() {
        if !filters.is_empty() && !filters.iter().any(|filter| name.contains(filter)) {
            continue;
        }
        let [ours, intels] = [Driver::Niobe, Driver::Intel].map(|driver| {
            let outcome = timer(&Run::new().newest().lenient().driver(driver).sim("SKIP_KERNELS", 1));
            outcome
                .stdout
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|_| outcome.status.success())
                .ok_or(outcome.stderr)
        });
        if let Err(complaint) = &ours {
            eprintln!("{name} failed:\n{complaint}");
            failures += 1;
        }
        let [ours, intels] = [ours.ok(), intels.ok()];
        let both = ours.zip(intels).filter(|_| cases::is_comparable(&name));
        let ratio = both.map(|(ours, intels)| intels / ours);
        ratios.extend(ratio);
        let ratio = ratio.map_or("-".into(), |ratio| format!("{ratio:.1}x"));
        println!("| {name} | {} | {} | {ratio} |", show(ours), show(intels));
    }
    if let Some(worst) = ratios.iter().copied().reduce(f64::min) {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        println!(
            "\nGeometric mean {mean:.1}x over {} cases; the least is {worst:.1}x.",
            ratios.len()
        );
    }
    if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn time_one_case() {
    // Real programs have threads, and glibc's allocator is quicker until a process starts its second.
    std::thread::spawn(std::thread::park);
    println!("{}", (cases::all()[input::<usize>()].time)());
}

fn timers() -> Vec<(String, Timer)> {
    let native = cases::all()
        .into_iter()
        .enumerate()
        .map(|(index, case)| -> (String, Timer) {
            let timer = move |run: &Run| {
                run.clone()
                    .sim("WALKER_US", case.kernel_us)
                    .input(index)
                    .attempt(time_one_case)
            };
            (case.name, Box::new(timer))
        });
    let listing = Run::new().program(PYTHON, &[PYTHON_CASES]).passed().stdout;
    let python = listing.lines().map(String::from).map(|name| -> (String, Timer) {
        (
            format!("PyOpenCL: {name}"),
            Box::new(move |run| run.program(PYTHON, &[PYTHON_CASES, &name])),
        )
    });
    native.chain(python).collect()
}

fn show(seconds: Option<f64>) -> String {
    let Some(seconds) = seconds else { return "-".into() };
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| seconds >= *scale)
        .unwrap_or((1e-9, "ns"));
    let value = seconds / scale;
    format!("{value:.*} {unit}", usize::from(value < 100.0))
}
