//! The `niobe` command: one module per subcommand.

mod doctor;
mod files;
mod flags;
mod install;
mod libraries;
mod manual;
mod run;
mod selftest;
mod vendors;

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
    /// Check each link between a program and the GPU, and say how to mend what is broken
    Doctor(doctor::Doctor),
    /// Exercise the GPU step by step, and write a report to attach to a bug
    Selftest(selftest::Selftest),
    /// The child process of `selftest`
    #[command(hide = true)]
    SelftestSteps,
    /// List the environment variables that the driver reads
    Flags(flags::Flags),
    /// Install the driver, this command, its man page and shell completions
    Install(install::Install),
    /// Undo `install`
    Uninstall(install::Location),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(run) => run.execute(),
        Command::Doctor(doctor) => doctor.execute(),
        Command::Selftest(selftest) => selftest.execute(),
        Command::SelftestSteps => Ok(selftest::run_steps()),
        Command::Flags(flags) => flags.execute(),
        Command::Install(install) => install.execute(),
        Command::Uninstall(location) => install::uninstall(location),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("niobe: {error:#}");
        ExitCode::from(OWN_FAILURE)
    })
}
