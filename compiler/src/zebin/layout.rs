//! Packs a zebin's sections into a module's three segments, and resolves its symbols to places in them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use object::elf::{FileHeader64, Rela64, SHT_NOBITS, SHT_SYMTAB};
use object::read::elf::{SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as Le, SectionIndex, SymbolIndex};

use crate::elf::Elf;
use crate::error::{invalid, require};
use crate::kernel::{ARGUMENT_BLOCK_SIZE, CODE_ALIGNMENT, Kernel};
use crate::module::{AddressPart, MAX_SEGMENT_SIZE, Relocation, SegmentImage};
use crate::{InvalidBinary, Segment};

/// The alignment of OpenCL's widest type.
const DATA_ALIGNMENT: u64 = 128;

/// Where a section went.
struct Place {
    segment: Segment,
    range: Range<u32>,
}

impl Place {
    /// Where in the segment `entry` writes its `size` bytes.
    fn locate(&self, entry: &Rela64<Le>, size: usize) -> Result<u32, InvalidBinary> {
        let offset = entry.r_offset.get(Le).saturating_add(self.range.start.into());
        require!(
            offset.saturating_add(size as u64) <= self.range.end.into(),
            "a relocation lies outside its section"
        );
        Ok(offset as u32)
    }
}

/// A `u32` in a kernel's prologue, which loads the payload, that says how the driver lays out the indirect data.
#[derive(Clone, Copy)]
enum PayloadOffset {
    /// Where the shared payload starts.
    CrossThread,
    /// How far behind that the threads' own payloads start.
    PerThread,
}

impl PayloadOffset {
    fn of(relocation_type: u32, symbol: &[u8]) -> Option<Self> {
        match (relocation_type, symbol) {
            (4, _) | (_, b"__INTEL_PER_THREAD_OFF") => Some(Self::PerThread),
            (_, b"__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0") => Some(Self::CrossThread),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    segments: [SegmentImage; 3],
    places: HashMap<SectionIndex, Place>,
    kernels: HashMap<&'a [u8], Range<u32>>,
    /// By their places in the code.
    payload_offsets: BTreeMap<u32, PayloadOffset>,
}

fn segment_of(section_name: &[u8]) -> Option<Segment> {
    match section_name {
        b".data.const" | b".data.const.string" | b".data.global_const" | b".bss.const" => Some(Segment::Constants),
        b".data.global" | b".bss.global" => Some(Segment::Globals),
        _ => section_name.starts_with(b".text").then_some(Segment::Code),
    }
}

impl<'a> Layout<'a> {
    pub fn new(elf: &Elf<'a>) -> Result<Self, InvalidBinary> {
        let mut layout = Self::default();
        // Sections of zeros go last, where they need not be stored.
        let mut sections: Vec<_> = elf.sections.enumerate().collect();
        sections.sort_by_key(|(_, section)| section.sh_type(Le) == SHT_NOBITS);
        for (index, section) in sections {
            let name = elf.sections.section_name(Le, section)?;
            let Some(segment) = segment_of(name) else { continue };
            let kernel = name.strip_prefix(b".text.");
            if let Some(kernel) = kernel {
                layout.append_label(kernel)?;
            }
            let range = layout.append(segment, section.data(Le, elf.bytes)?, section.sh_size(Le))?;
            if let Some(kernel) = kernel {
                layout.kernels.insert(kernel, range.clone());
            }
            layout.places.insert(index, Place { segment, range });
        }
        Ok(layout)
    }

    /// The hardware knows a kernel only by its address. With its name just before it, a dump of a hung GPU tells it too.
    fn append_label(&mut self, kernel: &[u8]) -> Result<(), InvalidBinary> {
        let mut label = [b"kernel ", kernel].concat();
        label.truncate(CODE_ALIGNMENT as usize - 1);
        self.append(Segment::Code, &label, CODE_ALIGNMENT.into()).map(drop)
    }

    fn append(&mut self, segment: Segment, data: &[u8], size: u64) -> Result<Range<u32>, InvalidBinary> {
        let image = &mut self.segments[segment as usize];
        let alignment = if segment == Segment::Code {
            CODE_ALIGNMENT.into()
        } else {
            DATA_ALIGNMENT
        };
        let start = image.size.next_multiple_of(alignment);
        image.size = start.saturating_add(size);
        require!(
            image.size <= MAX_SEGMENT_SIZE,
            "the program's code or variables exceed {MAX_SEGMENT_SIZE} bytes"
        );
        if !data.is_empty() {
            image.bytes.resize(start as usize, 0);
            image.bytes.extend_from_slice(data);
        }
        Ok(start as u32..image.size as u32)
    }

    pub fn code_of(&self, kernel: &str) -> Option<Range<u32>> {
        self.kernels.get(kernel.as_bytes()).cloned()
    }

    pub fn code_size(&self) -> u64 {
        self.segments[Segment::Code as usize].size
    }

    pub fn into_segments(self) -> [SegmentImage; 3] {
        self.segments
    }

    /// The relocations of all sections that were placed. Those of debug information are left out.
    pub fn relocations(&mut self, elf: &Elf<'_>) -> Result<Vec<Relocation>, InvalidBinary> {
        let symbols = elf.sections.symbols(Le, elf.bytes, SHT_SYMTAB)?;
        let mut relocations = Vec::new();
        for section in elf.sections.iter() {
            let Some(place) = self.places.get(&section.info_link(Le)) else {
                continue;
            };
            let without_addends = section.rel(Le, elf.bytes)?.map_or(&[][..], |(entries, _)| entries);
            let with_addends = section.rela(Le, elf.bytes)?.map_or(&[][..], |(entries, _)| entries);
            for entry in without_addends
                .iter()
                .map(|&entry| Rela64::from(entry))
                .chain(with_addends.iter().copied())
            {
                let symbol = symbols.symbol(SymbolIndex(entry.r_sym(Le, false) as usize));
                let name = symbol
                    .and_then(|symbol| symbols.symbol_name(Le, symbol))
                    .unwrap_or_default();
                match PayloadOffset::of(entry.r_type(Le, false).0, name).filter(|_| place.segment == Segment::Code) {
                    Some(value) => drop(
                        self.payload_offsets
                            .insert(place.locate(&entry, size_of::<u32>())?, value),
                    ),
                    None => relocations.push(self.relocation(place, &entry, &symbols)?),
                }
            }
        }
        Ok(relocations)
    }

    /// Writes the offsets that [`Layout::relocations`] found into the prologue of a checked `kernel`.
    pub fn describe_payload(&mut self, kernel: &mut Kernel, has_stack_calls: bool) {
        let code = &mut self.segments[Segment::Code as usize].bytes;
        for (&place, offset) in self.payload_offsets.range(kernel.code.clone()) {
            let value = match offset {
                PayloadOffset::PerThread => kernel.cross_thread_size - kernel.inline_data_size,
                PayloadOffset::CrossThread => {
                    kernel.argument_block_size = if has_stack_calls { ARGUMENT_BLOCK_SIZE } else { 0 };
                    kernel.argument_block_size
                }
            };
            if let Some(bytes) = code.get_mut(place as usize..).and_then(<[u8]>::first_chunk_mut) {
                *bytes = value.to_le_bytes();
            }
        }
    }

    fn relocation(
        &self,
        place: &Place,
        entry: &Rela64<Le>,
        symbols: &SymbolTable<'_, FileHeader64<Le>>,
    ) -> Result<Relocation, InvalidBinary> {
        let part = match entry.r_type(Le, false).0 {
            1 => AddressPart::Whole,
            2 => AddressPart::Low,
            3 => AddressPart::High,
            other => return Err(invalid!("relocation type {other} is not supported")),
        };
        let offset = place.locate(entry, part.bytes().len())?;

        let index = SymbolIndex(entry.r_sym(Le, false) as usize);
        let symbol = symbols.symbol(index)?;
        let Some(home) = symbols
            .symbol_section(Le, symbol, index)?
            .and_then(|section| self.places.get(&section))
        else {
            return Err(invalid!(
                "undefined reference to {}",
                symbols.symbol_name(Le, symbol)?.escape_ascii()
            ));
        };
        let target_offset = (symbol.st_value(Le).wrapping_add(home.range.start.into()))
            .wrapping_add_signed(entry.r_addend.get(Le))
            .wrapping_add(self.stored_addend(place.segment, offset as usize, part));
        Ok(Relocation {
            segment: place.segment,
            offset,
            part,
            target: home.segment,
            target_offset,
        })
    }

    /// A pointer in data already holds an offset from its symbol; an instruction holds only a placeholder.
    fn stored_addend(&self, segment: Segment, offset: usize, part: AddressPart) -> u64 {
        let stored = self.segments[segment as usize]
            .bytes
            .get(offset..offset + part.bytes().len());
        let mut addend = [0; 8];
        if let Some(stored) = stored.filter(|_| segment != Segment::Code) {
            addend[part.bytes()].copy_from_slice(stored);
        }
        u64::from_le_bytes(addend)
    }
}
