//! The C library's formatting, which defines OpenCL's `printf`, and its `stdout`, which the program also prints to.

use std::ffi::{c_char, c_int};

/// The flags of a conversion.
pub const FLAGS: &[u8] = b"-+ #0";

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// What stands between a conversion's percent sign and its length modifier.
#[derive(Clone, Copy, Debug)]
pub struct Padding<'a> {
    /// Any that are not [`FLAGS`] are ignored.
    pub flags: &'a [u8],
    /// The least number of bytes.
    pub width: u16,
    /// The precision.
    pub precision: Option<u16>,
}

/// A value and, where there is a choice, its conversion letter.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "C's own kinds of conversion")]
pub enum Value<'a> {
    Signed(i64),
    Unsigned(u8, u64),
    Float(u8, f64),
    Character(u8),
    Pointer(u64),
    Text(&'a [u8]),
}

/// Appends `value` to `text`.
pub fn format(padding: Padding<'_>, value: Value<'_>, text: &mut Vec<u8>) {
    let conversion: &[u8] = match value {
        Value::Signed(_) => b"ld",
        Value::Unsigned(letter @ (b'o' | b'x' | b'X'), _) => &[b'l', letter],
        Value::Unsigned(..) => b"lu",
        Value::Float(letter @ (b'a' | b'A' | b'e' | b'E' | b'F' | b'g' | b'G'), _) => &[letter],
        Value::Float(..) => b"f",
        Value::Character(_) => b"c",
        Value::Pointer(_) => b"p",
        Value::Text(_) => b"s",
    };
    let flags = FLAGS.iter().filter(|flag| padding.flags.contains(flag));
    let format: Vec<u8> = b"%"
        .iter()
        .chain(flags)
        .chain(b"*.*")
        .chain(conversion)
        .chain(b"\0")
        .copied()
        .collect();
    let (width, precision) = (c_int::from(padding.width), padding.precision.map_or(-1, c_int::from));

    let print = |room: &mut [u8]| {
        let start = room.as_mut_ptr().cast::<c_char>();
        let size = room.len();
        let format = format.as_ptr().cast::<c_char>();
        // SAFETY: the format was made above for a width, a precision and this type of value. The precision keeps a
        // text, which has no terminator, within its length.
        let length = unsafe {
            match value {
                Value::Signed(value) => libc::snprintf(start, size, format, width, precision, value),
                Value::Unsigned(_, value) | Value::Pointer(value) => {
                    libc::snprintf(start, size, format, width, precision, value)
                }
                Value::Float(_, value) => libc::snprintf(start, size, format, width, precision, value),
                Value::Character(value) => libc::snprintf(start, size, format, width, precision, c_int::from(value)),
                Value::Text(value) => {
                    let length = padding
                        .precision
                        .map_or(value.len(), |most| value.len().min(most.into()));
                    libc::snprintf(
                        start,
                        size,
                        format,
                        width,
                        c_int::try_from(length).unwrap_or(0),
                        value.as_ptr(),
                    )
                }
            }
        };
        usize::try_from(length).unwrap_or(0)
    };
    let start = text.len();
    text.resize(start + print(&mut []) + 1, 0);
    print(&mut text[start..]);
    text.pop();
}

/// Adds `text` to the buffer of `stdout`.
pub fn write(text: &[u8]) {
    // SAFETY: `text` has this many bytes, and the C library locks its own stream.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}

/// Writes out the buffer of `stdout`.
pub fn flush() {
    // SAFETY: as in `write`.
    unsafe { libc::fflush(stdout) };
}
