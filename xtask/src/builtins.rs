//! Compiles the driver's own kernels into the files that it embeds.

use std::fs;

use anyhow::{Context, Result};
use niobe_compiler::{BufferAccess, Family, build_embedded};
use niobe_tests::unstable;

use crate::shell;

const FOLDER: &str = "runtime/src/builtin";
const OPTIONS: &str = "-cl-std=CL1.2";
const BY_IGC_1: &[(Family, &str)] = &[
    (Family::Gen9, "gen9.bin"),
    (Family::Gen11, "gen11.bin"),
    (Family::Gen12Lp, "gen12lp.bin"),
];
const BY_IGC_2: &[(Family, &str)] = &[(Family::XeHpg, "xe_hpg.bin"), (Family::XeLpg, "xe_lpg.bin")];

/// The options of `cargo xtask builtins`.
#[derive(clap::Args)]
pub struct Builtins {
    /// Be the process that loads IGC 2, which cannot share one with IGC 1.
    #[arg(long, hide = true)]
    igc_2: bool,
}

impl Builtins {
    /// Compiles all the OpenCL C in the folder, once for each generation.
    pub fn run(&self) -> Result<()> {
        if self.igc_2 {
            return compile(BY_IGC_2);
        }
        compile(BY_IGC_1)?;
        let mut command = shell::in_root("env");
        command
            .args(unstable::launcher(unstable::libraries()))
            .arg(std::env::current_exe()?)
            .args(["builtins", "--igc-2"]);
        shell::run(command.env("NIOBE_IgcDirectory", unstable::libraries()))
    }
}

fn compile(files: &[(Family, &'static str)]) -> Result<()> {
    let folder = shell::root().join(FOLDER);
    let mut sources: Vec<_> = fs::read_dir(&folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
    sources.sort();
    let source = sources.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    for &(family, file) in files {
        let module = build_embedded(family, &source, OPTIONS, BufferAccess::Stateful).context(file)?;
        fs::write(folder.join(file), module)?;
    }
    Ok(())
}
