//! What draws and framebuffer operations use of the resources that dispatches use.

use std::ops::Range;

use warpscope_commands::{Command, DrawUse};
use warpscope_memory::BufferRange;

use crate::Name;
use crate::bindings::DescriptorSource;
use crate::driver::{self, attachment, attribute, indexed, indexed_size, integer};
use crate::group::Group;
use crate::mirror::{Storage, TO_END};
use crate::transfer::Transfer;

const GRAPHICS_STAGES: [u32; 2] = [gl::VERTEX_SHADER, gl::FRAGMENT_SHADER];

/// Each range is `None` where a buffer decides it.
#[derive(Default)]
pub struct Draw {
    vertices: Option<Range<usize>>,
    instances: Option<Range<usize>>,
    /// The use, the buffer's target, and the offset and size in it.
    buffers: Vec<(DrawUse, u32, usize, usize)>,
}

fn span(first: u32, count: u32) -> Option<Range<usize>> {
    Some(first as usize..first as usize + count as usize)
}

impl Draw {
    pub fn arrays(first: u32, count: u32) -> Self {
        Self { vertices: span(first, count), instances: span(0, 1), ..Self::default() }
    }

    pub fn elements(count: u32, kind: u32, offset: usize) -> Self {
        let size = match kind {
            gl::UNSIGNED_BYTE => 1,
            gl::UNSIGNED_SHORT => 2,
            _ => 4,
        };
        let indices = (DrawUse::Indices, gl::ELEMENT_ARRAY_BUFFER, offset, count as usize * size);
        Self {
            vertices: (count == 0).then_some(0..0),
            instances: span(0, 1),
            buffers: vec![indices],
        }
    }

    pub fn indirect(is_indexed: bool, offset: usize, draws: u32, stride: u32) -> Self {
        let size = if is_indexed { 20 } else { 16 };
        let bytes =
            draws.checked_sub(1).map_or(0, |more| more as usize * size.max(stride as usize) + size);
        let mut buffers = vec![(DrawUse::Indirect, gl::DRAW_INDIRECT_BUFFER, offset, bytes)];
        buffers.extend(is_indexed.then_some((
            DrawUse::Indices,
            gl::ELEMENT_ARRAY_BUFFER,
            0,
            TO_END,
        )));
        Self { buffers, ..Self::default() }
    }

    pub fn instanced(self, first: u32, count: u32) -> Self {
        Self { instances: span(first, count), ..self }
    }

    pub fn counted(mut self, offset: usize) -> Self {
        self.buffers.push((DrawUse::Indirect, driver::PARAMETER_BUFFER, offset, 4));
        self
    }
}

impl Group {
    pub fn draw(&mut self, draw: Draw) {
        if self.mirrors.is_empty() {
            return;
        }
        let given = draw.buffers.iter().filter_map(|&(how, target, offset, size)| {
            Some((how, self.mirrors.buffer(driver::bound_buffer(target), offset, size)?))
        });
        let mut uses: Vec<_> = given.collect();
        let attributes =
            (0..integer(gl::MAX_VERTEX_ATTRIBS)).filter_map(|n| self.vertices(&draw, n));
        uses.extend(attributes.map(|range| (DrawUse::Vertices, range)));
        let mut programs = GRAPHICS_STAGES.map(driver::current_program).to_vec();
        programs.dedup();
        for program in programs.into_iter().filter(|&program| program != 0) {
            let slots = self.programs.draw_slots(program);
            uses.extend(slots.iter().filter_map(|slot| self.shader_use(slot)));
        }
        uses.extend(self.draw_attachments().into_iter().map(|range| (DrawUse::Framebuffer, range)));
        if !uses.is_empty() {
            self.note(Command::Draw(uses));
        }
    }

    pub fn draw_many(&mut self, counts: &[u32], kind: u32, offsets: &[usize]) {
        let parts = counts.iter().zip(offsets).map(|(&n, &at)| Draw::elements(n, kind, at).buffers);
        self.draw(Draw {
            buffers: parts.flatten().collect(),
            instances: span(0, 1),
            vertices: None,
        });
    }

    /// From an attribute's first element to the first byte of its last.
    fn vertices(&self, draw: &Draw, index: u32) -> Option<BufferRange> {
        if attribute(index, gl::VERTEX_ATTRIB_ARRAY_ENABLED) == 0 {
            return None;
        }
        let buffer = attribute(index, gl::VERTEX_ATTRIB_ARRAY_BUFFER_BINDING);
        self.mirrors.buffer(buffer, 0, 0)?;
        let binding = attribute(index, gl::VERTEX_ATTRIB_BINDING);
        let relative = attribute(index, gl::VERTEX_ATTRIB_RELATIVE_OFFSET) as usize;
        let start = indexed_size(gl::VERTEX_BINDING_OFFSET, binding).saturating_add(relative);
        let stride = indexed(gl::VERTEX_BINDING_STRIDE, binding) as usize;
        let elements = match indexed(gl::VERTEX_BINDING_DIVISOR, binding) as usize {
            0 => draw.vertices.clone(),
            divisor => {
                draw.instances.clone().map(|all| all.start..all.start + all.len().div_ceil(divisor))
            }
        };
        let Some(elements) = elements else { return self.mirrors.buffer(buffer, start, TO_END) };
        let size = elements.len().checked_sub(1)? * stride + 1;
        self.mirrors.buffer(buffer, start.saturating_add(elements.start * stride), size)
    }

    fn shader_use(&self, slot: &DescriptorSource) -> Option<(DrawUse, BufferRange)> {
        match *slot {
            DescriptorSource::Block { interface, .. } => {
                let (buffer, offset, size) = slot.buffer()?;
                let how = if interface == gl::UNIFORM_BLOCK {
                    DrawUse::Uniforms
                } else {
                    DrawUse::Storage
                };
                Some((how, self.mirrors.buffer(buffer, offset, size)?))
            }
            DescriptorSource::Sampler(unit, target) => {
                let (texture, _) = driver::unit_bindings(unit.get(), target);
                Some((DrawUse::Texture, self.level(texture, 0)?))
            }
            DescriptorSource::Image(unit, _) => {
                let [texture, level] = [gl::IMAGE_BINDING_NAME, gl::IMAGE_BINDING_LEVEL]
                    .map(|what| indexed(what, unit.get()));
                Some((DrawUse::Image, self.level(texture, level)?))
            }
            _ => None,
        }
    }

    fn level(&self, texture: Name, level: u32) -> Option<BufferRange> {
        match &self.mirrors.texture(texture)?.storage {
            Storage::Levels(_, view) => Some(view.levels.get(level as usize)?.bytes.clone()),
            Storage::Buffer(_, range, _) => Some(range.clone()),
        }
    }

    /// The attached layer, or the first of several.
    fn attached(&self, framebuffer: u32, point: u32) -> Option<BufferRange> {
        let ask = |what| attachment(framebuffer, point, what);
        let is_attachment = (gl::COLOR_ATTACHMENT0..=gl::COLOR_ATTACHMENT31).contains(&point);
        if !is_attachment || ask(gl::FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != gl::TEXTURE {
            return None;
        }
        let level = (
            ask(gl::FRAMEBUFFER_ATTACHMENT_OBJECT_NAME),
            ask(gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL),
        );
        let face = driver::cube_face(ask(gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE));
        let layer = face.unwrap_or_else(|| ask(gl::FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER));
        self.mirrors.texels(level, [0, 0, layer], [u32::MAX, u32::MAX, 1])
    }

    pub fn draw_attachments(&self) -> Vec<BufferRange> {
        let points = (0..integer(gl::MAX_DRAW_BUFFERS)).map(|n| integer(gl::DRAW_BUFFER0 + n));
        points.filter_map(|point| self.attached(gl::DRAW_FRAMEBUFFER, point)).collect()
    }

    fn read_attachment(&self) -> Option<BufferRange> {
        self.attached(gl::READ_FRAMEBUFFER, integer(gl::READ_BUFFER))
    }

    pub fn use_attachments(&mut self, ranges: Vec<BufferRange>) {
        if !ranges.is_empty() {
            self.note(Command::Draw(
                ranges.into_iter().map(|range| (DrawUse::Framebuffer, range)).collect(),
            ));
        }
    }

    pub fn read_pixels(&mut self, pointer: usize) {
        self.use_attachments(self.read_attachment().into_iter().collect());
        self.move_pixels(Transfer::ReadBack, None, pointer);
    }

    pub fn blit(&mut self, mask: u32) {
        if mask & gl::COLOR_BUFFER_BIT != 0 {
            self.use_attachments(
                self.read_attachment().into_iter().chain(self.draw_attachments()).collect(),
            );
        }
    }
}
