//! The trace file: a JSON array that is whole after every write, and that several processes can add to.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use niobe_host::{above_standard_streams, without_file_size_signal};

/// What comes before each event.
pub(crate) const SEPARATOR: &str = ",\n";
/// The start of the file, with an event so that every later one can follow a separator.
const OPENING: &str = r#"[{"ph":"M","name":"niobe","pid":0,"tid":0,"args":{}}"#;
const CLOSING: &str = "\n]\n";

/// Adds `events` to the trace at `path`. A file that holds anything else is left as it is.
pub(crate) fn append(path: &Path, events: &str) -> io::Result<()> {
    let open = || {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    };
    let file = above_standard_streams(open)?;
    without_file_size_signal(|| append_to(&file, events))
}

fn append_to(file: &File, events: &str) -> io::Result<()> {
    file.lock()?;
    let size = file.metadata()?.len();
    if size == 0 {
        return file.write_all_at([OPENING, events, CLOSING].concat().as_bytes(), 0);
    }
    let end = size.saturating_sub(CLOSING.len() as u64);
    if !(holds(file, 0, OPENING) && holds(file, end, CLOSING)) {
        return Err(io::Error::other("the file exists and is not a trace of Niobe's"));
    }
    file.write_all_at([events, CLOSING].concat().as_bytes(), end)
}

fn holds(file: &File, offset: u64, text: &str) -> bool {
    let mut bytes = vec![0; text.len()];
    file.read_exact_at(&mut bytes, offset).is_ok() && bytes == text.as_bytes()
}
