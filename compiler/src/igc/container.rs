//! The ELF files in which IGC takes several inputs at once.
//!
//! IGC demands that the header, section headers and sections add up to the file's size, so there is no padding, and
//! a general ELF writer will not do.

use std::collections::BTreeMap;

use object::LittleEndian as Le;
use object::elf::{FileHeader64, SectionHeader64};

use crate::job::Header;
use crate::{BuildError, Spirv};

const FILE_SOURCE: u16 = 0xff01;
const FILE_OBJECTS: u16 = 0xff02;

const SECTION_NAMES: u32 = 3;
const SECTION_SOURCE: u32 = 0xff00_0000;
const SECTION_HEADER: u32 = 0xff00_0001;
pub(crate) const SECTION_SPIRV: u32 = 0xff00_0009;
const SECTION_CONSTANT_IDS: u32 = 0xff00_000b;
const SECTION_CONSTANT_VALUES: u32 = 0xff00_000c;

/// The magic number, then 64 bits, little endian and version 1.
const IDENTITY: &[u8; 16] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0";
const FILE_HEADER_SIZE: usize = size_of::<FileHeader64<Le>>();
const SECTION_HEADER_SIZE: usize = size_of::<SectionHeader64<Le>>();

struct Section<'a> {
    kind: u32,
    name: &'a [u8],
    data: Vec<u8>,
}

/// A source and its headers, for the front end.
pub(super) fn of_source(source: &[u8], headers: &[Header]) -> Result<Vec<u8>, BuildError> {
    let text = |kind, name, text| Section { kind, name, data: [text, b"\0".as_slice()].concat() };
    let headers = headers.iter().map(|header| text(SECTION_HEADER, &header.name, &header.text));
    write(FILE_SOURCE, [text(SECTION_SOURCE, b"CLMain", source)].into_iter().chain(headers).collect())
}

/// Modules to link, each after its specialization constants.
pub(super) fn of_objects(units: &[Spirv]) -> Result<Vec<u8>, BuildError> {
    let mut sections = Vec::new();
    for unit in units {
        if !unit.constants.is_empty() {
            let (ids, values) = specialization(&unit.constants);
            sections.push(Section { kind: SECTION_CONSTANT_IDS, name: b"ids", data: ids });
            sections.push(Section { kind: SECTION_CONSTANT_VALUES, name: b"values", data: values });
        }
        sections.push(Section { kind: SECTION_SPIRV, name: b"object", data: unit.code.to_vec() });
    }
    write(FILE_OBJECTS, sections)
}

/// Specialization constants as IGC takes them: an array of ids and an array of values.
pub(super) fn specialization(constants: &BTreeMap<u32, u64>) -> (Vec<u8>, Vec<u8>) {
    let ids = constants.keys().flat_map(|id| id.to_le_bytes());
    (ids.collect(), constants.values().flat_map(|value| value.to_le_bytes()).collect())
}

fn write(file_type: u16, mut sections: Vec<Section<'_>>) -> Result<Vec<u8>, BuildError> {
    sections.insert(0, Section { kind: 0, name: b"", data: Vec::new() });
    sections.push(Section { kind: SECTION_NAMES, name: b"", data: Vec::new() });
    let names = sections.iter().flat_map(|section| [section.name, b"\0"]).flatten().copied().collect();
    let count = u16::try_from(sections.len()).map_err(|_| BuildError::failed("there are too many inputs"))?;
    sections[usize::from(count) - 1].data = names;

    let mut file = IDENTITY.to_vec();
    file.extend(file_type.to_le_bytes());
    file.extend([0; 22]); // machine, version, entry point and program headers
    file.extend((FILE_HEADER_SIZE as u64).to_le_bytes());
    file.extend([0; 4]); // flags
    let sizes_and_counts = [FILE_HEADER_SIZE as u16, 0, 0, SECTION_HEADER_SIZE as u16, count, count - 1];
    file.extend(sizes_and_counts.into_iter().flat_map(u16::to_le_bytes));

    let (mut name_offset, mut data_offset) = (0, FILE_HEADER_SIZE + sections.len() * SECTION_HEADER_SIZE);
    for Section { kind, name, data } in &sections {
        file.extend([name_offset as u32, *kind].into_iter().flat_map(u32::to_le_bytes));
        file.extend([0; 16]); // flags and address
        file.extend([data_offset as u64, data.len() as u64].into_iter().flat_map(u64::to_le_bytes));
        file.extend([0; 24]); // link, information, alignment and entry size
        name_offset += name.len() + 1;
        data_offset += data.len();
    }
    file.extend(sections.into_iter().flat_map(|section| section.data));
    Ok(file)
}
