//! The kernel suite under both drivers, as `kernels::GPU::DRIVER::GROUP`.

use niobe_tests::prelude::*;
use niobe_tests::suite::Group;

fn check(run: Run, group: &str) {
    run.input(group).test(|| Group::named(&input::<String>()).check(&Gpu::open()));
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

on_gpus!(tgl skl icl);
