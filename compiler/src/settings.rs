//! All that a build's result depends on, apart from its input.

use std::hash::Hash;

use crate::binary::Code;
use crate::cache::Key;
use crate::job::{Job, Step};
use crate::options::Options;
use crate::{Binary, BinaryKind, BuildError, BuildErrorKind, Installation, InvalidBinary, Language, Spirv, Target};

#[derive(Clone)]
pub(crate) struct Settings {
    pub target: Target,
    pub language: Language,
    pub options: Options,
    pub installation: &'static Installation,
}

impl Settings {
    pub fn new(target: Target, mut options: Options) -> Result<Self, BuildError> {
        options.fit(target.product.family());
        Ok(Self {
            target,
            language: Language::new(target),
            options,
            installation: Installation::find(target.product.family())?,
        })
    }

    /// The cache key of what is made from a source and its headers.
    pub fn source_key(&self, inputs: impl Hash) -> Key {
        self.key((&self.options, inputs))
    }

    /// The cache key of what is made from SPIR-V, on which macros and include paths have had their effect.
    pub fn code_key(&self, inputs: impl Hash) -> Key {
        self.key(("code", self.options.for_code(), inputs))
    }

    fn key(&self, inputs: impl Hash) -> Key {
        Key::new(self.installation, (self.target, self.language.has_doubles(), inputs))
    }

    pub fn job(&self, step: Step) -> Job {
        Job {
            target: self.target,
            options: self.options.back_end(),
            internal_options: self.options.internal(&self.target, self.language),
            step,
        }
    }

    /// The job that generates the code of `units`.
    pub fn back_end_job(&self, units: &[Spirv]) -> Job {
        self.job(Step::BackEnd {
            units: units.to_vec(),
            uniform_work_groups: self.options.uniform_work_groups(units),
        })
    }

    /// Adds a hint to an error that is about doubles on a GPU without them.
    pub fn explain(&self, mut error: BuildError) -> BuildError {
        const SIGNS: [&str; 4] = ["fp64", "FP64", "Double type", "double type"];
        let is_about_doubles = SIGNS.iter().any(|sign| error.log.contains(sign));
        if error.kind == BuildErrorKind::Failed && is_about_doubles && !self.language.has_doubles() {
            error.log += "note: this GPU has no double precision; NIOBE_EnableFP64Emulation=1 emulates it, slowly\n";
        }
        error
    }

    pub fn binary(&self, kind: BinaryKind, units: &[Spirv], code: Option<Code<'_>>) -> Result<Binary, InvalidBinary> {
        Binary::new(kind, self.target, &self.options.back_end(), units, code)
    }
}
