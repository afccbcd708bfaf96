#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
// A matrix of 4-bit weights times a vector, with one small workgroup for each row.
layout(local_size_x = 32) in;
struct Block { uint16_t scale; uint8_t pairs[16]; };
layout(std430, binding = 0) readonly buffer A { Block blocks[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 2048;
shared float sums[32];
void main() {
    uint lane = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    float sum = 0.0;
    for (uint column = 8 * lane; column < N; column += 256) {
        uint block = (row * N + column) / 32, first = column % 32 / 2;
        float part = 0.0;
        for (uint k = 0; k < 4; ++k) {
            uint pair = uint(blocks[block].pairs[first + k]);
            part += float(pair & 15) * b[column + 2 * k] + float(pair >> 4) * b[column + 2 * k + 1];
        }
        sum += part * unpackHalf2x16(uint(blocks[block].scale) & 0x3bff).x;
    }
    sums[lane] = sum;
    barrier();
    for (uint step = 16; step > 0; step /= 2) {
        if (lane < step) sums[lane] += sums[lane + step];
        barrier();
    }
    if (lane == 0) result[row] = sums[0];
}
