//! `cl_intel_va_api_media_sharing`, with surfaces of Intel's own VA-API driver.

use std::ffi::c_int;

use libloading::{Library, Symbol};
use niobe_tests::prelude::*;

use super::holdings;
use crate::images::{RGBA8, Shape, contents, create, image_info};

const CL_VA_API_DISPLAY_INTEL: cl_uint = 0x4094;
const CL_PREFERRED_DEVICES_FOR_VA_API_INTEL: cl_uint = 0x4095;
const CL_CONTEXT_VA_API_DISPLAY_INTEL: isize = 0x4097;
const CL_MEM_VA_API_MEDIA_SURFACE_INTEL: cl_uint = 0x4098;
const CL_IMAGE_VA_API_PLANE_INTEL: cl_uint = 0x4099;
const INVALID_ADAPTER: cl_int = -1098;
const INVALID_SURFACE: cl_int = -1099;
const ALREADY_ACQUIRED: cl_int = -1100;
const NOT_ACQUIRED: cl_int = -1101;

const VA_RT_FORMAT_YUV420: u32 = 0x1;
const VA_RT_FORMAT_YUV420_10: u32 = 0x100;
const VA_RT_FORMAT_RGB32: u32 = 0x2_0000;

type Handle = *mut c_void;

/// Calls a function of libva or of the extension, whose C types are those of the arguments.
macro_rules! call {
    ($address:expr, $result:ty $(, $argument:expr => $type:ty)*) => {{
        let address: Handle = $address;
        assert!(!address.is_null());
        // SAFETY: each call site repeats the function's declaration.
        unsafe { std::mem::transmute::<Handle, unsafe extern "C" fn($($type),*) -> $result>(address)($($argument),*) }
    }};
}

/// An initialised display, which is never terminated.
struct Display(&'static Library, Handle);

impl Display {
    fn open(gpu: usize) -> Self {
        // SAFETY: libva's initialisers are harmless.
        let library = Box::leak(Box::new(
            unsafe { Library::new("libva-drm.so.2") }.expect("libva is installed"),
        ));
        let node = std::fs::File::options()
            .read(true)
            .write(true)
            .open(format!("/dev/dri/renderD{}", 128 + gpu));
        let (fd, mut display) = (
            std::os::fd::IntoRawFd::into_raw_fd(node.unwrap()),
            Self(library, null_mut()),
        );
        display.1 = call!(display.function("vaGetDisplayDRM"), Handle, fd => c_int);
        let status = call!(display.function("vaInitialize"), c_int, display.1 => Handle, &mut 0 => *mut c_int, &mut 0 => *mut c_int);
        assert_eq!(status, 0, "vaInitialize");
        display
    }

    fn function(&self, name: &str) -> Handle {
        // SAFETY: only the address is taken.
        let symbol: Symbol<Handle> = unsafe { self.0.get(name) }.expect("libva has the function");
        *symbol
    }

    fn surface(&self, format: u32, width: u32, height: u32) -> u32 {
        let mut id = 0;
        let status = call!(self.function("vaCreateSurfaces"), c_int, self.1 => Handle, format => u32, width => u32, height => u32,
            &mut id => *mut u32, 1 => u32, null_mut() => Handle, 0 => u32);
        assert_eq!(status, 0, "vaCreateSurfaces");
        id
    }

    fn context(&self, device: Device) -> Result<Context, cl_int> {
        let properties = [CL_CONTEXT_VA_API_DISPLAY_INTEL, self.1 as isize, 0];
        cl3::context::create_context(&[device.raw()], properties.as_ptr(), None, null_mut()).map(Context::from_raw)
    }

    fn device(&self) -> Device {
        let mut device = null_mut();
        ok(
            call!(extension_address("clGetDeviceIDsFromVA_APIMediaAdapterINTEL"), cl_int, Platform::only().raw() => Handle,
            CL_VA_API_DISPLAY_INTEL => cl_uint, self.1 => Handle, CL_PREFERRED_DEVICES_FOR_VA_API_INTEL => cl_uint,
            1 => cl_uint, &mut device => *mut Handle, null_mut() => *mut cl_uint),
        );
        Device::from_raw(device)
    }

    fn gpu(&self) -> Gpu {
        Gpu::within(self.context(self.device()).unwrap(), self.device())
    }
}

fn plane(gpu: &Gpu, surface: &u32, index: cl_uint) -> Result<Mem, cl_int> {
    let mut status = 0;
    let image = call!(extension_address("clCreateFromVA_APIMediaSurfaceINTEL"), Handle, gpu.context.raw() => Handle,
        CL_MEM_READ_WRITE => cl_mem_flags, surface => *const u32, index => cl_uint, &mut status => *mut cl_int);
    check(status).map(|()| Mem::from_raw(image))
}

/// `verb` is `Acquire` or `Release`.
fn exchange(gpu: &Gpu, verb: &str, images: &[Mem]) -> cl_int {
    call!(extension_address(&format!("clEnqueue{verb}VA_APIMediaSurfacesINTEL")), cl_int, gpu.queue.raw() => Handle,
        images.len() as cl_uint => cl_uint, images.as_ptr() => *const Mem, 0 => cl_uint, null_mut() => Handle, null_mut() => Handle)
}

fn with_va(gpus: &[&str]) -> Run {
    Run::new().gpus(gpus).env("LIBVA_DRIVER_NAME", "iHD")
}

const PAINT: &str = "kernel void paint(write_only image2d_t plane, float value) {
    write_imagef(plane, (int2)(get_global_id(0), get_global_id(1)), (float4)(value));
}";

#[test]
fn what_a_kernel_writes_to_each_plane_stays_in_the_surface() {
    for (gpu, driver) in [
        ("tgl", Driver::Niobe),
        ("glk", Driver::Niobe),
        ("dg2", Driver::Niobe),
        ("tgl", Driver::Intel),
    ] {
        with_va(&[gpu]).driver(driver).test(|| {
            let display = Display::open(0);
            for (format, channel_size) in [(VA_RT_FORMAT_YUV420, 1), (VA_RT_FORMAT_YUV420_10, 2)] {
                let (surface, gpu) = (display.surface(format, 100, 70), display.gpu());
                let planes = [0, 1].map(|index| plane(&gpu, &surface, index).unwrap());
                let kernel = gpu.kernel(PAINT, "paint");
                ok(exchange(&gpu, "Acquire", &planes));
                gpu.queue.launch(kernel.args(&[&planes[0], &0.2f32]), [100, 70]);
                gpu.queue.launch(kernel.args(&[&planes[1], &0.6f32]), [50, 35]);
                ok(exchange(&gpu, "Release", &planes));

                // The release alone must have finished the work, for another context to see it.
                let other = display.gpu();
                let planes = [0, 1].map(|index| plane(&other, &surface, index).unwrap());
                ok(exchange(&other, "Acquire", &planes));
                assert_same(
                    &contents(&other, &planes[0], Shape::flat(100, 70)),
                    &vec![0x33; 7000 * channel_size],
                );
                assert_same(
                    &contents(&other, &planes[1], Shape::flat(50, 35)),
                    &vec![0x99; 3500 * channel_size],
                );
                ok(exchange(&other, "Release", &planes));
            }
        });
    }
}

#[test]
fn a_display_belongs_to_the_device_on_its_own_node() {
    with_va(&["icl", "icl"]).test(|| {
        let (devices, display) = (Platform::only().devices(), Display::open(1));
        assert_eq!(display.device(), devices[1]);
        assert_eq!(display.context(devices[0]).err(), Some(INVALID_ADAPTER));
    });
}

#[test]
fn misuse_gets_the_extensions_errors() {
    with_va(&["icl"]).test(|| {
        let display = Display::open(0);
        let (gpu, surface) = (display.gpu(), display.surface(VA_RT_FORMAT_YUV420, 64, 64));
        let not_a_display = [0u64; 64];
        assert_eq!(
            Display(display.0, not_a_display.as_ptr() as Handle)
                .context(gpu.device)
                .err(),
            Some(INVALID_ADAPTER)
        );
        assert_eq!(plane(&Gpu::open(), &surface, 0).err(), Some(INVALID_SURFACE));
        assert_eq!(plane(&gpu, &u32::MAX, 0).err(), Some(INVALID_SURFACE));
        assert_eq!(plane(&gpu, &surface, 2).err(), Some(CL_INVALID_VALUE));
        assert_eq!(
            plane(&gpu, &display.surface(VA_RT_FORMAT_RGB32, 64, 64), 0).err(),
            Some(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)
        );

        let planes = [0, 1].map(|index| plane(&gpu, &surface, index).unwrap());
        assert_eq!(
            planes[1].info::<usize>(CL_MEM_VA_API_MEDIA_SURFACE_INTEL),
            &raw const surface as usize
        );
        assert_eq!(image_info(&planes[1]).info::<u32>(CL_IMAGE_VA_API_PLANE_INTEL), 1);
        let ordinary = create(&gpu, 0, RGBA8, Shape::flat(1, 1).descriptor(), null_mut()).unwrap();
        assert_eq!(
            ordinary.query(CL_MEM_VA_API_MEDIA_SURFACE_INTEL, 0, null_mut(), &mut 0),
            INVALID_SURFACE
        );
        assert_eq!(exchange(&gpu, "Acquire", &[ordinary]), CL_INVALID_MEM_OBJECT);

        ok(exchange(&gpu, "Acquire", &planes[1..]));
        assert_eq!(exchange(&gpu, "Acquire", &planes), ALREADY_ACQUIRED);
        assert_eq!(exchange(&gpu, "Release", &planes[..1]), NOT_ACQUIRED);
        ok(exchange(&gpu, "Release", &planes[1..]));
    });
}

#[test]
fn commands_refuse_a_surface_that_is_not_acquired() {
    with_va(&["icl"]).test(|| {
        let display = Display::open(0);
        let (gpu, surface) = (display.gpu(), display.surface(VA_RT_FORMAT_YUV420, 64, 64));
        let planes = [plane(&gpu, &surface, 0).unwrap()];
        let (queue, kernel) = (gpu.queue.raw(), gpu.kernel(PAINT, "paint"));
        kernel.args(&[&planes[0], &0.5f32]);
        let (origin, one, color) = ([0usize; 3], [1usize; 3], [0f32; 4]);
        let launch_and_fill = || {
            [
                cl!(clEnqueueNDRangeKernel(
                    queue,
                    kernel.raw(),
                    2,
                    null(),
                    one.as_ptr(),
                    null(),
                    0,
                    null(),
                    null_mut()
                )),
                cl!(clEnqueueFillImage(
                    queue,
                    planes[0].raw(),
                    color.as_ptr().cast(),
                    origin.as_ptr(),
                    one.as_ptr(),
                    0,
                    null(),
                    null_mut()
                )),
            ]
        };
        assert_eq!(launch_and_fill(), [NOT_ACQUIRED; 2]);
        ok(exchange(&gpu, "Acquire", &planes));
        assert_eq!(launch_and_fill(), [CL_SUCCESS; 2]);
        ok(exchange(&gpu, "Release", &planes));
        assert_eq!(launch_and_fill(), [NOT_ACQUIRED; 2]);
    });
}

#[test]
fn ten_thousand_frames_leave_nothing_behind() {
    with_va(&["icl"]).test(|| {
        let display = Display::open(0);
        let (gpu, surface) = (display.gpu(), display.surface(VA_RT_FORMAT_YUV420_10, 64, 64));
        let kernel = gpu.kernel(PAINT, "paint");
        let holdings_after = |frames| {
            for _ in 0..frames {
                let planes = [0, 1].map(|index| plane(&gpu, &surface, index).unwrap());
                ok(exchange(&gpu, "Acquire", &planes));
                gpu.queue.launch(kernel.args(&[&planes[1], &0.5f32]), [1, 1]);
                ok(exchange(&gpu, "Release", &planes));
            }
            holdings()
        };
        // The driver's pools of command memory fill in the first frames.
        assert_eq!(holdings_after(2000), holdings_after(8000));
    });
}

#[test]
fn libva_is_not_loaded_until_a_display_is_named() {
    run(|| {
        let _gpu = Gpu::open();
        assert!(!extension_address("clCreateFromVA_APIMediaSurfaceINTEL").is_null());
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libva"));
    });
}
