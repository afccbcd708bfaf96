// Prints the median time of a frame of 50 dispatches and 500 draws, recorded anew each time.
// Usage: frames [COUNT]
#include <time.h>

#include "common.h"

enum { DISPATCHES = 50, DRAWS = 500, PARTICLES = 128, MOST_FRAMES = 10000 };

static VkDescriptorSet sets[DISPATCHES];
static Buffer snapshots[DISPATCHES];
static VkPipeline simulate, paint, points;
static Image colours;

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

static int ascending(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static void record(VkCommandBuffer commands, uint32_t frame) {
    const Scope writes = {STAGE(COMPUTE_SHADER), ACCESS(SHADER_WRITE)};
    begin(commands, frame);
    transition(commands, colours.handle, (Scope){STAGE(FRAGMENT_SHADER), 0}, LAYOUT(UNDEFINED), writes, LAYOUT(GENERAL));
    for (int i = 0; i < DISPATCHES; i++) {
        bind(commands, VK_PIPELINE_BIND_POINT_COMPUTE, i ? simulate : paint, sets[i]);
        vkCmdDispatch(commands, i ? PARTICLES / 64 : SIDE / 8, i ? 1 : SIDE / 8, 1);
        memory_barrier(commands, writes, (Scope){STAGE(COMPUTE_SHADER) | STAGE(VERTEX_INPUT),
            ACCESS(SHADER_READ) | ACCESS(SHADER_WRITE) | ACCESS(VERTEX_ATTRIBUTE_READ)});
    }
    transition(commands, colours.handle, writes, LAYOUT(GENERAL),
        (Scope){STAGE(FRAGMENT_SHADER), ACCESS(SHADER_READ)}, LAYOUT(SHADER_READ_ONLY_OPTIMAL));
    begin_pass(commands);
    for (int i = 0; i < DRAWS; i++) {
        int source = 1 + i % (DISPATCHES - 1);
        bind(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, points, sets[source]);
        vkCmdBindVertexBuffers(commands, 0, 1, &snapshots[source].handle, &(VkDeviceSize){0});
        vkCmdDraw(commands, 8, 1, i / DISPATCHES * 8, 0);
    }
    vkCmdEndRenderPass(commands);
    CHECK(vkEndCommandBuffer(commands));
}

int main(int argc, char **argv) {
    int frames = argc > 1 ? atoi(argv[1]) : 1000;
    if (frames < 1 || frames > MOST_FRAMES) fail("the count is out of range");
    open_device(false);
    make_layout();
    make_picture();
    colours = make_image("colours", VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT);
    Buffer state = make_buffer("state", PARTICLES * 16, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    for (int i = 0; i < DISPATCHES; i++) {
        snapshots[i] = make_buffer("snapshot", PARTICLES * 16, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
        sets[i] = make_set((Buffer[]){state, snapshots[i], state, state}, colours);
    }
    simulate = compute_pipeline("simulate.comp.spv");
    paint = compute_pipeline("paint.comp.spv");
    points = points_pipeline();
    VkCommandBuffer commands = make_commands(graphics);
    VkFence done = make_signalled_fence();
    wait_and_reset(done);
    static double times[MOST_FRAMES];
    for (int frame = 0; frame < frames; frame++) {
        double start = milliseconds();
        record(commands, frame);
        CHECK(vkQueueSubmit(graphics.handle, 1, &(VkSubmitInfo){INFO(SUBMIT_INFO),
            .commandBufferCount = 1, .pCommandBuffers = &commands}, done));
        wait_and_reset(done);
        times[frame] = milliseconds() - start;
    }
    qsort(times, frames, sizeof *times, ascending);
    printf("%.3f ms\n", times[frames / 2]);
}
