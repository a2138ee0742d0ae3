//! Failures on request: ioctls and mappings that fail, interruptions, missing kernel features and hangs.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use niobe_probe::Counter;

use crate::settings::SETTINGS;
use crate::statistics;

/// Something that an older or differently built kernel lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Userptr,
    UserptrProbe,
    MmapOffset,
    CreateExt,
    Syncobj,
    SharedVm,
    Topology,
    TimestampFrequency,
    RegisterRead,
}

impl Feature {
    const NAMES: [(&str, Self); 9] = [
        ("userptr", Self::Userptr),
        ("userptr-probe", Self::UserptrProbe),
        ("mmap-offset", Self::MmapOffset),
        ("create-ext", Self::CreateExt),
        ("syncobj", Self::Syncobj),
        ("shared-vm", Self::SharedVm),
        ("topology", Self::Topology),
        ("timestamp-frequency", Self::TimestampFrequency),
        ("register-read", Self::RegisterRead),
    ];

    pub fn is_present(self) -> bool {
        !SETTINGS.hidden.contains(&self)
    }
}

impl FromStr for Feature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, feature)| feature).ok_or_else(|| {
            format!(
                "there is no feature {text:?}; choose from {}",
                Self::NAMES.map(|(name, _)| name).join(", ")
            )
        })
    }
}

/// Counts the occasions for each kind of fault, from 1.
#[derive(Default)]
pub struct Faults {
    ioctls: AtomicU64,
    interruptible: AtomicU64,
    mappings: AtomicU64,
    batches: AtomicU64,
    hang_next: AtomicBool,
}

impl Faults {
    /// The error number with which the ioctl now starting is to fail, if any. A retry does not move the count of
    /// [`Settings::fail_ioctl`](crate::settings::Settings::fail_ioctl) on.
    pub fn ioctl_error(&self) -> Option<i32> {
        if let Some(period) = SETTINGS.interrupt_every {
            // One more than the period, so that even a period of 1 lets each retry through.
            let (occasion, period) = (next(&self.interruptible), period.get() + 1);
            if injected(occasion % period == 1) {
                return Some(if (occasion / period) % 2 == 0 {
                    libc::EINTR
                } else {
                    libc::EAGAIN
                });
            }
        }
        injected(SETTINGS.fail_ioctl.contains(&next(&self.ioctls))).then_some(libc::ENOMEM)
    }

    pub fn mapping_fails(&self) -> bool {
        injected(SETTINGS.fail_mmap.contains(&next(&self.mappings)))
    }

    /// Asked at each batch's first walker, copy or fill.
    pub fn batch_hangs(&self) -> bool {
        injected(SETTINGS.hang_batch.contains(&next(&self.batches)) | self.hang_next.swap(false, Relaxed))
    }

    pub fn hang_next_batch(&self) {
        self.hang_next.store(true, Relaxed);
    }
}

fn next(occasions: &AtomicU64) -> u64 {
    occasions.fetch_add(1, Relaxed) + 1
}

fn injected(happens: bool) -> bool {
    if happens {
        statistics::add(Counter::InjectedFaults, 1);
    }
    happens
}
