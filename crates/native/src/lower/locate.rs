//! Where the lanes of an access point, and the tests that keep them in bounds.
//!
//! Accesses whose indices differ by constants form a group, which is located and tested once. Its
//! varying indices are brought down to one. If that has a known shape, a few scalars stand for all
//! the lanes.

use smallvec::SmallVec;

use super::*;
use crate::analysis::{Access, Memory, Shape, Term, gcd};
use crate::parameters::{Count, Parameter, Property};

/// In bytes from lane to lane. Past the first a step is trusted only if constants make it.
const SURE_STEP: u64 = 256;
const LARGEST_STEP: u64 = 1 << 20;

pub(super) struct Group<'a> {
    /// Each with its distance from the first, by term.
    pub members: Vec<(Access<'a>, SmallVec<[i32; 2]>)>,
}

impl<'a> Group<'a> {
    pub fn of(access: &Access<'a>) -> Self {
        Self { members: vec![(access.clone(), access.terms.iter().map(|_| 0).collect())] }
    }

    pub fn leader(&self) -> &Access<'a> {
        &self.members[0].0
    }

    /// Returns whether it could join.
    pub fn admit(&mut self, analysis: &Analysis<'_>, access: &Access<'a>) -> bool {
        let distances = analysis.distances(self.leader(), access);
        distances.map(|distances| self.members.push((access.clone(), distances))).is_some()
    }

    /// The least distance of a term, and how much more the greatest is.
    fn range(&self, term: usize) -> (i32, u32) {
        let distances = self.members.iter().map(|(_, distances)| distances[term]);
        let (low, high) = distances.fold((0, 0), |(low, high), it| (it.min(low), it.max(high)));
        (low, high.abs_diff(low))
    }

    /// By member: the bytes from where the least indices point to where its parts count from.
    pub fn offsets(&self) -> Vec<u32> {
        let lows = Vec::from_iter((0..self.leader().terms.len()).map(|term| self.range(term).0));
        let offset = |(access, distances): &(Access<'_>, SmallVec<[i32; 2]>)| {
            let terms = access.terms.iter().zip(distances).zip(&lows);
            terms.fold(access.offset, |sum, ((term, distance), &low)| {
                sum + distance.abs_diff(low) * term.stride
            })
        };
        self.members.iter().map(offset).collect()
    }
}

/// What an index must stay below.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Known(u32),
    Within(Memory, Count),
    FromOrigin(Memory, Count),
}

#[derive(Clone)]
pub(super) enum Varying {
    Sum(Sum),
    Words(Wide),
}

/// Each lane points `varying + uniform` units on.
#[derive(Clone)]
pub(super) struct Index {
    pub varying: Varying,
    pub uniform: Value,
    pub unit: u32,
    pub limit: Limit,
    pub shape: Shape,
    /// `varying` in every lane of every batch, if that is known. The shape is then certain.
    pub fixed: Option<Vec<u32>>,
}

#[derive(Clone)]
pub(super) struct Located {
    pub pointer: Value,
    /// The same place in the record of what is defined.
    pub shadow: Option<Value>,
    /// For shared memory: a scalar that is zero while the record can be ignored.
    pub shadow_matters: Option<Value>,
    pub index: Option<Index>,
    /// The memory may be read wherever the pointer is known.
    pub is_constant: bool,
    /// No other thread touches it.
    pub is_own: bool,
    /// Only these of the active lanes take part.
    pub inside: Option<Wide>,
}

/// Where each band of lanes starts.
pub(super) struct Bands {
    pub lanes: usize,
    /// In bytes from lane to lane.
    pub step: u32,
    /// A scalar in units of `scale`, and more bytes.
    starts: SmallVec<[(Value, u32); 8]>,
    scale: u8,
    /// They hold only if the first scalar is below the second.
    pub test: Option<[Value; 2]>,
}

impl Bands {
    pub fn address(&self, start: Address, lane: usize) -> Address {
        let (index, bytes) = self.starts[lane / self.lanes];
        Address {
            index,
            scale: self.scale,
            ..start.plus(bytes + (lane % self.lanes) as u32 * self.step)
        }
    }
}

fn scale_of(unit: u32) -> u8 {
    if matches!(unit, 1 | 2 | 4 | 8) { unit as u8 } else { 1 }
}

impl Lowering<'_> {
    pub fn parameter(&mut self, parameter: Parameter) -> Value {
        let offset = self.parameters.list(&[parameter]);
        self.g.given(Class::Scalar, Source::Resident(Base::Frame, offset))
    }

    /// Of a binding. An element past the last gives the last's.
    pub fn property(&mut self, memory: Memory, property: Property) -> Value {
        let Memory::Bound { resource, element } = memory else {
            unreachable!("{memory:?} is not bound")
        };
        let of = |element| Parameter::Bound { resource, element, property };
        if let Some(element) = self.analysis.constant(element) {
            return self.parameter(of(element));
        }
        let count = self.analysis.conditions.elements(resource).len() as u32;
        let start = self.parameters.list(&Vec::from_iter((0..count).map(of)));
        let element = self.scalar(element);
        let index = self.g.scalar_with(ScalarOp::Choose(Condition::Below), element, count - 1);
        let address = Address { index, scale: 8, ..self.field(start) };
        self.g.load_constant(Form::Scalar(8), address)
    }

    /// The start of some memory, with no index yet.
    pub fn start_of(&mut self, memory: Memory, [pointer, shadow]: [Property; 2]) -> Located {
        let field = |this: &mut Self, offset| {
            this.g.given(Class::Scalar, Source::Resident(Base::Frame, offset))
        };
        let (mut shadow_matters, follows) = (None, self.analysis.follows_undefined());
        let (pointer, shadow) = match memory {
            Memory::Shared { .. } => {
                shadow_matters = follows.then(|| field(self, frame::SHARED_SHADOW));
                (field(self, frame::SHARED), shadow_matters)
            }
            Memory::Table { variable, .. } => (self.parameter(Parameter::Table(variable)), None),
            Memory::Bound { resource, element } => {
                let count = self.analysis.conditions.elements(resource).len() as u32;
                let args = [self.scalar(element), self.g.immediate(count)];
                self.g.branch(Condition::NotBelow, args, self.give_up);
                let has_shadow =
                    follows && self.analysis.binding(memory).is_some_and(|it| it.has_shadow);
                (self.property(memory, pointer), has_shadow.then(|| self.property(memory, shadow)))
            }
            Memory::Private { .. } => unreachable!("local arrays have a layout of their own"),
        };
        let is_own = matches!(memory, Memory::Shared { .. });
        Located {
            pointer,
            shadow,
            shadow_matters,
            index: None,
            is_constant: !(is_own && self.extent.saves_shared),
            is_own,
            inside: None,
        }
    }

    /// Runs `work` for the lanes that take part in an access, of which there may be none.
    pub fn for_inside<T>(&mut self, inside: Option<Wide>, work: impl FnOnce(&mut Self) -> T) -> T {
        let all = self.active;
        if let Some(inside) = inside {
            self.active = Lanes { vectors: self.apply(P::And, [all.vectors, inside]), bits: None };
        }
        let result = work(self);
        self.active = all;
        result
    }

    /// The bytes that come before the memory's own.
    pub fn origin_of(memory: Memory) -> u32 {
        if let Memory::Shared { start, .. } = memory { start } else { 0 }
    }

    fn limit_in(memory: Memory, count: Count) -> Limit {
        match memory {
            Memory::Shared { len, .. }
            | Memory::Private { len, .. }
            | Memory::Table { len, .. } => Limit::Known(count.within(len)),
            Memory::Bound { .. } => Limit::Within(memory, count),
        }
    }

    /// With so much taken off, down to zero.
    pub fn limit(&mut self, limit: Limit, less: u32) -> Value {
        match limit {
            Limit::Known(count) => self.g.immediate(count.saturating_sub(less)),
            Limit::Within(memory, count) => {
                self.property(memory, Property::Count(Count { less, ..count }))
            }
            Limit::FromOrigin(memory, count) => {
                self.property(memory, Property::CountFromOrigin(Count { less, ..count }))
            }
        }
    }

    /// Each term of a group's least indices with its limit, and the end of the group's last part.
    pub fn limits(&mut self, group: &Group<'_>) -> (Vec<(Term, Sum, Limit)>, u64) {
        let ends = group.members.iter().zip(group.offsets());
        let end = ends.map(|((access, _), offset)| offset + access.end() - access.offset).max();
        let (leader, end) = (group.leader(), u64::from(end.unwrap_or(0)));
        let (mut terms, mut reserve) = (Vec::new(), end);
        for (position, &term) in leader.terms.iter().enumerate().rev() {
            let (low, spread) = group.range(position);
            let mut sum = Sum::of(&self.sums, &self.analysis.function.values, term.index);
            sum.constant = sum.constant.wrapping_add_signed(low);
            let most = term.bound.map_or(u32::MAX, |bound| bound.saturating_sub(spread));
            let count = Count { reserve, stride: term.stride, most, less: 0 };
            terms.push((
                term,
                sum,
                if position == 0 {
                    Self::limit_in(leader.memory, count)
                } else {
                    Limit::Known(most)
                },
            ));
            reserve =
                reserve.saturating_add(u64::from(most.saturating_sub(1)) * u64::from(term.stride));
        }
        terms.reverse();
        (terms, end)
    }

    /// Gives up unless a uniform index is within its limit.
    pub fn checked_scalar(&mut self, sum: &Sum, limit: Limit) -> Value {
        let (index, limit) = (self.scalar_sum(sum, Self::scalar), self.limit(limit, 0));
        self.g.branch(Condition::NotBelow, [index, limit], self.give_up);
        index
    }

    /// Gives up later unless a varying one is. `is_own` says that the sum is the term's own index.
    pub fn check_term(&mut self, (term, sum, limit): &(Term, Sum, Limit), is_own: bool) {
        let ceiling = self.analysis.fixed(sum).and_then(|all| all.into_iter().max());
        let ceiling = ceiling.or(is_own.then(|| self.analysis.ceiling(term.index)));
        if !matches!((limit, ceiling), (&Limit::Known(count), Some(ceiling)) if ceiling < count) {
            let (words, limit) = (self.vector_sum(sum), self.limit(*limit, 0));
            self.require_below(words, limit);
        }
    }

    pub fn sum_varies(&self, sum: &Sum) -> bool {
        sum.atoms.iter().any(|&(atom, _)| self.analysis.varies(atom))
    }

    pub fn vector_sum(&mut self, sum: &Sum) -> Wide {
        let (varying, uniform) = sum.split(|atom| self.analysis.varies(atom));
        let mut total = self.splat(0);
        for (atom, factor) in varying.atoms {
            let words = self.words(atom);
            let (op, factor) = if factor == !0 { (P::Sub, 1) } else { (P::Add, factor) };
            let term = self.times(words, factor);
            total = self.apply(op, [total, term]);
        }
        let uniform = self.scalar_sum(&uniform, Self::scalar);
        let uniform = self.broadcast(uniform);
        self.apply(P::Add, [total, uniform])
    }

    /// Offsets within the result count from `origin_of` the memory.
    pub fn locate(&mut self, group: &Group<'_>) -> Located {
        let memory = group.leader().memory;
        let mut located = self.start_of(memory, [Property::Pointer, Property::Shadow]);
        let (terms, end) = self.limits(group);
        if let Some(covered) =
            self.analysis.binding(memory).and_then(|it| it.covered).filter(|_| terms.is_empty())
        {
            self.property(memory, Property::Covers(covered));
        }
        let is_outer_uniform = terms.first().is_some_and(|it| !self.sum_varies(&it.1));
        let (varying, uniform): (Vec<_>, Vec<_>) =
            terms.into_iter().partition(|it| self.sum_varies(&it.1));
        for (term, sum, limit) in &uniform {
            let index = self.checked_scalar(sum, *limit);
            let bytes = self.scalar_times(index, term.stride);
            let mut advance = |pointer| self.g.scalar(ScalarOp::Add64, &[pointer, bytes]);
            (located.pointer, located.shadow) =
                (advance(located.pointer), located.shadow.map(advance));
            located.is_constant = false;
        }
        let reach = |terms: &[(Term, Sum, Limit)]| {
            let last =
                |limit| if let Limit::Known(count) = limit { count.saturating_sub(1) } else { 0 };
            let each = terms
                .iter()
                .map(|(term, _, limit)| u64::from(last(*limit)) * u64::from(term.stride));
            each.fold(0, u64::saturating_add)
        };
        located.index = match &varying[..] {
            [] => None,
            [(term, sum, limit)] => Some(self.index(sum, term.stride, *limit)),
            several => {
                several.iter().for_each(|term| self.check_term(term, group.members.len() == 1));
                let unit = several.iter().map(|it| it.0.stride).fold(0, gcd);
                let sum = several
                    .iter()
                    .fold(Sum::default(), |all, (term, sum, _)| all.plus(sum, term.stride / unit));
                let count = Count {
                    reserve: reach(&uniform).saturating_add(end),
                    stride: unit,
                    most: u32::MAX,
                    less: 0,
                };
                let limit = match is_outer_uniform {
                    true => {
                        Limit::Known((reach(several) / u64::from(unit) + 1).try_into().unwrap_or(0))
                    }
                    false => Self::limit_in(memory, count),
                };
                Some(self.index(&sum, unit, limit))
            }
        };
        located
    }

    fn index(&mut self, sum: &Sum, unit: u32, limit: Limit) -> Index {
        let (varying, uniform) = sum.split(|atom| self.analysis.varies(atom));
        let fixed = self.analysis.fixed(&varying);
        let shape = fixed
            .as_ref()
            .map_or_else(|| self.analysis.guess(&varying), |it| self.analysis.shape_of(it));
        let factor = varying.atoms.iter().map(|it| it.1).fold(0, gcd);
        let is_sure = |step| fixed.is_some() || step <= factor;
        let shape = usable(shape, unit, is_sure);
        let uniform = self.scalar_sum(&uniform, Self::scalar);
        Index { varying: Varying::Sum(varying), uniform, unit, limit, shape, fixed }
    }

    pub fn varying_words(&mut self, index: &Index) -> Wide {
        match &index.varying {
            Varying::Sum(sum) => self.vector_sum(sum),
            Varying::Words(words) => *words,
        }
    }

    pub fn index_words(&mut self, index: &Index) -> Wide {
        let (varying, uniform) = (self.varying_words(index), self.broadcast(index.uniform));
        self.apply(P::Add, [varying, uniform])
    }

    /// Gives up unless the active lanes are in bounds. Returns each lane's offset with its scale.
    /// An inactive lane's is zero.
    pub fn checked_offsets(&mut self, index: &Index) -> (Wide, u8) {
        let (words, limit) = (self.index_words(index), self.limit(index.limit, 0));
        let (kept, limit) =
            (self.apply(P::And, [words, self.active.vectors]), self.broadcast(limit)[0]);
        let most = self.combine(P::UMax, kept);
        let least = self.g.lanewise(P::UMin, &[most, limit]);
        let is_past = self.g.lanewise(P::Equal, &[least, limit]);
        self.g.branch(Condition::Meet, [is_past; 2], self.give_up);
        let scale = scale_of(index.unit);
        (self.times(kept, index.unit / u32::from(scale)), scale)
    }

    /// All ones unless every lane holds.
    pub fn unless_all(&mut self, truths: Wide) -> Value {
        let all = self.combine(P::And, truths);
        let bits = self.g.scalar(ScalarOp::Signs, &[all]);
        self.g.scalar_with(ScalarOp::Compare(Condition::Unequal), bits, (1 << self.g.lanes) - 1)
    }

    /// The test that all of some scalars are below a limit, and that `failed` is zero.
    pub fn test_of(&mut self, starts: &[Value], failed: Value, limit: Value) -> [Value; 2] {
        let larger = ScalarOp::Choose(Condition::NotBelow);
        let worst =
            starts[1..].iter().fold(starts[0], |worst, &it| self.g.scalar(larger, &[worst, it]));
        [self.g.scalar(ScalarOp::Or, &[worst, failed]), limit]
    }

    pub fn bands(&mut self, index: &Index, band: usize, step: u32) -> Bands {
        let (lanes, band) = (self.g.lanes, band.min(self.extent.lanes));
        let firsts = (0..self.extent.lanes).step_by(band);
        let (mut failed, mut extras) = (self.g.immediate(0), vec![0; firsts.len()]);
        let anchors: Vec<_> = match (&index.fixed, &index.varying) {
            (Some(fixed), Varying::Sum(sum)) => {
                let known = self.constant_distances(fixed, band, index.unit);
                let count = if known.is_some() { 1 } else { firsts.len() };
                extras = known.unwrap_or(extras);
                let anchor = |first: usize| {
                    self.scalar_sum(sum, |this, atom| {
                        let words = this.words(atom);
                        this.g.lane(words[first / lanes], first % lanes)
                    })
                };
                firsts.take(count).map(anchor).collect()
            }
            _ => {
                let (words, steps) =
                    (self.varying_words(index), self.table(|lane| (lane % band) as u32 * step));
                let own = self.apply(P::Sub, [words, steps]);
                let first = self.each(|this, vector| {
                    let from = (vector * lanes / band * band) / lanes;
                    this.g.permute(words[from], |lane| lane & !(band - 1))
                });
                let is_alike = self.apply(P::Equal, [own, first]);
                failed = self.unless_all(is_alike);
                firsts.map(|first| self.g.lane(words[first / lanes], first % lanes)).collect()
            }
        };
        let reach = (band as u32 - 1) * step + extras.iter().max().unwrap_or(&0);
        let (starts, extra, test) = match self.proven_ceiling(index) {
            // This keeps them in bounds even if the register file were wrong.
            Some((ceiling, constant)) if let Some(most) = ceiling.checked_sub(reach) => {
                let least = ScalarOp::Choose(Condition::Below);
                (
                    Vec::from_iter(anchors.iter().map(|&it| self.g.scalar_with(least, it, most))),
                    constant,
                    None,
                )
            }
            _ => {
                let starts = Vec::from_iter(
                    anchors.iter().map(|&it| self.g.scalar(ScalarOp::Add, &[it, index.uniform])),
                );
                let limit = self.limit(index.limit, reach);
                let test = self.test_of(&starts, failed, limit);
                (starts, 0, Some(test))
            }
        };
        let scale = scale_of(index.unit);
        let start = |(band, own): (usize, u32)| {
            let start = starts[band.min(starts.len() - 1)];
            (self.scalar_times(start, index.unit / u32::from(scale)), (own + extra) * index.unit)
        };
        let starts = extras.into_iter().enumerate().map(start).collect();
        Bands { lanes: band, step: step * index.unit, starts, scale, test }
    }

    /// By band: how far it starts after the first, if that is the same in every strip.
    fn constant_distances(&self, fixed: &[u32], band: usize, unit: u32) -> Option<Vec<u32>> {
        let distances = |strip: &[u32]| {
            Vec::from_iter(strip.iter().step_by(band).map(|it| it.wrapping_sub(strip[0])))
        };
        let mut strips = fixed.chunks(self.extent.lanes).map(distances);
        let first = strips.next()?;
        let is_small = first.iter().all(|&it| u64::from(it) * u64::from(unit) < LARGEST_STEP);
        (is_small && strips.all(|it| it == first)).then_some(first)
    }

    /// If all lanes are known to be in bounds: the greatest varying part, and the uniform part.
    fn proven_ceiling(&self, index: &Index) -> Option<(u32, u32)> {
        let (ceiling, constant) =
            (*index.fixed.as_ref()?.iter().max()?, self.g.graph.word(index.uniform)?);
        let end = u64::from(ceiling) + u64::from(constant);
        let is_near = end * u64::from(index.unit) < LARGEST_STEP;
        matches!(index.limit, Limit::Known(count) if end < count.into() && is_near)
            .then_some((ceiling, constant))
    }
}

/// The shape as far as loads and stores gain from it. `is_sure` is asked about a long step.
pub(super) fn usable(shape: Shape, unit: u32, is_sure: impl Fn(u32) -> bool) -> Shape {
    match shape {
        Shape::Banded { band, step } => {
            let bytes = u64::from(step) * u64::from(unit);
            let is_trusted = bytes <= SURE_STEP || bytes <= LARGEST_STEP && is_sure(step);
            if is_trusted && (band > 4 || matches!(bytes, 0 | 4)) {
                shape
            } else {
                Shape::Scattered
            }
        }
        Shape::Near if unit == 4 => shape,
        _ => Shape::Scattered,
    }
}
