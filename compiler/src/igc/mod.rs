//! Intel's graphics compiler, loaded into this process: the front end (FCL) and the back end (IGC proper).

mod back_end;
mod cif;
mod container;
mod front_end;
mod installation;
mod visa;

use std::path::Path;

pub(crate) use self::cif::CodeType;
use self::cif::{Library, Translation};
pub(crate) use self::container::SECTION_SPIRV;
pub use self::installation::Installation;
use crate::job::{Job, Output, Step};
use crate::{BuildError, BuildErrorKind, Spirv, zebin};

/// Carries out jobs in this process, which IGC may take down with it.
pub(crate) struct InProcess(pub Installation);

impl InProcess {
    /// Loads the back end ahead of its first job, which reports any failure.
    pub fn load_back_end(&self) {
        let _ = load(&self.0.back_end());
    }

    pub fn run(&self, job: Job) -> Result<Output, BuildError> {
        match &job.step {
            Step::FrontEnd(source) => self.front_end(&job, source),
            Step::BackEnd {
                units,
                uniform_work_groups,
            } => {
                let Output { bytes, log, .. } = self.back_end(&job, units, CodeType::DeviceBinary)?;
                let zebin = units.iter().any(Spirv::has_inline_assembly).then(|| bytes.clone());
                match zebin::translate(&bytes, *uniform_work_groups) {
                    Ok(translated) => Ok(Output {
                        bytes: translated.module.into(),
                        zebin,
                        log,
                        dependencies: None,
                    }),
                    Err(error) => Err(BuildError::from(error).after(&log)),
                }
            }
            Step::CheckLibrary { units } => {
                let log = self.back_end(&job, units, CodeType::Bitcode)?.log;
                Ok(Output {
                    log,
                    ..Output::default()
                })
            }
        }
    }
}

fn translation<'a>(job: &'a Job, input_type: CodeType, input: &'a [u8], output_type: CodeType) -> Translation<'a> {
    Translation {
        input_type,
        input,
        output_type,
        options: &job.options,
        internal_options: &job.internal_options,
    }
}

fn load(path: &Path) -> Result<Library, BuildError> {
    Library::load(path).map_err(|error| {
        BuildError::new(
            BuildErrorKind::Unavailable,
            format!("cannot load {}: {error}", path.display()),
        )
    })
}

fn finish(outcome: Result<cif::Outcome, cif::Error>, silent_failure: &str) -> Result<Output, BuildError> {
    let outcome = outcome.map_err(|error| BuildError::new(BuildErrorKind::Unavailable, error))?;
    let log = String::from_utf8_lossy(&outcome.log);
    let log = match log.trim_matches(['\0', '\n']) {
        "" => String::new(),
        text => text.replace('\0', "") + "\n",
    };
    match outcome.output {
        Some(bytes) => Ok(Output {
            bytes: bytes.into(),
            log,
            ..Output::default()
        }),
        None if log.is_empty() => Err(BuildError::failed(silent_failure)),
        None => Err(BuildError {
            kind: BuildErrorKind::Failed,
            log,
        }),
    }
}
