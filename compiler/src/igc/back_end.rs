//! One call of IGC's back end, on SPIR-V that has been repaired.

use super::cif::Translation;
use super::{CodeType, InProcess, container, finish, load, translation};
use crate::job::{Job, Output};
use crate::spirv::Repairs;
use crate::{BuildError, Spirv};

impl InProcess {
    pub(crate) fn back_end(&self, job: &Job, units: &[Spirv], output: CodeType) -> Result<Output, BuildError> {
        let library = load(&self.0.back_end())?;
        let repairs = Repairs::new(self.0.release(), job.target.product, &job.options, units);
        let units = &units.iter().map(|unit| repairs.apply(unit)).collect::<Vec<_>>()[..];
        let options = &Repairs::options(&job.options, units);
        let run = |input_type, input: &[u8], constants, silent_failure| {
            let translation = Translation {
                options,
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
