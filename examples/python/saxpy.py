"""Computes y = a * x + y on the GPU, with PyOpenCL (Debian's python3-pyopencl).

niobe run -- /usr/bin/python3 examples/python/saxpy.py
"""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
"""
COUNT = 1024


def main() -> None:
    x = np.arange(COUNT, dtype=np.float32)
    y = np.ones(COUNT, dtype=np.float32)

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, SOURCE).build()

    flags = cl.mem_flags
    x_buffer = cl.Buffer(context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=x)
    y_buffer = cl.Buffer(context, flags.READ_WRITE | flags.COPY_HOST_PTR, hostbuf=y)
    program.saxpy(queue, x.shape, None, np.float32(2), x_buffer, y_buffer)
    cl.enqueue_copy(queue, y, y_buffer)
    print(f"the sum is {y.sum():.0f}")


if __name__ == "__main__":
    main()
