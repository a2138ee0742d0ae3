//! The launches that the comparison makes under each driver, and the bits that it records of them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use niobe_commands::*;
use niobe_tests::prelude::*;

use super::stream::{self, Stream};
use crate::images::{Shape, create, sampler};

const REGISTER_DWORDS: usize = 8;
/// What stands for a GPU address in a payload.
const ADDRESS: u64 = 0xadd4_e550;

/// The dwords of each structure, by its name.
type Structures = BTreeMap<String, Vec<u32>>;

/// What the current launch has used, and the state that earlier ones left.
static SEEN: Mutex<Structures> = Mutex::new(BTreeMap::new());
/// How many surface states and samplers the current launch has, which its descriptor need not say.
static TABLE_LENGTHS: Mutex<[u32; 2]> = Mutex::new([0; 2]);
static LAST_COPY: Mutex<Option<BlockCopy>> = Mutex::new(None);

fn record(stream: &mut Stream<'_>) {
    let mut seen = SEEN.lock().unwrap();
    let mut keep = |name: &str, dwords: &[u32]| drop(seen.insert(name.into(), dwords.to_vec()));
    match &stream.command {
        Command::LoadRegisterImm(load) => keep(&format!("register-{:#x}", load.register()), load.dwords()),
        Command::PipeControl(control) if control.post_sync() == Some(PostSync::WriteImmediate) => {
            keep("fence", control.dwords());
        }
        Command::ComputeWalker(walker) => {
            keep(
                ComputeWalker::SCHEMA.name,
                &walker.dwords()[..ComputeWalker::SCHEMA.parts[0].0],
            );
            keep("compute-INTERFACE_DESCRIPTOR_DATA", walker.descriptor().dwords());
            keep(WalkerPostSync::SCHEMA.name, walker.post_sync().dwords());
        }
        Command::BlockCopy(copy) => *LAST_COPY.lock().unwrap() = Some(*copy),
        Command::ColorFill(_) | Command::FlushDw(_) | Command::ArbCheck(_) | Command::SemaphoreWait(_) => {}
        Command::Noop(_) | Command::PipeControl(_) | Command::BatchBufferStart(_) | Command::BatchBufferEnd(_) => {}
        command => keep(command.schema().name, command.dwords()),
    }
    let Some([_, first_sampler]) = stream.table_offsets() else {
        return;
    };
    let [surfaces, samplers] = *TABLE_LENGTHS.lock().unwrap();
    for index in 0..surfaces {
        let surface: RenderSurfaceState = stream.read(stream.surface_address(index).unwrap());
        let kind = if surface.format() == RenderSurfaceState::FORMAT_RAW {
            "buffer"
        } else {
            "image"
        };
        keep(
            &format!("{kind}-{}/{index}", RenderSurfaceState::SCHEMA.name),
            surface.dwords(),
        );
    }
    for index in 0..samplers {
        let at = |offset: u32| stream.sent.bases.dynamic_base() + u64::from(offset);
        let sampler: SamplerState = stream.read(at(first_sampler + index * SamplerState::BYTES as u32));
        keep(&format!("{}/{index}", SamplerState::SCHEMA.name), sampler.dwords());
        keep(
            &format!("border-color/{index}"),
            &bytemuck::pod_collect_to_vec(&stream.fetched.read(at(sampler.border_color()), 16)),
        );
    }
    let (shared, own) = payload(stream);
    keep("cross-thread-data", &without_addresses(stream, &shared));
    keep("local-ids", &own);
    if let Some(descriptor) = stream.descriptor() {
        keep(InterfaceDescriptor::SCHEMA.name, descriptor.dwords());
    }
}

/// A walker's cross-thread data, and the local ids that it loads.
fn payload(stream: &Stream<'_>) -> (Vec<u32>, Vec<u32>) {
    let read = |base: u64, start: u32, length: u32| -> Vec<u32> {
        bytemuck::pod_collect_to_vec(&stream.fetched.read(base + u64::from(start), length as usize))
    };
    if let (Some(walker), Some(descriptor)) = (stream.walker(), stream.descriptor()) {
        let mut shared = read(
            stream.sent.bases.indirect_base(),
            walker.indirect_data_start(),
            walker.indirect_data_length(),
        );
        let own = shared.split_off(descriptor.cross_thread_registers() as usize * REGISTER_DWORDS);
        let shape = [
            descriptor.threads_per_group(),
            descriptor.per_thread_registers(),
            walker.right_mask(),
        ];
        return (shared, live_local_ids(walker.simd_size().unwrap(), shape, &own));
    }
    let walker = stream.compute_walker().unwrap();
    let loaded = read(
        stream.sent.bases.general_base(),
        walker.indirect_data_start(),
        walker.indirect_data_length(),
    );
    let inline = if walker.emit_inline_data() {
        &walker.inline_data().0[..]
    } else {
        &[]
    };
    let (simd, threads) = (walker.simd_size().unwrap(), walker.descriptor().threads_per_group());
    // The walker does not say where loaded ids start. Those of x are the first to count 0, 1, 2, 3.
    let start = loaded
        .windows(2)
        .position(|pair| pair == [0x1_0000, 0x3_0002])
        .filter(|_| !walker.generate_local_ids());
    let mut shared = [inline, &loaded[..start.unwrap_or(loaded.len())]].concat();
    // Without its padding, which depends on whether ids follow.
    shared.truncate(
        shared
            .iter()
            .rposition(|&dword| dword != 0)
            .map_or(0, |last| (last + 1).next_multiple_of(2)),
    );
    let shape = [threads, 3 * simd.lanes().div_ceil(16), walker.execution_mask()];
    (
        shared,
        start
            .map(|start| live_local_ids(simd, shape, &loaded[start..]))
            .unwrap_or_default(),
    )
}

fn without_addresses(stream: &Stream<'_>, dwords: &[u32]) -> Vec<u32> {
    let qwords = bytemuck::pod_collect_to_vec::<u32, u64>(dwords).into_iter();
    let is_address = |qword: u64| qword >> 32 != 0 && stream.fetched.is_listed(qword & ADDRESS_MASK);
    bytemuck::pod_collect_to_vec(&Vec::from_iter(
        qwords.map(|qword| if is_address(qword) { ADDRESS } else { qword }),
    ))
}

/// The ids of the channels that run; the others hold whatever was there.
fn live_local_ids(simd: SimdSize, [threads, registers, last_mask]: [u32; 3], payload: &[u32]) -> Vec<u32> {
    let (lanes, threads) = (simd.lanes() as usize, threads as usize);
    let ids_per_thread = registers as usize * REGISTER_DWORDS * 2;
    let ids = bytemuck::cast_slice::<u32, u16>(payload)[..threads * ids_per_thread]
        .iter()
        .enumerate();
    let is_live = |index: usize| {
        let lane = index % lanes.max(REGISTER_DWORDS * 2);
        lane < lanes && (index / ids_per_thread + 1 < threads || last_mask >> lane & 1 != 0)
    };
    ids.filter(|&(index, _)| is_live(index))
        .map(|(_, &id)| id.into())
        .collect()
}

fn print(launch: &str, structure: &str, dwords: &[u32]) {
    println!(
        "{launch} {structure} {}",
        Vec::from_iter(dwords.iter().map(|dword| format!("{dword:x}"))).join(" ")
    );
}

/// Makes a launch, and prints all that it uses.
fn launch(gpu: &Gpu, name: &str, kernel: &Kernel, table_lengths: [u32; 2], range: NdRange<3>) {
    gpu.queue.finish();
    *TABLE_LENGTHS.lock().unwrap() = table_lengths;
    let counters = counted(|| {
        gpu.queue.launch(kernel, range);
        gpu.queue.finish();
    });
    assert_eq!(counters[Counter::Walkers], 1);
    let mut seen = SEEN.lock().unwrap();
    seen.iter()
        .for_each(|(structure, dwords)| print(name, structure, dwords));
    seen.retain(|structure, _| !structure.contains('/'));
    *TABLE_LENGTHS.lock().unwrap() = [0; 2];
}

fn line(items: usize, group: usize) -> NdRange<3> {
    NdRange::grouped([items, 1, 1], [group, 1, 1])
}

fn buffer_launches(gpu: &Gpu, program: &Program) {
    let (out, input) = (
        gpu.zeros::<u32>(4096),
        gpu.context.buffer(CL_MEM_READ_ONLY, 4096, null_mut()).unwrap(),
    );
    let run = |name, surfaces, arguments: &[&dyn Argument], range| {
        launch(gpu, name, program.kernel(name).args(arguments), [surfaces, 0], range);
    };
    run(
        "scalars",
        2,
        &[&out, &input, &1.5f32, &-3i8, &Value([1i32, 2, 3, 4])],
        line(1024, 128),
    );
    run(
        "grid",
        2,
        &[&out, &input],
        NdRange::grouped([10, 6, 9], [5, 3, 3]).offset([1, 2, 3]),
    );
    run("staged", 1, &[&out, &Local(1000)], line(400, 200));
    run("private_array", 1, &[&out], line(64, 32));
}

fn image_launches(gpu: &Gpu, program: &Program) {
    let out = gpu.zeros::<f32>(1024);
    let image = |format, descriptor| create(gpu, CL_MEM_READ_ONLY, format, descriptor, null_mut()).unwrap();
    let (rgba, flat) = ((CL_RGBA, CL_UNORM_INT8), Shape::flat(50, 21));
    let sampled = [
        (
            "image1d",
            Shape(CL_MEM_OBJECT_IMAGE1D, [50, 1, 1]),
            rgba,
            CL_ADDRESS_NONE,
        ),
        (
            "image1d_array",
            Shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [50, 3, 1]),
            (CL_R, CL_FLOAT),
            CL_ADDRESS_CLAMP_TO_EDGE,
        ),
        ("image2d", flat, (CL_BGRA, CL_UNORM_INT8), CL_ADDRESS_CLAMP),
        ("image2d", flat, (CL_A, CL_UNORM_INT8), CL_ADDRESS_CLAMP),
        ("image2d", flat, (CL_LUMINANCE, CL_UNORM_INT8), CL_ADDRESS_CLAMP),
        ("image2d", flat, (CL_INTENSITY, CL_HALF_FLOAT), CL_ADDRESS_CLAMP),
        (
            "image2d_array",
            Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [50, 21, 3]),
            (CL_RG, CL_HALF_FLOAT),
            CL_ADDRESS_REPEAT,
        ),
        (
            "image3d",
            Shape(CL_MEM_OBJECT_IMAGE3D, [50, 21, 5]),
            (CL_RGBA, CL_FLOAT),
            CL_ADDRESS_MIRRORED_REPEAT,
        ),
    ];
    for (index, (kind, shape, format, addressing)) in sampled.into_iter().enumerate() {
        let filter = if index % 2 == 0 {
            CL_FILTER_NEAREST
        } else {
            CL_FILTER_LINEAR
        };
        let (image, sampler) = (
            image(format, shape.descriptor()),
            sampler(gpu, index > 2, addressing, filter),
        );
        let kernel = program.kernel(&format!("sample_{kind}"));
        launch(
            gpu,
            &format!("{kind}#{index}"),
            kernel.args(&[&image, &sampler, &out]),
            [2, 1],
            line(1, 1),
        );
    }
    let tiled = create(gpu, CL_MEM_WRITE_ONLY, rgba, flat.descriptor(), null_mut()).unwrap();
    let over_buffer = image(rgba, Shape::flat(64, 4).over(&out));
    launch(
        gpu,
        "own_sampler",
        program.kernel("own_sampler").args(&[&over_buffer, &tiled]),
        [2, 1],
        line(1, 1),
    );
    let texels = image(rgba, Shape(CL_MEM_OBJECT_IMAGE1D_BUFFER, [300, 1, 1]).over(&out));
    launch(
        gpu,
        "texel_buffer",
        program.kernel("texel_buffer").args(&[&texels, &out]),
        [2, 0],
        line(1, 1),
    );
}

pub fn print_launches() {
    stream::intercept(|_| {}, record);
    let gpu = Gpu::open();
    let program = gpu.build(include_str!("launches.cl"), "");
    image_launches(&gpu, &program);
    buffer_launches(&gpu, &program);
    if gpu.device.info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE {
        super::workload::transfer();
        print(
            "transfer",
            BlockCopy::SCHEMA.name,
            LAST_COPY.lock().unwrap().unwrap().dwords(),
        );
    }
}
