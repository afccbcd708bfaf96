#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { float data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float w;
    for (uint k = 0; k < 4; k++) {
        if (k == 0) w = 2.0;
        data[i * 4 + k] = w;
    }
}
