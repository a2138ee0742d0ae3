//! VA-API, as far as sharing its surfaces takes. libva is loaded when a display is first named.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};

use libloading::Library;
use niobe_commands::tiling::Tiling;
use niobe_hw::PciAddress;
use once_cell::sync::Lazy;

const MEMORY_TYPE_DRM_PRIME_2: u32 = 0x4000_0000;
const EXPORT_READ_WRITE: u32 = 0x3;
const EXPORT_SEPARATE_LAYERS: u32 = 0x4;

/// The layouts that the sampler can read, as `drm_fourcc.h` numbers them.
const MODIFIERS: [(u64, Tiling); 4] = [
    (0, Tiling::Linear),
    (1 << 56 | 1, Tiling::X),
    (1 << 56 | 2, Tiling::Y),
    (1 << 56 | 9, Tiling::Four),
];

/// Why a display or a surface cannot be shared.
#[derive(Debug, thiserror::Error)]
pub enum VaError {
    /// libva is not installed.
    #[error("libva cannot be loaded: {0}")]
    Library(&'static libloading::Error),
    /// The pointer is not that of an initialised display on a DRM device.
    #[error("the VA display is not valid, or not on a DRM device")]
    Display,
    /// A call of libva failed.
    #[error("{0} failed: {1}")]
    Call(&'static str, String),
    /// The surface has fewer planes.
    #[error("the surface has no plane {0}")]
    NoPlane(u32),
    /// The surface is compressed, or tiled in a way that this driver does not know.
    #[error("the surface's layout, DRM format modifier {0:#x}, is not linear, or X, Y or 4-tiled without compression")]
    Layout(u64),
}

type Result<T> = std::result::Result<T, VaError>;

/// The start of libva's `VADisplayContext`, which a `VADisplay` points at.
#[repr(C)]
struct DisplayContext {
    magic: c_int,
    next: *const c_void,
    driver: *const DriverContext,
}

/// The start of libva's `VADriverContext`. Its layout is the ABI between libva and its drivers.
#[repr(C)]
struct DriverContext {
    tables: [*const c_void; 6],
    numbers: [c_int; 9],
    vendor_and_library: [*const c_void; 2],
    /// A `drm_state`, which starts with the descriptor of the device.
    drm_state: *const c_int,
}

/// libva's `VADRMPRIMESurfaceDescriptor`.
#[repr(C)]
#[derive(Default)]
struct PrimeDescriptor {
    fourcc: [u8; 4],
    width: u32,
    height: u32,
    object_count: u32,
    objects: [PrimeObject; 4],
    layer_count: u32,
    layers: [PrimeLayer; 4],
}

#[repr(C)]
#[derive(Default)]
struct PrimeObject {
    fd: c_int,
    size: u32,
    modifier: u64,
}

#[repr(C)]
#[derive(Default)]
struct PrimeLayer {
    drm_format: u32,
    plane_count: u32,
    object: [u32; 4],
    offset: [u32; 4],
    pitch: [u32; 4],
}

/// The modifier alone says whether a surface is compressed. On Meteor Lake `iHD` 23.1 lists a plane for that either way.
fn tiling(modifier: u64) -> Result<Tiling> {
    MODIFIERS
        .iter()
        .find(|&&(known, _)| known == modifier)
        .map(|&(_, tiling)| tiling)
        .ok_or(VaError::Layout(modifier))
}

struct Functions {
    is_valid: unsafe extern "C" fn(*const DisplayContext) -> c_int,
    export: unsafe extern "C" fn(*const DisplayContext, u32, u32, u32, *mut PrimeDescriptor) -> c_int,
    sync: unsafe extern "C" fn(*const DisplayContext, u32) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    _library: Library,
}

// SAFETY: libva has no initialiser that could do harm, and these are the functions' declarations in its headers.
static FUNCTIONS: Lazy<std::result::Result<Functions, libloading::Error>> = Lazy::new(|| unsafe {
    let library = Library::new("libva.so.2")?;
    Ok(Functions {
        is_valid: *library.get(c"vaDisplayIsValid")?,
        export: *library.get(c"vaExportSurfaceHandle")?,
        sync: *library.get(c"vaSyncSurface")?,
        describe: *library.get(c"vaErrorStr")?,
        _library: library,
    })
});

/// One plane of a surface.
#[derive(Debug)]
pub struct VaPlane {
    /// The whole surface's format.
    pub fourcc: [u8; 4],
    /// The whole surface's width and height.
    pub size: [usize; 2],
    /// The memory that holds the plane.
    pub dma_buf: OwnedFd,
    /// Where the plane starts there.
    pub offset: usize,
    /// The bytes in a row.
    pub pitch: usize,
    /// How the rows lie.
    pub tiling: Tiling,
}

/// A display of the application's.
pub struct VaDisplay {
    context: *const DisplayContext,
    functions: &'static Functions,
}

impl VaDisplay {
    /// # Safety
    /// `address` must be 0, or readable. If it is a display, that must not be terminated while the result lives.
    pub unsafe fn new(address: usize) -> Result<Self> {
        let context = std::ptr::with_exposed_provenance(address);
        let functions = FUNCTIONS.as_ref().map_err(VaError::Library)?;
        // SAFETY: libva tests the pointer for null and then for its magic number.
        let is_valid = unsafe { (functions.is_valid)(context) } != 0;
        is_valid.then_some(Self { context, functions }).ok_or(VaError::Display)
    }

    /// The place of its GPU on the PCI bus.
    pub fn pci_address(&self) -> Result<PciAddress> {
        // SAFETY: these are libva's own pointers of a valid display.
        let fd = unsafe {
            (*self.context)
                .driver
                .as_ref()
                .and_then(|driver| driver.drm_state.as_ref())
        };
        let (fd, mut status) = (*fd.ok_or(VaError::Display)?, MaybeUninit::uninit());
        // SAFETY: the call fills the structure when it succeeds.
        let status = unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
        let node = status.ok_or(VaError::Display)?.st_rdev;
        let link = format!("/sys/dev/char/{}:{}/device", libc::major(node), libc::minor(node));
        PciAddress::of_link(link.as_ref()).ok_or(VaError::Display)
    }

    /// Waits until the video engines are done with `surface`.
    pub fn sync(&self, surface: u32) -> Result<()> {
        // SAFETY: the display is valid, and libva's driver checks the surface.
        self.check("vaSyncSurface", unsafe { (self.functions.sync)(self.context, surface) })
    }

    /// Exports the plane `index` of `surface`.
    pub fn export(&self, surface: u32, index: u32) -> Result<VaPlane> {
        let (mut exported, flags) = (PrimeDescriptor::default(), EXPORT_READ_WRITE | EXPORT_SEPARATE_LAYERS);
        // SAFETY: as in `sync`, and the descriptor is the one that this memory type fills.
        let status =
            unsafe { (self.functions.export)(self.context, surface, MEMORY_TYPE_DRM_PRIME_2, flags, &mut exported) };
        self.check("vaExportSurfaceHandle", status)?;
        let objects = exported.objects.iter().take(exported.object_count as usize);
        // SAFETY: the export has made these descriptors for us to close.
        let objects: Vec<_> = objects
            .map(|object| (unsafe { OwnedFd::from_raw_fd(object.fd) }, object.modifier))
            .collect();

        let layer = exported
            .layers
            .iter()
            .take(exported.layer_count as usize)
            .nth(index as usize);
        let layer = layer.ok_or(VaError::NoPlane(index))?;
        let (dma_buf, modifier) = objects
            .into_iter()
            .nth(layer.object[0] as usize)
            .ok_or(VaError::NoPlane(index))?;
        let tiling = tiling(modifier)?;
        let size = [exported.width as usize, exported.height as usize];
        Ok(VaPlane {
            fourcc: exported.fourcc,
            size,
            dma_buf,
            offset: layer.offset[0] as usize,
            pitch: layer.pitch[0] as usize,
            tiling,
        })
    }

    fn check(&self, call: &'static str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: libva gives a static string for any status.
        let text = unsafe { CStr::from_ptr((self.functions.describe)(status)) };
        Err(VaError::Call(call, text.to_string_lossy().into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compressed_or_unknown_layout_is_refused() {
        const INTEL: u64 = 1 << 56;
        let (y_tiled, media_compressed, tile_4, invalid) = (INTEL | 2, INTEL | 7, INTEL | 9, INTEL - 1);
        let tilings = [y_tiled, tile_4, media_compressed, invalid].map(|modifier| tiling(modifier).ok());
        assert_eq!(tilings, [Some(Tiling::Y), Some(Tiling::Four), None, None]);
    }
}
