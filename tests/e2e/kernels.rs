//! The kernel suite under both drivers, as `kernels::GPU::DRIVER::GROUP`.

use niobe_tests::prelude::*;
use niobe_tests::suite::Group;

fn check(run: Run, group: &str) {
    run.input(group)
        .test(|| Group::named(&input::<String>()).check(&Gpu::open()));
}

macro_rules! groups {
    ($run:expr => $($group:ident)*) => {
        use super::*;
        $(#[test]
        fn $group() {
            check($run, stringify!($group));
        })*
    };
    ($run:expr) => {
        groups!($run => launches control integers floats parallel extensions);
    };
}

macro_rules! on_gpus {
    ($($gpu:ident)*) => {$(
        mod $gpu {
            use super::*;
            mod niobe {
                groups!(Run::new().gpu(stringify!($gpu)));
            }
            mod intel {
                groups!(Run::new().gpu(stringify!($gpu)).driver(Driver::Intel));
            }
        }
    )*};
}

on_gpus!(tgl skl icl dg2 mtl);

/// IGC 2 reaches memory through other messages than IGC 1. On `mtl` it is the only choice.
mod dg2_newest {
    use super::*;
    mod niobe {
        groups!(Run::new().gpu("dg2").newest());
    }
    mod intel {
        groups!(Run::new().gpu("dg2").newest().driver(Driver::Intel));
    }
}

/// The low-power parts run the code of their generation, with other memory and fewer threads.
#[test]
fn the_low_power_parts_launch_and_synchronise() {
    for (gpu, group) in [("apl", "launches"), ("ehl", "launches"), ("glk", "parallel")] {
        for driver in [Driver::Niobe, Driver::Intel] {
            check(Run::new().gpu(gpu).driver(driver), group);
        }
    }
}

/// Thread ids count the subslices that are fused off, and scratch and private memory must allow for that.
#[test]
fn a_card_with_subslices_fused_off_has_scratch_memory_for_every_thread() {
    for driver in [Driver::Niobe, Driver::Intel] {
        check(Run::new().gpu("0x56a1").driver(driver), "control");
    }
}
