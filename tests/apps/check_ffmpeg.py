"""ffmpeg's OpenCL filters against their counterparts on the CPU."""

import subprocess

import numpy
from numpy.typing import NDArray
from pictures import HEIGHT, WIDTH, expect_close, picture

SHARPEN = "0 -1 0 -1 5 -1 0 -1 0"
# The filter on the GPU, the one on the CPU, and the tolerance.
FILTERS = [
    ("transpose_opencl=clock", "transpose=clock", 0),
    ("erosion_opencl", "erosion", 0),
    ("dilation_opencl", "dilation", 0),
    ("avgblur_opencl=2", "avgblur=2", 2),
    ("sobel_opencl=scale=0.25", "sobel=scale=0.25", 1),
    (f"convolution_opencl={SHARPEN}", f"convolution={SHARPEN}", 1),
]
# The two kinds of filter treat the edges differently.
BORDER = 3


def filtered(graph: str) -> NDArray[numpy.uint8]:
    source = ["-f", "rawvideo", "-pixel_format", "gray", "-video_size", f"{WIDTH}x{HEIGHT}", "-i", "-"]
    device = ["-init_hw_device", "opencl=gpu", "-filter_hw_device", "gpu"] if "opencl" in graph else []
    inner = f"crop=iw-{2 * BORDER}:ih-{2 * BORDER}"
    command = ["ffmpeg", "-loglevel", "error", *device, *source, "-vf", f"{graph},{inner}", "-f", "rawvideo", "-"]
    return numpy.frombuffer(subprocess.check_output(command, input=picture(1).tobytes()), numpy.uint8)


if __name__ == "__main__":
    for on_gpu, on_cpu, tolerance in FILTERS:
        expect_close(on_gpu, filtered(f"hwupload,{on_gpu},hwdownload,format=gray"), filtered(on_cpu), tolerance)
