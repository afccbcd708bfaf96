#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { uint data[]; };
void main() {
    uint word;
    for (uint k = 0; k < 3; k++) word = (word << 8) | (gl_LocalInvocationID.x + k);
    data[gl_GlobalInvocationID.x] = word;
}
