//! Finds the GPUs and says what each can do.

use std::fs;
use std::path::{Path, PathBuf};

use niobe_commands::{DeviceInfo, RenderSurfaceState, SurfaceAlignment, SurfaceType};
use niobe_i915_sys::{I915_PARAM_CHIPSET_ID, I915_PARAM_CS_TIMESTAMP_FREQUENCY, I915_PARAM_REVISION};

use crate::generation::{self, CACHED_MOCS, Generation};
use crate::i915::{Features, File};
use crate::{Clock, Error, memory};

const NODES: &str = "/dev/dri";
/// The most hardware threads in a work-group.
const MAX_GROUP_THREADS: u32 = 64;
/// The fewest work-items in a hardware thread.
const MIN_SIMD: u32 = 8;

/// Why a render node is of no use.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// It cannot be opened or queried.
    #[error(transparent)]
    System(#[from] Error),
    /// Another kernel driver serves it.
    #[error("its kernel driver is {0}, not i915")]
    OtherDriver(String),
    /// It is an Intel GPU of another generation.
    #[error("the GPU with PCI id {0:#06x} is not supported")]
    Unsupported(u16),
}

/// The parts of a GPU that are not fused off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    /// Slices.
    pub slices: u32,
    /// Subslices in all; dual subslices on Gen12.
    pub subslices: u32,
    /// Execution units in all.
    pub eus: u32,
}

/// A place on the PCI bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "PCI's own terms")]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

impl PciAddress {
    /// Where every integrated GPU sits.
    const INTEGRATED: Self = Self { domain: 0, bus: 0, device: 2, function: 0 };

    /// The device that a link in sysfs leads to.
    pub(crate) fn of_link(link: &Path) -> Option<Self> {
        let target = fs::read_link(link).ok()?;
        let mut parts = target.file_name()?.to_str()?.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
        Some(Self { domain: parts.next()??, bus: parts.next()??, device: parts.next()??, function: parts.next()?? })
    }
}

/// A supported GPU.
#[derive(Debug)]
pub struct Adapter {
    /// Its render node.
    pub path: PathBuf,
    /// What its PCI id says about it.
    pub info: DeviceInfo,
    /// Its PCI revision.
    pub revision: u16,
    /// What it has to compute with.
    pub units: Units,
    /// Its timer.
    pub clock: Clock,
    pub(crate) address_space_size: u64,
    pub(crate) features: Features,
    pub(crate) generation: &'static dyn Generation,
}

impl Adapter {
    /// The machine's render nodes, in order.
    pub fn nodes() -> Vec<PathBuf> {
        let entries = fs::read_dir(NODES).into_iter().flatten().flatten();
        let is_render_node = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"renderD");
        let mut nodes: Vec<_> = entries.filter(is_render_node).map(|entry| entry.path()).collect();
        nodes.sort();
        nodes
    }

    /// Asks the kernel about the GPU behind the render node at `path`.
    pub fn probe(path: &Path) -> Result<Self, ProbeError> {
        let file = File::open(path)?;
        let driver = file.driver_name()?;
        if driver != "i915" {
            return Err(ProbeError::OtherDriver(driver));
        }
        let pci_id = file.parameter(I915_PARAM_CHIPSET_ID)? as u16;
        let info = DeviceInfo::from_pci_id(pci_id).ok_or(ProbeError::Unsupported(pci_id))?;
        Ok(Self {
            path: path.to_owned(),
            info,
            revision: file.parameter(I915_PARAM_REVISION)? as u16,
            units: file.units()?,
            address_space_size: file.address_space_size()?,
            features: file.features()?,
            generation: generation::select(info.generation()).ok_or(ProbeError::Unsupported(pci_id))?,
            clock: Clock::new(path, file.parameter(I915_PARAM_CS_TIMESTAMP_FREQUENCY)?, file),
        })
    }

    /// Hardware threads in each execution unit.
    pub fn threads_per_eu(&self) -> u32 {
        self.info.product.threads_per_eu()
    }

    /// The most work-items that a group of any kernel can have. A group runs on one subslice.
    pub fn max_work_group_size(&self) -> u32 {
        let threads = self.units.eus / self.units.subslices * self.threads_per_eu();
        1 << (threads.min(MAX_GROUP_THREADS) * MIN_SIMD).ilog2()
    }

    /// The size of the L3 cache in bytes.
    pub fn l3_size(&self) -> u64 {
        u64::from(self.generation.l3_kib(self)) * 1024
    }

    /// How many hardware threads run in lockstep.
    pub fn fused_threads(&self) -> u32 {
        self.generation.facts().fused_threads
    }

    /// The memory that the GPU can be given. A fifth of the machine's is left to everything else.
    pub fn memory_size(&self) -> u64 {
        memory::physical_memory().min(self.address_space_size) / 5 * 4 / memory::PAGE as u64 * memory::PAGE as u64
    }

    /// Whether memory can have the same address on the GPU as on the CPU.
    pub fn shares_addresses(&self) -> bool {
        self.address_space_size >= memory::CPU_ADDRESSES.end
    }

    /// The GPU's highest clock frequency in MHz, if sysfs is there to say.
    pub fn max_frequency(&self) -> Option<u32> {
        let mut cards = fs::read_dir(self.sysfs()?.join("drm")).ok()?.flatten();
        cards.find_map(|card| fs::read_to_string(card.path().join("gt_max_freq_mhz")).ok()?.trim().parse().ok())
    }

    /// Its place on the PCI bus.
    pub fn pci_address(&self) -> PciAddress {
        self.sysfs().and_then(|link| PciAddress::of_link(&link)).unwrap_or(PciAddress::INTEGRATED)
    }

    fn sysfs(&self) -> Option<PathBuf> {
        Some(Path::new("/sys/class/drm").join(self.path.file_name()?).join("device"))
    }

    /// The index of the cache policy for every surface.
    pub fn mocs(&self) -> u32 {
        CACHED_MOCS
    }

    /// An image's state, with what this GPU needs added.
    pub fn image_surface(&self, state: RenderSurfaceState, has_alpha: bool) -> RenderSurfaceState {
        state.with_mocs(self.mocs()).with_sample_tap_discard_disable(has_alpha && self.generation.facts().discards_taps)
    }

    /// The state through which a kernel reaches `size` bytes at `address`, which is a multiple of 4. Address 0 gives a
    /// surface that reads as zeros. A surface ends after 4 GiB.
    #[inline]
    pub fn buffer_surface(&self, address: u64, size: usize) -> RenderSurfaceState {
        RenderSurfaceState::new()
            .with_surface_type(if address == 0 { SurfaceType::Null } else { SurfaceType::Buffer })
            .with_format(RenderSurfaceState::FORMAT_RAW)
            .with_horizontal_alignment(SurfaceAlignment::Align4)
            .with_vertical_alignment(SurfaceAlignment::Align4)
            .with_mocs(self.mocs())
            .with_ia_coherent(true)
            .with_buffer_length((size as u64).next_multiple_of(4).clamp(4, RenderSurfaceState::MAX_BUFFER_LENGTH))
            .with_base_address(address)
    }
}
