#version 450
layout(local_size_x = 1) in;
layout(binding = 0) coherent buffer Sums { uint arrived; uint total; uint partial[2]; };

void main() {
    partial[gl_WorkGroupID.x] = gl_WorkGroupID.x + 1u;
    memoryBarrierBuffer();
    if (atomicAdd(arrived, 1u) == 1u) {
        if (gl_WorkGroupID.x != 0u) memoryBarrierBuffer();
        total = partial[0] + partial[1];
    }
}
