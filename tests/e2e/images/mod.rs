//! Images and samplers. What both drivers offer runs under both, which also checks the software GPU's sampler.

use niobe_tests::prelude::*;

/// Declares each function as a test under both drivers, on a GPU of each generation that the list names.
macro_rules! under_both_drivers {
    ($($name:ident on $gpus:expr;)*) => {
        mod niobe {
            $(#[test]
            fn $name() {
                for gpu in $gpus {
                    println!("on {gpu}");
                    niobe_tests::Run::new().gpu(gpu).test(super::$name);
                }
            })*
        }
        mod intel {
            $(#[test]
            fn $name() {
                for gpu in $gpus {
                    println!("on {gpu}");
                    niobe_tests::Run::new().gpu(gpu).driver(niobe_tests::Driver::Intel).test(super::$name);
                }
            })*
        }
    };
}

mod formats;
mod kernels;
mod mipmaps;
mod refusals;
mod sampling;
mod transfers;
mod views;

/// A channel order and a channel type.
pub type Format = (cl_channel_order, cl_channel_type);

pub const RGBA8: Format = (CL_RGBA, CL_UNSIGNED_INT8);

/// An image type, and a size as the region of a transfer gives it.
#[derive(Clone, Copy, Debug)]
pub struct Shape(pub cl_mem_object_type, pub [usize; 3]);

impl Shape {
    pub fn flat(width: usize, height: usize) -> Self {
        Self(CL_MEM_OBJECT_IMAGE2D, [width, height, 1])
    }

    pub fn texels(self) -> usize {
        self.1.iter().product()
    }

    pub fn descriptor(self) -> cl_image_desc {
        let Self(image_type, [width, height, depth]) = self;
        cl_image_desc {
            image_type,
            image_width: width,
            image_height: height,
            image_depth: if image_type == CL_MEM_OBJECT_IMAGE3D { depth } else { 0 },
            image_array_size: match image_type {
                CL_MEM_OBJECT_IMAGE1D_ARRAY => height,
                CL_MEM_OBJECT_IMAGE2D_ARRAY => depth,
                _ => 0,
            },
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        }
    }

    /// The descriptor of an image that shares the memory of `parent`.
    pub fn over(self, parent: &Mem) -> cl_image_desc {
        cl_image_desc {
            buffer: parent.raw(),
            ..self.descriptor()
        }
    }
}

/// `clCreateImage`.
pub fn create(
    gpu: &Gpu,
    flags: cl_mem_flags,
    (image_channel_order, image_channel_data_type): Format,
    descriptor: cl_image_desc,
    host: *mut c_void,
) -> Result<Mem, cl_int> {
    let format = cl_image_format {
        image_channel_order,
        image_channel_data_type,
    };
    create!(clCreateImage(gpu.context.raw(), flags, &format, &descriptor, host)).map(Mem::from_raw)
}

/// An image that starts as a copy of `texels`.
#[track_caller]
pub fn image<T>(gpu: &Gpu, access: cl_mem_flags, format: Format, shape: Shape, texels: &[T]) -> Mem {
    let host = texels.as_ptr().cast_mut().cast();
    create(gpu, access | CL_MEM_COPY_HOST_PTR, format, shape.descriptor(), host).expect("an image")
}

/// The queries of `clGetImageInfo`.
pub fn image_info(image: &Mem) -> impl Info {
    move |name, size, value, size_ret| cl!(clGetImageInfo(image.raw(), name, size, value, size_ret))
}

/// The bytes of a whole image, with no gaps.
#[track_caller]
pub fn contents(gpu: &Gpu, image: &Mem, shape: Shape) -> Vec<u8> {
    let mut bytes = vec![0; shape.texels() * image_info(image).info::<usize>(CL_IMAGE_ELEMENT_SIZE)];
    let (origin, host) = ([0; 3], bytes.as_mut_ptr().cast());
    gpu.queue.enqueue(|queue, count, waits, event| {
        let (origin, region) = (origin.as_ptr(), shape.1.as_ptr());
        cl!(clEnqueueReadImage(
            queue,
            image.raw(),
            CL_BLOCKING,
            origin,
            region,
            0,
            0,
            host,
            count,
            waits,
            event
        ))
    });
    bytes
}

/// A new sampler.
#[track_caller]
pub fn sampler(gpu: &Gpu, normalized: bool, addressing: cl_addressing_mode, filter: cl_filter_mode) -> Sampler {
    Sampler::from_raw(
        create!(clCreateSampler(
            gpu.context.raw(),
            normalized.into(),
            addressing,
            filter
        ))
        .unwrap(),
    )
}

/// Bytes without a short period, which differ from seed to seed.
pub fn noise(seed: u32, len: usize) -> Vec<u8> {
    (1..=len as u32)
        .map(|index| (index.wrapping_add(seed << 20).wrapping_mul(0x9E37_79B1) >> 23) as u8)
        .collect()
}
