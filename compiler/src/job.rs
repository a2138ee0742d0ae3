//! One step of a build, described so that it can be sent to the helper process.

use std::ffi::OsString;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::dependencies::Dependencies;
use crate::options::Options;
use crate::{Spirv, Target, preprocessor};

/// A header that clCompileProgram is given in memory.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Header {
    /// The name by which it is included.
    pub name: Vec<u8>,
    /// The text.
    pub text: Bytes,
}

/// What the front end compiles.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    pub text: Bytes,
    pub headers: Vec<Header>,
    /// The front end's options.
    pub options: Vec<u8>,
    /// The values of `-I` in them.
    pub include_directories: Vec<OsString>,
}

impl Source {
    pub fn new(text: &Bytes, headers: &[Header], options: &Options) -> Self {
        Self {
            text: text.clone(),
            headers: headers.to_vec(),
            // Without a name, the front end calls the source by the number of its runs in the process.
            options: [b"-s 1 ".as_slice(), &options.front_end()].concat(),
            include_directories: options.include_directories(),
        }
    }

    /// All that the preprocessor reads, apart from files.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let headers = self.headers.iter().map(|header| &header.text[..]);
        [&self.text[..], &self.options].into_iter().chain(headers)
    }

    /// Whether the preprocessor may look for files.
    pub fn may_include(&self) -> bool {
        self.texts().any(preprocessor::may_include)
    }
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
    FrontEnd(Source),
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
    /// The files on which the front end's output depends, if it depends on nothing else and they are known.
    pub dependencies: Option<Dependencies>,
}
