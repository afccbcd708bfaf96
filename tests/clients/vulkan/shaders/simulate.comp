#version 450
layout(local_size_x = 64) in;
// Position and velocity.
layout(binding = 0) buffer State { vec4 state[]; };
layout(binding = 1) writeonly buffer Snapshot { vec4 snapshot[]; };
layout(push_constant) uniform Frame { uint frame; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    vec4 particle = vec4(0.0, 0.0, (vec2(i % 16, i / 16) - vec2(7.5, 3.5)) / 32.0);
    if (frame > 0) particle = state[i];
    particle.w += 1.0 / 256.0;
    particle.xy += particle.zw;
    state[i] = particle;
    snapshot[i] = particle;
}
