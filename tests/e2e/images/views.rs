//! Images that share the memory of a buffer or of another image, and the YUV formats.

use super::*;

under_both_drivers! {
    an_image_over_a_sub_buffer_shares_its_bytes on ["tgl", "skl", "dg2", "mtl"];
    an_srgb_view_decodes_the_bytes_of_its_parent on ["tgl", "dg2", "mtl"];
    the_planes_of_an_nv12_image_are_views_of_it on ["tgl", "skl", "dg2", "mtl"];
    packed_yuv_reads_as_v_y_u on ["tgl", "dg2", "mtl"];
}

pub const NV12: Format = (CL_NV12_INTEL, CL_UNORM_INT8);

/// The first row of an image as a kernel reads it, scaled to bytes.
fn first_row(gpu: &Gpu, image: &Mem, width: usize) -> Vec<[u8; 4]> {
    let source = "kernel void row(read_only image2d_t image, global uchar4 *out) {
        const sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
        out[get_global_id(0)] = convert_uchar4_rte(255 * read_imagef(image, nearest, (int2)(get_global_id(0), 0)));
    }";
    let out = gpu.zeros::<[u8; 4]>(width);
    gpu.queue.launch(gpu.kernel(source, "row").args(&[image, &out]), width);
    gpu.read(&out)
}

fn an_image_over_a_sub_buffer_shares_its_bytes() {
    let source = "kernel void mark(write_only image2d_t image) {
        write_imageui(image, (int2)(get_global_id(0), get_global_id(1)), (uint4)(9));
    }";
    let (gpu, shape, start, pitch) = (Gpu::open(), Shape::flat(5, 3), 1024, 256);
    let mut bytes = noise(1, start + 3 * pitch);
    let buffer = gpu.buffer(&bytes);
    let range = [start, 3 * pitch];
    let part = create!(clCreateSubBuffer(
        buffer.raw(),
        0,
        CL_BUFFER_CREATE_TYPE_REGION,
        range.as_ptr().cast()
    ));
    let part = Mem::from_raw(part.unwrap());
    let image = create(
        &gpu,
        0,
        RGBA8,
        cl_image_desc {
            image_row_pitch: pitch,
            ..shape.over(&part)
        },
        null_mut(),
    )
    .unwrap();
    assert_eq!(image.info::<usize>(CL_MEM_ASSOCIATED_MEMOBJECT), part.raw() as usize);
    drop(part);

    let rows: Vec<u8> = bytes[start..]
        .chunks(pitch)
        .flat_map(|row| row[..20].to_vec())
        .collect();
    assert_same(&contents(&gpu, &image, shape), &rows);
    gpu.queue.launch(gpu.kernel(source, "mark").args(&[&image]), [5, 3]);
    bytes[start..].chunks_mut(pitch).for_each(|row| row[..20].fill(9));
    assert_same(&gpu.read::<u8>(&buffer), &bytes);
}

fn an_srgb_view_decodes_the_bytes_of_its_parent() {
    let (gpu, shape) = (Gpu::open(), Shape::flat(1, 1));
    let parent = image(
        &gpu,
        CL_MEM_READ_WRITE,
        (CL_RGBA, CL_UNORM_INT8),
        shape,
        &[188u8, 0, 255, 188],
    );
    let descriptor = cl_image_desc {
        image_row_pitch: 4,
        ..shape.over(&parent)
    };
    let view = create(
        &gpu,
        CL_MEM_READ_ONLY,
        (CL_sRGBA, CL_UNORM_INT8),
        descriptor,
        null_mut(),
    )
    .unwrap();
    assert_eq!(first_row(&gpu, &parent, 1), [[188, 0, 255, 188]]);
    assert_eq!(first_row(&gpu, &view, 1), [[128, 0, 255, 188]]);
}

fn the_planes_of_an_nv12_image_are_views_of_it() {
    let (gpu, shape) = (Gpu::open(), Shape::flat(8, 36));
    let bytes = noise(1, 8 * 36 * 3 / 2);
    let (luma, chroma) = bytes.split_at(8 * 36);
    let access = CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS | u64::from(CL_MEM_ACCESS_FLAGS_UNRESTRICTED_INTEL);
    let frame = image(&gpu, access, NV12, shape, &bytes);
    let expected: Vec<_> = (0..8).map(|x| [chroma[x | 1], luma[x], chroma[x & !1], 255]).collect();
    assert_eq!(first_row(&gpu, &frame, 8), expected);

    for (image_depth, order, shape, bytes) in [(0, CL_R, shape, luma), (1, CL_RG, Shape::flat(4, 18), chroma)] {
        let descriptor = cl_image_desc {
            image_depth,
            ..Shape::flat(0, 0).over(&frame)
        };
        let flags = CL_MEM_READ_WRITE | CL_MEM_HOST_READ_ONLY;
        let plane = create(&gpu, flags, (order, CL_UNORM_INT8), descriptor, null_mut()).unwrap();
        assert_eq!(image_info(&plane).info::<usize>(CL_IMAGE_HEIGHT), shape.1[1]);
        assert_eq!(first_row(&gpu, &plane, 1)[0][0], bytes[0]);
        assert_same(&contents(&gpu, &plane, shape), bytes);
    }
}

fn packed_yuv_reads_as_v_y_u() {
    let (gpu, [y0, y1, u, v]) = (Gpu::open(), [10u8, 20, 30, 40]);
    for (order, pair) in [
        (CL_YUYV_INTEL, [y0, u, y1, v]),
        (CL_UYVY_INTEL, [u, y0, v, y1]),
        (CL_YVYU_INTEL, [y0, v, y1, u]),
        (CL_VYUY_INTEL, [v, y0, u, y1]),
    ] {
        let image = image(&gpu, CL_MEM_READ_ONLY, (order, CL_UNORM_INT8), Shape::flat(2, 1), &pair);
        assert_eq!(
            first_row(&gpu, &image, 2),
            [[v, y0, u, 255], [v, y1, u, 255]],
            "{order:#x}"
        );
    }
}
