//! The end-to-end tests: one executable, because linking costs more than most tests, with a module per topic.

mod kernels;
mod run_command;
