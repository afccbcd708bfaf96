// Computes and draws with WebGPU, in Node or in a page.
const [SIDE, POINTS, FRAMES] = [64, 64, 4];

/** @param {number} i */
function spike(i) {
  const [radius, angle] = [i % 3 === 0 ? 0.9 : 0.5, (2 * Math.PI * i) / POINTS];
  return [radius * Math.cos(angle), radius * Math.sin(angle)];
}

/** Says what the last picture holds. @param {GPU} gpu @param {string} code */
export async function ring(gpu, code) {
  const adapter = await gpu.requestAdapter();
  if (!adapter) throw new Error("there is no adapter");
  const device = await adapter.requestDevice();
  const module = device.createShaderModule({ label: "ring", code });
  const { COPY_DST, MAP_READ, STORAGE, VERTEX } = GPUBufferUsage;
  const points = device.createBuffer({ label: "points", size: POINTS * 8, usage: STORAGE | VERTEX | COPY_DST });
  device.queue.writeBuffer(points, 0, new Float32Array(Array.from({ length: POINTS }, (_, i) => spike(i)).flat()));
  const readback = device.createBuffer({ size: SIDE * SIDE * 4, usage: MAP_READ | COPY_DST });
  const picture = device.createTexture({
    size: [SIDE, SIDE],
    format: "rgba8unorm",
    usage: GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC,
  });
  const relax = device.createComputePipeline({ label: "relax", layout: "auto", compute: { module } });
  const group = device.createBindGroup({
    layout: relax.getBindGroupLayout(0),
    entries: [{ binding: 0, resource: { buffer: points } }],
  });
  const lines = device.createRenderPipeline({
    layout: "auto",
    vertex: { module, buffers: [{ arrayStride: 8, attributes: [{ format: "float32x2", offset: 0, shaderLocation: 0 }] }] },
    primitive: { topology: "line-strip" },
    fragment: { module, targets: [{ format: "rgba8unorm" }] },
  });

  for (let frame = 0; frame < FRAMES; frame++) {
    const encoder = device.createCommandEncoder();
    const computing = encoder.beginComputePass();
    computing.setPipeline(relax);
    computing.setBindGroup(0, group);
    computing.dispatchWorkgroups(1);
    computing.end();
    const drawing = encoder.beginRenderPass({
      colorAttachments: [{ view: picture.createView(), loadOp: "clear", storeOp: "store" }],
    });
    drawing.setPipeline(lines);
    drawing.setVertexBuffer(0, points);
    drawing.draw(POINTS);
    drawing.end();
    encoder.copyTextureToBuffer({ texture: picture }, { buffer: readback, bytesPerRow: SIDE * 4 }, [SIDE, SIDE]);
    device.queue.submit([encoder.finish()]);
  }

  await readback.mapAsync(GPUMapMode.READ);
  const texels = new Uint8Array(readback.getMappedRange());
  const lit = texels.filter((value, at) => at % 4 === 3 && value === 255).length;
  const hash = texels.reduce((sum, value) => (sum * 31 + value) >>> 0, 0);
  return `${lit} texels lit, hash ${hash.toString(16)}`;
}
