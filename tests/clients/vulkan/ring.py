"""Computes and draws with wgpu, and prints a hash of the picture. Usage: ring.py SHADER"""

import hashlib
import math
import pathlib
import struct
import sys

import wgpu

SIDE = 64
POINTS = 64
FRAMES = 4


def spiky_ring() -> bytes:
    angles = [(0.5 + 0.4 * (i % 3 == 0), math.tau * i / POINTS) for i in range(POINTS)]
    return b"".join(struct.pack("2f", r * math.cos(a), r * math.sin(a)) for r, a in angles)


def main() -> None:
    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    module = device.create_shader_module(label="ring", code=pathlib.Path(sys.argv[1]).read_text())
    points = device.create_buffer_with_data(
        label="points", data=spiky_ring(), usage="STORAGE|VERTEX"
    )
    picture = device.create_texture(
        size=(SIDE, SIDE, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT|COPY_SRC"
    )
    relax = device.create_compute_pipeline(layout="auto", compute={"module": module})
    group = device.create_bind_group(
        layout=relax.get_bind_group_layout(0),
        entries=[{"binding": 0, "resource": {"buffer": points}}],
    )
    attribute = {"format": "float32x2", "offset": 0, "shader_location": 0}
    lines = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, "buffers": [{"array_stride": 8, "attributes": [attribute]}]},
        primitive={"topology": "line-strip"},
        fragment={"module": module, "targets": [{"format": "rgba8unorm"}]},
    )
    target = {"view": picture.create_view(), "load_op": "clear", "store_op": "store"}
    for _ in range(FRAMES):
        encoder = device.create_command_encoder()
        computing = encoder.begin_compute_pass()
        computing.set_pipeline(relax)
        computing.set_bind_group(0, group)
        computing.dispatch_workgroups(1)
        computing.end()
        drawing = encoder.begin_render_pass(color_attachments=[target])
        drawing.set_pipeline(lines)
        drawing.set_vertex_buffer(0, points)
        drawing.draw(POINTS)
        drawing.end()
        device.queue.submit([encoder.finish()])
    texels = device.queue.read_texture(
        {"texture": picture}, {"bytes_per_row": SIDE * 4}, (SIDE, SIDE, 1)
    ).tobytes()
    lit = texels[3::4].count(255)
    print(f"{lit} texels lit, hash {hashlib.sha256(texels).hexdigest()[:8]}")


main()
