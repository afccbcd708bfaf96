// A Vulkan driver for tests: lavapipe, with a second queue family for compute alone. Both queues
// lead to lavapipe's only one, so a program must not submit a wait before its signal.
// $REAL_DRIVER is the path of lavapipe's library.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_icd.h>

// Each is called through `real_NAME`, and replaced by the function `NAME` below.
#define REPLACED(X) \
    X(GetPhysicalDeviceQueueFamilyProperties) X(GetPhysicalDeviceQueueFamilyProperties2) X(CreateDevice) \
    X(GetDeviceProcAddr) X(GetDeviceQueue) X(GetDeviceQueue2) X(CreateCommandPool) \
    X(QueueSubmit) X(QueueSubmit2) X(QueueWaitIdle)

#define DECLARE(name) static PFN_vk##name real_##name;
REPLACED(DECLARE)

static VkQueue real_queue;
static VK_LOADER_DATA second_queue = {.loaderMagic = ICD_LOADER_MAGIC};

static PFN_vkVoidFunction replace(const char *name, PFN_vkVoidFunction real);

static void *exported(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties *families) {
    *count = families && *count < 2 ? *count : 2;
    for (uint32_t i = 0; families && i < *count; i++) {
        real_GetPhysicalDeviceQueueFamilyProperties(gpu, &(uint32_t){1}, &families[i]);
        if (i == 1) families[i].queueFlags = VK_QUEUE_COMPUTE_BIT | VK_QUEUE_TRANSFER_BIT;
    }
}

static void GetPhysicalDeviceQueueFamilyProperties2(VkPhysicalDevice gpu, uint32_t *count, VkQueueFamilyProperties2 *families) {
    VkQueueFamilyProperties plain[2];
    GetPhysicalDeviceQueueFamilyProperties(gpu, count, families ? plain : NULL);
    for (uint32_t i = 0; families && i < *count; i++) families[i].queueFamilyProperties = plain[i];
}

static VkResult CreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *device) {
    VkDeviceQueueCreateInfo queue = info->pQueueCreateInfos[0];
    queue.queueFamilyIndex = 0;
    VkDeviceCreateInfo one = *info;
    one.queueCreateInfoCount = 1;
    one.pQueueCreateInfos = &queue;
    return real_CreateDevice(gpu, &one, allocator, device);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name) {
    return replace(name, real_GetDeviceProcAddr(device, name));
}

static void GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue) {
    real_GetDeviceQueue(device, 0, index, &real_queue);
    *queue = family == 0 ? real_queue : (VkQueue)&second_queue;
}

static void GetDeviceQueue2(VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *queue) {
    GetDeviceQueue(device, info->queueFamilyIndex, info->queueIndex, queue);
}

static VkResult CreateCommandPool(VkDevice device, const VkCommandPoolCreateInfo *info, const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    VkCommandPoolCreateInfo first = *info;
    first.queueFamilyIndex = 0;
    return real_CreateCommandPool(device, &first, allocator, pool);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    (void)queue;
    return real_QueueSubmit(real_queue, count, batches, fence);
}

static VkResult QueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence) {
    (void)queue;
    return real_QueueSubmit2(real_queue, count, batches, fence);
}

static VkResult QueueWaitIdle(VkQueue queue) {
    (void)queue;
    return real_QueueWaitIdle(real_queue);
}

static PFN_vkVoidFunction replace(const char *wanted, PFN_vkVoidFunction real) {
#define REPLACE(name) \
    if (real && (!strcmp(wanted, "vk" #name) || !strcmp(wanted, "vk" #name "KHR"))) { \
        real_##name = (PFN_vk##name)real; \
        return (PFN_vkVoidFunction)name; \
    }
    REPLACED(REPLACE)
    return real;
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((PFN_vkNegotiateLoaderICDInterfaceVersion)exported(__func__))(version);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    if (!strncmp(name, "vk_icd", strlen("vk_icd"))) return NULL;
    return replace(name, ((PFN_vkGetInstanceProcAddr)exported(__func__))(instance, name));
}

PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance instance, const char *name) {
    return replace(name, ((PFN_vkGetInstanceProcAddr)exported(__func__))(instance, name));
}
