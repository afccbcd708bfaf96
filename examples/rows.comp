#version 450
// Mirrors each tile of a row. It returns too early: see docs/search.md.
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer Cells { float cells[]; };
uniform uint width;
shared float tile[64];

void main() {
    uint x = gl_GlobalInvocationID.x, t = gl_LocalInvocationID.x;
    if (x >= width) return;
    tile[t] = cells[x];
    barrier();
    cells[x] = tile[63 - t];
}
