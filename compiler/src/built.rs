//! What a successful build gives.

use std::sync::Arc;

use crate::generation::Generation;
use crate::{Binary, BinaryKind, BuildError, KernelCode, KernelNames, Segment};

/// An object, a library or an executable, with the compiler's warnings. The kernels of a large executable may still be
/// on their way: the methods that return a `Result` wait for them, and fail if they cannot be generated.
#[derive(Clone)]
pub struct Built {
    /// It lacks the machine code if there is a generation.
    pub(crate) binary: Binary,
    pub(crate) log: String,
    pub(crate) generation: Option<Arc<Generation>>,
}

impl From<Binary> for Built {
    fn from(binary: Binary) -> Self {
        Self::new(binary, String::new())
    }
}

impl Built {
    pub(crate) fn new(binary: Binary, log: String) -> Self {
        Self {
            binary,
            log,
            generation: None,
        }
    }

    /// How far it has been built.
    pub fn kind(&self) -> BinaryKind {
        self.binary.kind()
    }

    /// The warnings so far, and why any kernel could not be generated.
    pub fn log(&self) -> String {
        self.generation
            .as_ref()
            .map_or_else(|| self.log.clone(), |generation| generation.log())
    }

    /// The names of the kernels. Every executable that a [`Compiler`](crate::Compiler) returns has them.
    #[inline]
    pub fn kernel_names(&self) -> Option<&KernelNames> {
        match &self.generation {
            Some(generation) => Some(generation.names()),
            None => Some(self.binary.code.as_ref()?.names()),
        }
    }

    /// The bytes of its variables in the global address space. A program that has some is never generated in parts.
    pub fn globals_size(&self) -> usize {
        let modules = self.binary.code.iter().flat_map(|code| &code.modules);
        modules.map(|module| module.segment_size(Segment::Globals)).sum()
    }

    /// The kernel at `index`, which must be that of one of [`Built::kernel_names`]. It goes before the others.
    pub fn kernel(&self, index: usize) -> Result<KernelCode, BuildError> {
        match (&self.generation, &self.binary.code) {
            (Some(generation), _) => generation.kernel(index),
            (None, Some(code)) => Ok(code.kernel(index)?),
            (None, None) => Err(BuildError::failed("the program has no machine code")),
        }
    }

    /// The whole binary. The kernels that are still missing are generated on all cores.
    pub fn binary(&self) -> Result<Binary, BuildError> {
        self.generation
            .as_ref()
            .map_or_else(|| Ok(self.binary.clone()), Generation::binary)
    }
}
