#version 450
// A step of heat flow in three dimensions, with fixed walls.
layout(local_size_x = 8, local_size_y = 4, local_size_z = 4) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 128;
void main() {
    uvec3 group = uvec3(gl_WorkGroupID.x, gl_WorkGroupID.y % 32, gl_WorkGroupID.y / 32);
    uvec3 p = group * gl_WorkGroupSize + gl_LocalInvocationID;
    uint i = (p.z * N + p.y) * N + p.x;
    if (any(equal(p, uvec3(0))) || any(equal(p, uvec3(N - 1)))) {
        result[i] = a[i];
        return;
    }
    result[i] = 0.4 * a[i] + 0.1 * (a[i - 1] + a[i + 1] + a[i - N] + a[i + N] + a[i - N * N] + a[i + N * N]);
}
