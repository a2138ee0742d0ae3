//! Programs: what one was made from, and how far it has been built for each device.
//!
//! A build runs in the calling thread or, if it has a callback, in one of its own. It holds no lock meanwhile: it marks
//! its devices as in progress, which keeps other builds and new kernels away. A kernel's code may be generated later
//! still, and goes to the GPU when the kernel is first made.

mod argument_block;
mod attachment;
mod build;
mod entry;
mod executable;
mod grid;
mod loaded;
pub mod printf;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

pub use attachment::{Attachment, Entries};
pub use build::{Attempt, Notify};
use bytes::Bytes;
pub use entry::Entry;
pub use executable::{Executable, Segments};
pub use grid::{Grid, NdRange};
use niobe_compiler::{Binary, BinaryKind, BuildError, Built, KernelNames, SpecializationError, Spirv};
use niobe_handles::object;
use niobe_host::{Mutex, MutexGuard, rank};
use opencl_sys::*;
use smallvec::SmallVec;

use self::loaded::Loaded;
use crate::context::Devices;
use crate::{Context, Device, Ref, Result};

/// A program.
pub struct Program {
    origin: Origin,
    /// By the device's place in the context; nothing for a device that the program is not for.
    builds: Mutex<Builds, rank::Program>,
    /// How many kernels it has. This leaves 0 only under the lock of `builds`.
    kernels: AtomicUsize,
    context: Ref<Context>,
}

object!(Program, b"PROG");

type Builds = SmallVec<[Option<Box<Build>>; 1]>;

enum Origin {
    Source(Bytes),
    /// The specialization constants change between builds.
    Spirv(Mutex<Spirv>),
    Binaries,
    Link,
}

/// How the last build, compilation or link for a device went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(i32)]
pub enum BuildStatus {
    /// There has been none.
    #[default]
    None = CL_BUILD_NONE,
    /// It is running.
    InProgress = CL_BUILD_IN_PROGRESS,
    /// It failed.
    Error = CL_BUILD_ERROR,
    /// It succeeded.
    Success = CL_BUILD_SUCCESS,
}

/// A program's state for one device.
#[derive(Default)]
pub struct Build {
    /// How the last build went.
    pub status: BuildStatus,
    /// The options that it was given.
    pub options: Vec<u8>,
    /// What the compiler said, if it failed.
    error_log: String,
    /// What it gave, or what the program was created with.
    loaded: Option<Loaded>,
    /// The same program, for buffers of 4 GiB and more.
    stateless: Option<Loaded>,
    /// Is set when the build ends, if that runs in a thread of its own.
    running: Option<Arc<OnceLock<()>>>,
}

impl Build {
    fn built(&self) -> Option<&Built> {
        Some(&self.loaded.as_ref()?.built)
    }

    /// What it gave, if kernels can be made from that.
    #[inline]
    fn executable(&self) -> Option<&Loaded> {
        let loaded = self.loaded.as_ref().filter(|_| self.status == BuildStatus::Success);
        loaded.filter(|loaded| loaded.built.kernel_names().is_some())
    }

    /// What the compiler has said so far.
    pub fn log(&self) -> String {
        let built = self.built().filter(|_| self.status == BuildStatus::Success);
        built.map_or_else(|| self.error_log.clone(), Built::log)
    }

    /// How far the binary has been built, as CL_PROGRAM_BINARY_TYPE.
    pub fn binary_type(&self) -> cl_program_binary_type {
        match self.built().map(Built::kind) {
            None => CL_PROGRAM_BINARY_TYPE_NONE,
            Some(BinaryKind::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(BinaryKind::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(BinaryKind::Executable) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }
    }

    /// The bytes of its variables in the global address space.
    pub fn globals_size(&self) -> usize {
        self.executable().map_or(0, |loaded| loaded.built.globals_size())
    }
}

impl Program {
    /// A program from OpenCL C.
    pub fn from_source(context: Ref<Context>, source: Vec<u8>) -> Ref<Self> {
        Self::new(context, Origin::Source(source.into()), |_| Some(Build::default()))
    }

    /// A program from SPIR-V.
    pub fn from_spirv(context: Ref<Context>, code: Vec<u8>) -> Result<Ref<Self>> {
        let spirv = Spirv::new(code).map_err(|cause| error!(CL_INVALID_VALUE, "{cause}"))?;
        Ok(Self::new(context, Origin::Spirv(Mutex::new(spirv)), |_| {
            Some(Build::default())
        }))
    }

    /// Reads a binary for [`Program::from_binaries`].
    pub fn load_binary(device: &Device, bytes: &[u8]) -> Result<Binary> {
        Binary::load(bytes.to_vec(), &device.target()).map_err(|cause| error!(CL_INVALID_BINARY, "{cause}"))
    }

    /// A program for those of the context's devices whose places come with a binary.
    pub fn from_binaries(context: Ref<Context>, binaries: &[(usize, Binary)]) -> Ref<Self> {
        Self::new(context, Origin::Binaries, |gpu| {
            let (_, binary) = binaries.iter().find(|(place, _)| *place == gpu)?;
            Some(Build {
                loaded: Some(Loaded::new(binary.clone().into())),
                ..Build::default()
            })
        })
    }

    fn new(context: Ref<Context>, origin: Origin, build_for: impl Fn(usize) -> Option<Build>) -> Ref<Self> {
        let builds = (0..context.devices().len())
            .map(|gpu| build_for(gpu).map(Box::new))
            .collect();
        Ref::new(Self {
            origin,
            builds: Mutex::new(builds),
            kernels: AtomicUsize::new(0),
            context,
        })
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// The devices that it is for.
    pub fn devices(&self) -> Devices {
        let builds = self.builds.lock();
        builds
            .iter()
            .zip(self.context.devices())
            .filter(|(build, _)| build.is_some())
            .map(|(_, device)| device.clone())
            .collect()
    }

    /// Its source, if it was made from one.
    pub fn source(&self) -> Option<&Bytes> {
        match &self.origin {
            Origin::Source(source) => Some(source),
            _ => None,
        }
    }

    /// Its SPIR-V with the present constants, if it was made from that.
    pub fn spirv(&self) -> Option<Spirv> {
        match &self.origin {
            Origin::Spirv(spirv) => Some(spirv.lock().clone()),
            _ => None,
        }
    }

    /// Gives a specialization constant its value for later builds.
    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Spirv(spirv) = &self.origin else {
            fail!(CL_INVALID_PROGRAM, "the program was not made from SPIR-V")
        };
        spirv.lock().specialize(id, value).map_err(|cause| match cause {
            SpecializationError::UnknownId(_) => error!(CL_INVALID_SPEC_ID, "{cause}"),
            SpecializationError::WrongSize(_) => error!(CL_INVALID_VALUE, "{cause}"),
        })
    }

    /// How the last build for `device` went, or that it is still running.
    pub fn status(&self, device: &Ref<Device>) -> Result<BuildStatus> {
        Ok(of_device(&mut self.builds.lock(), self.context.index_of(device)?)?.status)
    }

    /// Reads its state for `device`, under its lock.
    pub fn inspect<T>(&self, device: &Ref<Device>, read: impl FnOnce(&Build) -> T) -> Result<T> {
        Ok(read(of_device(
            &mut self.settled_builds(),
            self.context.index_of(device)?,
        )?))
    }

    /// The binary for each of [`Program::devices`], once all its kernels are generated.
    pub fn binaries(&self) -> Result<SmallVec<[Option<Binary>; 1]>> {
        let all: SmallVec<[_; 1]> = self
            .settled_builds()
            .iter()
            .flatten()
            .map(|build| build.built().cloned())
            .collect();
        let binaries = all.iter().map(|built| built.as_ref().map(Built::binary).transpose());
        binaries
            .map(|binary| binary.map_err(|cause| not_generated(&cause)))
            .collect()
    }

    /// Reads the kernels' names, as the first device that has an executable has them.
    pub fn with_kernel_names<T>(&self, read: impl FnOnce(&KernelNames) -> T) -> Result<T> {
        let builds = self.settled_builds();
        let names = builds
            .iter()
            .flatten()
            .find_map(|build| build.executable()?.built.kernel_names());
        names.map(read).ok_or_else(not_built)
    }

    /// Locks the builds once none runs in a thread of its own. Applications that give a callback and do not wait for it
    /// work with drivers that build in the call, so every call but the query of the status waits for them.
    #[inline]
    fn settled_builds(&self) -> MutexGuard<'_, Builds> {
        loop {
            let builds = self.builds.lock();
            let mut running = builds.iter().flatten().filter_map(|build| build.running.as_ref());
            let Some(end) = running.find(|end| end.get().is_none()).cloned() else {
                return builds;
            };
            drop(builds);
            end.wait();
        }
    }
}

fn of_device(builds: &mut Builds, gpu: usize) -> Result<&mut Build> {
    builds[gpu]
        .as_deref_mut()
        .ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
}

fn not_built() -> crate::Error {
    error!(
        CL_INVALID_PROGRAM_EXECUTABLE,
        "the program has not been built into an executable"
    )
}

fn not_generated(cause: &BuildError) -> crate::Error {
    error!(
        CL_INVALID_PROGRAM_EXECUTABLE,
        "a kernel's code cannot be generated: {cause}"
    )
}
