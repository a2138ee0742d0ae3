//! The steps of one call of a [`Compiler`](crate::Compiler), and which of them the cache can spare.

use std::cell::LazyCell;

use bytes::Bytes;
use memchr::memmem;
use niobe_debug_flags as flags;

use crate::binary::{Code, trailer};
use crate::cache::{Cache, Entry, Key, RECENT};
use crate::dependencies::Dependencies;
use crate::generation::{Generation, Program, Timing};
use crate::helper::{Helpers, Permit, Priority};
use crate::job::{Header, Job, Output, Source, Step};
use crate::settings::Settings;
use crate::spirv::Repairs;
use crate::split::Split;
use crate::{BinaryKind, BuildError, Built, Spirv, debug};

/// A source that has the word `kernel` this often is taken to keep two back ends busy.
const MANY_KERNELS: usize = 4;

pub(crate) struct Steps {
    pub settings: Settings,
    /// A result that this process has just used is found without it.
    cache: LazyCell<Option<Cache>>,
}

impl Steps {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            cache: LazyCell::new(Cache::open),
        }
    }

    pub fn object_from_source(&self, text: &Bytes, headers: &[Header]) -> Result<Built, BuildError> {
        let key = self.settings.source_key((BinaryKind::Object, text, headers));
        if let Some(entry) = self.load(key) {
            return Ok(Built::new(entry.binary, entry.log));
        }
        let program = self.front_end(
            BinaryKind::Object,
            key,
            Source::new(text, headers, &self.settings.options),
            0,
        )?;
        self.store(program.entry(&program.binary, &program.log));
        Ok(Built::new(program.binary, program.log))
    }

    pub fn executable_from_source(&self, text: &Bytes) -> Result<Built, BuildError> {
        let key = self.settings.source_key((BinaryKind::Executable, text));
        let (program, timing) = match self.load(key) {
            Some(entry) if entry.binary.code.is_some() => return Ok(Built::new(entry.binary, entry.log)),
            Some(Entry {
                binary,
                log,
                dependencies,
            }) => (
                Program {
                    binary,
                    log,
                    place: Some((key, dependencies)),
                },
                Timing::Resumed,
            ),
            None => {
                let has_many = memmem::find_iter(text, "kernel").nth(MANY_KERNELS).is_some();
                let source = Source::new(text, &[], &self.settings.options);
                (
                    self.front_end(BinaryKind::Executable, key, source, 1 + usize::from(has_many))?,
                    Timing::Deferred,
                )
            }
        };
        let timing = if flags::DeferCodeGeneration.get() {
            timing
        } else {
            Timing::InBuild
        };
        self.generate(program, timing)
    }

    /// A library keeps its objects as SPIR-V, which outlives any one version of IGC, unlike its linker's output.
    pub fn library(&self, units: &[Spirv]) -> Result<Built, BuildError> {
        let output = self.run_back_end(&self.settings.job(Step::CheckLibrary { units: units.to_vec() }))?;
        Ok(Built::new(
            self.settings.binary(BinaryKind::Library, units, None)?,
            output.log,
        ))
    }

    pub fn executable(&self, units: &[Spirv], timing: Timing) -> Result<Built, BuildError> {
        let key = self.settings.code_key(units);
        if let Some(entry) = self.load(key) {
            return Ok(Built::new(entry.binary, entry.log));
        }
        let program = Program {
            binary: self.settings.binary(BinaryKind::Executable, units, None)?,
            log: String::new(),
            place: Some((key, Dependencies::default())),
        };
        self.generate(program, timing)
    }

    /// Compiles `source`, while `back_ends` helpers get ready for what follows.
    fn front_end(&self, kind: BinaryKind, key: Key, source: Source, back_ends: usize) -> Result<Program, BuildError> {
        debug("compiling OpenCL C");
        let (job, permit) = (
            self.settings.job(Step::FrontEnd(source)),
            Permit::acquire(Priority::Foreground),
        );
        let meanwhile = || Helpers::for_back_end(&self.settings).load_back_ends(back_ends, &permit);
        let output = Helpers::for_front_end(&self.settings).run(&job, Priority::Foreground, &permit, meanwhile);
        let output = output.map_err(|error| self.settings.explain(error))?;
        Ok(Program {
            binary: self.settings.binary(kind, &[Spirv::trusted(output.bytes)], None)?,
            log: output.log,
            place: output.dependencies.map(|dependencies| (key, dependencies)),
        })
    }

    fn generate(&self, program: Program, timing: Timing) -> Result<Built, BuildError> {
        let units = &program.binary.units;
        if let Some(split) = Split::new(units, self.settings.language.has_doubles())
            && self.repairs_allow_split(units)
        {
            return Generation::build(&self.settings, self.writable_cache().cloned(), program, split, timing);
        }
        // A header or the clock may change and leave the SPIR-V as it was, which then gets an entry of its own.
        let is_volatile = program
            .place
            .as_ref()
            .is_none_or(|(_, dependencies)| !dependencies.is_empty());
        let built = match is_volatile {
            true => self.executable(units, timing),
            false => self.generate_whole(&program),
        };
        let built = built.map_err(|error| error.after(&program.log))?;
        let log = program.log.clone() + &built.log;
        self.store(program.entry(&built.binary, &log));
        Ok(Built::new(built.binary, log))
    }

    /// The repairs refuse some programs, which must happen in the build. They also drop math options that would spoil a
    /// kernel, and the other kernels' results must not depend on whether they are in its group. One needs what
    /// splitting would drop.
    fn repairs_allow_split(&self, units: &[Spirv]) -> bool {
        let (release, product) = (self.settings.installation.release(), self.settings.target.product);
        let options = self.settings.options.back_end();
        Repairs::check(release, product, units).is_ok()
            && !units.iter().any(Repairs::need_whole)
            && Repairs::new(release, product, &options, units).options == options
    }

    fn generate_whole(&self, program: &Program) -> Result<Built, BuildError> {
        debug(format_args!(
            "generating code with {}",
            self.settings.installation.back_end().display()
        ));
        let units = &program.binary.units;
        let output = self.run_back_end(&self.settings.back_end_job(units))?;
        let zebin = output.zebin.map(|zebin| trailer::append(&zebin, &program.binary));
        let code = Code {
            modules: &[&output.bytes],
            zebin: zebin.as_deref(),
        };
        Ok(Built::new(
            self.settings.binary(BinaryKind::Executable, units, Some(code))?,
            output.log,
        ))
    }

    fn run_back_end(&self, job: &Job) -> Result<Output, BuildError> {
        let permit = Permit::acquire(Priority::Foreground);
        let output = Helpers::for_back_end(&self.settings).run(job, Priority::Foreground, &permit, || ());
        output.map_err(|error| self.settings.explain(error))
    }

    /// The entry at `key`, if the files on which it depends are unchanged.
    fn load(&self, key: Key) -> Option<Entry> {
        let is_current = |entry: &Entry| entry.dependencies.are_unchanged();
        if let Some(entry) = RECENT.load(key).filter(is_current) {
            return Some(entry);
        }
        let entry = self.cache.as_ref()?.load(key).filter(is_current)?;
        // An executable without code is replaced once its last kernel is generated.
        if entry.binary.kind() == BinaryKind::Object || entry.binary.code.is_some() {
            RECENT.store(key, &entry);
        }
        debug("the program is in the cache");
        Some(entry)
    }

    fn store(&self, entry: Option<(Key, Entry)>) {
        if let Some(cache) = self.writable_cache() {
            cache.store(entry.as_slice());
        }
    }

    /// The cache, unless IGC is no longer the one that the keys name.
    fn writable_cache(&self) -> Option<&Cache> {
        self.cache
            .as_ref()
            .filter(|_| self.settings.installation.is_unchanged())
    }
}
