//! The kernel for tests that care about when commands run, not about what they compute.

use crate::{Enqueue, Gpu, Kernel, Mem, Pointer, Queue, ext};

/// The kernels of most tests, in one program so that the cache spares all builds but one.
pub const COMMON_KERNELS: &str = "
kernel void add(global uint *values, uint amount) { values[get_global_id(0)] += amount; }
kernel void append(global uint *number, uint digit) { *number = *number * 10 + digit; }
kernel void mix_two(global uint *out, const global uint *a, const global uint *b, uint salt) {
    *out = (*a * 31 + *b * 17 + salt) | 1;
}
kernel void spin(global uint *value, uint rounds) {
    uint state = *value;
    while (rounds--)
        state = state * state + 1;
    *value = state;
}
kernel void follow(global ulong *link, global uint *out) { *out = (*(global uint *)*link)++; }
";

/// A number on the GPU to which each launch appends a decimal digit, so that it spells the order of the launches.
#[derive(Clone)]
pub struct Digits {
    gpu: Gpu,
    kernel: Kernel,
    number: Mem,
}

impl Gpu {
    /// One of [`COMMON_KERNELS`].
    #[track_caller]
    pub fn common_kernel(&self, name: &str) -> Kernel {
        self.kernel(COMMON_KERNELS, name)
    }

    /// A new number with no digits.
    #[track_caller]
    pub fn digits(&self) -> Digits {
        Digits {
            gpu: self.clone(),
            kernel: self.common_kernel("append"),
            number: self.zeros::<u32>(1),
        }
    }
}

impl Digits {
    /// Enqueues a launch that appends `digit`.
    #[track_caller]
    pub fn append<E: Enqueue>(&self, on: &E, digit: u32) -> E::Output {
        on.launch(self.kernel.args(&[&self.number, &digit]), 1)
    }

    /// The number as it is now, read on a queue of its own.
    #[track_caller]
    pub fn number(&self) -> u32 {
        let mut number = [0];
        self.gpu.new_queue(0).read(&self.number, 0, &mut number);
        number[0]
    }
}

/// A kernel that keeps a GPU busy until this is dropped.
pub struct Busy(Pointer);

impl Gpu {
    /// Starts such a kernel on `queue`, which writes 7 to `out` when it ends.
    pub fn keep_busy(&self, queue: &Queue, out: &Mem) -> Busy {
        let source = "kernel void await(volatile global uint *flag, global uint *out) { while (atomic_or(flag, 0) == 0); *out = 7; }";
        let flag = Pointer(ext!(clHostMemAllocINTEL_t(
            self.context.raw(),
            std::ptr::null(),
            4,
            0,
            std::ptr::null_mut()
        )));
        flag.store(&[0u32]);
        queue.launch(self.kernel(source, "await").args(&[&flag, out]), 1);
        queue.flush();
        Busy(flag)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.store(&[1u32]);
    }
}
