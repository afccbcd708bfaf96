//! The memory that a dispatch can reach, known before it runs.

use warpscope_commands::Dispatch;
use warpscope_kernel::{Kernel, Storage, Target};
use warpscope_memory::{BufferRange, Descriptor};
use warpscope_shader::{Resource, ResourceKind};

pub struct BoundRange<'a> {
    /// `None` for memory behind device addresses.
    pub binding: Option<(&'a Resource, &'a Descriptor)>,
    /// Of an image, the first level.
    pub range: &'a BufferRange,
    pub writable: bool,
}

/// What the dispatch shares with other commands: push constants and loose uniforms travel with it.
pub fn declared(dispatch: &Dispatch) -> impl Iterator<Item = BoundRange<'_>> {
    bound(dispatch, |_| true, true)
}

/// As `declared`, but memory is writable only if the kernel has code that writes it.
pub fn compiled<'a>(
    dispatch: &'a Dispatch,
    kernel: &Kernel,
) -> impl Iterator<Item = BoundRange<'a>> {
    let function = &kernel.function;
    let (mut written, mut by_address) = (vec![false; dispatch.bindings.len()], false);
    let accesses = function.sites.iter().filter_map(|site| site.access());
    for access in accesses.filter(|access| access.kind.may_write()) {
        match access.target {
            Target::Variable(id) => {
                if let Storage::Resource(resource) = function.variable(id).storage
                    && let Some(flag) = written.get_mut(resource.0 as usize)
                {
                    *flag = true;
                }
            }
            Target::Pointer => written.fill(true),
            Target::Address => by_address = true,
        }
    }
    bound(dispatch, move |index| written[index], by_address)
}

fn bound(
    dispatch: &Dispatch,
    is_written: impl Fn(usize) -> bool,
    by_address: bool,
) -> impl Iterator<Item = BoundRange<'_>> {
    let resources = dispatch.shader.reflection.resources.iter().zip(&dispatch.bindings);
    let shared = resources.enumerate().filter(|(_, (resource, _))| {
        !matches!(resource.kind, ResourceKind::PushConstants(_) | ResourceKind::LooseUniform { .. })
    });
    let bound = shared.flat_map(move |(index, (resource, descriptors))| {
        let writable = !resource.read_only && is_written(index);
        descriptors.iter().filter_map(move |descriptor| {
            let range = match descriptor {
                Descriptor::Buffer(range) => range,
                Descriptor::Image(view) | Descriptor::Combined(view, _) => {
                    &view.levels.first()?.bytes
                }
                Descriptor::Sampler(_) => return None,
            };
            Some(BoundRange { binding: Some((resource, descriptor)), range, writable })
        })
    });
    let addressed = move |range| BoundRange { binding: None, range, writable: by_address };
    bound.chain(dispatch.addressed().map(addressed))
}
