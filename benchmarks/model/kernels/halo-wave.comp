#version 450
// A step of the wave equation, with a cross of radius 4 from a shared tile.
#define WX 16
#define WY 16
layout(local_size_x = WX, local_size_y = WY) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const int N = 4096, R = 4, TX = WX + 2 * R, TY = WY + 2 * R;
shared float tile[TY][TX];

void main() {
    ivec2 local = ivec2(gl_LocalInvocationID.xy), cell = ivec2(gl_GlobalInvocationID.xy);
    for (int i = int(gl_LocalInvocationIndex); i < TX * TY; i += WX * WY) {
        ivec2 from = cell - local - R + ivec2(i % TX, i / TX) & N - 1;
        tile[i / TX][i % TX] = a[from.y * N + from.x];
    }
    barrier();
    int x = local.x + R, y = local.y + R;
    float sum = 1.4 * tile[y][x] - b[cell.y * N + cell.x];
    for (int r = 1; r <= R; r++) sum += (tile[y][x - r] + tile[y][x + r] + tile[y - r][x] + tile[y + r][x]) / float(8 * r * r);
    result[cell.y * N + cell.x] = sum;
}
