// Uses of persistent mappings. The first argument names a scene, and `early` plants its fault.
#include "headless.h"

#include <unistd.h>

enum { SLOTS = 3, SLOT = 256, FRAMES = 12 };

static GLuint buffer;
static GLsync fences[SLOTS];

static void *map(GLsizeiptr offset, GLsizeiptr size, GLbitfield access) {
    GLbitfield bits = access | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    glCreateBuffers(1, &buffer);
    glNamedBufferStorage(buffer, offset + size, calloc(1, offset + size), bits | GL_DYNAMIC_STORAGE_BIT);
    void *given = glMapNamedBufferRange(buffer, offset, size, bits), *again;
    glGetNamedBufferPointerv(buffer, GL_BUFFER_MAP_POINTER, &again);
    require(given && given == again && ((size_t)given - offset) % 64 == 0, "one aligned pointer");
    return given;
}

static void signal_slot(int slot) {
    glDeleteSync(fences[slot]);
    fences[slot] = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
}

static void wait_for_slot(int slot) {
    if (fences[slot]) glClientWaitSync(fences[slot], GL_SYNC_FLUSH_COMMANDS_BIT, -1);
}

// One result, which comes from a dispatch or a copy, and is waited for in some way.
static void result(void) {
    GLbitfield access = GL_MAP_READ_BIT | (asked("writable") ? GL_MAP_WRITE_BIT : 0);
    volatile unsigned *words = map(SLOT, asked("large") ? 17 << 20 : 1024, access);
    GLuint target = asked("copy") ? new_buffer(2 * SLOT, NULL) : buffer;
    glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, target, SLOT, SLOT);
    glUseProgram(compute_program(FILL));
    glDispatchCompute(1, 1, 1);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
    if (asked("copy")) glCopyNamedBufferSubData(target, buffer, SLOT, SLOT, SLOT);
    require(words[64] == 0, "the word after the result");
    if (asked("early")) printf("early %u\n", words[63]);
    if (asked("early-output")) require(write(1, (void *)words, 4) == 4, "a system call");
    if (asked("no-more-calls")) exit(0);
    if (asked("egl-fence")) eglClientWaitSync(display, eglCreateSync(display, EGL_SYNC_FENCE, NULL), 1, EGL_FOREVER);
    else glFinish();
    require(words[63] == 63, "the result");
    glNamedBufferSubData(buffer, SLOT, 4, &(unsigned){7});
    glFinish();
    require(words[0] == 7, "the upload");
    glDeleteBuffers(1, &buffer);
}

// Each frame's dispatch doubles what the host wrote to a slot. All the slots share a page.
static void ring(void) {
    unsigned *words = map(0, SLOTS * SLOT, GL_MAP_READ_BIT | GL_MAP_WRITE_BIT), sum = 0;
    glUseProgram(compute_program(DATA "void main() { data[gl_GlobalInvocationID.x] *= 2u; }\n"));
    for (int frame = 0; frame < 4 * FRAMES; frame++) {
        int slot = frame % SLOTS, is_late = frame == 4 * FRAMES - 2;
        unsigned *own = words + slot * SLOT / 4;
        if (is_late && asked("early")) sum += own[5];
        if (is_late && asked("early-write")) own[5] = 1;
        wait_for_slot(slot);
        sum = 3 * sum + own[5];
        own[5] = frame;
        glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, buffer, slot * SLOT, SLOT);
        glDispatchCompute(1, 1, 1);
        glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
        signal_slot(slot);
    }
    glFinish();
    printf("sum %u\n", sum);
    glUnmapNamedBuffer(buffer);
}

// A ring of vertices, uniforms or storage that only draws use.
static void draws(void) {
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(256, NULL));
    glUseProgram(compute_program(FILL));
    glDispatchCompute(1, 1, 1);

    float *values = map(0, SLOTS * SLOT, GL_MAP_WRITE_BIT);
    int is_block = asked("uniforms") || asked("storage");
    GLuint array;
    glGenVertexArrays(1, &array);
    glBindVertexArray(array);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glVertexAttribPointer(0, 4, GL_FLOAT, GL_FALSE, 0, NULL);
    if (!is_block) glEnableVertexAttribArray(0);
    glBindBuffer(GL_ELEMENT_ARRAY_BUFFER, new_buffer(8, (GLushort[]){2, 0, 1, 0xffff}));
    glEnable(GL_PRIMITIVE_RESTART_FIXED_INDEX);
    new_framebuffer(new_texture(GL_RGBA8, 1, 4));
    glViewport(0, 0, 4, 4);
#define PAINT(block) block " Paint { vec4 paint; }; out vec4 colour; void main() { colour = paint; }"
    glUseProgram(graphics_program(asked("uniforms") ? PAINT("layout(std140, binding = 1) uniform")
        : asked("storage") ? PAINT("layout(std430, binding = 1) readonly buffer")
        : "out vec4 colour; void main() { colour = vec4(1); }"));
    for (int frame = 0; frame < FRAMES; frame++) {
        int slot = frame % SLOTS, first = slot * SLOT / 16;
        if (!asked("early") && !asked("no-wait")) wait_for_slot(slot);
        values[slot * SLOT / 4] = frame + 1;
        if (asked("early")) wait_for_slot(slot);
        glBindBufferRange(asked("storage") ? GL_SHADER_STORAGE_BUFFER : GL_UNIFORM_BUFFER, 1, buffer, slot * SLOT, 16);
        if (asked("indexed")) glDrawElementsBaseVertex(GL_TRIANGLES, 4, GL_UNSIGNED_SHORT, NULL, first);
        else glDrawArrays(GL_TRIANGLES, first, 3);
        signal_slot(slot);
    }
}

int main(int count, char **words) {
    (void)count;
    start(words);
    if (asked("result")) result();
    if (asked("ring")) ring();
    if (asked("draws")) draws();
    require(!glGetError(), "no error at the end");
}
