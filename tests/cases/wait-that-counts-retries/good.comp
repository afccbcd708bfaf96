#version 450
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) coherent buffer B { uint ready; uint retries; };
void main() {
    if (gl_WorkGroupID.x == 0u) {
        atomicExchange(ready, 1u);
        return;
    }
    while (atomicOr(ready, 0u) == 0u && atomicAdd(retries, 1u) < 1000u) {}
}
