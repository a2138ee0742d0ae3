//! The ELF files in which IGC takes several inputs at once.

use std::collections::BTreeMap;

use crate::elf::{Section, write};
use crate::job::Header;
use crate::{InvalidBinary, Spirv};

const FILE_SOURCE: u16 = 0xff01;
const FILE_OBJECTS: u16 = 0xff02;

const SECTION_SOURCE: u32 = 0xff00_0000;
const SECTION_HEADER: u32 = 0xff00_0001;
pub(crate) const SECTION_SPIRV: u32 = 0xff00_0009;
const SECTION_CONSTANT_IDS: u32 = 0xff00_000b;
const SECTION_CONSTANT_VALUES: u32 = 0xff00_000c;

/// A source and its headers, for the front end.
pub(super) fn of_source(source: &[u8], headers: &[Header]) -> Result<Vec<u8>, InvalidBinary> {
    let text = |kind, name, text| Section {
        kind,
        name,
        data: [text, b"\0".as_slice()].concat(),
    };
    let headers = headers
        .iter()
        .map(|header| text(SECTION_HEADER, &header.name, &header.text));
    write(
        FILE_SOURCE,
        [text(SECTION_SOURCE, b"CLMain", source)]
            .into_iter()
            .chain(headers)
            .collect(),
    )
}

/// Modules to link, each after its specialization constants.
pub(super) fn of_objects(units: &[Spirv]) -> Result<Vec<u8>, InvalidBinary> {
    let mut sections = Vec::new();
    for unit in units {
        if !unit.constants.is_empty() {
            let (ids, values) = specialization(&unit.constants);
            sections.push(Section {
                kind: SECTION_CONSTANT_IDS,
                name: b"ids",
                data: ids,
            });
            sections.push(Section {
                kind: SECTION_CONSTANT_VALUES,
                name: b"values",
                data: values,
            });
        }
        sections.push(Section {
            kind: SECTION_SPIRV,
            name: b"object",
            data: unit.code.to_vec(),
        });
    }
    write(FILE_OBJECTS, sections)
}

/// Specialization constants as IGC takes them: an array of ids and an array of values.
pub(super) fn specialization(constants: &BTreeMap<u32, u64>) -> (Vec<u8>, Vec<u8>) {
    let ids = constants.keys().flat_map(|id| id.to_le_bytes());
    (
        ids.collect(),
        constants.values().flat_map(|value| value.to_le_bytes()).collect(),
    )
}
