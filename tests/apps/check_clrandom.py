"""PyOpenCL's Philox generator against the same on the CPU. Its own tests of clrandom look at no value."""

import numpy
import pyopencl
from numpy.typing import NDArray
from pictures import expect_close
from pyopencl.clrandom import PhiloxGenerator

KEY, COUNTER = 0x1234567, [1, 2, 3, 4]
# The constants of Philox4x32-10.
ROUNDS, MULTIPLIERS, KEY_STEPS = 10, (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)
WORD = 2**32
# With this few, each work-item draws once, with its own id as the first half of the key.
ITEMS = 32


def philox(key: list[int]) -> list[int]:
    words = COUNTER
    for _ in range(ROUNDS):
        high0, low0 = divmod(MULTIPLIERS[0] * words[0], WORD)
        high1, low1 = divmod(MULTIPLIERS[1] * words[2], WORD)
        words = [high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0]
        key = [(half + step) % WORD for half, step in zip(key, KEY_STEPS)]
    return words


def on_gpu() -> NDArray[numpy.float32]:
    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    generator = PhiloxGenerator(queue.context, key=[KEY], counter=list(COUNTER))
    return numpy.asarray(generator.uniform(queue, 4 * ITEMS, numpy.float32).get())


if __name__ == "__main__":
    on_cpu = numpy.array([philox([item, KEY]) for item in range(ITEMS)]).flatten() / WORD
    expect_close("uniform floats", on_gpu(), on_cpu, 1e-7)
