#version 450
// The rounds of a SHA-256 block, with its message schedule in a local array.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 2) buffer Result { uint result[]; };
uint rotate(uint x, uint by) { return x >> by | x << (32 - by); }
void main() {
    uint i = gl_GlobalInvocationID.x, w[64], h[8];
    for (uint t = 0; t < 16; ++t) w[t] = floatBitsToUint(a[16 * i + t]);
    for (uint t = 16; t < 64; ++t) {
        uint x = w[t - 15], y = w[t - 2];
        w[t] = w[t - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3) + w[t - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10);
    }
    for (uint t = 0; t < 8; ++t) h[t] = 0x6a09e667u * (t + 1);
    for (uint t = 0; t < 64; ++t) {
        uint first = h[7] + (rotate(h[4], 6) ^ rotate(h[4], 11) ^ rotate(h[4], 25)) + (h[4] & h[5] ^ ~h[4] & h[6]) + 0x428a2f98u * t + w[t];
        uint second = (rotate(h[0], 2) ^ rotate(h[0], 13) ^ rotate(h[0], 22)) + (h[0] & h[1] ^ h[0] & h[2] ^ h[1] & h[2]);
        for (uint k = 7; k > 0; --k) h[k] = h[k - 1];
        h[4] += first;
        h[0] = first + second;
    }
    for (uint t = 0; t < 8; ++t) result[8 * i + t] = h[t];
}
