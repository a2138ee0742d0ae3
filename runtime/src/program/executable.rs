//! A module's code and data on the GPU.

use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use niobe_compiler::{Module, Placement, Segment};
use niobe_hw::{AddressSpace, Memory};
use once_cell::sync::OnceCell;
use opencl_sys::{CL_INVALID_BINARY, CL_OUT_OF_RESOURCES};

use super::Entry;
use crate::Result;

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
    entries: Vec<OnceCell<Arc<Entry>>>,
}

impl Executable {
    /// Puts `module` in `space`.
    pub fn upload(space: &Arc<AddressSpace>, module: Arc<Module>) -> Result<Self> {
        Self::upload_sharing(space, module, |_| None)
    }

    /// Puts another build of the same program in `space`. The two have the same variables.
    pub(super) fn upload_variant(&self, space: &Arc<AddressSpace>, module: Arc<Module>) -> Result<Self> {
        let is_same = |segment| segment != Segment::Code && self.module.has_segment_of(&module, segment);
        ensure!(
            is_same(Segment::Globals),
            CL_OUT_OF_RESOURCES,
            "the rebuilt program lays out its variables differently"
        );
        Self::upload_sharing(space, module.clone(), |segment| {
            self.segments.get(segment).filter(|_| is_same(segment)).cloned()
        })
    }

    fn upload_sharing(
        space: &Arc<AddressSpace>,
        module: Arc<Module>,
        shared: impl Fn(Segment) -> Option<Arc<Memory>>,
    ) -> Result<Self> {
        let data = |segment| match (shared(segment), module.segment_size(segment)) {
            (None, size) if size > 0 => space.allocate_variables(size).map(Some),
            (shared, _) => Ok(shared),
        };
        let code = space.allocate_code(module.segment_size(Segment::Code))?;
        let segments = Segments {
            code,
            constants: data(Segment::Constants)?,
            globals: data(Segment::Globals)?,
        };
        let [code, constants, globals] = Segment::ALL.map(|segment| segments.address(segment));
        for segment in Segment::ALL.into_iter().filter(|&segment| shared(segment).is_none()) {
            if let Some(memory) = segments.get(segment) {
                let mut bytes = vec![0; memory.size()];
                module.write_segment(
                    segment,
                    Placement {
                        code,
                        constants,
                        globals,
                    },
                    &mut bytes,
                );
                memory.span().write(&bytes);
            }
        }
        // VRAM is mapped write-combining, and another thread's submission would not drain this CPU's buffers.
        atomic::fence(Ordering::SeqCst);
        Ok(Self {
            entries: (0..module.names().count()).map(|_| OnceCell::new()).collect(),
            module,
            segments,
        })
    }

    /// The kernel called `name`, if there is one.
    #[inline]
    pub fn find(&self, name: &str) -> Result<Option<&Arc<Entry>>> {
        self.module
            .names()
            .find(name)
            .map(|index| self.entry(index))
            .transpose()
    }

    /// The module.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The kernel at `index`.
    #[inline]
    pub fn entry(&self, index: usize) -> Result<&Arc<Entry>> {
        if let Some(entry) = self.entries[index].get() {
            return Ok(entry);
        }
        let description = self
            .module
            .kernel(index)
            .map_err(|error| error!(CL_INVALID_BINARY, "{error}"))?;
        Ok(self.entries[index].get_or_init(|| Arc::new(Entry::new(description.clone(), self.segments.clone()))))
    }
}
