//! The end-to-end tests: one executable, because linking costs more than most tests, with a module per topic.

mod callbacks;
mod contexts;
mod events;
mod graphs;
mod handles;
mod kernels;
mod lifecycle;
mod queries;
mod run_command;
