//! Random graphs of commands, made by several threads at once, against a reference model.
//!
//! Each launch writes its own buffer from the buffers of two commands that must have ended before it, so a broken order
//! shows as a wrong value. A user event's outcome is drawn when it is made, so the model knows each fate at once.

use std::sync::Mutex;
use std::thread;

use fastrand::Rng;
use niobe_tests::prelude::*;

const SEEDS: u64 = 40;
const STEPS_PER_THREAD: usize = 60;
/// The wait lists and sources of a command come from so many of the latest.
const REACH: usize = 12;

/// What the model allows. A command's fate is the greatest that its dependencies give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Completes,
    /// It depends on whether the command before it had failed already when it was enqueued.
    Either,
    Fails,
}

#[derive(Debug)]
struct Node {
    fate: Fate,
    /// The user events that doom it. While none of them is set, it has surely not failed.
    dooms: Vec<usize>,
    /// Whether it may have failed whatever those are.
    failing_now: bool,
    event: Option<Event>,
    unset_gate: bool,
    /// Whether it has a callback, which writes to the graph's journal.
    watched: bool,
    /// A launch's buffer and sources.
    work: Option<(Mem, [Option<usize>; 2])>,
}

struct Lane {
    queue: Queue,
    in_order: bool,
    commands: Vec<usize>,
    /// On an out-of-order queue, the place in `commands` of the latest barrier.
    barrier: Option<usize>,
}

struct Graph {
    gpu: Gpu,
    kernel: Kernel,
    zero: Mem,
    lanes: Vec<Lane>,
    nodes: Vec<Node>,
    endings: Journal<(usize, cl_int)>,
}

impl Graph {
    fn new(gpu: &Gpu, kernel: &Kernel, rng: &mut Rng) -> Self {
        let lanes = Vec::from_iter((0..rng.usize(1..=4)).map(|_| {
            let in_order = rng.bool();
            let order = if in_order {
                0
            } else {
                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            };
            let queue = gpu.new_queue(order | if rng.bool() { CL_QUEUE_PROFILING_ENABLE } else { 0 });
            Lane {
                queue,
                in_order,
                commands: Vec::new(),
                barrier: None,
            }
        }));
        let zero = gpu.zeros::<u32>(1);
        Self {
            gpu: gpu.clone(),
            kernel: kernel.clone(),
            zero,
            lanes,
            nodes: Vec::new(),
            endings: Journal::default(),
        }
    }

    fn add(&mut self, mut node: Node) {
        let index = self.nodes.len();
        if let Some(event) = &node.event {
            event.on(CL_COMPLETE, self.endings.writer(move |status| (index, status)));
            node.watched = true;
        }
        self.nodes.push(node);
    }

    fn add_gate(&mut self, fails: bool) {
        let (fate, dooms) = if fails {
            (Fate::Fails, vec![self.nodes.len()])
        } else {
            (Fate::Completes, vec![])
        };
        let event = Some(self.gpu.user_event());
        self.add(Node {
            fate,
            dooms,
            failing_now: false,
            event,
            unset_gate: true,
            watched: false,
            work: None,
        });
    }

    /// Marks a gate as set, and gives what sets it.
    fn take_gate(&mut self, rng: &mut Rng) -> Option<impl FnOnce() + use<>> {
        let index = rng.choice(Vec::from_iter(
            (0..self.nodes.len()).filter(|&index| self.nodes[index].unset_gate),
        ))?;
        let node = &mut self.nodes[index];
        node.unset_gate = false;
        let (event, status) = (
            node.event.clone()?,
            if node.fate == Fate::Fails { -3 } else { CL_COMPLETE },
        );
        Some(move || event.set_status(status))
    }

    fn recent(&self, rng: &mut Rng) -> Option<usize> {
        rng.choice(self.nodes.len().saturating_sub(REACH)..self.nodes.len())
    }

    /// The model: a command fails with what it waits for, and with what it was queued behind.
    fn predict(&self, waits: &[usize], behind: &[usize], in_order: bool) -> Node {
        let may_have_failed =
            |node: &Node| node.failing_now || node.dooms.iter().any(|&gate| !self.nodes[gate].unset_gate);
        let explicit = waits.iter().map(|&index| self.nodes[index].fate);
        let implicit = behind.iter().map(|&index| &self.nodes[index]).map(|node| {
            if in_order && !may_have_failed(node) {
                node.fate
            } else {
                node.fate.min(Fate::Either)
            }
        });
        let all = || waits.iter().chain(behind).map(|&index| &self.nodes[index]);
        let mut dooms = Vec::from_iter(all().flat_map(|node| node.dooms.iter().copied()));
        dooms.sort_unstable();
        dooms.dedup();
        let fate = explicit.chain(implicit).max().unwrap_or(Fate::Completes);
        let failing_now = all().any(may_have_failed);
        Node {
            fate,
            dooms,
            failing_now,
            event: None,
            unset_gate: false,
            watched: false,
            work: None,
        }
    }

    fn add_command(&mut self, rng: &mut Rng) {
        let index = self.nodes.len();
        let lane_index = rng.usize(..self.lanes.len());
        let lane = &self.lanes[lane_index];
        let candidates = Vec::from_iter((0..rng.usize(..3)).filter_map(|_| self.recent(rng)));
        let waits = Vec::from_iter(candidates.into_iter().filter(|&wait| self.nodes[wait].event.is_some()));
        let (is_launch, is_barrier) = (rng.u8(..4) > 0, rng.bool());

        let barrier = Vec::from_iter(lane.barrier.map(|place| lane.commands[place]));
        let waits_for_all = !is_launch && waits.is_empty();
        let behind = if lane.in_order || waits_for_all {
            &lane.commands
        } else {
            &barrier
        };
        let mut node = self.predict(&waits, behind, lane.in_order);
        let events = Vec::from_iter(waits.iter().filter_map(|&wait| self.nodes[wait].event.as_ref()));
        let after = lane.queue.after(&events);
        if is_launch {
            let sure_barrier = lane
                .barrier
                .filter(|&place| self.nodes[lane.commands[place]].fate == Fate::Completes);
            let ended = &lane.commands[..if lane.in_order {
                lane.commands.len()
            } else {
                sure_barrier.unwrap_or(0)
            }];
            let sources =
                [&waits[..], &ended[ended.len().saturating_sub(REACH)..]].map(|from| rng.choice(from).copied());
            let [a, b] = sources.map(|source| self.buffer_of(source));
            let out = self.gpu.zeros::<u32>(1);
            self.kernel.args(&[&out, a, b, &(index as u32)]);
            if waits.is_empty() && rng.bool() {
                lane.queue.launch(&self.kernel, 1);
            } else {
                node.event = Some(after.launch(&self.kernel, 1));
            }
            node.work = Some((out, sources));
        } else if is_barrier && waits_for_all {
            node.event = Some(after.barrier());
            self.lanes[lane_index].barrier = Some(lane.commands.len());
        } else {
            node.event = Some(after.marker());
        }
        self.lanes[lane_index].commands.push(index);
        self.add(node);
    }

    fn buffer_of(&self, node: Option<usize>) -> &Mem {
        node.and_then(|index| self.nodes[index].work.as_ref())
            .map_or(&self.zero, |(buffer, _)| buffer)
    }

    fn check(mut self, rng: &mut Rng) {
        while let Some(set) = self.take_gate(rng) {
            set();
        }
        self.lanes.iter().for_each(|lane| lane.queue.finish());
        let watched = Vec::from_iter((0..self.nodes.len()).filter(|&index| self.nodes[index].watched));
        eventually(|| self.endings.entries().len() >= watched.len());
        let mut endings = self.endings.entries();
        endings.sort_unstable();
        assert_eq!(
            Vec::from_iter(endings.iter().map(|ending| ending.0)),
            watched,
            "each callback fires once"
        );

        let value = |node| self.gpu.read::<u32>(self.buffer_of(node))[0];
        for (index, node) in self.nodes.iter().enumerate() {
            let status = endings.iter().find(|ending| ending.0 == index).map(|ending| ending.1);
            let completed = status.map_or_else(|| value(Some(index)) != 0, |status| status == CL_COMPLETE);
            assert_ne!(
                node.fate,
                if completed { Fate::Fails } else { Fate::Completes },
                "node {index}: {node:?}"
            );
            if let Some((_, sources)) = node.work {
                let [a, b] = sources.map(value);
                let mixed = a
                    .wrapping_mul(31)
                    .wrapping_add(b.wrapping_mul(17))
                    .wrapping_add(index as u32)
                    | 1;
                assert_eq!(
                    value(Some(index)),
                    if completed { mixed } else { 0 },
                    "node {index}: {node:?}"
                );
            }
        }
        // Whatever has failed, every queue works again.
        self.lanes
            .iter()
            .for_each(|lane| lane.queue.after(&[]).fill(&self.zero, &[0u32], 0, 4).wait().unwrap());
    }
}

/// Only enqueueing holds the model's lock, so that everything else races with it.
fn step(shared: &Mutex<Graph>, rng: &mut Rng, failures: bool) {
    let mut graph = shared.lock().unwrap();
    match rng.u8(..20) {
        0..2 => graph.add_gate(failures && rng.u8(..3) == 0),
        2..5 => {
            let set = graph.take_gate(rng);
            drop(graph);
            set.into_iter().for_each(|set| set());
        }
        5..8 => {
            let chosen = graph.recent(rng).filter(|&index| !graph.nodes[index].unset_gate);
            let released = chosen.and_then(|index| graph.nodes[index].event.take());
            drop(graph);
            assert!(released.is_none_or(|event| event.status() <= CL_QUEUED));
        }
        8 => {
            let queue = graph.lanes[rng.usize(..graph.lanes.len())].queue.clone();
            drop(graph);
            queue.flush();
        }
        _ => graph.add_command(rng),
    }
}

#[test]
fn random_graphs_agree_with_the_model() {
    run_both_ways(|| {
        let gpu = Gpu::open();
        let kernel = gpu.common_kernel("mix_two");
        for seed in 0..SEEDS {
            eprintln!("seed {seed}");
            let mut rng = Rng::with_seed(seed);
            let graph = Mutex::new(Graph::new(&gpu, &kernel, &mut rng));
            thread::scope(|scope| {
                for _ in 0..=seed % 3 {
                    let (graph, mut rng) = (&graph, rng.fork());
                    scope.spawn(move || (0..STEPS_PER_THREAD).for_each(|_| step(graph, &mut rng, seed % 2 == 1)));
                }
            });
            graph.into_inner().unwrap().check(&mut rng);
        }
    });
}
