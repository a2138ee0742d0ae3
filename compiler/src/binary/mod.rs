//! The program binary that applications save and load, and that the cache keeps.
//!
//! It is a magic number, the format's version and a checksum, followed by [`Contents`] in postcard's encoding. Every
//! binary carries its SPIR-V and options, so that it can be linked, or rebuilt stateless or for another stepping.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{invalid, require};
use crate::{InvalidBinary, Module, Spirv, Target, ocloc};

const MAGIC: &[u8; 8] = b"\x7fNIOBE\r\n";
/// Raised with every change to what is stored here or in a [`Module`], and to what it means. The driver's
/// embedded kernels are modules too: `cargo xtask builtins` makes them again.
const FORMAT_VERSION: u32 = 2;
/// What a cache entry or a helper process must have in common with this driver.
pub(crate) const PRODUCER: (&str, u32) = (env!("CARGO_PKG_VERSION"), FORMAT_VERSION);

/// How far a binary has been built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryKind {
    /// Compiled, but not linked.
    Object,
    /// Objects linked into a library.
    Library,
    /// Linked into a program.
    Executable,
}

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    kind: BinaryKind,
    target: Target,
    options: &'a str,
    #[serde(borrow)]
    units: Vec<(Blob<'a>, BTreeMap<u32, u64>)>,
    module: Option<Blob<'a>>,
}

type Blob<'a> = &'a serde_bytes::Bytes;

/// A compiled object, library or executable for one GPU. Clones share their bytes.
#[derive(Clone, Debug)]
pub struct Binary {
    bytes: Bytes,
    kind: BinaryKind,
    target: Target,
    /// The options that the back end was, or is to be, given.
    pub(crate) options: String,
    pub(crate) units: Vec<Spirv>,
    module: Option<Arc<Module>>,
}

impl Binary {
    /// Reads what an application gives to clCreateProgramWithBinary: one of our binaries, one of `ocloc`'s, or SPIR-V.
    pub fn load(bytes: impl Into<Bytes>, target: &Target) -> Result<Self, InvalidBinary> {
        let bytes = bytes.into();
        if !bytes.starts_with(MAGIC) {
            return ocloc::import(&bytes, target);
        }
        let binary = Self::parse(bytes)?;
        let product = binary.target.product;
        require!(product == target.product, "the binary is for {product:?}, not {:?}", target.product);
        if (binary.target.revision, binary.target.topology) == (target.revision, target.topology) {
            return Ok(binary);
        }
        // The code may depend on the stepping and on the number of execution units, so it is generated again.
        require!(!binary.units.is_empty(), "the binary is for another model of {product:?}");
        Self::new(binary.kind, *target, &binary.options, &binary.units, None)
    }

    pub(crate) fn new(
        kind: BinaryKind,
        target: Target,
        options: &str,
        units: &[Spirv],
        module: Option<&[u8]>,
    ) -> Result<Self, InvalidBinary> {
        let units = units.iter().map(|unit| (unit.bytes().into(), unit.constants.clone())).collect();
        let contents =
            postcard::to_allocvec(&Contents { kind, target, options, units, module: module.map(Into::into) })?;
        let checksum = xxh3_64(&contents).to_le_bytes();
        Self::parse([MAGIC, &FORMAT_VERSION.to_le_bytes()[..], &checksum, &contents].concat().into())
    }

    /// Reads one of our own binaries, whatever GPU it is for.
    pub(crate) fn parse(bytes: Bytes) -> Result<Self, InvalidBinary> {
        let fields = || {
            let (version, rest) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
            let (checksum, contents) = rest.split_first_chunk()?;
            Some((u32::from_le_bytes(*version), u64::from_le_bytes(*checksum), contents))
        };
        let (version, checksum, contents) = fields().ok_or_else(|| invalid!("the binary is cut short"))?;
        require!(version == FORMAT_VERSION, "the binary has format {version}; this driver reads {FORMAT_VERSION}");
        require!(checksum == xxh3_64(contents), "the binary is damaged or cut short");

        let Contents { kind, target, options, units, module } = postcard::from_bytes(contents)?;
        let units = units.into_iter().map(|(code, constants)| Spirv { code: bytes.slice_ref(code), constants });
        let module = module.map(|module| Module::load(bytes.slice_ref(module))).transpose()?.map(Arc::new);
        Ok(Self { kind, target, options: options.into(), units: units.collect(), module, bytes: bytes.clone() })
    }

    /// The binary as CL_PROGRAM_BINARIES gives it.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How far it has been built.
    pub fn kind(&self) -> BinaryKind {
        self.kind
    }

    /// The machine code. Every executable that a [`Compiler`](crate::Compiler) returns has it.
    pub fn module(&self) -> Option<&Arc<Module>> {
        self.module.as_ref()
    }
}

#[cfg(test)]
pub(crate) mod tests;
