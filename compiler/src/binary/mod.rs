//! The program binary that applications save and load, and that the cache keeps.
//!
//! It is an ELF file followed by a checksum. One section holds the format's version and [`Contents`] in postcard's
//! encoding. Every binary carries its SPIR-V and options, so that it can be linked, or rebuilt stateless or for another
//! stepping. Another holds a zebin's notes on its GPU: oneDNN, and so OpenVINO, identifies a device by building
//! a program and reading those.
//!
//! oneDNN also splices its own code into the binaries of programs with inline assembly, so applications are given
//! those as IGC's zebin, with a [`trailer`].

pub(crate) mod trailer;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::elf::{self, Elf, NOTE_FAMILY, NOTE_PRODUCT, Section};
use crate::error::{invalid, require};
use crate::module::ModuleList;
use crate::options::{Call, Options};
use crate::spirv::{REPAIRS_REVISION, Repairs};
use crate::{InvalidBinary, Module, Spirv, Target, ocloc};

const FILE_RELOCATABLE: u16 = 1;
/// oneDNN reads the notes only of a file that has such a section, even an empty one.
const SECTION_ZE_INFO: u32 = 0xff00_0011;
/// A type from the range that is left to applications. Intel's driver refuses a binary with a type that it does not know.
const SECTION_CONTENTS: u32 = 0x8000_0000 | u32::from_be_bytes(*b"\0NIO");
/// Holds the [`REPAIRS_REVISION`] with which the code was generated. A binary without one has older code than any with.
const SECTION_REPAIRS: u32 = 0x8000_0000 | u32::from_be_bytes(*b"\0NIR");
/// Holds the modules of a program that has several, in place of [`Contents::module`]. A driver that does not know this
/// section finds no code, and generates it from the SPIR-V.
const SECTION_MODULES: u32 = 0x8000_0000 | u32::from_be_bytes(*b"\0NIM");
/// Raised with every change to what is stored here or in a [`Module`], and to what it means. The driver's
/// embedded kernels are modules too: `cargo xtask builtins` makes them again.
const FORMAT_VERSION: u32 = 6;
/// Raised with every change to what IGC is told, to a cache entry's layout or to a helper's messages.
const PIPELINE_REVISION: u32 = 3;
/// What a cache entry or a helper process must have in common with this driver.
pub(crate) const PRODUCER: (&str, [u32; 3]) = (
    env!("CARGO_PKG_VERSION"),
    [FORMAT_VERSION, REPAIRS_REVISION, PIPELINE_REVISION],
);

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
    zebin: Option<Blob<'a>>,
}

type Blob<'a> = &'a serde_bytes::Bytes;

/// An executable's machine code.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    /// Stored [`Module`]s.
    pub modules: &'a [&'a [u8]],
    /// What applications are given in place of our own format.
    pub zebin: Option<&'a [u8]>,
}

/// A compiled object, library or executable for one GPU. Clones share their bytes.
#[derive(Clone, Debug)]
pub struct Binary {
    pub(crate) stored: Bytes,
    zebin: Option<Bytes>,
    kind: BinaryKind,
    target: Target,
    /// The options that the back end was, or is to be, given.
    pub(crate) options: String,
    pub(crate) units: Vec<Spirv>,
    /// The machine code.
    pub(crate) code: Option<Arc<ModuleList>>,
    repairs_revision: Option<u32>,
}

impl Binary {
    /// Reads what an application gives to clCreateProgramWithBinary: one of our binaries, one of `ocloc`'s, or SPIR-V.
    pub fn load(bytes: impl Into<Bytes>, target: &Target) -> Result<Self, InvalidBinary> {
        let bytes = bytes.into();
        if let Some(origin) = trailer::origin(&bytes) {
            return Self::load_unedited_zebin(&bytes, Self::parse(origin)?, target);
        }
        if own_section(&bytes).is_none() {
            return ocloc::import(&bytes, target);
        }
        let binary = Self::parse(bytes)?;
        let product = binary.target.product;
        require!(
            product == target.product,
            "the binary is for {product:?}, not {:?}",
            target.product
        );
        if (binary.target.revision, binary.target.topology) == (target.revision, target.topology) {
            return Ok(binary);
        }
        // The code may depend on the stepping and on the number of execution units, so it is generated again.
        require!(
            !binary.units.is_empty(),
            "the binary is for another model of {product:?}"
        );
        Self::new(binary.kind, *target, &binary.options, &binary.units, None)
    }

    /// Takes the code from `zebin`, and all that it takes to generate it again from `origin`.
    fn load_unedited_zebin(zebin: &Bytes, origin: Self, target: &Target) -> Result<Self, InvalidBinary> {
        if origin.target != *target {
            return Self::load(origin.stored, target);
        }
        let uniform = Options::parse(&origin.options, Call::BuildOrCompile)
            .map_err(|error| invalid!("the binary's options cannot be used: {error}"))?
            .uniform_work_groups(&origin.units);
        let module = crate::zebin::translate(zebin, uniform)?.module;
        Ok(Self {
            zebin: Some(zebin.clone()),
            code: Some(Arc::new(ModuleList::new(vec![Arc::new(Module::load(module)?)]))),
            ..origin
        })
    }

    pub(crate) fn new(
        kind: BinaryKind,
        target: Target,
        options: &str,
        units: &[Spirv],
        code: Option<Code<'_>>,
    ) -> Result<Self, InvalidBinary> {
        let units = units
            .iter()
            .map(|unit| (unit.bytes().into(), unit.constants.clone()))
            .collect();
        let modules = Vec::from_iter(
            code.iter()
                .flat_map(|code| code.modules)
                .map(|&module| Blob::from(module)),
        );
        let module = modules.first().copied().filter(|_| modules.len() == 1);
        let zebin = code.and_then(|code| code.zebin).map(Into::into);
        let contents = postcard::to_allocvec(&Contents {
            kind,
            target,
            options,
            units,
            module,
            zebin,
        })?;
        let notes = [
            (NOTE_PRODUCT, target.product as u32),
            (NOTE_FAMILY, target.product.family().core()),
        ];
        let data = [&FORMAT_VERSION.to_le_bytes(), &contents[..]].concat();
        let mut sections = vec![
            Section::compatibility_notes(&notes),
            Section {
                kind: SECTION_CONTENTS,
                name: b".niobe",
                data,
            },
            Section {
                kind: SECTION_REPAIRS,
                name: b".niobe.repairs",
                data: REPAIRS_REVISION.to_le_bytes().into(),
            },
            Section {
                kind: SECTION_ZE_INFO,
                name: b".ze_info",
                data: Vec::new(),
            },
        ];
        if modules.len() > 1 {
            sections.push(Section {
                kind: SECTION_MODULES,
                name: b".niobe.modules",
                data: postcard::to_allocvec(&modules)?,
            });
        }
        let mut file = elf::write(FILE_RELOCATABLE, sections)?;
        file.extend(xxh3_64(&file).to_le_bytes());
        Self::parse(file.into())
    }

    /// Reads one of our own binaries, whatever GPU it is for.
    pub(crate) fn parse(bytes: Bytes) -> Result<Self, InvalidBinary> {
        let fields = || {
            let (file, checksum) = bytes.split_last_chunk()?;
            let (version, contents) = own_section(file)?.split_first_chunk()?;
            Some((
                u32::from_le_bytes(*version),
                u64::from_le_bytes(*checksum) == xxh3_64(file),
                contents,
            ))
        };
        let (version, is_intact, contents) = fields().ok_or_else(|| invalid!("the binary is cut short"))?;
        require!(
            version == FORMAT_VERSION,
            "the binary has format {version}; this driver reads {FORMAT_VERSION}"
        );
        require!(is_intact, "the binary is damaged or cut short");

        let Contents {
            kind,
            target,
            options,
            units,
            module,
            zebin,
        } = postcard::from_bytes(contents)?;
        let units = units.into_iter().map(|(code, constants)| Spirv {
            code: bytes.slice_ref(code),
            constants,
        });
        let elf = Elf::parse(&bytes)?;
        let modules: Vec<Blob<'_>> = match elf.section_of_type(SECTION_MODULES) {
            Some(modules) => postcard::from_bytes(modules)?,
            None => module.into_iter().collect(),
        };
        let modules = modules
            .into_iter()
            .map(|module| Module::load(bytes.slice_ref(module)).map(Arc::new));
        let modules = modules.collect::<Result<Vec<_>, _>>()?;
        let code = (!modules.is_empty()).then(|| Arc::new(ModuleList::new(modules)));
        let zebin = zebin.map(|zebin| bytes.slice_ref(zebin));
        let repairs = elf.section_of_type(SECTION_REPAIRS);
        Ok(Self {
            repairs_revision: repairs.and_then(|revision| Some(u32::from_le_bytes(revision.try_into().ok()?))),
            kind,
            target,
            options: options.into(),
            units: units.collect(),
            code,
            zebin,
            stored: bytes.clone(),
        })
    }

    /// Whether its code is from an earlier driver, and has what this one would repair.
    pub(crate) fn lacks_repairs(&self) -> bool {
        // The drivers that stored no revision did not give IGC the render block id either.
        let lacks_workarounds = self.repairs_revision.is_none() && self.target.render_block_id().is_some();
        self.repairs_revision < Some(REPAIRS_REVISION)
            && !self.units.is_empty()
            && (lacks_workarounds || Repairs::any_applies(self.target.product, &self.options, &self.units))
    }

    /// The binary as CL_PROGRAM_BINARIES gives it.
    pub fn bytes(&self) -> &[u8] {
        self.zebin.as_ref().unwrap_or(&self.stored)
    }

    /// How far it has been built.
    pub fn kind(&self) -> BinaryKind {
        self.kind
    }
}

fn own_section(file: &[u8]) -> Option<&[u8]> {
    Elf::parse(file).ok()?.section_of_type(SECTION_CONTENTS)
}

#[cfg(test)]
pub(crate) mod tests;
