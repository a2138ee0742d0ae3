//! Launches of programs written in assembly, for what compiled kernels seldom or never do.

mod checks;
mod instructions;
mod machine;
mod scheduling;
mod xe_hpg;
