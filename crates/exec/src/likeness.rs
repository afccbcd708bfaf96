//! In what a dispatch is like others.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use warpscope_commands::{Dispatch, Groups, Origin};
use warpscope_memory::Descriptor;
use warpscope_shader::{ResourceKind, Shader};

/// How many bytes of each block of constants tell dispatches apart.
const CONSTANT_BYTES: usize = 256;

/// Hashes of a dispatch, each of which covers those before it.
#[derive(Clone, Copy)]
pub(crate) struct Likeness {
    /// The shader's code.
    pub code: u64,
    /// Its name, and the number of workgroups.
    pub size: u64,
    /// The calling place, and the memory that is bound.
    pub bindings: u64,
    /// The constants, which choose passes and offsets.
    pub variant: u64,
}

#[derive(Default)]
pub(crate) struct Hashes {
    /// By the shader's address, which the weak reference keeps from being reused.
    codes: FxHashMap<usize, (Weak<Shader>, u64)>,
    next_sweep: usize,
}

impl Hashes {
    /// `hidden` is a hash of the constants that the dispatch's descriptors do not hold.
    pub fn of(&mut self, origin: &Origin, dispatch: &Dispatch, hidden: u64) -> Likeness {
        let mut hasher = FxHasher::default();
        let code = self.code(&dispatch.shader);
        (code, &dispatch.shader.name).hash(&mut hasher);
        if let Groups::Direct(groups) = dispatch.groups {
            groups.hash(&mut hasher);
        }
        let size = hasher.finish();
        (origin, dispatch.base_group).hash(&mut hasher);
        hash_bindings(dispatch, &mut hasher);
        let bindings = hasher.finish();
        hidden.hash(&mut hasher);
        hash_constants(dispatch, &mut hasher);
        Likeness { code, size, bindings, variant: hasher.finish() }
    }

    fn code(&mut self, shader: &Arc<Shader>) -> u64 {
        if self.codes.len() >= self.next_sweep {
            self.codes.retain(|_, (shader, _)| shader.strong_count() > 0);
            self.next_sweep = 2 * self.codes.len() + 8;
        }
        let hash = || (Arc::downgrade(shader), FxBuildHasher.hash_one(&shader.words));
        self.codes.entry(Arc::as_ptr(shader).addr()).or_insert_with(hash).1
    }
}

fn descriptors(dispatch: &Dispatch) -> impl Iterator<Item = (&ResourceKind, &Descriptor)> {
    let resources = dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings);
    resources.flat_map(|(resource, bound)| bound.iter().map(|one| (&resource.kind, one)))
}

fn hash_bindings(dispatch: &Dispatch, hasher: &mut FxHasher) {
    if let Groups::Indirect(range) = &dispatch.groups {
        range.device_address().hash(hasher);
    }
    for (kind, descriptor) in descriptors(dispatch) {
        let range = match descriptor {
            Descriptor::Buffer(range) => range,
            Descriptor::Image(view) | Descriptor::Combined(view, _) => &view.levels[0].bytes,
            Descriptor::Sampler(_) => continue,
        };
        match kind {
            ResourceKind::PushConstants(_) | ResourceKind::LooseUniform { .. } => {}
            // Uniform blocks move through ring buffers.
            ResourceKind::UniformBuffer(_) => range.allocation.id().hash(hasher),
            _ => (range.device_address(), range.len).hash(hasher),
        }
    }
}

/// Its push constants and uniform blocks, as memory stands.
fn hash_constants(dispatch: &Dispatch, hasher: &mut FxHasher) {
    for (kind, descriptor) in descriptors(dispatch) {
        if let ResourceKind::PushConstants(layout) | ResourceKind::UniformBuffer(layout) = kind
            && let Descriptor::Buffer(range) = descriptor
        {
            let len = layout.size().min(range.len.into()).min(CONSTANT_BYTES as u64);
            let bytes = &mut [0; CONSTANT_BYTES][..len as usize];
            range.allocation.read(range.offset as usize, bytes);
            (range.offset, &*bytes).hash(hasher);
        }
    }
}
