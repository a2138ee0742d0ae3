//! Maps of coarse-grained SVM, which on a discrete GPU show a copy of what lies in VRAM.

use niobe_tests::prelude::*;

const WORDS: usize = 1024;
const READ_WRITE: cl_map_flags = CL_MAP_READ | CL_MAP_WRITE;

/// An allocation of [`WORDS`] ones. Offsets and sizes count words.
struct Svm {
    gpu: Gpu,
    start: Pointer,
}

impl Svm {
    fn new() -> Self {
        let gpu = Gpu::open();
        let start = Pointer(cl!(clSVMAlloc(gpu.context.raw(), CL_MEM_READ_WRITE, 4 * WORDS, 0)));
        let svm = Self { gpu, start };
        svm.fill(0, WORDS, 1);
        svm
    }

    fn at(&self, offset: usize) -> Pointer {
        self.start.at(4 * offset)
    }

    fn fill(&self, offset: usize, size: usize, value: u32) {
        let (target, pattern) = (self.at(offset).0, (&raw const value).cast());
        self.gpu
            .queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMemFill(q, target, pattern, 4, 4 * size, n, waits, event)));
        self.gpu.queue.finish();
    }

    fn enqueue_map<E: Enqueue>(&self, on: &E, offset: usize, size: usize) -> E::Output {
        let start = self.at(offset).0;
        on.enqueue(|q, n, waits, event| {
            cl!(clEnqueueSVMMap(
                q,
                CL_FALSE,
                READ_WRITE,
                start,
                4 * size,
                n,
                waits,
                event
            ))
        })
    }

    fn map(&self, offset: usize, size: usize) {
        self.enqueue_map(&self.gpu.queue, offset, size);
        self.gpu.queue.finish();
    }

    fn unmap(&self, offset: usize) {
        self.gpu
            .queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueSVMUnmap(q, self.at(offset).0, n, waits, event)));
    }

    /// The words at `offsets`, as a kernel sees them.
    fn seen_by_kernel<const N: usize>(&self, offsets: [usize; N]) -> [u32; N] {
        let source =
            "kernel void copy(global uint *to, global uint *from) { to[get_global_id(0)] = from[get_global_id(0)]; }";
        let copy = self.gpu.zeros::<u32>(WORDS);
        self.gpu
            .queue
            .launch(self.gpu.kernel(source, "copy").args(&[&copy, &self.start]), WORDS);
        let words = self.gpu.read(&copy);
        offsets.map(|offset| words[offset])
    }
}

fn on_both_kinds_of_gpu(body: fn()) {
    for gpu in ["tgl", "dg2"] {
        Run::new().gpu(gpu).test(body);
    }
}

#[test]
fn commands_reach_the_rest_of_a_partly_mapped_allocation() {
    on_both_kinds_of_gpu(|| {
        let svm = Svm::new();
        svm.map(0, 16);
        svm.at(3).store(&[2u32]);
        svm.fill(512, 4, 3);
        let mut copied = [0u32; 2];
        let (target, source) = (copied.as_mut_ptr().cast(), svm.at(511).0);
        svm.gpu
            .queue
            .enqueue(|q, n, waits, event| cl!(clEnqueueSVMMemcpy(q, CL_TRUE, target, source, 8, n, waits, event)));
        assert_eq!(copied, [1, 3]);
        svm.unmap(0);
        assert_eq!(svm.seen_by_kernel([2, 3, 511, 512]), [1, 2, 1, 3]);
    });
}

#[test]
fn a_second_map_keeps_what_the_host_wrote_through_the_first() {
    for second in [0, 4] {
        for gpu in ["tgl", "dg2"] {
            Run::new().gpu(gpu).input(second).test(|| {
                let (svm, second) = (Svm::new(), input());
                svm.map(0, 16);
                svm.at(8).store(&[2u32]);
                svm.map(second, 64);
                assert_eq!([8, 40].map(|offset| svm.at(offset).load::<u32>(1)[0]), [2, 1]);
                svm.at(40).store(&[3u32]);
                svm.unmap(second);
                svm.at(9).store(&[4u32]);
                svm.unmap(0);
                assert_eq!(svm.seen_by_kernel([7, 8, 9, 40]), [1, 2, 4, 3]);
            });
        }
    }
}

#[test]
fn a_held_map_takes_effect_only_when_it_runs() {
    on_both_kinds_of_gpu(|| {
        let svm = Svm::new();
        let (other, gate) = (svm.gpu.new_queue(0), svm.gpu.user_event());
        let mapped = svm.enqueue_map(&other.after(&[&gate]), 0, WORDS);
        svm.fill(4, 1, 2);
        assert_eq!(svm.seen_by_kernel([3, 4]), [1, 2]);
        gate.complete();
        mapped.wait().unwrap();
        assert_eq!(svm.at(3).load::<u32>(2), [1, 2]);
    });
}

#[test]
fn the_pointer_from_mapping_a_buffer_on_svm_is_host_memory_to_a_transfer() {
    on_both_kinds_of_gpu(|| {
        let svm = Svm::new();
        let (gpu, other) = (&svm.gpu, svm.gpu.buffer(&[5u32, 6]));
        let buffer = gpu.context.buffer(CL_MEM_USE_HOST_PTR, 4 * WORDS, svm.start.0).unwrap();
        let (mapped, ()) = gpu.queue.map(&buffer, READ_WRITE, 0, 64);
        gpu.queue.finish();
        mapped.store(&[2u32]);
        let (queue, other_raw) = (gpu.queue.raw(), other.raw());
        ok(cl!(clEnqueueWriteBuffer(
            queue,
            other_raw,
            CL_TRUE,
            0,
            4,
            mapped.0,
            0,
            null(),
            null_mut()
        )));
        ok(cl!(clEnqueueReadBuffer(
            queue,
            other_raw,
            CL_TRUE,
            4,
            4,
            mapped.at(8).0,
            0,
            null(),
            null_mut()
        )));
        assert_eq!(gpu.read::<u32>(&other), [2, 6]);
        assert_eq!(mapped.load::<u32>(3), [2, 1, 6]);
        gpu.queue.unmap(&buffer, mapped.0);
        assert_eq!(svm.seen_by_kernel([0, 1, 2]), [2, 1, 6]);
    });
}
