#version 450
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) coherent buffer B { uint mailbox[2]; uint taken; };
void main() {
    if (gl_WorkGroupID.x == 1u) {
        atomicExchange(mailbox[1], 1u);
        return;
    }
    uint slot = 0u;
    for (uint tries = 0u; tries < 1000u && atomicOr(mailbox[slot], 0u) == 0u; tries++) slot ^= 1u;
    taken = slot;
}
