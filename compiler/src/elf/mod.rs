//! Intel's ELF files: the few questions that are asked of them, and a way to write one.

mod write;

use object::LittleEndian as Le;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, NoteIterator, SectionHeader, SectionTable};

pub(crate) use self::write::{Section, write};
use crate::InvalidBinary;

const COMPATIBILITY_NOTES: &str = ".note.intelgt.compat";
pub(crate) const NOTE_PRODUCT: u32 = 1;
pub(crate) const NOTE_FAMILY: u32 = 2;
pub(crate) const NOTE_FLAGS: u32 = 3;

pub(crate) struct Elf<'a> {
    pub bytes: &'a [u8],
    header: &'a FileHeader64<Le>,
    pub sections: SectionTable<'a, FileHeader64<Le>>,
}

impl<'a> Elf<'a> {
    /// Reads the headers, and checks that every section lies inside the file.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, InvalidBinary> {
        let header = FileHeader64::<Le>::parse(bytes)?;
        let sections = header.sections(header.endian()?, bytes)?;
        sections
            .iter()
            .try_for_each(|section| section.data(Le, bytes).map(drop))?;
        Ok(Self {
            bytes,
            header,
            sections,
        })
    }

    pub fn file_type(&self) -> u16 {
        self.header.e_type(Le).0
    }

    pub fn section_named(&self, name: &str) -> Option<&'a [u8]> {
        self.sections
            .section_by_name(Le, name.as_bytes())?
            .1
            .data(Le, self.bytes)
            .ok()
    }

    pub fn section_of_type(&self, kind: u32) -> Option<&'a [u8]> {
        self.sections_of_type(kind).next()
    }

    pub fn section_names(&self) -> impl Iterator<Item = &'a [u8]> {
        self.sections
            .iter()
            .filter_map(|section| self.sections.section_name(Le, section).ok())
    }

    pub fn sections_of_type(&self, kind: u32) -> impl Iterator<Item = &'a [u8]> {
        let sections = self
            .sections
            .iter()
            .filter(move |section| section.sh_type(Le).0 == kind);
        sections.filter_map(|section| section.data(Le, self.bytes).ok())
    }

    /// One of the numbers that say which GPUs a zebin is for.
    pub fn compatibility_note(&self, kind: u32) -> Option<u32> {
        // The notes are aligned to words whatever the section claims, which in oneDNN's files is 16.
        let notes = NoteIterator::<FileHeader64<Le>>::new(Le, 4, self.section_named(COMPATIBILITY_NOTES)?).ok()?;
        let note = notes
            .map_while(Result::ok)
            .find(|note| note.name() == b"IntelGT" && note.n_type(Le).0 == kind)?;
        Some(u32::from_le_bytes(note.desc().try_into().ok()?))
    }
}
