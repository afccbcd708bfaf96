#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer D { float data[]; };
layout(binding = 1) buffer R { float result[]; };
layout(push_constant) uniform P { int radius; };
void main() {
    int i = int(gl_GlobalInvocationID.x);
    float sum = 0;
    for (int k = 0; k <= radius; k++) sum += data[i + k];
    result[i] = sum;
}
