#version 450
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Depths { float depth[]; };
layout(binding = 1) buffer Statistics { uint visible; };

void main() {
    if (depth[gl_GlobalInvocationID.x] < 1.0) atomicAdd(visible, 1u);
}
