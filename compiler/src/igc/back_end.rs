//! IGC's back end, called on SPIR-V that has been repaired, and again if its code has a hazard.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::{env, io};

use super::cif::Translation;
use super::{CodeType, InProcess, container, finish, load, translation, visa};
use crate::elf::Elf;
use crate::job::{Job, Output};
use crate::spirv::Repairs;
use crate::{BuildError, BuildErrorKind, Spirv};

impl InProcess {
    pub(crate) fn back_end(&self, job: &Job, units: &[Spirv], output: CodeType) -> Result<Output, BuildError> {
        let release = self.0.release();
        Repairs::check(release, job.target.product, units)?;
        let repairs = Repairs::new(release, job.target.product, &job.options, units);
        let units = Vec::from_iter(units.iter().map(|unit| repairs.apply(unit)));
        // Asking for vISA makes a build a sixth slower. Applications get a zebin with inline assembly as it is.
        let is_checked = matches!(output, CodeType::DeviceBinary)
            && !units.iter().any(Spirv::has_inline_assembly)
            && units.iter().any(Repairs::may_have_hazards);
        let generate = |units: &[Spirv], more| self.generate(job, units, output, &repairs.options, more);
        if !is_checked {
            return generate(&units, "");
        }
        let first = without_writable_directory(|| generate(&units, visa::OPTION))
            .map_err(|error| BuildError::new(BuildErrorKind::Unavailable, format!("cannot enter /proc: {error}")))??;
        let hazards = visa::hazards(&Elf::parse(&first.bytes)?);
        if hazards.is_empty() {
            return Ok(first);
        }
        let careful = Vec::from_iter(units.iter().map(|unit| Repairs::avoid(unit, &hazards)));
        if careful == units {
            Ok(first)
        } else {
            generate(&careful, "")
        }
    }

    fn generate(
        &self,
        job: &Job,
        units: &[Spirv],
        output: CodeType,
        options: &str,
        more_internal_options: &str,
    ) -> Result<Output, BuildError> {
        let library = load(&self.0.back_end())?;
        let internal_options = &format!("{} {more_internal_options}", job.internal_options);
        let run = |input_type, input: &[u8], constants, silent_failure| {
            let translation = Translation {
                options,
                internal_options,
                ..translation(job, input_type, input, output)
            };
            finish(
                library.run_back_end(&translation, &job.target, constants),
                silent_failure,
            )
        };
        if let ([unit], CodeType::DeviceBinary) = (units, output) {
            return run(CodeType::SpirV, &unit.code, &unit.constants, "code generation failed");
        }
        // IGC's linker says nothing when it fails.
        let silent_failure = "linking failed; is a function or variable defined twice?";
        run(
            CodeType::Container,
            &container::of_objects(units)?,
            &Default::default(),
            silent_failure,
        )
    }
}

/// Does `work` where no file can be made. IGC would also write vISA into the application's working directory.
fn without_writable_directory<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    let directory = File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open("/proc/self/cwd")?;
    env::set_current_dir("/proc")?;
    let result = work();
    env::set_current_dir(format!("/proc/self/fd/{}", directory.as_raw_fd()))?;
    Ok(result)
}
