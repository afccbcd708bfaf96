#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { float data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float w[3];
    w = float[](0.25, 0.5, 0.25);
    data[i] = w[i % 3];
}
