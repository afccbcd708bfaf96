//! Names the element that an access touched.

use warpscope_findings::{Address, Element, MemoryAccess};
use warpscope_kernel::{MemoryShape, SiteId, Storage, Target};
use warpscope_memory::{AllocationId, BufferRange, Descriptor, Dimension};
use warpscope_shader::{ImageType, ResourceKind};

use super::Describer;

/// Puts indices into a path such as `tile[{}][{}]`. One with its top bit set was negative.
pub fn fill(path: &str, indices: &[u32]) -> String {
    let mut pieces = path.split("{}");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for (position, piece) in pieces.enumerate() {
        text += &indices.get(position).map_or("..".into(), |&index| (index as i32).to_string());
        text += piece;
    }
    text
}

/// An element of an array or a structure.
pub fn indexed(path: &str, indices: &[u32]) -> Element {
    Element { name: fill(path, indices), indices: signed(indices) }
}

fn signed(indices: &[u32]) -> Vec<i32> {
    indices.iter().map(|index| index.cast_signed()).collect()
}

/// The indices with which an access touches the byte at this offset into its variable.
fn indices_at(shape: &MemoryShape, offset: u32) -> Vec<u32> {
    let mut positions: Vec<_> = (0..shape.indices.len()).collect();
    positions.sort_by_key(|&position| std::cmp::Reverse(shape.indices[position].stride));
    let (mut rest, mut indices) = (offset.saturating_sub(shape.offset), vec![0; positions.len()]);
    for position in positions {
        let index = shape.indices[position];
        let last = index.bound.map_or(u32::MAX, |bound| bound.saturating_sub(1));
        indices[position] = rest.checked_div(index.stride).unwrap_or(0).min(last);
        rest -= indices[position] * index.stride;
    }
    indices
}

impl Describer<'_> {
    /// The access by which a site touched a byte of an allocation, or else of shared memory.
    pub(super) fn access_at(
        &self,
        site: SiteId,
        allocation: Option<AllocationId>,
        byte: u32,
    ) -> MemoryAccess {
        let mut allocations = self.run.dispatch.allocations();
        let holder = allocations.find(|it| Some(it.id()) == allocation).map(|it| it.name());
        let element = self.element_of_variable(site, allocation, byte).unwrap_or_else(|| Element {
            name: format!("byte {byte} of {}", holder.unwrap_or("shared memory")),
            indices: Vec::new(),
        });
        let address = match holder {
            Some(name) => Address::Allocation { name: name.into(), byte },
            None => Address::Shared { byte },
        };
        MemoryAccess { mode: self.mode(site), element, address: Some(address) }
    }

    fn element_of_variable(
        &self,
        site: SiteId,
        allocation: Option<AllocationId>,
        byte: u32,
    ) -> Option<Element> {
        let access = self.access(site);
        let Target::Variable(id) = access.target else { return None };
        let variable = self.kernel.function.variable(id);
        let in_memory =
            |offset| access.memory().map(|shape| indexed(&shape.path, &indices_at(shape, offset)));
        let offset_in = |range: &BufferRange| {
            let offset = byte.checked_sub(range.offset)?;
            (Some(range.allocation.id()) == allocation && offset < range.len).then_some(offset)
        };
        let descriptors = match &variable.storage {
            Storage::Shared { bytes, .. } => return in_memory(byte.checked_sub(bytes.start)?),
            Storage::Resource(resource) => self.run.launch.bindings.get(resource.0 as usize)?,
            _ => return None,
        };
        descriptors.iter().find_map(|descriptor| match descriptor {
            Descriptor::Buffer(range) => in_memory(offset_in(range)?),
            Descriptor::Image(view) | Descriptor::Combined(view, _) => {
                view.levels.iter().find_map(|level| {
                    let texel = offset_in(&level.bytes)? / view.format.bytes();
                    let [width, height, _] = level.size;
                    let at = [texel % width, texel / width % height, texel / width / height];
                    Some(self.texel(site, &at, 0, &variable.name))
                })
            }
            Descriptor::Sampler(_) => None,
        })
    }

    /// The image that a site accesses, as the shader declares it.
    pub(super) fn image_type(&self, site: SiteId) -> Option<&ImageType> {
        let Target::Variable(id) = self.access(site).target else { return None };
        let Storage::Resource(id) = self.kernel.function.variable(id).storage else { return None };
        match &self.run.dispatch.shader.reflection.resources[id.0 as usize].kind {
            ResourceKind::StorageImage(image)
            | ResourceKind::Texture(image)
            | ResourceKind::CombinedSampler(image) => Some(image),
            _ => None,
        }
    }

    /// How many coordinates the site's image takes.
    pub(super) fn axes(&self, site: SiteId) -> usize {
        self.image_type(site).map_or(3, |image| {
            let layered = image.arrayed || image.dimension == Dimension::Cube;
            (image.dimension.axes() + usize::from(layered)).min(3)
        })
    }

    pub(super) fn texel(&self, site: SiteId, at: &[u32], level: u32, image: &str) -> Element {
        let indices = signed(&at[..self.axes(site).min(at.len())]);
        let at: Vec<_> = indices.iter().map(i32::to_string).collect();
        let at = if at.len() == 1 { at.join("") } else { format!("({})", at.join(", ")) };
        let level = if level == 0 { String::new() } else { format!(" at level {}", level as i32) };
        Element { name: format!("texel {at}{level} of {image}"), indices }
    }
}
