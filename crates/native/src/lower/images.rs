//! Loads and stores of texels, and the sizes of what is bound.

use warpscope_memory::Format;

use super::formats::texel_pieces;
use super::locate::{Index, Limit, Located, Varying, usable};
use super::scatter::Stored;
use super::*;
use crate::analysis::{Access, Memory, Shape};
use crate::conditions::MOST_LEVELS;
use crate::parameters::{Count, Parameter, Property};

/// The mip level that each lane uses.
#[derive(Clone)]
pub(super) struct Level {
    pub format: Format,
    pub size: [Wide; 3],
    start: Located,
    limit: Limit,
    /// Each lane's first byte, if the image has several levels.
    first_byte: Option<Wide>,
}

impl Lowering<'_> {
    /// With its number of levels.
    pub fn format_of(&self, memory: Memory) -> (Format, u32) {
        self.analysis.binding(memory).and_then(|it| it.format).expect("only images are admitted")
    }

    pub fn level(&mut self, memory: Memory, number: Wide) -> Level {
        let (format, levels) = self.format_of(memory);
        let count = Count {
            reserve: format.bytes().into(),
            stride: format.bytes(),
            most: u32::MAX,
            less: 0,
        };
        if levels == 1 {
            let start = self.start_of(memory, [Property::Pointer, Property::Shadow]);
            let size = [0, 1, 2].map(|axis| {
                let size = self.property(memory, Property::Size { axis });
                self.broadcast(size)
            });
            return Level {
                format,
                size,
                start,
                limit: Limit::Within(memory, count),
                first_byte: None,
            };
        }
        let start = self.start_of(memory, [Property::Origin, Property::ShadowOrigin]);
        let [x, y, z, first] = [0, 1, 2, 3].map(|axis| self.of_level(memory, axis, number));
        let limit = Limit::FromOrigin(memory, Count { stride: 1, ..count });
        Level { format, size: [x, y, z], start, limit, first_byte: Some(first) }
    }

    fn of_level(&mut self, memory: Memory, axis: u8, number: Wide) -> Wide {
        let Memory::Bound { resource, element } = memory else { unreachable!("images are bound") };
        let element = self.analysis.constant(element).expect("only such images are admitted");
        let pair = |first| Parameter::Bound {
            resource,
            element,
            property: Property::Levels { axis, first },
        };
        let start =
            self.parameters.list(&Vec::from_iter((0..MOST_LEVELS as u8).step_by(2).map(pair)));
        let firsts = (0..self.format_of(memory).1 as i32).step_by(self.g.lanes);
        let table = Vec::from_iter(firsts.map(|first| {
            self.g.given(Class::Vector, Source::Resident(Base::Frame, start + 4 * first))
        }));
        self.each(|this, vector| this.look_up(&table, number[vector]))
    }

    /// The coordinates are taken to be within the level. `shape` is that of the first.
    pub fn locate_texels(&mut self, level: &Level, [x, y, z]: [Wide; 3], shape: Shape) -> Located {
        let mut texel = z;
        for (coordinate, size) in [(y, level.size[1]), (x, level.size[0])] {
            let is_first = self.word_of(texel) == Some(0);
            texel = if is_first {
                coordinate
            } else {
                self.operation(Op::MulAdd, [texel, size, coordinate])
            };
        }
        let (mut unit, mut shape) = (level.format.bytes(), shape);
        if let Some(first) = level.first_byte {
            let bytes = self.times(texel, unit);
            texel = self.apply(P::Add, [bytes, first]);
            if let Shape::Banded { step, .. } = &mut shape {
                *step = step.saturating_mul(unit);
            }
            unit = 1;
        }
        let (uniform, shape) = (self.g.immediate(0), usable(shape, unit, |_| false));
        let index = Index {
            varying: Varying::Words(texel),
            uniform,
            unit,
            limit: level.limit,
            shape,
            fixed: None,
        };
        Located { index: Some(index), ..level.start.clone() }
    }

    /// With the format. Lanes outside the image are left out, or make the strip give up later if an
    /// observer is to hear of them.
    fn locate_access(&mut self, access: &Access<'_>) -> (Located, Format) {
        let (args, analysis) = (&access.instruction.args[1..5], self.analysis);
        let [x, y, z, number] = [0, 1, 2, 3].map(|at| self.words(args[at]));
        let (level, levels) = (self.level(access.memory, number), self.format_of(access.memory).1);
        let sizes = level.size.into_iter().chain([self.splat(levels)]);
        let mut is_outside = self.splat(0);
        for (coordinate, size) in [x, y, z, number].into_iter().zip(sizes) {
            // An empty image has room for no texel, which locating it finds.
            if self.word_of(coordinate) != Some(0) {
                let is_past = self.operation(Op::ULessEq, [size, coordinate]);
                is_outside = self.apply(P::Or, [is_outside, is_past]);
            }
        }
        let inside = (!analysis.conditions.watching.overruns).then(|| self.not(is_outside));
        if inside.is_none() {
            self.forbid(is_outside);
        }
        let shapes = args.iter().map(|&arg| match analysis.varies(arg) {
            true => analysis.guess(&Sum { atoms: [(arg, 1)][..].into(), constant: 0 }),
            false => Shape::Banded { band: usize::MAX, step: 0 },
        });
        let shape = shapes.reduce(|across, down| match (across, down) {
            (Shape::Banded { band, step }, Shape::Banded { band: other, step: 0 }) => {
                Shape::Banded { band: band.min(other), step }
            }
            (Shape::Near, Shape::Banded { band, step: 0 }) if band >= analysis.lanes => Shape::Near,
            _ => Shape::Scattered,
        });
        let located = self.locate_texels(&level, [x, y, z], shape.unwrap_or(Shape::Scattered));
        (Located { inside, ..located }, level.format)
    }

    /// `BufferBytes` or `ImageSize`.
    pub fn measure(&mut self, variable: VariableId, instruction: &ir::Instruction) {
        let memory =
            self.analysis.bound(variable, instruction.args[0]).expect("only bindings are admitted");
        instruction.args.iter().for_each(|&arg| self.require_defined(arg));
        self.start_of(memory, [Property::Pointer, Property::Shadow]);
        let Some(&level) = instruction.args.get(1) else {
            let bytes = self.property(memory, Property::Bytes);
            return self.define(instruction.results[0], Lowered::Scalar(bytes));
        };
        let (number, levels) = (self.words(level), self.format_of(memory).1);
        let levels = self.g.immediate(levels);
        if self.word_of(number) != Some(0) {
            self.require_below(number, levels);
        }
        for (axis, &result) in (0..).zip(&instruction.results) {
            let size = match axis {
                3 => Lowered::Scalar(levels),
                _ if self.format_of(memory).1 == 1 => {
                    Lowered::Scalar(self.property(memory, Property::Size { axis }))
                }
                _ => Lowered::Words(self.of_level(memory, axis, number)),
            };
            self.define(result, size);
        }
    }

    pub fn read_texels(&mut self, located: Located, format: Format) -> [Wide; 4] {
        let pieces = texel_pieces(format);
        let mut reader = self.reader(located, pieces.clone());
        let mut read = |piece| {
            let lowered = self.read(&mut reader, piece);
            self.as_words(lowered)
        };
        let words = Vec::from_iter(pieces.into_iter().map(&mut read));
        self.decode(format, &words)
    }

    pub fn load_texel(&mut self, access: &Access<'_>) {
        let (located, format) = self.locate_access(access);
        let inside = located.inside.unwrap_or_else(|| self.splat(!0));
        let channels = self.for_inside(located.inside, |this| this.read_texels(located, format));
        self.define_results(access, |this, channel| {
            Lowered::Words(this.apply(P::And, [channels[channel], inside]))
        });
    }

    pub fn prepare_texel(&mut self, access: &Access<'_>) -> (Located, Vec<Stored>) {
        let (located, format) = self.locate_access(access);
        let channels = [0, 1, 2, 3].map(|channel| self.words(access.data()[channel]));
        let mut pieces = Vec::new();
        for ((offset, bytes), words) in
            texel_pieces(format).into_iter().zip(self.encode(format, channels))
        {
            pieces.push(Stored { offset, bytes: 1 << bytes.ilog2(), words });
            if bytes == 3 {
                pieces.push(Stored {
                    offset: offset + 2,
                    bytes: 1,
                    words: self.with(P::UShr, words, 16),
                });
            }
        }
        (located, pieces)
    }
}
