"""Two Taichi kernels. With --race, the second reads the field that it writes.

Usage: taichi_kernels.py opengl|vulkan [--race]
"""

import sys

import taichi as ti

ti.init(arch=getattr(ti, sys.argv[1]), enable_fallback=False, offline_cache=False)
first, second = ti.field(ti.f32, 256), ti.field(ti.f32, 256)


@ti.kernel
def fill():
    for i in first:
        first[i] = i


@ti.kernel
def shift(target: ti.template()):
    for i in range(255):
        target[i] = first[i + 1] * 2


fill()
if "--race" in sys.argv:
    shift(first)  # the racing call
else:
    shift(second)
    assert second.to_numpy()[7] == 16
