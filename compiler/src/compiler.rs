//! Builds, from the application's point of view: which steps a call takes, and which of them the cache can spare.

use std::hash::Hash;

use bytes::Bytes;
use niobe_debug_flags::{self as flags, report};

use crate::binary::{Code, trailer};
use crate::cache::{Cache, Entry, Key, RECENT};
use crate::dependencies::Dependencies;
use crate::helper::Helper;
use crate::igc::InProcess;
use crate::job::{Header, Job, Output, Source, Step, Worker};
use crate::options::{Call, Options};
use crate::{
    Binary, BinaryKind, BufferAccess, BuildError, BuildErrorKind, Family, Installation, Language, Spirv, Target,
};

/// What a program was created from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// OpenCL C.
    Source(&'a Bytes),
    /// SPIR-V.
    Spirv(&'a Spirv),
}

/// The result of a successful build.
#[derive(Clone, Debug)]
pub struct Built {
    /// The binary.
    pub binary: Binary,
    /// The compiler's warnings.
    pub log: String,
}

/// Compiles for one GPU. Each build has a helper to itself, so any number can run at once.
#[derive(Clone, Copy, Debug)]
pub struct Compiler {
    target: Target,
}

impl Compiler {
    /// A compiler for `target`. Nothing is looked for or loaded before a build needs it.
    pub fn new(target: Target) -> Self {
        Self { target }
    }

    /// Compiles and links `input` into an executable.
    pub fn build(&self, input: Input<'_>, options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::BuildOrCompile, input.source(), options, |build| match input {
            Input::Spirv(spirv) => build.cached_executable(std::slice::from_ref(spirv)),
            Input::Source(source) => build.cached_source(BinaryKind::Executable, source, &[], Build::cached_executable),
        })
    }

    /// Compiles `input` into an object.
    pub fn compile(&self, input: Input<'_>, headers: &[Header], options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::BuildOrCompile, input.source(), options, |build| match input {
            Input::Spirv(spirv) => build.object(std::slice::from_ref(spirv)),
            Input::Source(source) => build.cached_source(BinaryKind::Object, source, headers, Build::object),
        })
    }

    /// Links objects and libraries into an executable or, with `-create-library`, a library.
    pub fn link(&self, inputs: &[Binary], options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::Link, None, options, |build| {
            for input in inputs {
                build
                    .options
                    .inherit(&Options::parse(&input.options, Call::BuildOrCompile)?);
            }
            let units: Vec<_> = inputs.iter().flat_map(|input| input.units.iter().cloned()).collect();
            if build.options.create_library {
                build.library(&units)
            } else {
                build.cached_executable(&units)
            }
        })
    }

    /// Makes a loaded binary ready to run. One that has its machine code needs no compiler, and uses one only to
    /// apply the repairs that were added after it was stored.
    pub fn build_binary(&self, binary: &Binary, options: &[u8]) -> Result<Built, BuildError> {
        let generate = |options: &[u8]| {
            self.call(Call::BuildOrCompile, None, options, |build| {
                build.cached_executable(&binary.units)
            })
        };
        if binary.module().is_none() {
            return generate(&[binary.options.as_bytes(), b" ", options].concat());
        }
        Options::parse(options, Call::BuildOrCompile)?;
        let log = match binary.lacks_repairs().then(|| generate(binary.options.as_bytes())) {
            None => String::new(),
            Some(Err(error)) if error.kind == BuildErrorKind::Unavailable => {
                format!("warning: the binary's code is used as it is, without this driver's repairs\n{error}\n")
            }
            Some(outcome) => return outcome,
        };
        Ok(Built {
            binary: binary.clone(),
            log,
        })
    }

    /// Builds an executable again, so that its kernels reach beyond 4 GiB of a buffer.
    pub fn rebuild_stateless(&self, binary: &Binary) -> Result<Built, BuildError> {
        if Options::parse(&binary.options, Call::BuildOrCompile)?.is_stateless() {
            return Ok(Built {
                binary: binary.clone(),
                log: String::new(),
            });
        }
        if binary.units.is_empty() {
            return Err(BuildError::failed(
                "the binary has no SPIR-V from which to rebuild it for large buffers",
            ));
        }
        self.call(Call::BuildOrCompile, None, binary.options.as_bytes(), |build| {
            build.options.make_stateless();
            build.cached_executable(&binary.units)
        })
    }

    /// What every call does around its `steps`.
    fn call(
        &self,
        call: Call,
        source: Option<&[u8]>,
        options: &[u8],
        steps: impl FnOnce(&mut Build<Helper>) -> Result<Built, BuildError>,
    ) -> Result<Built, BuildError> {
        // A link takes fewer options than a compilation, and inherits what it needs from its objects.
        let injected = flags::InjectApiBuildOptions
            .get()
            .filter(|_| call == Call::BuildOrCompile);
        let options = injected.map_or_else(
            || options.into(),
            |more| [options, b" ", more.as_path().as_os_str().as_encoded_bytes()].concat(),
        );
        let language = Language::new(self.target);
        let mut outcome = Options::parse(&options, call).and_then(|mut options| {
            options.fit(self.target.product.family());
            let installation = Installation::find(self.target.product.family())?;
            let worker = Helper::new(installation, language.emulates_doubles(), options.back_end());
            steps(&mut Build {
                target: self.target,
                language,
                options,
                installation,
                worker,
            })
        });
        if let Err(BuildError {
            kind: BuildErrorKind::Failed,
            log,
        }) = &mut outcome
            && !language.has_doubles()
            && ["fp64", "FP64", "Double type", "double type"]
                .iter()
                .any(|sign| log.contains(sign))
        {
            *log += "note: this GPU has no double precision; NIOBE_EnableFP64Emulation=1 emulates it, slowly\n";
        }
        if flags::DumpKernels.get() {
            crate::dump::dump(source, &options, &outcome);
        }
        outcome
    }
}

impl<'a> Input<'a> {
    fn source(self) -> Option<&'a [u8]> {
        match self {
            Self::Source(source) => Some(source),
            Self::Spirv(_) => None,
        }
    }
}

/// Compiles kernels that are to be embedded in the driver, for every GPU of `family`, giving what
/// [`Module::load`](crate::Module::load) takes. IGC runs in the calling process, and nothing is cached.
pub fn build_embedded(
    family: Family,
    source: &str,
    options: &str,
    access: BufferAccess,
) -> Result<Vec<u8>, BuildError> {
    let target = Target::least_of(family);
    let mut options = Options::parse(options, Call::BuildOrCompile)?;
    if access == BufferAccess::Stateless {
        options.make_stateless();
    }
    let installation = Installation::find(family)?;
    let worker = InProcess(installation.clone());
    let mut build = Build {
        target,
        language: Language::new(target),
        options,
        installation,
        worker,
    };
    let spirv = build.front_end(&Bytes::copy_from_slice(source.as_bytes()), &[])?;
    Ok(build.back_end(&[Spirv::trusted(spirv.bytes)])?.bytes.into())
}

/// One call in progress.
struct Build<W> {
    target: Target,
    language: Language,
    options: Options,
    installation: &'static Installation,
    worker: W,
}

impl<W: Worker> Build<W> {
    /// Takes the result for `inputs` from the cache, or else from `make`. That also gives the files on which the
    /// result depends, if it may be cached.
    fn cached(
        &mut self,
        inputs: impl Hash,
        make: impl FnOnce(&mut Self) -> Result<(Built, Option<Dependencies>), BuildError>,
    ) -> Result<Built, BuildError> {
        let key = Key::new(
            self.installation,
            (self.target, self.language.has_doubles(), &self.options, inputs),
        );
        let is_current = |entry: &Entry| entry.dependencies.are_unchanged();
        if let Some(entry) = RECENT.load(key).filter(is_current) {
            return Ok(entry.built);
        }
        let cache = Cache::open();
        if let Some(entry) = cache.as_ref().and_then(|cache| cache.load(key)).filter(is_current) {
            RECENT.store(key, &entry);
            debug("the program is in the cache");
            return Ok(entry.built);
        }
        let (built, dependencies) = make(self)?;
        if let (Some(cache), Some(dependencies)) = (cache, dependencies)
            && self.installation.is_unchanged()
            && let Err(error) = cache.store(
                key,
                &Entry {
                    built: built.clone(),
                    dependencies,
                },
            )
        {
            debug(format_args!("the program cannot be cached: {error}"));
        }
        Ok(built)
    }

    /// Compiles `source` and hands the SPIR-V to `next`, unless the cache has the result.
    fn cached_source(
        &mut self,
        kind: BinaryKind,
        source: &Bytes,
        headers: &[Header],
        next: fn(&mut Self, &[Spirv]) -> Result<Built, BuildError>,
    ) -> Result<Built, BuildError> {
        self.cached((kind, source, headers), |build| {
            let Output {
                bytes,
                log,
                dependencies,
                ..
            } = build.front_end(source, headers)?;
            let built = next(build, &[Spirv::trusted(bytes)]).map_err(|error| error.after(&log))?;
            Ok((
                Built {
                    log: log + &built.log,
                    ..built
                },
                dependencies,
            ))
        })
    }

    fn object(&mut self, units: &[Spirv]) -> Result<Built, BuildError> {
        self.package(BinaryKind::Object, units, None, String::new())
    }

    /// A library keeps its objects as SPIR-V, which outlives any one version of IGC, unlike its linker's output.
    fn library(&mut self, units: &[Spirv]) -> Result<Built, BuildError> {
        let output = self.run(Step::CheckLibrary { units: units.to_vec() })?;
        self.package(BinaryKind::Library, units, None, output.log)
    }

    fn executable(&mut self, units: &[Spirv]) -> Result<Built, BuildError> {
        let output = self.back_end(units)?;
        let origin = || self.package(BinaryKind::Executable, units, None, String::new());
        let zebin = match &output.zebin {
            Some(zebin) => Some(trailer::append(zebin, &origin()?.binary)),
            None => None,
        };
        let code = Code {
            module: &output.bytes,
            zebin: zebin.as_deref(),
        };
        self.package(BinaryKind::Executable, units, Some(code), output.log)
    }

    fn cached_executable(&mut self, units: &[Spirv]) -> Result<Built, BuildError> {
        self.cached(("linked", units), |build| {
            Ok((build.executable(units)?, Some(Dependencies::default())))
        })
    }

    fn package(
        &self,
        kind: BinaryKind,
        units: &[Spirv],
        code: Option<Code<'_>>,
        log: String,
    ) -> Result<Built, BuildError> {
        Ok(Built {
            binary: Binary::new(kind, self.target, &self.options.back_end(), units, code)?,
            log,
        })
    }

    fn front_end(&mut self, source: &Bytes, headers: &[Header]) -> Result<Output, BuildError> {
        debug("compiling OpenCL C");
        self.run(Step::FrontEnd(Source::new(source, headers, &self.options)))
    }

    fn back_end(&mut self, units: &[Spirv]) -> Result<Output, BuildError> {
        debug(format_args!(
            "generating code with {}",
            self.installation.back_end().display()
        ));
        let uniform_work_groups = self.options.uniform_work_groups(units);
        self.run(Step::BackEnd {
            units: units.to_vec(),
            uniform_work_groups,
        })
    }

    fn run(&mut self, step: Step) -> Result<Output, BuildError> {
        let internal_options = self.options.internal(&self.target, self.language);
        self.worker.run(Job {
            target: self.target,
            options: self.options.back_end(),
            internal_options,
            step,
        })
    }
}

fn debug(message: impl std::fmt::Display) {
    if flags::PrintDebugMessages.get() {
        report!("{message}");
    }
}
