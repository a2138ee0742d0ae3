"""The benchmark's cases in PyOpenCL. With a case's name, prints its seconds per operation; with none, lists them."""

import statistics
import sys
import time
from collections.abc import Callable

import numpy
import pyopencl
import pyopencl.array

BUDGET_SECONDS = 0.25
CALLS_PER_ROUND = 50
HOST = numpy.ones(1024, numpy.float32)

Operation = Callable[[], object]


def launch(queue: pyopencl.CommandQueue) -> Operation:
    source = "kernel void scale(global float *a, float b) { a[get_global_id(0)] *= b; }"
    kernel = pyopencl.Program(queue.context, source).build().scale
    kernel.set_scalar_arg_dtypes([None, numpy.float32])
    buffer = pyopencl.array.to_device(queue, HOST).data
    return lambda: kernel(queue, HOST.shape, None, buffer, 2.0)


def arithmetic(queue: pyopencl.CommandQueue) -> Operation:
    a, b = (pyopencl.array.to_device(queue, HOST) for _ in range(2))
    return lambda: 2 * a + b


def round_trip(queue: pyopencl.CommandQueue) -> Operation:
    return lambda: pyopencl.array.to_device(queue, HOST).get()


def reduction(queue: pyopencl.CommandQueue) -> Operation:
    values = pyopencl.array.to_device(queue, HOST)
    return lambda: pyopencl.array.sum(values).get()


CASES = {"launch": launch, "array arithmetic": arithmetic, "array there and back": round_trip, "sum": reduction}


def measure(name: str) -> float:
    """The median round, as for the other cases. The wait after a round is not timed."""
    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()))
    operation = CASES[name](queue)
    operation()
    rounds: list[float] = []
    while sum(rounds) < BUDGET_SECONDS:
        started = time.perf_counter()
        for _ in range(CALLS_PER_ROUND):
            operation()
        rounds.append(time.perf_counter() - started)
        queue.finish()
    return statistics.median(rounds) / CALLS_PER_ROUND


if __name__ == "__main__":
    print(measure(sys.argv[1]) if sys.argv[1:] else "\n".join(CASES))
