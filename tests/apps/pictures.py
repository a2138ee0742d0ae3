"""What the application checks share: a test picture, and the comparison of a GPU's result with the CPU's."""

import numpy
from numpy.typing import NDArray

WIDTH, HEIGHT = 160, 96


def picture(channels: int) -> NDArray[numpy.uint8]:
    """Waves, edges and a little noise, the same in every run."""
    y, x, channel = numpy.mgrid[:HEIGHT, :WIDTH, :channels]
    waves = 60 * numpy.sin(x / 9 + channel) * numpy.cos(y / 7)
    squares = 60 * ((x // 20 + y // 16) % 2)
    return (90 + waves + squares + numpy.random.default_rng(1).uniform(0, 12, x.shape)).astype(numpy.uint8)


def expect_close(what: str, on_gpu: NDArray[numpy.generic], on_cpu: NDArray[numpy.generic], tolerance: float) -> None:
    numpy.testing.assert_allclose(on_gpu.astype(float), on_cpu.astype(float), rtol=0, atol=tolerance, err_msg=what)
    print(f"{what}: the GPU agrees with the CPU")
