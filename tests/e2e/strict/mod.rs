//! Strict mode from both sides: both drivers' streams are clean, and each rule catches a mutation of them.

mod arc_mutations;
mod comparison;
mod launches;
mod mutations;
pub mod stream;
mod timing;
pub mod workload;

use std::path::Path;
use std::{env, fs};

use niobe_probe::Rule;
use niobe_tests::prelude::*;

use self::mutations::{Mutation, STATE_FLUSH};

/// One part for each set of rules.
const GPUS: [&str; 11] = [
    "tgl", "adl-n", "icl", "ehl", "skl", "apl", "glk", "dg2", "0x56c0", "mtl", "arl-h",
];

fn all_mutations() -> Vec<&'static Mutation> {
    mutations::MUTATIONS.iter().chain(arc_mutations::MUTATIONS).collect()
}

fn attempt(driver: &Driver, index: usize) -> Outcome {
    let Mutation { gpu, settings, .. } = all_mutations()[index];
    let run = Run::new().driver(driver.clone()).gpu(gpu).input(index);
    settings
        .iter()
        .fold(run, |run, (name, value)| run.sim(name, value))
        .attempt(|| {
            let mutation = all_mutations()[input::<usize>()];
            stream::intercept(mutation.on_submit, mutation.on_command);
            std::thread::spawn(|| leave_once_caught(mutation));
            (mutation.workload)();
        })
}

/// A driver may wait for ever on a batch that was refused or cancelled. The status is 0, which `niobe run` must not pass on.
fn leave_once_caught(mutation: &Mutation) {
    let findings = Path::new(&env::var_os("NIOBESIM_DIR").unwrap()).join("findings");
    eventually(|| fs::read_to_string(&findings).is_ok_and(|text| mutation.is_caught_in(&text)));
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(0) }
}

fn each_mutation_is_caught(driver: &Driver) {
    let mut missed = Vec::new();
    for (index, mutation) in all_mutations().into_iter().enumerate() {
        if mutation.is_cautious && *driver != Driver::Niobe {
            continue;
        }
        let Outcome { status, stderr, .. } = attempt(driver, index);
        if !mutation.is_caught_in(&stderr) || status.success() {
            missed.push(format!(
                "{:?} {:?} ({status}):\n{stderr}",
                mutation.rule, mutation.evidence
            ));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

fn the_workload_is_clean(driver: &Driver) {
    for gpu in GPUS {
        Run::new()
            .driver(driver.clone())
            .gpu(gpu)
            .sim("CHECK_KERNELS", 1)
            .test(|| {
                stream::intercept(|_| {}, |_| {});
                workload::reverse();
                workload::sample();
                workload::transfer();
            });
    }
}

#[test]
fn every_rule_has_a_mutation() {
    for rule in Rule::ALL {
        assert!(
            all_mutations().iter().any(|mutation| mutation.rule == *rule),
            "{rule:?}"
        );
    }
}

#[test]
fn each_mutation_of_niobes_stream_is_caught() {
    each_mutation_is_caught(&Driver::Niobe);
}

#[test]
fn each_mutation_of_intels_stream_is_caught() {
    each_mutation_is_caught(&Driver::Intel);
}

#[test]
fn niobes_stream_is_clean_without_a_mutation() {
    the_workload_is_clean(&Driver::Niobe);
}

#[test]
fn intels_stream_is_clean_without_a_mutation() {
    the_workload_is_clean(&Driver::Intel);
}

#[test]
fn walkers_that_share_only_atomics_need_no_stall() {
    run(|| {
        stream::intercept(
            |_| {},
            |stream| stream.around_walker(&[stream.command, STATE_FLUSH.into()], &[]),
        );
        assert_eq!(workload::count(), 2 * workload::ITEMS as u32);
    });
}

#[test]
fn the_manual_states_every_rule() {
    for rule in Rule::ALL {
        let row = format!("| `{}` | {} |", rule.name(), rule.summary());
        assert!(include_str!("../../../docs/verification.md").contains(&row), "{row}");
    }
}
