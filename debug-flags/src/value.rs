//! The types that a flag can have, how users write them, and how each fits one word.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use crate::flag::UNREAD;

/// A type that a flag can have.
pub trait Value: Sized {
    /// The accepted values, in words.
    const SYNTAX: &'static str;

    /// Reads a value as a user wrote it, giving its word.
    fn parse(text: &OsStr) -> Option<u64>;

    /// The value as a word, which is never all ones.
    fn encode(self) -> u64;

    /// The inverse of [`Value::encode`].
    fn decode(word: u64) -> Self;
}

fn normalized(text: &OsStr) -> Option<String> {
    Some(text.to_str()?.trim().to_ascii_lowercase())
}

fn number(text: &str) -> Option<u64> {
    match text {
        "true" | "on" | "yes" => Some(1),
        "false" | "off" | "no" => Some(0),
        _ => text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
            .ok(),
    }
}

impl Value for bool {
    const SYNTAX: &'static str = "0 or 1";

    fn parse(text: &OsStr) -> Option<u64> {
        Some(u64::from(number(&normalized(text)?)? != 0))
    }

    fn encode(self) -> u64 {
        self.into()
    }

    #[inline]
    fn decode(word: u64) -> Self {
        word != 0
    }
}

impl Value for u32 {
    const SYNTAX: &'static str = "a whole number";

    fn parse(text: &OsStr) -> Option<u64> {
        number(&normalized(text)?).filter(|&value| value <= Self::MAX.into())
    }

    fn encode(self) -> u64 {
        self.into()
    }

    #[inline]
    fn decode(word: u64) -> Self {
        word as Self
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl Value for Size {
    const SYNTAX: &'static str = "bytes, or a number with K, M or G";

    fn parse(text: &OsStr) -> Option<u64> {
        let text = normalized(text)?;
        let scaled = || {
            let (digits, unit) = text.split_at(text.find(['k', 'm', 'g'])?);
            let shift = match unit {
                "k" | "kb" | "kib" => 10,
                "m" | "mb" | "mib" => 20,
                "g" | "gb" | "gib" => 30,
                _ => return None,
            };
            number(digits.trim_end())?.checked_mul(1 << shift)
        };
        number(&text).or_else(scaled).map(|bytes| Self(bytes).encode())
    }

    fn encode(self) -> u64 {
        self.0.min(UNREAD - 1)
    }

    fn decode(word: u64) -> Self {
        Self(word)
    }
}

/// When batches are handed to the kernel driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DispatchMode {
    /// A lone command at once, a burst together.
    Adaptive,
    /// Every command at once.
    Immediate,
    /// Only at a flush or a wait, or when a batch is full.
    Batched,
}

impl Value for DispatchMode {
    const SYNTAX: &'static str = "adaptive (0), immediate (1) or batched (3)";

    fn parse(text: &OsStr) -> Option<u64> {
        let text = normalized(text)?;
        // The numbers are those of Intel's driver.
        let mode = match (text.as_str(), number(&text)) {
            ("adaptive", _) | (_, Some(0 | 2)) => Self::Adaptive,
            ("immediate", _) | (_, Some(1)) => Self::Immediate,
            ("batched", _) | (_, Some(3 | 4)) => Self::Batched,
            _ => return None,
        };
        Some(mode.encode())
    }

    fn encode(self) -> u64 {
        self as u64
    }

    #[inline]
    fn decode(word: u64) -> Self {
        [Self::Adaptive, Self::Immediate, Self::Batched][word as usize]
    }
}

/// A PCI device id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceId(pub u16);

impl Value for Option<DeviceId> {
    const SYNTAX: &'static str = "a hexadecimal id, such as 0x9a49";

    fn parse(text: &OsStr) -> Option<u64> {
        let id = match normalized(text)?.as_str() {
            "" => None,
            digits => Some(DeviceId(
                u16::from_str_radix(digits.strip_prefix("0x").unwrap_or(digits), 16).ok()?,
            )),
        };
        Some(id.encode())
    }

    fn encode(self) -> u64 {
        self.map_or(0, |id| u64::from(id.0) + 1)
    }

    fn decode(word: u64) -> Self {
        word.checked_sub(1).map(|id| DeviceId(id as u16))
    }
}

/// Free text or a path, kept for the life of the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text(&'static OsStr);

/// Every text that a flag has had. A text flag's word counts from 1 in this list; 0 is no text.
static TEXTS: RwLock<Vec<Text>> = RwLock::new(Vec::new());

impl Text {
    /// Keeps a copy of `text`.
    pub fn new(text: impl AsRef<OsStr>) -> Self {
        Self(Box::leak(text.as_ref().into()))
    }

    /// The text as a path, byte for byte.
    pub fn as_path(self) -> &'static Path {
        Path::new(self.0)
    }

    /// The text as UTF-8.
    pub fn to_string_lossy(self) -> Cow<'static, str> {
        self.0.to_string_lossy()
    }
}

impl Value for Option<Text> {
    const SYNTAX: &'static str = "text";

    fn parse(text: &OsStr) -> Option<u64> {
        Some((!text.is_empty()).then(|| Text::new(text)).encode())
    }

    #[inline]
    fn encode(self) -> u64 {
        self.map_or(0, |text| {
            let mut texts = TEXTS.write().unwrap_or_else(PoisonError::into_inner);
            texts.push(text);
            texts.len() as u64
        })
    }

    #[inline]
    fn decode(word: u64) -> Self {
        let index = word.checked_sub(1)?;
        Some(TEXTS.read().unwrap_or_else(PoisonError::into_inner)[index as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T: Value>(text: &str) -> Option<T> {
        T::parse(text.as_ref()).map(T::decode)
    }

    #[test]
    fn spellings_of_a_switch_agree() {
        for text in ["1", "true", "0x1", "TRUE", " 1\r", "on"] {
            assert_eq!(read(text), Some(true), "{text:?}");
        }
        for text in ["0", "false", "0x0", "Off"] {
            assert_eq!(read(text), Some(false), "{text:?}");
        }
        assert_eq!(read::<bool>("maybe"), None);
    }

    #[test]
    fn sizes_take_units_and_refuse_overflow() {
        assert_eq!(read("4096"), Some(Size(4096)));
        assert_eq!(read("0x1b"), Some(Size(27)));
        assert_eq!(read("3 MiB"), Some(Size(3 << 20)));
        assert_eq!(read::<Size>("99999999999999G"), None);
    }

    #[test]
    fn device_ids_are_hexadecimal_with_or_without_a_prefix() {
        assert_eq!(read("0x9A49"), Some(Some(DeviceId(0x9a49))));
        assert_eq!(read("4680"), Some(Some(DeviceId(0x4680))));
        assert_eq!(read::<Option<DeviceId>>("tgl"), None);
    }

    #[test]
    fn dispatch_modes_have_names_and_intels_numbers() {
        assert_eq!(read("1"), Some(DispatchMode::Immediate));
        assert_eq!(read("Batched"), Some(DispatchMode::Batched));
        assert_eq!(read::<DispatchMode>("5"), None);
    }
}
