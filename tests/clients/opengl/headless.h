// An EGL context with no window. The words `es`, `compatibility` and `debug` choose its kind.
#include "common.h"
#include <EGL/egl.h>
#include <EGL/eglext.h>

static EGLDisplay display;

static inline void stop_at_message(GLenum source, GLenum type, GLuint id, GLenum severity, GLsizei length,
                                   const GLchar *text, const void *user) {
    (void)source, (void)id, (void)severity, (void)length, (void)user;
    require(type != GL_DEBUG_TYPE_ERROR, text);
}

static inline EGLContext new_context(EGLContext shares_with) {
    int is_es = asked("es");
    EGLint wanted[] = {EGL_CONTEXT_MAJOR_VERSION, is_es ? 3 : 4, EGL_CONTEXT_MINOR_VERSION, is_es ? 1 : 3,
                       EGL_CONTEXT_OPENGL_DEBUG, asked("debug"),
                       asked("compatibility") ? EGL_CONTEXT_OPENGL_PROFILE_MASK : EGL_NONE,
                       EGL_CONTEXT_OPENGL_COMPATIBILITY_PROFILE_BIT, EGL_NONE};
    eglBindAPI(is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, shares_with, wanted);
    require(context && eglMakeCurrent(display, NULL, NULL, context), "a context");
    if (asked("debug")) {
        glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
        glDebugMessageCallback(stop_at_message, NULL);
    }
    return context;
}

static inline void start(char **words) {
    arguments = words;
    PFNEGLQUERYDEVICESEXTPROC query_devices = (void *)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT device;
    EGLint count;
    require(query_devices && query_devices(1, &device, &count) && count, "a device");
    display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    require(eglInitialize(display, NULL, NULL), "a display");
    new_context(EGL_NO_CONTEXT);
}

#define DATA "layout(local_size_x = 64) in;\nlayout(std430, binding = 0) buffer Data { uint data[]; };\n"
#define FILL DATA "void main() { data[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x; }\n"

static inline GLuint new_texture(GLenum format, int levels, int side) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, levels, format, side, side);
    return texture;
}

static inline GLuint new_framebuffer(GLuint texture) {
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    return framebuffer;
}

// Its first three vertices cover the viewport.
static inline GLuint graphics_program(const char *fragment) {
    GLuint program = glCreateProgram();
    attach(program, GL_VERTEX_SHADER, "layout(location = 0) in vec4 shift; flat out int id;\n"
        "void main() { id = gl_VertexID; gl_Position = shift + vec4(id % 2 * 4 - 1, id / 2 * 4 - 1, 0, 0); }");
    attach(program, GL_FRAGMENT_SHADER, fragment);
    glTransformFeedbackVaryings(program, 1, (const char *[]){"id"}, GL_INTERLEAVED_ATTRIBS);
    glLinkProgram(program);
    return program;
}
