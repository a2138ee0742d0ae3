//! The compile cache: one file for each result, named by a hash of everything that went into it.
//!
//! No process ever waits for another. An entry appears whole, by a rename, and carries checksums, so one that a
//! crash damaged is a miss. A failure here costs a compilation and nothing more.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File};
use std::hash::Hash;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Mutex;

use bytes::Bytes;
use niobe_debug_flags as flags;
use niobe_host::{above_standard_streams, without_file_size_signal};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::binary::PRODUCER;
use crate::dependencies::Dependencies;
use crate::{Binary, Installation, debug};

const ENTRY_EXTENSION: &str = "program";
/// The file to which each writer appends the size of its entry, so that nobody need list a large folder.
const LEDGER: &str = "sizes";

/// The folder for this user's cached files, unless there is nowhere to put it.
pub fn user_directory() -> Option<PathBuf> {
    let absolute = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let base = match flags::CacheDir.get() {
        Some(directory) => directory.as_path().into(),
        None => absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?,
    };
    Some(base.join("niobe"))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key(u128);

impl Key {
    /// The key of what this driver and `compiler` make of `inputs`.
    pub fn new(compiler: &Installation, inputs: impl Hash) -> Self {
        let mut hasher = Xxh3::new();
        (PRODUCER, compiler.identity, inputs).hash(&mut hasher);
        Self(hasher.digest128())
    }

    /// Protects what comes before an entry's binary, and ties the entry to its name.
    fn seal(self, header: &[u8]) -> u64 {
        xxh3_64_with_seed(header, self.0 as u64)
    }
}

/// A result, which holds while its dependencies are unchanged.
#[derive(Clone)]
pub(crate) struct Entry {
    pub binary: Binary,
    pub log: String,
    pub dependencies: Dependencies,
}

/// The last few small results, for programs that build one source for several contexts or devices. The lock is never
/// waited for, since a forked child may inherit it held.
pub(crate) struct Recent(Mutex<VecDeque<(Key, Entry)>>);

pub(crate) static RECENT: Recent = Recent(Mutex::new(VecDeque::new()));

impl Recent {
    const ENTRIES: usize = 4;
    const LARGEST_ENTRY: usize = 256 << 10;

    pub fn load(&self, key: Key) -> Option<Entry> {
        self.0
            .try_lock()
            .ok()?
            .iter()
            .find(|(known, _)| *known == key)
            .map(|(_, entry)| entry.clone())
    }

    pub fn store(&self, key: Key, entry: &Entry) {
        if entry.binary.stored.len() <= Self::LARGEST_ENTRY
            && let Ok(mut entries) = self.0.try_lock()
        {
            entries.retain(|(known, _)| *known != key);
            entries.truncate(Self::ENTRIES - 1);
            entries.push_front((key, entry.clone()));
        }
    }
}

#[derive(Clone)]
pub(crate) struct Cache {
    directory: PathBuf,
    limit: u64,
}

impl Cache {
    pub fn open() -> Option<Self> {
        let limit = Some(flags::CacheMaxSize.get().0)
            .filter(|&limit| limit != 0)
            .unwrap_or(u64::MAX);
        user_directory()
            .filter(|_| flags::CachePersistent.get())
            .map(|directory| Self { directory, limit })
    }

    pub fn load(&self, key: Key) -> Option<Entry> {
        let file = Bytes::from(fs::read(self.path(key)).ok()?);
        let ((seal, header), binary) = postcard::take_from_bytes::<(u64, &[u8])>(&file).ok()?;
        let (log, dependencies) = postcard::from_bytes(Some(header).filter(|header| seal == key.seal(header))?).ok()?;
        let binary = Binary::parse(file.slice_ref(binary)).ok()?;
        Some(Entry {
            binary,
            log,
            dependencies,
        })
    }

    /// Stores `entries`, as far as it can.
    pub fn store(&self, entries: &[(Key, Entry)]) {
        if let Err(error) = without_file_size_signal(|| self.write_all(entries)) {
            debug(format_args!("the program cannot be cached: {error}"));
        }
    }

    fn write_all(&self, entries: &[(Key, Entry)]) -> io::Result<()> {
        let mut size = 0;
        let written = entries
            .iter()
            .try_for_each(|(key, entry)| self.write(*key, entry).map(|more| size += more));
        if size > 0 {
            let known = self.recorded_size();
            self.record(size)?;
            if known.is_none_or(|known| known.saturating_add(size) > self.limit) {
                self.evict()?;
            }
        }
        written
    }

    /// Gives the size of the entry's file.
    fn write(&self, key: Key, entry: &Entry) -> io::Result<u64> {
        let header = postcard::to_allocvec(&(&entry.log, &entry.dependencies)).map_err(io::Error::other)?;
        let mut contents = postcard::to_allocvec(&(key.seal(&header), &header)).map_err(io::Error::other)?;
        contents.extend_from_slice(&entry.binary.stored);
        if contents.len() as u64 > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        // With an entry's extension, one that a crash leaves behind is evicted in its turn.
        let suffix = format!(".{ENTRY_EXTENSION}");
        let mut file = above_standard_streams(|| tempfile::NamedTempFile::with_suffix_in(suffix, &self.directory))?;
        file.write_all(&contents)?;
        file.persist(self.path(key))?;
        Ok(contents.len() as u64)
    }

    fn path(&self, key: Key) -> PathBuf {
        self.directory.join(format!("{:032x}.{ENTRY_EXTENSION}", key.0))
    }

    fn recorded_size(&self) -> Option<u64> {
        let ledger = fs::read(self.directory.join(LEDGER)).ok()?;
        let (sizes @ [_, ..], []) = ledger.as_chunks() else {
            return None;
        };
        sizes
            .iter()
            .try_fold(0_u64, |sum, &size| sum.checked_add(u64::from_le_bytes(size)))
    }

    fn record(&self, size: u64) -> io::Result<()> {
        let path = self.directory.join(LEDGER);
        above_standard_streams(|| File::options().create(true).append(true).open(path))?.write_all(&size.to_le_bytes())
    }

    /// Counts the entries afresh and, if they are over the limit, removes the least recently used, with room to spare.
    fn evict(&self) -> io::Result<()> {
        // An entry that arrives from here on may be counted twice, but is not missed.
        above_standard_streams(|| File::create(self.directory.join(LEDGER)))?;
        let mut entries: Vec<_> = fs::read_dir(&self.directory)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let file = path
                    .metadata()
                    .ok()
                    .filter(|_| path.extension() == Some(ENTRY_EXTENSION.as_ref()))?;
                Some((file.accessed().ok()?.max(file.modified().ok()?), file.size(), path))
            })
            .collect();
        entries.sort_unstable();
        let mut total: u64 = entries.iter().map(|&(_, size, _)| size).sum();
        let goal = if total > self.limit { self.limit / 4 * 3 } else { total };
        // The newest entry fits by itself, and is the likeliest to be wanted.
        entries.pop();
        for (_, size, path) in entries {
            if total > goal {
                let _ = fs::remove_file(path);
                total -= size;
            }
        }
        self.record(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::tests::sample;

    fn entry() -> Entry {
        Entry {
            binary: sample(),
            log: "warning: none\n".into(),
            dependencies: Dependencies::default(),
        }
    }

    fn entry_sizes(cache: &Cache) -> Vec<u64> {
        let paths = fs::read_dir(&cache.directory)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .filter(|path| !path.ends_with(LEDGER))
            .map(|path| path.metadata().unwrap().len())
            .collect()
    }

    #[test]
    fn a_change_to_any_byte_of_an_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            directory: folder.path().into(),
            limit: u64::MAX,
        };
        cache.store(&[(Key(1), entry())]);
        assert_eq!(cache.load(Key(1)).unwrap().log, entry().log);

        let file = fs::read(cache.path(Key(1))).unwrap();
        for index in 0..file.len() {
            let mut damaged = file.clone();
            damaged[index] ^= 0x10;
            fs::write(cache.path(Key(1)), damaged).unwrap();
            assert!(cache.load(Key(1)).is_none(), "byte {index}");
        }
    }

    #[test]
    fn the_cache_stays_within_its_limit_even_if_its_ledger_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache {
            directory: folder.path().into(),
            limit: 10 * entry().binary.bytes().len() as u64,
        };
        for key in 0..100 {
            if key % 17 == 0 {
                fs::write(folder.path().join(LEDGER), "junk").unwrap();
            }
            cache.store(&[(Key(key), entry())]);
            assert!(entry_sizes(&cache).iter().sum::<u64>() <= cache.limit);
        }
        assert!(entry_sizes(&cache).len() >= 5);
    }

    #[test]
    fn eviction_spares_files_that_are_not_entries() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), [0; 100_000]).unwrap();
        let cache = Cache {
            directory: folder.path().into(),
            limit: 1000,
        };
        (0..10).for_each(|key| cache.store(&[(Key(key), entry())]));
        assert!(folder.path().join("notes.txt").exists());
    }
}
