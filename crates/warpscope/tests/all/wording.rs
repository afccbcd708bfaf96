//! Findings name what the source names, and their help fits the fault.

use crate::support::{Ended, Folder, shader};

fn check(text: &str) -> Ended {
    Folder::with(&[("a.comp", text)]).run("check a.comp --groups 1").exits(1)
}

#[test]
fn a_constant_array_has_its_own_name() {
    let tables = "const uint K[3] = {1, 2, 3}; const uint M[2][2] = {{1, 2}, {3, 4}};";
    let read = |element: &str| check(&shader(tables, &format!("data[i] = {element};")));
    read("K[i % 4]").says("`K[i % 4]` is read").says("reads K[3]").says("`K` has 3 elements");
    read("K[K[i % 3]]").says("`K[K[i % 3]]` is read");
    read("M[1][i]").says("reads M[1][2]").says("`M[1]` has 2 elements");
}

#[test]
fn a_returned_variable_has_its_own_name() {
    let function = "uint f(uint i) { uint x; if (i == 0) x = 5; return x; }";
    check(&shader(function, "data[i] = f(i);")).says("`x` is read before it is written");
}

#[test]
fn a_compare_and_swap_loop_is_told_to_start_atomically() {
    let body = "uint old = data[0], seen;
        do { seen = old; old = atomicCompSwap(data[0], seen, seen + 1); } while (old != seen);";
    check(&shader("", body)).says("read the first value for the compare-and-swap atomically");
    let read_after = "atomicCompSwap(data[0], 0, i); data[i + 1] = data[0];";
    check(&shader("", read_after)).says("barrier();");
}

#[test]
fn a_product_of_matrices_asks_for_a_whole_subgroup() {
    let text = "#version 460
        #extension GL_KHR_memory_scope_semantics : enable
        #extension GL_KHR_cooperative_matrix : enable
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { float data[768]; };
        #define M(USE) coopmat<float, gl_ScopeSubgroup, 16, 16, USE>
        void main() {
            if (gl_LocalInvocationIndex >= 3) return;
            M(gl_MatrixUseA) a; coopMatLoad(a, data, 0, 16, 0);
            M(gl_MatrixUseB) b; coopMatLoad(b, data, 256, 16, 0);
            coopMatStore(coopMatMulAdd(a, b, M(gl_MatrixUseAccumulator)(0)), data, 512, 16, 0);
        }";
    check(text).says("needs a whole subgroup");
}
