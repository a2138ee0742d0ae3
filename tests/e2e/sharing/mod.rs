//! Memory of other drivers: dma-bufs, VA-API surfaces, and ffmpeg's use of those.

mod dma_buf;
mod ffmpeg;
mod va;

use niobe_probe::{Counter, statistics};

/// The GEM handles, their mappings and the file descriptors that the process has.
fn holdings() -> [i64; 3] {
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().count() as i64;
    [
        statistics()[Counter::LiveHandles],
        statistics()[Counter::LiveMappings],
        descriptors,
    ]
}
