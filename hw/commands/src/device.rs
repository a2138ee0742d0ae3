//! The supported GPUs: what a PCI id says about a part, for the driver, the software GPU and the tools alike.

mod table;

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
    /// Every product, with its short name and the PCI id of a common part.
    pub const ALL: [(Self, &str, u16); 19] = [
        (Self::Skylake, "skl", 0x1912),
        (Self::KabyLake, "kbl", 0x5912),
        (Self::CoffeeLake, "cfl", 0x3e92),
        (Self::ApolloLake, "apl", 0x5a84),
        (Self::GeminiLake, "glk", 0x3184),
        (Self::IceLake, "icl", 0x8a52),
        (Self::ElkhartLake, "ehl", 0x4571),
        (Self::TigerLake, "tgl", 0x9a49),
        (Self::RocketLake, "rkl", 0x4c8a),
        (Self::AlderLakeS, "adl-s", 0x4680),
        (Self::AlderLakeP, "adl-p", 0x46a6),
        (Self::AlderLakeN, "adl-n", 0x46d0),
        (Self::Dg2G10, "dg2", 0x56a0),
        (Self::Dg2G11, "dg2-g11", 0x56a5),
        (Self::Dg2G12, "dg2-g12", 0x56b3),
        (Self::MeteorLakeU, "mtl-u", 0x7d45),
        (Self::MeteorLakeH, "mtl", 0x7d55),
        (Self::ArrowLakeS, "arl-s", 0x7d67),
        (Self::ArrowLakeH, "arl-h", 0x7d51),
    ];

    /// Its generation.
    pub const fn generation(self) -> Generation {
        match self {
            Self::Skylake | Self::KabyLake | Self::CoffeeLake | Self::ApolloLake | Self::GeminiLake => Generation::Gen9,
            Self::IceLake | Self::ElkhartLake => Generation::Gen11,
            Self::TigerLake | Self::RocketLake | Self::AlderLakeS | Self::AlderLakeP | Self::AlderLakeN => {
                Generation::Gen12Lp
            }
            Self::Dg2G10 | Self::Dg2G11 | Self::Dg2G12 => Generation::XeHpg,
            Self::MeteorLakeU | Self::MeteorLakeH | Self::ArrowLakeS | Self::ArrowLakeH => Generation::XeHpg,
        }
    }

    /// Its short name, such as `tgl`.
    pub const fn short_name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether it is a card with memory of its own.
    pub const fn has_device_memory(self) -> bool {
        matches!(self, Self::Dg2G10 | Self::Dg2G11 | Self::Dg2G12)
    }

    /// Whether it is Meteor Lake or Arrow Lake: integrated, with page attribute (PAT) indices.
    pub const fn is_xe_lpg(self) -> bool {
        matches!(
            self,
            Self::MeteorLakeU | Self::MeteorLakeH | Self::ArrowLakeS | Self::ArrowLakeH
        )
    }

    /// Whether its execution units have the systolic array that runs matrix instructions.
    pub const fn has_systolic_array(self) -> bool {
        self.has_device_memory() || matches!(self, Self::ArrowLakeH)
    }

    /// Whether the GPU shares the CPU's last-level cache, which makes new memory coherent.
    pub const fn has_llc(self) -> bool {
        !matches!(self, Self::ApolloLake | Self::GeminiLake) && !matches!(self.generation(), Generation::XeHpg)
    }

    /// The hardware threads of one execution unit.
    pub const fn threads_per_eu(self) -> u32 {
        match (self, self.generation()) {
            (Self::ApolloLake | Self::GeminiLake, _) => 6,
            (_, Generation::XeHpg) => 8,
            _ => 7,
        }
    }

    /// The width of a GPU virtual address.
    pub const fn address_bits(self) -> u32 {
        if matches!(self, Self::ElkhartLake) { 36 } else { 48 }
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
        let typical = Product::ALL
            .iter()
            .find(|(_, short_name, _)| *short_name == name)
            .map(|&(.., pci_id)| pci_id);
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
