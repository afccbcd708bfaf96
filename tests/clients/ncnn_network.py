"""Runs a small random network with ncnn on Vulkan and on the CPU, and compares the two.

Its sizes are odd, so ncnn pads its channels and computes on the padding.
"""

import tempfile
from pathlib import Path

import ncnn
import numpy as np

NETWORK = """7767517
8 8
Input data 0 1 data 0=23 1=23 2=3
Convolution conv1 1 1 data a 0=8 1=3 4=1 5=1 6=216 9=1
Sigmoid squash 1 1 a a2
Pooling pool 1 1 a2 b 0=0 1=2 2=2
Convolution conv2 1 1 b c 0=16 1=3 5=1 6=1152 9=1
Pooling mean 1 1 c d 0=1 4=1
InnerProduct dense 1 1 d e 0=10 1=1 2=160
Softmax softmax 1 1 e out 0=0 1=1
"""
WEIGHTS_AND_BIASES = [(216, 8), (1152, 16), (160, 10)]
FLOAT32_TAG = bytes(4)

random = np.random.default_rng(0)
image = random.random((3, 23, 23), np.float32)
model = b"".join(
    FLOAT32_TAG + random.normal(0, 0.2, weights + biases).astype(np.float32).tobytes()
    for weights, biases in WEIGHTS_AND_BIASES
)


def infer(folder, on_vulkan):
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = on_vulkan
        net.load_param(str(folder / "net.param"))
        net.load_model(str(folder / "net.bin"))
        with net.create_extractor() as extractor:
            extractor.input("data", ncnn.Mat(image).clone())
            return np.array(extractor.extract("out")[1])


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "net.param").write_text(NETWORK)
    (folder / "net.bin").write_bytes(model)
    expected, got = infer(folder, False), infer(folder, True)
print(f"largest difference {np.abs(got - expected).max():.1e}")
np.testing.assert_allclose(got, expected, atol=5e-3)
