#version 450
// Octaves of value noise, shaded as terrain.
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 2) buffer Result { float result[]; };
float corner(ivec2 p) {
    uint h = uint(p.x) * 374761393u + uint(p.y) * 668265263u;
    h = (h ^ h >> 13) * 1274126177u;
    return float(h >> 8) / 16777216.0;
}
void main() {
    vec2 p = vec2(gl_GlobalInvocationID.xy) / 64.0;
    float height = 0.0, size = 0.5;
    for (int octave = 0; octave < 6; ++octave, p *= 2.0, size *= 0.5) {
        ivec2 c = ivec2(floor(p));
        vec2 f = smoothstep(0.0, 1.0, fract(p));
        height += size * mix(mix(corner(c), corner(c + ivec2(1, 0)), f.x), mix(corner(c + ivec2(0, 1)), corner(c + 1), f.x), f.y);
    }
    if (height < 0.4) height = 0.4 + 0.01 * sin(40.0 * height);
    result[gl_GlobalInvocationID.y * 1024 + gl_GlobalInvocationID.x] = pow(height, 2.2);
}
