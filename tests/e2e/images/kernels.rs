//! Images as kernel arguments: writes to every type, queries, halves, fences and block access.

use super::*;

under_both_drivers! {
    a_kernel_reads_what_the_one_before_wrote_in_every_image_type on ["tgl", "skl", "icl", "dg2", "mtl"];
    a_kernel_sees_the_size_and_format on ["tgl", "dg2", "mtl"];
    a_work_item_reads_back_its_own_write_after_a_fence on ["tgl", "skl", "dg2", "mtl"];
    halves_pass_through_unchanged on ["tgl", "skl", "dg2", "mtl"];
    sub_groups_move_blocks on ["tgl", "skl", "dg2", "mtl"];
}

const EVERY_TYPE: &str = "
    #define X get_global_id(0)
    #define Y get_global_id(1)
    #define Z get_global_id(2)
    #define INDEX ((Z * get_global_size(1) + Y) * get_global_size(0) + X)
    #define KERNELS(type, at) \
        kernel void write_##type(write_only type##_t image) { write_imageui(image, at, (uint4)(INDEX)); } \
        kernel void read_##type(read_only type##_t image, global uint *out) { out[INDEX] = read_imageui(image, at).x; }
    KERNELS(image1d, (int)X) KERNELS(image1d_buffer, (int)X) KERNELS(image1d_array, (int2)(X, Y))
    KERNELS(image2d, (int2)(X, Y)) KERNELS(image2d_array, (int4)(X, Y, Z, 0)) KERNELS(image3d, (int4)(X, Y, Z, 0))";

fn a_kernel_reads_what_the_one_before_wrote_in_every_image_type() {
    let gpu = Gpu::open();
    let program = gpu.build(EVERY_TYPE, "-cl-std=CL3.0");
    for (name, shape) in [
        ("image1d", Shape(CL_MEM_OBJECT_IMAGE1D, [70, 1, 1])),
        ("image1d_buffer", Shape(CL_MEM_OBJECT_IMAGE1D_BUFFER, [20_000, 1, 1])),
        ("image1d_array", Shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [70, 5, 1])),
        ("image2d", Shape::flat(70, 37)),
        ("image2d_array", Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [35, 9, 5])),
        ("image2d_array", Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [35, 9, 1])),
        ("image3d", Shape(CL_MEM_OBJECT_IMAGE3D, [35, 9, 5])),
    ] {
        let (store, out) = (gpu.zeros::<u32>(shape.texels()), gpu.zeros::<u32>(shape.texels()));
        let descriptor = if shape.0 == CL_MEM_OBJECT_IMAGE1D_BUFFER {
            shape.over(&store)
        } else {
            shape.descriptor()
        };
        let image = create(
            &gpu,
            CL_MEM_READ_WRITE,
            (CL_R, CL_UNSIGNED_INT32),
            descriptor,
            null_mut(),
        )
        .unwrap();
        gpu.queue
            .launch(program.kernel(&format!("write_{name}")).args(&[&image]), shape.1);
        gpu.queue
            .launch(program.kernel(&format!("read_{name}")).args(&[&image, &out]), shape.1);

        let expected: Vec<u32> = (0..shape.texels() as u32).collect();
        assert_same(&gpu.read::<u32>(&out), &expected);
        assert_same(&contents(&gpu, &image, shape), bytemuck::cast_slice(&expected));
    }
}

fn a_kernel_sees_the_size_and_format() {
    let source = "kernel void ask(read_only image2d_array_t a, read_only image3d_t b, global int *out) {
        vstore8((int8)(get_image_dim(a), (int)get_image_array_size(a), get_image_dim(b).xyz,
                       get_image_channel_order(a) == CLK_BGRA, get_image_channel_data_type(b) == CLK_FLOAT), 0, out);
    }";
    let gpu = Gpu::open();
    let blank = |format, shape: Shape| create(&gpu, CL_MEM_READ_ONLY, format, shape.descriptor(), null_mut()).unwrap();
    let array = blank((CL_BGRA, CL_UNORM_INT8), Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [2, 3, 4]));
    let volume = blank((CL_RG, CL_FLOAT), Shape(CL_MEM_OBJECT_IMAGE3D, [5, 6, 7]));
    let out = gpu.zeros::<i32>(8);
    gpu.queue
        .launch(gpu.kernel(source, "ask").args(&[&array, &volume, &out]), 1);
    assert_eq!(gpu.read::<i32>(&out), [2, 3, 4, 5, 6, 7, 1, 1]);
}

fn a_work_item_reads_back_its_own_write_after_a_fence() {
    let source = "kernel void twice(read_write image2d_t image) {
        int2 at = (int2)(get_global_id(0), 0);
        write_imageui(image, at, read_imageui(image, at) + 1);
        atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
        write_imageui(image, at, read_imageui(image, at) * 2);
    }";
    let (gpu, shape) = (Gpu::open(), Shape::flat(2, 1));
    let image = image(&gpu, CL_MEM_READ_WRITE, RGBA8, shape, &[0u8, 1, 2, 3, 4, 5, 6, 200]);
    gpu.queue
        .launch(gpu.build(source, "-cl-std=CL3.0").kernel("twice").args(&[&image]), 2);
    assert_eq!(contents(&gpu, &image, shape), [2, 4, 6, 8, 10, 12, 14, 255]);
}

fn halves_pass_through_unchanged() {
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void copy(read_only image2d_t from, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), 0);
        write_imageh(to, at, read_imageh(from, at));
    }";
    let (gpu, shape, format) = (Gpu::open(), Shape::flat(50, 1), (CL_RGBA, CL_HALF_FLOAT));
    let finite: Vec<u16> = (0..200).map(|index| (index * 157) | (index % 2) << 15).collect();
    let from = image(&gpu, CL_MEM_READ_ONLY, format, shape, &finite);
    let to = image(&gpu, CL_MEM_WRITE_ONLY, format, shape, &[0u16; 200]);
    gpu.queue.launch(gpu.kernel(source, "copy").args(&[&from, &to]), 50);
    assert_same(&contents(&gpu, &to, shape), bytemuck::cast_slice(&finite));
}

fn sub_groups_move_blocks() {
    let source = "__attribute__((intel_reqd_sub_group_size(8)))
    kernel void bytes(read_only image2d_t from, write_only image2d_t to) {
        uchar4 block = intel_sub_group_media_block_read_uc4((int2)(12, 1), 8, 4, from);
        intel_sub_group_media_block_write_uc4((int2)(4, 0), 8, 4, block, to);
    }
    __attribute__((intel_reqd_sub_group_size(8)))
    kernel void dwords(read_only image2d_t from, write_only image2d_t to) {
        intel_sub_group_block_write2(to, (int2)(0, 2), intel_sub_group_block_read2(from, (int2)(32, 1)));
    }";
    let (gpu, shape) = (Gpu::open(), Shape::flat(16, 4));
    let program = gpu.build(source, "");
    let moved = |name, format, size| {
        let bytes = noise(3, shape.texels() * size);
        let from = image(&gpu, CL_MEM_READ_ONLY, format, shape, &bytes);
        let to = image(&gpu, CL_MEM_WRITE_ONLY, format, shape, &vec![0u8; bytes.len()]);
        gpu.queue
            .launch(program.kernel(name).args(&[&from, &to]), NdRange::grouped([8], [8]));
        (bytes, contents(&gpu, &to, shape))
    };

    // This block hangs over the right and the bottom edge, where the last texel repeats.
    let (from, to) = moved("bytes", (CL_R, CL_UNSIGNED_INT8), 1);
    let byte = |x: usize, y: usize| {
        if (4..12).contains(&x) {
            from[(y + 1).min(3) * 16 + (x + 8).min(15)]
        } else {
            0
        }
    };
    assert_same(
        &to,
        &(0..64).map(|index| byte(index % 16, index / 16)).collect::<Vec<_>>(),
    );

    let (from, to) = moved("dwords", RGBA8, 4);
    let byte = |x: usize, y: usize| {
        if x < 32 && y >= 2 {
            from[(y - 1) * 64 + x + 32]
        } else {
            0
        }
    };
    assert_same(
        &to,
        &(0..256).map(|index| byte(index % 64, index / 64)).collect::<Vec<_>>(),
    );
}

/// The bit of L3SQCREG4 is set before the kernel and cleared after it, each time with one `MI_MATH`.
#[test]
fn skylake_switches_a_cache_shortcut_off_around_a_kernel_that_rereads_an_image() {
    for (gpu, driver, changes) in [
        ("skl", Driver::Intel, 2),
        ("skl", Driver::Niobe, 2),
        ("cfl", Driver::Niobe, 0),
    ] {
        let run = Run::new().gpu(gpu).driver(driver).sim("TRACE", 1);
        let trace = run.test(a_work_item_reads_back_its_own_write_after_a_fence).stderr;
        assert_eq!(trace.matches("MI_MATH").count(), changes, "{gpu}");
    }
}
