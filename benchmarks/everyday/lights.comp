#version 450
// Tiled lighting: a workgroup appends the lights near it to a shared list, which all then read.
layout(local_size_x = 16, local_size_y = 16) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { uint result[]; };
const uint LIGHTS = 512;
shared uint count, list[LIGHTS];
void main() {
    uint i = gl_GlobalInvocationID.y * 512 + gl_GlobalInvocationID.x, lit = 0;
    if (gl_LocalInvocationIndex == 0) count = 0;
    barrier();
    for (uint light = gl_LocalInvocationIndex; light < LIGHTS; light += 256) {
        if (abs(b[light] - a[gl_WorkGroupID.y * 32 + gl_WorkGroupID.x]) < 0.05) list[atomicAdd(count, 1)] = light;
    }
    barrier();
    for (uint at = 0; at < count; ++at) lit += uint(256.0 * b[LIGHTS + list[at]] * a[i]);
    result[i] = lit;
}
