// Simulates particles on a compute queue, culls and draws them on the graphics queue, and presents
// them if there is a display. It prints a hash of the last picture. Usage: particles [FAULT]
#define VK_USE_PLATFORM_XLIB_KHR
#include "common.h"

enum { PARTICLES = 128, FRAMES = 6, IN_FLIGHT = 2, MOST_IMAGES = 8 };

typedef struct {
    // The particles as this frame sees them, so that the next frame's simulation can go ahead.
    Buffer snapshot;
    VkDescriptorSet set;
    VkCommandBuffer simulation, drawing;
    VkSemaphore simulated, acquired;
    VkFence simulation_done, drawing_done;
} Frame;

static const Scope SHADER_WRITES = {STAGE(COMPUTE_SHADER), ACCESS(SHADER_WRITE)};
static const Scope SHADER_USES = {STAGE(COMPUTE_SHADER), ACCESS(SHADER_READ) | ACCESS(SHADER_WRITE)};
static const Scope TRANSFER_WRITES = {STAGE(TRANSFER), ACCESS(TRANSFER_WRITE)};

static const char *fault = "";
static Buffer vertices, arguments, readback;
static Image colours;
static VkPipeline simulate, cull, paint, points;
static VkSwapchainKHR swapchain;
static VkImage window_images[MOST_IMAGES];
static VkSemaphore drawn[MOST_IMAGES];

static bool has_fault(const char *which) { return strcmp(fault, which) == 0; }

static VkSemaphore make_semaphore(void) {
    VkSemaphore semaphore;
    CHECK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){INFO(SEMAPHORE_CREATE_INFO)}, NULL, &semaphore));
    return semaphore;
}

static void open_window(Display *display) {
    Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, SIDE, SIDE, 0, 0, 0);
    XMapWindow(display, window);
    XSync(display, False);
    VkSurfaceKHR surface;
    CHECK(vkCreateXlibSurfaceKHR(instance, &(VkXlibSurfaceCreateInfoKHR){INFO(XLIB_SURFACE_CREATE_INFO_KHR),
        .dpy = display, .window = window}, NULL, &surface));
    VkSurfaceCapabilitiesKHR limits;
    CHECK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu, surface, &limits));
    CHECK(vkCreateSwapchainKHR(device, &(VkSwapchainCreateInfoKHR){INFO(SWAPCHAIN_CREATE_INFO_KHR), .surface = surface,
        .minImageCount = limits.minImageCount, .imageFormat = VK_FORMAT_B8G8R8A8_UNORM, .imageExtent = {SIDE, SIDE},
        .imageArrayLayers = 1, .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT, .preTransform = limits.currentTransform,
        .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR, .presentMode = VK_PRESENT_MODE_FIFO_KHR}, NULL, &swapchain));
    uint32_t count;
    CHECK(vkGetSwapchainImagesKHR(device, swapchain, &count, NULL));
    if (count > MOST_IMAGES) fail("the swapchain has too many images");
    CHECK(vkGetSwapchainImagesKHR(device, swapchain, &count, window_images));
    for (uint32_t i = 0; i < count; i++) drawn[i] = make_semaphore();
}

static void make_resources(Frame frames[IN_FLIGHT]) {
    const VkBufferUsageFlags storage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    Buffer state = make_buffer("state", PARTICLES * 16, storage);
    vertices = make_buffer("vertices", PARTICLES * 16, storage | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
    arguments = make_buffer("arguments", 16, storage | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT);
    readback = make_buffer("readback", SIDE * SIDE * 4, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    colours = make_image("colours", VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT);
    for (int i = 0; i < IN_FLIGHT; i++) {
        Buffer snapshot = make_buffer("snapshot", PARTICLES * 16, storage);
        frames[i] = (Frame){snapshot, make_set((Buffer[]){state, snapshot, vertices, arguments}, colours),
            make_commands(compute), make_commands(graphics), make_semaphore(), make_semaphore(),
            make_signalled_fence(), make_signalled_fence()};
    }
    simulate = compute_pipeline("simulate.comp.spv");
    cull = compute_pipeline(has_fault("shader-barrier") ? "racy-cull.comp.spv" : "cull.comp.spv");
    paint = compute_pipeline("paint.comp.spv");
    points = points_pipeline();
}

// Either half of the snapshot's transfer to the graphics family. The way back needs none, since
// the simulation overwrites it.
static void hand_over(VkCommandBuffer commands, const Frame *frame, Scope from, Scope to) {
    if (compute.family == graphics.family) return;
    VkBufferMemoryBarrier barrier = {INFO(BUFFER_MEMORY_BARRIER), .srcAccessMask = from.access, .dstAccessMask = to.access,
        .srcQueueFamilyIndex = compute.family, .dstQueueFamilyIndex = graphics.family,
        .buffer = frame->snapshot.handle, .size = VK_WHOLE_SIZE};
    vkCmdPipelineBarrier(commands, from.stages, to.stages, 0, 0, NULL, 1, &barrier, 0, NULL);
}

static void submit_simulation(const Frame *frame, uint32_t number) {
    VkCommandBuffer commands = frame->simulation;
    begin(commands, number);
    memory_barrier(commands, SHADER_WRITES, SHADER_USES);
    bind(commands, VK_PIPELINE_BIND_POINT_COMPUTE, simulate, frame->set);
    vkCmdDispatch(commands, PARTICLES / 64, 1, 1);
    hand_over(commands, frame, SHADER_WRITES, (Scope){STAGE(BOTTOM_OF_PIPE), 0});
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkQueueSubmit(compute.handle, 1, &(VkSubmitInfo){INFO(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands,
        .signalSemaphoreCount = !has_fault("semaphore"), .pSignalSemaphores = &frame->simulated}, frame->simulation_done));
}

static void record_culling(VkCommandBuffer commands, const Frame *frame) {
    if (!has_fault("ownership")) hand_over(commands, frame, (Scope){STAGE(COMPUTE_SHADER), 0}, SHADER_USES);
    // The last frame's draw must be done with what this one overwrites.
    transition(commands, colours.handle, (Scope){STAGE(FRAGMENT_SHADER), 0}, LAYOUT(UNDEFINED), SHADER_WRITES, LAYOUT(GENERAL));
    bind(commands, VK_PIPELINE_BIND_POINT_COMPUTE, cull, frame->set);
    vkCmdDispatch(commands, 1, 1, 1); // the culling call
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, paint);
    vkCmdDispatch(commands, SIDE / 8, SIDE / 8, 1);

    Scope vertex_input = {STAGE(VERTEX_INPUT), ACCESS(VERTEX_ATTRIBUTE_READ)};
    Scope vertex_shader = {STAGE(VERTEX_SHADER), ACCESS(SHADER_READ)};
    memory_barrier(commands, SHADER_WRITES, has_fault("vertex-stage") ? vertex_shader : vertex_input);
    if (!has_fault("indirect"))
        memory_barrier(commands, SHADER_WRITES, (Scope){STAGE(DRAW_INDIRECT), ACCESS(INDIRECT_COMMAND_READ)});
    if (!has_fault("layout"))
        transition(commands, colours.handle, SHADER_WRITES, has_fault("discard") ? LAYOUT(UNDEFINED) : LAYOUT(GENERAL),
            (Scope){STAGE(FRAGMENT_SHADER), ACCESS(SHADER_READ)}, LAYOUT(SHADER_READ_ONLY_OPTIMAL));
    else
        memory_barrier(commands, SHADER_WRITES, (Scope){STAGE(FRAGMENT_SHADER), ACCESS(SHADER_READ)});
}

static void record_drawing(VkCommandBuffer commands, const Frame *frame) {
    begin_pass(commands);
    bind(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, points, frame->set);
    vkCmdBindVertexBuffers(commands, 0, 1, &vertices.handle, &(VkDeviceSize){0});
    vkCmdDrawIndirect(commands, arguments.handle, 0, 1, 16); // the drawing call
    vkCmdEndRenderPass(commands);
}

static void record_blit(VkCommandBuffer commands, VkImage window) {
    const VkImageSubresourceLayers level = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    const VkImageBlit all = {level, {{0, 0, 0}, {SIDE, SIDE, 1}}, level, {{0, 0, 0}, {SIDE, SIDE, 1}}};
    transition(commands, window, (Scope){STAGE(TRANSFER), 0}, LAYOUT(UNDEFINED), TRANSFER_WRITES, LAYOUT(TRANSFER_DST_OPTIMAL));
    vkCmdBlitImage(commands, picture.handle, LAYOUT(TRANSFER_SRC_OPTIMAL), window, LAYOUT(TRANSFER_DST_OPTIMAL), 1, &all, VK_FILTER_NEAREST);
    transition(commands, window, TRANSFER_WRITES, LAYOUT(TRANSFER_DST_OPTIMAL), (Scope){STAGE(BOTTOM_OF_PIPE), 0}, LAYOUT(PRESENT_SRC_KHR));
}

static void record_readback(VkCommandBuffer commands) {
    VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {SIDE, SIDE, 1}};
    vkCmdCopyImageToBuffer(commands, picture.handle, LAYOUT(TRANSFER_SRC_OPTIMAL), readback.handle, 1, &all);
    memory_barrier(commands, TRANSFER_WRITES, (Scope){STAGE(HOST), ACCESS(HOST_READ)});
}

static void submit_drawing(const Frame *frame, uint32_t number) {
    VkSemaphore waits[2];
    VkPipelineStageFlags stages[2];
    uint32_t count = 0, image = 0;
    if (!has_fault("semaphore")) waits[count] = frame->simulated, stages[count++] = STAGE(COMPUTE_SHADER);
    if (swapchain) {
        CHECK(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, frame->acquired, VK_NULL_HANDLE, &image));
        waits[count] = frame->acquired, stages[count++] = STAGE(TRANSFER);
    }
    VkCommandBuffer commands = frame->drawing;
    begin(commands, number);
    record_culling(commands, frame);
    record_drawing(commands, frame);
    if (swapchain) record_blit(commands, window_images[image]);
    if (number == FRAMES - 1) record_readback(commands);
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkQueueSubmit(graphics.handle, 1, &(VkSubmitInfo){INFO(SUBMIT_INFO),
        .waitSemaphoreCount = count, .pWaitSemaphores = waits, .pWaitDstStageMask = stages,
        .commandBufferCount = 1, .pCommandBuffers = &commands,
        .signalSemaphoreCount = swapchain != NULL, .pSignalSemaphores = &drawn[image]}, frame->drawing_done));
    if (swapchain)
        CHECK(vkQueuePresentKHR(graphics.handle, &(VkPresentInfoKHR){INFO(PRESENT_INFO_KHR), .waitSemaphoreCount = 1,
            .pWaitSemaphores = &drawn[image], .swapchainCount = 1, .pSwapchains = &swapchain, .pImageIndices = &image}));
}

static void print_picture(void) {
    const uint32_t *texels = readback.mapped;
    uint32_t hash = 0, lit = 0;
    for (int i = 0; i < SIDE * SIDE; i++) hash = hash * 31 + texels[i], lit += texels[i] != 0;
    printf("%d queues, %u texels lit, hash %08x\n", compute.family == graphics.family ? 1 : 2, lit, hash);
}

int main(int argc, char **argv) {
    if (argc > 1) fault = argv[1];
    Display *display = XOpenDisplay(NULL);
    open_device(display != NULL);
    if (display) open_window(display);
    make_layout();
    make_picture();
    Frame frames[IN_FLIGHT];
    make_resources(frames);
    for (uint32_t number = 0; number < FRAMES; number++) {
        const Frame *frame = &frames[number % IN_FLIGHT];
        wait_and_reset(frame->simulation_done);
        wait_and_reset(frame->drawing_done);
        submit_simulation(frame, number);
        submit_drawing(frame, number);
    }
    CHECK(vkDeviceWaitIdle(device));
    print_picture();
}
