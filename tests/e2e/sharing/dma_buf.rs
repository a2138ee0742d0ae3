//! `cl_khr_external_memory_dma_buf`, with objects that the test makes and exports through i915 itself.

use std::ffi::c_int;

use niobe_i915_sys::*;
use niobe_tests::i915::{Buffer, Node};
use niobe_tests::prelude::*;

use super::holdings;
use crate::images::{RGBA8, Shape, contents, noise};

const SIZE: usize = 64 << 10;
const DMA_BUF: u64 = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR as u64;

/// Another driver's object, filled with noise.
struct Exporter(Node, Buffer);

impl Exporter {
    fn new() -> Self {
        let node = Node::open();
        let object = node.buffer(0, SIZE as u64);
        object.memory.store(&noise(1, SIZE));
        Self(node, object)
    }

    fn export(&self, access: c_int) -> c_int {
        let request = drm_prime_handle {
            handle: self.1.handle,
            flags: access.cast_unsigned(),
            fd: -1,
        };
        self.0.ioctl(DRM_IOCTL_PRIME_HANDLE_TO_FD, request).unwrap().fd
    }

    fn buffer(&self, gpu: &Gpu) -> Mem {
        import(gpu, &[DMA_BUF, self.export(libc::O_RDWR) as u64, 0], 0, SIZE).unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        self.1.memory.load(SIZE)
    }
}

fn import(gpu: &Gpu, properties: &[u64], flags: cl_mem_flags, size: usize) -> Result<Mem, cl_int> {
    create!(clCreateBufferWithProperties(
        gpu.context.raw(),
        properties.as_ptr(),
        flags,
        size,
        null_mut()
    ))
    .map(Mem::from_raw)
}

fn is_open(fd: c_int) -> bool {
    std::path::Path::new(&format!("/proc/self/fd/{fd}")).exists()
}

#[test]
fn kernels_transfers_and_maps_work_on_the_exporters_own_pages() {
    for gpu in ["tgl", "glk", "dg2"] {
        Run::new().gpu(gpu).test(|| {
            let (gpu, exporter) = (Gpu::open(), Exporter::new());
            let (buffer, mut expected) = (exporter.buffer(&gpu), exporter.bytes());
            gpu.queue.enqueue(|queue, count, waits, event| {
                ext!(clEnqueueAcquireExternalMemObjectsKHR_t(
                    queue,
                    1,
                    &buffer.raw(),
                    count,
                    waits,
                    event
                ))
            });
            gpu.queue.write(&buffer, 0, &[40u32]);
            gpu.queue.launch(gpu.common_kernel("add").args(&[&buffer, &2u32]), 1);
            gpu.queue.fill(&buffer, &[7u8], 4, 4);
            let queue = gpu.queue.raw();
            let mapped = create!(clEnqueueMapBuffer(
                queue,
                buffer.raw(),
                CL_BLOCKING,
                CL_MAP_WRITE,
                8,
                1,
                0,
                null(),
                null_mut()
            ));
            Pointer(mapped.unwrap()).store(&[9u8]);
            gpu.queue.unmap(&buffer, mapped.unwrap());
            let released = gpu.queue.after(&[]).enqueue(|queue, count, waits, event| {
                ext!(clEnqueueReleaseExternalMemObjectsKHR_t(
                    queue,
                    1,
                    &buffer.raw(),
                    count,
                    waits,
                    event
                ))
            });
            released.wait().unwrap();

            expected[..9].copy_from_slice(&[42, 0, 0, 0, 7, 7, 7, 7, 9]);
            assert_same(&exporter.bytes(), &expected);
            assert_same(&gpu.read::<u8>(&buffer), &expected);
        });
    }
}

#[test]
fn an_image_takes_the_tiling_that_the_kernel_has_on_record() {
    run(|| {
        let source = "kernel void pick(read_only image2d_t image, global uchar4 *out) {
            *out = convert_uchar4(read_imageui(image, (int2)(133, 9)));
        }";
        let (gpu, shape, pitch) = (Gpu::open(), Shape::flat(250, 40), 1024);
        let (kernel, out) = (gpu.kernel(source, "pick"), gpu.zeros::<u8>(4));
        // Where byte 532 of row 9 lies.
        for (tiling_mode, offset) in [(I915_TILING_NONE, 9748), (I915_TILING_X, 12820), (I915_TILING_Y, 17044)] {
            let exporter = Exporter::new();
            let stride = if tiling_mode == I915_TILING_NONE {
                0
            } else {
                pitch as u32
            };
            let tiling = drm_i915_gem_set_tiling {
                handle: exporter.1.handle,
                tiling_mode,
                stride,
                swizzle_mode: 0,
            };
            exporter.0.ioctl(DRM_IOCTL_I915_GEM_SET_TILING, tiling).unwrap();
            let properties = [DMA_BUF, exporter.export(libc::O_RDWR) as u64, 0];
            let format = cl_image_format {
                image_channel_order: RGBA8.0,
                image_channel_data_type: RGBA8.1,
            };
            let descriptor = cl_image_desc {
                image_row_pitch: pitch,
                ..shape.descriptor()
            };
            let image = create!(clCreateImageWithProperties(
                gpu.context.raw(),
                properties.as_ptr(),
                0,
                &format,
                &descriptor,
                null_mut()
            ));
            let image = Mem::from_raw(image.unwrap());

            gpu.queue.launch(kernel.args(&[&image, &out]), 1);
            let pixel = &exporter.bytes()[offset..][..4];
            assert_eq!(gpu.read::<u8>(&out), pixel, "tiling {tiling_mode}");
            assert_eq!(
                &contents(&gpu, &image, shape)[(9 * 250 + 133) * 4..][..4],
                pixel,
                "tiling {tiling_mode}"
            );
        }
    });
}

/// The two contexts share no event, so only the kernel's implicit synchronisation can order their work.
#[test]
fn work_on_a_dma_buf_follows_that_of_its_other_users() {
    Run::new().sim("LATE", 5).test(|| {
        let (exporter, users) = (Exporter::new(), [Gpu::open(), Gpu::open()]);
        let buffers = users.each_ref().map(|gpu| exporter.buffer(gpu));
        let kernels = users.each_ref().map(|gpu| gpu.common_kernel("append"));
        for _ in 0..20 {
            users[0].queue.write(&buffers[0], 0, &[0u32]);
            for (user, digit) in [(0, 1u32), (1, 2)] {
                users[user]
                    .queue
                    .launch(kernels[user].args(&[&buffers[user], &digit]), 1);
                users[user].queue.flush();
            }
            let mut number = [0u32];
            users[0].queue.read(&buffers[0], 0, &mut number);
            assert_eq!(number, [12]);
            users[1].queue.finish();
        }
    });
}

#[test]
fn imports_of_one_object_come_and_go_on_several_threads() {
    run(|| {
        let (gpu, exporter) = (Gpu::open(), Exporter::new());
        exporter.1.memory.store(&[0u32; 3]);
        let program = gpu.build(
            "kernel void bump(global uint *counts, uint index) { counts[index]++; }",
            "",
        );
        let descriptors = [(); 3].map(|()| [(); 100].map(|()| exporter.export(libc::O_RDWR)));
        std::thread::scope(|scope| {
            for (index, descriptors) in (0u32..).zip(descriptors) {
                let (gpu, queue, kernel) = (&gpu, gpu.new_queue(0), program.kernel("bump"));
                scope.spawn(move || {
                    for fd in descriptors {
                        let buffer = import(gpu, &[DMA_BUF, fd as u64, 0], 0, SIZE).unwrap();
                        queue.launch(kernel.args(&[&buffer, &index]), 1);
                        queue.finish();
                    }
                });
            }
        });
        assert_eq!(exporter.1.memory.load::<u32>(3), [100; 3]);
    });
}

/// The descriptor is read-only, and the mapping of the object, which comes after the exporter's own, fails.
#[test]
fn a_dma_buf_that_cannot_be_mapped_serves_the_gpu_and_gives_the_host_an_error() {
    Run::new().sim("FAIL_MMAP", 2).test(|| {
        let (gpu, exporter) = (Gpu::open(), Exporter::new());
        let buffer = import(
            &gpu,
            &[DMA_BUF, exporter.export(libc::O_RDONLY) as u64, 0],
            CL_MEM_READ_ONLY,
            SIZE,
        )
        .unwrap();
        assert_eq!(
            gpu.queue.tried().read(&buffer, 0, &mut [0u8]).err(),
            Some(CL_OUT_OF_RESOURCES)
        );
        let copy = gpu.zeros::<u8>(16);
        gpu.queue.copy((&buffer, 0), (&copy, 0), 16);
        assert_eq!(gpu.read::<u8>(&copy), exporter.bytes()[..16]);
    });
}

#[test]
fn only_an_import_that_succeeds_takes_the_descriptor() {
    run(|| {
        let (gpu, exporter) = (Gpu::open(), Exporter::new());
        drop(exporter.buffer(&gpu));
        let before = holdings();
        let (fd, devices, device) = (
            exporter.export(libc::O_RDWR),
            CL_MEM_DEVICE_HANDLE_LIST_KHR,
            gpu.device.raw() as u64,
        );
        let number = fd as u64;
        let cases: [(&[u64], _, _, _); 7] = [
            (&[DMA_BUF, number, 0], 0, SIZE + 1, CL_INVALID_BUFFER_SIZE),
            (&[DMA_BUF, number, 0], CL_MEM_ALLOC_HOST_PTR, SIZE, CL_INVALID_VALUE),
            (&[DMA_BUF, number, DMA_BUF, number, 0], 0, SIZE, CL_INVALID_PROPERTY),
            (&[DMA_BUF, number, devices, 8, 0, 0], 0, SIZE, CL_INVALID_DEVICE),
            (&[devices, device, 0, 0], 0, SIZE, CL_INVALID_PROPERTY),
            (&[DMA_BUF, libc::STDERR_FILENO as u64, 0], 0, SIZE, CL_INVALID_PROPERTY),
            (&[DMA_BUF, u64::MAX, 0], 0, SIZE, CL_INVALID_PROPERTY),
        ];
        for (properties, flags, size, expected) in cases {
            assert_eq!(
                import(&gpu, properties, flags, size).err(),
                Some(expected),
                "{properties:x?}"
            );
        }
        assert!(is_open(fd));

        let properties = [devices, device, 0, DMA_BUF, number, 0];
        let buffer = import(&gpu, &properties, 0, SIZE).unwrap();
        assert!(!is_open(fd));
        assert_eq!(buffer.info_list::<u64>(CL_MEM_PROPERTIES), properties);
        drop(buffer);
        assert_eq!(holdings(), before);
    });
}

/// Contexts share open render nodes, and i915 gives one handle for a dma-buf however often a node imports it.
#[test]
fn an_import_outlives_those_of_other_contexts() {
    run(|| {
        let exporter = Exporter::new();
        let mut all = Vec::from_iter((0..40).map(|_| Gpu::open()).map(|gpu| (exporter.buffer(&gpu), gpu)));
        while let Some((buffer, gpu)) = all.pop() {
            gpu.queue.fill(&buffer, &[all.len() as u8], 0, SIZE);
            gpu.queue.finish();
            assert_eq!(exporter.bytes()[SIZE - 1], all.len() as u8);
        }
    });
}
