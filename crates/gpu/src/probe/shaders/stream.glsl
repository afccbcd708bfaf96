// Copies `a` vectors for each invocation.
layout(std430, binding = 1) readonly buffer Source { uvec4 source[]; };
layout(std430, binding = 0) buffer Target { uvec4 target[]; };

void main() {
    for (uint step = 0; step < a; step++) {
        uint at = (gl_WorkGroupID.x * a + step) * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
        target[at] = source[at];
    }
}
