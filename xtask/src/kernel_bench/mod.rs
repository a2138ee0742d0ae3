//! Times kernels on the software GPU, beside the Oclgrind simulator and PoCL's native code.

mod measure;
mod workloads;

use anyhow::{Context, Result};
use niobe_tests::{Driver, Run};

use self::workloads::{GROUP, WORKLOADS};
use crate::packages;

const POCL: &str = "/usr/lib/x86_64-linux-gnu/libpocl.so.2";
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const SMALL: usize = 1 << 14;
const LARGE: usize = 1 << 20;
/// Oclgrind would take many minutes over the large launches, so it runs this many work-items and its time is scaled.
const OCLGRIND_LIMIT: usize = 1 << 16;
const ALL_CORES: usize = 0;

/// A heading, and a ratio for each kernel.
type Column = (&'static str, Vec<f64>);

#[derive(Default, clap::Args)]
pub struct Options {
    /// Time only the kernels whose names contain one of these
    kernels: Vec<String>,
    /// Leave Oclgrind out, which takes most of the time
    #[arg(long)]
    no_oclgrind: bool,
}

pub fn run(options: &Options) -> Result<()> {
    packages::install(&[packages::DRIVER, packages::KERNEL_PEERS])?;
    let wanted = |name: &str| options.kernels.is_empty() || options.kernels.iter().any(|part| name.contains(part));
    let chosen: Vec<_> = WORKLOADS.iter().filter(|workload| wanted(workload.name)).collect();
    let names: Vec<_> = chosen.iter().map(|workload| workload.name).collect();
    let on = |library: &str| Run::new().lenient().driver(Driver::At(library.into()));
    let ours = Run::new().lenient();

    for items in [SMALL, LARGE] {
        let times = seconds(&ours, ALL_CORES, items, &names)?;
        let against = |others: Vec<f64>| {
            others
                .iter()
                .zip(&times)
                .map(|(other, ours)| other / ours)
                .collect::<Vec<_>>()
        };
        let pocl = against(seconds(&on(POCL), ALL_CORES, items, &names)?);
        let mut columns = vec![("Times PoCL's time", pocl.iter().map(|ratio| ratio.recip()).collect())];
        if !options.no_oclgrind {
            let reduced = items.min(OCLGRIND_LIMIT);
            let ratios = against(seconds(&on(OCLGRIND), ALL_CORES, reduced, &names)?);
            columns.push((
                "Times Oclgrind's speed",
                ratios.iter().map(|ratio| ratio * (items / reduced) as f64).collect(),
            ));
        }
        if items == LARGE {
            columns.push(("Times one core's speed", against(seconds(&ours, 1, items, &names)?)));
            columns.push((
                "Strict mode's slowdown",
                against(seconds(&Run::new(), ALL_CORES, items, &names)?),
            ));
        }

        let row = |head: String, cell: &dyn Fn(&Column) -> String| {
            println!(
                "| {head} | {} |",
                columns.iter().map(cell).collect::<Vec<_>>().join(" | ")
            );
        };
        row(format!("{items} work-items | Kind | Time (µs)"), &|column| {
            column.0.into()
        });
        row("--- | --- | ---:".into(), &|_| "---:".into());
        for (index, workload) in chosen.iter().enumerate() {
            row(
                format!("`{}` | {} | {:.0}", workload.name, workload.kind, times[index] * 1e6),
                &|column| figure(column.1[index]),
            );
        }
        row("**Geometric mean** | |".into(), &|column| {
            format!("**{}**", figure(geometric_mean(&column.1)))
        });
        println!();
    }
    println!(
        "An empty launch and the wait for it take {:.1} µs.",
        seconds(&ours, ALL_CORES, GROUP, &["empty"])?[0] * 1e6
    );
    Ok(())
}

/// The time of one launch of each kernel.
fn seconds(run: &Run, cores: usize, items: usize, names: &[&str]) -> Result<Vec<f64>> {
    let outcome = run
        .clone()
        .input(format!("{cores} {items} {}", names.join(" ")))
        .test(measure::child);
    outcome
        .stdout
        .lines()
        .map(|line| {
            line.parse()
                .context("the benchmark printed something other than a time")
        })
        .collect()
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn figure(ratio: f64) -> String {
    format!("{ratio:.*}", if ratio < 100.0 { 1 } else { 0 })
}
