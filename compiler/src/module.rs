//! A program's machine code, data and kernels, in a form that is used where it lies.
//!
//! The stored form is a small [`Index`] followed by a body of segments and kernel descriptions. Loading reads the
//! index alone, and a kernel is decoded and checked when it is first asked for, so a program with hundreds of
//! kernels costs little more than one with a few.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::kernel::Kernel;

/// Why bytes are not a program for this device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidBinary(pub(crate) String);

impl From<postcard::Error> for InvalidBinary {
    fn from(error: postcard::Error) -> Self {
        Self(format!("the binary is damaged: {error}"))
    }
}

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

/// A place in one segment that holds an address in another.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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

/// A compiled and linked program.
#[derive(Debug)]
pub struct Module {
    stored: Cow<'static, [u8]>,
    body_start: usize,
    index: Index,
    kernels: Vec<OnceLock<Arc<Kernel>>>,
}

impl Module {
    /// Loads a module from its stored form, without copying it.
    pub fn load(stored: impl Into<Cow<'static, [u8]>>) -> Result<Self, InvalidBinary> {
        let stored = stored.into();
        let (index, body) = postcard::take_from_bytes::<Index>(&stored)?;
        let kernels = index.kernels.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { body_start: stored.len() - body.len(), stored, index, kernels })
    }

    /// The kernels' names, separated by semicolons, as CL_PROGRAM_KERNEL_NAMES gives them.
    pub fn kernel_names(&self) -> &str {
        &self.index.names
    }

    /// The number of kernels.
    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// The index of the kernel called `name`.
    pub fn find_kernel(&self, name: &str) -> Option<usize> {
        self.index.names.split_terminator(';').position(|candidate| candidate == name)
    }

    /// The kernel at `index`, which must be below [`Module::kernel_count`].
    pub fn kernel(&self, index: usize) -> Result<&Arc<Kernel>, InvalidBinary> {
        if let Some(kernel) = self.kernels[index].get() {
            return Ok(kernel);
        }
        let kernel: Kernel = postcard::from_bytes(self.body(&self.index.kernels[index]))?;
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

    /// Fills `memory`, of [`Module::segment_size`] bytes, with `segment` relocated for `placement`. It only writes.
    pub fn write_segment(&self, segment: Segment, placement: Placement, memory: &mut [u8]) {
        let bytes = self.segment_bytes(segment);
        let (initialised, zeros) = memory.split_at_mut(bytes.len());
        initialised.copy_from_slice(bytes);
        zeros.fill(0);
        for relocation in self.index.relocations.iter().filter(|relocation| relocation.segment == segment) {
            let base = match relocation.target {
                Segment::Code => placement.code,
                Segment::Constants => placement.constants,
                Segment::Globals => placement.globals,
            };
            let address = base.wrapping_add(relocation.target_offset).to_le_bytes();
            let value = match relocation.part {
                AddressPart::Whole => &address[..],
                AddressPart::Low => &address[..4],
                AddressPart::High => &address[4..],
            };
            memory[relocation.offset as usize..][..value.len()].copy_from_slice(value);
        }
    }

    fn body(&self, range: &Range<u32>) -> &[u8] {
        &self.stored[self.body_start..][range.start as usize..range.end as usize]
    }
}
