//! Which function answers each call: the ICD dispatch table, and the functions of extensions.

use niobe_runtime::{CommandBuffer, Context, Event, Kernel, Mem, Program, Queue, Sampler};
use once_cell::sync::OnceCell;
use opencl_sys::cl_icd::*;
use opencl_sys::{CL_INVALID_CONTEXT, CL_INVALID_GL_OBJECT, CL_INVALID_OPERATION};

use crate::abi::entry::Refusal;
use crate::api::{
    absent, buffer, command_buffer, context, device, event, external, image, kernel, launch, memory, object, platform,
    program, queue, sampler, svm, transfer, usm, va,
};

macro_rules! table {
    ($($name:ident => $function:expr,)* ; $($code:ident: $($refused:ident)*;)*) => {
        cl_icd_dispatch {
            $($name: entry!($name, $function),)*
            $($($refused: Refusal::refuse::<$code>(),)*)*
            // OpenCL 3.1's addition, which no loader calls on a 3.0 platform. It has its extension's signature.
            clGetKernelSuggestedLocalWorkSize: extension("clGetKernelSuggestedLocalWorkSizeKHR") as isize,
        }
    };
}

/// The table that every object starts with.
pub fn table() -> &'static cl_icd_dispatch {
    static TABLE: OnceCell<cl_icd_dispatch> = OnceCell::new();
    let table = TABLE.get_or_init(build);
    niobe_handles::set_dispatch_table(table);
    crate::abi::entry::read_flags();
    table
}

fn build() -> cl_icd_dispatch {
    table! {
        clGetPlatformIDs => platform::get_ids,
        clGetPlatformInfo => platform::get_info,
        clGetExtensionFunctionAddress => platform::get_function,
        clGetExtensionFunctionAddressForPlatform => platform::get_function_for,
        clUnloadCompiler => platform::unload_compiler,
        clUnloadPlatformCompiler => platform::unload_compiler_of,

        clGetDeviceIDs => device::get_ids,
        clGetDeviceInfo => device::get_info,
        clRetainDevice => device::retain_or_release,
        clReleaseDevice => device::retain_or_release,
        clRetainDeviceEXT => device::retain_or_release,
        clReleaseDeviceEXT => device::retain_or_release,
        clGetDeviceAndHostTimer => device::get_both_timers,
        clGetHostTimer => device::get_host_timer,

        clCreateContext => context::create,
        clCreateContextFromType => context::create_from_type,
        clRetainContext => object::retain::<Context>,
        clReleaseContext => object::release::<Context>,
        clGetContextInfo => context::get_info,
        clSetContextDestructorCallback => context::set_destructor,

        clCreateCommandQueue => queue::create,
        clCreateCommandQueueWithProperties => queue::create_with_properties,
        clRetainCommandQueue => object::retain::<Queue>,
        clReleaseCommandQueue => queue::release,
        clGetCommandQueueInfo => queue::get_info,
        clFlush => queue::flush,
        clFinish => queue::finish,
        clEnqueueMarker => queue::marker,
        clEnqueueBarrier => queue::barrier,
        clEnqueueWaitForEvents => queue::wait_for_events,
        clEnqueueMarkerWithWaitList => queue::marker_with_wait_list,
        clEnqueueBarrierWithWaitList => queue::barrier_with_wait_list,

        clCreateUserEvent => event::create_user,
        clSetUserEventStatus => event::set_user_status,
        clSetEventCallback => event::set_callback,
        clWaitForEvents => event::wait,
        clRetainEvent => object::retain::<Event>,
        clReleaseEvent => event::release,
        clGetEventInfo => event::get_info,
        clGetEventProfilingInfo => event::get_profiling_info,

        clRetainMemObject => object::retain::<Mem>,
        clReleaseMemObject => object::release::<Mem>,
        clGetMemObjectInfo => memory::get_info,
        clSetMemObjectDestructorCallback => memory::set_destructor,
        clEnqueueUnmapMemObject => memory::unmap,
        clEnqueueMigrateMemObjects => memory::migrate,

        clCreateBuffer => buffer::create,
        clCreateBufferWithProperties => buffer::create_with_properties,
        clCreateSubBuffer => buffer::create_sub_buffer,
        clEnqueueMapBuffer => buffer::map,
        clEnqueueReadBuffer => transfer::read,
        clEnqueueWriteBuffer => transfer::write,
        clEnqueueCopyBuffer => transfer::copy,
        clEnqueueFillBuffer => transfer::fill,
        clEnqueueReadBufferRect => transfer::read_rect,
        clEnqueueWriteBufferRect => transfer::write_rect,
        clEnqueueCopyBufferRect => transfer::copy_rect,

        clCreateImage => image::create,
        clCreateImageWithProperties => image::create_with_properties,
        clCreateImage2D => image::create_2d,
        clCreateImage3D => image::create_3d,
        clGetSupportedImageFormats => image::get_supported_formats,
        clGetImageInfo => image::get_info,
        clEnqueueReadImage => image::read,
        clEnqueueWriteImage => image::write,
        clEnqueueFillImage => image::fill,
        clEnqueueCopyImage => image::copy,
        clEnqueueCopyImageToBuffer => image::copy_to_buffer,
        clEnqueueCopyBufferToImage => image::copy_from_buffer,
        clEnqueueMapImage => image::map,

        clCreateSampler => sampler::create,
        clCreateSamplerWithProperties => sampler::create_with_properties,
        clRetainSampler => object::retain::<Sampler>,
        clReleaseSampler => object::release::<Sampler>,
        clGetSamplerInfo => sampler::get_info,

        clSVMAlloc => svm::allocate,
        clSVMFree => svm::free,
        clEnqueueSVMFree => svm::enqueue_free,
        clEnqueueSVMMemcpy => svm::copy,
        clEnqueueSVMMemFill => svm::fill,
        clEnqueueSVMMap => svm::map,
        clEnqueueSVMUnmap => svm::unmap,
        clEnqueueSVMMigrateMem => svm::migrate,

        clCreateProgramWithSource => program::create_with_source,
        clCreateProgramWithBinary => program::create_with_binary,
        clCreateProgramWithBuiltInKernels => program::create_with_built_in_kernels,
        clCreateProgramWithIL => program::create_with_il,
        clRetainProgram => object::retain::<Program>,
        clReleaseProgram => object::release::<Program>,
        clBuildProgram => program::build,
        clCompileProgram => program::compile,
        clLinkProgram => program::link,
        clSetProgramSpecializationConstant => program::set_specialization_constant,
        clGetProgramInfo => program::get_info,
        clGetProgramBuildInfo => program::get_build_info,

        clCreateKernel => kernel::create,
        clCreateKernelsInProgram => kernel::create_all,
        clCloneKernel => kernel::clone,
        clRetainKernel => object::retain::<Kernel>,
        clReleaseKernel => object::release::<Kernel>,
        clSetKernelArg => kernel::set_argument,
        clSetKernelArgSVMPointer => kernel::set_pointer_argument,
        clSetKernelExecInfo => kernel::set_exec_info,
        clGetKernelInfo => kernel::get_info,
        clGetKernelArgInfo => kernel::get_argument_info,
        clGetKernelWorkGroupInfo => kernel::get_work_group_info,
        clGetKernelSubGroupInfo => kernel::get_sub_group_info,
        clGetKernelSubGroupInfoKHR => kernel::get_sub_group_info,
        clEnqueueNDRangeKernel => launch::nd_range,
        clEnqueueTask => launch::task,

        clCreateSubDevices => absent::create_sub_devices,
        clCreateSubDevicesEXT => absent::create_sub_devices,
        clSetCommandQueueProperty => absent::set_queue_property,
        clSetDefaultDeviceCommandQueue => absent::set_default_device_queue,
        clCreatePipe => absent::create_pipe,
        clGetPipeInfo => absent::get_pipe_info,
        clEnqueueNativeKernel => absent::enqueue_native_kernel,
        clSetProgramReleaseCallback => absent::set_program_release_callback,
        ;
        // Sharing with other APIs. No context is ever made from one of theirs, and no object is one of theirs.
        CL_INVALID_CONTEXT:
            clCreateFromGLBuffer clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D
            clCreateFromGLRenderbuffer clCreateEventFromGLsyncKHR clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects;
        CL_INVALID_GL_OBJECT:
            clGetGLObjectInfo clGetGLTextureInfo;
        CL_INVALID_OPERATION:
            clGetGLContextInfoKHR
            clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR
            clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR
            clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR
            clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
            clGetDeviceIDsFromD3D11KHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR
            clCreateFromD3D11Texture3DKHR clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
            clGetDeviceIDsFromDX9MediaAdapterKHR clCreateFromDX9MediaSurfaceKHR
            clEnqueueAcquireDX9MediaSurfacesKHR clEnqueueReleaseDX9MediaSurfacesKHR;
    }
}

macro_rules! extensions {
    ($wanted:ident: $($name:ident as $type:ty => $function:expr,)*) => {
        match $wanted {
            $(stringify!($name) => {
                let function: $type = entry!($name, $function);
                function.map_or(0, |function| function as usize)
            })*
            _ => 0,
        }
    };
}

/// The address of the extension function `name`, or 0.
pub fn extension(name: &str) -> usize {
    extensions! { name:
        clIcdGetPlatformIDsKHR as clGetPlatformIDs_t => platform::get_ids,
        clCreateCommandQueueWithPropertiesKHR as clCreateCommandQueueWithPropertiesKHR_t => queue::create_with_properties,
        clCreateProgramWithILKHR as clCreateProgramWithILKHR_t => program::create_with_il,
        clGetKernelSubGroupInfoKHR as clGetKernelSubGroupInfoKHR_t => kernel::get_sub_group_info,
        clGetKernelSuggestedLocalWorkSizeKHR as clGetKernelSuggestedLocalWorkSizeKHR_t => launch::suggest_local_size,

        clCreateCommandBufferKHR as clCreateCommandBufferKHR_t => command_buffer::create,
        clFinalizeCommandBufferKHR as clFinalizeCommandBufferKHR_t => command_buffer::finalize,
        clEnqueueCommandBufferKHR as clEnqueueCommandBufferKHR_t => command_buffer::enqueue,
        clGetCommandBufferInfoKHR as clGetCommandBufferInfoKHR_t => command_buffer::get_info,
        clCommandBarrierWithWaitListKHR as clCommandBarrierWithWaitListKHR_t => command_buffer::barrier,
        clCommandNDRangeKernelKHR as clCommandNDRangeKernelKHR_t => command_buffer::nd_range,
        clCommandCopyBufferKHR as clCommandCopyBufferKHR_t => command_buffer::copy,
        clCommandCopyBufferRectKHR as clCommandCopyBufferRectKHR_t => command_buffer::copy_rect,
        clCommandFillBufferKHR as clCommandFillBufferKHR_t => command_buffer::fill,
        clCommandCopyImageKHR as clCommandCopyImageKHR_t => command_buffer::copy_image,
        clCommandCopyImageToBufferKHR as clCommandCopyImageToBufferKHR_t => command_buffer::copy_image_to_buffer,
        clCommandCopyBufferToImageKHR as clCommandCopyBufferToImageKHR_t => command_buffer::copy_buffer_to_image,
        clCommandFillImageKHR as clCommandFillImageKHR_t => command_buffer::fill_image,
        clCommandSVMMemcpyKHR as clCommandSVMMemcpyKHR_t => command_buffer::copy_svm,
        clCommandSVMMemFillKHR as clCommandSVMMemFillKHR_t => command_buffer::fill_svm,
        clRetainCommandBufferKHR as clRetainCommandBufferKHR_t => object::retain::<CommandBuffer>,
        clReleaseCommandBufferKHR as clReleaseCommandBufferKHR_t => object::release::<CommandBuffer>,

        clEnqueueAcquireExternalMemObjectsKHR as clEnqueueAcquireExternalMemObjectsKHR_t => external::acquire,
        clEnqueueReleaseExternalMemObjectsKHR as clEnqueueReleaseExternalMemObjectsKHR_t => external::release,
        clGetDeviceIDsFromVA_APIMediaAdapterINTEL as va::GetDevices => va::get_devices,
        clCreateFromVA_APIMediaSurfaceINTEL as va::CreateImage => va::create_image,
        clEnqueueAcquireVA_APIMediaSurfacesINTEL as va::Exchange => va::acquire,
        clEnqueueReleaseVA_APIMediaSurfacesINTEL as va::Exchange => va::release,

        clHostMemAllocINTEL as clHostMemAllocINTEL_t => usm::allocate_host,
        clDeviceMemAllocINTEL as clDeviceMemAllocINTEL_t => usm::allocate_device,
        clSharedMemAllocINTEL as clSharedMemAllocINTEL_t => usm::allocate_shared,
        clMemFreeINTEL as clMemFreeINTEL_t => usm::free,
        clMemBlockingFreeINTEL as clMemBlockingFreeINTEL_t => usm::blocking_free,
        clGetMemAllocInfoINTEL as clGetMemAllocInfoINTEL_t => usm::get_info,
        clSetKernelArgMemPointerINTEL as clSetKernelArgMemPointerINTEL_t => kernel::set_pointer_argument,
        clEnqueueMemcpyINTEL as clEnqueueMemcpyINTEL_t => usm::copy,
        clEnqueueMemFillINTEL as clEnqueueMemFillINTEL_t => usm::fill,
        clEnqueueMemsetINTEL as clEnqueueMemsetINTEL_t => usm::set,
        clEnqueueMigrateMemINTEL as clEnqueueMigrateMemINTEL_t => usm::migrate,
        clEnqueueMemAdviseINTEL as clEnqueueMemAdviseINTEL_t => usm::advise,
    }
}
