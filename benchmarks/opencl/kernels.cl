// The twelve benchmark kernels in OpenCL C. The host defines N, and SUBGROUPS if it has them.

#define FLOATS global const float *a, global const float *b, global float *result
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

kernel void saxpy(FLOATS) {
    uint i = get_global_id(0);
    result[i] = 2.5f * a[i] + b[i];
}

kernel void reduce(FLOATS) {
    local float partial[256];
    uint lane = get_local_id(0);
    partial[lane] = a[get_global_id(0)];
    BARRIER;
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        BARRIER;
    }
    if (lane == 0) result[get_group_id(0)] = partial[0];
}

kernel void scan(FLOATS) {
    local float sums[1024];
    uint lane = get_local_id(0);
    sums[lane] = a[get_global_id(0)];
    BARRIER;
    for (uint reach = 1; reach < 1024; reach <<= 1) {
        float left = lane >= reach ? sums[lane - reach] : 0.0f;
        BARRIER;
        sums[lane] += left;
        BARRIER;
    }
    result[get_global_id(0)] = sums[lane];
}

kernel void matmul(FLOATS) {
    local float tile_a[16][16], tile_b[16][16];
    uint column = get_global_id(0), row = get_global_id(1);
    uint x = get_local_id(0), y = get_local_id(1);
    float sum = 0.0f;
    for (uint base = 0; base < N; base += 16) {
        tile_a[y][x] = a[row * N + base + x];
        tile_b[y][x] = b[(base + y) * N + column];
        BARRIER;
        for (uint k = 0; k < 16; ++k) sum += tile_a[y][k] * tile_b[k][x];
        BARRIER;
    }
    result[row * N + column] = sum;
}

kernel void transpose(FLOATS) {
    local float tile[32][33];
    uint x = get_local_id(0), y = get_local_id(1);
    uint left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (uint row = y; row < 32; row += 8) tile[row][x] = a[(top + row) * N + left + x];
    BARRIER;
    for (uint row = y; row < 32; row += 8) result[(left + row) * N + top + x] = tile[x][row];
}

// In scalars, since Intel's compiler vectorises the loop only then.
kernel void mandelbrot(FLOATS) {
    uint x = get_global_id(0), y = get_global_id(1);
    float cx = x * (3.0f / N) - 2.0f, cy = y * (3.0f / N) - 1.5f;
    float zx = 0.0f, zy = 0.0f;
    uint steps = 0;
    while (steps < 256 && zx * zx + zy * zy < 4.0f) {
        float next = zx * zx - zy * zy + cx;
        zy = 2.0f * zx * zy + cy;
        zx = next;
        ++steps;
    }
    result[y * N + x] = steps;
}

kernel void histogram(global const float *a, global const float *b, global uint *result) {
    local uint bins[256];
    uint lane = get_local_id(0);
    bins[lane] = 0;
    BARRIER;
    uint first = get_group_id(0) * 256 * 16 + lane;
    for (uint k = 0; k < 16; ++k) atomic_add(&bins[(uint)(a[first + k * 256] * 256.0f) & 255], 1);
    BARRIER;
    atomic_add(&result[lane], bins[lane]);
}

kernel void blur(FLOATS) {
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    float sum = 0.0f;
    for (int dy = -2; dy <= 2; ++dy)
        for (int dx = -2; dx <= 2; ++dx) {
            int2 at = clamp(pixel + (int2)(dx, dy), (int2)(0), (int2)(N - 1));
            sum += a[at.y * N + at.x];
        }
    result[pixel.y * N + pixel.x] = sum / 25.0f;
}

// With float3, `--uninitialized` crashes Oclgrind 21.10.
kernel void nbody(global const float4 *bodies, global const float *b, global float4 *pull) {
    local float4 others[256];
    uint lane = get_local_id(0);
    float4 self = bodies[get_global_id(0)];
    float4 sum = 0.0f;
    for (uint base = 0; base < N; base += 256) {
        others[lane] = bodies[base + lane];
        BARRIER;
        for (uint k = 0; k < 256; ++k) {
            float4 toward = others[k] - self;
            toward.w = 0.0f;
            float inverse = rsqrt(dot(toward, toward) + 0.01f);
            sum += toward * (others[k].w * inverse * inverse * inverse);
        }
        BARRIER;
    }
    pull[get_global_id(0)] = sum;
}

kernel void bitonic(FLOATS) {
    local float keys[512];
    uint lane = get_local_id(0), base = get_group_id(0) * 512;
    keys[lane] = a[base + lane];
    keys[lane + 256] = a[base + lane + 256];
    BARRIER;
    for (uint run = 2; run <= 512; run <<= 1) {
        for (uint gap = run >> 1; gap > 0; gap >>= 1) {
            uint low = 2 * lane - (lane & (gap - 1));
            float x = keys[low], y = keys[low + gap];
            if ((x > y) == ((low & run) == 0)) {
                keys[low] = y;
                keys[low + gap] = x;
            }
            BARRIER;
        }
    }
    result[base + lane] = keys[lane];
    result[base + lane + 256] = keys[lane + 256];
}

kernel void gather(FLOATS) {
    uint row = get_global_id(0);
    uint count = 1 + (uint)(b[row] * 15.0f);
    float sum = 0.0f;
    for (uint k = 0; k < count; ++k) sum += a[(uint)(b[(row * 7 + k) % N] * N) % N];
    result[row] = sum;
}

kernel void softmax(FLOATS) {
    local float per_subgroup[64];
    uint lane = get_local_id(0), first = get_group_id(0) * 1024 + lane;
    float weights[4];
    float sum = 0.0f;
    for (uint k = 0; k < 4; ++k) {
        weights[k] = exp(a[first + k * 256]);
        sum += weights[k];
    }
#ifdef SUBGROUPS
    uint subgroups = get_num_sub_groups();
    sum = sub_group_reduce_add(sum);
    if (get_sub_group_local_id() == 0) per_subgroup[get_sub_group_id()] = sum;
#else
    // Oclgrind has no subgroups, so the first of each 32 invocations adds up for them.
    local float sums[256];
    uint subgroups = 8;
    sums[lane] = sum;
    BARRIER;
    if (lane % 32 == 0) {
        for (uint k = 1; k < 32; ++k) sum += sums[lane + k];
        per_subgroup[lane / 32] = sum;
    }
#endif
    BARRIER;
    float total = 0.0f;
    for (uint s = 0; s < subgroups; ++s) total += per_subgroup[s];
    for (uint k = 0; k < 4; ++k) result[first + k * 256] = weights[k] / total;
}
