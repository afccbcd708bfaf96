#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { float data[]; };
shared float tile[64];
void main() {
    uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationID.x;
    bool inside = i < data.length();
    if (inside) tile[t] = data[i];
    barrier();
    if (inside) data[i] = tile[t] + tile[t & ~1u];
}
