"""Runs one layer with random weights on ncnn's Vulkan back end.

Usage: ncnn_layer.py TYPE PARAMETERS CHANNELS,HEIGHT,WIDTH [WEIGHTS BIASES]
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

FLOAT32_TAG = bytes(4)


def main() -> int:
    ncnn = importlib.import_module("ncnn")
    kind, parameters, shape, *lengths = sys.argv[1:]
    random = np.random.default_rng(0)
    values = random.normal(0, 1, [*map(int, shape.split(","))]).astype(np.float32)
    model = b""
    if lengths:
        weights, biases = map(int, lengths)
        spread = (biases / weights) ** 0.5
        model = FLOAT32_TAG + random.normal(0, spread, weights + biases).astype("f4").tobytes()
    layers = f"7767517\n2 2\nInput input 0 1 in\n{kind} layer 1 1 in out {parameters}\n"
    with tempfile.TemporaryDirectory() as folder, ncnn.Net() as net:
        Path(folder, "net.param").write_text(layers)
        Path(folder, "net.bin").write_bytes(model)
        net.opt.use_vulkan_compute = True
        if kind in ("Convolution", "Deconvolution"):
            # In 16 bits they would use cooperative matrices of a shape that lavapipe lacks.
            net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
            net.opt.use_fp16_arithmetic = False
        net.load_param(f"{folder}/net.param")
        net.load_model(f"{folder}/net.bin")
        with net.create_extractor() as extractor:
            extractor.input("in", ncnn.Mat(values).clone())
            return int(extractor.extract("out")[0])


if __name__ == "__main__":
    sys.exit(main())
