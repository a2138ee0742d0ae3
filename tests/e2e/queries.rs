//! Every `clGet*Info` follows one contract, for every parameter.
//!
//! The numbers of a query's parameters lie in one range, of which all but the named gaps must answer.

use std::ops::RangeInclusive;

use niobe_tests::prelude::*;

const GUARD: u8 = 0xa5;
/// Where the parameters of extensions lie. Those that answer must follow the contract too.
const EXTENSIONS: [RangeInclusive<cl_uint>; 4] = [0x0900..=0x13ff, 0x2000..=0x20ff, 0x4000..=0x42ff, 0x10000..=0x100ff];

#[track_caller]
fn check_contract(object: &dyn Fn(cl_uint, usize, *mut c_void, *mut usize) -> cl_int, parameter: cl_uint) {
    let mut size = usize::MAX;
    assert_eq!(
        object(parameter, 0, null_mut(), &raw mut size),
        CL_SUCCESS,
        "{parameter:#x}, size only"
    );
    assert_eq!(
        object(parameter, 0, null_mut(), null_mut()),
        CL_SUCCESS,
        "{parameter:#x}, no out-pointers"
    );
    assert_eq!(
        object(parameter, 1, null_mut(), null_mut()),
        CL_SUCCESS,
        "{parameter:#x}, a size without a buffer"
    );

    for room in [0, size.saturating_sub(1), size, size + 8] {
        let (mut bytes, mut written) = (vec![GUARD; size + 16], usize::MAX);
        let status = object(parameter, room, bytes.as_mut_ptr().cast(), &raw mut written);
        let touched = if room < size {
            assert_eq!(status, CL_INVALID_VALUE, "{parameter:#x}, {room} of {size} bytes");
            0
        } else {
            assert_eq!((status, written), (CL_SUCCESS, size), "{parameter:#x}, {room} bytes");
            assert!(
                size == 0 || bytes[..size].iter().any(|&byte| byte != GUARD),
                "{parameter:#x} wrote nothing"
            );
            size
        };
        assert!(
            bytes[touched..].iter().all(|&byte| byte == GUARD),
            "{parameter:#x} wrote past {touched} bytes"
        );
    }
}

#[track_caller]
fn check_all(object: &impl Info, range: RangeInclusive<cl_uint>, gaps: &[cl_uint]) {
    let query = |parameter, size, value, size_ret| object.query(parameter, size, value, size_ret);
    let answer = |parameter| query(parameter, 0, null_mut(), &mut 0);
    let others = EXTENSIONS
        .into_iter()
        .flatten()
        .filter(|&other| !range.contains(&other) && answer(other) == CL_SUCCESS);
    for parameter in range
        .clone()
        .filter(|parameter| !gaps.contains(parameter))
        .chain(others)
    {
        check_contract(&query, parameter);
    }
    assert_eq!([0, 0x7fff_ffff, cl_uint::MAX].map(answer), [CL_INVALID_VALUE; 3]);
}

#[test]
fn platform_and_device() {
    run(|| {
        let gpu = Gpu::open();
        check_all(
            &gpu.platform,
            CL_PLATFORM_PROFILE..=CL_PLATFORM_EXTENSIONS_WITH_VERSION,
            &[],
        );
        // Two numbers are unassigned, and three belong to extensions.
        let gaps = [
            0x105e,
            0x105f,
            CL_DEVICE_UUID_KHR,
            CL_DRIVER_UUID_KHR,
            CL_DEVICE_LUID_VALID_KHR,
        ];
        let gaps = [&gaps[..], &[CL_DEVICE_LUID_KHR, CL_DEVICE_NODE_MASK_KHR]].concat();
        check_all(
            &gpu.device,
            CL_DEVICE_TYPE..=CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED,
            &gaps,
        );
    });
}

#[test]
fn context_queue_and_event() {
    run(|| {
        let gpu = Gpu::open();
        check_all(&gpu.context, CL_CONTEXT_REFERENCE_COUNT..=CL_CONTEXT_NUM_DEVICES, &[]);
        let queue = gpu.new_queue(CL_QUEUE_PROFILING_ENABLE);
        // Only a queue on the device has a size; the other two belong to extensions.
        let gaps = [CL_QUEUE_SIZE, 0x1096, 0x1097];
        check_all(&queue, CL_QUEUE_CONTEXT..=CL_QUEUE_PROPERTIES_ARRAY, &gaps);
        assert_eq!(
            queue.query(CL_QUEUE_SIZE, 0, null_mut(), &mut 0),
            CL_INVALID_COMMAND_QUEUE
        );

        let (user, marker) = (gpu.user_event(), queue.after(&[]).marker());
        user.complete();
        marker.wait().unwrap();
        for event in [&user, &marker] {
            check_all(event, CL_EVENT_COMMAND_QUEUE..=CL_EVENT_CONTEXT, &[]);
        }
        check_all(
            &marker.profiling(),
            CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE,
            &[],
        );
    });
}

#[test]
fn memory_objects_and_samplers() {
    run(|| {
        let gpu = Gpu::open();
        let mut format = cl_image_format {
            image_channel_order: CL_R,
            image_channel_data_type: CL_FLOAT,
        };
        let image =
            Mem::from_raw(create!(clCreateImage2D(gpu.context.raw(), 0, &mut format, 4, 4, 0, null_mut())).unwrap());
        for memory in [&gpu.zeros::<u8>(64), &image] {
            check_all(memory, CL_MEM_TYPE..=CL_MEM_PROPERTIES, &[]);
        }
        let of_image = |name, size, value, size_ret| cl!(clGetImageInfo(image.raw(), name, size, value, size_ret));
        check_all(&of_image, CL_IMAGE_FORMAT..=CL_IMAGE_NUM_SAMPLES, &[]);

        let sampler = Sampler::from_raw(create!(clCreateSamplerWithProperties(gpu.context.raw(), null())).unwrap());
        check_all(&sampler, CL_SAMPLER_REFERENCE_COUNT..=CL_SAMPLER_PROPERTIES, &[]);
    });
}

#[test]
fn programs_and_kernels() {
    run(|| {
        let gpu = Gpu::open();
        let program = gpu.build(COMMON_KERNELS, "-cl-kernel-arg-info");
        // The binaries are written through pointers that the caller passes in.
        let gaps = [CL_PROGRAM_BINARIES];
        check_all(
            &program,
            CL_PROGRAM_REFERENCE_COUNT..=CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT,
            &gaps,
        );
        let all_of_build = CL_PROGRAM_BUILD_STATUS..=CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        check_all(&program.build_info(gpu.device), all_of_build, &[]);

        let kernel = program.kernel("add");
        let (raw, device) = (kernel.raw(), gpu.device.raw());
        check_all(&kernel, CL_KERNEL_FUNCTION_NAME..=CL_KERNEL_ATTRIBUTES, &[]);
        check_all(
            &kernel.work_group_info(gpu.device),
            CL_KERNEL_WORK_GROUP_SIZE..=CL_KERNEL_PRIVATE_MEM_SIZE,
            &[],
        );
        let of_argument = |name, size, value, size_ret| cl!(clGetKernelArgInfo(raw, 0, name, size, value, size_ret));
        check_all(&of_argument, CL_KERNEL_ARG_ADDRESS_QUALIFIER..=CL_KERNEL_ARG_NAME, &[]);
        let local = [64usize];
        let of_subgroups = |name, size, value, size_ret| {
            cl!(clGetKernelSubGroupInfo(
                raw,
                device,
                name,
                8,
                local.as_ptr().cast(),
                size,
                value,
                size_ret
            ))
        };
        let by_range = [
            CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
        ];
        for parameter in by_range
            .into_iter()
            .chain([CL_KERNEL_MAX_NUM_SUB_GROUPS, CL_KERNEL_COMPILE_NUM_SUB_GROUPS])
        {
            check_contract(&of_subgroups, parameter);
        }
    });
}

#[test]
fn the_values_that_applications_parse_are_fixed() {
    let name = |driver| {
        Run::new()
            .driver(driver)
            .test(|| print!("{}", Gpu::open().device.info_text(CL_DEVICE_NAME)))
    };
    // Intel's later releases have dropped the PCI id that this one appends.
    assert_eq!(name(Driver::Niobe).stdout + " [0x9a49]", name(Driver::Intel).stdout);
    run(|| {
        let Gpu { platform, device, .. } = Gpu::open();
        assert_eq!(platform.info_text(CL_PLATFORM_NAME), "Niobe for Intel GPUs");
        assert_eq!(device.info_text(CL_DEVICE_VENDOR), "Intel(R) Corporation");
        assert_eq!(device.info::<u32>(CL_DEVICE_VENDOR_ID), 0x8086);
        assert_eq!(device.info_text(CL_DEVICE_VERSION).trim_end(), "OpenCL 3.0 Niobe");
        let version = device.info_text(CL_DRIVER_VERSION);
        assert_eq!(
            Vec::from_iter(version.split('.').map(|part| part.parse::<u32>().is_ok())),
            [true; 3]
        );
    });
}

#[test]
fn objects_name_their_relations_and_count_only_the_applications_references() {
    run(|| {
        let gpu = Gpu::open();
        let (buffer, gate) = (gpu.zeros::<u32>(4), gpu.user_event());
        let event = gpu.queue.after(&[&gate]).fill(&buffer, &[1u32], 0, 16);
        let context = gpu.context.raw() as usize;
        assert_eq!(
            [buffer.info::<usize>(CL_MEM_CONTEXT), event.info(CL_EVENT_CONTEXT)],
            [context; 2]
        );
        assert_eq!(
            [&event, &gate].map(|event| event.info::<usize>(CL_EVENT_COMMAND_QUEUE)),
            [gpu.queue.raw() as usize, 0]
        );
        assert_eq!(
            [&event, &gate].map(|event| event.info::<u32>(CL_EVENT_COMMAND_TYPE)),
            [CL_COMMAND_FILL_BUFFER, CL_COMMAND_USER]
        );
        let _second = buffer.clone();
        assert_eq!(
            [
                buffer.info::<u32>(CL_MEM_REFERENCE_COUNT),
                gpu.context.info(CL_CONTEXT_REFERENCE_COUNT)
            ],
            [2, 1]
        );
        gate.complete();
    });
}
