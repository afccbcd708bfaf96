// Each operation on cooperative matrices, in a shape that devices have, for `run --gpu --compare`.
// The numbers are small, so that every sum is exact. -D BFLOAT16 adds that type, and lavapipe needs
// -D SIDE=8 -D DEPTH=8.
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#ifdef BFLOAT16
#extension GL_EXT_bfloat16 : require
#endif
#ifndef SIDE
#define SIDE 16
#define DEPTH 32
#endif
layout(local_size_x = 64) in;

#define MATRIX(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, gl_MatrixUse##use>
#define SQUARE(type, use) MATRIX(type, SIDE, SIDE, use)
#define SUM(type) SQUARE(type, Accumulator)
const int BY_ROW = gl_CooperativeMatrixLayoutRowMajor, BY_COLUMN = gl_CooperativeMatrixLayoutColumnMajor;
const uint AREA = SIDE * SIDE;

layout(set = 0, binding = 0) buffer Floats { float floats[5 * AREA]; };
layout(set = 0, binding = 1) buffer Integers { int integers[AREA]; };
layout(set = 0, binding = 2) buffer Naturals { uint naturals[AREA]; };
shared float16_t halves[4 * AREA];
shared uvec4 words[AREA / 4];
#ifdef BFLOAT16
shared bfloat16_t truncated[4 * AREA];
#endif

uint hash(uint x) {
    x = (x ^ x >> 15) * 0x2c1b3c6du + 0x9e3779b9u;
    return (x ^ x >> 12) * 0x297a2d39u;
}

void main() {
    for (uint at = gl_LocalInvocationIndex; at < 4 * AREA; at += 64) {
        float value = float(hash(at) >> 28) - 8.0;
        halves[at] = float16_t(value);
        if (at < AREA / 4) words[at] = uvec4(hash(4 * at), hash(4 * at + 1), hash(4 * at + 2), hash(4 * at + 3));
#ifdef BFLOAT16
        truncated[at] = bfloat16_t(value * 0.25);
#endif
    }
    barrier();
    if (gl_SubgroupID != 0) return;

    SQUARE(float16_t, A) a;
    SQUARE(float16_t, B) b;
    SUM(float16_t) c;
    coopMatLoad(a, halves, 0, SIDE + 8, BY_ROW);
    coopMatLoad(b, halves, 2 * AREA, SIDE, BY_COLUMN);
    coopMatLoad(c, halves, 3 * AREA, SIDE, BY_ROW);
    SUM(float) wide = coopMatMulAdd(a, b, SUM(float)(c));
    coopMatStore(wide, floats, 0, SIDE, BY_ROW);
    coopMatStore(SUM(float)(coopMatMulAdd(a, b, c)), floats, AREA, SIDE, BY_COLUMN);
    coopMatStore(-wide * 0.5 + wide * SUM(float)(c) - wide / SUM(float)(4.0), floats, 2 * AREA, SIDE, BY_ROW);
    for (int i = 0; i < wide.length(); i++) wide[i] = max(wide[i], 3.0);
    coopMatStore(wide, floats, 3 * AREA, SIDE, BY_ROW);

    MATRIX(int8_t, SIDE, DEPTH, A) p;
    MATRIX(int8_t, DEPTH, SIDE, B) q;
    coopMatLoad(p, words, 0, 2, BY_ROW);
    coopMatLoad(q, words, 1, 2, BY_COLUMN);
    coopMatStore(coopMatMulAdd(p, q, SUM(int)(-7)), integers, 0, SIDE, BY_ROW);
    MATRIX(uint8_t, SIDE, DEPTH, A) u;
    MATRIX(uint8_t, DEPTH, SIDE, B) v;
    coopMatLoad(u, words, 0, 2, BY_ROW);
    coopMatLoad(v, words, 1, 2, BY_COLUMN);
    coopMatStore(coopMatMulAdd(u, v, SUM(uint)(7)), naturals, 0, SIDE, BY_COLUMN);

#ifdef BFLOAT16
    SQUARE(bfloat16_t, A) x;
    SQUARE(bfloat16_t, B) y;
    coopMatLoad(x, truncated, 0, SIDE, BY_COLUMN);
    coopMatLoad(y, truncated, AREA, SIDE, BY_ROW);
    coopMatStore(coopMatMulAdd(x, y, SUM(float)(0.5)), floats, 4 * AREA, SIDE, BY_ROW);
#endif
}
