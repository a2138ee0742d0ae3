//! Builds, from the application's point of view.

use bytes::Bytes;
use niobe_debug_flags as flags;

use crate::generation::Timing;
use crate::igc::InProcess;
use crate::job::{Header, Source, Step};
use crate::options::{Call, Options};
use crate::settings::Settings;
use crate::steps::Steps;
use crate::{Binary, BinaryKind, BufferAccess, BuildError, BuildErrorKind, Built, Family, Spirv, Target};

/// What a program was created from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// OpenCL C.
    Source(&'a Bytes),
    /// SPIR-V.
    Spirv(&'a Spirv),
}

/// Compiles for one GPU. Any number of threads may build at once, and share the helpers.
#[derive(Clone, Copy, Debug)]
pub struct Compiler {
    target: Target,
}

impl Compiler {
    /// A compiler for `target`. Nothing is looked for or loaded before a build needs it.
    pub fn new(target: Target) -> Self {
        Self { target }
    }

    /// Whether a build or a compilation with `options` gets as far as the compiler.
    pub fn accepts(&self, options: &[u8]) -> bool {
        Options::parse(options, Call::BuildOrCompile).is_ok_and(|options| Settings::new(self.target, options).is_ok())
    }

    /// Compiles and links `input` into an executable. Only the front end's own SPIR-V is trusted so far that its
    /// kernels may be generated later.
    pub fn build(&self, input: Input<'_>, options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::BuildOrCompile, input.source(), options, |steps| match input {
            Input::Spirv(spirv) => steps.executable(std::slice::from_ref(spirv), Timing::InBuild),
            Input::Source(source) => steps.executable_from_source(source),
        })
    }

    /// Compiles `input` into an object.
    pub fn compile(&self, input: Input<'_>, headers: &[Header], options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::BuildOrCompile, input.source(), options, |steps| match input {
            Input::Spirv(spirv) => Ok(steps
                .settings
                .binary(BinaryKind::Object, std::slice::from_ref(spirv), None)?
                .into()),
            Input::Source(source) => steps.object_from_source(source, headers),
        })
    }

    /// Links objects and libraries into an executable or, with `-create-library`, a library.
    pub fn link(&self, inputs: &[Built], options: &[u8]) -> Result<Built, BuildError> {
        self.call(Call::Link, None, options, |steps| {
            for input in inputs {
                let compiled_with = Options::parse(&input.binary.options, Call::BuildOrCompile)?;
                steps.settings.options.inherit(&compiled_with);
            }
            let units = Vec::from_iter(inputs.iter().flat_map(|input| input.binary.units.iter().cloned()));
            if steps.settings.options.create_library {
                steps.library(&units)
            } else {
                steps.executable(&units, Timing::InBuild)
            }
        })
    }

    /// Makes a loaded binary ready to run. One that has its machine code needs no compiler, and uses one only to
    /// apply the repairs that were added after it was stored.
    pub fn build_binary(&self, Built { binary, .. }: &Built, options: &[u8]) -> Result<Built, BuildError> {
        let generate = |options: &[u8]| {
            self.call(Call::BuildOrCompile, None, options, |steps| {
                steps.executable(&binary.units, Timing::InBuild)
            })
        };
        if binary.code.is_none() {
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
        Ok(Built::new(binary.clone(), log))
    }

    /// Builds an executable again, so that its kernels reach beyond 4 GiB of a buffer. As far as it can be split, a
    /// kernel is generated only when it is asked for.
    pub fn rebuild_stateless(&self, built: &Built) -> Result<Built, BuildError> {
        let Binary { options, units, .. } = &built.binary;
        if Options::parse(options, Call::BuildOrCompile)?.is_stateless() {
            return Ok(built.clone());
        }
        if units.is_empty() {
            return Err(BuildError::failed(
                "the binary has no SPIR-V from which to rebuild it for large buffers",
            ));
        }
        self.call(Call::BuildOrCompile, None, options.as_bytes(), |steps| {
            steps.settings.options.make_stateless();
            steps.executable(units, Timing::OnDemand)
        })
    }

    /// What every call does around its `work`.
    fn call(
        &self,
        call: Call,
        source: Option<&[u8]>,
        options: &[u8],
        work: impl FnOnce(&mut Steps) -> Result<Built, BuildError>,
    ) -> Result<Built, BuildError> {
        // A link takes fewer options than a compilation, and inherits what it needs from its objects.
        let injected = flags::InjectApiBuildOptions
            .get()
            .filter(|_| call == Call::BuildOrCompile);
        let options = injected.map_or_else(
            || options.into(),
            |more| [options, b" ", more.as_path().as_os_str().as_encoded_bytes()].concat(),
        );
        let outcome = Options::parse(&options, call)
            .and_then(|options| Settings::new(self.target, options))
            .and_then(|settings| work(&mut Steps::new(settings)));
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
    let mut options = Options::parse(options, Call::BuildOrCompile)?;
    if access == BufferAccess::Stateless {
        options.make_stateless();
    }
    let settings = Settings::new(Target::least_of(family), options)?;
    let igc = InProcess(settings.installation.clone());
    let source = Source::new(&Bytes::copy_from_slice(source.as_bytes()), &[], &settings.options);
    let spirv = igc.run(settings.job(Step::FrontEnd(source)))?.bytes;
    Ok(igc.run(settings.back_end_job(&[Spirv::trusted(spirv)]))?.bytes.into())
}
