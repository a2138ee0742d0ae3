//! The software GPU's sampler and typed surface access: every message that addresses a surface by coordinates.
//!
//! A message is [prepared](Message::prepare) once, which reads and checks its states and maps the surface, and
//! then [run](Message::run) for any number of hardware threads. Whatever is not modelled (mip tails, compression,
//! cube maps) is refused while preparing.
//!
//! The model filters with the full precision of `f32`. Silicon keeps eight fraction bits of each coordinate, so its
//! linear filter differs in the last places, within what OpenCL allows.

mod access;
mod filter;
mod lanes;
mod levels;
mod media;
mod message;
mod sampler;
mod surface;
mod tail;
mod texel;
mod window;

use niobe_commands::Generation;

pub use message::{Message, Unit};

/// Why a message cannot be executed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Something that hardware forbids or leaves undefined.
    #[error("{0}")]
    Invalid(String),
    /// Something that hardware may do but this model does not.
    #[error("{0} is not modelled")]
    NotModelled(String),
}

impl Error {
    /// Fails with [`Error::Invalid`] unless `condition` holds.
    fn require(condition: bool, complaint: &str) -> Result<(), Self> {
        if condition {
            Ok(())
        } else {
            Err(Self::Invalid(complaint.into()))
        }
    }

    /// Fails with [`Error::NotModelled`] if `feature` is `used`.
    fn refuse(used: bool, feature: &str) -> Result<(), Self> {
        if used {
            Err(Self::NotModelled(feature.into()))
        } else {
            Ok(())
        }
    }
}

/// The states and the memory that a launch gives its messages.
///
/// # Safety
/// A pointer from [`map`](Self::map) must stay valid for `len` bytes while `self` is borrowed, for writing too if
/// that was asked for, and no Rust reference to those bytes may be in use meanwhile.
pub unsafe trait Environment {
    /// The caller's error type.
    type Error: From<Error>;

    /// The GPU's generation, which decides what some fields of a state mean.
    fn generation(&self) -> Generation;

    /// The RENDER_SURFACE_STATE of the surface that the message names.
    fn surface_state(&self) -> Result<[u32; 16], Self::Error>;

    /// Sixteen bytes of the dynamic state heap.
    fn dynamic_state(&self, offset: u32) -> Result<[u32; 4], Self::Error>;

    /// Where the interface descriptor's sampler states lie in the dynamic state heap.
    fn sampler_table(&self) -> u32;

    /// The host memory behind a range of GPU addresses.
    fn map(&self, address: u64, len: u64, write: bool) -> Result<*mut u8, Self::Error>;
}
