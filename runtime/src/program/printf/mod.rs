//! `printf` in kernels: turns the records that a launch left in its buffer into text.
//!
//! A kernel reserves room for a record by adding its size to the buffer's first word. A record is the GPU address of
//! the format, followed by the arguments, each tagged with its type. The buffer is the kernel's to corrupt, so nothing
//! in it is trusted: decoding stops at the first thing that makes no sense.

mod conversion;
mod record;

use std::sync::Arc;

use niobe_host::stdio;
use niobe_hw::{AddressSpace, Memory};

use self::conversion::Conversion;
use self::record::Records;
use crate::Result;

/// The size of the buffer, which IGC builds into kernels.
pub const BUFFER_SIZE: usize = 4 << 20;
/// What the buffer must start with before a launch: the offset of the first record.
const HEADER: [u8; 4] = 4_u32.to_le_bytes();

/// A program's constants, among which are its string literals.
#[derive(Clone, Copy)]
struct Literals<'a> {
    base: u64,
    bytes: &'a [u8],
}

impl<'a> Literals<'a> {
    /// The string at a GPU address.
    fn at(self, address: u64) -> Option<&'a [u8]> {
        let rest = self
            .bytes
            .get(usize::try_from(address.checked_sub(self.base)?).ok()?..)?;
        Some(&rest[..rest.iter().position(|&byte| byte == 0)?])
    }
}

/// An empty buffer for one launch.
pub(crate) fn new_buffer(space: &Arc<AddressSpace>) -> Result<Arc<Memory>> {
    let buffer = space.allocate(BUFFER_SIZE)?;
    buffer.span().slice(0, HEADER.len()).write(&HEADER);
    Ok(buffer)
}

/// Writes what a finished launch printed to the application's standard output.
pub(crate) fn print(buffer: &Memory, constants: &Memory) {
    let mut end = HEADER;
    buffer.span().slice(0, end.len()).read(&mut end);
    if end == HEADER {
        return;
    }
    let records = buffer
        .span()
        .slice(0, (u32::from_le_bytes(end) as usize).clamp(HEADER.len(), BUFFER_SIZE));
    let literals = Literals {
        base: constants.address(),
        bytes: &constants.span().to_vec(),
    };
    decode(&records.to_vec(), literals, stdio::write);
    stdio::flush();
}

/// Gives `emit` the text of each call.
fn decode(buffer: &[u8], literals: Literals<'_>, mut emit: impl FnMut(&[u8])) {
    let mut records = Records::new(buffer, literals);
    let mut text = Vec::new();
    while let Some(mut format) = records.next_format() {
        text.clear();
        while let Some((&first, rest)) = format.split_first() {
            format = match (first, rest) {
                (b'%', [b'%', rest @ ..]) => {
                    text.push(b'%');
                    rest
                }
                (b'%', _)
                    if let Some((conversion, rest)) = Conversion::parse(rest)
                        && let Some(argument) = records.next_argument() =>
                {
                    conversion.apply(&argument, literals, &mut text);
                    rest
                }
                _ => {
                    text.push(first);
                    rest
                }
            };
        }
        emit(&text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: u64 = 0x7_0000_0000;

    fn decoded(strings: &str, words: &[u32]) -> String {
        let end = (4 + size_of_val(words)) as u32;
        let buffer: Vec<u8> = [&[end], words]
            .concat()
            .into_iter()
            .flat_map(u32::to_le_bytes)
            .collect();
        let literals = Literals {
            base: BASE,
            bytes: &[strings.as_bytes(), b"\0"].concat(),
        };
        let mut text = Vec::new();
        decode(&buffer, literals, |call| text.extend_from_slice(call));
        String::from_utf8_lossy(&text).into()
    }

    #[test]
    fn arguments_too_many_or_too_few_do_not_derail_the_next_call() {
        let (one, two) = ([0, 7, 3, 1], [0, 7, 3, 2]);
        assert_eq!(decoded("%d;", &[&one[..], &[3, 99], &[0, 7], &two].concat()), "1;%d;2;");
    }

    #[test]
    fn an_argument_may_look_like_the_address_of_a_literal() {
        assert_eq!(decoded("%d;...", &[0, 7, 3, 7]), "7;...");
    }

    #[test]
    fn a_conversion_that_would_write_memory_is_text() {
        assert_eq!(decoded("%n %*d", &[0, 7, 3, 1]), "%n %*d");
    }

    #[test]
    fn any_buffer_decodes_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(4);
        let printing = (0..5000).filter(|_| {
            let words: Vec<_> = (0..30)
                .map(|_| [7, random.u32(..18), random.u32(..)][random.usize(..3)])
                .collect();
            !decoded("%s %5v4hhx %.3f %c %p", &words).is_empty()
        });
        assert!(printing.count() > 100);
    }
}
