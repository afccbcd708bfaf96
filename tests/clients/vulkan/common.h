// What the Vulkan clients share: a device, resources, pipelines, and a picture to draw into.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define COUNT(array) ((uint32_t)(sizeof(array) / sizeof *(array)))
#define INFO(type) .sType = VK_STRUCTURE_TYPE_##type
#define STAGE(name) VK_PIPELINE_STAGE_##name##_BIT
#define ACCESS(name) VK_ACCESS_##name##_BIT
#define LAYOUT(name) VK_IMAGE_LAYOUT_##name
#define CHECK(call) check(call, #call)

enum { SIDE = 64, STORAGE_BUFFERS = 4 };

typedef struct {
    VkQueue handle;
    uint32_t family;
    VkCommandPool pool;
} Queue;

typedef struct {
    VkBuffer handle;
    void *mapped;
} Buffer;

typedef struct {
    VkImage handle;
    VkImageView view;
} Image;

typedef struct {
    VkPipelineStageFlags stages;
    VkAccessFlags access;
} Scope;

static VkInstance instance;
static VkPhysicalDevice gpu;
static VkDevice device;
// The two are the same where the driver has no family for compute alone.
static Queue graphics, compute;
// Every pipeline has this layout: the storage buffers, a storage image, a texture, and a pushed word.
static VkDescriptorSetLayout set_layout;
static VkPipelineLayout layout;
static VkDescriptorPool descriptors;
static Image picture;
static VkRenderPass pass;
static VkFramebuffer framebuffer;

static const VkImageSubresourceRange WHOLE_IMAGE = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static inline void fail(const char *what) {
    fprintf(stderr, "failed: %s\n", what);
    exit(2);
}

static inline void check(VkResult result, const char *call) {
    if (result < 0) fail(call);
}

static inline void name(VkObjectType type, void *handle, const char *text) {
    PFN_vkSetDebugUtilsObjectNameEXT set_name =
        (PFN_vkSetDebugUtilsObjectNameEXT)vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT");
    set_name(device, &(VkDebugUtilsObjectNameInfoEXT){INFO(DEBUG_UTILS_OBJECT_NAME_INFO_EXT),
        .objectType = type, .objectHandle = (uint64_t)handle, .pObjectName = text});
}

static inline void choose_families(void) {
    VkQueueFamilyProperties families[16];
    uint32_t count = COUNT(families);
    vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, families);
    for (uint32_t family = count; family-- > 0;)
        if (families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT) graphics.family = family;
    compute.family = graphics.family;
    for (uint32_t family = count; family-- > 0;)
        if ((families[family].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) == VK_QUEUE_COMPUTE_BIT)
            compute.family = family;
}

static inline void open_queue(Queue *queue) {
    vkGetDeviceQueue(device, queue->family, 0, &queue->handle);
    CHECK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){INFO(COMMAND_POOL_CREATE_INFO),
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, .queueFamilyIndex = queue->family}, NULL, &queue->pool));
}

static inline void open_device(bool presents) {
    const char *extensions[] = {"VK_EXT_debug_utils", "VK_KHR_surface", "VK_KHR_xlib_surface"};
    CHECK(vkCreateInstance(&(VkInstanceCreateInfo){INFO(INSTANCE_CREATE_INFO),
        .pApplicationInfo = &(VkApplicationInfo){INFO(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_1},
        .enabledExtensionCount = presents ? 3 : 1, .ppEnabledExtensionNames = extensions}, NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &gpu));
    if (!gpu) fail("there is no device");
    choose_families();
    float priority = 1;
    VkDeviceQueueCreateInfo queues[2];
    for (int i = 0; i < 2; i++)
        queues[i] = (VkDeviceQueueCreateInfo){INFO(DEVICE_QUEUE_CREATE_INFO),
            .queueFamilyIndex = i ? compute.family : graphics.family, .queueCount = 1, .pQueuePriorities = &priority};
    CHECK(vkCreateDevice(gpu, &(VkDeviceCreateInfo){INFO(DEVICE_CREATE_INFO),
        .queueCreateInfoCount = compute.family == graphics.family ? 1 : 2, .pQueueCreateInfos = queues,
        .enabledExtensionCount = presents, .ppEnabledExtensionNames = &(const char *){"VK_KHR_swapchain"}}, NULL, &device));
    open_queue(&graphics);
    open_queue(&compute);
}

static inline VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu, &memory);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (memory.memoryTypes[type].propertyFlags & flags) != flags)
        if (++type == memory.memoryTypeCount) fail("no memory type fits");
    VkDeviceMemory allocated;
    CHECK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){INFO(MEMORY_ALLOCATE_INFO),
        .allocationSize = needs.size, .memoryTypeIndex = type}, NULL, &allocated));
    return allocated;
}

// A buffer that is the target of copies is mapped, and any other is local to the device.
static inline Buffer make_buffer(const char *label, VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer buffer = {0};
    CHECK(vkCreateBuffer(device, &(VkBufferCreateInfo){INFO(BUFFER_CREATE_INFO), .size = size, .usage = usage},
        NULL, &buffer.handle));
    name(VK_OBJECT_TYPE_BUFFER, buffer.handle, label);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
    bool is_mapped = usage == VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkDeviceMemory memory = allocate(needs, is_mapped
        ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
        : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
    if (is_mapped) CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
    return buffer;
}

static inline Image make_image(const char *label, VkImageUsageFlags usage) {
    Image image;
    CHECK(vkCreateImage(device, &(VkImageCreateInfo){INFO(IMAGE_CREATE_INFO), .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM, .extent = {SIDE, SIDE, 1}, .mipLevels = 1, .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT, .usage = usage}, NULL, &image.handle));
    name(VK_OBJECT_TYPE_IMAGE, image.handle, label);
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image.handle, &needs);
    CHECK(vkBindImageMemory(device, image.handle, allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), 0));
    CHECK(vkCreateImageView(device, &(VkImageViewCreateInfo){INFO(IMAGE_VIEW_CREATE_INFO), .image = image.handle,
        .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = VK_FORMAT_R8G8B8A8_UNORM, .subresourceRange = WHOLE_IMAGE},
        NULL, &image.view));
    return image;
}

static inline void make_layout(void) {
    VkDescriptorSetLayoutBinding bindings[STORAGE_BUFFERS + 2];
    for (uint32_t i = 0; i < COUNT(bindings); i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_ALL, NULL};
    bindings[STORAGE_BUFFERS].descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    bindings[STORAGE_BUFFERS + 1].descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    CHECK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){INFO(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
        .bindingCount = COUNT(bindings), .pBindings = bindings}, NULL, &set_layout));
    CHECK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){INFO(PIPELINE_LAYOUT_CREATE_INFO),
        .setLayoutCount = 1, .pSetLayouts = &set_layout, .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, 4}}, NULL, &layout));
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 64 * STORAGE_BUFFERS},
        {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 64}, {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 64}};
    CHECK(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){INFO(DESCRIPTOR_POOL_CREATE_INFO),
        .maxSets = 64, .poolSizeCount = COUNT(sizes), .pPoolSizes = sizes}, NULL, &descriptors));
}

static inline VkDescriptorSet make_set(const Buffer buffers[STORAGE_BUFFERS], Image image) {
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &(VkDescriptorSetAllocateInfo){INFO(DESCRIPTOR_SET_ALLOCATE_INFO),
        .descriptorPool = descriptors, .descriptorSetCount = 1, .pSetLayouts = &set_layout}, &set));
    VkWriteDescriptorSet write = {INFO(WRITE_DESCRIPTOR_SET), .dstSet = set, .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
    for (; write.dstBinding < STORAGE_BUFFERS; write.dstBinding++) {
        write.pBufferInfo = &(VkDescriptorBufferInfo){buffers[write.dstBinding].handle, 0, VK_WHOLE_SIZE};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
    VkDescriptorImageInfo texels = {VK_NULL_HANDLE, image.view, LAYOUT(GENERAL)};
    write.pBufferInfo = NULL;
    write.pImageInfo = &texels;
    write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    CHECK(vkCreateSampler(device, &(VkSamplerCreateInfo){INFO(SAMPLER_CREATE_INFO)}, NULL, &texels.sampler));
    texels.imageLayout = LAYOUT(SHADER_READ_ONLY_OPTIMAL);
    write.dstBinding++;
    write.descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    return set;
}

// A pass clears the picture, and leaves it ready to be copied.
static inline void make_picture(void) {
    picture = make_image("picture", VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    VkSubpassDependency around[] = {
        {VK_SUBPASS_EXTERNAL, 0, STAGE(TRANSFER), STAGE(COLOR_ATTACHMENT_OUTPUT), 0, ACCESS(COLOR_ATTACHMENT_WRITE), 0},
        {0, VK_SUBPASS_EXTERNAL, STAGE(COLOR_ATTACHMENT_OUTPUT), STAGE(TRANSFER), ACCESS(COLOR_ATTACHMENT_WRITE), ACCESS(TRANSFER_READ), 0},
    };
    CHECK(vkCreateRenderPass(device, &(VkRenderPassCreateInfo){INFO(RENDER_PASS_CREATE_INFO),
        .attachmentCount = 1,
        .pAttachments = &(VkAttachmentDescription){.format = VK_FORMAT_R8G8B8A8_UNORM, .samples = VK_SAMPLE_COUNT_1_BIT,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .stencilLoadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
            .finalLayout = LAYOUT(TRANSFER_SRC_OPTIMAL)},
        .subpassCount = 1,
        .pSubpasses = &(VkSubpassDescription){.colorAttachmentCount = 1,
            .pColorAttachments = &(VkAttachmentReference){0, LAYOUT(COLOR_ATTACHMENT_OPTIMAL)}},
        .dependencyCount = COUNT(around), .pDependencies = around}, NULL, &pass));
    CHECK(vkCreateFramebuffer(device, &(VkFramebufferCreateInfo){INFO(FRAMEBUFFER_CREATE_INFO), .renderPass = pass,
        .attachmentCount = 1, .pAttachments = &picture.view, .width = SIDE, .height = SIDE, .layers = 1}, NULL, &framebuffer));
}

static inline void begin_pass(VkCommandBuffer commands) {
    vkCmdBeginRenderPass(commands, &(VkRenderPassBeginInfo){INFO(RENDER_PASS_BEGIN_INFO), .renderPass = pass,
        .framebuffer = framebuffer, .renderArea = {{0, 0}, {SIDE, SIDE}}, .clearValueCount = 1,
        .pClearValues = &(VkClearValue){{{0}}}}, VK_SUBPASS_CONTENTS_INLINE);
}

// The SPIR-V files are in the working folder.
static inline VkPipelineShaderStageCreateInfo load_stage(VkShaderStageFlagBits stage, const char *path) {
    static uint32_t words[1 << 14];
    FILE *file = fopen(path, "rb");
    if (!file) fail(path);
    size_t size = fread(words, 1, sizeof words, file);
    fclose(file);
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &(VkShaderModuleCreateInfo){INFO(SHADER_MODULE_CREATE_INFO),
        .codeSize = size, .pCode = words}, NULL, &module));
    return (VkPipelineShaderStageCreateInfo){INFO(PIPELINE_SHADER_STAGE_CREATE_INFO),
        .stage = stage, .module = module, .pName = "main"};
}

static inline VkPipeline compute_pipeline(const char *path) {
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &(VkComputePipelineCreateInfo){INFO(COMPUTE_PIPELINE_CREATE_INFO),
        .stage = load_stage(VK_SHADER_STAGE_COMPUTE_BIT, path), .layout = layout}, NULL, &pipeline));
    return pipeline;
}

// Draws a point for each vec4 in the vertex buffer, in the colour of the texture there.
static inline VkPipeline points_pipeline(void) {
    VkPipelineShaderStageCreateInfo stages[] = {
        load_stage(VK_SHADER_STAGE_VERTEX_BIT, "point.vert.spv"),
        load_stage(VK_SHADER_STAGE_FRAGMENT_BIT, "point.frag.spv"),
    };
    VkPipeline pipeline;
    CHECK(vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &(VkGraphicsPipelineCreateInfo){INFO(GRAPHICS_PIPELINE_CREATE_INFO),
        .stageCount = COUNT(stages), .pStages = stages, .layout = layout, .renderPass = pass,
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){INFO(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
            .vertexBindingDescriptionCount = 1,
            .pVertexBindingDescriptions = &(VkVertexInputBindingDescription){.stride = 16},
            .vertexAttributeDescriptionCount = 1,
            .pVertexAttributeDescriptions = &(VkVertexInputAttributeDescription){.format = VK_FORMAT_R32G32B32A32_SFLOAT}},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){INFO(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
            .topology = VK_PRIMITIVE_TOPOLOGY_POINT_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){INFO(PIPELINE_VIEWPORT_STATE_CREATE_INFO),
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, SIDE, SIDE, 0, 1},
            .scissorCount = 1, .pScissors = &(VkRect2D){{0, 0}, {SIDE, SIDE}}},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){INFO(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
            .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){INFO(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
            .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){INFO(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
            .attachmentCount = 1, .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}}},
        NULL, &pipeline));
    return pipeline;
}

static inline VkCommandBuffer make_commands(Queue queue) {
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){INFO(COMMAND_BUFFER_ALLOCATE_INFO),
        .commandPool = queue.pool, .commandBufferCount = 1}, &commands));
    return commands;
}

static inline void begin(VkCommandBuffer commands, uint32_t frame) {
    CHECK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){INFO(COMMAND_BUFFER_BEGIN_INFO)}));
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_ALL, 0, sizeof frame, &frame);
}

static inline void bind(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline, VkDescriptorSet set) {
    vkCmdBindPipeline(commands, point, pipeline);
    vkCmdBindDescriptorSets(commands, point, layout, 0, 1, &set, 0, NULL);
}

static inline void memory_barrier(VkCommandBuffer commands, Scope from, Scope to) {
    VkMemoryBarrier barrier = {INFO(MEMORY_BARRIER), .srcAccessMask = from.access, .dstAccessMask = to.access};
    vkCmdPipelineBarrier(commands, from.stages, to.stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static inline void transition(VkCommandBuffer commands, VkImage image, Scope from, VkImageLayout old, Scope to, VkImageLayout new) {
    VkImageMemoryBarrier barrier = {INFO(IMAGE_MEMORY_BARRIER), .srcAccessMask = from.access, .dstAccessMask = to.access,
        .oldLayout = old, .newLayout = new, .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, .image = image, .subresourceRange = WHOLE_IMAGE};
    vkCmdPipelineBarrier(commands, from.stages, to.stages, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static inline VkFence make_signalled_fence(void) {
    VkFence fence;
    CHECK(vkCreateFence(device, &(VkFenceCreateInfo){INFO(FENCE_CREATE_INFO), .flags = VK_FENCE_CREATE_SIGNALED_BIT}, NULL, &fence));
    return fence;
}

static inline void wait_and_reset(VkFence fence) {
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    CHECK(vkResetFences(device, 1, &fence));
}
