//! The DumpKernels flag: a build's input and output, as files in the working directory.

use std::sync::atomic::{AtomicU32, Ordering};

use niobe_debug_flags::report;

use crate::{BuildError, Built, Segment};

/// Writes `niobe-PID-N.*`. Kernel names stay out of file names; the `.kernels` file gives each one's place in `.isa`.
pub(crate) fn dump(source: Option<&[u8]>, options: &str, outcome: &Result<Built, BuildError>) {
    static BUILDS: AtomicU32 = AtomicU32::new(0);
    let stem = format!(
        "niobe-{}-{}",
        std::process::id(),
        BUILDS.fetch_add(1, Ordering::Relaxed)
    );
    let write = |extension: &str, contents: &[u8]| {
        if let Err(error) = std::fs::write(format!("{stem}.{extension}"), contents) {
            report!("cannot write {stem}.{extension}: {error}");
        }
    };

    source.inspect(|source| write("cl", source));
    write("options", options.as_bytes());
    write(
        "log",
        outcome
            .as_ref()
            .map_or_else(|error| &error.log, |built| &built.log)
            .as_bytes(),
    );
    let Ok(Built { binary, .. }) = outcome else { return };
    for (index, unit) in binary.units.iter().enumerate() {
        write(&format!("{index}.spv"), unit.bytes());
    }
    if let Some(module) = binary.module() {
        write("isa", module.segment_bytes(Segment::Code));
        let kernels = (0..module.kernel_count()).filter_map(|index| module.kernel(index).ok());
        write(
            "kernels",
            kernels
                .map(|kernel| format!("{kernel:#?}\n"))
                .collect::<String>()
                .as_bytes(),
        );
    }
}
