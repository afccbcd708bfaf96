#version 450
layout(location = 0) in vec4 particle;

void main() {
    gl_Position = vec4(particle.xy + 1.0 / 512.0, 0.0, 1.0);
    gl_PointSize = 1.0;
}
