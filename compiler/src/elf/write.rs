//! Writes ELF files with no padding. IGC demands that the header, the section headers and the sections add up to the
//! file's size, so a general ELF writer will not do.

use object::LittleEndian as Le;
use object::elf::{FileHeader64, SectionHeader64};

use super::COMPATIBILITY_NOTES;
use crate::InvalidBinary;
use crate::error::invalid;

const SECTION_NAMES: u32 = 3;
const SECTION_NOTES: u32 = 7;
/// The magic number, then 64 bits, little endian and version 1.
const IDENTITY: &[u8; 16] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
const FILE_HEADER_SIZE: usize = size_of::<FileHeader64<Le>>();
const SECTION_HEADER_SIZE: usize = size_of::<SectionHeader64<Le>>();

pub(crate) struct Section<'a> {
    pub kind: u32,
    pub name: &'a [u8],
    pub data: Vec<u8>,
}

impl Section<'_> {
    /// The numbers, by kind, that say which GPUs a file is for.
    pub fn compatibility_notes(notes: &[(u32, u32)]) -> Self {
        const OWNER: &[u8; 8] = b"IntelGT\0";
        let mut data = Vec::new();
        for &(kind, value) in notes {
            data.extend(
                [OWNER.len() as u32, size_of::<u32>() as u32, kind]
                    .into_iter()
                    .flat_map(u32::to_le_bytes),
            );
            data.extend(OWNER);
            data.extend(value.to_le_bytes());
        }
        Self {
            kind: SECTION_NOTES,
            name: COMPATIBILITY_NOTES.as_bytes(),
            data,
        }
    }
}

pub(crate) fn write(file_type: u16, mut sections: Vec<Section<'_>>) -> Result<Vec<u8>, InvalidBinary> {
    sections.insert(
        0,
        Section {
            kind: 0,
            name: b"",
            data: Vec::new(),
        },
    );
    sections.push(Section {
        kind: SECTION_NAMES,
        name: b"",
        data: Vec::new(),
    });
    let names = sections
        .iter()
        .flat_map(|section| [section.name, b"\0"])
        .flatten()
        .copied()
        .collect();
    let count = u16::try_from(sections.len()).map_err(|_| invalid!("there are too many inputs"))?;
    sections[usize::from(count) - 1].data = names;

    let mut file = IDENTITY.to_vec();
    file.extend(file_type.to_le_bytes());
    file.extend([0; 2]); // no machine: IGC's front end reads this as part of the type
    file.extend(1_u32.to_le_bytes()); // version
    file.extend([0; 16]); // entry point and program headers
    file.extend((FILE_HEADER_SIZE as u64).to_le_bytes());
    file.extend([0; 4]); // flags
    let sizes_and_counts = [
        FILE_HEADER_SIZE as u16,
        0,
        0,
        SECTION_HEADER_SIZE as u16,
        count,
        count - 1,
    ];
    file.extend(sizes_and_counts.into_iter().flat_map(u16::to_le_bytes));

    let (mut name_offset, mut data_offset) = (0, FILE_HEADER_SIZE + sections.len() * SECTION_HEADER_SIZE);
    for Section { kind, name, data } in &sections {
        file.extend([name_offset as u32, *kind].into_iter().flat_map(u32::to_le_bytes));
        file.extend([0; 16]); // flags and address
        file.extend(
            [data_offset as u64, data.len() as u64]
                .into_iter()
                .flat_map(u64::to_le_bytes),
        );
        file.extend([0; 24]); // link, information, alignment and entry size
        name_offset += name.len() + 1;
        data_offset += data.len();
    }
    file.extend(sections.into_iter().flat_map(|section| section.data));
    Ok(file)
}
