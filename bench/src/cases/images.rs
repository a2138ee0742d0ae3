//! Images: making them and moving their texels.

use niobe_tests::prelude::*;

use super::{Case, case};
use crate::measure::{each, enqueued};

const CORNER: [usize; 3] = [0; 3];
const LEVELS: u32 = 4;

fn image(gpu: &Gpu, side: usize, num_mip_levels: u32) -> Mem {
    let format = cl_image_format {
        image_channel_order: CL_RGBA,
        image_channel_data_type: CL_UNORM_INT8,
    };
    let descriptor = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: side,
        image_height: side,
        image_depth: 0,
        image_array_size: 0,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels,
        num_samples: 0,
        buffer: null_mut(),
    };
    Mem::from_raw(create!(clCreateImage(gpu.context.raw(), 0, &format, &descriptor, null_mut())).unwrap())
}

/// Times blocking writes of the square of `side` texels at `origin`.
fn write(gpu: &Gpu, image: &Mem, origin: [usize; 3], side: usize) -> f64 {
    let (mut host, region) = (vec![1u32; side * side], [side, side, 1]);
    let (image, origin, region, host) = (image.raw(), origin.as_ptr(), region.as_ptr(), host.as_mut_ptr().cast());
    each(10, || {
        gpu.queue.enqueue(|q, n, waits, event| {
            cl!(clEnqueueWriteImage(
                q,
                image,
                CL_BLOCKING,
                origin,
                region,
                0,
                0,
                host,
                n,
                waits,
                event
            ))
        })
    })
}

fn of_size(side: usize) -> [Case; 6] {
    let region = [side, side, 1];
    [
        case(format!("Make an image, {side}²"), move |gpu| {
            each(10, || image(gpu, side, 0))
        }),
        case(format!("Write an image, {side}²"), move |gpu| {
            write(gpu, &image(gpu, side, 0), CORNER, side)
        }),
        case(format!("Read an image, {side}²"), move |gpu| {
            let (image, mut host) = (image(gpu, side, 0), vec![1u32; side * side]);
            let (origin, region, host) = (CORNER.as_ptr(), region.as_ptr(), host.as_mut_ptr().cast());
            each(10, || {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueReadImage(
                        q,
                        image.raw(),
                        CL_BLOCKING,
                        origin,
                        region,
                        0,
                        0,
                        host,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case(format!("Enqueue an image copy, {side}²"), move |gpu| {
            let ([from, to], origin, region) =
                ([(); 2].map(|()| image(gpu, side, 0)), CORNER.as_ptr(), region.as_ptr());
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueCopyImage(
                        q,
                        from.raw(),
                        to.raw(),
                        origin,
                        origin,
                        region,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case(format!("Enqueue an image fill, {side}²"), move |gpu| {
            let (image, color, region) = (image(gpu, side, 0), [0.5f32; 4], region.as_ptr());
            enqueued(&gpu.queue, |_| {
                gpu.queue.enqueue(|q, n, waits, event| {
                    cl!(clEnqueueFillImage(
                        q,
                        image.raw(),
                        color.as_ptr().cast(),
                        CORNER.as_ptr(),
                        region,
                        n,
                        waits,
                        event
                    ))
                })
            })
        }),
        case(format!("Map and unmap an image, {side}²"), move |gpu| {
            let (image, mut pitch) = (image(gpu, side, 0), 0);
            let (queue, origin, region) = (gpu.queue.raw(), CORNER.as_ptr(), region.as_ptr());
            let round = || {
                let mapped = create!(clEnqueueMapImage(
                    queue,
                    image.raw(),
                    CL_BLOCKING,
                    CL_MAP_WRITE,
                    origin,
                    region,
                    &mut pitch,
                    null_mut(),
                    0,
                    null(),
                    null_mut()
                ));
                gpu.queue.unmap(&image, mapped.unwrap());
                gpu.queue.finish();
            };
            each(10, round)
        }),
    ]
}

pub fn cases() -> Vec<Case> {
    let others = [
        case("Make a mipmapped image, 256²", |gpu| {
            each(10, || image(gpu, 256, LEVELS))
        }),
        case("Write a mip level, 64²", |gpu| {
            write(gpu, &image(gpu, 256, LEVELS), [0, 0, 2], 64)
        }),
        case("Set an image argument and launch", |gpu| {
            let source = "kernel void pick(read_only image2d_t image, global float4 *out) {
                              out[get_global_id(0)] = read_imagef(image, (int2)(get_global_id(0), 0));
                          }";
            let (kernel, out) = (gpu.kernel(source, "pick"), gpu.zeros::<[f32; 4]>(64));
            let images = [(); 2].map(|()| image(gpu, 64, 0));
            enqueued(&gpu.queue, |round| {
                gpu.queue.launch(kernel.args(&[&images[round % 2], &out]), 64)
            })
        }),
    ];
    [16, 1024].into_iter().flat_map(of_size).chain(others).collect()
}
