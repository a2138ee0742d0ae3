//! Finds the GPUs and says what each can do.

use std::fs;
use std::path::{Path, PathBuf};

use niobe_commands::mipmap::MipChain;
use niobe_commands::tiling::Tiling;
use niobe_commands::{DeviceInfo, RenderSurfaceState, SurfaceType};
use niobe_i915_sys::{I915_PARAM_CHIPSET_ID, I915_PARAM_CS_TIMESTAMP_FREQUENCY, I915_PARAM_REVISION};

use crate::generation::{self, Generation};
use crate::i915::{Features, File};
use crate::{Clock, Error, memory};

const NODES: &str = "/dev/dri";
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
    /// Subslices in all; dual subslices from Gen12 on.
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
    const INTEGRATED: Self = Self {
        domain: 0,
        bus: 0,
        device: 2,
        function: 0,
    };

    /// The device that a link in sysfs leads to.
    pub(crate) fn of_link(link: &Path) -> Option<Self> {
        let target = fs::read_link(link).ok()?;
        let mut parts = target
            .file_name()?
            .to_str()?
            .split([':', '.'])
            .map(|part| u32::from_str_radix(part, 16).ok());
        Some(Self {
            domain: parts.next()??,
            bus: parts.next()??,
            device: parts.next()??,
            function: parts.next()??,
        })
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
    /// What the surface of every buffer starts from. Its cache policies serve all other memory too.
    pub(crate) buffer_surface: RenderSurfaceState,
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
        let generation = generation::select(info.generation());
        let raw = RenderSurfaceState::new().with_format(RenderSurfaceState::FORMAT_RAW);
        let buffer_surface = generation.finish_surface(info.product, raw);
        Ok(Self {
            path: path.to_owned(),
            info,
            revision: file.parameter(I915_PARAM_REVISION)? as u16,
            units: file.units()?,
            address_space_size: file.address_space_size()?,
            features: file.features(info)?,
            generation,
            buffer_surface: buffer_surface.with_ia_coherent(generation.facts().buffers_snoop),
            clock: Clock::new(path, file.parameter(I915_PARAM_CS_TIMESTAMP_FREQUENCY)?, file),
        })
    }

    /// Hardware threads in each execution unit.
    pub fn threads_per_eu(&self) -> u32 {
        self.info.product.threads_per_eu()
    }

    /// How many threads a subslice runs at once. With `large_registers` each takes the room of two.
    pub fn threads_per_subslice(&self, large_registers: bool) -> u32 {
        (self.units.eus / self.units.subslices * self.threads_per_eu()) >> u32::from(large_registers)
    }

    /// The most work-items that a group can have, whatever the width of its kernel. A group runs on one subslice.
    pub fn max_work_group_size(&self) -> u32 {
        let threads = self
            .threads_per_subslice(false)
            .min(self.generation.facts().max_group_threads);
        1 << (threads * MIN_SIMD).ilog2()
    }

    /// The size of the L3 cache in bytes.
    pub fn l3_size(&self) -> u64 {
        u64::from(self.generation.l3_kib(self)) * 1024
    }

    /// How many hardware threads run in lockstep.
    pub fn fused_threads(&self) -> u32 {
        self.generation.facts().fused_threads
    }

    /// The memory that buffers can take. A twentieth of a card's is left to kernels and their scratch memory, and a
    /// fifth of the machine's to everything else.
    pub fn memory_size(&self) -> u64 {
        let shared = || memory::physical_memory().min(self.address_space_size) / 5 * 4;
        let size = self
            .features
            .device_memory
            .map_or_else(shared, |region| region.size / 20 * 19);
        size / memory::PAGE as u64 * memory::PAGE as u64
    }

    /// The size of a card's own memory, and how much of it the BAR shows.
    pub fn device_memory(&self) -> Option<(u64, u64)> {
        self.features.device_memory.map(|region| (region.size, region.visible))
    }

    /// Whether memory can have the same address on the GPU as on the CPU.
    pub fn shares_addresses(&self) -> bool {
        self.address_space_size >= memory::CPU_ADDRESSES.end
    }

    /// The GPU's highest clock frequency in MHz, if sysfs is there to say.
    pub fn max_frequency(&self) -> Option<u32> {
        let mut cards = fs::read_dir(self.sysfs()?.join("drm")).ok()?.flatten();
        cards.find_map(|card| {
            fs::read_to_string(card.path().join("gt_max_freq_mhz"))
                .ok()?
                .trim()
                .parse()
                .ok()
        })
    }

    /// Its place on the PCI bus.
    pub fn pci_address(&self) -> PciAddress {
        self.sysfs()
            .and_then(|link| PciAddress::of_link(&link))
            .unwrap_or(PciAddress::INTEGRATED)
    }

    fn sysfs(&self) -> Option<PathBuf> {
        Some(Path::new("/sys/class/drm").join(self.path.file_name()?).join("device"))
    }

    /// The tiling that suits its images.
    pub fn tiling(&self) -> Tiling {
        Tiling::tall(self.info.generation())
    }

    /// An image's state, with what this GPU needs added.
    pub fn image_surface(&self, state: RenderSurfaceState, has_alpha: bool) -> RenderSurfaceState {
        self.generation
            .finish_surface(self.info.product, state)
            .with_sample_tap_discard_disable(has_alpha && self.generation.facts().discards_taps)
    }

    /// Where the sampler looks for the mip levels of an image of the type and size that `state` has.
    pub fn mip_chain(&self, state: RenderSurfaceState, texel_size: usize) -> MipChain {
        let state = self.image_surface(state, false);
        MipChain::of(&state, self.info.generation(), texel_size).expect("every generation sets the alignments")
    }

    /// The state through which a kernel reaches `size` bytes at `address`, which is a multiple of 4. Address 0 gives a
    /// surface that reads as zeros. A surface ends after 4 GiB.
    #[inline]
    pub fn buffer_surface(&self, address: u64, size: usize) -> RenderSurfaceState {
        self.buffer_surface
            .with_surface_type(if address == 0 {
                SurfaceType::Null
            } else {
                SurfaceType::Buffer
            })
            .with_buffer_length(
                (size as u64)
                    .next_multiple_of(4)
                    .clamp(4, RenderSurfaceState::MAX_BUFFER_LENGTH),
            )
            .with_base_address(address)
    }

    /// The same `surface`, for writes that must leave the rest of their cache lines to the CPU.
    pub fn past_l3(&self, surface: RenderSurfaceState) -> RenderSurfaceState {
        surface.with_mocs(self.generation.policy_past_l3(self.info.product))
    }
}
