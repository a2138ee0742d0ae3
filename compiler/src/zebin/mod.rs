//! Zebin, IGC's output: an ELF file whose `.ze_info` section describes the kernels in YAML.
//!
//! Nothing in the file is trusted, as applications can supply one. What the driver does not know how to provide, such
//! as an unknown kind of argument or relocation, is refused and never ignored.

mod argument;
mod kernel;
mod layout;
mod ze_info;

use std::collections::HashMap;

use self::layout::Layout;
use self::ze_info::ZeInfo;
use crate::elf::{Elf, NOTE_FAMILY, NOTE_FLAGS, NOTE_PRODUCT};
use crate::error::{invalid, require};
use crate::module::Parts;
use crate::{InvalidBinary, Product, Target};

/// The kernel that IGC makes up to hold functions and symbols.
const PSEUDO_KERNEL: &str = "Intel_Symbol_Table_Void_Program";

#[derive(Debug)]
pub(crate) struct Translated {
    /// A stored [`Module`](crate::Module).
    pub module: Vec<u8>,
    /// Whether every kernel reaches beyond 4 GiB of a buffer.
    pub is_stateless: bool,
}

/// Turns a zebin into a module.
pub(crate) fn translate(bytes: &[u8], uniform_work_groups: bool) -> Result<Translated, InvalidBinary> {
    let elf = Elf::parse(bytes)?;
    // A program without kernels has no description.
    let info = elf
        .section_named(".ze_info")
        .map(ZeInfo::parse)
        .transpose()?
        .unwrap_or_default();
    let mut layout = Layout::new(&elf)?;
    let relocations = layout.relocations(&elf)?;

    let declarations: HashMap<_, _> = info
        .kernels_misc_info
        .iter()
        .map(|misc| (&misc.name, &misc.args_info))
        .collect();
    let mut kernels = Vec::new();
    for described in info.kernels.iter().filter(|kernel| kernel.name != PSEUDO_KERNEL) {
        let name = &described.name;
        let declared = declarations.get(name).map(|arguments| &arguments[..]);
        let translated = kernel::translate(described, declared, &info.functions).and_then(|mut kernel| {
            kernel.code = layout.code_of(name).ok_or_else(|| invalid!("it has no code"))?;
            kernel.uniform_work_groups = uniform_work_groups;
            kernel.check(layout.code_size())?;
            layout.describe_payload(&mut kernel, described.execution_env.has_stack_calls);
            Ok(kernel)
        });
        kernels.push(translated.map_err(|error| invalid!("kernel {name}: {error}"))?);
    }
    let module = Parts {
        segments: layout.into_segments(),
        relocations,
        kernels,
    }
    .store()?;
    Ok(Translated {
        module,
        is_stateless: info.kernels.iter().all(|kernel| kernel.execution_env.has_4gb_buffers),
    })
}

/// Checks that a zebin which others made is for `target`.
pub(crate) fn check_target(elf: &Elf<'_>, target: &Target) -> Result<(), InvalidBinary> {
    let note = |kind| elf.compatibility_note(kind).filter(|&value| value != 0);
    let suits = match (note(NOTE_PRODUCT), note(NOTE_FAMILY)) {
        // ocloc calls those Arrow Lakes Meteor Lake that have its GPU.
        (Some(product), _) if target.product == Product::ArrowLake && !target.has_matrix_units() => {
            [Product::ArrowLake as u32, Product::MeteorLake as u32].contains(&product)
        }
        (Some(product), _) => product == target.product as u32,
        (None, family) => family == Some(target.product.family().core()),
    };
    require!(suits, "the binary is not for {:?}", target.product);

    let flags = note(NOTE_FLAGS).unwrap_or(0);
    let (lowest, enforced, highest) = (flags >> 8 & 0x1f, flags >> 13 & 1 != 0, flags >> 16 & 0x1f);
    require!(
        !enforced || (lowest..=highest).contains(&target.revision.into()),
        "the binary is for revisions {lowest} to {highest} of this GPU"
    );
    Ok(())
}

#[cfg(test)]
mod tests;
