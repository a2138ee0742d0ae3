//! What a kernel has of its program.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use niobe_compiler::Compiler;
use opencl_sys::*;
use smallvec::SmallVec;

use super::{Build, Entry, Executable, Program, not_built, of_device};

use crate::{Ref, Result};

/// A kernel's code for each device of its context that its program is built for. There is at least one.
pub type Entries = SmallVec<[Option<Arc<Entry>>; 1]>;

/// Keeps a program from being rebuilt while a kernel of it exists.
pub struct Attachment(Ref<Program>);

impl Program {
    /// The kernel `name` for each of the context's devices.
    #[inline]
    pub fn attach(program: Ref<Self>, name: &str) -> Result<(Attachment, Entries)> {
        let mut builds = program.builds.lock();
        let (mut entries, mut is_built) = (Entries::new(), false);
        let mut lacking = false;
        for build in builds.iter_mut() {
            let executable = build
                .as_deref_mut()
                .map(|build| program.uploaded(build))
                .transpose()?
                .flatten();
            let entry = executable.map(|executable| executable.find(name)).transpose()?;
            (is_built, lacking) = (is_built || entry.is_some(), lacking || matches!(entry, Some(None)));
            entries.push(entry.flatten().cloned());
        }
        let mut found = entries.iter().flatten().map(|entry| &entry.description.arguments);
        let Some(first) = found.next() else {
            return Err(if is_built {
                error!(CL_INVALID_KERNEL_NAME, "the program has no kernel called {name}")
            } else {
                not_built()
            });
        };
        ensure!(
            !lacking
                && found
                    .all(|other| other.len() == first.len()
                        && other.iter().zip(first).all(|(a, b)| a.is_declared_like(b))),
            CL_INVALID_KERNEL_DEFINITION,
            "the kernel {name} is not declared alike for all devices"
        );
        program.kernels.fetch_add(1, Ordering::Relaxed);
        drop(builds);
        Ok((Attachment(program), entries))
    }

    /// The executable of `build`, if it has one, which goes to the GPU now if it is not there yet.
    fn uploaded<'a>(&self, build: &'a mut Build) -> Result<Option<&'a Executable>> {
        if build.executable.is_none()
            && let Some(module) = build.module()
        {
            build.executable = Some(Arc::new(Executable::upload(self.context.space()?, module.clone())?));
        }
        Ok(build.executable.as_deref())
    }
}

impl Attachment {
    /// The program.
    #[inline]
    pub fn program(&self) -> &Ref<Program> {
        &self.0
    }

    /// The kernel `name` for the context's device number `gpu`, built to reach buffers of 4 GiB and more.
    pub fn stateless_entry(&self, gpu: usize, name: &str) -> Result<Arc<Entry>> {
        let executable = self.stateless(gpu)?;
        executable
            .find(name)?
            .cloned()
            .ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the rebuilt program lacks the kernel {name}"))
    }

    fn stateless(&self, gpu: usize) -> Result<Arc<Executable>> {
        let program = &self.0;
        let (binary, stateful) = match of_device(&mut program.builds.lock(), gpu)? {
            Build {
                stateless: Some(stateless),
                ..
            } => return Ok(stateless.clone()),
            build => build
                .binary
                .clone()
                .zip(build.executable.clone())
                .ok_or_else(not_built)?,
        };
        let rebuilt = Compiler::new(program.context.devices()[gpu].target()).rebuild_stateless(&binary);
        let rebuilt = rebuilt.map_err(|cause| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the program cannot be rebuilt for a large buffer or an unaligned pointer: {cause}"
            )
        })?;
        let module = rebuilt.binary.module().ok_or_else(not_built)?.clone();
        let stateless = Arc::new(stateful.upload_variant(program.context.space()?, module)?);
        Ok(of_device(&mut program.builds.lock(), gpu)?
            .stateless
            .get_or_insert(stateless)
            .clone())
    }
}

impl Clone for Attachment {
    fn clone(&self) -> Self {
        self.0.kernels.fetch_add(1, Ordering::Relaxed);
        Self(self.0.clone())
    }
}

impl Drop for Attachment {
    #[inline]
    fn drop(&mut self) {
        self.0.kernels.fetch_sub(1, Ordering::Release);
    }
}
