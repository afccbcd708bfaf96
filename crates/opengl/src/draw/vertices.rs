//! The vertices, indices and arguments that a draw reads.

use std::ops::Range;

use warpscope_commands::DrawUse;

use super::Uses;
use super::indices::Indices;
use crate::driver::fixed_function::{self, VertexArray, element_bytes};
use crate::driver::{self, attribute, indexed, indexed_size, integer, type_bytes};
use crate::group::Group;
use crate::region::{Region, TO_END};

/// Each range is `None` where a buffer decides it.
#[derive(Default)]
pub struct Draw {
    vertices: Option<Range<usize>>,
    instances: Option<Range<usize>>,
    /// The use, the buffer's target, and the offset and size in it.
    buffers: Vec<(DrawUse, u32, usize, usize)>,
    indices: Option<Indices>,
    /// Its vertices come from the calls, or from a mesh shader.
    is_without_arrays: bool,
}

fn span(first: u32, count: u32) -> Option<Range<usize>> {
    Some(first as usize..first as usize + count as usize)
}

impl Draw {
    pub fn arrays(first: u32, count: u32) -> Self {
        Self { vertices: span(first, count), instances: span(0, 1), ..Self::default() }
    }

    pub fn without_arrays() -> Self {
        Self { is_without_arrays: true, ..Self::default() }
    }

    /// As many vertices as transform feedback has captured.
    pub fn captured() -> Self {
        Self { instances: span(0, 1), ..Self::default() }
    }

    pub fn elements(count: u32, kind: u32, offset: usize) -> Self {
        let bytes = count as usize * type_bytes(kind).0;
        let buffers = vec![(DrawUse::Indices, gl::ELEMENT_ARRAY_BUFFER, offset, bytes)];
        let indices = Some(Indices { count, bytes: type_bytes(kind).0, offset, base: 0 });
        Self { vertices: (count == 0).then_some(0..0), buffers, indices, ..Self::captured() }
    }

    /// This is added to each of its indices.
    pub fn based(self, base: i32) -> Self {
        Self { indices: self.indices.map(|indices| Indices { base, ..indices }), ..self }
    }

    /// Its indices are from `first` to `last`, before `base` is added.
    pub fn between(self, first: u32, last: u32, base: i32) -> Self {
        let [first, last] = [first, last].map(|index| index.saturating_add_signed(base) as usize);
        Self { vertices: self.vertices.clone().or(Some(first..last + 1)), ..self.based(base) }
    }

    pub fn indirect(is_indexed: bool, offset: usize, draws: u32, stride: u32) -> Self {
        let size = if is_indexed { 20 } else { 16 };
        let bytes =
            draws.checked_sub(1).map_or(0, |more| more as usize * size.max(stride as usize) + size);
        let mut buffers = vec![(DrawUse::Indirect, gl::DRAW_INDIRECT_BUFFER, offset, bytes)];
        if is_indexed {
            buffers.push((DrawUse::Indices, gl::ELEMENT_ARRAY_BUFFER, 0, TO_END));
        }
        Self { vertices: (draws == 0).then_some(0..0), buffers, ..Self::default() }
    }

    /// Of mesh shaders, whose arguments are at least two words.
    pub fn indirect_tasks(offset: usize) -> Self {
        let buffers = vec![(DrawUse::Indirect, gl::DRAW_INDIRECT_BUFFER, offset, 8)];
        Self { buffers, ..Self::without_arrays() }
    }

    pub fn instanced(self, first: u32, count: u32) -> Self {
        Self { instances: span(first, count), ..self }
    }

    pub fn counted(mut self, offset: usize) -> Self {
        self.buffers.push((DrawUse::Indirect, driver::PARAMETER_BUFFER, offset, 4));
        self
    }

    fn is_empty(&self) -> bool {
        [&self.vertices, &self.instances].into_iter().flatten().any(Range::is_empty)
    }

    /// From the array's first element that it reads to its last.
    fn part_of(&self, array: &VertexArray) -> Region {
        let elements = match array.divisor {
            0 => self.vertices.clone(),
            by => self.instances.clone().map(|all| all.start..all.start + all.len().div_ceil(by)),
        };
        let Some(elements) = elements else {
            return Region::bytes(array.buffer, array.start, TO_END);
        };
        let start = array.start.saturating_add(elements.start * array.stride);
        Region::bytes(array.buffer, start, (elements.len() - 1) * array.stride + array.element)
    }
}

fn generic_array(index: u32) -> Option<VertexArray> {
    let ask = |what| attribute(index, what);
    let is_enabled = ask(gl::VERTEX_ATTRIB_ARRAY_ENABLED) != 0;
    let buffer = is_enabled.then(|| ask(gl::VERTEX_ATTRIB_ARRAY_BUFFER_BINDING));
    let (buffer, binding) = (buffer.filter(|&buffer| buffer != 0)?, ask(gl::VERTEX_ATTRIB_BINDING));
    let relative = ask(gl::VERTEX_ATTRIB_RELATIVE_OFFSET) as usize;
    Some(VertexArray {
        buffer,
        start: indexed_size(gl::VERTEX_BINDING_OFFSET, binding).saturating_add(relative),
        stride: indexed(gl::VERTEX_BINDING_STRIDE, binding) as usize,
        element: element_bytes(
            ask(gl::VERTEX_ATTRIB_ARRAY_TYPE),
            ask(gl::VERTEX_ATTRIB_ARRAY_SIZE),
        ),
        divisor: indexed(gl::VERTEX_BINDING_DIVISOR, binding) as usize,
    })
}

impl Group {
    /// Says whether anything is drawn.
    pub(super) fn add_vertex_uses(
        &self,
        draws: impl IntoIterator<Item = Draw>,
        uses: &mut Uses,
    ) -> bool {
        let (mut arrays, mut draws_any) = (None, false);
        for mut draw in draws.into_iter().filter(|draw| !draw.is_empty()) {
            draws_any = true;
            uses.extend(draw.buffers.iter().map(|&(how, target, offset, size)| {
                (how, Region::bytes(driver::bound_buffer(target), offset, size))
            }));
            if !draw.is_without_arrays {
                let arrays = arrays.get_or_insert_with(|| self.vertex_arrays());
                // The host fills the rest of such a buffer meanwhile, so the true range is needed.
                if arrays.iter().any(|array| self.persistent_address(array.buffer).is_some()) {
                    let exact = draw.indices.as_ref().and_then(Indices::vertices);
                    draw.vertices = exact.or(draw.vertices);
                }
                uses.extend(arrays.iter().map(|array| (DrawUse::Vertices, draw.part_of(array))));
            }
        }
        draws_any
    }

    fn vertex_arrays(&self) -> Vec<VertexArray> {
        let fixed = self.context.has_fixed_function.then(fixed_function::vertex_arrays);
        let generic = (0..integer(gl::MAX_VERTEX_ATTRIBS)).filter_map(generic_array);
        generic.chain(fixed.unwrap_or_default()).collect()
    }
}
