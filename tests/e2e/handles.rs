//! Every entry of the dispatch table refuses every kind of bad handle in every place that takes one.
//!
//! The calls go straight to the driver's table, because the loader reads through a handle before the driver sees it.

use std::cell::Cell;
use std::mem::offset_of;

use niobe_tests::prelude::*;
use opencl_sys::cl_icd::cl_icd_dispatch;

type Handle = *mut c_void;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Buffer,
    Image,
    Sampler,
    Program,
    Kernel,
    Event,
}

/// A handle of each [`Kind`], in that order, and what keeps them alive.
fn one_of_each() -> ([Handle; 10], impl Sized) {
    let gpu = Gpu::open();
    let context = gpu.context.raw();
    let image = create!(clCreateImage2D(context, 0, &mut { FORMAT }, 4, 4, 0, null_mut()))
        .map(Mem::from_raw)
        .unwrap();
    let sampler = create!(clCreateSamplerWithProperties(context, null()))
        .map(Sampler::from_raw)
        .unwrap();
    let (buffer, program, event) = (gpu.zeros::<u8>(1024), gpu.build(COMMON_KERNELS, ""), gpu.user_event());
    let kernel = program.kernel("add");
    kernel.args(&[&buffer, &1u32]);
    let handles = [
        gpu.platform.raw(),
        gpu.device.raw(),
        context,
        gpu.queue.raw(),
        buffer.raw(),
        image.raw(),
        sampler.raw(),
        program.raw(),
        kernel.raw(),
        event.raw(),
    ];
    (handles, (gpu, buffer, image, sampler, program, kernel, event))
}

/// Hands out the handles of one call: all good, but for the one at `spoiled`.
struct Dealer<'a> {
    good: &'a [Handle; 10],
    /// The bad handle for a place of some kind. Where there is none, a wild pointer stands in.
    bad: &'a dyn Fn(Kind) -> Option<Handle>,
    spoiled: usize,
    dealt: Cell<usize>,
    expected: Cell<cl_int>,
    status: Cell<cl_int>,
}

const WILD: Handle = 0x1234_5678 as Handle;

impl Dealer<'_> {
    fn deal(&self, kind: Kind, error: cl_int) -> Handle {
        if self.dealt.replace(self.dealt.get() + 1) != self.spoiled {
            return self.good[kind as usize];
        }
        self.expected.set(error);
        (self.bad)(kind).unwrap_or(WILD)
    }

    /// For a place where null is allowed.
    fn or_null(&self, handle: Handle) -> Handle {
        if handle.is_null() { WILD } else { handle }
    }

    /// Where an entry point that gives an object puts its status.
    fn status(&self) -> *mut cl_int {
        self.status.as_ptr()
    }
}

macro_rules! places {
    ($($place:ident: $kind:ident, $error:ident;)*) => {
        impl Dealer<'_> {
            $(fn $place(&self) -> Handle {
                self.deal(Kind::$kind, $error)
            })*
        }
    };
}

places! {
    platform: Platform, CL_INVALID_PLATFORM;
    device: Device, CL_INVALID_DEVICE;
    context: Context, CL_INVALID_CONTEXT;
    queue: Queue, CL_INVALID_COMMAND_QUEUE;
    buffer: Buffer, CL_INVALID_MEM_OBJECT;
    image: Image, CL_INVALID_MEM_OBJECT;
    sampler: Sampler, CL_INVALID_SAMPLER;
    program: Program, CL_INVALID_PROGRAM;
    kernel: Kernel, CL_INVALID_KERNEL;
    event: Event, CL_INVALID_EVENT;
    wait: Event, CL_INVALID_EVENT_WAIT_LIST;
}

/// What an entry point returns, as far as it tells of a refusal.
trait Returned {
    fn status(self, dealer: &Dealer) -> cl_int;
}

impl Returned for cl_int {
    fn status(self, _: &Dealer) -> cl_int {
        self
    }
}

impl Returned for Handle {
    fn status(self, dealer: &Dealer) -> cl_int {
        if self.is_null() {
            dealer.status.get()
        } else {
            CL_SUCCESS
        }
    }
}

/// For the entry points that have no status: they must only survive, and give nothing.
fn silent(gave_nothing: bool, dealer: &Dealer) -> cl_int {
    if gave_nothing {
        dealer.expected.get()
    } else {
        CL_SUCCESS
    }
}

struct Row {
    name: &'static str,
    offset: usize,
    call: fn(&cl_icd_dispatch, &Dealer) -> cl_int,
}

macro_rules! rows {
    ($h:ident: $($name:ident($($argument:expr),*) $(=> $judge:expr)?;)*) => {
        &[$(Row {
            name: stringify!($name),
            offset: offset_of!(cl_icd_dispatch, $name),
            call: |table, $h| {
                // SAFETY: all arguments are valid but for one handle, which the driver promises to check.
                let returned = unsafe { table.$name.unwrap()($($argument),*) };
                $(let returned = $judge(returned);)?
                Returned::status(returned, $h)
            },
        }),*]
    };
}

const FORMAT: cl_image_format = cl_image_format {
    image_channel_order: CL_RGBA,
    image_channel_data_type: CL_UNORM_INT8,
};
const ZERO: *const usize = [0; 3].as_ptr();
const ONE: *const usize = [1; 3].as_ptr();

/// Zeroed memory for any out-parameter, host pointer or descriptor.
fn room<T>() -> *mut T {
    Box::into_raw(Box::new([0u64; 64])).cast()
}

fn image_description() -> *const cl_image_desc {
    let description = room::<cl_image_desc>();
    // SAFETY: the memory is large enough, and zero is a value of each field.
    let fields = unsafe { &mut *description };
    (fields.image_type, fields.image_width) = (CL_MEM_OBJECT_IMAGE1D, 4);
    description
}

extern "C" fn on_event(_: Handle, _: cl_int, _: *mut c_void) {}
extern "C" fn on_object(_: Handle, _: *mut c_void) {}
extern "C" fn native(_: *mut c_void) {}

#[rustfmt::skip]
const ROWS: &[Row] = rows! { h:
    clGetPlatformInfo(h.or_null(h.platform()), CL_PLATFORM_NAME, 0, null_mut(), room());
    clGetDeviceIDs(h.or_null(h.platform()), CL_DEVICE_TYPE_ALL, 0, null_mut(), room());
    clUnloadPlatformCompiler(h.platform());
    clGetExtensionFunctionAddressForPlatform(h.platform(), c"clIcdGetPlatformIDsKHR".as_ptr()) => |f: Handle| silent(f.is_null(), h);
    clGetDeviceInfo(h.device(), CL_DEVICE_NAME, 0, null_mut(), room());
    clCreateSubDevices(h.device(), room(), 0, null_mut(), room());
    clCreateSubDevicesEXT(h.device(), room(), 0, null_mut(), room());
    clRetainDevice(h.device());
    clReleaseDevice(h.device());
    clRetainDeviceEXT(h.device());
    clReleaseDeviceEXT(h.device());
    clGetDeviceAndHostTimer(h.device(), room(), room());
    clGetHostTimer(h.device(), room());

    clCreateContext([CL_CONTEXT_PLATFORM, h.platform() as isize, 0].as_ptr(), 1, &h.device(), None, null_mut(), h.status());
    clCreateContextFromType([CL_CONTEXT_PLATFORM, h.platform() as isize, 0].as_ptr(), CL_DEVICE_TYPE_GPU, None, null_mut(), h.status());
    clRetainContext(h.context());
    clReleaseContext(h.context());
    clGetContextInfo(h.context(), CL_CONTEXT_DEVICES, 0, null_mut(), room());
    clSetContextDestructorCallback(h.context(), Some(on_object), null_mut());

    clCreateCommandQueue(h.context(), h.device(), 0, h.status());
    clCreateCommandQueueWithProperties(h.context(), h.device(), null(), h.status());
    clRetainCommandQueue(h.queue());
    clReleaseCommandQueue(h.queue());
    clGetCommandQueueInfo(h.queue(), CL_QUEUE_CONTEXT, 0, null_mut(), room());
    clSetCommandQueueProperty(h.queue(), CL_QUEUE_PROFILING_ENABLE, CL_FALSE, room());
    clSetDefaultDeviceCommandQueue(h.context(), WILD, WILD);
    clFlush(h.queue());
    clFinish(h.queue());

    clCreateBuffer(h.context(), 0, 64, null_mut(), h.status());
    clCreateBufferWithProperties(h.context(), null(), 0, 64, null_mut(), h.status());
    clCreateSubBuffer(h.buffer(), 0, CL_BUFFER_CREATE_TYPE_REGION, [0usize, 4].as_ptr().cast(), h.status());
    clCreateImage(h.context(), 0, &FORMAT, image_description(), null_mut(), h.status());
    clCreateImageWithProperties(h.context(), null(), 0, &FORMAT, image_description(), null_mut(), h.status());
    clCreateImage2D(h.context(), 0, &mut { FORMAT }, 4, 4, 0, null_mut(), h.status());
    clCreateImage3D(h.context(), 0, &mut { FORMAT }, 4, 4, 4, 0, 0, null_mut(), h.status());
    clCreatePipe(h.context(), 0, 4, 4, null(), h.status());
    clRetainMemObject(h.buffer());
    clReleaseMemObject(h.buffer());
    clGetSupportedImageFormats(h.context(), 0, CL_MEM_OBJECT_IMAGE2D, 0, null_mut(), room());
    clGetMemObjectInfo(h.buffer(), CL_MEM_SIZE, 0, null_mut(), room());
    clGetImageInfo(h.image(), CL_IMAGE_WIDTH, 0, null_mut(), room());
    clGetPipeInfo(h.buffer(), CL_PIPE_PACKET_SIZE, 0, null_mut(), room());
    clSetMemObjectDestructorCallback(h.buffer(), Some(on_object), null_mut());
    clSVMAlloc(h.context(), CL_MEM_READ_WRITE, 64, 0) => |memory: Handle| silent(memory.is_null(), h);
    clSVMFree(h.context(), room()) => |()| silent(true, h);

    clCreateSampler(h.context(), CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, h.status());
    clCreateSamplerWithProperties(h.context(), null(), h.status());
    clRetainSampler(h.sampler());
    clReleaseSampler(h.sampler());
    clGetSamplerInfo(h.sampler(), CL_SAMPLER_CONTEXT, 0, null_mut(), room());

    clCreateProgramWithSource(h.context(), 1, &mut c"".as_ptr(), null(), h.status());
    clCreateProgramWithBinary(h.context(), 1, &h.device(), ONE, &mut room::<u8>().cast_const(), null_mut(), h.status());
    clCreateProgramWithBuiltInKernels(h.context(), 1, &h.device(), c"none".as_ptr(), h.status());
    clCreateProgramWithIL(h.context(), room(), 20, h.status());
    clRetainProgram(h.program());
    clReleaseProgram(h.program());
    clBuildProgram(h.program(), 1, &h.device(), null(), None, null_mut());
    clCompileProgram(h.program(), 1, &h.device(), null(), 1, &h.program(), &mut c"h".as_ptr(), None, null_mut());
    clLinkProgram(h.context(), 1, &h.device(), null(), 1, &h.program(), None, null_mut(), h.status());
    clSetProgramReleaseCallback(h.program(), Some(on_object), null_mut());
    clSetProgramSpecializationConstant(h.program(), 0, 4, room());
    clGetProgramInfo(h.program(), CL_PROGRAM_CONTEXT, 0, null_mut(), room());
    clGetProgramBuildInfo(h.program(), h.device(), CL_PROGRAM_BUILD_LOG, 0, null_mut(), room());

    clCreateKernel(h.program(), c"add".as_ptr(), h.status());
    clCreateKernelsInProgram(h.program(), 0, null_mut(), room());
    clCloneKernel(h.kernel(), h.status());
    clRetainKernel(h.kernel());
    clReleaseKernel(h.kernel());
    clSetKernelArg(h.kernel(), 0, size_of::<Handle>(), [h.or_null(h.buffer())].as_ptr().cast());
    clSetKernelArgSVMPointer(h.kernel(), 0, null());
    clSetKernelExecInfo(h.kernel(), CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, 4, room());
    clGetKernelInfo(h.kernel(), CL_KERNEL_NUM_ARGS, 0, null_mut(), room());
    clGetKernelArgInfo(h.kernel(), 0, CL_KERNEL_ARG_NAME, 0, null_mut(), room());
    clGetKernelWorkGroupInfo(h.kernel(), h.or_null(h.device()), CL_KERNEL_WORK_GROUP_SIZE, 0, null_mut(), room());
    clGetKernelSubGroupInfo(h.kernel(), h.or_null(h.device()), CL_KERNEL_MAX_NUM_SUB_GROUPS, 0, null(), 0, null_mut(), room());
    clGetKernelSubGroupInfoKHR(h.kernel(), h.or_null(h.device()), CL_KERNEL_MAX_NUM_SUB_GROUPS, 0, null(), 0, null_mut(), room());

    clCreateUserEvent(h.context(), h.status());
    clSetUserEventStatus(h.event(), CL_COMPLETE);
    clSetEventCallback(h.event(), CL_COMPLETE, Some(on_event), null_mut());
    clWaitForEvents(2, [h.event(), h.event()].as_ptr());
    clRetainEvent(h.event());
    clReleaseEvent(h.event());
    clGetEventInfo(h.event(), CL_EVENT_CONTEXT, 0, null_mut(), room());
    clGetEventProfilingInfo(h.event(), CL_PROFILING_COMMAND_END, 0, null_mut(), room());

    clEnqueueReadBuffer(h.queue(), h.buffer(), 0, 0, 4, room(), 1, &h.wait(), room());
    clEnqueueWriteBuffer(h.queue(), h.buffer(), 0, 0, 4, room(), 1, &h.wait(), room());
    clEnqueueCopyBuffer(h.queue(), h.buffer(), h.buffer(), 0, 8, 4, 1, &h.wait(), room());
    clEnqueueFillBuffer(h.queue(), h.buffer(), room(), 4, 0, 4, 1, &h.wait(), room());
    clEnqueueReadBufferRect(h.queue(), h.buffer(), 0, ZERO, ZERO, ONE, 0, 0, 0, 0, room(), 1, &h.wait(), room());
    clEnqueueWriteBufferRect(h.queue(), h.buffer(), 0, ZERO, ZERO, ONE, 0, 0, 0, 0, room(), 1, &h.wait(), room());
    clEnqueueCopyBufferRect(h.queue(), h.buffer(), h.buffer(), ZERO, ONE, ONE, 0, 0, 0, 0, 1, &h.wait(), room());
    clEnqueueMapBuffer(h.queue(), h.buffer(), 0, CL_MAP_READ, 0, 4, 1, &h.wait(), room(), h.status());
    clEnqueueUnmapMemObject(h.queue(), h.buffer(), room(), 0, null(), room());
    clEnqueueMigrateMemObjects(h.queue(), 1, &h.buffer(), 0, 1, &h.wait(), room());
    clEnqueueReadImage(h.queue(), h.image(), 0, ZERO, ONE, 0, 0, room(), 1, &h.wait(), room());
    clEnqueueWriteImage(h.queue(), h.image(), 0, ZERO, ONE, 0, 0, room(), 1, &h.wait(), room());
    clEnqueueFillImage(h.queue(), h.image(), room(), ZERO, ONE, 1, &h.wait(), room());
    clEnqueueCopyImage(h.queue(), h.image(), h.image(), ZERO, [1, 1, 0].as_ptr(), ONE, 1, &h.wait(), room());
    clEnqueueCopyImageToBuffer(h.queue(), h.image(), h.buffer(), ZERO, ONE, 0, 1, &h.wait(), room());
    clEnqueueCopyBufferToImage(h.queue(), h.buffer(), h.image(), 0, ZERO, ONE, 1, &h.wait(), room());
    clEnqueueMapImage(h.queue(), h.image(), 0, CL_MAP_READ, ZERO, ONE, room(), room(), 1, &h.wait(), room(), h.status());
    clEnqueueNDRangeKernel(h.queue(), h.kernel(), 1, null(), ONE, null(), 1, &h.wait(), room());
    clEnqueueTask(h.queue(), h.kernel(), 1, &h.wait(), room());
    clEnqueueNativeKernel(h.queue(), Some(native), null_mut(), 0, 0, null(), null_mut(), 0, null(), room());
    clEnqueueMarker(h.queue(), room());
    clEnqueueBarrier(h.queue());
    clEnqueueWaitForEvents(h.queue(), 1, &h.event());
    clEnqueueMarkerWithWaitList(h.queue(), 1, &h.wait(), room());
    clEnqueueBarrierWithWaitList(h.queue(), 1, &h.wait(), room());
    clEnqueueSVMFree(h.queue(), 0, null_mut(), None, null_mut(), 1, &h.wait(), room());
    clEnqueueSVMMemcpy(h.queue(), 0, room(), room(), 4, 1, &h.wait(), room());
    clEnqueueSVMMemFill(h.queue(), room(), room(), 4, 4, 0, null(), room());
    clEnqueueSVMMap(h.queue(), 0, CL_MAP_READ, room(), 4, 0, null(), room());
    clEnqueueSVMUnmap(h.queue(), room(), 0, null(), room());
    clEnqueueSVMMigrateMem(h.queue(), 1, &mut room::<c_void>().cast_const(), null(), 0, 0, null(), room());
};

macro_rules! offsets {
    ($($name:ident)*) => { &[$(offset_of!(cl_icd_dispatch, $name)),*] };
}

const WITHOUT_HANDLES: &[usize] = offsets!(clGetPlatformIDs clUnloadCompiler clGetExtensionFunctionAddress);
/// Sharing with other APIs is not offered, so these give an error whatever they are passed.
const SHARING_STATUSES: &[usize] = offsets! {
    clGetGLObjectInfo clGetGLTextureInfo clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clGetGLContextInfoKHR
    clGetDeviceIDsFromD3D10KHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
    clGetDeviceIDsFromD3D11KHR clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
    clGetDeviceIDsFromDX9MediaAdapterKHR clEnqueueAcquireDX9MediaSurfacesKHR clEnqueueReleaseDX9MediaSurfacesKHR
    clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR
};
/// And these give no object.
const SHARING_OBJECTS: &[usize] = offsets! {
    clCreateFromGLBuffer clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D
    clCreateFromGLRenderbuffer clCreateEventFromGLsyncKHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR
    clCreateFromD3D10Texture3DKHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR
    clCreateFromD3D11Texture3DKHR clCreateFromDX9MediaSurfaceKHR clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR
};
/// The end of OpenCL 3.0's table.
const LAST: usize = offset_of!(cl_icd_dispatch, clSetContextDestructorCallback);

fn dispatch_table() -> &'static cl_icd_dispatch {
    // SAFETY: under cl_khr_icd every object starts with a pointer to the driver's table, which is static.
    unsafe { *Platform::only().raw().cast::<&cl_icd_dispatch>() }
}

/// Tries each place of each row with what `bad` gives for it.
fn expect_refusals(good: &[Handle; 10], bad: &dyn Fn(Kind) -> Option<Handle>) {
    let mut wrong = Vec::new();
    for row in ROWS {
        for spoiled in 0.. {
            let [expected, status] = [CL_SUCCESS; 2].map(Cell::new);
            let dealer = Dealer {
                good,
                bad,
                spoiled,
                dealt: Cell::new(0),
                expected,
                status,
            };
            let (status, expected) = ((row.call)(dispatch_table(), &dealer), dealer.expected.get());
            if status != expected {
                wrong.push(format!("{}, handle {spoiled}: {status}, not {expected}", row.name));
            }
            if spoiled + 1 == dealer.dealt.get() {
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_test_covers_the_whole_table_and_no_entry_is_null() {
    let rows = Vec::from_iter(ROWS.iter().map(|row| row.offset));
    let mut covered = [&rows, WITHOUT_HANDLES, SHARING_STATUSES, SHARING_OBJECTS].concat();
    covered.sort_unstable();
    assert_eq!(covered, Vec::from_iter((0..=LAST).step_by(size_of::<usize>())));
    run(|| {
        assert!(
            (0..=LAST)
                .step_by(size_of::<usize>())
                .all(|offset| entry(offset).is_some())
        )
    });
}

/// Any entry, with enough integer arguments for all.
type AnyEntry = unsafe extern "C" fn(Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle, Handle) -> usize;

fn entry(offset: usize) -> Option<AnyEntry> {
    // SAFETY: the offset is that of a function pointer in the table.
    unsafe { *std::ptr::from_ref(dispatch_table()).byte_add(offset).cast() }
}

#[test]
fn sharing_with_other_apis_is_refused() {
    run(|| {
        let none = null_mut();
        // SAFETY: these entries take at most nine integers or pointers, and must not read through a bad handle.
        let call = |offset| unsafe { entry(offset).unwrap()(WILD, none, none, none, none, none, none, none, none) };
        assert!(SHARING_STATUSES.iter().all(|&offset| (call(offset) as cl_int) < 0));
        assert!(SHARING_OBJECTS.iter().all(|&offset| call(offset) == 0));
    });
}

#[test]
fn null_zeroed_and_wild_handles_are_refused() {
    run(|| {
        let (good, _alive) = one_of_each();
        for bad in [null_mut(), room(), WILD, usize::MAX as Handle] {
            expect_refusals(&good, &|_| Some(bad));
        }
    });
}

#[test]
fn copies_of_objects_and_pointers_into_them_are_refused() {
    run(|| {
        let (good, _alive) = one_of_each();
        expect_refusals(&good, &|kind| Some(good[kind as usize].wrapping_byte_add(8)));
        // SAFETY: an object has at least its dispatch pointer and its tag.
        let copies = good.map(|handle| Box::into_raw(Box::new(unsafe { *handle.cast::<[usize; 2]>() })).cast());
        expect_refusals(&good, &|kind| Some(copies[kind as usize]));
    });
}

#[test]
fn handles_of_other_types_are_refused() {
    run(|| {
        let (good, _alive) = one_of_each();
        let is_memory = |index| index == Kind::Buffer as usize || index == Kind::Image as usize;
        for (index, &other) in good.iter().enumerate() {
            let fits = |kind| kind as usize == index || is_memory(kind as usize) && is_memory(index);
            expect_refusals(&good, &|kind| (!fits(kind)).then_some(other));
        }
    });
}

#[test]
fn released_handles_are_refused() {
    run(|| {
        let released = one_of_each().0;
        let (good, _alive) = one_of_each();
        expect_refusals(&good, &|kind| {
            (!matches!(kind, Kind::Platform | Kind::Device)).then_some(released[kind as usize])
        });
    });
}

#[test]
fn an_object_that_is_still_in_use_answers_but_cannot_be_released_again() {
    run(|| {
        let gpu = Gpu::open();
        let kernel = gpu.common_kernel("add");
        let program = kernel.info::<usize>(CL_KERNEL_PROGRAM) as Handle;
        assert_eq!(cl!(clReleaseProgram(program)), CL_INVALID_PROGRAM);
        ok(cl!(clRetainProgram(program)));
        assert_eq!(
            Program::from_raw(program).info::<usize>(CL_PROGRAM_CONTEXT),
            gpu.context.raw() as usize
        );
    });
}
