//! The files on which the front end's output depends: those that it read, and those that it looked for in vain.
//!
//! A file is known by its contents, since its time and size may survive an edit. A relative path stays relative, and
//! is checked from the working directory of the later build.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::job::Source;
use crate::preprocessor::may_read_clock;

/// What was at each path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dependencies(BTreeMap<OsString, Found>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Found {
    Nothing,
    Directory,
    /// With a hash of its contents.
    File(u128),
}

impl Found {
    /// What is at `path`, unless it is unreadable, is a FIFO or a device, or has contents that are not `acceptable`.
    fn at(path: &OsStr, acceptable: impl Fn(&[u8]) -> bool) -> Option<Self> {
        match std::fs::metadata(path) {
            Ok(file) if file.is_dir() => Some(Self::Directory),
            Ok(file) if file.is_file() => {
                let contents = std::fs::read(path).ok()?;
                acceptable(&contents).then(|| Self::File(xxh3_128(&contents)))
            }
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Some(Self::Nothing),
            _ => None,
        }
    }
}

impl Dependencies {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the front end would find the same again.
    pub fn are_unchanged(&self) -> bool {
        self.0
            .iter()
            .all(|(path, &found)| Found::at(path, |_| true) == Some(found))
    }
}

/// Gathers the dependencies of one run of the front end. It holds nothing once the output has proved unrepeatable.
pub(crate) struct Recorder(Option<Dependencies>);

impl Recorder {
    /// A recorder for `source`, unless that may read the clock.
    pub fn new(source: &Source) -> Option<Self> {
        (!source.texts().any(may_read_clock)).then(|| Self(Some(Dependencies::default())))
    }

    /// Notes what is at `path`, which the front end is about to look at.
    pub fn record(&mut self, path: &[u8]) {
        let path = OsStr::from_bytes(path);
        // LLVM asks whether it can learn the names of open files there.
        if let Some(Dependencies(known)) = &mut self.0
            && path != "/proc/self/fd"
            && !known.contains_key(path)
        {
            match Found::at(path, |text| !may_read_clock(text)) {
                Some(found) => _ = known.insert(path.into(), found),
                None => self.0 = None,
            }
        }
    }

    /// The dependencies, unless one changed while the front end ran.
    pub fn finish(self) -> Option<Dependencies> {
        self.0.filter(Dependencies::are_unchanged)
    }
}
