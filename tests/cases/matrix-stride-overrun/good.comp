#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Results { float results[]; };
shared float stage[16 * 17];
void main() {
    uint t = gl_LocalInvocationIndex;
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sum =
        coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(2.0);
    if (gl_SubgroupID == 0u) {
        coopMatStore(sum, stage, 0, 17, gl_CooperativeMatrixLayoutColumnMajor);
    }
    barrier();
    results[gl_GlobalInvocationID.x] = stage[t % 16u];
}
