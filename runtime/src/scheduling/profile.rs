//! When a command went through each stage, on its device's clock.

use niobe_hw::GpuTimer;

/// The times of a complete command in nanoseconds. None is before the one above it.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// When it was enqueued.
    pub queued: u64,
    /// When nothing on the host held it back any more.
    pub submitted: u64,
    /// When it started.
    pub started: u64,
    /// When it ended.
    pub ended: u64,
}

/// What is known of a command's times.
pub struct Profile {
    /// If the command ran on the GPU, the start and the end are only bounds.
    host: Times,
    gpu: Option<GpuTimer>,
    /// When it was given to the copy engine, of whose work the timer sees only the end.
    pub started_elsewhere: Option<u64>,
}

impl Profile {
    /// That of a command that started on the host as soon as it was `submitted`.
    pub fn new([queued, submitted, ended]: [u64; 3], gpu: Option<GpuTimer>) -> Box<Self> {
        let host = Times {
            queued,
            submitted,
            started: submitted,
            ended,
        };
        Box::new(Self {
            host,
            gpu,
            started_elsewhere: None,
        })
    }

    /// The command has run.
    pub fn times(&self) -> Times {
        let host = self.host;
        let [started, ended] = self.gpu.as_ref().map_or([host.started, host.ended], GpuTimer::read);
        let started = self.started_elsewhere.map_or(started, |earlier| earlier.min(started));
        // The host's times are extrapolated and the GPU's are exact, so the host's give way.
        let submitted = host.submitted.min(started);
        Times {
            queued: host.queued.min(submitted),
            submitted,
            started,
            ended,
        }
    }
}
