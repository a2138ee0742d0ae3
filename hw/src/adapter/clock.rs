//! The GPU's clock, as nanoseconds that never wrap or go back.
//!
//! Reading the counter is an ioctl that wakes the device, so it is read now and then, and the time in between is
//! extrapolated from the host's clock.

use std::sync::Arc;

use niobe_commands::register::TIMESTAMP_BITS;
use niobe_host::{Mutex, PerProcess, monotonic_ns};

use crate::Result;
use crate::kmd::Node;

const NS_PER_SECOND: u64 = 1_000_000_000;
const TICK_MASK: u64 = (1 << TIMESTAMP_BITS) - 1;
/// How long one reading serves. The two clocks drift apart by a few microseconds in this time.
const READING_LIFE_NS: u64 = 50_000_000;

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    ticks: u64,
    device_ns: u64,
    host_ns: u64,
}

#[derive(Clone, Copy, Debug)]
struct Frequency(u64);

impl Frequency {
    /// The time that the counter takes from one value to another, wrapping at most once.
    fn ns_between(self, from: u64, to: u64) -> u64 {
        let ticks = to.wrapping_sub(from) & TICK_MASK;
        ticks / self.0 * NS_PER_SECOND + ticks % self.0 * NS_PER_SECOND / self.0
    }

    /// The reading that follows `last`. The host's clock says how often the counter has wrapped in between.
    fn advance(self, last: Reading, ticks: u64, host_ns: u64) -> Reading {
        let (period, counted) = (self.ns_between(0, TICK_MASK), self.ns_between(last.ticks, ticks));
        let wraps = (host_ns - last.host_ns + period / 2).saturating_sub(counted) / period;
        Reading {
            ticks,
            device_ns: last.device_ns + counted + wraps * period,
            host_ns,
        }
    }
}

#[derive(Debug, Default)]
struct State {
    node: Option<Arc<Node>>,
    reading: Option<Reading>,
    latest_ns: u64,
}

/// A GPU's timer.
#[derive(Debug)]
pub struct Clock {
    probed: Arc<Node>,
    frequency: Frequency,
    state: PerProcess<Mutex<State>>,
}

impl Clock {
    pub(crate) fn new(node: Arc<Node>, hertz: u64) -> Self {
        let clock = Self {
            probed: node.clone(),
            frequency: Frequency(hertz),
            state: PerProcess::new(),
        };
        clock.state.get().lock().node = Some(node);
        clock
    }

    /// The length of a tick in nanoseconds.
    pub fn resolution_ns(&self) -> u64 {
        self.frequency.ns_between(0, 1).max(1)
    }

    /// The host's time.
    pub fn host_ns() -> u64 {
        monotonic_ns()
    }

    /// The GPU's time.
    pub fn now_ns(&self) -> Result<u64> {
        Ok(self.now()?.0)
    }

    /// The GPU's time, and the reading that it was extrapolated from.
    pub(crate) fn now(&self) -> Result<(u64, Reading)> {
        let mut state = self.state.get().lock();
        let host_ns = monotonic_ns();
        let reading = match state.reading {
            Some(reading) if host_ns - reading.host_ns < READING_LIFE_NS => reading,
            _ => self.read(&mut state)?,
        };
        state.latest_ns = state
            .latest_ns
            .max(reading.device_ns + host_ns.saturating_sub(reading.host_ns));
        Ok((state.latest_ns, reading))
    }

    /// The times of two values of the counter that came, in this order, after `reading`.
    pub(crate) fn interval(&self, reading: Reading, [start, end]: [u64; 2]) -> [u64; 2] {
        let start_ns = reading.device_ns + self.frequency.ns_between(reading.ticks, start);
        [start_ns, start_ns + self.frequency.ns_between(start, end)]
    }

    fn read(&self, state: &mut State) -> Result<Reading> {
        let node = match &state.node {
            Some(node) => node,
            None => state.node.insert(Arc::new(Node::new(self.probed.reopen()?))),
        };
        // The host's clock is read second, so that an extrapolated time is never ahead of the GPU's.
        let (ticks, host_ns) = (node.timestamp()?, monotonic_ns());
        let first = Reading {
            ticks,
            device_ns: host_ns,
            host_ns,
        };
        let advance = |last| self.frequency.advance(last, ticks, host_ns);
        Ok(*state.reading.insert(state.reading.map_or(first, advance)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One tick is 100 ns, so the counter wraps after 6,871.9 s.
    const TEN_MHZ: Frequency = Frequency(10_000_000);

    #[test]
    fn an_interval_survives_the_wrap() {
        assert_eq!(TEN_MHZ.ns_between(TICK_MASK - 4, 5), 1000);
    }

    #[test]
    fn wraps_between_readings_are_counted() {
        let last = Reading {
            ticks: TICK_MASK - 9,
            device_ns: 0,
            host_ns: 0,
        };
        for seconds in [0, 1, 6_871, 6_872, 50_000] {
            let ticks = (last.ticks + seconds * TEN_MHZ.0) & TICK_MASK;
            // The host's clock runs a little fast.
            let next = TEN_MHZ.advance(last, ticks, seconds * (NS_PER_SECOND + 50_000));
            assert!(
                next.device_ns.abs_diff(seconds * NS_PER_SECOND) < 1000,
                "{seconds} s gave {next:?}"
            );
        }
    }
}
