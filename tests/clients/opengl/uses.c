// A shader writes a buffer or a texture, and one call uses it: `uses SCENE BITS CALL`, where BITS are
// those of the barrier between them, in hexadecimal. With `elsewhere` the two do not overlap.
#include "headless.h"

// The compatibility profile's, which the core header lacks.
void glBegin(GLenum), glEnd(void), glVertex2f(float, float), glEnableClientState(GLenum);
void glVertexPointer(GLint, GLenum, GLsizei, const void *);
void glNewList(GLuint, GLenum), glEndList(void), glCallList(GLuint);

#define CALL(name) if (asked(name))
#define COLOUR "out vec4 colour;\n"

static unsigned char bytes[1024];

static void barrier(void) {
    GLbitfield bits = strtoul(arguments[2], NULL, 16);
    if (bits) glMemoryBarrier(bits);
}

static void draw(const char *fragment) {
    GLuint program = graphics_program(fragment);
    if (asked("binary")) {
        static char binary[1 << 20];
        GLsizei length;
        GLenum format;
        glGetProgramBinary(program, sizeof binary, &length, &format, binary);
        glProgramBinary(program, format, binary, length);
    }
    glUseProgram(program);
    glDrawArrays(GL_TRIANGLES, 0, 3);
}

static void triangle(void) {
    glBegin(GL_TRIANGLES);
    for (int corner = 0; corner < 3; corner++) glVertex2f(corner % 2, corner / 2);
    glEnd();
}

// The calls use some of the first 256 bytes.
static void use_buffer(void) {
    GLuint buffer = new_buffer(sizeof bytes, bytes), query, view;
    glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 0, buffer, asked("elsewhere") ? 512 : 0, 256);
    glUseProgram(compute_program(DATA "void main() { if (gl_GlobalInvocationID.x > 1u) data[gl_GlobalInvocationID.x] = 0u; }"));
    glDispatchCompute(1, 1, 1);
    barrier();
    glUseProgram(graphics_program(COLOUR "void main() { colour = vec4(1); }"));
    CALL("feedback") {
        glBindBufferRange(GL_TRANSFORM_FEEDBACK_BUFFER, 0, buffer, 0, 256);
        glBeginTransformFeedback(GL_POINTS);
        glDrawArrays(GL_POINTS, 0, 64);
        glEndTransformFeedback();
    }
    CALL("query") {
        glGenQueries(1, &query);
        glQueryCounter(query, GL_TIMESTAMP);
        glBindBuffer(GL_QUERY_BUFFER, buffer);
        glGetQueryObjectui64v(query, GL_QUERY_RESULT, (GLuint64 *)8);
    }
    CALL("pack") {
        glBindBuffer(GL_PIXEL_PACK_BUFFER, buffer);
        glReadPixels(0, 0, 8, 8, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    }
    CALL("unpack") {
        glBindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
        glGenTextures(1, &view);
        glBindTexture(GL_TEXTURE_2D, view);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 8, 8, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    }
    CALL("vertices") {
        glBindBuffer(GL_ARRAY_BUFFER, buffer);
        glVertexAttribPointer(0, 4, GL_FLOAT, GL_FALSE, 0, NULL);
        glEnableVertexAttribArray(0);
        glDrawArrays(GL_POINTS, 0, 1);
    }
    CALL("fixed-vertices") {
        glUseProgram(0);
        glBindBuffer(GL_ARRAY_BUFFER, buffer);
        glVertexPointer(4, GL_FLOAT, 0, NULL);
        glEnableClientState(GL_VERTEX_ARRAY);
        glDrawArrays(GL_POINTS, 0, 16);
    }
    CALL("buffer-texture") {
        glGenTextures(1, &view);
        glBindTexture(GL_TEXTURE_BUFFER, view);
        glTexBufferRange(GL_TEXTURE_BUFFER, GL_RGBA32F, buffer, 0, 256);
        draw(COLOUR "uniform samplerBuffer table; void main() { colour = texelFetch(table, 1); }");
    }
    CALL("counter") {
        glBindBufferBase(GL_ATOMIC_COUNTER_BUFFER, 0, buffer);
        draw(COLOUR "layout(binding = 0, offset = 8) uniform atomic_uint n; void main() { colour = vec4(atomicCounter(n)); }");
    }
    CALL("member") {
        glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, buffer);
        draw(COLOUR "layout(std430, binding = 0) buffer Parts { vec4 first[16], rest[]; } parts;\n"
            "void main() { colour = parts.first[1]; }");
    }
}

// The calls use the first four rows of level 0, unless they say otherwise.
static void use_texture(GLuint screen) {
    GLuint picture = new_texture(GL_RGBA8, 3, 8), target = new_framebuffer(picture), view;
    int level = asked("mipmap-level") || asked("view-level");
    int is_whole = asked("draw-samples") || asked("mipmaps") || asked("mipmap-level") || asked("view-level")
        || asked("immediate") || asked("list") || asked("mutable-mipmaps");
    CALL("mutable-mipmaps") {
        glGenTextures(1, &picture);
        glBindTexture(GL_TEXTURE_2D, picture);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 8, 8, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    }
    GLuint written = is_whole && asked("elsewhere") ? new_texture(GL_RGBA8, 3, 8) : picture;
    glBindTexture(GL_TEXTURE_2D, picture);
    glBindImageTexture(0, written, level, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
    GLuint program = compute_program("layout(local_size_x = 2) in; uniform int row;\n"
        "layout(rgba8, binding = 0) writeonly uniform highp image2D picture;\n"
        "void main() { imageStore(picture, ivec2(gl_LocalInvocationID.x, row), vec4(1)); }");
    glUseProgram(program);
    glUniform1i(glGetUniformLocation(program, "row"), asked("elsewhere") && !is_whole ? 6 : 2);
    glDispatchCompute(1, 1, 1);
    barrier();

    glEnable(GL_SCISSOR_TEST);
    glScissor(0, 0, 4, 4);
    CALL("clear-buffer") glClearBufferfv(GL_COLOR, 0, (float[4]){0});
    CALL("draw-to") draw(COLOUR "void main() { colour = vec4(1); }");
    CALL("read-pixels") glReadnPixels(0, 0, 4, 4, GL_RGBA, GL_UNSIGNED_BYTE, sizeof bytes, bytes);
    glBindFramebuffer(GL_DRAW_FRAMEBUFFER, screen);
    CALL("blit") glBlitFramebuffer(4, 4, 0, 0, 0, 0, 4, 4, GL_COLOR_BUFFER_BIT, GL_NEAREST);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, screen);
    CALL("clear-named") glClearNamedFramebufferfv(target, GL_COLOR, 0, (float[4]){0});
    CALL("copy-to") glCopyTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 0, 0, 4, 4);
    CALL("upload") glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, 4, 4, GL_RGBA, GL_UNSIGNED_BYTE, bytes);
    CALL("copy-image") glCopyImageSubData(picture, GL_TEXTURE_2D, 0, 0, 0, 0, picture, GL_TEXTURE_2D, 1, 0, 0, 0, 4, 4, 1);
    if (asked("mipmaps") || asked("mutable-mipmaps")) glGenerateMipmap(GL_TEXTURE_2D);
    CALL("view-level") {
        glGenTextures(1, &view);
        glTextureView(view, GL_TEXTURE_2D, picture, GL_R32F, 1, 1, 0, 1);
        glDeleteTextures(1, &picture);
        glBindTexture(GL_TEXTURE_2D, view);
    }
    if (asked("draw-samples") || asked("mipmap-level") || asked("view-level"))
        draw("precision highp float;\n" COLOUR "uniform sampler2D picture; void main() { colour = texture(picture, gl_FragCoord.xy); }");
    CALL("swizzled") {
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_SWIZZLE_A, GL_ONE);
        glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(256, NULL));
        glUseProgram(compute_program(DATA "uniform sampler2D picture;\n"
            "void main() { data[gl_GlobalInvocationID.x] = uint(texelFetch(picture, ivec2(1, 2), 0).a); }"));
        glDispatchCompute(1, 1, 1);
    }
    if (asked("immediate") || asked("list")) {
        glUseProgram(0);
        glEnable(GL_TEXTURE_2D);
        CALL("list") glNewList(1, 0x1300);
        triangle();
        CALL("list") glEndList(), glCallList(1);
    }
}

// A draw comes first, and then a dispatch uses what it wrote or read.
static void use_drawn(void) {
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, new_buffer(256, NULL));
    GLuint lists = new_buffer(sizeof bytes, bytes);
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, lists);
    glBindBufferBase(GL_ATOMIC_COUNTER_BUFFER, 0, lists);
    glBindImageTexture(0, new_texture(GL_R32UI, 1, 8), 0, GL_FALSE, 0, GL_READ_WRITE, GL_R32UI);
    const char *drawn = "", *dispatched = "data[i] = nodes[i];";
    CALL("stored") drawn = "nodes[1] = 1u;";
    CALL("stored-image") drawn = "imageAtomicAdd(heads, ivec2(0), 1u);", dispatched = "data[i] = imageLoad(heads, ivec2(0)).x;";
    CALL("counted") drawn = "atomicCounterIncrement(next);", dispatched = "data[i] = count;";
    CALL("loaded") drawn = "colour.x = float(nodes[1]);", dispatched = "nodes[i] = 1u;";
    CALL("elsewhere") dispatched = "data[i] = other;";
    const char *shared = "layout(std430, binding = 1) buffer Lists { uint count, other, nodes[]; };\n"
        "layout(r32ui, binding = 0) uniform uimage2D heads; layout(binding = 0) uniform atomic_uint next;\n";
    char source[1000];
    snprintf(source, sizeof source, COLOUR "%svoid main() { colour = vec4(1); %s }", shared, drawn);
    draw(source);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    barrier();
    snprintf(source, sizeof source, DATA "%svoid main() { uint i = gl_GlobalInvocationID.x; %s }", shared, dispatched);
    glUseProgram(compute_program(source));
    glDispatchCompute(1, 1, 1);
}

int main(int count, char **words) {
    require(count > 3, "a scene, barrier bits and a call");
    start(words);
    GLuint vertices, screen = new_framebuffer(new_texture(GL_RGBA8, 1, 8));
    glViewport(0, 0, 8, 8);
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
    CALL("buffer") use_buffer();
    CALL("texture") use_texture(screen);
    CALL("drawn") use_drawn();
    require(!glGetError(), "no error at the end");
}
