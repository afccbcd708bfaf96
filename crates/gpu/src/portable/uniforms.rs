//! How push constants and OpenGL's loose uniforms reach a shader.

use warpscope_commands::Dispatch;
use warpscope_memory::Descriptor;
use warpscope_shader::spirv::Id;
use warpscope_shader::{Layout, ResourceKind};

/// What every device takes.
const PUSHED_BYTES: usize = 128;

/// Where a loose uniform's value is.
pub(crate) enum UniformSource {
    /// At this offset in the push constants.
    Pushed(u32),
    /// Compiled into the shader: arrays, which drivers also keep in constant memory, and
    /// whatever does not fit.
    Constant(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Uniforms {
    pub pushed: Vec<u8>,
    /// By variable.
    pub loose: Vec<(Id, Layout, UniformSource)>,
}

impl Uniforms {
    pub fn of(dispatch: &Dispatch) -> Self {
        let mut uniforms = Self::default();
        let resources = dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings);
        for (resource, bound) in resources.filter(|(resource, _)| resource.used) {
            let value = |layout: &Layout, initial: Option<&Vec<u8>>| {
                let mut bytes = match bound.first() {
                    Some(Descriptor::Buffer(range)) => range.to_vec(),
                    _ => initial.cloned().unwrap_or_default(),
                };
                bytes.resize((layout.size() as usize).next_multiple_of(4), 0);
                bytes
            };
            match &resource.kind {
                ResourceKind::PushConstants(layout) => uniforms.pushed = value(layout, None),
                ResourceKind::LooseUniform { layout, initial, .. } => {
                    let (bytes, offset) = (value(layout, initial.as_ref()), uniforms.pushed.len());
                    let is_words = layout.only_scalar().is_some_and(|scalar| scalar.bytes() == 4);
                    let fits = offset + bytes.len() <= PUSHED_BYTES;
                    let source = if is_words && fits && !matches!(layout, Layout::Array { .. }) {
                        uniforms.pushed.extend(bytes);
                        UniformSource::Pushed(offset as u32)
                    } else {
                        UniformSource::Constant(bytes)
                    };
                    uniforms.loose.push((resource.variable, layout.clone(), source));
                }
                _ => {}
            }
        }
        uniforms
    }

    /// The values that a pipeline is good for.
    pub fn constants(&self) -> Vec<Vec<u8>> {
        let constant = |(_, _, source): &(Id, Layout, UniformSource)| match source {
            UniformSource::Constant(bytes) => Some(bytes.clone()),
            UniformSource::Pushed(_) => None,
        };
        self.loose.iter().filter_map(constant).collect()
    }
}
