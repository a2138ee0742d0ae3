//! The GPU's two notions of time.
//!
//! The timestamp follows the host's clock. Time limits cannot, because the model is far slower than a GPU and the
//! host may be busy; they go by *modelled* time, which passes only when the settings say that the GPU spends some.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use niobe_commands::{DeviceInfo, Generation, register};

use crate::settings::SETTINGS;

pub struct Clock {
    /// The timestamp's ticks per second.
    pub frequency: u32,
    origin: Instant,
    modelled_nanoseconds: AtomicU64,
}

impl Clock {
    pub fn new(device: DeviceInfo) -> Self {
        let is_gen9_core = device.generation() == Generation::Gen9 && device.product.info().has_llc;
        let frequency = if is_gen9_core { 12_000_000 } else { 19_200_000 };
        Self {
            frequency,
            origin: Instant::now(),
            modelled_nanoseconds: AtomicU64::new(0),
        }
    }

    /// The timestamp register. On a scaled clock it also counts the modelled time that the host did not wait out.
    pub fn timestamp(&self) -> u64 {
        let modelled = self.modelled();
        let elapsed = self.origin.elapsed() + (modelled - modelled / scale());
        let ticks = elapsed.as_nanos() * u128::from(self.frequency) / Duration::from_secs(1).as_nanos();
        // Drivers take a zero in memory for a timestamp that has not been written.
        (SETTINGS.clock_start.wrapping_add(ticks as u64) % (1 << register::TIMESTAMP_BITS)).max(1)
    }

    pub fn modelled(&self) -> Duration {
        Duration::from_nanos(self.modelled_nanoseconds.load(Relaxed))
    }

    /// Keeps the calling thread for `modelled` time.
    pub fn spend(&self, modelled: Duration) {
        if !modelled.is_zero() {
            std::thread::sleep(modelled / scale());
            self.modelled_nanoseconds.fetch_add(modelled.as_nanos() as u64, Relaxed);
        }
    }

    /// Keeps the calling thread for `real` time, which counts as modelled time too.
    pub fn spend_real(&self, real: Duration) {
        self.spend(real * scale());
    }
}

fn scale() -> u32 {
    SETTINGS.clock_scale.map_or(1, std::num::NonZero::get)
}
