//! The paths through which programs find GPUs: `/dev/dri`, and the DRM devices' links in sysfs.
//!
//! They lead into a tree in the run's folder instead, which also hides any real GPU.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use crate::report;
use crate::settings::SETTINGS;

/// The major device number of DRM.
pub const DRM_MAJOR: u32 = 226;
pub const FIRST_RENDER_MINOR: usize = 128;

const DRI: &str = "/dev/dri";
const CLASS: &str = "/sys/class/drm";
/// The start of the names of the links from DRM's device numbers.
const NUMBERED: &[u8] = b"/sys/dev/char/226:";

/// One of those paths.
pub struct Target {
    /// The path that stands in for it.
    pub stand_in: CString,
    /// The GPU whose render node it is.
    pub gpu: Option<usize>,
}

impl Target {
    pub fn of(text: &CStr) -> Option<Self> {
        let path = Path::new(OsStr::from_bytes(text.to_bytes()));
        if !(path.starts_with(DRI) || path.starts_with(CLASS) || text.to_bytes().starts_with(NUMBERED)) {
            return None;
        }
        let root = SETTINGS.folder.as_ref()?;
        let gpus = 0..SETTINGS.gpus.len();
        let gpu = gpus.clone().position(|gpu| path == Path::new(DRI).join(node_name(gpu)));
        if gpu.is_none() {
            let made = gpus.into_iter().try_for_each(|gpu| add_gpu(root, gpu));
            made.unwrap_or_else(|error| report::exit(format_args!("cannot fill {}: {error}", root.display())));
        }
        let stand_in = if gpu.is_some() {
            "/dev/null".into()
        } else {
            root.join(path.strip_prefix("/").ok()?)
        };
        Some(Self {
            stand_in: CString::new(stand_in.into_os_string().into_vec()).ok()?,
            gpu,
        })
    }
}

fn node_name(gpu: usize) -> String {
    format!("renderD{}", FIRST_RENDER_MINOR + gpu)
}

/// Adds what is missing of a GPU's files, which other processes of the run may be doing too. An integrated GPU
/// that comes first has the usual PCI address. Each other GPU has a bus of its own.
fn add_gpu(root: &Path, gpu: usize) -> io::Result<()> {
    let (bus, slot) = if SETTINGS.gpus[gpu].product.info().has_vram {
        (gpu + 3, 0)
    } else {
        (gpu, 2)
    };
    let (name, address) = (node_name(gpu), format!("0000:{bus:02x}:{slot:02x}.0"));
    let node = format!("devices/pci0000:{bus:02x}/{address}/drm/{name}");
    for (link, target) in [
        (format!("sys/{node}/device"), format!("../../../{address}")),
        (format!("sys/class/drm/{name}"), format!("../../{node}")),
        (
            format!("sys/dev/char/{DRM_MAJOR}:{}", FIRST_RENDER_MINOR + gpu),
            format!("../../{node}"),
        ),
        (format!("dev/dri/{name}"), "/dev/null".into()),
    ] {
        let link = root.join(link);
        fs::create_dir_all(link.parent().unwrap_or(root))?;
        symlink(target, link).or_else(|error| {
            if error.kind() == io::ErrorKind::AlreadyExists {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    Ok(())
}
