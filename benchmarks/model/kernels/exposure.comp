#version 450
// A histogram of the brightness of an image, in shared memory.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(binding = 0, rgba16f) readonly uniform image2D source;
layout(std430, binding = 1) buffer Result { uint result[64]; };
shared uint bins[64];

void main() {
    for (uint bin = gl_LocalInvocationIndex; bin < 64; bin += WX * WY) bins[bin] = 0;
    barrier();
    float brightness = dot(imageLoad(source, ivec2(gl_GlobalInvocationID.xy)).rgb, vec3(0.3, 0.6, 0.1));
    atomicAdd(bins[uint(clamp(64.0 + 16.0 * log2(brightness + 0.01), 0.0, 63.0))], 1);
    barrier();
    for (uint bin = gl_LocalInvocationIndex; bin < 64; bin += WX * WY) atomicAdd(result[bin], bins[bin]);
}
