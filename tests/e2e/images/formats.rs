//! Every listed format, against the conversion rules of the OpenCL specification.

#![allow(non_upper_case_globals, reason = "OpenCL spells the sRGB orders so")]

use half::f16;

use super::*;

under_both_drivers! {
    every_readable_format_converts_as_specified on ["tgl", "skl", "dg2", "mtl"];
    every_writable_format_rounds_and_saturates_as_specified on ["tgl", "skl", "dg2", "mtl"];
}

const SOURCE: &str = "
    #define KERNELS(suffix, T) \
        kernel void read_##suffix(read_only image2d_t image, global T *out) { \
            const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST; \
            out[get_global_id(0)] = read_image##suffix(image, border, (int2)(get_global_id(0), 0)); \
        } \
        kernel void write_##suffix(write_only image2d_t image, global const T *in) { \
            write_image##suffix(image, (int2)(get_global_id(0), 0), in[get_global_id(0)]); \
        }
    KERNELS(f, float4) KERNELS(i, int4) KERNELS(ui, uint4)
    kernel void read_depth(read_only image2d_depth_t image, global float4 *out) {
        const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        out[get_global_id(0)] = (float4)(read_imagef(image, border, (int2)(get_global_id(0), 0)), 0, 0, 1);
    }
    kernel void write_depth(write_only image2d_depth_t image, global const float4 *in) {
        write_imagef(image, (int2)(get_global_id(0), 0), in[get_global_id(0)].x);
    }";

const WIDTH: usize = 70;

/// The formats that the driver lists, less those that only sharing with other APIs can make.
fn listed(gpu: &Gpu, access: cl_mem_flags) -> Vec<Format> {
    let formats = cl3::memory::get_supported_image_formats(gpu.context.raw(), access, CL_MEM_OBJECT_IMAGE2D).unwrap();
    let formats = formats
        .iter()
        .map(|format| (format.image_channel_order, format.image_channel_data_type));
    formats.filter(|&(order, _)| !stored(order).is_empty()).collect()
}

/// The channels that an order stores.
fn stored(order: cl_channel_order) -> &'static str {
    match order {
        CL_R | CL_DEPTH | CL_LUMINANCE | CL_INTENSITY => "r",
        CL_A => "a",
        CL_RG => "rg",
        CL_RGBA | CL_sRGBA => "rgba",
        CL_BGRA | CL_sBGRA => "bgra",
        _ => "",
    }
}

/// The bytes in a channel.
fn width(kind: cl_channel_type) -> usize {
    match kind {
        CL_UNORM_INT8 | CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 1,
        CL_FLOAT | CL_SIGNED_INT32 | CL_UNSIGNED_INT32 => 4,
        _ => 2,
    }
}

/// The end of the name of the kernel for a format.
fn suffix((order, kind): Format) -> &'static str {
    match kind {
        _ if order == CL_DEPTH => "depth",
        CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => "i",
        CL_UNSIGNED_INT8 | CL_UNSIGNED_INT16 | CL_UNSIGNED_INT32 => "ui",
        _ => "f",
    }
}

/// The number that a kernel's dword stands for.
fn number(format: Format, bits: u32) -> f64 {
    match suffix(format) {
        "i" => (bits as i32).into(),
        "ui" => bits.into(),
        _ => f32::from_bits(bits).into(),
    }
}

/// The number that a channel's bytes stand for.
fn decode(kind: cl_channel_type, bytes: &[u8]) -> f64 {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
    let range = 256f64.powi(bytes.len() as i32);
    let signed = f64::from(bits) - if f64::from(bits) >= range / 2.0 { range } else { 0.0 };
    match kind {
        CL_UNORM_INT8 | CL_UNORM_INT16 => f64::from(bits) / (range - 1.0),
        CL_SNORM_INT8 | CL_SNORM_INT16 => (signed / (range / 2.0 - 1.0)).max(-1.0),
        CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => signed,
        CL_HALF_FLOAT => f16::from_bits(bits as u16).into(),
        CL_FLOAT => f32::from_bits(bits).into(),
        _ => bits.into(),
    }
}

/// The red, green, blue and alpha of a texel.
fn color((order, kind): Format, texel: &[u8]) -> [f64; 4] {
    let mut color = [0.0, 0.0, 0.0, 1.0];
    for (name, bytes) in stored(order).chars().zip(texel.chunks(width(kind))) {
        let value = decode(kind, bytes);
        let linear = if value <= 0.04045 {
            value / 12.92
        } else {
            ((value + 0.055) / 1.055).powf(2.4)
        };
        let has_curve = [CL_sRGBA, CL_sBGRA].contains(&order) && name != 'a';
        color["rgba".find(name).unwrap()] = if has_curve { linear } else { value };
    }
    match order {
        CL_LUMINANCE => [color[0], color[0], color[0], 1.0],
        CL_INTENSITY => [color[0]; 4],
        _ => color,
    }
}

fn every_readable_format_converts_as_specified() {
    let gpu = Gpu::open();
    let (program, formats) = (gpu.build(SOURCE, "-cl-std=CL3.0"), listed(&gpu, CL_MEM_READ_ONLY));
    assert_eq!(formats.len(), 53);
    for format in formats {
        let size = stored(format.0).len() * width(format.1);
        let mut bytes = noise(format.0 ^ format.1, WIDTH * size);
        let (source, out) = (
            image(&gpu, CL_MEM_READ_ONLY, format, Shape::flat(WIDTH, 1), &bytes),
            gpu.zeros::<[u32; 4]>(WIDTH + 1),
        );
        gpu.queue.launch(
            program
                .kernel(&format!("read_{}", suffix(format)))
                .args(&[&source, &out]),
            WIDTH + 1,
        );

        // The texel past the end is the border, which reads like one of zeros.
        bytes.resize(bytes.len() + size, 0);
        for (texel, actual) in bytes.chunks(size).zip(gpu.read::<[u32; 4]>(&out)) {
            let (actual, expected) = (actual.map(|bits| number(format, bits)), color(format, texel));
            let tolerance = if suffix(format).ends_with('i') { 0.0 } else { 2e-7 };
            let agree =
                |(a, e): (&f64, f64)| *a == e || (a - e).abs() <= e.abs() * tolerance || a.is_nan() && e.is_nan();
            assert!(
                actual.iter().zip(expected).all(agree),
                "{format:x?} {texel:x?}: {actual:?}, not {expected:?}"
            );
        }
    }
}

/// What a channel holds after `value` is written to it.
fn quantise(kind: cl_channel_type, value: f64) -> f64 {
    let range = 256f64.powi(width(kind) as i32);
    let scaled = |low: f64, max: f64| f64::from((value.clamp(low, 1.0) as f32 * max as f32).round_ties_even()) / max;
    match kind {
        CL_UNORM_INT8 | CL_UNORM_INT16 => scaled(0.0, range - 1.0),
        CL_SNORM_INT8 | CL_SNORM_INT16 => scaled(-1.0, range / 2.0 - 1.0),
        CL_SIGNED_INT8 | CL_SIGNED_INT16 | CL_SIGNED_INT32 => value.clamp(-range / 2.0, range / 2.0 - 1.0),
        CL_HALF_FLOAT => f16::from_f64(value).into(),
        CL_FLOAT => value,
        _ => value.min(range - 1.0),
    }
}

fn every_writable_format_rounds_and_saturates_as_specified() {
    let gpu = Gpu::open();
    let (program, formats) = (gpu.build(SOURCE, "-cl-std=CL3.0"), listed(&gpu, CL_MEM_WRITE_ONLY));
    assert_eq!(formats.len(), 40);
    for format @ (order, kind) in formats {
        let value = |index: i32| match suffix(format) {
            "i" | "ui" => (index - 140).pow(3) as u32,
            _ => ((index - 140) as f32 / 111.0).to_bits(),
        };
        let values: Vec<u32> = (0..4 * WIDTH as i32).map(value).collect();
        let shape = Shape::flat(WIDTH, 1);
        let target = create(&gpu, CL_MEM_WRITE_ONLY, format, shape.descriptor(), null_mut()).unwrap();
        let kernel = program.kernel(&format!("write_{}", suffix(format)));
        gpu.queue.launch(kernel.args(&[&target, &gpu.buffer(&values)]), WIDTH);

        let channels = values
            .chunks(4)
            .flat_map(|color| stored(order).chars().map(|name| color["rgba".find(name).unwrap()]));
        let expected: Vec<f64> = channels.map(|bits| quantise(kind, number(format, bits))).collect();
        let actual: Vec<f64> = contents(&gpu, &target, shape)
            .chunks(width(kind))
            .map(|bytes| decode(kind, bytes))
            .collect();
        assert_eq!(actual, expected, "{format:x?}");
    }
}
