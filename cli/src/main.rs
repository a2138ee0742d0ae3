//! The `niobe` command: one module per subcommand.

mod libraries;
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The exit status when `niobe` itself fails, as `env` and `timeout` have it.
const OWN_FAILURE: u8 = 125;

/// An OpenCL driver for Intel GPUs, with a software GPU to test on.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program with this driver alone, installing nothing
    Run(run::Run),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(run) => run.execute(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("niobe: {error:#}");
        ExitCode::from(OWN_FAILURE)
    })
}
