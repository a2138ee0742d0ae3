//! Finding a kernel by its name.

use std::collections::HashMap;
use std::sync::OnceLock;

/// Up to this many names are searched without a table.
const FEW_KERNELS: usize = 16;

/// The names of a program's kernels, in order.
#[derive(Debug)]
pub struct KernelNames {
    text: String,
    count: usize,
    indices: OnceLock<HashMap<Box<str>, usize>>,
}

impl KernelNames {
    pub(super) fn new(text: String) -> Self {
        Self {
            count: text.split_terminator(';').count(),
            text,
            indices: OnceLock::new(),
        }
    }

    /// The names separated by semicolons, as CL_PROGRAM_KERNEL_NAMES gives them.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The number of kernels.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The names.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.text.split_terminator(';')
    }

    /// The index of the kernel called `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        if self.count <= FEW_KERNELS {
            let mut names = self.text.as_bytes().split(|&byte| byte == b';').take(self.count);
            return names.position(|candidate| candidate == name.as_bytes());
        }
        let indices = self
            .indices
            .get_or_init(|| self.iter().map(Box::from).zip(0..).collect());
        indices.get(name).copied()
    }
}

/// Joins names, or lists of them.
impl<'a> FromIterator<&'a str> for KernelNames {
    fn from_iter<Names: IntoIterator<Item = &'a str>>(names: Names) -> Self {
        Self::new(Vec::from_iter(names.into_iter().filter(|name| !name.is_empty())).join(";"))
    }
}
