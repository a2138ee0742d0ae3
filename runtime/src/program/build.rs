//! Building, compiling and linking.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use niobe_compiler::{BinaryKind, BuildError, BuildErrorKind, Built, Compiler, Header, Input, Spirv};
use niobe_host::Mutex;
use opencl_sys::*;
use smallvec::SmallVec;

use super::{Build, BuildStatus, Loaded, Origin, Program, of_device};
use crate::scheduling::callbacks::{self, Task};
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
pub type Attempt<T> = Result<(T, Result<()>)>;

/// The application's callback for the end of a build that started, whatever came of it.
pub type Notify = Box<dyn Fn(&Ref<Program>) + Send>;

/// Wakes the threads that wait for a build when it is dropped, so also after a panic.
struct EndOfBuild(Option<Arc<OnceLock<()>>>);

impl Drop for EndOfBuild {
    fn drop(&mut self) {
        if let Some(end) = &self.0 {
            end.get_or_init(|| ());
        }
    }
}

type Outcome = std::result::Result<Built, BuildError>;
/// Places of devices in the context.
type Gpus = SmallVec<[usize; 1]>;

impl Program {
    /// Makes an executable for `devices`, or for all its devices if there are none.
    pub fn build(program: &Ref<Self>, devices: &[Ref<Device>], options: &[u8], notify: Option<Notify>) -> Result<()> {
        ensure!(
            !matches!(program.origin, Origin::Link),
            CL_INVALID_OPERATION,
            "a linked program cannot be built"
        );
        let spirv = program.spirv();
        Self::start(
            program,
            devices,
            options,
            &BUILD,
            notify,
            move |program, gpu, compiler, options| match program.input(&spirv) {
                Some(input) => compiler.build(input, options),
                None => compiler.build_binary(
                    &program.built(gpu).expect("a program from binaries keeps them"),
                    options,
                ),
            },
        )
    }

    /// Makes an object for `devices`, or for all its devices if there are none.
    pub fn compile(
        program: &Ref<Self>,
        devices: &[Ref<Device>],
        options: &[u8],
        headers: Vec<Header>,
        notify: Option<Notify>,
    ) -> Result<()> {
        let spirv = program.spirv();
        ensure!(
            program.input(&spirv).is_some(),
            CL_INVALID_OPERATION,
            "the program has no source or SPIR-V to compile"
        );
        Self::start(
            program,
            devices,
            options,
            &COMPILE,
            notify,
            move |program, _, compiler, options| {
                compiler.compile(program.input(&spirv).expect("it was checked above"), &headers, options)
            },
        )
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

    /// Its source, or else `spirv`, which is its own with the constants that it had when the build was asked for.
    fn input<'a>(&'a self, spirv: &'a Option<Spirv>) -> Option<Input<'a>> {
        self.source().map(Input::Source).or(spirv.as_ref().map(Input::Spirv))
    }

    fn built(&self, gpu: usize) -> Option<Built> {
        self.builds.lock()[gpu].as_ref()?.built().cloned()
    }

    /// Does `work` for each of `devices`, and then calls `notify`. If there is one, both happen in a new thread, unless
    /// the work is to load a binary, or is refused at once.
    fn start(
        program: &Ref<Self>,
        devices: &[Ref<Device>],
        options: &[u8],
        codes: &'static Codes,
        notify: Option<Notify>,
        work: impl Fn(&Self, usize, Compiler, &[u8]) -> Outcome + Send + 'static,
    ) -> Result<()> {
        let accepts = |device: &Ref<Device>| Compiler::new(device.target()).accepts(options);
        let is_async = notify.is_some()
            && !matches!(program.origin, Origin::Binaries)
            && program.context.devices().iter().all(accepts);
        let end = is_async.then(Arc::default);
        let gpus = program.begin(devices, options, &end)?;
        let (program, options, end) = (program.clone(), options.to_vec(), EndOfBuild(end));
        let task = move || {
            let outcome = program.run(&gpus, codes, |gpu, compiler| work(&program, gpu, compiler, &options));
            drop(end);
            if let Some(notify) = notify {
                callbacks::run(Task::other(move || notify(&program)));
            }
            outcome
        };
        if !is_async {
            return task();
        }
        // The task is left for this thread if no other can be started.
        let task = Arc::new(Mutex::<_>::new(Some(task)));
        let run = move || {
            let task = task.lock().take();
            task.map_or(Ok(()), |task| task())
        };
        let in_thread = run.clone();
        niobe_host::spawn("niobe-build", move || drop(in_thread())).or_else(|_| run())
    }

    /// Marks `devices` as in progress, if all of them can be.
    fn begin(&self, devices: &[Ref<Device>], options: &[u8], end: &Option<Arc<OnceLock<()>>>) -> Result<Gpus> {
        let mut gpus = places(&self.context, devices)?;
        let mut builds = self.settled_builds();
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
            let given = build.loaded.take().filter(|_| matches!(self.origin, Origin::Binaries));
            *build = Build {
                status: BuildStatus::InProgress,
                options: options.into(),
                loaded: given.map(|given| Loaded::new(given.built)),
                running: end.clone(),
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
                Ok(built) => (build.status, build.loaded) = (BuildStatus::Success, Some(Loaded::new(built))),
                Err(error) => {
                    first_error.get_or_insert_with(|| codes.error(&error));
                    (build.status, build.error_log) = (BuildStatus::Error, error.log);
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
fn linkable(context: &Context, inputs: &[Ref<Program>], gpu: usize) -> Result<Vec<Built>> {
    let mut binaries = Vec::new();
    for input in inputs {
        context
            .owns(input.context(), "a program to link")
            .map_err(|error| error.with_code(CL_INVALID_PROGRAM))?;
        let builds = input.settled_builds();
        let built = builds[gpu].as_ref().and_then(|build| build.built());
        binaries.extend(built.filter(|built| built.kind() != BinaryKind::Executable).cloned());
    }
    ensure!(
        binaries.is_empty() || binaries.len() == inputs.len(),
        CL_INVALID_OPERATION,
        "only some of the programs are compiled objects or libraries"
    );
    Ok(binaries)
}
