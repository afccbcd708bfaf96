#version 450
// Moves the particles that are in view to the front, and counts them for an indirect draw.
#define PARTICLES 128
layout(local_size_x = PARTICLES) in;
layout(binding = 1) readonly buffer Snapshot { vec4 snapshot[]; };
layout(binding = 2) writeonly buffer Vertices { vec4 vertices[]; };
layout(binding = 3) writeonly buffer Arguments { uvec4 arguments; };

shared bool in_view[PARTICLES];

void main() {
    uint i = gl_LocalInvocationIndex;
    in_view[i] = all(lessThan(abs(snapshot[i].xy), vec2(1.0)));
#ifndef RACY
    barrier();
#endif
    uint before = 0, total = 0;
    for (uint other = 0; other < PARTICLES; other++) {
        if (other == i) before = total;
        total += uint(in_view[other]);
    }
    vertices[in_view[i] ? before : total + i - before] = snapshot[i];
    if (i == 0) arguments = uvec4(total, 1, 0, 0);
}
