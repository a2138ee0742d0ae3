//! Binaries that others made: those of Intel's offline compiler and driver, and bare SPIR-V.

use bytes::Bytes;
use object::read::archive::ArchiveFile;

use crate::binary::Code;
use crate::elf::Elf;
use crate::error::{invalid, require};
use crate::igc::SECTION_SPIRV;
use crate::options::{Call, Options};
use crate::zebin::{self, Translated};
use crate::{Binary, BinaryKind, InvalidBinary, Spirv, Target};

const FILE_OBJECTS: u16 = 0xff02;
const FILE_LIBRARY: u16 = 0xff03;
const FILE_EXECUTABLE: u16 = 0xff04;
const SECTION_PATCH_TOKENS: u32 = 0xff00_0005;
const SECTION_OPTIONS: u32 = 0xff00_0006;
/// Where the header of a patch-token binary names its generation.
const PATCH_TOKEN_FAMILY: std::ops::Range<usize> = 8..12;

/// Turns `bytes` into a binary of ours, if they are for `target`.
pub(crate) fn import(bytes: &Bytes, target: &Target) -> Result<Binary, InvalidBinary> {
    if Spirv::is_spirv(bytes) {
        return Binary::new(BinaryKind::Object, *target, "", &[Spirv::new(bytes.clone())?], None);
    }
    let Ok(archive) = ArchiveFile::parse(&bytes[..]) else {
        return import_elf(bytes, target);
    };
    // ocloc makes an archive when it is given several devices.
    let mut members = archive
        .members()
        .map_while(Result::ok)
        .filter_map(|member| member.data(&bytes[..]).ok());
    let found = members.find_map(|member| import_elf(member, target).ok());
    found.ok_or_else(|| invalid!("the archive has no binary for {:?}", target.product))
}

fn import_elf(bytes: &[u8], target: &Target) -> Result<Binary, InvalidBinary> {
    let elf = Elf::parse(bytes).map_err(|_| invalid!("this is not a program binary, or it is cut short"))?;
    let mut spirv = elf
        .section_of_type(SECTION_SPIRV)
        .map(|code| Spirv::new(code.to_vec()))
        .transpose()?;
    let options = elf
        .section_of_type(SECTION_OPTIONS)
        .or_else(|| elf.section_named(".misc.buildOptions"));
    let options = String::from_utf8_lossy(options.unwrap_or_default());
    let mut options = Options::parse(options.trim_end_matches('\0'), Call::BuildOrCompile)
        .map_err(|error| invalid!("the binary's options cannot be used: {error}"))?;

    let mut is_editable = false;
    let (kind, module) = match elf.file_type() {
        FILE_OBJECTS => (BinaryKind::Object, None),
        FILE_LIBRARY => (BinaryKind::Library, None),
        // The patch-token format describes kernels in its own way, so only its SPIR-V is of use.
        FILE_EXECUTABLE => {
            let family = elf
                .section_of_type(SECTION_PATCH_TOKENS)
                .and_then(|code| code.get(PATCH_TOKEN_FAMILY));
            let ours = target.product.family().core().to_le_bytes();
            require!(
                family.is_none_or(|family| family == ours),
                "the binary is for another generation of GPUs"
            );
            (BinaryKind::Executable, None)
        }
        _ => {
            zebin::check_target(&elf, target)?;
            require!(
                spirv.is_some() || elf.section_named(".ze_info").is_some(),
                "the binary has no kernels"
            );
            let uniform = options.uniform_work_groups(spirv.as_slice());
            // Such code may have been edited, so it is never made again from its SPIR-V.
            is_editable = spirv.take_if(|spirv| spirv.has_inline_assembly()).is_some();
            match zebin::translate(bytes, uniform) {
                Ok(Translated { module, is_stateless }) => {
                    if is_stateless {
                        options.make_stateless();
                    }
                    (BinaryKind::Executable, Some(module))
                }
                // A newer ocloc may have chosen a feature that we lack, such as bindless addressing.
                Err(_) if spirv.is_some() => (BinaryKind::Executable, None),
                Err(error) => return Err(error),
            }
        }
    };
    require!(
        module.is_some() || spirv.is_some(),
        "the binary has neither SPIR-V nor code in the zebin format"
    );
    let module = module.as_deref();
    let code = module.is_some().then(|| Code {
        modules: module.as_slice(),
        zebin: is_editable.then_some(bytes),
    });
    Binary::new(kind, *target, &options.back_end(), spirv.as_slice(), code)
}
