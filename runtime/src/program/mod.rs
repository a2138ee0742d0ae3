//! Programs.

mod executable;

use std::sync::{Arc, OnceLock};

pub use executable::{Executable, Segments};
use niobe_compiler::{Compiler, Input};
use niobe_handles::object;
use opencl_sys::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME, CL_INVALID_PROGRAM_EXECUTABLE};

use crate::kernel::{Entries, Entry};
use crate::{Context, Ref, Result};

/// A program.
pub struct Program {
    source: Vec<u8>,
    executables: OnceLock<Vec<Executable>>,
    context: Ref<Context>,
}

object!(Program, b"PROG");

/// Keeps a program from being rebuilt while a kernel of it exists.
#[derive(Clone)]
pub struct Attachment(Ref<Program>);

impl Attachment {
    /// The program.
    #[inline]
    pub fn program(&self) -> &Ref<Program> {
        &self.0
    }

    /// The kernel `name` for the context's device number `gpu`, built to reach buffers of 4 GiB and more.
    pub fn stateless_entry(&self, _gpu: usize, name: &str) -> Result<Arc<Entry>> {
        fail!(opencl_sys::CL_OUT_OF_RESOURCES, "the kernel {name} cannot reach a buffer of 4 GiB or more")
    }
}

impl Program {
    /// A program from OpenCL C.
    pub fn from_source(context: Ref<Context>, source: Vec<u8>) -> Ref<Self> {
        Ref::new(Self { source, executables: OnceLock::new(), context })
    }

    /// Its context.
    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        &self.context
    }

    /// Builds it for all the context's devices.
    pub fn build(&self, options: &str) -> Result<()> {
        let source = self.source.clone().into();
        let build = |device: &Ref<crate::Device>| {
            let built = Compiler::new(device.target()).build(Input::Source(&source), options);
            let built = built.map_err(|error| error!(CL_BUILD_PROGRAM_FAILURE, "{error}"))?;
            Executable::upload(self.context.space()?, built.binary.module().expect("an executable").clone())
        };
        _ = self.executables.set(self.context.devices().iter().map(build).collect::<Result<_>>()?);
        Ok(())
    }

    fn executables(&self) -> Result<&[Executable]> {
        Ok(self.executables.get().ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built"))?)
    }

    /// The names of its kernels, separated by semicolons.
    pub fn kernel_names(&self) -> Result<String> {
        Ok(self.executables()?[0].module().kernel_names().to_owned())
    }

    /// The kernel `name` for each of the context's devices.
    pub fn attach(program: Ref<Self>, name: &str) -> Result<(Attachment, Entries)> {
        let entry = |executable: &Executable| {
            let index = executable.module().find_kernel(name);
            let index =
                index.ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no kernel called {name}"))?;
            Ok(Some(executable.entry(index)?.clone()))
        };
        let entries = program.executables()?.iter().map(entry).collect::<Result<_>>()?;
        Ok((Attachment(program), entries))
    }
}
