//! Reads formats and arguments from a printf buffer, as IGC's `OpenCLPrintfResolution` lays them out.

use super::{HEADER, Literals};

const MAX_VECTOR_LENGTH: usize = 16;

/// What an argument's elements are.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    Integer,
    Float,
}

/// A scalar, or one element of a vector.
#[derive(Clone, Copy)]
pub(super) enum Scalar {
    /// An integer or an address, extended with zeros.
    Integer(u64),
    Float(f64),
}

pub(super) struct Argument<'a> {
    element: Element,
    element_size: usize,
    bytes: &'a [u8],
}

impl Argument<'_> {
    pub fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.bytes.chunks_exact(self.element_size).map(|bytes| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match (self.element, self.element_size) {
                (Element::Integer, _) => Scalar::Integer(bits),
                (Element::Float, 4) => Scalar::Float(f32::from_bits(bits as u32).into()),
                (Element::Float, _) => Scalar::Float(f64::from_bits(bits)),
            }
        })
    }

    pub fn element_bits(&self) -> u32 {
        self.element_size as u32 * 8
    }
}

/// The element, its size and whether it is in a vector, for one of IGC's `SHADER_PRINTF_TYPE` tags.
fn layout(tag: u32) -> Option<(Element, usize, bool)> {
    const FIRST_VECTOR: u32 = 9;
    let (element, size) = match tag {
        1 | 9 => (Element::Integer, 1),
        2 | 10 => (Element::Integer, 2),
        3 | 11 => (Element::Integer, 4),
        // Strings, longs and pointers.
        5..=7 | 12 => (Element::Integer, 8),
        4 | 13 => (Element::Float, 4),
        8 | 14 => (Element::Float, 8),
        _ => return None,
    };
    Some((element, size, tag >= FIRST_VECTOR))
}

pub(super) struct Records<'a> {
    unread: &'a [u8],
    literals: Literals<'a>,
}

impl<'a> Records<'a> {
    pub fn new(buffer: &'a [u8], literals: Literals<'a>) -> Self {
        // Calls that found the buffer full have still added to the count.
        let end = buffer
            .first_chunk()
            .map_or(0, |&end| u32::from_le_bytes(end) as usize)
            .min(buffer.len());
        Self {
            unread: buffer.get(HEADER.len()..end).unwrap_or_default(),
            literals,
        }
    }

    /// Moves to the next call. A record does not count its arguments, so those that its format left are skipped here.
    pub fn next_format(&mut self) -> Option<&'a [u8]> {
        while self.upcoming_format().is_none() && self.next_argument().is_some() {}
        let format = self.upcoming_format()?;
        self.take(size_of::<u64>())?;
        Some(format)
    }

    /// The current call's next argument. Its tag and value may look like the address of a literal, so what the format
    /// asks for decides.
    pub fn next_argument(&mut self) -> Option<Argument<'a>> {
        let (element, element_size, is_vector) = layout(u32::from_le_bytes(*self.unread.first_chunk()?))?;
        self.word()?;
        let count = if is_vector {
            (self.word()? as usize).min(MAX_VECTOR_LENGTH)
        } else {
            1
        };
        // Elements are packed, but each has room for at least a word.
        let bytes = &self.take(count * element_size.max(4))?[..count * element_size];
        Some(Argument {
            element,
            element_size,
            bytes,
        })
    }

    fn upcoming_format(&self) -> Option<&'a [u8]> {
        self.literals.at(u64::from_le_bytes(*self.unread.first_chunk()?))
    }

    fn word(&mut self) -> Option<u32> {
        self.take(4)?.try_into().ok().map(u32::from_le_bytes)
    }

    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.unread.split_off(..size)
    }
}
