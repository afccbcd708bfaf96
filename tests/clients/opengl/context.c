// Programs whose behaviour depends on their context. The first argument names a scene.
#include "headless.h"

// Runs one invocation, which overruns its buffer unless the condition holds.
static void expect(const char *declarations, const char *condition) {
    char source[1000];
    snprintf(source, sizeof source, "%s\nlayout(local_size_x = 1) in;\n"
        "layout(std430, binding = 0) buffer Data { uint data[]; };\nvoid main() { data[%s ? 0 : 9] = 1u; }\n",
        declarations, condition);
    GLuint data = new_buffer(4, &(GLuint){0});
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, data);
    glUseProgram(compute_program(source));
    glDispatchCompute(1, 1, 1);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
    require(*(GLuint *)glMapBufferRange(GL_COPY_READ_BUFFER, 0, 4, GL_MAP_READ_BIT), "that the driver agrees");
    glUnmapBuffer(GL_COPY_READ_BUFFER);
}

static int has(const char *extension) {
    GLint count;
    glGetIntegerv(GL_NUM_EXTENSIONS, &count);
    while (count--) {
        if (!strcmp((const char *)glGetStringi(GL_EXTENSIONS, count), extension)) return 1;
    }
    return 0;
}

static void limits(void) {
    GLint depth, groups;
    glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 2, &depth);
    glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_COUNT, 1, &groups);
    char source[100];
    snprintf(source, sizeof source, "layout(local_size_z = %d) in; void main() {}", asked("past") ? 1 : depth);
    glUseProgram(compute_program(source));
    glDispatchCompute(1, asked("past") ? groups + 1u : 1, 1);
    require(glGetError() == (asked("past") ? GL_INVALID_VALUE : GL_NO_ERROR), "that the driver agrees");
}

static void macros(void) {
    const char *names[] = {"GL_NV_gpu_shader5", "GL_ARB_gpu_shader_int64", "GL_EXT_shader_16bit_storage"};
    for (int i = 0; i < 3; i++) {
        char source[200];
        snprintf(source, sizeof source, "#ifdef %s\n#define HAS true\n#else\n#define HAS false\n#endif", names[i]);
        expect(source, has(names[i]) ? "HAS" : "!HAS");
    }
}

// The shader is told the size that an earlier dispatch saw.
static void subgroups(void) {
    GLuint size = new_buffer(4, &(GLuint){0});
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, size);
    const char *declarations =
        "#extension GL_ARB_shader_ballot : require\nlayout(std430, binding = 1) buffer Size { uint size; };";
    expect(declarations, "(size = gl_SubGroupSizeARB) > 0u");
    expect(declarations, "size == gl_SubGroupSizeARB");
}

static void completeness(void) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    unsigned char texels[64];
    memset(texels, 255, sizeof texels);
    int base = asked("base-level"), is_integer = asked("integers");
    glTexImage2D(GL_TEXTURE_2D, base, is_integer ? GL_RGBA8UI : GL_RGBA8, 4, 4, 0,
                 is_integer ? GL_RGBA_INTEGER : GL_RGBA, GL_UNSIGNED_BYTE, texels);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_BASE_LEVEL, base);
    if (asked("linear")) glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    if (asked("mipmaps")) glGenerateMipmap(GL_TEXTURE_2D);
    if (asked("one-level")) glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAX_LEVEL, base);
    const char *declaration = is_integer ? "uniform highp usampler2D picture;" : "uniform highp sampler2D picture;";
    if (asked("unread")) expect(declaration, "(data[0] == 0u || texture(picture, vec2(0)).r > 0.0)");
    else if (asked("incomplete")) expect(declaration, "float(texture(picture, vec2(0)).r) == 0.0");
    else expect(declaration, "texture(picture, vec2(0)) == vec4(1)");
}

// One layer of an array, in each of these image formats.
static void formats(void) {
    struct { GLenum internal, format, type; const char *declaration, *condition; const void *texel; } all[] = {
        {GL_RGBA8_SNORM, GL_RGBA, GL_BYTE, "rgba8_snorm) readonly uniform highp image2D", "texel.g == -1.0", (GLbyte[]){0, -127, 0, 0}},
        {GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, "rgba8) readonly uniform highp image2D", "texel.g == 1.0", (GLubyte[]){0, 255, 0, 0}},
        {GL_RGBA16I, GL_RGBA_INTEGER, GL_SHORT, "rgba16i) readonly uniform highp iimage2D", "texel.g == -9", (GLshort[]){0, -9, 0, 0}},
        {GL_RGBA16F, GL_RGBA, GL_FLOAT, "rgba16f) readonly uniform highp image2D", "texel.g == -2.5", (float[]){0, -2.5, 0, 0}},
        {GL_R32F, GL_RED, GL_FLOAT, "r32f) readonly uniform highp image2D", "texel.r == -0.1", (float[]){-0.1f}},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        GLuint texture;
        glGenTextures(1, &texture);
        glBindTexture(GL_TEXTURE_2D_ARRAY, texture);
        glTexStorage3D(GL_TEXTURE_2D_ARRAY, 1, all[i].internal, 3, 3, 2);
        glTexSubImage3D(GL_TEXTURE_2D_ARRAY, 0, 2, 1, 1, 1, 1, 1, all[i].format, all[i].type, all[i].texel);
        glBindImageTexture(0, texture, 0, GL_FALSE, 1, GL_READ_ONLY, all[i].internal);
        char source[200];
        snprintf(source, sizeof source, "layout(binding = 0, %s layer;\n#define texel imageLoad(layer, ivec2(2, 1))", all[i].declaration);
        expect(source, all[i].condition);
    }
}

int main(int count, char **words) {
    (void)count;
    start(words);
    if (asked("limits")) limits();
    if (asked("macros")) macros();
    if (asked("subgroups")) subgroups();
    if (asked("completeness")) completeness();
    if (asked("formats")) formats();
    require(!glGetError(), "no error at the end");
}
