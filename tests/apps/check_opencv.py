"""OpenCV's UMat operations and a small network on OpenCL, against the same on the CPU."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy
from pictures import expect_close, picture

# Each takes an array or a UMat, and comes with its tolerance.
OPERATIONS: dict[str, tuple[Callable[[Any], Any], float]] = {
    "add": (lambda image: cv2.add(image, image), 0),
    "grey": (lambda image: cv2.cvtColor(image, cv2.COLOR_BGRA2GRAY), 1),
    "blur": (lambda image: cv2.GaussianBlur(image, (7, 7), 1.5), 2),
    "median": (lambda image: cv2.medianBlur(image, 3), 0),
    "sobel": (lambda image: cv2.Sobel(image, cv2.CV_32F, 1, 0), 0.01),
    "erode": (lambda image: cv2.erode(image, numpy.ones((5, 5), numpy.uint8)), 0),
    "resize": (lambda image: cv2.resize(image, (211, 75)), 2),
    "transpose": (cv2.transpose, 0),
    "equalise": (lambda image: cv2.equalizeHist(cv2.extractChannel(image, 1)), 1),
}

LAYERS = b"""
input: "data" input_shape { dim: 1 dim: 4 dim: 96 dim: 160 }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 8 kernel_size: 3 stride: 2 bias_term: false } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool" pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layer { name: "odds" type: "Softmax" bottom: "pool" top: "odds" }
"""


def infer(target: int) -> Any:
    network = cv2.dnn.readNetFromCaffe(numpy.frombuffer(LAYERS, numpy.uint8))
    network.getLayer("conv").blobs = [numpy.random.default_rng(2).normal(0, 0.3, (8, 4, 3, 3)).astype(numpy.float32)]
    network.setPreferableTarget(target)
    network.setInput(cv2.dnn.blobFromImage(picture(4), 1 / 255))
    return network.forward()


def main() -> None:
    for name, (operation, tolerance) in OPERATIONS.items():
        expect_close(name, operation(cv2.UMat(picture(4))).get(), operation(picture(4)), tolerance)
    expect_close("network", infer(cv2.dnn.DNN_TARGET_OPENCL), infer(cv2.dnn.DNN_TARGET_CPU), 1e-4)


if __name__ == "__main__":
    main()
