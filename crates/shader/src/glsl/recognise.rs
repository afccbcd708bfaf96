//! Tells GLSL's compute shaders from its headers and its other stages, without compiling them.

use crate::language::ExtensionHint;
use crate::recognise::{Classification, ScannedFile};

/// Each of these is found in compute shaders, and otherwise only in mesh and task shaders.
const COMPUTE: [&str; 5] = [
    "local_size_*",
    "gl_GlobalInvocation*",
    "gl_LocalInvocation*",
    "gl_WorkGroup*",
    "gl_NumWorkGroups",
];

const MESH: [&str; 2] = ["GL_EXT_mesh_shader", "GL_NV_mesh_shader"];
const GRAPHICS: [&str; 13] = [
    "gl_Position",
    "gl_Frag*",
    "gl_Tess*",
    "gl_Launch*",
    "EmitVertex",
    "discard",
    "varying",
    "; in",
    "; out",
    ") out",
    "} out",
    "# include out",
    "rayPayloadInEXT",
];

pub(crate) fn classify(file: &ScannedFile) -> Option<Classification> {
    let (has_version, has_main) = (file.own.has(&["# version"]), file.has(&["void main"]));
    if file.hint == ExtensionHint::Ambiguous && !has_version && !has_main {
        return None;
    }
    // A header that all stages share may have code for compute shaders under an `#if`.
    let is_graphics = file.hint == ExtensionHint::OtherStage || file.own.has(&GRAPHICS);
    let is_partial = file.included.is_partial;
    let may_be_compute =
        file.own.has(&COMPUTE) || (file.has(&COMPUTE) || is_partial) && !is_graphics;
    let may_have_main = has_main || has_version && is_partial;
    let is_compute =
        file.hint == ExtensionHint::Compute || may_be_compute && may_have_main && !file.has(&MESH);
    Some(match (has_main, has_version) {
        _ if !is_compute => Classification::Other,
        (true, true) => Classification::Compute,
        (true, false) => Classification::BodyIfIncluded,
        (false, _) => Classification::HeaderIfIncluded,
    })
}
