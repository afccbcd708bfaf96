#version 450
layout(local_size_x = 64) in;
layout(binding = 0) coherent buffer D { uint total; uint data[]; };
void main() {
    uint t = gl_LocalInvocationID.x;
    data[t] = total;
    memoryBarrierBuffer();
    barrier();
    if (t == 0) total = 5;
}
