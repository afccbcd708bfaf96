//! Reads images through samplers, step for step as `memory::sample` does. Cubes, gradients and depth
//! comparisons are left to that.

use warpscope_kernel::{Sampling, Storage};
use warpscope_memory::{Dimension, Filter, Sampler, Wrap};

use super::images::Level;
use super::operations::SIGN;
use super::*;
use crate::analysis::{Access, Memory, Shape};

/// Positions among the instruction's arguments.
const SAMPLER: usize = 1;
const COORDINATES: usize = 2;
const OFFSETS: usize = 6;
const LOD: usize = 10;
/// A strip gives up on a point this many texels out, where floats no longer wrap exactly.
const FURTHEST: f32 = (1 << 21) as f32;

fn sampler_of(
    analysis: &Analysis<'_>,
    access: &Access<'_>,
    sampling: &Sampling,
) -> Option<Sampler> {
    let Storage::Resource(own) = analysis.function.variable(sampling.sampler).storage else {
        return None;
    };
    let memory = match access.memory {
        Memory::Bound { resource, .. } if resource == own.0 => access.memory,
        _ => Memory::Bound { resource: own.0, element: access.instruction.args[SAMPLER] },
    };
    let is_known =
        memory == access.memory || analysis.constant(access.instruction.args[SAMPLER]).is_some();
    analysis.binding(memory)?.sampler.filter(|_| is_known)
}

pub(crate) fn can_sample(
    analysis: &Analysis<'_>,
    access: &Access<'_>,
    sampling: &Sampling,
) -> bool {
    let args = &access.instruction.args;
    let is_small = |&offset: &ir::Value| {
        analysis.constant(offset).is_some_and(|it| (it as i32).unsigned_abs() < 1 << 10)
    };
    let knows_filter =
        |it: Sampler| it.magnify == it.minify || analysis.constant(args[LOD]).is_some();
    matches!(sampling.dimension, Dimension::D1 | Dimension::D2 | Dimension::D3 | Dimension::Rect)
        && !sampling.gradients
        && !sampling.compares
        && args[OFFSETS..][..3].iter().all(is_small)
        && sampler_of(analysis, access, sampling).is_some_and(knows_filter)
}

struct Request<'r> {
    access: &'r Access<'r>,
    sampling: &'r Sampling,
    sampler: Sampler,
    axes: usize,
}

impl Lowering<'_> {
    pub fn sample(&mut self, access: &Access<'_>, sampling: &Sampling) {
        let sampler =
            sampler_of(self.analysis, access, sampling).expect("only such samplers are admitted");
        let request = Request { access, sampling, sampler, axes: sampling.dimension.axes() };
        let channels = match sampling.gather {
            Some(channel) => self.gather_channel(&request, usize::from(channel & 3)),
            None => self.filter_levels(&request),
        };
        self.define_results(access, |_, channel| Lowered::Words(channels[channel]));
    }

    fn filter_levels(&mut self, request: &Request<'_>) -> [Wide; 4] {
        let (sampler, (format, levels)) = (request.sampler, self.format_of(request.access.memory));
        let given = self.words(request.access.instruction.args[LOD]);
        let [bias, least, most, zero, half, one, last] = [
            sampler.lod_bias,
            sampler.min_lod,
            sampler.max_lod,
            0.0,
            0.5,
            1.0,
            (levels - 1) as f32,
        ]
        .map(|it| self.real(it));
        let biased = self.operation(Op::FAdd, [given, bias]);
        let lod = self.chain(Op::FMax, Op::FMin, [biased, least, most]);
        let blends = |filter| filter == Filter::Linear && !format.is_integer();
        let magnifies = self.word_of(lod).is_none_or(|lod| f32::from_bits(lod) <= 0.0);
        let is_linear = blends(if magnifies { sampler.magnify } else { sampler.minify });
        let level =
            if levels == 1 { zero } else { self.chain(Op::FMax, Op::FMin, [lod, zero, last]) };
        let lower = self.operation(Op::FFloor, [level]);
        let fraction = self.operation(Op::FSub, [level, lower]);
        if !blends(sampler.mip) || self.word_of(fraction) == Some(0) {
            let raised = self.operation(Op::FAdd, [level, half]);
            let above = self.operation(Op::FCeil, [raised]);
            let nearest = self.operation(Op::FSub, [above, one]);
            return self.filter(request, nearest, is_linear);
        }
        let upper = self.chain(Op::FAdd, Op::FMin, [lower, one, last]);
        let (near, far) =
            (self.filter(request, lower, is_linear), self.filter(request, upper, is_linear));
        let (rest, is_whole) =
            (self.operation(Op::FSub, [one, fraction]), self.operation(Op::FEq, [fraction, zero]));
        std::array::from_fn(|channel| {
            let first = self.operation(Op::FMulAdd, [near[channel], rest, zero]);
            let blended = self.operation(Op::FMulAdd, [far[channel], fraction, first]);
            self.select(is_whole, near[channel], blended)
        })
    }

    /// By axis: the texel at `shift` texels from the position, and how far into it that point lies.
    fn texel_at(&mut self, request: &Request<'_>, level: &Level, shift: f32) -> Vec<(Wide, Wide)> {
        let args = &request.access.instruction.args;
        let in_texels =
            request.sampler.unnormalized || request.sampling.dimension == Dimension::Rect;
        let axis = |axis: usize| {
            let scale =
                if in_texels { self.real(1.0) } else { self.apply(P::ToFloat, [level.size[axis]]) };
            let (position, shift) = (self.words(args[COORDINATES + axis]), self.real(shift));
            let point = self.operation(Op::FMulAdd, [position, scale, shift]);
            let magnitude = self.with(P::And, point, !SIGN);
            let is_far = self.with(P::Greater, magnitude, FURTHEST.to_bits());
            self.forbid(is_far);
            let (floor, offset) =
                (self.operation(Op::FFloor, [point]), self.words(args[OFFSETS + axis]));
            let whole = self.apply(P::Truncate, [floor]);
            (self.apply(P::Add, [whole, offset]), self.operation(Op::FSub, [point, floor]))
        };
        (0..request.axes).map(axis).collect()
    }

    /// `number` is the level's, as a float.
    fn filter(&mut self, request: &Request<'_>, number: Wide, is_linear: bool) -> [Wide; 4] {
        let number = self.apply(P::Truncate, [number]);
        let level = self.level(request.access.memory, number);
        let first = self.texel_at(request, &level, if is_linear { -0.5 } else { 0.0 });
        if !is_linear {
            return self.corner(request, &level, &first, 0);
        }
        let (one, mut sums) = (self.real(1.0), [self.real(0.0); 4]);
        for corner in 0..1 << request.axes {
            let mut share =
                |(axis, &(_, fraction)): (usize, &(Wide, Wide))| match corner >> axis & 1 {
                    1 => fraction,
                    _ => self.operation(Op::FSub, [one, fraction]),
                };
            let shares = Vec::from_iter(first.iter().enumerate().map(&mut share));
            let weight = shares[1..]
                .iter()
                .fold(shares[0], |weight, &it| self.operation(Op::FMul, [weight, it]));
            // A texel of no weight counts for nothing, even if it is infinite.
            let counts = self.with(P::Single(FloatOp::Unequal), weight, 0);
            let is_finite = level.format.numeric != warpscope_memory::Numeric::Float
                && request.sampler.border.iter().all(|it| it.is_finite());
            for (sum, channel) in sums.iter_mut().zip(self.corner(request, &level, &first, corner))
            {
                let part = self.operation(Op::FMul, [channel, weight]);
                let part = if is_finite { part } else { self.apply(P::And, [part, counts]) };
                *sum = self.operation(Op::FAdd, [*sum, part]);
            }
        }
        sums
    }

    fn gather_channel(&mut self, request: &Request<'_>, channel: usize) -> [Wide; 4] {
        let zero = self.splat(0);
        let level = self.level(request.access.memory, zero);
        let first = self.texel_at(request, &level, -0.5);
        [0b10, 0b11, 0b01, 0b00].map(|corner| self.corner(request, &level, &first, corner)[channel])
    }

    /// The texel one further along each axis whose bit is set, after wrapping.
    fn corner(
        &mut self,
        request: &Request<'_>,
        level: &Level,
        first: &[(Wide, Wide)],
        corner: usize,
    ) -> [Wide; 4] {
        let (mut at, mut is_border) = ([self.splat(0); 3], self.splat(0));
        for (axis, &(index, _)) in first.iter().enumerate() {
            let index = self.with(P::Add, index, (corner >> axis & 1) as u32);
            at[axis] = self.wrap(request.sampler.wrap[axis], index, level.size[axis]);
            if request.sampler.wrap[axis] == Wrap::ClampToBorder {
                is_border = self.chain(Op::Ne, Op::Or, [at[axis], index, is_border]);
            }
        }
        if request.sampling.arrayed && request.axes < 3 {
            let wanted = self.words(request.access.instruction.args[COORDINATES + request.axes]);
            let (whole, last) = (
                self.operation(Op::FRoundEven, [wanted]),
                self.with(P::Sub, level.size[request.axes], 1),
            );
            at[request.axes] = self.chain(Op::FToU, Op::UMin, [whole, whole, last]);
        }
        let located = self.locate_texels(level, at, Shape::Scattered);
        let texel = self.read_texels(located, level.format);
        let border = request.sampler.border_texel(level.format);
        std::array::from_fn(|channel| {
            let border = self.splat(border[channel]);
            self.select(is_border, border, texel[channel])
        })
    }

    /// Past the border it gives the nearest texel.
    fn wrap(&mut self, mode: Wrap, index: Wide, size: Wide) -> Wide {
        let (last, zero) = (self.with(P::Sub, size, 1), self.splat(0));
        let mirror = |this: &mut Self, index: Wide| {
            let sign = this.with(P::SShr, index, 31);
            this.apply(P::Xor, [index, sign])
        };
        match mode {
            Wrap::ClampToEdge | Wrap::ClampToBorder => {
                self.chain(Op::SMax, Op::SMin, [index, zero, last])
            }
            Wrap::Repeat => self.remainder(index, size),
            Wrap::MirroredRepeat => {
                let period = self.times(size, 2);
                let within = self.remainder(index, period);
                let centred = self.apply(P::Sub, [within, size]);
                let distance = mirror(self, centred);
                self.apply(P::Sub, [last, distance])
            }
            Wrap::MirrorClampToEdge => {
                let distance = mirror(self, index);
                self.apply(P::SMin, [distance, last])
            }
        }
    }

    /// Never negative. The half keeps the quotient clear of whole numbers, where it could round over.
    fn remainder(&mut self, index: Wide, period: Wide) -> Wide {
        let ([whole, length], half) =
            ([index, period].map(|it| self.apply(P::ToFloat, [it])), self.real(0.5));
        let quotient = self.chain(Op::FAdd, Op::FDiv, [whole, half, length]);
        let floor = self.operation(Op::FFloor, [quotient]);
        let periods = self.apply(P::Truncate, [floor]);
        let start = self.apply(P::Mul, [periods, period]);
        self.apply(P::Sub, [index, start])
    }
}
