"""A small convolutional model on OpenVINO's GPU plugin, against its CPU plugin."""

from typing import Any

import numpy
import openvino
import openvino.opset13 as ops
from pictures import HEIGHT, WIDTH, expect_close, picture


def model() -> Any:
    random = numpy.random.default_rng(3)
    data = ops.parameter([1, 3, HEIGHT, WIDTH], numpy.float32)
    layer = data
    for inputs, outputs in [(3, 16), (16, 32)]:
        weights = random.normal(0, 0.2, (outputs, inputs, 3, 3)).astype(numpy.float32)
        layer = ops.relu(ops.convolution(layer, weights, [2, 2], [1, 1], [1, 1], [1, 1]))
    features = ops.reduce_mean(layer, [2, 3])
    scores = ops.matmul(features, random.normal(0, 0.3, (32, 10)).astype(numpy.float32), False, False)
    return openvino.Model([ops.softmax(scores, 1)], [data])


def infer(device: str, precision: str) -> Any:
    compiled = openvino.Core().compile_model(model(), device, {"INFERENCE_PRECISION_HINT": precision})
    return compiled(picture(3).transpose(2, 0, 1)[None].astype(numpy.float32) / 255)[0]


if __name__ == "__main__":
    for precision, tolerance in [("f32", 1e-4), ("f16", 5e-3)]:
        expect_close(f"model in {precision}", infer("GPU", precision), infer("CPU", "f32"), tolerance)
