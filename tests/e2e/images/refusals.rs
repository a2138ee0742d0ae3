//! Bad arguments get the specified error, and queries give back what was asked for.

use super::views::NV12;
use super::*;

#[test]
fn creation_refuses_each_bad_argument_with_its_own_error() {
    run(|| {
        let gpu = Gpu::open();
        let (flat, mut bytes, buffer) = (Shape::flat(8, 4), [0u8; 1024], gpu.zeros::<u8>(256));
        let (plain, over, host) = (flat.descriptor(), flat.over(&buffer), bytes.as_mut_ptr().cast());
        let (none, copy, reads) = (null_mut(), CL_MEM_COPY_HOST_PTR, CL_MEM_READ_ONLY);
        let of_kind = |kind, size| Shape(kind, size).descriptor();
        let pitched = |image_row_pitch, rest| cl_image_desc {
            image_row_pitch,
            ..rest
        };
        let cases = [
            (reads | CL_MEM_WRITE_ONLY, RGBA8, plain, none, CL_INVALID_VALUE),
            (0, (CL_RGBA, 0), plain, none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (0, (CL_BGRA, CL_FLOAT), plain, none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (
                0,
                (CL_RGB, CL_UNORM_SHORT_565),
                plain,
                none,
                CL_IMAGE_FORMAT_NOT_SUPPORTED,
            ),
            (0, (CL_sRGBA, CL_UNORM_INT8), plain, none, CL_IMAGE_FORMAT_NOT_SUPPORTED),
            (
                0,
                (CL_DEPTH, CL_FLOAT),
                of_kind(CL_MEM_OBJECT_IMAGE3D, [2; 3]),
                none,
                CL_IMAGE_FORMAT_NOT_SUPPORTED,
            ),
            (
                0,
                RGBA8,
                of_kind(CL_MEM_OBJECT_BUFFER, [1; 3]),
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (
                0,
                RGBA8,
                of_kind(CL_MEM_OBJECT_IMAGE1D_BUFFER, [1; 3]),
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (
                0,
                RGBA8,
                cl_image_desc {
                    num_mip_levels: 16,
                    ..plain
                },
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (0, RGBA8, Shape::flat(0, 1).descriptor(), none, CL_INVALID_IMAGE_SIZE),
            (
                0,
                RGBA8,
                Shape::flat(1, 16385).descriptor(),
                none,
                CL_INVALID_IMAGE_SIZE,
            ),
            (
                0,
                RGBA8,
                of_kind(CL_MEM_OBJECT_IMAGE1D_ARRAY, [1, 2049, 1]),
                none,
                CL_INVALID_IMAGE_SIZE,
            ),
            (
                0,
                RGBA8,
                of_kind(CL_MEM_OBJECT_IMAGE2D_ARRAY, [16384, 16384, 2048]),
                none,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ),
            (0, RGBA8, plain, host, CL_INVALID_HOST_PTR),
            (copy, RGBA8, plain, none, CL_INVALID_HOST_PTR),
            (0, RGBA8, pitched(64, plain), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, RGBA8, pitched(28, plain), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, RGBA8, pitched(34, plain), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (
                copy,
                RGBA8,
                pitched(usize::MAX - 3, plain),
                host,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (copy, RGBA8, over, host, CL_INVALID_VALUE),
            (0, RGBA8, pitched(128, over), none, CL_INVALID_IMAGE_SIZE),
            (
                0,
                (CL_R, CL_UNORM_INT8),
                pitched(9, over),
                none,
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            ),
            (
                0,
                RGBA8,
                Shape(CL_MEM_OBJECT_IMAGE3D, [2; 3]).over(&buffer),
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (
                0,
                RGBA8,
                cl_image_desc { buffer: host, ..plain },
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (reads, NV12, plain, none, CL_INVALID_VALUE),
            (
                reads | CL_MEM_HOST_NO_ACCESS,
                NV12,
                Shape::flat(8, 6).descriptor(),
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
            (
                reads,
                (CL_YUYV_INTEL, CL_UNORM_INT8),
                Shape::flat(3, 1).descriptor(),
                none,
                CL_INVALID_IMAGE_DESCRIPTOR,
            ),
        ];
        for (index, (flags, format, descriptor, host, expected)) in cases.into_iter().enumerate() {
            assert_eq!(
                create(&gpu, flags, format, descriptor, host).err(),
                Some(expected),
                "case {index}"
            );
        }
    });
}

#[test]
fn transfers_refuse_regions_and_objects_that_do_not_fit() {
    run(|| {
        let gpu = Gpu::open();
        let blank = |flags, format| create(&gpu, flags, format, Shape::flat(8, 4).descriptor(), null_mut()).unwrap();
        let (image, hidden) = (blank(0, RGBA8), blank(CL_MEM_HOST_NO_ACCESS, (CL_R, CL_FLOAT)));
        let (queue, buffer, mut bytes) = (gpu.queue.raw(), gpu.zeros::<u8>(100), [0u8; 256]);
        let host = bytes.as_mut_ptr().cast();
        let read = |mem: &Mem, origin: [usize; 3], region: [usize; 3], row| {
            let (origin, region) = (origin.as_ptr(), region.as_ptr());
            cl!(clEnqueueReadImage(
                queue,
                mem.raw(),
                CL_BLOCKING,
                origin,
                region,
                row,
                0,
                host,
                0,
                null(),
                null_mut()
            ))
        };
        assert_eq!(read(&image, [4, 2, 0], [4, 2, 1], 16), CL_SUCCESS);
        for (origin, region) in [
            ([5, 0, 0], [4, 1, 1]),
            ([0, 0, 1], [1; 3]),
            ([0; 3], [1, 0, 1]),
            ([usize::MAX, 0, 0], [2, 1, 1]),
        ] {
            assert_eq!(
                read(&image, origin, region, 0),
                CL_INVALID_VALUE,
                "{region:?} at {origin:?}"
            );
        }
        assert_eq!(read(&image, [0; 3], [4, 2, 1], 15), CL_INVALID_VALUE);
        assert_eq!(read(&hidden, [0; 3], [1; 3], 0), CL_INVALID_OPERATION);
        assert_eq!(read(&buffer, [0; 3], [1; 3], 0), CL_INVALID_MEM_OBJECT);
        assert_eq!(
            gpu.queue.tried().read(&image, 0, &mut [0u8]).err(),
            Some(CL_INVALID_MEM_OBJECT)
        );

        let (zero, half) = ([0; 3], [4, 4, 1]);
        let copy = |target: &Mem, x: usize| {
            let to = [x, 0, 0];
            cl!(clEnqueueCopyImage(
                queue,
                image.raw(),
                target.raw(),
                zero.as_ptr(),
                to.as_ptr(),
                half.as_ptr(),
                0,
                null(),
                null_mut()
            ))
        };
        assert_eq!(
            [copy(&image, 4), copy(&image, 3), copy(&hidden, 0)],
            [0, CL_MEM_COPY_OVERLAP, CL_IMAGE_FORMAT_MISMATCH]
        );
        let to_buffer = |offset| {
            cl!(clEnqueueCopyImageToBuffer(
                queue,
                image.raw(),
                buffer.raw(),
                zero.as_ptr(),
                half.as_ptr(),
                offset,
                0,
                null(),
                null_mut()
            ))
        };
        assert_eq!([to_buffer(36), to_buffer(37)], [CL_SUCCESS, CL_INVALID_VALUE]);
    });
}

#[test]
fn arguments_must_be_of_their_declared_kind_and_access() {
    run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(
            "kernel void k(read_only image2d_t a, write_only image2d_t b, sampler_t c, global int *d) {}",
            "k",
        );
        let blank = |flags| create(&gpu, flags, RGBA8, Shape::flat(1, 1).descriptor(), null_mut()).unwrap();
        let (readable, writable, buffer) = (blank(CL_MEM_READ_ONLY), blank(CL_MEM_WRITE_ONLY), gpu.zeros::<i32>(1));
        let sampler = sampler(&gpu, false, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
        let values: [&dyn Argument; 4] = [&readable, &writable, &sampler, &buffer];
        let (access, object, not_sampler) = (CL_INVALID_ARG_VALUE, CL_INVALID_MEM_OBJECT, CL_INVALID_SAMPLER);
        assert_eq!(
            [0, 1, 2, 3].map(|index| values.map(|value| value.set(&kernel, index))),
            [
                [CL_SUCCESS, access, object, object],
                [access, CL_SUCCESS, object, object],
                [not_sampler, not_sampler, CL_SUCCESS, not_sampler],
                [object, object, object, CL_SUCCESS],
            ]
        );
    });
}

#[test]
fn an_image_and_a_sampler_report_what_they_were_made_with() {
    run(|| {
        let (gpu, mut bytes) = (Gpu::open(), [0u8; 1200]);
        let shape = Shape(CL_MEM_OBJECT_IMAGE2D_ARRAY, [5, 4, 3]);
        let descriptor = cl_image_desc {
            image_row_pitch: 40,
            image_slice_pitch: 400,
            ..shape.descriptor()
        };
        let image = create(&gpu, CL_MEM_USE_HOST_PTR, RGBA8, descriptor, bytes.as_mut_ptr().cast()).unwrap();
        let sizes = [
            CL_IMAGE_WIDTH,
            CL_IMAGE_HEIGHT,
            CL_IMAGE_DEPTH,
            CL_IMAGE_ARRAY_SIZE,
            CL_IMAGE_ROW_PITCH,
            CL_IMAGE_SLICE_PITCH,
        ];
        assert_eq!(
            sizes.map(|name| image_info(&image).info::<usize>(name)),
            [5, 4, 0, 3, 40, 400]
        );
        assert_eq!(image_info(&image).info::<[u32; 2]>(CL_IMAGE_FORMAT), [RGBA8.0, RGBA8.1]);
        assert_eq!(image.info::<u32>(CL_MEM_TYPE), shape.0);
        assert_eq!(image.info::<usize>(CL_MEM_HOST_PTR), bytes.as_ptr() as usize);

        let with = |properties: &[u32]| {
            let list: Vec<u64> = properties.iter().map(|&value| value.into()).collect();
            create!(clCreateSamplerWithProperties(gpu.context.raw(), list.as_ptr())).map(Sampler::from_raw)
        };
        let sampler = with(&[CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0]).unwrap();
        let modes = [
            CL_SAMPLER_NORMALIZED_COORDS,
            CL_SAMPLER_ADDRESSING_MODE,
            CL_SAMPLER_FILTER_MODE,
        ];
        assert_eq!(
            modes.map(|name| sampler.info::<u32>(name)),
            [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR]
        );
        assert_eq!(
            sampler.info_list::<u64>(CL_SAMPLER_PROPERTIES),
            [CL_SAMPLER_FILTER_MODE.into(), CL_FILTER_LINEAR.into(), 0]
        );
        assert_eq!(
            with(&[CL_SAMPLER_FILTER_MODE, CL_ADDRESS_CLAMP, 0]).err(),
            Some(CL_INVALID_VALUE)
        );
        assert_eq!(
            with(&[CL_SAMPLER_MIP_FILTER_MODE, CL_ADDRESS_CLAMP, 0]).err(),
            Some(CL_INVALID_VALUE)
        );
    });
}
