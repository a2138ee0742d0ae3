//! For the same launches, Niobe sends the same bits as Intel's driver, apart from a committed list of differences.
//!
//! The bits are compared raw. Decoding them first would hide a field that is wrong in the shared declarations, so
//! those serve only to find the structures and to word a failure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use niobe_commands::*;
use niobe_tests::prelude::*;

use super::stream::{self, Stream};

const DIFFERENCES: &str = include_str!("../../expected/differences-from-intel.txt");
const REGISTER_DWORDS: usize = 8;
/// What stands for a GPU address in a payload.
const ADDRESS: u64 = 0xadd4_e550;

/// The dwords of each structure, by its name.
type Structures = BTreeMap<String, Vec<u32>>;

/// What the current launch has used, and the state that earlier ones left.
static SEEN: Mutex<Structures> = Mutex::new(BTreeMap::new());
/// How many surface states the current launch has.
static SURFACES: Mutex<u32> = Mutex::new(0);

fn record(stream: &mut Stream<'_>) {
    let mut seen = SEEN.lock().unwrap();
    let mut keep = |name: &str, dwords: &[u32]| drop(seen.insert(name.into(), dwords.to_vec()));
    match &stream.command {
        Command::LoadRegisterImm(load) => keep(&format!("register-{:#x}", load.register()), load.dwords()),
        Command::PipeControl(control) if control.post_sync() == Some(PostSync::WriteImmediate) => {
            keep("fence", control.dwords());
        }
        Command::Noop(_) | Command::PipeControl(_) | Command::BatchBufferStart(_) => {}
        command => keep(command.schema().name, command.dwords()),
    }
    let (Some(walker), Some(descriptor)) = (stream.walker(), stream.descriptor()) else { return };
    keep(InterfaceDescriptor::SCHEMA.name, descriptor.dwords());
    for index in 0..*SURFACES.lock().unwrap() {
        let surface: RenderSurfaceState = stream.read(stream.surface_address(index).unwrap());
        keep(&format!("{}/{index}", RenderSurfaceState::SCHEMA.name), surface.dwords());
    }
    let start = stream.sent.bases.indirect_base() + u64::from(walker.indirect_data_start());
    let payload: Vec<u32> =
        bytemuck::pod_collect_to_vec(&stream.fetched.read(start, walker.indirect_data_length() as usize));
    let (shared, own) = payload.split_at(descriptor.cross_thread_registers() as usize * REGISTER_DWORDS);
    keep("cross-thread-data", &without_addresses(stream, shared));
    keep("local-ids", &live_local_ids(&walker, &descriptor, own));
}

fn without_addresses(stream: &Stream<'_>, dwords: &[u32]) -> Vec<u32> {
    let qwords = bytemuck::pod_collect_to_vec::<u32, u64>(dwords).into_iter();
    let is_address = |qword: u64| qword >> 32 != 0 && stream.fetched.is_listed(qword & ADDRESS_MASK);
    bytemuck::pod_collect_to_vec(&Vec::from_iter(qwords.map(|qword| if is_address(qword) { ADDRESS } else { qword })))
}

/// The ids of the channels that run; the others hold whatever was there.
fn live_local_ids(walker: &GpgpuWalker, descriptor: &InterfaceDescriptor, payload: &[u32]) -> Vec<u32> {
    let lanes = walker.simd_size().unwrap().lanes() as usize;
    let ids_per_thread = descriptor.per_thread_registers() as usize * REGISTER_DWORDS * 2;
    let threads = descriptor.threads_per_group() as usize;
    let ids = bytemuck::cast_slice::<u32, u16>(payload)[..threads * ids_per_thread].iter().enumerate();
    let is_live = |index: usize| {
        let lane = index % lanes.max(REGISTER_DWORDS * 2);
        lane < lanes && (index / ids_per_thread + 1 < threads || walker.right_mask() >> lane & 1 != 0)
    };
    ids.filter(|&(index, _)| is_live(index)).map(|(_, &id)| id.into()).collect()
}

/// Prints `launch structure dword...` for all that each launch uses.
fn print_launches() {
    stream::intercept(|_| {}, record);
    let gpu = Gpu::open();
    let program = gpu.build(include_str!("comparison.cl"), "");
    let (out, input) = (gpu.zeros::<u32>(4096), gpu.context.buffer(CL_MEM_READ_ONLY, 4096, null_mut()).unwrap());
    let launch = |name: &str, surfaces: u32, arguments: &[&dyn Argument], range: NdRange<3>| {
        *SURFACES.lock().unwrap() = surfaces;
        gpu.queue.finish();
        let walkers = statistics()[Counter::Walkers];
        gpu.queue.launch(program.kernel(name).args(arguments), range);
        gpu.queue.finish();
        assert_eq!(statistics()[Counter::Walkers], walkers + 1);
        let mut seen = SEEN.lock().unwrap();
        for (structure, dwords) in seen.iter().filter(|(structure, _)| *structure != "MI_BATCH_BUFFER_END") {
            println!(
                "{name} {structure} {}",
                Vec::from_iter(dwords.iter().map(|dword| format!("{dword:x}"))).join(" ")
            );
        }
        seen.retain(|structure, _| !structure.contains('/'));
    };
    let line = |items, group| NdRange::grouped([items, 1, 1], [group, 1, 1]);
    launch("scalars", 2, &[&out, &input, &1.5f32, &-3i8, &Value([1i32, 2, 3, 4])], line(1024, 128));
    launch("grid", 2, &[&out, &input], NdRange::grouped([10, 6, 9], [5, 3, 3]).offset([1, 2, 3]));
    launch("staged", 1, &[&out, &Local(1000)], line(400, 200));
    launch("private_array", 1, &[&out], line(64, 32));
}

/// The dwords of each launch's structures under one driver.
fn launches(driver: Driver, gpu: &str) -> BTreeMap<(String, String), Vec<u32>> {
    let printed = Run::new().driver(driver).gpu(gpu).test(print_launches).stdout;
    let parse = |line: &str| {
        let mut words = line.split_whitespace().map(String::from);
        let key = (words.next().unwrap(), words.next().unwrap());
        (key, words.map(|word| u32::from_str_radix(&word, 16).unwrap()).collect())
    };
    printed.lines().map(parse).collect()
}

/// One entry of the list: bits of a structure that may differ, or with no dword the whole structure.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Allowance {
    structure: &'static str,
    bits: Option<(usize, u32)>,
}

impl Allowance {
    fn covers(&self, structure: &str, dword: Option<usize>) -> bool {
        self.structure == structure && self.bits.is_none_or(|(at, _)| Some(at) == dword)
    }
}

fn allowances(gpu: &str) -> Vec<Allowance> {
    let lines = DIFFERENCES.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let entries = lines.flat_map(|line| {
        let mut words = line.split_whitespace();
        let (gpus, structure) = (words.next().unwrap(), words.next().unwrap());
        let applies = gpus == "all" || gpus.split(',').any(|name| name == gpu);
        words.filter(move |_| applies).map(move |word| {
            let bits =
                word.split_once(':').map(|(at, mask)| (at.parse().unwrap(), u32::from_str_radix(mask, 16).unwrap()));
            Allowance { structure, bits }
        })
    });
    entries.collect()
}

/// The dwords that differ, with their differing bits; `None` for a structure that is absent or has another length.
fn differences(ours: Option<&Vec<u32>>, intels: Option<&Vec<u32>>) -> Vec<Option<(usize, u32)>> {
    let Some((ours, intels)) = ours.zip(intels).filter(|(ours, intels)| ours.len() == intels.len()) else {
        return vec![None];
    };
    ours.iter().zip(intels).map(|(a, b)| a ^ b).enumerate().filter(|&(_, bits)| bits != 0).map(Some).collect()
}

fn field_names(structure: &str, difference: Option<(usize, u32)>) -> Vec<&'static str> {
    let schemas = Command::SCHEMAS.iter().chain([&InterfaceDescriptor::SCHEMA, &RenderSurfaceState::SCHEMA]);
    let fields = schemas.filter(|schema| schema.name == structure).flat_map(|schema| schema.fields);
    fields
        .filter(|field| difference.is_some_and(|(at, bits)| field.mask_in(at) & bits != 0))
        .map(|field| field.name)
        .collect()
}

fn compare(gpu: &str) {
    let (ours, intels, allowed) = (launches(Driver::Niobe, gpu), launches(Driver::Intel, gpu), allowances(gpu));
    let (mut problems, mut unused) = (Vec::new(), BTreeSet::from_iter(&allowed));
    for key @ (launch, name) in BTreeSet::from_iter(ours.keys().chain(intels.keys())) {
        let structure = name.split('/').next().unwrap();
        for difference in differences(ours.get(key), intels.get(key)) {
            let (at, mut rest) = (difference.map(|(at, _)| at), difference.map_or(u32::MAX, |(_, bits)| bits));
            for allowance in allowed.iter().filter(|it| it.covers(structure, at)) {
                rest &= !allowance.bits.map_or(u32::MAX, |(_, mask)| mask);
                unused.remove(allowance);
            }
            if rest != 0 {
                let show = |all: &BTreeMap<_, Vec<u32>>| {
                    all.get(key).map(|dwords| at.map_or(dwords.len() as u32, |at| dwords[at]))
                };
                let fields = field_names(structure, at.zip(Some(rest)));
                problems.push(format!(
                    "{launch} {name} dword {at:?} {fields:?}: ours {:x?}, Intel's {:x?}",
                    show(&ours),
                    show(&intels)
                ));
            }
        }
    }
    // Addresses can agree by chance, so only what is not one has to be needed.
    let is_address = |allowance: &&Allowance| allowance.bits.is_some_and(|(_, mask)| mask.count_ones() > 8);
    problems.extend(unused.into_iter().filter(|it| !is_address(it)).map(|it| format!("no longer differs: {it:x?}")));
    assert!(problems.is_empty(), "on {gpu}:\n{}", problems.join("\n"));
}

macro_rules! on_gpus {
    ($($gpu:ident)+) => {$(
        #[test]
        fn $gpu() {
            compare(stringify!($gpu));
        }
    )+};
}

on_gpus!(tgl icl ehl skl apl);
