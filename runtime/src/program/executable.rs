//! A module's code and data on the GPU.

use std::sync::{Arc, OnceLock};

use niobe_compiler::{Module, Placement, Segment};
use niobe_hw::{Memory, Space};
use opencl_sys::CL_INVALID_BINARY;

use crate::Result;
use crate::kernel::Entry;

/// The GPU memory of a module.
#[derive(Clone)]
pub struct Segments {
    /// The instructions.
    pub code: Arc<Memory>,
    /// The constants, if it has any.
    pub constants: Option<Arc<Memory>>,
    /// The program-scope variables, if it has any.
    pub globals: Option<Arc<Memory>>,
}

impl Segments {
    /// The memory of `segment`.
    pub fn get(&self, segment: Segment) -> Option<&Arc<Memory>> {
        match segment {
            Segment::Code => Some(&self.code),
            Segment::Constants => self.constants.as_ref(),
            Segment::Globals => self.globals.as_ref(),
        }
    }

    /// The GPU address of `segment`, or 0.
    pub fn address(&self, segment: Segment) -> u64 {
        self.get(segment).map_or(0, |memory| memory.address())
    }
}

/// A module that is ready to run.
pub struct Executable {
    module: Arc<Module>,
    segments: Segments,
    entries: Vec<OnceLock<Arc<Entry>>>,
}

impl Executable {
    /// Puts `module` in `space`.
    pub fn upload(space: &Arc<Space>, module: Arc<Module>) -> Result<Self> {
        let data = |segment| {
            Some(module.segment_size(segment)).filter(|&size| size > 0).map(|size| space.allocate(size)).transpose()
        };
        let code = space.allocate_code(module.segment_size(Segment::Code))?;
        let segments = Segments { code, constants: data(Segment::Constants)?, globals: data(Segment::Globals)? };
        let all = [Segment::Code, Segment::Constants, Segment::Globals];
        let [code, constants, globals] = all.map(|segment| segments.address(segment));
        for segment in all {
            if let Some(memory) = segments.get(segment) {
                memory.span().with_bytes_mut(|bytes| {
                    module.write_segment(segment, Placement { code, constants, globals }, bytes)
                });
            }
        }
        Ok(Self { entries: (0..module.kernel_count()).map(|_| OnceLock::new()).collect(), module, segments })
    }

    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The kernel at `index`.
    #[inline]
    pub fn entry(&self, index: usize) -> Result<&Arc<Entry>> {
        if let Some(entry) = self.entries[index].get() {
            return Ok(entry);
        }
        let description = self.module.kernel(index).map_err(|error| error!(CL_INVALID_BINARY, "{error}"))?;
        Ok(self.entries[index].get_or_init(|| Arc::new(Entry::new(description.clone(), self.segments.clone()))))
    }
}
