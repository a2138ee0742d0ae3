//! Reads, writes, copies, fills and maps, against a plain array of bytes.
//!
//! Each runs on an idle queue, where the driver may copy with the CPU, and behind a kernel, where it may not.

use super::*;

under_both_drivers! {
    transfers_touch_their_region_and_nothing_else on ["tgl", "skl", "dg2", "mtl"];
    a_mapped_region_shows_the_image_and_is_written_back on ["tgl", "dg2", "mtl"];
}

#[test]
fn the_transfers_reach_every_built_in_kernel_for_images() {
    let file = tempfile::NamedTempFile::new().unwrap();
    Run::new()
        .gpu("icl")
        .sim("REPORT", file.path().display())
        .test(transfers_touch_their_region_and_nothing_else);
    let report = std::fs::read_to_string(file.path()).unwrap();
    for kernel in ["copy_pixel_bytes", "copy_pixel_words", "copy_pixel_vectors"] {
        assert!(report.contains(kernel), "{report}");
    }
}

/// Intel's driver miscounts the layers of a 1D array here.
#[test]
fn an_image_on_host_memory_maps_to_that_memory() {
    run(map_host_memory);
}

/// Intel's driver lets a colour outside the format's range wrap around.
#[test]
fn a_fill_converts_its_colour_like_a_kernel() {
    run(fill_each_kind_of_format);
}

type Box3 = [usize; 3];

const SHAPES: [Shape; 5] = [
    Shape(CL_MEM_OBJECT_IMAGE1D, [150, 1, 1]),
    Shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [150, 6, 1]),
    Shape(CL_MEM_OBJECT_IMAGE2D, [150, 40, 1]),
    Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [70, 6, 9]),
    Shape(CL_MEM_OBJECT_IMAGE3D, [70, 6, 4]),
];

/// A format of each texel size, whose channels are all bytes or all dwords.
const FORMATS: [(Format, usize); 5] = [
    ((CL_R, CL_UNSIGNED_INT8), 1),
    ((CL_RG, CL_UNSIGNED_INT8), 2),
    (RGBA8, 4),
    ((CL_RG, CL_UNSIGNED_INT32), 8),
    ((CL_RGBA, CL_UNSIGNED_INT32), 16),
];

/// Bytes that hold a box of texels.
#[derive(Clone)]
struct Model {
    bytes: Vec<u8>,
    /// The distances between texels, rows and slices.
    steps: Box3,
}

impl Model {
    /// Noise with `padding` texels after each row and as many rows after each slice.
    fn new(seed: u32, texel: usize, [width, height, depth]: Box3, padding: usize) -> Self {
        let steps = [
            texel,
            (width + padding) * texel,
            (width + padding) * texel * (height + padding),
        ];
        Self {
            bytes: noise(seed, steps[2] * depth),
            steps,
        }
    }

    /// The row and slice pitch as OpenCL wants them, which calls the layers of a 1D array slices.
    fn pitches(&self, shape: Shape) -> (usize, usize) {
        match shape.0 {
            CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE2D => (self.steps[1], 0),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (self.steps[1], self.steps[1]),
            _ => (self.steps[1], self.steps[2]),
        }
    }

    fn copy(&mut self, to: Box3, source: &Self, from: Box3, [width, height, depth]: Box3) {
        for (y, z) in (0..height).flat_map(|y| (0..depth).map(move |z| (y, z))) {
            let row = |steps: Box3, at: Box3| at[0] * steps[0] + (at[1] + y) * steps[1] + (at[2] + z) * steps[2];
            let len = width * self.steps[0];
            self.bytes[row(self.steps, to)..][..len].copy_from_slice(&source.bytes[row(source.steps, from)..][..len]);
        }
    }
}

/// An origin and a region inside `size`, which start and end on odd texels or on multiples of 16.
fn part(size: Box3, aligned: bool) -> (Box3, Box3) {
    let origin = [if aligned { 16 } else { 3 }, size[1] / 5, size[2] / 4];
    (
        origin,
        [
            if aligned { 48 } else { size[0] - 8 },
            size[1] - size[1] / 5 - size[1] / 6,
            size[2] - size[2] / 2,
        ],
    )
}

fn fill(gpu: &Gpu, image: &Mem, color: [u32; 4], origin: Box3, region: Box3) {
    gpu.queue.enqueue(|queue, count, waits, event| {
        let (color, origin, region) = (color.as_ptr().cast(), origin.as_ptr(), region.as_ptr());
        cl!(clEnqueueFillImage(
            queue,
            image.raw(),
            color,
            origin,
            region,
            count,
            waits,
            event
        ))
    });
}

fn transfers_touch_their_region_and_nothing_else() {
    let gpu = Gpu::open();
    let digits = gpu.digits();
    for (shape, (format, texel)) in SHAPES
        .into_iter()
        .flat_map(|shape| FORMATS.map(|format| (shape, format)))
    {
        for (aligned, held) in [(false, false), (false, true), (true, false), (true, true)] {
            let gate = gpu.user_event();
            if held {
                digits.append(&gpu.queue.after(&[&gate]), 1);
            }
            chain_of_transfers(&gpu, shape, format, texel, aligned, &gate);
        }
    }
}

#[test]
fn large_transfers_touch_their_region_and_nothing_else() {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).test(|| {
            let gpu = Gpu::open();
            let (flat, deep) = (Shape::flat(400, 300), Shape(CL_MEM_OBJECT_IMAGE3D, [200, 200, 20]));
            for (shape, (format, texel)) in [(flat, FORMATS[4]), (deep, FORMATS[2])] {
                let gate = gpu.user_event();
                gpu.queue.after(&[&gate]).barrier();
                chain_of_transfers(&gpu, shape, format, texel, false, &gate);
            }
        });
    }
}

/// Host to image to image to buffer to image to host, with a fill on the way.
fn chain_of_transfers(gpu: &Gpu, shape: Shape, format: Format, texel: usize, aligned: bool, gate: &Event) {
    let ((origin, region), zero) = (part(shape.1, aligned), [0; 3]);
    let mut models = [1, 2, 3].map(|seed| Model::new(seed, texel, shape.1, 0));
    let images = [0, 1, 2].map(|index| image(gpu, CL_MEM_READ_WRITE, format, shape, &models[index].bytes));
    let (input, mut output) = (Model::new(4, texel, region, 16), Model::new(5, texel, region, 1));
    let (mut expected, input_pitches, output_pitches) = (output.clone(), input.pitches(shape), output.pitches(shape));
    let offset = if aligned { 32 } else { texel };
    let buffer = gpu.zeros::<u8>(offset + region.iter().product::<usize>() * texel);
    let [first, second, third] = [0, 1, 2].map(|index| images[index].raw());
    let (queue, at, corner, size) = (gpu.queue.raw(), origin.as_ptr(), zero.as_ptr(), region.as_ptr());

    let ((row, slice), host) = (input_pitches, input.bytes.as_ptr().cast());
    ok(cl!(clEnqueueWriteImage(
        queue,
        first,
        CL_NON_BLOCKING,
        at,
        size,
        row,
        slice,
        host,
        0,
        null(),
        null_mut()
    )));
    let stripe = [region[0] / 3, region[1], region[2]];
    fill(
        gpu,
        &images[0],
        [if texel > 4 { 0x0707_0707 } else { 7 }; 4],
        origin,
        stripe,
    );
    ok(cl!(clEnqueueCopyImage(
        queue,
        first,
        second,
        at,
        corner,
        size,
        0,
        null(),
        null_mut()
    )));
    ok(cl!(clEnqueueCopyImageToBuffer(
        queue,
        second,
        buffer.raw(),
        corner,
        size,
        offset,
        0,
        null(),
        null_mut()
    )));
    ok(cl!(clEnqueueCopyBufferToImage(
        queue,
        buffer.raw(),
        third,
        offset,
        at,
        size,
        0,
        null(),
        null_mut()
    )));
    let ((row, slice), host) = (output_pitches, output.bytes.as_mut_ptr().cast());
    ok(cl!(clEnqueueReadImage(
        queue,
        third,
        CL_NON_BLOCKING,
        at,
        size,
        row,
        slice,
        host,
        0,
        null(),
        null_mut()
    )));
    gate.complete();
    gpu.queue.finish();

    let mut moved = input.clone();
    moved.copy(
        zero,
        &Model {
            bytes: vec![7; input.bytes.len()],
            ..input
        },
        zero,
        stripe,
    );
    expected.copy(zero, &moved, zero, region);
    assert!(
        output.bytes == expected.bytes,
        "the host's copy of {shape:x?} {format:x?}"
    );
    for ((model, image), to) in models.iter_mut().zip(&images).zip([origin, zero, origin]) {
        model.copy(to, &moved, zero, region);
        assert!(
            contents(gpu, image, shape) == model.bytes,
            "{shape:x?} {format:x?} at {to:?}"
        );
    }
}

/// Maps a region, blocking. Gives its address, and the steps between its texels, rows and slices.
fn map(gpu: &Gpu, image: &Mem, shape: Shape, flags: cl_map_flags, (origin, region): (Box3, Box3)) -> (*mut u8, Box3) {
    let (queue, origin, region, mut row, mut slice) = (gpu.queue.raw(), origin.as_ptr(), region.as_ptr(), 0, 0);
    let mapped = create!(clEnqueueMapImage(
        queue,
        image.raw(),
        CL_BLOCKING,
        flags,
        origin,
        region,
        &mut row,
        &mut slice,
        0,
        null(),
        null_mut()
    ));
    (
        mapped.unwrap().cast(),
        [
            4,
            if shape.0 == CL_MEM_OBJECT_IMAGE1D_ARRAY {
                slice
            } else {
                row
            },
            slice,
        ],
    )
}

fn a_mapped_region_shows_the_image_and_is_written_back() {
    let gpu = Gpu::open();
    for shape in SHAPES {
        let (mut model, part @ (origin, region)) = (Model::new(1, 4, shape.1, 0), part(shape.1, false));
        let image = image(&gpu, CL_MEM_READ_WRITE, RGBA8, shape, &model.bytes);
        let (mapped, steps) = map(&gpu, &image, shape, CL_MAP_READ | CL_MAP_WRITE, part);
        let len = (0..3).map(|axis| (region[axis] - 1) * steps[axis]).sum::<usize>() + 4;
        // SAFETY: the mapping spans its last texel, and is not used after it is unmapped.
        let bytes = unsafe { std::slice::from_raw_parts_mut(mapped, len) };
        let mut view = Model {
            bytes: bytes.to_vec(),
            steps,
        };
        view.copy([0; 3], &model, origin, region);
        assert!(view.bytes == bytes, "{shape:x?}");

        let fresh = Model::new(2, 4, region, 0);
        view.copy([0; 3], &fresh, [0; 3], region);
        bytes.copy_from_slice(&view.bytes);
        gpu.queue.unmap(&image, mapped.cast());
        model.copy(origin, &fresh, [0; 3], region);
        assert_same(&contents(&gpu, &image, shape), &model.bytes);
    }
}

fn map_host_memory() {
    let gpu = Gpu::open();
    for shape in SHAPES {
        let (mut host, part @ (origin, region)) = (Model::new(1, 4, shape.1, 3), part(shape.1, false));
        let (mut expected, (image_row_pitch, image_slice_pitch)) = (host.clone(), host.pitches(shape));
        let descriptor = cl_image_desc {
            image_row_pitch,
            image_slice_pitch,
            ..shape.descriptor()
        };
        let base = host.bytes.as_mut_ptr();
        let image = create(&gpu, CL_MEM_USE_HOST_PTR, RGBA8, descriptor, base.cast()).unwrap();
        fill(&gpu, &image, [7; 4], origin, region);

        let (mapped, steps) = map(&gpu, &image, shape, CL_MAP_READ, part);
        let offset = (0..3).map(|axis| origin[axis] * host.steps[axis]).sum();
        assert_eq!(
            (mapped, steps[1]),
            (base.wrapping_add(offset), host.steps[1]),
            "{shape:x?}"
        );
        expected.copy(
            origin,
            &Model {
                bytes: vec![7; host.bytes.len()],
                steps: host.steps,
            },
            origin,
            region,
        );
        assert_same(&host.bytes, &expected.bytes);
        gpu.queue.unmap(&image, mapped.cast());
        gpu.queue.finish();
    }
}

fn fill_each_kind_of_format() {
    let (gpu, shape) = (Gpu::open(), Shape::flat(1, 1));
    let floats = [0.25f32, -2.0, 1.5, 0.75].map(f32::to_bits);
    let cases: [(Format, [u32; 4], &[u8]); 7] = [
        ((CL_BGRA, CL_UNORM_INT8), floats, &[255, 0, 64, 191]),
        ((CL_sRGBA, CL_UNORM_INT8), floats, &[137, 0, 255, 191]),
        ((CL_A, CL_UNORM_INT8), floats, &[191]),
        ((CL_RG, CL_SNORM_INT16), floats, &[0x00, 0x20, 0x01, 0x80]),
        ((CL_RG, CL_HALF_FLOAT), floats, &[0x00, 0x34, 0x00, 0xC0]),
        (
            (CL_RGBA, CL_SIGNED_INT8),
            [-300i32 as u32, 300, -5i32 as u32, 5],
            &[0x80, 0x7F, 0xFB, 5],
        ),
        ((CL_R, CL_UNSIGNED_INT16), [70_000; 4], &[0xFF, 0xFF]),
    ];
    for (format, color, expected) in cases {
        let image = create(&gpu, CL_MEM_READ_ONLY, format, shape.descriptor(), null_mut()).unwrap();
        fill(&gpu, &image, color, [0; 3], shape.1);
        assert_eq!(contents(&gpu, &image, shape), expected, "{format:x?}");
    }
}
