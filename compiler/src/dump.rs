//! The DumpKernels flag: a build's input and output, as files in the working directory.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use niobe_debug_flags::report;
use niobe_host::{above_standard_streams, without_file_size_signal};

use crate::kernel::{CODE_ALIGNMENT, Kernel};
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
    // This waits for every kernel, so that the log is whole too.
    let binary = outcome
        .as_ref()
        .ok()
        .map(|built| built.binary().unwrap_or_else(|_| built.binary.clone()));
    write(
        "log",
        outcome
            .as_ref()
            .map_or_else(|error| error.log.clone(), Built::log)
            .as_bytes(),
    );
    let Some(binary) = binary else { return };
    for (index, unit) in binary.units.iter().enumerate() {
        write(&format!("{index}.spv"), unit.bytes());
    }
    let Some(code) = binary.code else { return };
    let (mut isa, mut kernels) = (Vec::new(), String::new());
    for module in &code.modules {
        let start = isa.len().next_multiple_of(CODE_ALIGNMENT as usize);
        isa.resize(start + module.segment_size(Segment::Code), 0);
        let bytes = module.segment_bytes(Segment::Code);
        isa[start..][..bytes.len()].copy_from_slice(bytes);
        for kernel in (0..module.names().count()).filter_map(|index| module.kernel(index).ok()) {
            let code = start as u32 + kernel.code.start..start as u32 + kernel.code.end;
            kernels += &format!(
                "{:#?}\n",
                Kernel {
                    code,
                    ..Kernel::clone(kernel)
                }
            );
        }
    }
    write("isa", &isa);
    write("kernels", kernels.as_bytes());
}
