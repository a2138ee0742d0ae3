//! What a kernel has of its program.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use niobe_compiler::{Built, Compiler};
use opencl_sys::*;
use smallvec::SmallVec;

use super::{Entry, Loaded, Program, not_built, not_generated, of_device};

use crate::{Ref, Result};

/// A kernel's code for each device of its context that its program is built for. There is at least one.
pub type Entries = SmallVec<[Option<Arc<Entry>>; 1]>;

/// Keeps a program from being rebuilt while a kernel of it exists.
pub struct Attachment(Ref<Program>);

impl Program {
    /// The kernel `name` for each of the context's devices.
    #[inline]
    pub fn attach(program: Ref<Self>, name: &str) -> Result<(Attachment, Entries)> {
        let mut is_counted = false;
        let entries = program.entries(name, &mut is_counted);
        let attachment = is_counted.then(|| Attachment(program)).ok_or_else(not_built)?;
        Ok((attachment, entries?))
    }

    /// Counts one more kernel if the program is built, whatever else comes of it. No build can start from then on, so
    /// the lock may be let go while the kernel's code is generated.
    #[inline]
    fn entries(&self, name: &str, is_counted: &mut bool) -> Result<Entries> {
        let (mut entries, mut lacking) = (Entries::new(), false);
        for gpu in 0..self.context.devices().len() {
            let builds = self.settled_builds();
            let Some(loaded) = builds[gpu].as_ref().and_then(|build| build.executable()) else {
                entries.push(None);
                continue;
            };
            if !std::mem::replace(is_counted, true) {
                self.kernels.fetch_add(1, Ordering::Relaxed);
            }
            let index = loaded.find(name);
            lacking |= index.is_none();
            entries.push(match index.map(|index| (index, loaded.entry(index))) {
                None => None,
                Some((_, Some(entry))) => Some(entry.clone()),
                Some((index, None)) => {
                    let built = loaded.built.clone();
                    drop(builds);
                    Some(self.first_entry(gpu, &built, index, name)?)
                }
            });
        }
        let mut found = entries.iter().flatten().map(|entry| &entry.description.arguments);
        let Some(first) = found.next() else {
            fail!(CL_INVALID_KERNEL_NAME, "the program has no kernel called {name}");
        };
        ensure!(
            !lacking
                && found
                    .all(|other| other.len() == first.len()
                        && other.iter().zip(first).all(|(a, b)| a.is_declared_like(b))),
            CL_INVALID_KERNEL_DEFINITION,
            "the kernel {name} is not declared alike for all devices"
        );
        Ok(entries)
    }

    /// Waits for the code of the kernel at `index` of `built`, and puts it on the GPU.
    #[cold]
    fn first_entry(&self, gpu: usize, built: &Built, index: usize, name: &str) -> Result<Arc<Entry>> {
        let code = built.kernel(index).map_err(|cause| not_generated(&cause))?;
        let mut builds = self.builds.lock();
        let loaded = of_device(&mut builds, gpu)?.loaded.as_mut().ok_or_else(not_built)?;
        loaded.load((index, name), code.module, self.context.space()?, None)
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
        let program = &self.0;
        let refuse = |cause: &dyn Display| {
            error!(
                CL_OUT_OF_RESOURCES,
                "the program cannot be rebuilt for a large buffer: {cause}"
            )
        };
        let (built, rebuilt, original) = {
            let mut builds = program.builds.lock();
            let build = of_device(&mut builds, gpu)?;
            let stateless = build.stateless.as_ref();
            if let Some(entry) = stateless.and_then(|stateless| stateless.entry(stateless.find(name)?)) {
                return Ok(entry.clone());
            }
            let loaded = build.executable().ok_or_else(not_built)?;
            let original = loaded.executable_with(name).ok_or_else(not_built)?.clone();
            (
                loaded.built.clone(),
                stateless.map(|stateless| stateless.built.clone()),
                original,
            )
        };
        let rebuilt = match rebuilt {
            Some(rebuilt) => rebuilt,
            None => {
                let rebuilt = Compiler::new(program.context.devices()[gpu].target()).rebuild_stateless(&built);
                let rebuilt = Loaded::new(rebuilt.map_err(|cause| refuse(&cause))?);
                // Another thread may have been first.
                of_device(&mut program.builds.lock(), gpu)?
                    .stateless
                    .get_or_insert(rebuilt)
                    .built
                    .clone()
            }
        };
        let index = rebuilt.kernel_names().and_then(|names| names.find(name));
        let index = index.ok_or_else(|| refuse(&format_args!("it then lacks the kernel {name}")))?;
        let code = rebuilt.kernel(index).map_err(|cause| refuse(&cause))?;
        let mut builds = program.builds.lock();
        let stateless = of_device(&mut builds, gpu)?.stateless.as_mut().ok_or_else(not_built)?;
        stateless.load((index, name), code.module, program.context.space()?, Some(&original))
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
