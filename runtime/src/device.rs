//! The platform and its devices, which are found once and last as long as the process.

use niobe_commands::Product;
use niobe_compiler::{self as compiler, Language, Target};
use niobe_debug_flags as flags;
use niobe_handles::object;
use niobe_hw::Adapter;
use once_cell::sync::{Lazy, OnceCell};

use crate::Ref;

/// The driver as a whole.
pub struct Platform {
    devices: Vec<Ref<Device>>,
}

object!(Platform, b"PLAT", survives_fork = true);

impl Platform {
    /// The platform, if the machine has a supported GPU.
    pub fn get() -> Option<&'static Ref<Self>> {
        static PLATFORM: Lazy<Option<Ref<Platform>>> = Lazy::new(|| {
            let mut devices: Vec<_> = Adapter::nodes()
                .iter()
                .filter_map(|node| Device::probe(node))
                .map(Ref::new)
                .collect();
            // Most programs take the first device, and a discrete GPU is the faster one.
            devices.sort_by_key(|device| device.adapter.device_memory().is_none());
            (!devices.is_empty()).then(|| Ref::new(Platform { devices }))
        });
        PLATFORM.as_ref()
    }

    /// Its devices; there is at least one.
    pub fn devices(&self) -> &[Ref<Device>] {
        &self.devices
    }
}

/// A GPU.
pub struct Device {
    adapter: &'static Adapter,
    target: Target,
    /// The answer to a query that programs repeat for each extension that they look for.
    pub extension_names: OnceCell<String>,
    /// What to add to its time to get the trace's. It is measured once, so that commands keep their distances.
    pub(crate) trace_offset: OnceCell<u64>,
}

object!(Device, b"DEVI", survives_fork = true);

impl Device {
    /// The bytes of local memory that a work-group can have.
    pub const LOCAL_MEMORY: u32 = niobe_commands::InterfaceDescriptor::MAX_SLM_BYTES;

    fn probe(node: &std::path::Path) -> Option<Self> {
        let is_wanted = |adapter: &Adapter| flags::FilterDeviceId.get().is_none_or(|id| id.0 == adapter.info.pci_id);
        let probed = Adapter::probe(node);
        if flags::PrintDebugMessages.get() {
            match &probed {
                Ok(adapter) if is_wanted(adapter) => flags::report!("{} is {}", node.display(), adapter.info.name),
                Ok(_) => flags::report!("{} is left out by FilterDeviceId", node.display()),
                Err(error) => flags::report!("{} is of no use: {error}", node.display()),
            }
        }
        let adapter = Box::leak(Box::new(probed.ok().filter(is_wanted)?));
        Some(Self {
            target: target_of(adapter),
            adapter,
            extension_names: OnceCell::new(),
            trace_offset: OnceCell::new(),
        })
    }

    /// The hardware.
    pub fn adapter(&self) -> &'static Adapter {
        self.adapter
    }

    /// What the compiler builds for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// What its kernels may use.
    pub fn language(&self) -> Language {
        Language::new(self.target)
    }

    /// The size of the largest memory object.
    pub fn max_allocation(&self) -> u64 {
        self.adapter.memory_size() / 2
    }

    /// Whether it has shared virtual memory, which takes an address space as large as the CPU's.
    pub fn has_svm(&self) -> bool {
        self.adapter.shares_addresses()
    }
}

/// What the compiler must know about `adapter`.
pub fn target_of(adapter: &Adapter) -> Target {
    let product = match adapter.info.product {
        Product::Skylake => compiler::Product::Skylake,
        Product::KabyLake => compiler::Product::KabyLake,
        Product::CoffeeLake => compiler::Product::CoffeeLake,
        Product::ApolloLake => compiler::Product::Broxton,
        Product::GeminiLake => compiler::Product::GeminiLake,
        Product::IceLake => compiler::Product::IceLake,
        Product::ElkhartLake => compiler::Product::ElkhartLake,
        Product::TigerLake => compiler::Product::TigerLake,
        Product::RocketLake => compiler::Product::RocketLake,
        Product::AlderLakeS => compiler::Product::AlderLakeS,
        Product::AlderLakeP => compiler::Product::AlderLakeP,
        Product::AlderLakeN => compiler::Product::AlderLakeN,
        Product::Dg2G10 | Product::Dg2G11 | Product::Dg2G12 => compiler::Product::Dg2,
        Product::MeteorLakeU | Product::MeteorLakeH => compiler::Product::MeteorLake,
        Product::ArrowLakeS | Product::ArrowLakeH => compiler::Product::ArrowLake,
    };
    let niobe_hw::Units { slices, subslices, eus } = adapter.units;
    let topology = compiler::Topology {
        slices,
        subslices,
        eus,
        threads_per_eu: adapter.product().threads_per_eu,
    };
    Target {
        product,
        device_id: adapter.info.pci_id,
        revision: adapter.revision,
        topology,
    }
}
