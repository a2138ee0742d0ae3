//! Turns the back end's output for a group of kernels into each kernel's code and cache entry, and back.

use std::sync::Arc;

use crate::binary::Code;
use crate::cache::Entry;
use crate::error::invalid;
use crate::job::Output;
use crate::module::gather;
use crate::settings::Settings;
use crate::{Binary, BinaryKind, InvalidBinary, KernelCode, Module, Spirv};

/// A kernel with its machine code.
#[derive(Clone)]
pub(super) struct Generated {
    pub code: KernelCode,
    /// The back end's warnings about it.
    pub log: String,
}

impl Generated {
    /// The kernels of `output` that have these `names`. A line of the log goes to the kernel that it names, or else to
    /// the same as the line before.
    pub fn from_output(output: Output, names: &[&str]) -> Result<Vec<Self>, InvalidBinary> {
        let module = Arc::new(Module::load(output.bytes)?);
        let find = |name: &&str| {
            let index = module
                .names()
                .find(name)
                .ok_or_else(|| invalid!("the compiler made no code for the kernel {name}"))?;
            Ok(Self {
                code: KernelCode::new(&module, index)?,
                log: String::new(),
            })
        };
        let mut kernels = names.iter().map(find).collect::<Result<Vec<_>, InvalidBinary>>()?;
        let mut subject = 0;
        for line in output.log.split_inclusive('\n') {
            // A kernel may be called `warning` or `kernel`, so its name is looked for from the second on.
            let words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let mut later = words.skip_while(|&word| word != "kernel").skip(1);
            subject = later
                .find_map(|word| names.iter().position(|&name| name == word))
                .unwrap_or(subject);
            kernels[subject].log += line;
        }
        Ok(kernels)
    }

    pub fn from_entry(entry: Entry) -> Option<Self> {
        let code = entry.binary.code.filter(|code| code.names().count() == 1)?;
        Some(Self {
            code: code.kernel(0).ok()?,
            log: entry.log,
        })
    }

    pub fn entry(&self, settings: &Settings) -> Result<Entry, InvalidBinary> {
        Ok(Entry {
            binary: executable(settings, &[], std::slice::from_ref(&self.code))?,
            log: self.log.clone(),
            dependencies: Default::default(),
        })
    }
}

/// The binary that has `units` and `kernels`.
pub(super) fn executable(
    settings: &Settings,
    units: &[Spirv],
    kernels: &[KernelCode],
) -> Result<Binary, InvalidBinary> {
    let modules = gather(kernels)?;
    let code = Code {
        modules: &Vec::from_iter(modules.iter().map(Vec::as_slice)),
        zebin: None,
    };
    settings.binary(BinaryKind::Executable, units, Some(code))
}
