#version 450
// A filter of 48 taps along a signal, through shared memory.
#ifndef WG
#define WG 256
#endif
layout(local_size_x = WG) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint N = 16777216, TAPS = 48;
shared float window[WG + TAPS];
shared float taps[TAPS];

void main() {
    uint lane = gl_LocalInvocationIndex, first = gl_WorkGroupID.x * WG;
    for (uint i = lane; i < WG + TAPS; i += WG) window[i] = a[min(first + i, N - 1)];
    for (uint i = lane; i < TAPS; i += WG) taps[i] = b[i];
    barrier();
    float sum = 0.0;
    for (uint i = 0; i < TAPS; i++) sum += taps[i] * window[lane + i];
    result[first + lane] = sum;
}
