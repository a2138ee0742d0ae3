//! `EventsTrackerEnable`: the graph of held commands, written as Graphviz when a wait is stuck.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::time::{Duration, Instant};

use niobe_debug_flags as flags;
use niobe_host::{Mutex, PerProcess, rank};

use super::Event;
use crate::Ref;

/// A wait is stuck when it has gone this long with nothing running on the GPU for it.
const STUCK: Duration = Duration::from_secs(1);

/// The held commands, by the handles of their events.
type Graph = BTreeMap<usize, Node>;

static GRAPH: PerProcess<Mutex<Graph, rank::EventGraph>> = PerProcess::new();

struct Node {
    label: String,
    waits: Vec<niobe_handles::Weak<Event>>,
}

impl Node {
    fn held_waits(&self) -> impl Iterator<Item = Ref<Event>> {
        self.waits
            .iter()
            .filter_map(|wait| wait.upgrade())
            .filter(|wait| wait.is_held())
    }
}

fn id(event: &Ref<Event>) -> usize {
    event.handle().addr()
}

/// Notes that the command of `event` is held for `waits`.
#[cold]
pub fn add<'a>(event: &Ref<Event>, kernel: Option<&str>, waits: impl Iterator<Item = &'a Ref<Event>>) {
    let label = kernel.map_or_else(
        || format!("command {:#x}", event.kind()),
        |name| format!("kernel {name}"),
    );
    let waits = waits.map(Ref::downgrade).collect();
    GRAPH.get().lock().insert(id(event), Node { label, waits });
}

/// Notes that the command of `event` is held no longer.
#[cold]
pub fn remove(event: &Ref<Event>) {
    GRAPH.get().lock().remove(&id(event));
}

/// Reports one wait, once, if it takes too long.
pub struct StuckWait<'a> {
    event: &'a Ref<Event>,
    since: Option<Instant>,
}

impl<'a> StuckWait<'a> {
    pub fn new(event: &'a Ref<Event>) -> Self {
        Self {
            event,
            since: flags::EventsTrackerEnable.get().then(Instant::now),
        }
    }

    /// Reports the wait if it is time, and returns how long until it will be.
    pub fn check(&mut self) -> Option<Duration> {
        if self.since.take_if(|since| since.elapsed() >= STUCK).is_some() {
            report(self.event);
        }
        self.since.map(|since| STUCK.saturating_sub(since.elapsed()))
    }
}

#[cold]
fn report(stuck: &Ref<Event>) {
    let mut dot = format!(
        "digraph events {{\n  wait [shape=box, label=\"stuck wait\"];\n  wait -> e{:x};\n",
        id(stuck)
    );
    // Every event is kept until the lock is gone, since dropping one can run the application's code.
    let (mut unvisited, mut visited, mut causes) = (vec![stuck.clone()], BTreeMap::new(), BTreeSet::new());
    let mut repeats = Vec::new();
    let graph = GRAPH.get().lock();
    while let Some(event) = unvisited.pop() {
        if visited.contains_key(&id(&event)) {
            repeats.push(event);
            continue;
        }
        let node = graph.get(&id(&event));
        let label = format!("{} {event:?}", node.map_or("user event", |node| &node.label));
        let quoted = label.replace('\\', "\\\\").replace('"', "\\\"");
        _ = writeln!(dot, "  e{:x} [label=\"{quoted}\"];", id(&event));
        for wait in node.iter().flat_map(|node| node.held_waits()) {
            _ = writeln!(dot, "  e{:x} -> e{:x};", id(&event), id(&wait));
            unvisited.push(wait);
        }
        causes.extend(event.queue().is_none().then_some(label));
        visited.insert(id(&event), event);
    }
    drop(graph);
    let path = format!("niobe-events-{}.dot", std::process::id());
    let causes = Vec::from_iter(causes).join(", ");
    let write = || niobe_host::without_file_size_signal(|| std::fs::write(&path, dot + "}\n"));
    match niobe_host::above_standard_streams(write) {
        Ok(()) => flags::report!("a wait for event {stuck:?} is stuck on {causes}; the graph is in {path}"),
        Err(error) => flags::report!("a wait for event {stuck:?} is stuck on {causes}; cannot write {path}: {error}"),
    }
}
