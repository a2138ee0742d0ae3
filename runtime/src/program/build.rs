//! Building, compiling and linking.

use std::sync::atomic::Ordering;

use niobe_compiler::{Binary, BinaryKind, BuildError, BuildErrorKind, Built, Compiler, Header, Input};
use opencl_sys::*;
use smallvec::SmallVec;

use super::{Build, BuildStatus, Origin, Program, of_device};
use crate::{Context, Device, Error, Ref, Result};

/// The codes with which one of the three calls fails.
struct Codes {
    unavailable: cl_int,
    options: cl_int,
    failed: cl_int,
}

const BUILD: Codes = Codes {
    unavailable: CL_COMPILER_NOT_AVAILABLE,
    options: CL_INVALID_BUILD_OPTIONS,
    failed: CL_BUILD_PROGRAM_FAILURE,
};
const COMPILE: Codes = Codes {
    options: CL_INVALID_COMPILER_OPTIONS,
    failed: CL_COMPILE_PROGRAM_FAILURE,
    ..BUILD
};
const LINK: Codes = Codes {
    unavailable: CL_LINKER_NOT_AVAILABLE,
    options: CL_INVALID_LINKER_OPTIONS,
    failed: CL_LINK_PROGRAM_FAILURE,
};

impl Codes {
    fn error(&self, error: &BuildError) -> Error {
        let code = match error.kind {
            BuildErrorKind::Unavailable => self.unavailable,
            BuildErrorKind::InvalidOptions => self.options,
            BuildErrorKind::Failed => self.failed,
        };
        error!(code, "{error}")
    }
}

/// The outer error says why the work did not start. Otherwise it ran, the program's logs tell of it, and the
/// application's callback is due.
pub type Attempt<T = ()> = Result<(T, Result<()>)>;

type Outcome = std::result::Result<Built, BuildError>;
/// Places of devices in the context.
type Gpus = SmallVec<[usize; 1]>;

impl Program {
    /// Makes an executable for `devices`, or for all its devices if there are none.
    pub fn build(&self, devices: &[Ref<Device>], options: &[u8]) -> Attempt {
        ensure!(
            !matches!(self.origin, Origin::Link),
            CL_INVALID_OPERATION,
            "a linked program cannot be built"
        );
        let spirv = self.spirv();
        let input = self.source().map(Input::Source).or(spirv.as_ref().map(Input::Spirv));
        let gpus = self.begin(devices, options)?;
        let outcome = self.run(&gpus, &BUILD, |gpu, compiler| match input {
            Some(input) => compiler.build(input, options),
            None => compiler.build_binary(&self.binary(gpu).expect("a program from binaries keeps them"), options),
        });
        Ok(((), outcome))
    }

    /// Makes an object for `devices`, or for all its devices if there are none.
    pub fn compile(&self, devices: &[Ref<Device>], options: &[u8], headers: &[Header]) -> Attempt {
        let spirv = self.spirv();
        let Some(input) = self.source().map(Input::Source).or(spirv.as_ref().map(Input::Spirv)) else {
            fail!(CL_INVALID_OPERATION, "the program has no source or SPIR-V to compile");
        };
        let gpus = self.begin(devices, options)?;
        Ok((
            (),
            self.run(&gpus, &COMPILE, |_, compiler| compiler.compile(input, headers, options)),
        ))
    }

    /// Links `inputs` into a new program for `devices`, or for all of the context's if there are none.
    pub fn link(
        context: &Ref<Context>,
        devices: &[Ref<Device>],
        options: &[u8],
        inputs: &[Ref<Self>],
    ) -> Attempt<Ref<Self>> {
        let wanted = places(context, if devices.is_empty() { context.devices() } else { devices })?;
        let mut objects = vec![Vec::new(); context.devices().len()];
        for &gpu in &wanted {
            objects[gpu] = linkable(context, inputs, gpu)?;
        }
        let gpus: Gpus = wanted.iter().copied().filter(|&gpu| !objects[gpu].is_empty()).collect();
        ensure!(
            !gpus.is_empty(),
            CL_INVALID_OPERATION,
            "the programs are not compiled objects or libraries"
        );

        let program = Self::new(context.clone(), Origin::Link, |gpu| {
            wanted.contains(&gpu).then(|| Build {
                options: options.into(),
                ..Build::default()
            })
        });
        match program.run(&gpus, &LINK, |gpu, compiler| compiler.link(&objects[gpu], options)) {
            Err(error) if error.code() != LINK.failed => Err(error),
            outcome => Ok((program, outcome)),
        }
    }

    fn binary(&self, gpu: usize) -> Option<Binary> {
        self.builds.lock()[gpu].as_ref()?.binary.clone()
    }

    /// Marks `devices` as in progress, if all of them can be.
    fn begin(&self, devices: &[Ref<Device>], options: &[u8]) -> Result<Gpus> {
        let mut gpus = places(&self.context, devices)?;
        let mut builds = self.builds.lock();
        if devices.is_empty() {
            gpus.extend((0..builds.len()).filter(|&gpu| builds[gpu].is_some()));
        }
        for &gpu in &gpus {
            let status = of_device(&mut builds, gpu)?.status;
            ensure!(
                status != BuildStatus::InProgress,
                CL_INVALID_OPERATION,
                "the program is being built already"
            );
        }
        ensure!(
            self.kernels.load(Ordering::Acquire) == 0,
            CL_INVALID_OPERATION,
            "the program still has kernels"
        );
        for &gpu in &gpus {
            let build = of_device(&mut builds, gpu)?;
            let binary = build.binary.take().filter(|_| matches!(self.origin, Origin::Binaries));
            *build = Build {
                status: BuildStatus::InProgress,
                options: options.into(),
                binary,
                ..Build::default()
            };
        }
        Ok(gpus)
    }

    /// Does `work` for each of `gpus` and records what came of it. The error is that of the first to fail.
    fn run(&self, gpus: &[usize], codes: &Codes, work: impl Fn(usize, Compiler) -> Outcome) -> Result<()> {
        let mut first_error = None;
        for &gpu in gpus {
            let outcome = work(gpu, Compiler::new(self.context.devices()[gpu].target()));
            let mut builds = self.builds.lock();
            let build = of_device(&mut builds, gpu)?;
            match outcome {
                Ok(Built { binary, log }) => {
                    (build.status, build.log, build.binary) = (BuildStatus::Success, log, Some(binary))
                }
                Err(error) => {
                    first_error.get_or_insert_with(|| codes.error(&error));
                    (build.status, build.log) = (BuildStatus::Error, error.log);
                }
            }
        }
        first_error.map_or(Ok(()), Err)
    }
}

/// The places of `devices` in `context`, each once.
fn places(context: &Context, devices: &[Ref<Device>]) -> Result<Gpus> {
    let mut gpus = devices
        .iter()
        .map(|device| context.index_of(device))
        .collect::<Result<Gpus>>()?;
    gpus.sort_unstable();
    gpus.dedup();
    Ok(gpus)
}

/// The objects and libraries of `inputs` for one device. Either all have one or none has.
fn linkable(context: &Context, inputs: &[Ref<Program>], gpu: usize) -> Result<Vec<Binary>> {
    let mut binaries = Vec::new();
    for input in inputs {
        context
            .owns(input.context(), "a program to link")
            .map_err(|error| error.with_code(CL_INVALID_PROGRAM))?;
        binaries.extend(
            input
                .binary(gpu)
                .filter(|binary| binary.kind() != BinaryKind::Executable),
        );
    }
    ensure!(
        binaries.is_empty() || binaries.len() == inputs.len(),
        CL_INVALID_OPERATION,
        "only some of the programs are compiled objects or libraries"
    );
    Ok(binaries)
}
