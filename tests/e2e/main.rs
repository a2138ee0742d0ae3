//! The end-to-end tests: one executable, because linking costs more than most tests, with a module per topic.

mod buffers;
mod callbacks;
mod command_buffers;
mod contexts;
mod cost;
mod doctor;
mod events;
mod examples;
mod faults;
mod graphs;
mod handles;
mod images;
mod install;
mod kernels;
mod lifecycle;
mod packaging;
mod programs;
mod queries;
mod run_command;
mod scale;
mod selftest;
mod shared_memory;
mod software_gpu;
mod strict;
mod tracing;
mod transfers;
