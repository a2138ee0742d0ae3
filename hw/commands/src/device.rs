//! The supported GPUs: what a PCI id says about a part, for the driver, the software GPU and the tools alike.

mod products;
mod table;

pub use products::ProductInfo;

/// A generation of the architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Skylake to Comet Lake, Apollo Lake and Gemini Lake.
    Gen9,
    /// Ice Lake, Elkhart Lake and Jasper Lake.
    Gen11,
    /// Tiger Lake to Raptor Lake.
    Gen12Lp,
    /// Arc cards (Xe-HPG), and Meteor Lake and Arrow Lake (Xe-LPG), which share their commands.
    XeHpg,
}

/// A family of GPUs that take the same code and workarounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// Skylake.
    Skylake,
    /// Kaby Lake and Amber Lake.
    KabyLake,
    /// Coffee Lake, Whiskey Lake and Comet Lake.
    CoffeeLake,
    /// Apollo Lake, also called Broxton.
    ApolloLake,
    /// Gemini Lake.
    GeminiLake,
    /// Ice Lake.
    IceLake,
    /// Elkhart Lake and Jasper Lake.
    ElkhartLake,
    /// Tiger Lake.
    TigerLake,
    /// Rocket Lake.
    RocketLake,
    /// Desktop Alder Lake and Raptor Lake.
    AlderLakeS,
    /// Mobile Alder Lake and Raptor Lake.
    AlderLakeP,
    /// Alder Lake-N and Twin Lake.
    AlderLakeN,
    /// The largest Alchemist chip: Arc A580 to A770, and Flex 170.
    Dg2G10,
    /// The smallest Alchemist chip: Arc A310 to A380, and Flex 140.
    Dg2G11,
    /// The middle Alchemist chip: Arc A530M, A570M and Pro A60.
    Dg2G12,
    /// Meteor Lake with four Xe cores.
    MeteorLakeU,
    /// Meteor Lake with eight Xe cores.
    MeteorLakeH,
    /// Desktop Arrow Lake and Arrow Lake-U, which have the GPU of [`Self::MeteorLakeU`].
    ArrowLakeS,
    /// Arrow Lake-H.
    ArrowLakeH,
}

impl Product {
    /// Every product's row of the table.
    pub const ALL: &[ProductInfo] = &products::TABLE;

    /// Its row of the table.
    pub const fn info(self) -> &'static ProductInfo {
        &Self::ALL[self as usize]
    }

    /// Its generation.
    pub const fn generation(self) -> Generation {
        self.info().generation
    }
}

/// How a GPU's execution units are grouped. From Gen12 on a subslice here is a dual subslice, as it is for i915.
/// On Xe-HPG i915 reports all subslices as one slice; the hardware has four in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// Slices.
    pub slices: u32,
    /// Subslices in each slice.
    pub subslices_per_slice: u32,
    /// Execution units in each subslice.
    pub eus_per_subslice: u32,
}

impl Topology {
    /// All subslices.
    pub const fn subslices(self) -> u32 {
        self.slices * self.subslices_per_slice
    }

    /// All execution units.
    pub const fn eus(self) -> u32 {
        self.subslices() * self.eus_per_subslice
    }
}

/// One supported GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// Its PCI device id.
    pub pci_id: u16,
    /// Its family.
    pub product: Product,
    /// The name that Intel's driver reports for it.
    pub name: &'static str,
    /// Its nominal shape. A given chip may have units fused off; only i915 knows which.
    pub topology: Topology,
}

impl DeviceInfo {
    /// Every supported GPU.
    pub fn all() -> impl Iterator<Item = Self> {
        table::ROWS.iter().flat_map(|row| {
            row.ids.iter().map(|&pci_id| Self {
                pci_id,
                product: row.product,
                name: row.name,
                topology: row.topology,
            })
        })
    }

    /// The GPU with this PCI device id, if it is supported.
    pub fn from_pci_id(pci_id: u16) -> Option<Self> {
        Self::all().find(|device| device.pci_id == pci_id)
    }

    /// The GPU that a user means by a product's short name or a hexadecimal PCI id, in either letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let product = Product::ALL.iter().find(|product| product.short_name == name);
        let typical = product.map(|product| product.typical_pci_id);
        Self::from_pci_id(typical.or_else(|| u16::from_str_radix(name.strip_prefix("0x").unwrap_or(&name), 16).ok())?)
    }

    /// The subslices of an Xe-HPG part's chip, fused-off ones included. Thread ids count them all.
    pub const fn chip_subslices(&self) -> u32 {
        match self.product {
            Product::Dg2G10 => 32,
            Product::Dg2G11 => 8,
            Product::Dg2G12 => 16,
            _ => self.topology.subslices(),
        }
    }

    /// Whether it is one of the Flex cards (Arctic Sound-M), which have workarounds of their own.
    pub const fn is_flex(&self) -> bool {
        matches!(self.pci_id, 0x56c0..=0x56c2)
    }

    /// Its generation.
    pub const fn generation(&self) -> Generation {
        self.product.generation()
    }
}
