#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float src[]; };
layout(binding = 1) writeonly buffer B { float dst[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i % 2 == 0) dst[i / 2] = src[i];
}
