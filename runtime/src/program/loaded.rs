//! The kernels of a built program that are on the GPU so far.

use std::sync::Arc;

use niobe_compiler::{Built, Module};
use niobe_hw::AddressSpace;

use super::{Entry, Executable};
use crate::Result;

/// What the compiler gave for one device. Each of its modules is uploaded when a kernel of it is first made.
pub(super) struct Loaded {
    pub built: Built,
    /// By the kernels' indices, as far as any has been made.
    entries: Vec<Option<Arc<Entry>>>,
    executables: Vec<Arc<Executable>>,
}

impl Loaded {
    pub fn new(built: Built) -> Self {
        Self {
            built,
            entries: Vec::new(),
            executables: Vec::new(),
        }
    }

    /// The index of the kernel `name`.
    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        self.built.kernel_names()?.find(name)
    }

    /// The kernel at `index`, if it has been made before.
    #[inline]
    pub fn entry(&self, index: usize) -> Option<&Arc<Entry>> {
        self.entries.get(index)?.as_ref()
    }

    /// A module on the GPU that has the kernel `name`.
    pub fn executable_with(&self, name: &str) -> Option<&Arc<Executable>> {
        self.executables
            .iter()
            .find(|executable| executable.module().names().find(name).is_some())
    }

    /// Makes the kernel at `index`, which is `name` in `module`. If that is another build of `original`, the two share
    /// their variables.
    pub fn load(
        &mut self,
        (index, name): (usize, &str),
        module: Arc<Module>,
        space: &Arc<AddressSpace>,
        original: Option<&Executable>,
    ) -> Result<Arc<Entry>> {
        let known = self
            .executables
            .iter()
            .position(|executable| Arc::ptr_eq(executable.module(), &module));
        let executable = match (known, original) {
            (Some(known), _) => &self.executables[known],
            (None, Some(original)) => self
                .executables
                .push_mut(Arc::new(original.upload_variant(space, module)?)),
            (None, None) => self.executables.push_mut(Arc::new(Executable::upload(space, module)?)),
        };
        let entry = executable.find(name)?.expect("a kernel is in its own module");
        self.entries.resize(self.entries.len().max(index + 1), None);
        Ok(self.entries[index].insert(entry.clone()).clone())
    }
}
