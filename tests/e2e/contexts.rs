//! Making contexts, and what they tell their application.

use niobe_tests::prelude::*;

const PLATFORM: cl_context_properties = CL_CONTEXT_PLATFORM;
const SHOW_DIAGNOSTICS: cl_context_properties = CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL as _;

#[test]
fn clinfo_completes_without_an_error() {
    let listing = Run::new().program("clinfo", &[]).passed().stdout;
    for text in [
        "Niobe for Intel GPUs",
        "OpenCL 3.0 Niobe",
        "Preferred work group size multiple (kernel)",
    ] {
        assert!(listing.contains(text), "{text:?} is not in:\n{listing}");
    }
    // clinfo shows a failed query as `<where: what : error N>`.
    assert!(
        !listing.contains(": error ") && !listing.contains("size mismatch"),
        "{listing}"
    );
}

#[test]
fn a_context_is_made_from_a_type() {
    run(|| {
        let Gpu { platform, device, .. } = Gpu::open();
        let properties = [PLATFORM, platform.raw() as _, 0];
        let of = |kind| cl3::context::create_context_from_type(kind, properties.as_ptr(), None, null_mut());
        for kind in [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_ALL] {
            assert_eq!(
                Context::from_raw(of(kind).unwrap()).info::<usize>(CL_CONTEXT_DEVICES),
                device.raw() as usize
            );
        }
        assert_eq!(
            [CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ACCELERATOR].map(of),
            [Err(CL_DEVICE_NOT_FOUND); 2]
        );
        assert_eq!(of(0), Err(CL_INVALID_DEVICE_TYPE));
    });
}

#[test]
fn properties_come_back_exactly_as_given() {
    run(|| {
        let Gpu { platform, device, .. } = Gpu::open();
        let all = [
            SHOW_DIAGNOSTICS,
            0xff,
            CL_CONTEXT_INTEROP_USER_SYNC as _,
            1,
            PLATFORM,
            platform.raw() as _,
            0,
        ];
        for given in [&[][..], &[0], &all[4..], &all] {
            let (context, _) = Context::watched(device, given).unwrap();
            assert_eq!(context.info_list::<isize>(CL_CONTEXT_PROPERTIES), given);
        }
    });
}

#[test]
fn bad_properties_and_user_data_without_a_callback_are_refused() {
    run(|| {
        let Gpu { platform, device, .. } = Gpu::open();
        let twice = [PLATFORM, platform.raw() as _, PLATFORM, platform.raw() as _, 0];
        for properties in [&twice[..], &[0x7777, 1, 0]] {
            assert_eq!(Context::watched(device, properties).err(), Some(CL_INVALID_PROPERTY));
        }
        assert_eq!(
            cl3::context::create_context(&[device.raw()], null(), None, device.raw()),
            Err(CL_INVALID_VALUE)
        );
    });
}

#[test]
fn a_device_that_is_named_twice_counts_once() {
    run(|| {
        let device = Gpu::open().device;
        assert_eq!(
            Context::new(&[device, device])
                .unwrap()
                .info::<u32>(CL_CONTEXT_NUM_DEVICES),
            1
        );
    });
}

#[test]
fn several_gpus_share_a_context_with_its_buffers_and_events() {
    Run::new().gpus(&["tgl", "0x46a6"]).test(|| {
        let devices = Platform::only().devices();
        assert_eq!(devices.len(), 2);
        let gpu = Gpu::within(Context::new(&devices).unwrap(), devices[0]);
        let (digits, second) = (gpu.digits(), gpu.context.queue(devices[1], 0).unwrap());
        let first = digits.append(&gpu.queue.after(&[]), 1);
        let last = (2..=6).fold(first, |before, digit| {
            digits.append(&[&second, &gpu.queue][digit as usize % 2].after(&[&before]), digit)
        });
        last.wait().unwrap();
        assert_eq!(digits.number(), 123_456);
        assert_eq!(
            Context::new(&devices[..1]).unwrap().queue(devices[1], 0),
            Err(CL_INVALID_DEVICE)
        );
    });
}

#[test]
fn destructor_callbacks_run_last_first_when_the_last_object_goes() {
    run_both_ways(|| {
        static CALLS: std::sync::LazyLock<Journal<usize>> = std::sync::LazyLock::new(Journal::default);
        extern "C" fn record(_: cl_context, number: *mut c_void) {
            CALLS.push(number as usize);
        }
        let gpu = Gpu::open();
        assert_eq!(
            cl!(clSetContextDestructorCallback(gpu.context.raw(), None, null_mut())),
            CL_INVALID_VALUE
        );
        for number in 1..=3usize {
            ok(cl!(clSetContextDestructorCallback(
                gpu.context.raw(),
                Some(record),
                number as *mut c_void
            )));
        }
        let buffer = gpu.zeros::<u32>(1);
        gpu.digits().append(&gpu.queue, 1);
        gpu.queue.finish();
        drop(gpu);
        linger();
        assert_eq!(CALLS.entries(), []);
        drop(buffer);
        assert_eq!(CALLS.settled(3), [3, 2, 1]);
    });
}

#[test]
fn the_notify_callback_gets_the_cause_of_every_error() {
    run(|| {
        let device = Gpu::open().device;
        let (context, messages) = Context::watched(device, &[]).unwrap();
        let gpu = Gpu::within(context, device);
        let (buffer, kernel, event) = (gpu.zeros::<u32>(4), gpu.common_kernel("add"), gpu.user_event());
        let mistakes: [(&dyn Fn() -> bool, &str); 6] = [
            (&|| gpu.context.buffer(0, 0, null_mut()).is_err(), "clCreateBuffer"),
            (
                &|| gpu.queue.tried().read(&buffer, 8, &mut [0u32; 4]).is_err(),
                "clEnqueueReadBuffer",
            ),
            (
                &|| gpu.queue.tried().launch(&kernel, 1).is_err(),
                "clEnqueueNDRangeKernel",
            ),
            (&|| 1u8.set(&kernel, 1) < 0, "clSetKernelArg"),
            (
                &|| cl!(clSetUserEventStatus(event.raw(), CL_RUNNING)) < 0,
                "clSetUserEventStatus",
            ),
            (&|| buffer.query(0, 0, null_mut(), &mut 0) < 0, "clGetMemObjectInfo"),
        ];
        for (index, (is_refused, call)) in mistakes.into_iter().enumerate() {
            assert!(is_refused(), "{call}");
            let messages = messages.entries();
            assert_eq!(messages.len(), index + 1, "after {call}: {messages:?}");
            assert!(
                messages[index].contains(call) && messages[index].split(' ').count() > 4,
                "{messages:?}"
            );
        }
        event.complete();
    });
}

/// Makes a buffer whose host memory cannot be used in place.
pub fn force_a_copy(context: &Context) {
    let mut host = [0u32; 26];
    context
        .buffer(CL_MEM_USE_HOST_PTR, 100, host.as_mut_ptr().wrapping_byte_add(1).cast())
        .unwrap();
}

#[test]
fn diagnostics_name_a_host_pointer_that_forced_a_copy() {
    run(|| {
        let device = Gpu::open().device;
        let hints = |level: cl_context_properties| {
            let (context, messages) = Context::watched(device, &[SHOW_DIAGNOSTICS, level, 0]).unwrap();
            force_a_copy(&context);
            messages.entries().join("\n")
        };
        let bad = hints(CL_CONTEXT_DIAGNOSTICS_LEVEL_BAD_INTEL as _);
        assert!(
            bad.contains("forces a copy") && bad.contains("multiples of 64"),
            "{bad:?}"
        );
        assert_eq!(hints(CL_CONTEXT_DIAGNOSTICS_LEVEL_GOOD_INTEL as _), "");
    });
}

#[test]
fn both_drivers_size_the_gpus_memory_by_what_the_software_gpu_reports() {
    for driver in [Driver::Niobe, Driver::Intel] {
        Run::new().driver(driver).sim("MEMORY_MIB", 500).test(|| {
            let mib = Gpu::open().device.info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE) >> 20;
            assert!((300..=500).contains(&mib), "{mib}");
        });
    }
}
