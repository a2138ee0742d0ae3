//! Every addressing and filter mode on every image type, against the formulas of the OpenCL specification.

use super::*;

under_both_drivers! {
    every_sampler_follows_the_specified_formulas on ["tgl", "skl", "icl", "dg2", "mtl"];
    samplers_in_the_source_and_in_arguments_work_side_by_side on ["tgl", "skl", "dg2", "mtl", "arl-h"];
}

const SOURCE: &str = "
    #define KERNEL(type, swizzle) \
        kernel void on_##type(read_only type##_t image, sampler_t sampler, global const float4 *at, global float *out) { \
            out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)].swizzle).x; \
        }
    KERNEL(image1d, x) KERNEL(image1d_array, xy) KERNEL(image2d, xy) KERNEL(image2d_array, xyzw) KERNEL(image3d, xyzw)

    kernel void mixed(read_only image2d_t image, sampler_t given, global float *out) {
        const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        const sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        out[0] = read_imagef(image, border, (float2)(-0.25f, 0.5f)).x;
        out[1] = read_imagef(image, smooth, (float2)(1.0f, 0.5f)).x;
        out[2] = read_imagef(image, given, (float2)(9.0f, 0.5f)).x;
    }";

/// Each type's kernel, shape and number of filtered axes. The sizes cross tile boundaries.
const CASES: [(&str, Shape, usize); 5] = [
    ("on_image1d", Shape(CL_MEM_OBJECT_IMAGE1D, [37, 1, 1]), 1),
    ("on_image1d_array", Shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [37, 3, 1]), 1),
    ("on_image2d", Shape(CL_MEM_OBJECT_IMAGE2D, [37, 35, 1]), 2),
    ("on_image2d_array", Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [37, 35, 3]), 2),
    ("on_image3d", Shape(CL_MEM_OBJECT_IMAGE3D, [37, 35, 3]), 3),
];

const POINTS: usize = 200;

/// The texels that a coordinate, given in texels, takes along one axis, with their weights. `None` is the border.
fn taps(at: f64, size: usize, addressing: cl_addressing_mode, filter: cl_filter_mode) -> Vec<(Option<usize>, f64)> {
    let size = size as i64;
    let texel = |index: f64| {
        let index = match (addressing, index as i64) {
            (CL_ADDRESS_CLAMP_TO_EDGE, index) => index.clamp(0, size - 1),
            (CL_ADDRESS_REPEAT, index) => index.rem_euclid(size),
            (CL_ADDRESS_MIRRORED_REPEAT, index) => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
            (_, index) => index,
        };
        (0..size).contains(&index).then_some(index as usize)
    };
    let (lower, fraction) = ((at - 0.5).floor(), (at - 0.5).rem_euclid(1.0));
    match filter {
        CL_FILTER_NEAREST => vec![(texel(at.floor()), 1.0)],
        _ => vec![(texel(lower), 1.0 - fraction), (texel(lower + 1.0), fraction)],
    }
}

fn every_sampler_follows_the_specified_formulas() {
    let gpu = Gpu::open();
    let (program, out) = (gpu.build(SOURCE, ""), gpu.zeros::<f32>(POINTS));
    let modes = [
        (false, CL_ADDRESS_CLAMP),
        (false, CL_ADDRESS_CLAMP_TO_EDGE),
        (true, CL_ADDRESS_CLAMP),
        (true, CL_ADDRESS_CLAMP_TO_EDGE),
        (true, CL_ADDRESS_REPEAT),
        (true, CL_ADDRESS_MIRRORED_REPEAT),
    ];
    for (name, shape @ Shape(_, size), axes) in CASES {
        let texels: Vec<f32> = noise(1, shape.texels()).into_iter().map(f32::from).collect();
        let (source, kernel) = (
            image(&gpu, CL_MEM_READ_ONLY, (CL_R, CL_FLOAT), shape, &texels),
            program.kernel(name),
        );
        // From half the image before it to half after, and never on the edge of a texel, where rounding decides.
        let place = |byte: u8, size: usize| ((f64::from(byte) / 128.0 - 0.5) * size as f64 * 4.0).floor() / 4.0 + 0.125;
        let noise = noise(2, POINTS * 3);
        let points: Vec<[f64; 3]> = noise
            .chunks(3)
            .map(|bytes| [0, 1, 2].map(|axis| place(bytes[axis], size[axis])))
            .collect();

        for ((normalized, addressing), filter) in modes
            .into_iter()
            .flat_map(|mode| [(mode, CL_FILTER_NEAREST), (mode, CL_FILTER_LINEAR)])
        {
            let scale = |axis: usize| {
                if normalized && axis < axes {
                    size[axis] as f64
                } else {
                    1.0
                }
            };
            let given: Vec<[f32; 4]> = points
                .iter()
                .map(|at| [0, 1, 2, 0].map(|axis| (at[axis] / scale(axis)) as f32))
                .collect();
            gpu.queue.launch(
                kernel.args(&[
                    &source,
                    &sampler(&gpu, normalized, addressing, filter),
                    &gpu.buffer(&given),
                    &out,
                ]),
                POINTS,
            );

            for (at, actual) in points.iter().zip(gpu.read::<f32>(&out)) {
                let layer =
                    |axis: usize| vec![(Some(at[axis].round().clamp(0.0, size[axis] as f64 - 1.0) as usize), 1.0)];
                let along = |axis: usize| {
                    if axis < axes {
                        taps(at[axis], size[axis], addressing, filter)
                    } else {
                        layer(axis)
                    }
                };
                let mut expected = 0.0;
                for (z, depth_weight) in along(2) {
                    for (y, row_weight) in along(1) {
                        for (x, weight) in along(0) {
                            let texel = x
                                .zip(y)
                                .zip(z)
                                .map_or(0.0, |((x, y), z)| texels[(z * size[1] + y) * size[0] + x]);
                            expected += f64::from(texel) * weight * row_weight * depth_weight;
                        }
                    }
                }
                let case = (name, normalized, addressing, filter, at);
                assert!(
                    (f64::from(actual) - expected).abs() < 0.01,
                    "{case:x?}: {actual}, not {expected}"
                );
            }
        }
    }
}

fn samplers_in_the_source_and_in_arguments_work_side_by_side() {
    let gpu = Gpu::open();
    let source = image(
        &gpu,
        CL_MEM_READ_ONLY,
        (CL_R, CL_FLOAT),
        Shape::flat(2, 1),
        &[10f32, 30.0],
    );
    let (kernel, out) = (gpu.kernel(SOURCE, "mixed"), gpu.zeros::<f32>(3));
    for (addressing, beyond) in [(CL_ADDRESS_CLAMP_TO_EDGE, 30.0), (CL_ADDRESS_CLAMP, 0.0)] {
        gpu.queue.launch(
            kernel.args(&[&source, &sampler(&gpu, false, addressing, CL_FILTER_NEAREST), &out]),
            1,
        );
        assert_eq!(gpu.read::<f32>(&out), [0.0, 20.0, beyond]);
    }
}
