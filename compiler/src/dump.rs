//! The DumpKernels flag: a build's input and output, as files in the working directory.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use niobe_debug_flags::report;
use niobe_host::{above_standard_streams, without_file_size_signal};

use crate::{BuildError, Built, Segment};

/// Writes `niobe-PID-N.*`. Kernel names stay out of file names; the `.kernels` file gives each one's place in `.isa`.
pub(crate) fn dump(source: Option<&[u8]>, options: &[u8], outcome: &Result<Built, BuildError>) {
    static BUILDS: AtomicU32 = AtomicU32::new(0);
    let stem = format!(
        "niobe-{}-{}",
        std::process::id(),
        BUILDS.fetch_add(1, Ordering::Relaxed)
    );
    let write = |extension: &str, contents: &[u8]| {
        let file = above_standard_streams(|| File::create(format!("{stem}.{extension}")));
        if let Err(error) = without_file_size_signal(|| file?.write_all(contents)) {
            report!("cannot write {stem}.{extension}: {error}");
        }
    };

    source.inspect(|source| write("cl", source));
    write("options", options);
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
