//! The `NIOBESIM_*` environment variables, read once. A bad name or value ends the process.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use niobe_commands::{DeviceInfo, Product};

use crate::faults::Feature;
use crate::report;

const PREFIX: &str = "NIOBESIM_";

/// The settings of this process. `docs/software-gpu.md` describes each.
pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings::default();
    for (variable, value) in std::env::vars_os() {
        if let Some(name) = variable.to_str().and_then(|variable| variable.strip_prefix(PREFIX))
            && let Err(problem) = settings.set(name, &value)
        {
            report::exit(format_args!("{PREFIX}{name}: {problem}"));
        }
    }
    if !settings.gpus.is_empty() && settings.folder.is_none() {
        report::exit(format_args!(
            "{PREFIX}DIR must name a folder for the run; `niobe run` sets it"
        ));
    }
    settings
});

#[derive(Debug, Default)]
pub struct Settings {
    pub gpus: Vec<DeviceInfo>,
    /// Holds the stand-ins for `/dev/dri` and sysfs, and the findings of all processes of the run.
    pub folder: Option<PathBuf>,
    pub strict: bool,
    pub foreign_driver: bool,
    pub check_kernels: bool,
    pub skip_kernels: bool,
    pub trace: bool,
    pub report: Option<PathBuf>,
    /// The machine's memory as programs are told it, in MiB.
    pub memory_mib: Option<std::num::NonZeroU32>,
    /// A card's own memory, and how much of it the CPU can reach.
    pub device_memory_mib: Option<std::num::NonZeroU32>,
    pub bar_mib: Option<std::num::NonZeroU32>,

    /// Runs batches late and out of order, with delays made from this seed.
    pub late_seed: Option<u64>,
    /// How long each walker keeps the GPU busy, on the GPU's clock.
    pub walker_time: Duration,
    /// How many walkers come before the first that takes that time.
    pub quick_walkers: u32,
    /// The same for each copy or fill of the copy engine.
    pub blit_time: Duration,
    /// How much faster than the host's that clock runs meanwhile.
    pub clock_scale: Option<std::num::NonZeroU32>,
    /// The timestamp counter's first value.
    pub clock_start: u64,
    /// How long a walker may really run before it counts as hung.
    pub hang_after: Option<Duration>,

    pub fail_ioctl: Vec<u64>,
    pub fail_mmap: Vec<u64>,
    pub interrupt_every: Option<std::num::NonZeroU64>,
    pub hang_batch: Vec<u64>,
    pub hidden: Vec<Feature>,
}

impl Settings {
    fn set(&mut self, name: &str, raw: &OsStr) -> Result<(), String> {
        let value = &raw.to_string_lossy();
        match name {
            "GPUS" => self.gpus = list(value, gpu)?,
            "DIR" => self.folder = Some(raw.into()),
            "STRICT" => self.strict = switch(value)?,
            "FOREIGN_DRIVER" => self.foreign_driver = switch(value)?,
            "CHECK_KERNELS" => self.check_kernels = switch(value)?,
            "SKIP_KERNELS" => self.skip_kernels = switch(value)?,
            "TRACE" => self.trace = switch(value)?,
            "REPORT" => self.report = Some(raw.into()),
            "MEMORY_MIB" => self.memory_mib = Some(number(value)?),
            "DEVICE_MEMORY_MIB" => self.device_memory_mib = Some(number(value)?),
            "BAR_MIB" => self.bar_mib = Some(number(value)?),
            "LATE" => self.late_seed = Some(number(value)?),
            "QUICK_WALKERS" => self.quick_walkers = number(value)?,
            "WALKER_US" => self.walker_time = Duration::from_micros(number(value)?),
            "BLIT_US" => self.blit_time = Duration::from_micros(number(value)?),
            "CLOCK_SCALE" => self.clock_scale = Some(number(value)?),
            "CLOCK_START" => self.clock_start = number(value)?,
            "HANG_AFTER_MS" => self.hang_after = Some(Duration::from_millis(number(value)?)),
            "FAIL_IOCTL" => self.fail_ioctl = list(value, number)?,
            "FAIL_MMAP" => self.fail_mmap = list(value, number)?,
            "INTERRUPT_EVERY" => self.interrupt_every = Some(number(value)?),
            "HANG_BATCH" => self.hang_batch = list(value, number)?,
            "HIDE" => self.hidden = list(value, str::parse)?,
            _ => return Err("there is no such setting".into()),
        }
        Ok(())
    }
}

fn switch(value: &str) -> Result<bool, String> {
    match value.trim().to_ascii_lowercase().as_str() {
        "1" | "true" => Ok(true),
        "0" | "false" | "" => Ok(false),
        _ => Err(format!("{value:?} is neither 0 nor 1")),
    }
}

fn number<T: FromStr<Err: std::fmt::Display>>(value: &str) -> Result<T, String> {
    value.trim().parse().map_err(|error| format!("{value:?}: {error}"))
}

fn list<T>(value: &str, item: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    value
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(item)
        .collect()
}

fn gpu(name: &str) -> Result<DeviceInfo, String> {
    DeviceInfo::from_name(name).ok_or_else(|| {
        let names = Vec::from_iter(Product::ALL.iter().map(|product| product.short_name)).join(", ");
        format!("there is no software GPU {name:?}; choose one of {names}, or the PCI id of such a part")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(name: &str, value: &str) -> Result<Settings, String> {
        let mut settings = Settings::default();
        settings.set(name, value.as_ref()).map(|()| settings)
    }

    #[test]
    fn lists_ignore_spaces_and_letter_case() {
        let gpus = parsed("GPUS", " TGL, 0x1912,").unwrap().gpus;
        assert_eq!(gpus.iter().map(|gpu| gpu.pci_id).collect::<Vec<_>>(), [0x9a49, 0x1912]);
        assert_eq!(
            parsed("HIDE", "Userptr, syncobj").unwrap().hidden,
            [Feature::Userptr, Feature::Syncobj]
        );
    }

    #[test]
    fn a_bad_name_or_value_is_refused_with_its_cause() {
        assert!(parsed("GPUS", "tiger").unwrap_err().contains("skl, kbl"));
        assert!(parsed("STRICT", "yes please").unwrap_err().contains("neither 0 nor 1"));
        assert!(parsed("CLOCK_SCALE", "0").unwrap_err().contains("zero"));
        assert!(parsed("STRIKT", "1").unwrap_err().contains("no such setting"));
    }
}
