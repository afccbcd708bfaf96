//! Source that crashes glslang is an error like any other.

use warpscope::Run;

use crate::support::{Folder, PREFIX_SUM, PREFIX_SUM_FIXED, shader};

/// The cast is on line 7.
fn crashing() -> String {
    shader("struct S { uint a; };", "S s = S(i);\ndata[i] = i + (uint) s;\ndata[i] += 1;")
}

#[test]
fn a_crash_costs_no_other_file_its_findings() {
    let folder = Folder::with(&[("a.comp", &crashing()), ("b.comp", PREFIX_SUM)]);
    folder.run("check .").exits(2).says("a.comp:7:").says("error[race]");
}

#[test]
fn a_program_that_uses_the_library_outlives_a_crash() {
    let error = Run::glsl(crashing()).check().unwrap_err();
    assert!(error.to_string().starts_with("shader.comp:7:"), "{error}");
    Run::glsl(PREFIX_SUM_FIXED).check().unwrap().assert_clean();
}
