#version 450
// A five-point stencil, whose edge invocations fetch the halo of the shared tile.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 4096;
shared float tile[WY + 2][WX + 2];

float cell(uint x, uint y) {
    return a[y % N * N + x % N];
}

void main() {
    uint x = gl_GlobalInvocationID.x, y = gl_GlobalInvocationID.y;
    uint column = gl_LocalInvocationID.x + 1, row = gl_LocalInvocationID.y + 1;
    tile[row][column] = cell(x, y);
    if (column == 1) tile[row][0] = cell(x - 1, y);
    if (column == WX) tile[row][WX + 1] = cell(x + 1, y);
    if (row == 1) tile[0][column] = cell(x, y - 1);
    if (row == WY) tile[WY + 1][column] = cell(x, y + 1);
    barrier();
    float around = tile[row][column - 1] + tile[row][column + 1] + tile[row - 1][column] + tile[row + 1][column];
    result[y * N + x] = 0.2 * (tile[row][column] + around);
}
