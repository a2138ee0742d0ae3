//! The steps, each of which needs one more part of the hardware than those before it.
//!
//! They run in a child process, which prints a line for each step that passes: the step's figure, or nothing.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use niobe_hw::{Adapter, Priority, Stream, create_address_space};

use super::client::{Argument, Gpu, Memory, wait};

const KERNELS: &str = include_str!("kernels.cl");
const ITEMS: usize = 4096;
const GROUP: usize = 128;
const IMAGE_SIDE: usize = ITEMS.isqrt();
/// What a buffer holds until the GPU writes it.
const UNWRITTEN: u32 = 0xdead_beef;

/// Starts the line of a step that passed.
pub const PASSED: &str = "passed ";
/// Starts the line of a step that failed.
pub const FAILED: &str = "failed ";

type Step = fn(&mut Gpu) -> Result<String>;

pub const STEPS: &[(&str, Step)] = &[
    ("device", |gpu| gpu.describe()),
    ("empty batch", empty_batch),
    ("compiler", |gpu| gpu.build(KERNELS, c"").map(|()| String::new())),
    ("empty kernel", |gpu| {
        wait(gpu.launch(gpu.kernel("nothing", &[])?, 1, None)?).map(|_| String::new())
    }),
    ("fences", fences),
    ("kernel", |gpu| indices(gpu)),
    ("copy and fill", copy_and_fill),
    ("local memory", local_memory),
    ("atomics", atomics),
    ("scratch", |gpu| {
        check_kernel(gpu, "scratch", &[Argument::Word(1)], |item| item + item % 128)
    }),
    ("call stack", |gpu| {
        check_kernel(gpu, "calls", &[], |item| [0, 1, 1, 2, 3, 5][item % 6])
    }),
    ("images", images),
    ("matrices", matrices),
    ("launch latency", launch_latency),
    ("bandwidth", bandwidth),
    ("large registers", large_registers),
];

/// Runs the steps up to the first that fails.
pub fn run() -> ExitCode {
    let outcome = Gpu::open().and_then(|mut gpu| {
        STEPS
            .iter()
            .try_for_each(|(_, step)| step(&mut gpu).map(|figure| println!("{PASSED}{figure}")))
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    println!("{FAILED}{}", format!("{error:#}").replace('\n', " "));
    ExitCode::FAILURE
}

/// Compares a buffer with what the host computes. The pattern of wrong words says much about the cause.
fn expect(gpu: &Gpu, buffer: Memory, expected: impl Fn(usize) -> usize) -> Result<String> {
    let words = gpu.read(buffer)?;
    let wrong: Vec<_> = (0..words.len())
        .filter(|&index| words[index] != expected(index) as u32)
        .collect();
    let (Some(&first), Some(last)) = (wrong.first(), wrong.last()) else {
        return Ok(String::new());
    };
    let unwritten = wrong.iter().filter(|&&index| words[index] == UNWRITTEN).count();
    bail!(
        "{} of {} words are wrong ({unwritten} were never written), from {first} to {last}; \
         word {first} is {:#x}, not {:#x}",
        wrong.len(),
        words.len(),
        words[first],
        expected(first)
    )
}

/// Launches a kernel whose first argument is its output.
fn check_kernel(gpu: &Gpu, name: &str, more: &[Argument], expected: impl Fn(usize) -> usize) -> Result<String> {
    let output = gpu.buffer(&[UNWRITTEN; ITEMS])?;
    wait(gpu.launch(
        gpu.kernel(name, &[&[Argument::Memory(output)], more].concat())?,
        ITEMS,
        Some(GROUP),
    )?)?;
    expect(gpu, output, expected)
}

/// No OpenCL call makes Niobe submit a batch with nothing in it, so this uses its hardware layer, which sets up the
/// pipeline and writes a fence. A marker is the nearest that another driver has.
fn empty_batch(gpu: &mut Gpu) -> Result<String> {
    if !gpu.is_niobes()? {
        return wait(gpu.marker()?).map(|_| String::new());
    }
    let adapter = Adapter::nodes()
        .iter()
        .find_map(|node| Adapter::probe(node).ok())
        .context("the GPU is gone")?;
    let stream = Stream::new(
        &create_address_space([&*Box::leak(Box::new(adapter))].into_iter())?,
        0,
        Priority::default(),
    )?;
    let seqno = stream.record()?.commit();
    stream.wait(seqno)?;
    Ok(String::new())
}

fn fences(gpu: &mut Gpu) -> Result<String> {
    let nothing = gpu.kernel("nothing", &[])?;
    let events = (0..200)
        .map(|_| gpu.launch(nothing, 1, None))
        .collect::<Result<Vec<_>>>()?;
    let nanoseconds = events.into_iter().rev().map(wait).sum::<Result<u64>>()?;
    ensure!(nanoseconds != 0, "the GPU's timestamps do not advance");
    Ok(String::new())
}

/// A kernel goes first, because the driver copies idle buffers on the CPU.
fn copy_and_fill(gpu: &mut Gpu) -> Result<String> {
    const PATTERN: u32 = 0x0102_0304;
    let (first, second) = (
        gpu.buffer(&[UNWRITTEN; 16 * ITEMS])?,
        gpu.buffer(&[UNWRITTEN; 16 * ITEMS])?,
    );
    gpu.launch(gpu.kernel("indices", &[Argument::Memory(first)])?, 16 * ITEMS, None)?;
    gpu.copy(first, second)?;
    wait(gpu.fill(first, PATTERN)?)?;
    expect(gpu, second, |item| item * 3 + 1).map_err(|error| error.context("copy"))?;
    expect(gpu, first, |_| PATTERN as usize).map_err(|error| error.context("fill"))
}

fn indices(gpu: &Gpu) -> Result<String> {
    check_kernel(gpu, "indices", &[], |item| item * 3 + 1)
}

fn matrices(gpu: &mut Gpu) -> Result<String> {
    if !gpu.offers("cl_intel_subgroup_matrix_multiply_accumulate")? {
        return Ok("not offered".into());
    }
    check_kernel(gpu, "matrices", &[], |item| item + 32 * (item % 8))
}

/// From Xe-HPG on, this switches the execution units to another mode.
fn large_registers(gpu: &mut Gpu) -> Result<String> {
    gpu.build(KERNELS, c"-cl-intel-256-GRF-per-thread")?;
    indices(gpu)
}

fn local_memory(gpu: &mut Gpu) -> Result<String> {
    check_kernel(
        gpu,
        "reverse_in_groups",
        &[Argument::LocalBytes(GROUP * size_of::<u32>())],
        |item| item ^ (GROUP - 1),
    )
}

fn atomics(gpu: &mut Gpu) -> Result<String> {
    const COUNTERS: usize = 16;
    let counters = gpu.buffer(&[0; COUNTERS])?;
    wait(gpu.launch(gpu.kernel("count", &[Argument::Memory(counters)])?, ITEMS, None)?)?;
    expect(gpu, counters, |_| ITEMS / COUNTERS)
}

fn images(gpu: &mut Gpu) -> Result<String> {
    let picture = [Argument::Memory(gpu.image(IMAGE_SIDE)?)];
    wait(gpu.launch(gpu.kernel("paint", &picture)?, ITEMS, None)?)?;
    let is_last_column = |item| item % IMAGE_SIDE == IMAGE_SIDE - 1;
    check_kernel(gpu, "sample", &picture, |item| {
        item + usize::from(!is_last_column(item))
    })
}

fn launch_latency(gpu: &mut Gpu) -> Result<String> {
    let nothing = gpu.kernel("nothing", &[])?;
    let round_trip = |_| {
        let start = Instant::now();
        wait(gpu.launch(nothing, 1, None)?).map(|_| start.elapsed())
    };
    let mut times = (0..201).map(round_trip).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(format!("{:.1} µs", times[times.len() / 2].as_secs_f64() * 1e6))
}

/// Bytes read and written by a kernel that copies more than any cache holds, in the best of three runs.
fn bandwidth(gpu: &mut Gpu) -> Result<String> {
    const WORDS: usize = 8 << 20;
    let (input, output) = (
        gpu.buffer(&(0..WORDS as u32).collect::<Vec<_>>())?,
        gpu.buffer(&vec![UNWRITTEN; WORDS])?,
    );
    let stream = gpu.kernel("stream", &[Argument::Memory(output), Argument::Memory(input)])?;
    let mut best = u64::MAX;
    for _ in 0..3 {
        best = best.min(wait(gpu.launch(stream, WORDS / 4, None)?)?);
    }
    expect(gpu, output, |item| item)?;
    Ok(format!(
        "{:.1} GB/s",
        (2 * WORDS * size_of::<u32>()) as f64 / best as f64
    ))
}
