//! The GPU that code is compiled for.

use serde::{Deserialize, Serialize};

/// A generation of GPUs with one instruction set. The values are IGC's `GFXCORE_FAMILY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Family {
    /// Skylake to Comet Lake.
    Gen9 = 12,
    /// Ice Lake, Elkhart Lake and Jasper Lake.
    Gen11 = 15,
    /// Tiger Lake to Raptor Lake.
    Gen12Lp = 18,
}

/// A product, as far as the compiler tells them apart. The values are IGC's `PRODUCT_FAMILY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Product {
    Skylake = 18,
    KabyLake = 19,
    /// Also Whiskey Lake and Comet Lake.
    CoffeeLake = 20,
    Broxton = 22,
    GeminiLake = 23,
    IceLake = 26,
    /// Also Jasper Lake.
    ElkhartLake = 28,
    TigerLake = 29,
    RocketLake = 30,
    /// Also Raptor Lake S.
    AlderLakeS = 31,
    /// Also Raptor Lake P and U.
    AlderLakeP = 32,
    AlderLakeN = 33,
}

impl Product {
    /// The product's generation.
    pub fn family(self) -> Family {
        match self {
            Self::Skylake | Self::KabyLake | Self::CoffeeLake | Self::Broxton | Self::GeminiLake => Family::Gen9,
            Self::IceLake | Self::ElkhartLake => Family::Gen11,
            Self::TigerLake | Self::RocketLake | Self::AlderLakeS | Self::AlderLakeP | Self::AlderLakeN => {
                Family::Gen12Lp
            }
        }
    }
}

/// How many execution resources a GPU has. IGC sizes local memory and private arrays by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topology {
    /// Enabled slices.
    pub slices: u32,
    /// Enabled subslices in all, as i915 counts them (dual subslices on Gen12LP).
    pub subslices: u32,
    /// Enabled execution units in all.
    pub eus: u32,
    /// Hardware threads in each execution unit.
    pub threads_per_eu: u32,
}

/// Everything about a GPU that the generated code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The product.
    pub product: Product,
    /// The PCI device id.
    pub device_id: u16,
    /// The PCI revision, which selects the compiler's workarounds.
    pub revision: u16,
    /// The execution resources.
    pub topology: Topology,
}

impl Target {
    /// A target whose code runs on all of `family`: the first stepping, which needs every workaround, of the product
    /// with the fewest instructions.
    pub(crate) fn least_of(family: Family) -> Self {
        let (product, device_id, subslices, eus) = match family {
            Family::Gen9 => (Product::Broxton, 0x5a84, 3, 18),
            Family::Gen11 => (Product::ElkhartLake, 0x4571, 4, 32),
            Family::Gen12Lp => (Product::TigerLake, 0x9a49, 6, 96),
        };
        Self { product, device_id, revision: 0, topology: Topology { slices: 1, subslices, eus, threads_per_eu: 7 } }
    }
}
