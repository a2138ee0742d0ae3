//! One step of a build, described so that it can be sent to the helper process.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{BuildError, Spirv, Target};

/// A header that clCompileProgram is given in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The name by which it is included.
    pub name: Vec<u8>,
    /// The text.
    pub text: Bytes,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub target: Target,
    /// The back end's options.
    pub options: String,
    pub internal_options: String,
    pub step: Step,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Compiles OpenCL C. The output is SPIR-V.
    FrontEnd {
        source: Bytes,
        headers: Vec<Header>,
        options: Vec<u8>,
    },
    /// Links modules and generates code. The output is a stored [`Module`](crate::Module).
    BackEnd {
        units: Vec<Spirv>,
        uniform_work_groups: bool,
    },
    /// Finds out whether modules link. There is no output.
    CheckLibrary { units: Vec<Spirv> },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Output {
    pub bytes: Bytes,
    /// What a module was made from, if the application may want to edit it.
    pub zebin: Option<Bytes>,
    pub log: String,
}

/// Something that carries out jobs: IGC itself, or a helper process that has it loaded.
pub(crate) trait Worker {
    fn run(&mut self, job: Job) -> Result<Output, BuildError>;
}
