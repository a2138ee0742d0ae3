//! Finds the GPUs and says what each can do.

mod clock;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

pub use clock::Clock;
pub(crate) use clock::Reading;
use niobe_commands::mipmap::MipChain;
use niobe_commands::tiling::Tiling;
use niobe_commands::{
    DeviceInfo, Generation, L1Policy, ProductInfo, RenderSurfaceState, RowAlignment, SurfaceAlignment, SurfaceType,
};
use niobe_host::{Mutex, PerProcess};

use crate::Result;
use crate::cpu::{PAGE, physical_memory};
use crate::kmd::{self, Engine, Node, ProbeError, Units, Vm};

/// One past the highest address that `mmap` gives out.
pub const CPU_ADDRESS_END: u64 = 1 << 47;
/// Address spaces get an open node each up to this many, and share them beyond. i915 counts hangs against the node.
const MAX_OPEN_NODES: usize = 16;
const NODES: &str = "/dev/dri";
/// The fewest work-items in a hardware thread.
const MIN_SIMD: u32 = 8;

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
    pub fn of_link(link: &Path) -> Option<Self> {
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
    vram: Option<(u64, u64)>,
    /// The node that was probed. In a forked child it serves only to open others.
    node: Arc<Node>,
    open_nodes: PerProcess<Mutex<Vec<Weak<Node>>>>,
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

    /// Asks the kernel driver about the GPU behind the render node at `path`.
    pub fn probe(path: &Path) -> std::result::Result<Self, ProbeError> {
        let (node, properties) = kmd::probe(path)?;
        let (node, product) = (Arc::new(node), properties.info.product.info());
        let raw = RenderSurfaceState::new().with_format(RenderSurfaceState::FORMAT_RAW);
        Ok(Self {
            path: path.to_owned(),
            info: properties.info,
            revision: properties.revision,
            units: properties.units,
            clock: Clock::new(node.clone(), properties.timestamp_hertz),
            address_space_size: properties.address_space_size,
            vram: properties.vram,
            node,
            open_nodes: PerProcess::new(),
            buffer_surface: finish_surface(product, raw).with_ia_coherent(product.buffers_snoop),
        })
    }

    /// A new GPU address space, on a node that has had no hang.
    pub(crate) fn create_vm(&self) -> Result<Vm> {
        let mut nodes = self.open_nodes.get().lock();
        nodes.retain(|node| node.upgrade().is_some_and(|node| !node.has_hung()));
        let least_used = nodes.iter().min_by_key(|node| node.strong_count());
        let node = match least_used
            .filter(|_| nodes.len() >= MAX_OPEN_NODES)
            .and_then(Weak::upgrade)
        {
            Some(node) => node,
            None => {
                let node = Arc::new(Node::new(self.node.reopen()?));
                nodes.push(Arc::downgrade(&node));
                node
            }
        };
        drop(nodes);
        Vm::new(node)
    }

    /// Its row of the product table.
    pub fn product(&self) -> &'static ProductInfo {
        self.info.product.info()
    }

    /// The engine that runs kernels.
    pub(crate) fn kernel_engine(&self) -> Engine {
        if self.product().has_compute_engine {
            Engine::Compute
        } else {
            Engine::Render
        }
    }

    /// How many threads a subslice runs at once. With `large_registers` each takes the room of two.
    pub fn threads_per_subslice(&self, large_registers: bool) -> u32 {
        (self.units.eus / self.units.subslices * self.product().threads_per_eu) >> u32::from(large_registers)
    }

    /// The most work-items that a group can have, whatever the width of its kernel. A group runs on one subslice.
    pub fn max_work_group_size(&self) -> u32 {
        let threads = self.threads_per_subslice(false).min(self.product().max_group_threads);
        1 << (threads * MIN_SIMD).ilog2()
    }

    /// The size of the L3 cache in bytes.
    pub fn l3_size(&self) -> u64 {
        u64::from((self.product().l3_kib)(self.units.slices, self.units.subslices)) * 1024
    }

    /// The memory that buffers can take. A twentieth of VRAM is left to kernels and their scratch memory, and a
    /// fifth of the machine's to everything else.
    pub fn memory_size(&self) -> u64 {
        let shared = || physical_memory().min(self.address_space_size) / 5 * 4;
        let size = self.vram.map_or_else(shared, |(size, _)| size / 20 * 19);
        size / PAGE as u64 * PAGE as u64
    }

    /// The size of a discrete GPU's VRAM, and how much of it the BAR shows.
    pub fn device_memory(&self) -> Option<(u64, u64)> {
        self.vram
    }

    /// Whether memory can have the same address on the GPU as on the CPU.
    pub fn shares_addresses(&self) -> bool {
        self.address_space_size >= CPU_ADDRESS_END
    }

    /// The GPU's highest clock frequency in MHz, if sysfs is there to say.
    pub fn max_frequency(&self) -> Option<u32> {
        let mut cards = fs::read_dir(self.sysfs()?.join("drm")).ok()?.flatten();
        let text = cards.find_map(|card| fs::read_to_string(card.path().join("gt_max_freq_mhz")).ok())?;
        text.trim().parse().ok()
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
        finish_surface(self.product(), state).with_sample_tap_discard_disable(has_alpha && self.product().discards_taps)
    }

    /// Where the sampler looks for the mip levels of an image of the type and size that `state` has.
    pub fn mip_chain(&self, state: RenderSurfaceState, texel_size: usize) -> MipChain {
        let state = self.image_surface(state, false);
        MipChain::of(&state, self.info.generation(), texel_size).expect("every generation sets the alignments")
    }

    /// The state through which a kernel reaches `size` bytes at `address`, which is a multiple of 4. Address 0 gives a
    /// surface that reads as zeros. A surface ends after 4 GiB.
    pub fn buffer_surface(&self, address: u64, size: usize) -> RenderSurfaceState {
        use SurfaceType::{Buffer, Null};
        let length = (size as u64).next_multiple_of(4);
        self.buffer_surface
            .with_surface_type(if address == 0 { Null } else { Buffer })
            .with_buffer_length(length.clamp(4, RenderSurfaceState::MAX_BUFFER_LENGTH))
            .with_base_address(address)
    }

    /// The same `surface`, for writes that must leave the rest of their cache lines to the CPU.
    pub fn bypassing_l3(&self, surface: RenderSurfaceState) -> RenderSurfaceState {
        surface.with_mocs(self.product().uncached_mocs)
    }
}

/// Gives a surface state its alignments and cache policies.
fn finish_surface(product: &ProductInfo, state: RenderSurfaceState) -> RenderSurfaceState {
    let state = state
        .with_vertical_alignment(SurfaceAlignment::Align4)
        .with_mocs(product.cached_mocs);
    if product.generation < Generation::XeHpg {
        return state.with_horizontal_alignment(SurfaceAlignment::Align4);
    }
    // As in Intel's driver, L1 writes back only a discrete GPU's buffers. The untyped flush would not cover images.
    let writes_back = product.has_vram && state.format() == RenderSurfaceState::FORMAT_RAW;
    let l1 = if writes_back {
        L1Policy::WriteBack
    } else {
        L1Policy::WriteBypass
    };
    state.with_row_alignment(RowAlignment::Bytes128).with_l1_policy(l1)
}
