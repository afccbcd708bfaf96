//! Compiles GLSL and binds buffers of words.

use std::ops::Range;
use std::sync::Arc;

use warpscope_engine::{Compiling, Program, Simd};
use warpscope_kernel::Options;
use warpscope_memory::{Allocation, BufferRange, Descriptor};
use warpscope_shader::{Language, Shader};

/// `WARPSCOPE_SEEDS=FIRST..END` runs others than the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("WARPSCOPE_SEEDS") else { return usual };
    let (first, end) = range.split_once("..").expect("FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

pub fn shader(source: &str) -> Shader {
    let language = if source.contains("@compute") { Language::Wgsl } else { Language::Glsl };
    warpscope_shader::compile("test", source, language, &Default::default())
        .unwrap_or_else(|error| panic!("{error}\n{source}"))
}

pub fn program(shader: &Shader, options: Options, simd: Simd) -> Program {
    compiling(shader, options, simd, Compiling::Always)
}

pub fn compiling(shader: &Shader, options: Options, simd: Simd, when: Compiling) -> Program {
    let kernel = warpscope_kernel::compile_verified(shader, options, |_, _| {}).unwrap();
    Program::compiling(Arc::new(kernel), simd, when)
}

/// Buffers by binding number.
pub struct Buffers(Vec<BufferRange>);

impl Buffers {
    pub fn new(contents: &[&[u32]]) -> Self {
        let buffer = |words: &&[u32]| {
            let allocation = Allocation::from_bytes("buffer", bytemuck::cast_slice(words));
            BufferRange::whole(Arc::new(allocation.unwrap()))
        };
        Self(contents.iter().map(buffer).collect())
    }

    pub fn bindings(&self, shader: &Shader) -> Vec<Vec<Descriptor>> {
        (shader.reflection.resources.iter())
            .map(|r| vec![Descriptor::Buffer(self.0[r.binding.unwrap() as usize].clone())])
            .collect()
    }

    pub fn words(&self, binding: usize) -> Vec<u32> {
        self.0[binding].to_vec().as_chunks().0.iter().map(|b| u32::from_le_bytes(*b)).collect()
    }
}
