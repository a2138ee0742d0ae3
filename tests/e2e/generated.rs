//! A fixed sample of what `cargo xtask random-kernels` runs at length.

use niobe_generator::{Instruction, Program, Trial, instructions, reduce};
use niobe_tests::prelude::*;
use niobe_tests::trials::{Verdict, judge};

fn expect_right(run: &Run, trial: &Trial) {
    for (launch, verdict) in trial.launches.iter().zip(judge(run, trial)) {
        assert!(verdict.is_right(), "{}: {verdict:?} under {run:?}", launch.kernel);
    }
}

/// Each GPU with each IGC that serves it.
fn runs() -> impl Iterator<Item = Run> {
    let each_igc = |gpu| Igc::serving(gpu).iter().map(move |&igc| Run::new().gpu(gpu).igc(igc));
    ["tgl", "skl", "dg2", "mtl"].into_iter().flat_map(each_igc)
}

#[test]
fn random_kernels_are_right() {
    for (index, run) in (0..).zip(runs()) {
        (3 * index..3 * index + 3).for_each(|seed| expect_right(&run, &Program::generate(seed).trial()));
    }
}

#[test]
fn each_instruction_of_spirv_is_right() {
    for (module, run) in instructions(0).iter().zip(Vec::from_iter(runs()).iter().cycle()) {
        expect_right(run, &Instruction::trial(module));
    }
}

#[test]
fn a_kernel_that_does_not_run_is_found_wrong() {
    let verdicts = judge(&Run::new().sim("SKIP_KERNELS", 1), &Program::generate(0).trial());
    assert!(
        verdicts.iter().all(|verdict| matches!(verdict, Verdict::Wrong(_))),
        "{verdicts:?}"
    );
}

#[test]
fn the_reducer_keeps_only_what_the_fault_needs() {
    let has_barrier = |program: &Program, index| program.only(&[index]).source().contains("barrier");
    let first_with_barrier =
        |program: &Program| (0..program.trial().launches.len()).find(|&index| has_barrier(program, index));
    let program = Program::generate(0);
    let reduced = reduce(&program, first_with_barrier(&program).unwrap(), first_with_barrier).source();
    let statements = reduced.lines().filter(|line| line.starts_with("  v"));
    assert_eq!(
        Vec::from_iter(statements.map(|line| line.contains("barrier"))),
        [true],
        "{reduced}"
    );
}
