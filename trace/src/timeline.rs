//! A process's events in Chrome's trace format, gathered in memory and added to the file in large pieces.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use niobe_debug_flags::{self as flags, report};
use niobe_host::{Mutex, PerProcess};
use once_cell::sync::OnceCell;
use serde_json::{Value, json};

use crate::summary::Summary;
use crate::{Category, file, now};

const FLUSH_SIZE: usize = 1 << 20;
/// Queues are drawn as threads, with ids above any that Linux gives.
const FIRST_QUEUE_TRACK: u32 = 1 << 23;

/// A point inside a slice, for an arrow to start or end at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    track: u32,
    time: u64,
}

/// One row of a queue. Slices on a track cannot overlap, so commands that do get a row each.
struct Lane {
    track: u32,
    free_from: u64,
}

struct QueueTracks {
    number: usize,
    lanes: Vec<Lane>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    /// Where each command is drawn, by its event's address.
    pub commands: HashMap<usize, Arc<OnceCell<Place>>>,
    /// Arrows that are not drawn yet. A command may be seen to end before one that it waited for.
    pub dependencies: Vec<(Arc<OnceCell<Place>>, Place)>,
    unwritten: String,
    named_threads: HashSet<u32>,
    queues: HashMap<usize, QueueTracks>,
    lanes: u32,
    arrows: u64,
    summary: Summary,
    is_exiting: bool,
    has_failed: bool,
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

impl Timeline {
    /// Works on this process's timeline.
    pub fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        static TIMELINE: PerProcess<Mutex<Timeline>> = PerProcess::new();
        static FINISH_AT_EXIT: std::sync::Once = std::sync::Once::new();
        extern "C" fn finish() {
            crate::BEFORE_EXIT.get().into_iter().for_each(|draw| draw());
            Timeline::with(Timeline::finish);
        }
        // SAFETY: the function stays loaded, as the library is never unloaded.
        FINISH_AT_EXIT.call_once(|| _ = unsafe { libc::atexit(finish) });

        let mut timeline = TIMELINE.get().lock();
        let result = work(&mut timeline);
        if timeline.is_exiting || timeline.unwritten.len() >= FLUSH_SIZE {
            timeline.flush();
        }
        result
    }

    /// This thread, now.
    pub fn here(&mut self) -> Place {
        // SAFETY: gettid has no preconditions.
        let track = unsafe { libc::gettid() }.cast_unsigned();
        let name_in = |file| {
            String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default())
                .trim_end()
                .to_owned()
        };
        if self.named_threads.is_empty() {
            self.add(
                track,
                json!({"ph": "M", "name": "process_name", "args": {"name": name_in("/proc/self/comm")}}),
            );
        }
        if self.named_threads.insert(track) {
            self.name_track(track, &name_in("/proc/thread-self/comm"));
        }
        Place { track, time: now() }
    }

    pub fn add_span(&mut self, category: Category, name: &str, time: Range<u64>) {
        let track = self.here().track;
        self.add_slice(track, category, name, time);
    }

    pub fn add_command(&mut self, queue: usize, category: Category, name: &str, time: Range<u64>) -> Place {
        let number = self.queues.len() + 1;
        let QueueTracks { number, lanes } = self.queues.entry(queue).or_insert(QueueTracks {
            number,
            lanes: Vec::new(),
        });
        let track = if let Some(lane) = lanes.iter_mut().find(|lane| lane.free_from <= time.start) {
            lane.free_from = time.end;
            lane.track
        } else {
            let (track, name) = (FIRST_QUEUE_TRACK + self.lanes, format!("queue {number}"));
            lanes.push(Lane {
                track,
                free_from: time.end,
            });
            self.lanes += 1;
            self.name_track(track, &name);
            track
        };
        self.add_slice(track, category, name, time.clone());
        Place {
            track,
            time: time.start.midpoint(time.end),
        }
    }

    pub fn add_arrow(&mut self, name: &str, from: Place, to: Place) {
        self.arrows += 1;
        let id = format!("{:#x}", u64::from(std::process::id()) << 40 | self.arrows);
        for (phase, Place { track, time }) in [("s", from), ("f", to)] {
            self.add(
                track,
                json!({"ph": phase, "bp": "e", "cat": "arrow", "name": name, "id": id, "ts": microseconds(time)}),
            );
        }
    }

    fn add_slice(&mut self, track: u32, category: Category, name: &str, time: Range<u64>) {
        let duration = time.end.saturating_sub(time.start);
        self.summary.add(category, name, duration);
        let category = format!("{category:?}");
        let start = microseconds(time.start);
        let duration = microseconds(duration);
        self.add(
            track,
            json!({"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration}),
        );
    }

    fn name_track(&mut self, track: u32, name: &str) {
        self.add(track, json!({"ph": "M", "name": "thread_name", "args": {"name": name}}));
    }

    fn add(&mut self, track: u32, mut event: Value) {
        (event["pid"], event["tid"]) = (std::process::id().into(), track.into());
        self.unwritten.extend([file::SEPARATOR, &event.to_string()]);
    }

    fn finish(&mut self) {
        self.is_exiting = true;
        if self.summary.is_empty() {
            return;
        }
        report!("{}", self.summary);
        self.draw_dependencies();
        let Place { track, time } = self.here();
        self.add(
            track,
            json!({"ph": "i", "name": "summary", "ts": microseconds(time), "args": self.summary.to_json()}),
        );
    }

    fn draw_dependencies(&mut self) {
        for (from, to) in std::mem::take(&mut self.dependencies) {
            match from.get() {
                Some(&from) => self.add_arrow("waits for", from, to),
                None if Arc::strong_count(&from) > 1 => self.dependencies.push((from, to)),
                None => {}
            }
        }
    }

    fn flush(&mut self) {
        self.draw_dependencies();
        let events = std::mem::take(&mut self.unwritten);
        let Some(path) = flags::Trace.get().filter(|_| !events.is_empty() && !self.has_failed) else {
            return;
        };
        if let Err(error) = file::append(path.as_path(), &events) {
            self.has_failed = true;
            report!("cannot write the trace to {}: {error}", path.as_path().display());
        }
    }
}
