#version 450
layout(binding = 5) uniform sampler2D colours;
layout(location = 0) out vec4 colour;

void main() {
    colour = texelFetch(colours, ivec2(gl_FragCoord.xy), 0);
}
