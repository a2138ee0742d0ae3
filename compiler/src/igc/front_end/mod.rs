//! One call of IGC's front end, which compiles OpenCL C to SPIR-V.

mod built_in;
mod declarations;
mod file_accesses;
mod macros;
mod names;
mod statements;
mod tokens;

use std::sync::{Mutex, OnceLock, PoisonError};

use niobe_debug_flags as flags;

use self::built_in::BuiltInHeader;
use self::declarations::Declarations;
use self::names::Names;
use super::{CodeType, InProcess, container, finish, load, translation};
use crate::dependencies::Recorder;
use crate::job::{Job, Output, Source};
use crate::{BuildError, BuildErrorKind};

/// The built-in headers of the front end that this process has loaded.
struct BuiltIns {
    declarations: Declarations<'static>,
    headers: [BuiltInHeader; 2],
}

impl BuiltIns {
    /// Leaves in the headers only what `source` needs, if that can be told.
    fn filter_for(&mut self, source: &Source) -> Option<()> {
        let texts = names::texts(source)?;
        let names = Names::new(&texts);
        let filtered = self.declarations.filter(|name| names.may_spell(name));
        let mut pairs = self.headers.iter_mut().zip(filtered);
        pairs.try_for_each(|(header, text)| header.replace(&text))
    }
}

impl InProcess {
    pub(super) fn front_end(&self, job: &Job, source: &Source) -> Result<Output, BuildError> {
        static BUILT_INS: OnceLock<Option<Mutex<BuiltIns>>> = OnceLock::new();
        let find = || {
            // SAFETY: this runs once, and every run of the front end below holds the lock.
            let headers = unsafe { BuiltInHeader::find(&self.0.front_end()) }?;
            let declarations = Declarations::new(headers.iter().map(|header| header.original));
            Some(Mutex::new(BuiltIns { declarations, headers }))
        };
        let built_ins = BUILT_INS.get_or_init(|| flags::FilterBuiltInHeaders.get().then(find)?);
        let Some(built_ins) = built_ins else {
            return self.compile_and_record(job, source);
        };
        let mut built_ins = built_ins.lock().unwrap_or_else(PoisonError::into_inner);
        if built_ins.filter_for(source).is_some()
            && let Ok(output) = self.compile_and_record(job, source)
        {
            return Ok(output);
        }
        // Even a true error reads differently with the whole headers, from which clang suggests corrections.
        built_ins.headers.iter_mut().for_each(BuiltInHeader::restore);
        self.compile_and_record(job, source)
    }

    /// Compiles `source`, and finds out on which files the result depends.
    fn compile_and_record(&self, job: &Job, source: &Source) -> Result<Output, BuildError> {
        let Some(mut recorder) = Recorder::new(source) else {
            return self.compile(job, source);
        };
        let output = if source.may_include() {
            // The dynamic loader's files are no dependencies.
            load(&self.0.front_end())?;
            match file_accesses::watch(|| self.compile(job, source), |path| recorder.record(path)) {
                Ok(outcome) => outcome,
                Err(_) => return self.compile(job, source),
            }
        } else {
            self.compile(job, source)
        }?;
        Ok(Output {
            dependencies: recorder.finish(),
            ..output
        })
    }

    fn compile(&self, job: &Job, source: &Source) -> Result<Output, BuildError> {
        let (input_type, input) = match &source.headers[..] {
            [] => (CodeType::OpenClC, [&source.text[..], b"\0"].concat()),
            headers => (CodeType::Container, container::of_source(&source.text, headers)?),
        };
        let translation = translation(job, input_type, &input, CodeType::SpirV);
        let outcome = load(&self.0.front_end())?.run_front_end(&translation, &source.options);
        finish(outcome, "the front end failed").map_err(|mut error| {
            if error
                .log
                .lines()
                .any(|line| line.starts_with("Unrecognized build options"))
            {
                error.kind = BuildErrorKind::InvalidOptions;
            }
            error
        })
    }
}
