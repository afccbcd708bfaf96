// A frame loop with no window: `frames COUNT SIDE [paced]`. Two dispatches update an image of
// SIDE × SIDE texels, and a draw shows it. It prints its rate and memory after each tenth.
#include "headless.h"

#include <time.h>
#include <unistd.h>

#define IMAGES "layout(local_size_x = 8, local_size_y = 8) in; uniform int frame;\n" \
    "layout(r32f, binding = 0) uniform image2D heat; layout(r32f, binding = 1) uniform image2D spread;\n" \
    "void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy), last = imageSize(heat) - 1;\n"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double resident_mebibytes(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    long pages;
    require(file && fscanf(file, "%*d %ld", &pages) == 1, "the process's memory");
    fclose(file);
    return pages * (double)sysconf(_SC_PAGESIZE) / (1 << 20);
}

int main(int count, char **words) {
    require(count > 2 && atoi(words[1]) >= 10, "ten or more frames, and a side");
    start(words);
    int frames = atoi(words[1]), side = atoi(words[2]);
    GLuint passes[] = {
        compute_program(IMAGES "float sum = 0;\nfor (int n = 0; n < 9; n++)\n"
            "sum += imageLoad(heat, clamp(at + ivec2(n % 3, n / 3) - 1, ivec2(0), last)).x;\n"
            "imageStore(spread, at, vec4(sum / 9)); }"),
        compute_program(IMAGES "imageStore(heat, at, imageLoad(spread, at) + float(at.x == frame % last.x)); }"),
    };
    GLuint show = graphics_program("uniform sampler2D heat; out vec4 colour;\n"
        "void main() { colour = texelFetch(heat, ivec2(gl_FragCoord.xy), 0); }"), vertices;
    new_framebuffer(new_texture(GL_RGBA8, 1, side));
    for (int unit = 1; unit >= 0; unit--) glBindImageTexture(unit, new_texture(GL_R32F, 1, side), 0, GL_FALSE, 0, GL_READ_WRITE, GL_R32F);
    glViewport(0, 0, side, side);
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    double since = now();
    for (int frame = 1; frame <= frames; frame++) {
        double due = now() + 1 / 60.0;
        for (int pass = 0; pass < 2; pass++) {
            glUseProgram(passes[pass]);
            glUniform1i(glGetUniformLocation(passes[pass], "frame"), frame);
            glDispatchCompute(side / 8, side / 8, 1);
            glMemoryBarrier(GL_SHADER_IMAGE_ACCESS_BARRIER_BIT | GL_TEXTURE_FETCH_BARRIER_BIT);
        }
        glUseProgram(show);
        glDrawArrays(GL_TRIANGLES, 0, 3);
        glFinish();
        double spare = due - now();
        if (asked("paced") && spare > 0) usleep(spare * 1e6);
        if (frame % (frames / 10) == 0) {
            printf("frame %d: %.1f a second, %.1f MiB\n", frame, frames / 10 / (now() - since), resident_mebibytes());
            since = now();
        }
    }
    require(!glGetError(), "no error at the end");
}
