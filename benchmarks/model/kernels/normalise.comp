#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// Scales rows of 4096 by their root mean square, with one workgroup for each.
#define WG 256
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint WIDTH = 4096;
shared float parts[WG / 4];

void main() {
    uint first = gl_WorkGroupID.x * WIDTH;
    float sum = 0.0;
    for (uint x = gl_LocalInvocationIndex; x < WIDTH; x += WG) sum += a[first + x] * a[first + x];
    sum = subgroupAdd(sum);
    if (subgroupElect()) parts[gl_SubgroupID] = sum;
    barrier();
    sum = 0.0;
    for (uint part = 0; part < gl_NumSubgroups; part++) sum += parts[part];
    float scale = inversesqrt(sum / float(WIDTH) + 1e-6);
    for (uint x = gl_LocalInvocationIndex; x < WIDTH; x += WG) result[first + x] = a[first + x] * scale * b[x];
}
