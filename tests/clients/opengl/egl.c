// Compute work on a headless EGL context. The first argument names a scene.
#include "headless.h"

#include <pthread.h>

static void print_buffer(GLuint buffer, GLsizeiptr size) {
    glBindBuffer(GL_COPY_WRITE_BUFFER, buffer);
    const unsigned *words = glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, size, GL_MAP_READ_BIT);
    printf("last %u, checksum %08x\n", words[size / 4 - 1], checksum(words, size));
    glUnmapBuffer(GL_COPY_WRITE_BUFFER);
}

#define REVERSE(barrier) DATA "shared uint tile[64];\nvoid main() {\n" \
    "    tile[gl_LocalInvocationID.x] = data[gl_GlobalInvocationID.x];\n" barrier \
    "    data[gl_GlobalInvocationID.x] = tile[63u - gl_LocalInvocationID.x];\n}\n"

// Two dispatches on one buffer, the second in a sharing context if asked.
static void chain(void) {
    GLuint fill = compute_program(FILL), data = new_buffer(1024, NULL);
    GLuint reverse = compute_program(asked("no-barrier") ? REVERSE("") : REVERSE("barrier();\n"));
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, data);
    glUseProgram(fill);
    glDispatchCompute(4, 1, 1); // the first dispatch
    if (!asked("no-memory-barrier")) glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    if (asked("shared")) new_context(eglGetCurrentContext());
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, data);
    glUseProgram(reverse);
    PFNGLDISPATCHCOMPUTEPROC dispatch = (void *)eglGetProcAddress("glDispatchCompute");
    dispatch(4, 1, 1); // the second dispatch
    if (!asked("no-update-bit")) glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    print_buffer(data, 1024);
}

// Disjoint ranges, orphaned storage and reused names need no barrier.
static void reuse(void) {
    for (int round = 0; round < 3; round++) {
        GLuint fill = compute_program(FILL), data = new_buffer(1024, NULL);
        glUseProgram(fill);
        for (int half = 0; half < 4; half++) {
            if (half == 2) glBufferData(GL_COPY_READ_BUFFER, 1024, NULL, GL_DYNAMIC_COPY);
            glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, data, half % 2 * 512, 512);
            glDispatchCompute(asked("overrun") ? 3 : 2, 1, 1);
        }
        glUseProgram(0);
        glDeleteProgram(fill);
        glDeleteBuffers(1, &data);
    }
}

// The shader overruns its buffer unless every input reaches warpscope with the right value.
static void inputs(void) {
    GLuint program = compute_program(DATA
        "struct Item { uint index; float weights[3]; };\n"
        "layout(shared, binding = 1) buffer Items { float first; Item items[]; };\n"
        "uniform Block { vec3 unused; mat2 turn; uint picks[3]; } block;\n"
        "uniform Item loose[2];\nuniform mat3 frame;\nuniform highp sampler2D picture;\n"
        "layout(r32ui, binding = 1) readonly uniform highp uimage2D layer;\n"
        "layout(binding = 2, offset = 4) uniform atomic_uint counter;\n"
        "void main() {\n"
        "    bool right = items[1].weights[2] == 5.0 && block.picks[2] == 6u\n"
        "        && loose[1].weights[1] == 7.0 && frame[2][1] == 8.0\n"
        "        && texture(picture, vec2(0.75, 0.25)).g == 1.0\n"
        "        && imageLoad(layer, ivec2(1, 0)).x == 9u && atomicCounter(counter) == 10u;\n"
        "    data[gl_GlobalInvocationID.x + (right ? 0u : 1000u)] = 1u;\n}\n");
    glUseProgram(program);
    GLenum asks[] = {GL_OFFSET, GL_ARRAY_STRIDE, GL_TOP_LEVEL_ARRAY_STRIDE};
    GLint at[3];
    GLuint index = glGetProgramResourceIndex(program, GL_BUFFER_VARIABLE, "items[0].weights[0]");
    glGetProgramResourceiv(program, GL_BUFFER_VARIABLE, index, 3, asks, 3, NULL, at);
    float items[64] = {0};
    items[(at[0] + 2 * at[1] + at[2]) / 4] = 5;
    GLuint data = new_buffer(256, NULL), item_buffer = new_buffer(sizeof items, items);
    index = glGetProgramResourceIndex(program, GL_SHADER_STORAGE_BLOCK, "Items");
    if (!asked("es")) glShaderStorageBlockBinding(program, index, 3);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, asked("es") ? 1 : 3, item_buffer);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, data);

    unsigned block[64] = {0}, counters[] = {0, 10}, counts[] = {0, 1, 1, 1};
    index = glGetProgramResourceIndex(program, GL_UNIFORM, "Block.picks[0]");
    glGetProgramResourceiv(program, GL_UNIFORM, index, 2, asks, 2, NULL, at);
    block[(at[0] + 2 * at[1]) / 4] = 6;
    glUniformBlockBinding(program, glGetUniformBlockIndex(program, "Block"), 4);
    glBindBufferBase(GL_UNIFORM_BUFFER, 4, new_buffer(sizeof block, block));
    glBindBufferBase(GL_ATOMIC_COUNTER_BUFFER, 2, new_buffer(sizeof counters, counters));
    glUniform1f(glGetUniformLocation(program, "loose[1].weights[1]"), asked("wrong") ? 0 : 7);
    glUniformMatrix3fv(glGetUniformLocation(program, "frame"), 1, 0, (float[9]){[7] = 8});

    GLuint textures[2];
    glGenTextures(2, textures);
    glActiveTexture(GL_TEXTURE5);
    glBindTexture(GL_TEXTURE_2D, textures[0]);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 2, 2, 0, GL_RGBA, GL_UNSIGNED_BYTE, (GLubyte[16]){[4] = 255});
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_SWIZZLE_G, GL_RED);
    glUniform1i(glGetUniformLocation(program, "picture"), 5);
    glActiveTexture(GL_TEXTURE2);
    glBindTexture(GL_TEXTURE_2D_ARRAY, textures[1]);
    glTexStorage3D(GL_TEXTURE_2D_ARRAY, 1, GL_R32UI, 2, 1, 2);
    glTexSubImage3D(GL_TEXTURE_2D_ARRAY, 0, 0, 0, 0, 2, 1, 2, GL_RED_INTEGER, GL_UNSIGNED_INT, (GLuint[]){1, 2, 3, 9});
    glBindImageTexture(1, textures[1], 0, GL_FALSE, 1, GL_READ_ONLY, GL_R32UI);

    // State that a read-back would disturb, and an error that the program has yet to ask for.
    glPixelStorei(GL_PACK_ROW_LENGTH, 77);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, data);
    glBindBuffer(GL_DISPATCH_INDIRECT_BUFFER, new_buffer(sizeof counts, counts));
    require(!glGetError(), "no error so far");
    glEnable(0);
    glDispatchComputeIndirect(4);
    printf("error %#x", glGetError());
    GLenum state[] = {GL_PACK_ROW_LENGTH, GL_PIXEL_PACK_BUFFER_BINDING, GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER,
                      GL_ACTIVE_TEXTURE, GL_TEXTURE_BINDING_2D, GL_TEXTURE_BINDING_2D_ARRAY, GL_READ_FRAMEBUFFER_BINDING};
    for (size_t i = 0; i < sizeof state / sizeof *state; i++) {
        glGetIntegerv(state[i], at);
        printf(" %d", at[0]);
    }
    glMemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    print_buffer(data, 256);
}

// Direct state access, a program pipeline, and a stored image that is read in some way.
static void image(void) {
    const char *source = "#version 430\nlayout(local_size_x = 8, local_size_y = 8) in;\n"
        "writeonly uniform image2D picture;\n"
        "void main() { imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(0.2)); }\n";
    GLuint pipeline, texture, framebuffer;
    glCreateProgramPipelines(1, &pipeline);
    glUseProgramStages(pipeline, GL_COMPUTE_SHADER_BIT, glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source));
    glBindProgramPipeline(pipeline);
    glCreateTextures(GL_TEXTURE_2D, 1, &texture);
    glTextureStorage2D(texture, 1, GL_RGBA8, 16, 16);
    glBindImageTexture(0, texture, 0, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
    glCreateFramebuffers(1, &framebuffer);
    glNamedFramebufferTexture(framebuffer, GL_COLOR_ATTACHMENT0, texture, 0);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffer);
    glDispatchCompute(2, 2, 1);
    if (!asked("no-texture-bit")) glMemoryBarrier(GL_TEXTURE_UPDATE_BARRIER_BIT);
    if (!asked("no-framebuffer-bit")) glMemoryBarrier(GL_FRAMEBUFFER_BARRIER_BIT);
    unsigned pixels[2][256];
    glGetTextureImage(texture, 0, GL_RGBA, GL_UNSIGNED_BYTE, sizeof *pixels, pixels[0]);
    glReadPixels(0, 0, 16, 16, GL_RGBA, GL_UNSIGNED_BYTE, pixels[1]);
    printf("checksum %08x\n", checksum(pixels, sizeof pixels));
}

static void mapped(void) {
    GLbitfield bits = GL_MAP_READ_BIT | GL_MAP_PERSISTENT_BIT | (asked("not-coherent") ? 0 : GL_MAP_COHERENT_BIT);
    GLuint data;
    glCreateBuffers(1, &data);
    glNamedBufferStorage(data, 1024, NULL, bits);
    const unsigned *words = glMapNamedBufferRange(data, 0, 1024, bits);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, data);
    glUseProgram(compute_program(FILL));
    glDispatchCompute(4, 1, 1);
    if (asked("flush")) glFlush();
    else glClientWaitSync(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0), GL_SYNC_FLUSH_COMMANDS_BIT, -1);
    printf("last %u\n", words[255]);
}

// A long loop over 16 MiB, whose barrier may go missing in a run that is not checked in full.
static void loop(void) {
    GLuint program = compute_program(DATA "uniform uint frame;\n"
        "void main() { for (uint k = 0u; k < 16u; k++) data[k << 18 | gl_GlobalInvocationID.x] = frame; }\n");
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(16 << 20, NULL));
    glUseProgram(program);
    for (int frame = 0; frame < 200; frame++) {
        glUniform1ui(glGetUniformLocation(program, "frame"), frame);
        glDispatchCompute(asked("large") ? 4096 : 1, 1, 1);
        if (!asked("late-fault") || frame != 150) glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    }
}

// Each pass reads what the last one wrote and writes the next part, or with `tiles` only writes.
static void passes(void) {
    GLuint program = compute_program(DATA "layout(std140, binding = 0) uniform Pass { uint pass, reads, reach; };\n"
        "void main() {\n    uint i = pass * 64u + gl_GlobalInvocationID.x;\n"
        "    data[i + 64u] = reads == 0u ? 0u : data[i + reach];\n}\n");
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(256 * 201, NULL));
    glBindBufferBase(GL_UNIFORM_BUFFER, 0, new_buffer(16, NULL));
    glUseProgram(program);
    for (unsigned pass = 0; pass < 200; pass++) {
        unsigned values[] = {pass, !asked("tiles"), asked("late-race") && pass == 150};
        glBufferSubData(GL_UNIFORM_BUFFER, 0, sizeof values, values);
        glDispatchCompute(1, 1, 1);
        if (!asked("tiles") && (!asked("late-fault") || pass != 150)) glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    }
}

// The host writes a dispatch's input through a mapping, and then the next one's.
static void stream(void) {
    GLbitfield bits = GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    GLbitfield unsynchronised = GL_MAP_WRITE_BIT | GL_MAP_UNSYNCHRONIZED_BIT
        | (asked("flushed") ? GL_MAP_FLUSH_EXPLICIT_BIT : 0);
    GLuint input, output = new_buffer(256, NULL), result;
    glCreateBuffers(1, &input);
    glNamedBufferStorage(input, 1024, (char[1024]){0}, bits);
    unsigned *words = asked("persistent") ? glMapNamedBufferRange(input, 0, 1024, bits) : NULL;
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, output);
    glUseProgram(compute_program(DATA "layout(std140, binding = 0) uniform Input { uint value; };\n"
        "void main() { data[gl_GlobalInvocationID.x] = value; }\n"));
    if (asked("in-place")) {
        glUseProgram(compute_program(DATA "layout(std430, binding = 1) buffer Input { float value; };\n"
            "void main() { if (gl_GlobalInvocationID.x == 0u) data[0] = uint(value = sin(value + 1.0)); }\n"));
    }
    for (unsigned frame = 0; frame < 4; frame++) {
        unsigned at = asked("ring") ? 256 * frame : 0;
        if (!asked("persistent")) words = glMapNamedBufferRange(input, 0, 1024, unsynchronised);
        words[at / 4] = frame + 1;
        if (asked("flushed")) glFlushMappedNamedBufferRange(input, at, 4);
        if (!asked("persistent")) glUnmapNamedBuffer(input);
        glBindBufferRange(GL_UNIFORM_BUFFER, 0, input, at, 16);
        glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 1, input, at, 16);
        glDispatchCompute(1, 1, 1);
        glMemoryBarrier(GL_ALL_BARRIER_BITS);
        if (asked("fence")) glClientWaitSync(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0), GL_SYNC_FLUSH_COMMANDS_BIT, -1);
        if (asked("read-back")) glGetNamedBufferSubData(output, 0, 4, &result);
    }
}

static GLsync filled;

static void *fill_in_new_context(void *shared) {
    new_context(shared);
    if (filled) glWaitSync(filled, 0, GL_TIMEOUT_IGNORED);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, 1);
    glUseProgram(compute_program(FILL));
    glDispatchCompute(1, 1, 1);
    return NULL;
}

// Two threads' contexts write buffer 1.
static void threads(void) {
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(256, NULL));
    glUseProgram(compute_program(FILL));
    EGLContext own = eglGetCurrentContext();
    require(eglCreateContext(display, EGL_NO_CONFIG_KHR, own, NULL) != NULL, "a sharing context");
    glDispatchCompute(1, 1, 1);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
    if (asked("fence")) filled = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    glFlush();
    pthread_t other;
    require(!pthread_create(&other, NULL, fill_in_new_context, own) && !pthread_join(other, NULL), "a thread");
}

int main(int count, char **words) {
    (void)count;
    start(words);
    if (asked("renderer")) puts((const char *)glGetString(GL_RENDERER));
    if (asked("chain")) chain();
    if (asked("reuse")) reuse();
    if (asked("inputs")) inputs();
    if (asked("image")) image();
    if (asked("mapped")) mapped();
    if (asked("loop")) loop();
    if (asked("passes")) passes();
    if (asked("stream")) stream();
    if (asked("threads")) threads();
    require(!glGetError(), "no error at the end");
}
