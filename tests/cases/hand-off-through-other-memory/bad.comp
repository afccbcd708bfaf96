#version 450
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) nonprivate buffer B { uint data; };
layout(set = 0, binding = 1) buffer R { uint result; };
layout(set = 0, binding = 2, r32ui) uniform uimage1D flags;
const int BOTH = gl_StorageSemanticsBuffer | gl_StorageSemanticsImage;
void main() {
    if (gl_WorkGroupID.x == 0u) {
        data = 1u;
        imageAtomicStore(flags, 0, 1u, gl_ScopeDevice, BOTH, gl_SemanticsRelease | gl_SemanticsMakeAvailable);
    } else if (gl_WorkGroupID.x == 1u) {
        if (imageAtomicLoad(flags, 0, gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsAcquire) == 1u)
            imageAtomicStore(flags, 1, 1u, gl_ScopeDevice, 0, gl_SemanticsRelaxed);
    } else if (imageAtomicLoad(flags, 1, gl_ScopeDevice, BOTH, gl_SemanticsAcquire | gl_SemanticsMakeVisible) == 1u) {
        result = data;
    }
}
