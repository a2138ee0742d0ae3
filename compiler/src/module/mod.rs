//! A program's machine code, data and kernels, in a form that is used where it lies.
//!
//! The stored form is a small [`Index`] followed by a body of segments and kernel descriptions. Loading reads the
//! index alone, and a kernel is decoded and checked when it is first asked for, so a program with hundreds of
//! kernels costs little more than one with a few.

mod gather;
mod list;
mod names;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use self::gather::gather;
pub use self::list::KernelCode;
pub(crate) use self::list::ModuleList;
pub use self::names::KernelNames;
use crate::InvalidBinary;
use crate::error::{invalid, require};
use crate::kernel::Kernel;

/// The most that a segment can hold.
pub(crate) const MAX_SEGMENT_SIZE: u64 = 1 << 31;

/// A part of a module that gets its own GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Segment {
    /// The instructions of all kernels and functions.
    Code,
    /// Variables in the constant address space, and string literals.
    Constants,
    /// Program-scope variables in the global address space.
    Globals,
}

impl Segment {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Code, Self::Constants, Self::Globals];
}

/// Where the segments are on the GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Placement {
    /// The code's offset from the instruction base address.
    pub code: u64,
    /// The GPU address of the constants.
    pub constants: u64,
    /// The GPU address of the globals.
    pub globals: u64,
}

/// Which bits of an address a relocation writes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum AddressPart {
    Whole,
    Low,
    High,
}

impl AddressPart {
    /// The bytes of a little-endian address that are meant.
    pub fn bytes(self) -> Range<usize> {
        match self {
            Self::Whole => 0..8,
            Self::Low => 0..4,
            Self::High => 4..8,
        }
    }
}

/// A place in one segment that holds an address in another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Relocation {
    pub segment: Segment,
    pub offset: u32,
    pub part: AddressPart,
    pub target: Segment,
    pub target_offset: u64,
}

/// A segment's initial bytes in the body, and its size with the zeros that follow them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Extent {
    bytes: Range<u32>,
    size: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Index {
    segments: [Extent; 3],
    relocations: Vec<Relocation>,
    /// The kernels' names, separated by semicolons.
    names: String,
    /// The kernels' descriptions in the body.
    kernels: Vec<Range<u32>>,
}

impl Index {
    fn is_consistent(&self, body_size: usize) -> bool {
        let in_body = |range: &Range<u32>| range.start <= range.end && range.end as usize <= body_size;
        let fits = |extent: &Extent| (extent.bytes.len() as u64..=MAX_SEGMENT_SIZE).contains(&extent.size);
        let in_segment = |relocation: &Relocation| {
            u64::from(relocation.offset) + relocation.part.bytes().len() as u64
                <= self.segments[relocation.segment as usize].size
        };
        self.segments
            .iter()
            .all(|extent| in_body(&extent.bytes) && fits(extent))
            && self.relocations.iter().all(in_segment)
            && self.kernels.iter().all(in_body)
            && self.names.split_terminator(';').count() == self.kernels.len()
    }
}

/// A segment's initial bytes, and its size with the zeros that follow them.
#[derive(Debug, Default)]
pub(crate) struct SegmentImage {
    pub bytes: Vec<u8>,
    pub size: u64,
}

/// What a module is made from.
pub(crate) struct Parts {
    pub segments: [SegmentImage; 3],
    pub relocations: Vec<Relocation>,
    pub kernels: Vec<Kernel>,
}

impl Parts {
    /// The stored form, for [`Module::load`].
    pub fn store(self) -> Result<Vec<u8>, InvalidBinary> {
        let mut body = Vec::new();
        let mut append = |bytes: &[u8]| {
            body.extend_from_slice(bytes);
            (body.len() - bytes.len()) as u32..body.len() as u32
        };
        let segments = self.segments.map(|SegmentImage { bytes, size }| {
            let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            Extent {
                bytes: append(&bytes[..end]),
                size,
            }
        });
        let names = self
            .kernels
            .iter()
            .map(|kernel| kernel.name.as_str())
            .collect::<Vec<_>>()
            .join(";");
        let kernels = self
            .kernels
            .iter()
            .map(|kernel| postcard::to_allocvec(kernel).map(|bytes| append(&bytes)));
        let index = Index {
            segments,
            relocations: self.relocations,
            names,
            kernels: kernels.collect::<Result<_, _>>()?,
        };
        require!(u32::try_from(body.len()).is_ok(), "the program exceeds 4 GiB");
        Ok([postcard::to_allocvec(&index)?, body].concat())
    }
}

/// A compiled and linked program.
#[derive(Debug)]
pub struct Module {
    body: Bytes,
    index: Index,
    kernels: Vec<OnceLock<Arc<Kernel>>>,
    names: KernelNames,
}

impl Module {
    /// Loads a module from its stored form, without copying it.
    pub fn load(stored: impl Into<Bytes>) -> Result<Self, InvalidBinary> {
        let stored = stored.into();
        let (mut index, body) = postcard::take_from_bytes::<Index>(&stored)?;
        require!(index.is_consistent(body.len()), "the binary's index is damaged");
        let kernels = index.kernels.iter().map(|_| OnceLock::new()).collect();
        Ok(Self {
            body: stored.slice_ref(body),
            names: KernelNames::new(std::mem::take(&mut index.names)),
            index,
            kernels,
        })
    }

    /// The kernels' names.
    pub fn names(&self) -> &KernelNames {
        &self.names
    }

    /// The kernel at `index`, which must be that of one of its names.
    pub fn kernel(&self, index: usize) -> Result<&Arc<Kernel>, InvalidBinary> {
        if let Some(kernel) = self.kernels[index].get() {
            return Ok(kernel);
        }
        let kernel: Kernel = postcard::from_bytes(self.body(&self.index.kernels[index]))?;
        let code_size = self.index.segments[Segment::Code as usize].size;
        kernel
            .check(code_size)
            .map_err(|error| invalid!("kernel {}: {error}", kernel.name))?;
        Ok(self.kernels[index].get_or_init(|| Arc::new(kernel)))
    }

    /// The bytes of GPU memory that `segment` needs; 0 if the module has none.
    pub fn segment_size(&self, segment: Segment) -> usize {
        self.index.segments[segment as usize].size as usize
    }

    /// The start of `segment` before relocation. The rest of it is zeros.
    pub fn segment_bytes(&self, segment: Segment) -> &[u8] {
        self.body(&self.index.segments[segment as usize].bytes)
    }

    /// Whether `segment` is the same as in `other`, before relocation.
    pub fn has_segment_of(&self, other: &Self, segment: Segment) -> bool {
        self.segment_size(segment) == other.segment_size(segment)
            && self.segment_bytes(segment) == other.segment_bytes(segment)
    }

    /// Fills `memory`, of [`Module::segment_size`] bytes, with `segment` relocated for `placement`. It only writes.
    pub fn write_segment(&self, segment: Segment, placement: Placement, memory: &mut [u8]) {
        let bytes = self.segment_bytes(segment);
        let (initialised, zeros) = memory.split_at_mut(bytes.len());
        initialised.copy_from_slice(bytes);
        zeros.fill(0);
        for relocation in self
            .index
            .relocations
            .iter()
            .filter(|relocation| relocation.segment == segment)
        {
            let base = match relocation.target {
                Segment::Code => placement.code,
                Segment::Constants => placement.constants,
                Segment::Globals => placement.globals,
            };
            let address = base.wrapping_add(relocation.target_offset).to_le_bytes();
            let value = &address[relocation.part.bytes()];
            memory[relocation.offset as usize..][..value.len()].copy_from_slice(value);
        }
    }

    fn body(&self, range: &Range<u32>) -> &[u8] {
        &self.body[range.start as usize..range.end as usize]
    }
}
