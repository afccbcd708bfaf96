// Each invocation loads or stores `a` vectors, STRIDE apart from its neighbour's, in a buffer of `b`,
// a power of two. Workgroups take different parts at each step, because multiprocessors that read
// one line at once can share the request. Coherent loads pass the first-level cache by.
layout(std430, binding = 1) coherent buffer Data { uvec4 data[]; };

void main() {
    uint sum = 0;
    for (uint step = 0; step < a; step++) {
        uint part = gl_WorkGroupID.x + step * 2654435761u;
        uint at = (part * gl_WorkGroupSize.x + gl_LocalInvocationIndex) * STRIDE & (b - 1);
#if STORE
        data[at] = uvec4(part, at, step, ~at);
#else
        uvec4 value = data[at];
        sum += value.x ^ value.y ^ value.z ^ value.w;
#endif
    }
    keep(sum);
}
