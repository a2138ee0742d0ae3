//! Mipmapped images. Transfers place a level by the driver's arithmetic and kernels by the sampler's, so each checks
//! the other.

use niobe_tests::prelude::*;

use super::{Format, Shape, create, image_info};

under_both_drivers! {
    kernels_read_the_levels_that_the_host_wrote on ["skl", "tgl", "dg2"];
    the_host_reads_the_levels_that_kernels_wrote on ["icl", "tgl", "mtl"];
    a_sampler_chooses_blends_and_limits_levels on ["tgl"];
}

const FLOATS: Format = (CL_R, CL_FLOAT);
const LEVELS: usize = 5;

/// Each kind, with its name in OpenCL C and the components of its coordinates.
const KINDS: [(Shape, &str, &str); 6] = [
    (Shape(CL_MEM_OBJECT_IMAGE1D, [150, 1, 1]), "1d", "x"),
    (Shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [70, 3, 1]), "1d_array", "xy"),
    (Shape(CL_MEM_OBJECT_IMAGE2D, [75, 41, 1]), "2d", "xy"),
    (Shape(CL_MEM_OBJECT_IMAGE2D, [50, 3, 1]), "2d", "xy"),
    (Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [19, 22, 3]), "2d_array", "xyzw"),
    (Shape(CL_MEM_OBJECT_IMAGE3D, [18, 21, 9]), "3d", "xyzw"),
];

const SOURCE: &str = "
    #pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
    #pragma OPENCL EXTENSION cl_khr_mipmap_image_writes : enable
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    #define AT (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)
    #define INDEX (((AT).z * get_global_size(1) + (AT).y) * get_global_size(0) + (AT).x)
    constant sampler_t nearest = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void load(read_only image_t image, int level, float4 scale, global float *out) {
        float4 at = (convert_float4(AT) + 0.25f) / scale;
        out[INDEX] = get_image_num_mip_levels(image) == 5 ? read_imagef(image, nearest, at.AXES, (float)level).x : -1;
    }
    kernel void store(write_only image_t image, int level) {
        write_imagef(image, (AT).AXES, level, (float4)(level * 10000 + INDEX));
    }";

fn kernel(gpu: &Gpu, kind: &str, axes: &str, name: &str) -> Kernel {
    let source = SOURCE
        .replace(" image_t", &format!(" image{kind}_t"))
        .replace("AXES", axes);
    gpu.build(&source, "-cl-std=CL3.0").kernel(name)
}

fn mipmapped(gpu: &Gpu, shape: Shape) -> Mem {
    create(
        gpu,
        0,
        FLOATS,
        cl_image_desc {
            num_mip_levels: LEVELS as u32,
            ..shape.descriptor()
        },
        null_mut(),
    )
    .unwrap()
}

/// The axes that shrink from level to level, and the part of an origin that names the level.
fn axes(shape: Shape) -> (usize, usize) {
    match shape.0 {
        CL_MEM_OBJECT_IMAGE1D => (1, 1),
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (1, 2),
        CL_MEM_OBJECT_IMAGE2D => (2, 2),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (2, 3),
        _ => (3, 3),
    }
}

/// The origin and the size of a whole level.
fn whole(shape: Shape, level: usize) -> ([usize; 4], [usize; 3]) {
    let ((shrinking, naming), mut origin, mut size) = (axes(shape), [0; 4], shape.1);
    origin[naming] = level;
    size[..shrinking]
        .iter_mut()
        .for_each(|side| *side = (*side >> level).max(1));
    (origin, size)
}

fn numbers(shape: Shape, level: usize) -> Vec<f32> {
    (0..whole(shape, level).1.iter().product())
        .map(|index: usize| (level * 10000 + index) as f32)
        .collect()
}

fn write(gpu: &Gpu, image: &Mem, (origin, size): ([usize; 4], [usize; 3]), values: &[f32]) -> cl_int {
    let (queue, origin, size, host) = (
        gpu.queue.raw(),
        origin.as_ptr(),
        size.as_ptr(),
        values.as_ptr().cast_mut().cast(),
    );
    cl!(clEnqueueWriteImage(
        queue,
        image.raw(),
        CL_BLOCKING,
        origin,
        size,
        0,
        0,
        host,
        0,
        null(),
        null_mut()
    ))
}

fn read(gpu: &Gpu, image: &Mem, (origin, size): ([usize; 4], [usize; 3])) -> Vec<f32> {
    let mut values = vec![0f32; size.iter().product()];
    let (queue, origin, size, host) = (
        gpu.queue.raw(),
        origin.as_ptr(),
        size.as_ptr(),
        values.as_mut_ptr().cast(),
    );
    ok(cl!(clEnqueueReadImage(
        queue,
        image.raw(),
        CL_BLOCKING,
        origin,
        size,
        0,
        0,
        host,
        0,
        null(),
        null_mut()
    )));
    values
}

fn kernels_read_the_levels_that_the_host_wrote() {
    let gpu = Gpu::open();
    for (shape, kind, position) in KINDS {
        let (image, load) = (mipmapped(&gpu, shape), kernel(&gpu, kind, position, "load"));
        (0..LEVELS).for_each(|level| ok(write(&gpu, &image, whole(shape, level), &numbers(shape, level))));
        for level in 0..LEVELS {
            let (size, expected) = (whole(shape, level).1, numbers(shape, level));
            let scale: [f32; 4] =
                std::array::from_fn(|axis| if axis < axes(shape).0 { size[axis] as f32 } else { 1.0 });
            let out = gpu.buffer(&vec![0f32; expected.len()]);
            gpu.queue
                .launch(load.args(&[&image, &(level as i32), &Value(scale), &out]), size);
            assert_eq!(gpu.read::<f32>(&out), expected, "level {level} of {shape:?}");
        }
    }
}

fn the_host_reads_the_levels_that_kernels_wrote() {
    let gpu = Gpu::open();
    for (shape, kind, position) in KINDS {
        let (image, store) = (mipmapped(&gpu, shape), kernel(&gpu, kind, position, "store"));
        for level in 0..LEVELS {
            gpu.queue
                .launch(store.args(&[&image, &(level as i32)]), whole(shape, level).1);
        }
        for level in 0..LEVELS {
            assert_eq!(
                read(&gpu, &image, whole(shape, level)),
                numbers(shape, level),
                "level {level} of {shape:?}"
            );
        }
    }
}

fn a_sampler_chooses_blends_and_limits_levels() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
        kernel void sample(read_only image2d_t image, sampler_t sampler, global float2 *out) {
            float detail = 1.25f * get_global_id(0), step = exp2(detail) / 32;
            out[get_global_id(0)] = (float2)(
                read_imagef(image, sampler, (float2)(0.5f), detail).x,
                read_imagef(image, sampler, (float2)(0.5f), (float2)(step / 8, 0), (float2)(0, step)).x);
        }";
    let (gpu, shape) = (Gpu::open(), Shape::flat(32, 32));
    let (image, kernel, out) = (
        mipmapped(&gpu, shape),
        gpu.build(source, "-cl-std=CL3.0").kernel("sample"),
        gpu.buffer(&[0f32; 10]),
    );
    (0..LEVELS).for_each(|level| ok(write(&gpu, &image, whole(shape, level), &[level as f32; 32 * 32])));
    let expect = |filter: u32, [lowest, highest]: [f32; 2], expected: [f32; 5]| {
        let properties = [
            CL_SAMPLER_MIP_FILTER_MODE,
            filter,
            CL_SAMPLER_LOD_MIN,
            lowest.to_bits(),
            CL_SAMPLER_LOD_MAX,
            highest.to_bits(),
            0,
        ]
        .map(u64::from);
        let sampler =
            Sampler::from_raw(create!(clCreateSamplerWithProperties(gpu.context.raw(), properties.as_ptr())).unwrap());
        gpu.queue.launch(kernel.args(&[&image, &sampler, &out]), 5);
        let read = gpu.read::<f32>(&out);
        assert!(
            (0..10).all(|index| (read[index] - expected[index / 2]).abs() < 0.01),
            "{read:?} for {expected:?}"
        );
    };
    expect(CL_FILTER_LINEAR, [0.0, f32::MAX], [0.0, 1.25, 2.5, 3.75, 4.0]);
    expect(CL_FILTER_LINEAR, [0.5, 3.0], [0.5, 1.25, 2.5, 3.0, 3.0]);
    expect(CL_FILTER_NEAREST, [0.0, 2.25], [0.0, 1.0, 2.0, 2.0, 2.0]);
}

#[test]
fn copies_fills_and_maps_reach_one_level() {
    run(|| {
        let (gpu, shape) = (Gpu::open(), Shape::flat(256, 256));
        let (image, queue, none) = (mipmapped(&gpu, shape), gpu.queue.raw(), null_mut());
        let [(one, size_of_one), (two, size_of_two)] = [1, 2].map(|level| whole(shape, level));
        for (origin, size, color) in [(one, size_of_one, [7f32; 4]), (two, size_of_two, [8.0; 4])] {
            ok(cl!(clEnqueueFillImage(
                queue,
                image.raw(),
                color.as_ptr().cast(),
                origin.as_ptr(),
                size.as_ptr(),
                0,
                null(),
                none
            )));
        }
        let half = [64, 32, 1];
        ok(cl!(clEnqueueCopyImage(
            queue,
            image.raw(),
            image.raw(),
            one.as_ptr(),
            two.as_ptr(),
            half.as_ptr(),
            0,
            null(),
            none
        )));
        assert_eq!(
            read(&gpu, &image, (two, size_of_two)),
            [[7.0; 64 * 32], [8.0; 64 * 32]].concat()
        );

        let (mut pitch, corner, pixel) = (0, [63, 63, 2], [1; 3]);
        let mapped = create!(clEnqueueMapImage(
            queue,
            image.raw(),
            CL_BLOCKING,
            CL_MAP_READ,
            corner.as_ptr(),
            pixel.as_ptr(),
            &mut pitch,
            null_mut(),
            0,
            null(),
            none
        ));
        // SAFETY: the map holds one float.
        assert_eq!(unsafe { *mapped.unwrap().cast::<f32>() }, 8.0);
    });
}

#[test]
fn what_mipmaps_cannot_do_is_refused() {
    run(|| {
        let (gpu, shape) = (Gpu::open(), Shape::flat(32, 32));
        let (image, mut values) = (mipmapped(&gpu, shape), [0f32; 32 * 32]);
        assert_eq!(image_info(&image).info::<u32>(CL_IMAGE_NUM_MIP_LEVELS), 5);
        assert_eq!(write(&gpu, &image, whole(shape, LEVELS), &values), CL_INVALID_MIP_LEVEL);
        assert_eq!(
            write(&gpu, &image, ([0, 0, 1, 0], [17, 1, 1]), &values),
            CL_INVALID_VALUE
        );

        let (two, buffer) = (
            cl_image_desc {
                num_mip_levels: 2,
                ..shape.descriptor()
            },
            gpu.buffer(&values),
        );
        for (flags, format, descriptor, host) in [
            (CL_MEM_COPY_HOST_PTR, FLOATS, two, values.as_mut_ptr().cast()),
            (CL_MEM_READ_ONLY, (CL_YUYV_INTEL, CL_UNORM_INT8), two, null_mut()),
            (
                0,
                FLOATS,
                cl_image_desc {
                    buffer: buffer.raw(),
                    ..two
                },
                null_mut(),
            ),
            (0, FLOATS, shape.over(&image), null_mut()),
        ] {
            assert_eq!(
                create(&gpu, flags, format, descriptor, host).err(),
                Some(CL_INVALID_IMAGE_DESCRIPTOR)
            );
        }
    });
}
