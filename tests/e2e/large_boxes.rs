//! Reads and writes of large rectangles and images, for which a kernel borrows the application's pages.

use niobe_tests::prelude::*;

use crate::images::{Shape, contents, image, noise};
use crate::strict::workload::count_for_ever_at;

const ROWS: usize = 260;
const LONGEST_ROW: usize = 4096;
const ZERO: [usize; 3] = [0; 3];

/// A buffer or an image of [`ROWS`] rows of bytes.
struct Subject {
    mem: Mem,
    width: usize,
    is_image: bool,
}

impl Subject {
    fn new(gpu: &Gpu, is_image: bool, bytes: &[u8]) -> Self {
        let width = bytes.len() / ROWS;
        let mem = match is_image {
            true => image(
                gpu,
                CL_MEM_READ_WRITE,
                (CL_R, CL_UNSIGNED_INT8),
                Shape::flat(width, ROWS),
                bytes,
            ),
            false => gpu.buffer(bytes),
        };
        Self { mem, width, is_image }
    }

    fn write(&self, gpu: &Gpu, host: Pointer) {
        let (mem, region) = (self.mem.raw(), [self.width, ROWS, 1]);
        let (at, size) = (ZERO.as_ptr(), region.as_ptr());
        gpu.queue.enqueue(|q, n, waits, event| match self.is_image {
            true => cl!(clEnqueueWriteImage(
                q, mem, CL_FALSE, at, size, 0, 0, host.0, n, waits, event
            )),
            false => cl!(clEnqueueWriteBufferRect(
                q, mem, CL_FALSE, at, at, size, 0, 0, 0, 0, host.0, n, waits, event
            )),
        });
    }

    fn read(&self, gpu: &Gpu, host: Pointer) {
        let (mem, region) = (self.mem.raw(), [self.width, ROWS, 1]);
        let (at, size) = (ZERO.as_ptr(), region.as_ptr());
        gpu.queue.enqueue(|q, n, waits, event| match self.is_image {
            true => cl!(clEnqueueReadImage(
                q, mem, CL_FALSE, at, size, 0, 0, host.0, n, waits, event
            )),
            false => cl!(clEnqueueReadBufferRect(
                q, mem, CL_FALSE, at, at, size, 0, 0, 0, 0, host.0, n, waits, event
            )),
        });
    }

    fn bytes(&self, gpu: &Gpu) -> Vec<u8> {
        if self.is_image {
            contents(gpu, &self.mem, Shape::flat(self.width, ROWS))
        } else {
            gpu.read(&self.mem)
        }
    }
}

#[test]
fn a_read_leaves_the_rest_of_its_last_cache_line_to_the_cpu() {
    for gpu in ["skl", "icl", "tgl", "dg2", "mtl"] {
        Run::new().gpu(gpu).test(|| {
            let (gpu, host) = (
                Gpu::open(),
                Box::leak(Box::new(HostMemory::new(ROWS * LONGEST_ROW + 64))),
            );
            let neighbour = host.start.at(ROWS * LONGEST_ROW + 16);
            count_for_ever_at(neighbour);
            // Each width takes another kernel.
            for (is_image, shortfall) in [(true, 0), (true, 4), (true, 1), (false, 0), (false, 1)] {
                let bytes = noise(shortfall as u32, ROWS * (LONGEST_ROW - shortfall));
                let (subject, target) = (
                    Subject::new(&gpu, is_image, &bytes),
                    host.start.at(16 + ROWS * shortfall),
                );
                let work = counted(|| {
                    subject.read(&gpu, target);
                    gpu.queue.finish();
                });
                assert!(work[Counter::Walkers] > 0);
                assert_same(&target.load(bytes.len()), &bytes);
            }
        });
    }
}

#[test]
fn transfers_through_one_piece_of_host_memory_keep_their_order() {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).sim("LATE", 1).test(|| {
            let (gpu, host) = (Gpu::open(), HostMemory::new(ROWS * LONGEST_ROW));
            let [old, new] = [1, 2].map(|seed| noise(seed, ROWS * LONGEST_ROW));
            let subjects = [true, false, true].map(|is_image| Subject::new(&gpu, is_image, &new));
            let small = gpu.zeros::<u8>(64);
            host.start.store(&old);
            subjects[0].write(&gpu, host.start);
            subjects[1].read(&gpu, host.start);
            gpu.queue.enqueue(|q, n, waits, event| {
                cl!(clEnqueueWriteBuffer(
                    q,
                    small.raw(),
                    CL_FALSE,
                    0,
                    64,
                    host.start.0,
                    n,
                    waits,
                    event
                ))
            });
            subjects[0].read(&gpu, host.start);
            subjects[2].write(&gpu, host.start);
            assert_eq!(gpu.read::<u8>(&small), new[..64]);
            assert_same(&subjects[2].bytes(&gpu), &old);
        });
    }
}

#[test]
fn a_write_behind_a_kernel_holds_back_nothing_and_lets_the_pages_go() {
    run(|| {
        let (gpu, mut bytes) = (Gpu::open(), noise(1, ROWS * LONGEST_ROW));
        let (subject, digits) = (Subject::new(&gpu, true, &vec![0; bytes.len()]), gpu.digits());
        let mut round = || {
            digits.append(&gpu.queue.after(&[]), 1);
            subject.write(&gpu, Pointer(bytes.as_mut_ptr().cast()));
            assert_ne!(gpu.queue.after(&[]).marker().status(), CL_QUEUED);
            gpu.queue.finish();
        };
        round();
        assert_eq!(counted(round)[Counter::LiveHandles], 0);
        assert_same(&subject.bytes(&gpu), &bytes);
    });
}

#[test]
fn a_write_from_read_only_memory_is_left_to_the_cpu() {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).test(|| {
            let (gpu, host, bytes) = (
                Gpu::open(),
                HostMemory::new(ROWS * LONGEST_ROW),
                noise(1, ROWS * LONGEST_ROW),
            );
            host.start.store(&bytes);
            host.make_read_only();
            for subject in [true, false].map(|is_image| Subject::new(&gpu, is_image, &vec![0; bytes.len()])) {
                subject.write(&gpu, host.start);
                assert_same(&subject.bytes(&gpu), &bytes);
            }
        });
    }
}
