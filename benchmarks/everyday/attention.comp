#version 450
// Attention with a running softmax: one query for each invocation, held in local arrays.
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer A { float a[]; };
layout(std430, binding = 1) readonly buffer B { float b[]; };
layout(std430, binding = 2) buffer Result { float result[]; };
const uint D = 32, KEYS = 128;
void main() {
    uint i = gl_GlobalInvocationID.x;
    float query[D], sum[D], most = -1e30, total = 0.0;
    for (uint d = 0; d < D; ++d) {
        query[d] = a[i * D + d];
        sum[d] = 0.0;
    }
    for (uint key = 0; key < KEYS; ++key) {
        float score = 0.0;
        for (uint d = 0; d < D; ++d) score += query[d] * b[key * D + d];
        float next = max(most, score), fade = exp(most - next), weight = exp(score - next);
        for (uint d = 0; d < D; ++d) sum[d] = sum[d] * fade + weight * b[(KEYS + key) * D + d];
        total = total * fade + weight;
        most = next;
    }
    for (uint d = 0; d < D; ++d) result[i * D + d] = sum[d] / total;
}
