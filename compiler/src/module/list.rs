//! A program's machine code, which is several modules if its kernels were generated apart.

use std::sync::Arc;

use super::{KernelNames, Module};
use crate::InvalidBinary;
use crate::kernel::Kernel;

/// One kernel of a module.
#[derive(Clone, Debug)]
pub struct KernelCode {
    /// The module, which has its instructions and its data.
    pub module: Arc<Module>,
    /// The kernel.
    pub description: Arc<Kernel>,
}

impl KernelCode {
    /// The kernel of `module` at `index`.
    pub fn new(module: &Arc<Module>, index: usize) -> Result<Self, InvalidBinary> {
        Ok(Self {
            description: module.kernel(index)?.clone(),
            module: module.clone(),
        })
    }
}

/// The modules of a program. Its kernels are theirs, one module after another.
#[derive(Debug)]
pub(crate) struct ModuleList {
    pub modules: Vec<Arc<Module>>,
    /// The names of all kernels, unless there is just one module, which has them.
    names: Option<KernelNames>,
}

impl ModuleList {
    pub fn new(modules: Vec<Arc<Module>>) -> Self {
        Self {
            names: (modules.len() != 1).then(|| modules.iter().map(|module| module.names().text()).collect()),
            modules,
        }
    }

    pub fn names(&self) -> &KernelNames {
        self.names.as_ref().unwrap_or_else(|| self.modules[0].names())
    }

    /// The kernel at `index`, which must be that of one of the names.
    pub fn kernel(&self, mut index: usize) -> Result<KernelCode, InvalidBinary> {
        let mut modules = &self.modules[..];
        while let Some(rest) = index.checked_sub(modules[0].names().count()) {
            (index, modules) = (rest, &modules[1..]);
        }
        KernelCode::new(&modules[0], index)
    }
}
