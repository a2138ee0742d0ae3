//! The GPU that code is compiled for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A generation of GPUs with one instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Family {
    /// Skylake to Comet Lake.
    Gen9,
    /// Ice Lake, Elkhart Lake and Jasper Lake.
    Gen11,
    /// Tiger Lake to Raptor Lake.
    Gen12Lp,
    /// The Arc A-series cards (DG2).
    XeHpg,
    /// Meteor Lake and Arrow Lake: Xe-HPG's integrated variant, with doubles and other workarounds.
    XeLpg,
}

impl Family {
    /// All of them, oldest first.
    pub const ALL: [Self; 5] = [Self::Gen9, Self::Gen11, Self::Gen12Lp, Self::XeHpg, Self::XeLpg];

    /// IGC's `GFXCORE_FAMILY`.
    pub(crate) fn core(self) -> u32 {
        match self {
            Self::Gen9 => 12,
            Self::Gen11 => 15,
            Self::Gen12Lp => 18,
            Self::XeHpg | Self::XeLpg => 0xc07,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gen9 => "Gen9",
            Self::Gen11 => "Gen11",
            Self::Gen12Lp => "Gen12LP",
            Self::XeHpg => "Xe-HPG",
            Self::XeLpg => "Xe-LPG",
        })
    }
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
    Dg2 = 1270,
    MeteorLake = 1272,
    ArrowLake = 1273,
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
            Self::Dg2 => Family::XeHpg,
            Self::MeteorLake | Self::ArrowLake => Family::XeLpg,
        }
    }
}

/// How many execution resources a GPU has. IGC sizes local memory and private arrays by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topology {
    /// Enabled slices.
    pub slices: u32,
    /// Enabled subslices in all, as i915 counts them (dual subslices from Gen12LP on).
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
    /// A target whose code runs on all of `family`. Up to Gen12LP that is the first stepping, which needs every
    /// workaround, of the product with the fewest instructions. Later it is the one whose binaries Intel's driver
    /// accepts on the others that were sold; Arrow Lake-H's code differs from it only in the choice of registers.
    pub(crate) fn least_of(family: Family) -> Self {
        let (product, device_id, revision, subslices, eus, threads_per_eu) = match family {
            Family::Gen9 => (Product::Broxton, 0x5a84, 0, 3, 18, 7),
            Family::Gen11 => (Product::ElkhartLake, 0x4571, 0, 4, 32, 7),
            Family::Gen12Lp => (Product::TigerLake, 0x9a49, 0, 6, 96, 7),
            Family::XeHpg => (Product::Dg2, 0x56a0, 8, 32, 512, 8),
            Family::XeLpg => (Product::MeteorLake, 0x7d45, 8, 4, 64, 8),
        };
        Self {
            product,
            device_id,
            revision,
            topology: Topology {
                slices: 1,
                subslices,
                eus,
                threads_per_eu,
            },
        }
    }

    /// The value of the render block's `GMD_ID` register: an architecture, a release and a stepping. From Meteor Lake
    /// on, IGC chooses its workarounds by this and not by the PCI ids.
    pub(crate) fn render_block_id(&self) -> Option<u32> {
        const ARCHITECTURE: u32 = 12;
        const STEPPING_B0: u32 = 4;
        // The PCI revisions are those of `getProductConfigFromHwInfo` in Intel's driver.
        let (release, first_revision_of_b0) = match (self.product, self.device_id) {
            (Product::MeteorLake, 0x7d55 | 0x7dd5) => (71, 3),
            (Product::ArrowLake, _) if self.has_matrix_units() => (74, 6),
            (Product::MeteorLake | Product::ArrowLake, _) => (70, 3),
            _ => return None,
        };
        let stepping = if self.revision < first_revision_of_b0 {
            0
        } else {
            STEPPING_B0
        };
        Some(ARCHITECTURE << 22 | release << 14 | stepping)
    }

    /// Whether the GPU has the systolic arrays that multiply matrices. Arrow Lake has them only in its H models.
    pub fn has_matrix_units(&self) -> bool {
        matches!(
            (self.product, self.device_id),
            (Product::Dg2, _) | (Product::ArrowLake, 0x7d51 | 0x7dd1)
        )
    }
}
