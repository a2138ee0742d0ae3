//! Compiles the driver's own kernels into the files that it embeds.

use std::fs;

use anyhow::{Context, Result};
use niobe_compiler::{BufferAccess, Family, build_embedded};

use crate::shell;

const FOLDER: &str = "runtime/src/builtin";
const OPTIONS: &str = "-cl-std=CL1.2";

/// Compiles all the OpenCL C in the folder, once for each generation.
pub fn build() -> Result<()> {
    let folder = shell::root().join(FOLDER);
    let mut sources: Vec<_> = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cl"));
    sources.sort();
    let source = sources.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    for (family, file) in [(Family::Gen9, "gen9.bin"), (Family::Gen11, "gen11.bin"), (Family::Gen12Lp, "gen12lp.bin")] {
        let module = build_embedded(family, &source, OPTIONS, BufferAccess::Stateful).context(file)?;
        fs::write(folder.join(file), module)?;
    }
    Ok(())
}
