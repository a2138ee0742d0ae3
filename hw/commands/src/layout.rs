//! How a command or a state structure is declared.
//!
//! Each field's name, bits and generations stand once, in a `layout!`. Builders, getters, reserved-bit masks and the
//! printer all come from there. A value is a plain array of dwords, so building one compiles down to stores.

use std::fmt;

use crate::{ADDRESS_MASK, Generation};

/// The length of the longest command or structure, in dwords.
pub const MAX_DWORDS: usize = 39;

/// A GPU virtual address, whose low bits must be zero where the field has no room for them.
pub type Address = u64;

/// A byte offset from a base address, aligned like an [`Address`].
pub type Offset = u32;

/// How a field's bits relate to its value.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// One bit.
    Flag,
    /// A number, shifted down to bit 0.
    Number,
    /// An address or offset, whose bits stay in place.
    InPlace,
    /// One of a few named values.
    Choice(&'static [(u64, &'static str)]),
}

/// One field of a command or structure.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name of its getter.
    pub name: &'static str,
    /// The dword that holds its lowest bit.
    pub dword: usize,
    /// Its lowest bit.
    pub low: u32,
    /// Its highest bit; above 31 it runs on into the next dword.
    pub high: u32,
    /// How to read it.
    pub kind: Kind,
    /// The generations that have it; empty for all.
    pub generations: &'static [Generation],
}

impl Field {
    #[inline]
    const fn mask(&self) -> u64 {
        (u64::MAX >> (63 - self.high)) & (u64::MAX << self.low)
    }

    /// The field's share of the dword at `index`.
    pub fn mask_in(&self, index: usize) -> u32 {
        match index.checked_sub(self.dword) {
            Some(0) => self.mask() as u32,
            Some(1) => (self.mask() >> 32) as u32,
            _ => 0,
        }
    }

    /// Whether `generation` has this field.
    pub fn exists_on(&self, generation: Generation) -> bool {
        self.generations.is_empty() || self.generations.contains(&generation)
    }

    /// Reads the field. Dwords past the end of a short form read as zero.
    #[inline]
    pub fn get(&self, dwords: &[u32]) -> u64 {
        let at = |index: usize| u64::from(dwords.get(index).copied().unwrap_or(0));
        let bits = (at(self.dword) | at(self.dword + 1) << 32) & self.mask();
        match self.kind {
            Kind::InPlace => bits & ADDRESS_MASK,
            _ => bits >> self.low,
        }
    }

    /// Writes the field.
    #[inline]
    pub const fn set(&self, dwords: &mut [u32], value: u64) {
        let mask = self.mask();
        let bits = match self.kind {
            Kind::InPlace => {
                debug_assert!(
                    value & ADDRESS_MASK & !mask == 0,
                    "misaligned or oversized address in a command"
                );
                value & ADDRESS_MASK & mask
            }
            _ => {
                debug_assert!(value <= mask >> self.low, "value too wide for its field in a command");
                (value << self.low) & mask
            }
        };
        dwords[self.dword] = dwords[self.dword] & !(mask as u32) | bits as u32;
        if self.high > 31 {
            dwords[self.dword + 1] = dwords[self.dword + 1] & !((mask >> 32) as u32) | (bits >> 32) as u32;
        }
    }
}

/// The declaration of a command or structure, as data.
#[derive(Debug)]
pub struct Schema {
    /// Its name in Intel's manuals.
    pub name: &'static str,
    /// A command's first dword with no field set; `None` for a state structure.
    pub header: Option<u32>,
    /// The length of its shortest form, in dwords.
    pub min_dwords: usize,
    /// The length of its longest form, in dwords.
    pub max_dwords: usize,
    /// Its fields, in order.
    pub fields: &'static [Field],
    /// The structures that it holds, each with the index of its first dword.
    pub parts: &'static [(usize, &'static Schema)],
}

impl Schema {
    /// The first of `dwords` that has bits set which `generation` reserves: its index, and those bits.
    pub fn first_reserved_bits(&self, generation: Generation, dwords: &[u32]) -> Option<(usize, u32)> {
        let mut rest = [0; MAX_DWORDS + 1];
        rest[..dwords.len()].copy_from_slice(dwords);
        rest[0] &= !self.header.map_or(0, crate::header::fixed_bits);
        self.clear_fields(generation, &mut rest);
        rest.into_iter().enumerate().find(|&(_, bits)| bits != 0)
    }

    fn clear_fields(&self, generation: Generation, dwords: &mut [u32]) {
        for field in self.fields.iter().filter(|field| field.exists_on(generation)) {
            dwords[field.dword] &= !(field.mask() as u32);
            dwords[field.dword + 1] &= !((field.mask() >> 32) as u32);
        }
        self.parts
            .iter()
            .for_each(|&(first, part)| part.clear_fields(generation, &mut dwords[first..]));
    }

    /// Prints the name and each field of `dwords` that is not zero.
    pub fn print(&self, dwords: &[u32], out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)?;
        for field in self.fields {
            let (name, value) = (field.name, field.get(dwords));
            match field.kind {
                _ if value == 0 => {}
                Kind::Flag => write!(out, " {name}")?,
                Kind::Number if value < 0x1000 => write!(out, " {name}={value}")?,
                Kind::Number | Kind::InPlace => write!(out, " {name}={value:#x}")?,
                Kind::Choice(names) => match names.iter().find(|(bits, _)| *bits == value) {
                    Some((_, choice)) => write!(out, " {name}={choice}")?,
                    None => write!(out, " {name}={value}?")?,
                },
            }
        }
        for &(first, part) in self.parts {
            out.write_str(" {")?;
            part.print(&dwords[first..], out)?;
            out.write_str("}")?;
        }
        Ok(())
    }
}

/// A command or a state structure.
pub trait Layout: Copy {
    /// Its declaration.
    const SCHEMA: &'static Schema;

    /// Its size in bytes, in its longest form.
    const BYTES: usize = Self::SCHEMA.max_dwords * size_of::<u32>();

    /// Takes a value from the start of `dwords`. What a short form lacks reads as zero.
    fn from_dwords(dwords: &[u32]) -> Self;

    /// What the GPU reads.
    fn dwords(&self) -> &[u32];

    /// What the GPU reads, as bytes.
    #[inline]
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.dwords())
    }

    /// Takes a value from the start of `bytes`, which need not be aligned.
    fn from_bytes(bytes: &[u8]) -> Self;
}

/// Declares the named values of a field.
macro_rules! choice {
    ($($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $bits:literal,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* #[doc = concat!("Encoded as ", $bits, ".")] $variant = $bits,)+
        }

        impl $name {
            const NAMES: &[(u64, &str)] = &[$(($bits, stringify!($variant)),)+];

            /// The value that `bits` encode, if any.
            pub const fn from_bits(bits: u64) -> Option<Self> {
                match bits {
                    $($bits => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl $crate::layout::Choice for $name {
            const KIND: $crate::layout::Kind = $crate::layout::Kind::Choice(Self::NAMES);
        }
    )+};
}
pub(crate) use choice;

/// A field type made by `choice!`.
pub(crate) trait Choice {
    const KIND: Kind;
}

/// What follows from a field's type: its [`Kind`], its getter's type and the conversion to that.
macro_rules! field_type {
    (kind bool) => { $crate::layout::Kind::Flag };
    (kind u32) => { $crate::layout::Kind::Number };
    (kind u64) => { $crate::layout::Kind::Number };
    (kind Address) => { $crate::layout::Kind::InPlace };
    (kind Offset) => { $crate::layout::Kind::InPlace };
    (kind $choice:ident) => { <$choice as $crate::layout::Choice>::KIND };
    (read bool) => { bool };
    (read u32) => { u32 };
    (read u64) => { u64 };
    (read Address) => { u64 };
    (read Offset) => { u32 };
    (read $choice:ident) => { Option<$choice> };
    (from bool $bits:expr) => { $bits != 0 };
    (from u32 $bits:expr) => { $bits as u32 };
    (from u64 $bits:expr) => { $bits };
    (from Address $bits:expr) => { $bits };
    (from Offset $bits:expr) => { $bits as u32 };
    (from $choice:ident $bits:expr) => { $choice::from_bits($bits) };
}
pub(crate) use field_type;

/// Declares commands and structures.
///
/// `Name("NAME", dwords)` opens a structure, `Name("NAME", dwords, header = h)` a command, and `short = n` after that
/// names the length of a shorter form. A field is `name: type = dword[low..=high]`, then `on [generations]` if not all
/// have it. After the fields, `+ holds { name: Type = dword; }` names the structures within.
macro_rules! layout {
    ($(
        $(#[$doc:meta])*
        $name:ident($manual:literal, $dwords:literal $(, header = $header:literal $(, short = $short:literal)?)?) {$(
            $(#[$field_doc:meta])*
            $field:ident: $type:ident = $dword:literal[$low:literal $(..= $high:literal)?] $(on [$($generation:ident),+])?;
        )*}
        $(+ holds {$($part:ident: $part_type:ident = $first:literal;)+})?
    )+) => {$(pastey::paste! {
        $(#[$doc])*
        #[doc = concat!("\n\nIntel's manuals call it `", $manual, "`.")]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub [u32; $dwords]);

        impl $name {
            $(
                #[doc = concat!("Where `", stringify!($field), "` lies.")]
                pub const [<$field:upper>]: $crate::layout::Field = $crate::layout::Field {
                    name: stringify!($field),
                    dword: $dword,
                    low: $low,
                    high: [$($high,)? $low][0],
                    kind: $crate::layout::field_type!(kind $type),
                    generations: &[$($($crate::Generation::$generation),+)?],
                };

                #[doc = concat!("Reads `", stringify!($field), "`.")]
                $(#[$field_doc])*
                #[inline]
                pub fn $field(&self) -> $crate::layout::field_type!(read $type) {
                    $crate::layout::field_type!(from $type Self::[<$field:upper>].get(&self.0))
                }

                #[doc = concat!("Sets `", stringify!($field), "`.")]
                $(#[$field_doc])*
                #[inline]
                #[must_use]
                pub const fn [<with_ $field>](mut self, value: $type) -> Self {
                    Self::[<$field:upper>].set(&mut self.0, value as u64);
                    self
                }
            )*

            $($(
                #[doc = concat!("Reads the [`", stringify!($part_type), "`] within.")]
                #[inline]
                pub fn $part(&self) -> $part_type {
                    $crate::layout::Layout::from_dwords(&self.0[$first..])
                }

                #[doc = concat!("Sets the [`", stringify!($part_type), "`] within.")]
                #[inline]
                #[must_use]
                pub const fn [<with_ $part>](mut self, part: $part_type) -> Self {
                    self.0.split_at_mut($first).1.split_at_mut(part.0.len()).0.copy_from_slice(&part.0);
                    self
                }
            )+)?

            /// A value with no field set.
            #[inline]
            pub const fn new() -> Self {
                let mut dwords = [0; $dwords];
                dwords[0] = [$($header,)? 0][0];
                Self(dwords)
            }

            $($(
                #[doc = concat!("The form of ", $short, " dwords, which lacks the last fields.")]
                #[inline]
                #[must_use]
                pub const fn shortened(mut self) -> Self {
                    self.0[0] = $crate::header::with_length(self.0[0], $short);
                    self
                }
            )?)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $crate::layout::Layout for $name {
            const SCHEMA: &'static $crate::layout::Schema = &$crate::layout::Schema {
                name: $manual,
                header: [$(Some($header),)? None][0],
                min_dwords: [$($($short,)?)? $dwords][0],
                max_dwords: $dwords,
                fields: &[$(Self::[<$field:upper>]),*],
                parts: &[$($(($first, <$part_type as $crate::layout::Layout>::SCHEMA)),+)?],
            };

            #[inline]
            fn from_dwords(dwords: &[u32]) -> Self {
                Self::from_bytes(bytemuck::cast_slice(dwords))
            }

            #[inline]
            fn from_bytes(bytes: &[u8]) -> Self {
                let mut value = Self([0; $dwords]);
                let length = bytes.len().min(Self::BYTES);
                bytemuck::cast_slice_mut(&mut value.0)[..length].copy_from_slice(&bytes[..length]);
                value
            }

            #[inline]
            fn dwords(&self) -> &[u32] {
                let has_short_form = const { Self::SCHEMA.min_dwords < Self::SCHEMA.max_dwords };
                if has_short_form { &self.0[..$crate::header::length(self.0[0]).min($dwords)] } else { &self.0 }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                <Self as $crate::layout::Layout>::SCHEMA.print(&self.0, out)
            }
        }
    })+};
}
pub(crate) use layout;
