//! The releases of Intel's compiler that the tests use, each with the Intel driver that was released beside it.

use std::path::{Path, PathBuf};

use niobe_commands::DeviceInfo;

use crate::unstable;

/// A release of IGC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Igc {
    /// Debian 12's IGC 1.0.12504, with Intel's driver 22.43
    Debian12,
    /// Debian unstable's IGC 1.0.17xxx, the last for Gen9 and Gen11, with Intel's legacy driver
    Legacy,
    /// Debian unstable's IGC 2, with Intel's newest driver
    Newest,
}

impl Igc {
    /// The releases that support the software GPU called `gpu`, oldest first.
    pub fn serving(gpu: &str) -> &'static [Self] {
        match DeviceInfo::from_name(gpu) {
            Some(gpu) if gpu.product.info().is_xe_lpg => &[Self::Newest],
            Some(gpu) if gpu.generation() < niobe_commands::Generation::Gen12Lp => &[Self::Debian12, Self::Legacy],
            _ => &[Self::Debian12, Self::Legacy, Self::Newest],
        }
    }

    /// The folder of its libraries. The first call downloads those of Debian unstable.
    pub fn libraries(self) -> &'static Path {
        match self {
            Self::Debian12 => "/usr/lib/x86_64-linux-gnu".as_ref(),
            Self::Legacy => unstable::legacy_libraries(),
            Self::Newest => unstable::libraries(),
        }
    }

    /// Intel's driver.
    pub fn intel_driver(self) -> PathBuf {
        self.libraries().join(match self {
            Self::Legacy => "intel-opencl/libigdrcl_legacy1.so",
            Self::Debian12 | Self::Newest => "intel-opencl/libigdrcl.so",
        })
    }
}
