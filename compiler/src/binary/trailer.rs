//! What follows IGC's zebin in the binary of a program with inline assembly.
//!
//! Code that an application has edited must never be generated again, and any other must be, for example for an
//! unaligned pointer. So the zebin is followed by a binary without code, which has the SPIR-V and the options; then by
//! the zebin's length; and then by a checksum of all that, which an edit breaks. ELF readers ignore all three.

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Binary;

/// Tells this checksum from that of our own format.
const SEED: u64 = u64::from_be_bytes(*b"NIOBEzeb");

/// `zebin` with a trailer that holds `origin`.
pub(crate) fn append(zebin: &[u8], origin: &Binary) -> Vec<u8> {
    let mut file = [zebin, &origin.stored, &(zebin.len() as u64).to_le_bytes()].concat();
    file.extend(xxh3_64_with_seed(&file, SEED).to_le_bytes());
    file
}

/// The stored binary in the trailer of `file`, if it has one and has not been edited.
pub(super) fn origin(file: &Bytes) -> Option<Bytes> {
    let (checked, checksum) = file.split_last_chunk()?;
    let (contents, zebin_size) = checked.split_last_chunk()?;
    let origin = contents.get(usize::try_from(u64::from_le_bytes(*zebin_size)).ok()?..)?;
    (u64::from_le_bytes(*checksum) == xxh3_64_with_seed(checked, SEED)).then(|| file.slice_ref(origin))
}
