//! CIF, the C++ interface of IGC's libraries, called through its virtual tables.
//!
//! Slots follow the order of the virtual methods in IGC's `ocl_igc_interface` headers. An interface only ever grows
//! at its end, so the versions asked for here mean the same in IGC 1 and 2. The libraries are never unloaded.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::{NonNull, null_mut};

use crate::Target;

/// An interface's id and the version that we use.
type Interface = (u64, u64);

const BUFFER: Interface = (0xfffe_2429_681d_9502, 1);
const FRONT_END_DEVICE: Interface = (0x0154_83da_c4ed_ac45, 4);
const BACK_END_DEVICE: Interface = (0x0154_83da_c4ed_88c8, 3);
const BACK_END_CONTEXT_VERSION: u64 = 3;
/// The first with a render block id. IGC 1.0.12504 lacks it, and serves no GPU that has one.
const PLATFORM_WITH_BLOCK_IDS: u64 = 2;
/// The version of every other interface.
const FIRST: u64 = 1;
const OPENCL_API_VERSION: u32 = 300;

mod slot {
    pub const RELEASE: usize = 0;
    pub const CREATE_INTERFACE: usize = 8;

    pub const BUFFER_DATA: usize = 15;
    pub const BUFFER_SIZE: usize = 17;
    pub const BUFFER_APPEND: usize = 24;

    pub const FRONT_END_SET_API_VERSION: usize = 11;
    pub const FRONT_END_CREATE_CONTEXT: usize = 12;
    pub const FRONT_END_TRANSLATE: usize = 11;

    pub const BACK_END_PLATFORM: usize = 12;
    pub const BACK_END_SYSTEM_INFO: usize = 13;
    pub const BACK_END_CREATE_CONTEXT: usize = 15;
    pub const BACK_END_TRANSLATE: usize = 14;

    pub const OUTPUT_SUCCESSFUL: usize = 11;
    pub const OUTPUT_LOG: usize = 14;
    pub const OUTPUT_BYTES: usize = 15;

    pub const SET_PRODUCT: usize = 12;
    pub const SET_DISPLAY_CORE: usize = 16;
    pub const SET_RENDER_CORE: usize = 18;
    pub const SET_DEVICE_ID: usize = 22;
    pub const SET_REVISION: usize = 24;
    pub const SET_RENDER_BLOCK_ID: usize = 31;

    pub const SET_EUS: usize = 12;
    pub const SET_THREADS: usize = 14;
    pub const SET_SLICES: usize = 16;
    pub const SET_SUBSLICES: usize = 18;
    pub const SET_MAX_EUS_PER_SUBSLICE: usize = 46;
    pub const SET_MAX_SLICES: usize = 48;
    pub const SET_MAX_SUBSLICES: usize = 50;
}

/// The kinds of input and output, by IGC's `CodeType` values.
#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub(crate) enum CodeType {
    OpenClC = 0x1fff_ffff_fe2d_ac4e,
    SpirV = 0x1fff_ffff_ff58_a1f2,
    Bitcode = 0x3fff_fff8_83b6_556b,
    DeviceBinary = 0xffb5_01db_486d_ac4e,
    Container = 0x0fff_ffff_ffff_9564,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{}", std::error::Error::source(.0).unwrap_or(.0))]
    Load(#[from] libloading::Error),
    #[error("this version of IGC gives no {0}")]
    Missing(&'static str),
}

/// What to translate, and how.
pub(super) struct Translation<'a> {
    pub input_type: CodeType,
    pub input: &'a [u8],
    pub output_type: CodeType,
    pub options: &'a str,
    pub internal_options: &'a str,
}

pub(super) struct Outcome {
    /// The result, unless the translation failed.
    pub output: Option<Vec<u8>>,
    pub log: Vec<u8>,
}

/// A C++ object, whose first word points to its virtual table.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Object(NonNull<*const *const c_void>);

/// Calls a virtual method. The caller vouches that the object has it in that slot, with that signature.
macro_rules! call {
    ($object:expr, $slot:expr, ($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {{
        let object: Object = $object;
        let method = object.0.read().add($slot).cast::<unsafe extern "C" fn(Object $(, $type)*) $(-> $result)?>();
        method.read()(object $(, $argument)*)
    }};
}

/// An object that was made for us, as opposed to one that another object lends.
struct Owned(Object);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: every object has this method, and ours is the reference that it was made with.
        unsafe { call!(self.0, slot::RELEASE, ()) }
    }
}

/// One of IGC's two libraries.
pub(super) struct Library {
    main: Owned,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self, Error> {
        // SAFETY: `path` is one of IGC's libraries, which export this function, and it stays loaded for ever.
        let main = unsafe {
            let library = std::mem::ManuallyDrop::new(libloading::Library::new(path)?);
            library.get::<unsafe extern "C" fn() -> Option<Object>>("CIFCreateMain")?()
        };
        Ok(Self {
            main: main.map(Owned).ok_or(Error::Missing("main object"))?,
        })
    }

    /// Runs `translation` if this is the front end's library, with `options` in place of the back end's.
    pub fn run_front_end(&self, translation: &Translation<'_>, options: &[u8]) -> Result<Outcome, Error> {
        let device = self.create(FRONT_END_DEVICE, "front end")?;
        let [input, options, internal] = self.buffers(translation, options)?;
        // SAFETY: `device` is an FclOclDeviceCtx, and `context` the FclOclTranslationCtx that it makes.
        unsafe {
            call!(device.0, slot::FRONT_END_SET_API_VERSION, (OPENCL_API_VERSION => u32));
            let context = create_context(device.0, slot::FRONT_END_CREATE_CONTEXT, FIRST, translation)?;
            read_output(call!(context.0, slot::FRONT_END_TRANSLATE, (
                FIRST => u64, input.0 => Object, options.0 => Object, internal.0 => Object,
                None => Option<Object>, 0 => u32
            ) -> Option<Object>))
        }
    }

    /// Runs `translation` if this is the back end's library.
    pub fn run_back_end(
        &self,
        translation: &Translation<'_>,
        target: &Target,
        constants: &BTreeMap<u32, u64>,
    ) -> Result<Outcome, Error> {
        let device = self.create(BACK_END_DEVICE, "back end")?;
        let [input, options, internal] = self.buffers(translation, translation.options.as_bytes())?;
        let (ids, values) = super::container::specialization(constants);
        let (ids, values) = (self.buffer(&[&ids])?, self.buffer(&[&values])?);
        // SAFETY: `device` is an IgcOclDeviceCtx, and `context` the IgcOclTranslationCtx that it makes.
        unsafe {
            describe_target(device.0, target)?;
            let context = create_context(
                device.0,
                slot::BACK_END_CREATE_CONTEXT,
                BACK_END_CONTEXT_VERSION,
                translation,
            )?;
            read_output(call!(context.0, slot::BACK_END_TRANSLATE, (
                FIRST => u64, input.0 => Object, ids.0 => Object, values.0 => Object, options.0 => Object,
                internal.0 => Object, None => Option<Object>, 0 => u32, null_mut() => *mut c_void
            ) -> Option<Object>))
        }
    }

    fn create(&self, (id, version): Interface, name: &'static str) -> Result<Owned, Error> {
        // SAFETY: every object has this method, which gives null for an interface that it does not know.
        unsafe { call!(self.main.0, slot::CREATE_INTERFACE, (id => u64, version => u64) -> Option<Object>) }
            .map(Owned)
            .ok_or(Error::Missing(name))
    }

    /// The input and both sets of options, which IGC reads as C strings.
    fn buffers(&self, translation: &Translation<'_>, options: &[u8]) -> Result<[Owned; 3], Error> {
        let text = |text: &[u8]| self.buffer(&[text, b"\0"]);
        Ok([
            self.buffer(&[translation.input])?,
            text(options)?,
            text(translation.internal_options.as_bytes())?,
        ])
    }

    fn buffer(&self, parts: &[&[u8]]) -> Result<Owned, Error> {
        let buffer = self.create(BUFFER, "buffer")?;
        for part in parts.iter().filter(|part| !part.is_empty()) {
            // SAFETY: `buffer` is a Buffer, which copies the bytes.
            if !unsafe {
                call!(buffer.0, slot::BUFFER_APPEND, (part.as_ptr() => *const u8, part.len() => usize) -> bool)
            } {
                return Err(Error::Missing("memory for the input"));
            }
        }
        Ok(buffer)
    }
}

/// # Safety
/// `device` has its CreateTranslationCtx in `slot`.
unsafe fn create_context(device: Object, slot: usize, version: u64, work: &Translation<'_>) -> Result<Owned, Error> {
    // SAFETY: both devices declare the method alike.
    unsafe {
        call!(device, slot, (version => u64, work.input_type => CodeType, work.output_type => CodeType) -> Option<Object>)
    }
    .map(Owned).ok_or(Error::Missing("translation context"))
}

/// # Safety
/// `device` is an IgcOclDeviceCtx.
unsafe fn describe_target(device: Object, target: &Target) -> Result<(), Error> {
    let (family, topology) = (u64::from(target.product.family().core()), target.topology);
    let render_block_id = target.render_block_id();
    let platform_version = render_block_id.map_or(FIRST, |_| PLATFORM_WITH_BLOCK_IDS);
    // SAFETY: the device gives a Platform of that version and a GTSystemInfo, whose setters take these types.
    unsafe {
        let platform = call!(device, slot::BACK_END_PLATFORM, (platform_version => u64) -> Option<Object>);
        let platform = platform.ok_or(Error::Missing("platform"))?;
        call!(platform, slot::SET_PRODUCT, (target.product as u64 => u64));
        call!(platform, slot::SET_DISPLAY_CORE, (family => u64));
        call!(platform, slot::SET_RENDER_CORE, (family => u64));
        call!(platform, slot::SET_DEVICE_ID, (target.device_id => u16));
        call!(platform, slot::SET_REVISION, (target.revision => u16));
        if let Some(id) = render_block_id {
            call!(platform, slot::SET_RENDER_BLOCK_ID, (id => u32));
        }

        let system = call!(device, slot::BACK_END_SYSTEM_INFO, (FIRST => u64) -> Option<Object>);
        let system = system.ok_or(Error::Missing("system information"))?;
        for (setter, count) in [
            (slot::SET_EUS, topology.eus),
            (slot::SET_THREADS, topology.eus * topology.threads_per_eu),
            (slot::SET_SLICES, topology.slices),
            (slot::SET_SUBSLICES, topology.subslices),
            (
                slot::SET_MAX_EUS_PER_SUBSLICE,
                topology.eus.div_ceil(topology.subslices),
            ),
            (slot::SET_MAX_SLICES, topology.slices),
            (slot::SET_MAX_SUBSLICES, topology.subslices),
        ] {
            call!(system, setter, (count => u32));
        }
    }
    Ok(())
}

/// # Safety
/// `output` is a new OclTranslationOutput.
unsafe fn read_output(output: Option<Object>) -> Result<Outcome, Error> {
    let output = output.map(Owned).ok_or(Error::Missing("output"))?;
    // SAFETY: these methods give Buffers, which live as long as the output and hold as many bytes as they say.
    unsafe {
        let contents = |slot| {
            let buffer = call!(output.0, slot, (FIRST => u64) -> Option<Object>)?;
            let data = call!(buffer, slot::BUFFER_DATA, () -> Option<NonNull<u8>>)?;
            Some(std::slice::from_raw_parts(data.as_ptr(), call!(buffer, slot::BUFFER_SIZE, () -> usize)).to_vec())
        };
        let successful = call!(output.0, slot::OUTPUT_SUCCESSFUL, () -> bool);
        Ok(Outcome {
            output: contents(slot::OUTPUT_BYTES).filter(|_| successful),
            log: contents(slot::OUTPUT_LOG).unwrap_or_default(),
        })
    }
}
