//! OpenCL C's conversion specifications: `%[flags][width][.precision][vector][length]conversion`.

use niobe_host::stdio::{self, Padding, Value};

use super::Literals;
use super::record::{Argument, Scalar};

const CONVERSIONS: &[u8] = b"diouxXfFeEgGaAcsp";

pub(super) struct Conversion<'a> {
    padding: Padding<'a>,
    /// The width of an integer, if a length modifier gives one.
    bits: Option<u32>,
    letter: u8,
}

impl<'a> Conversion<'a> {
    /// Reads the specification at the start of `text`, which follows a percent sign, and gives the rest.
    pub fn parse(mut text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let flags = take_while(&mut text, |byte| stdio::FLAGS.contains(byte));
        let width = number(&mut text)?;
        let precision = if take(&mut text, b".") {
            Some(number(&mut text)?)
        } else {
            None
        };
        // The argument knows its own length.
        if take(&mut text, b"v") {
            number(&mut text)?;
        }
        let lengths = [
            (&b"hh"[..], 8),
            (b"hl", 32),
            (b"h", 16),
            (b"ll", 64),
            (b"l", 64),
            (b"z", 64),
        ];
        let bits = lengths
            .into_iter()
            .find(|(modifier, _)| take(&mut text, modifier))
            .map(|(_, bits)| bits);
        let (&letter, rest) = text.split_first().filter(|(letter, _)| CONVERSIONS.contains(letter))?;
        Some((
            Self {
                padding: Padding {
                    flags,
                    width,
                    precision,
                },
                bits,
                letter,
            },
            rest,
        ))
    }

    /// Appends `argument`, with commas between the elements of a vector.
    pub fn apply(&self, argument: &Argument<'_>, literals: Literals<'_>, text: &mut Vec<u8>) {
        let unused_bits = 64 - self.bits.unwrap_or(32).min(argument.element_bits());
        for (index, scalar) in argument.scalars().enumerate() {
            let (integer, float) = match scalar {
                Scalar::Integer(integer) => (integer, integer as f64),
                Scalar::Float(float) => (float as u64, float),
            };
            let value = match self.letter {
                b'd' | b'i' => Value::Signed((integer << unused_bits).cast_signed() >> unused_bits),
                b'o' | b'u' | b'x' | b'X' => Value::Unsigned(self.letter, integer << unused_bits >> unused_bits),
                b'c' => Value::Character(integer as u8),
                b'p' => Value::Pointer(integer),
                b's' => Value::Text(literals.at(integer).unwrap_or(b"(null)")),
                letter => Value::Float(letter, float),
            };
            text.extend((index != 0).then_some(b','));
            stdio::format(self.padding, value, text);
        }
    }
}

fn take(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn take_while<'a>(text: &mut &'a [u8], belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| belongs(byte)).count());
    taken
}

/// No digits are 0. A number beyond 16 bits is refused, which bounds the text of a conversion.
fn number(text: &mut &[u8]) -> Option<u16> {
    let mut digits = take_while(text, u8::is_ascii_digit).iter();
    digits.try_fold(0_u16, |number, digit| {
        number.checked_mul(10)?.checked_add((digit - b'0').into())
    })
}
