//! The bytes that an access touches, as a form with limits on its symbols, and whether two
//! invocations' accesses can touch the same byte.
//!
//! That question is put in the *differences* between the two invocations' symbols. Each limit on
//! both gives one on the difference, so every pair of accesses that meet is a solution. The work
//! then does not grow with the size of the dispatch.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_kernel::{Access, Instruction, Op, Shape, Storage, Target, Value};
use warpscope_memory::{AllocationId, BufferRange, Descriptor};

use super::Forecast;
use super::control::Guard;
use super::linear::{Bounds, Linear, Symbol, Terms, UNSIGNED, bounds_of, common_factor, factor_of};
use super::operations::ordering;
use super::solver::System;
use super::symbols::Meaning;

/// The solver's steps for one pair of accesses, and for a whole dispatch.
const STEPS_PER_PAIR: u32 = 400;
const STEPS_IN_ALL: u32 = 6000;
/// Of a descriptor array, where the element is not a constant.
const MOST_ELEMENTS: i128 = 16;

/// Which invocations are compared.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Among {
    Workgroup,
    Dispatch,
}

/// What one instruction touches through one descriptor.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reach {
    /// `None` for shared memory.
    pub allocation: Option<AllocationId>,
    /// The bound range or the variable, outside which an access does nothing.
    pub bytes: Range<u32>,
    pattern: usize,
    /// What is added to the pattern's terms.
    start: i128,
}

/// `span` bytes from the sum of the terms.
struct Pattern {
    terms: Terms,
    span: i128,
    limits: Limits,
    /// The bytes that it may touch, before the start is added.
    extent: Bounds,
}

#[derive(Default)]
pub struct Patterns {
    all: Vec<Pattern>,
    /// By an address's terms, span and facts. `None` if those facts cannot hold.
    numbers: FxHashMap<(Terms, u32, Vec<Fact>), Option<usize>>,
    /// The block that was asked about last, and the facts of its guards.
    guarded: (usize, Vec<Fact>),
    /// By two patterns and the distance between their starts.
    verdicts: FxHashMap<(usize, usize, i128, Among), bool>,
    steps: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Fact {
    Within(Linear, Bounds),
    NotZero(Linear),
}

impl Fact {
    fn form(&self) -> &Linear {
        let (Self::Within(form, _) | Self::NotZero(form)) = self;
        form
    }
}

/// The bounds of sums of symbols, and of each of those symbols alone. The factors of a sum have no
/// common divisor, and the first is positive.
struct Limits(BTreeMap<Terms, Bounds>);

impl Limits {
    fn of_symbol(&self, symbol: Symbol) -> Option<Bounds> {
        self.0.get(&[(symbol, 1)][..]).copied()
    }

    fn of(&self, terms: &[(Symbol, i128)]) -> Bounds {
        let implied = bounds_of(terms, |it| self.of_symbol(it).expect("each symbol has bounds"));
        self.0.get(terms).map_or(implied, |stated| stated.within(implied))
    }

    /// Adds a fact, with these terms in place of its own. False if it cannot hold.
    fn add(&mut self, fact: &Fact, mut terms: Terms) -> bool {
        let constant = fact.form().constant;
        let common = terms.first().map_or(1, |first| common_factor(&terms) * first.1.signum());
        terms.iter_mut().for_each(|term| term.1 /= common);
        let known = self.of(&terms);
        let narrowed = match fact {
            Fact::Within(_, bounds) => known.within(bounds.moved(-constant).divided(common)),
            Fact::NotZero(_) => {
                let is_zero = |end: i128| i128::from(end * common + constant == 0);
                Bounds::new(known.least + is_zero(known.least), known.most - is_zero(known.most))
            }
        };
        if narrowed != known {
            self.0.insert(terms, narrowed);
        }
        !narrowed.is_empty()
    }
}

/// An address that is being put together.
struct Address {
    allocation: Option<AllocationId>,
    bytes: Range<u32>,
    form: Linear,
    span: u32,
    facts: Vec<Fact>,
}

impl Address {
    fn new(allocation: Option<AllocationId>, bytes: Range<u32>) -> Self {
        Self { allocation, form: i128::from(bytes.start).into(), bytes, span: 0, facts: Vec::new() }
    }

    fn of(range: &BufferRange) -> Self {
        Self::new(Some(range.allocation.id()), range.bytes())
    }
}

impl Forecast<'_> {
    /// All that an access in a block may touch. `None` if that is not known.
    pub fn reaches(&mut self, block: usize, instruction: &Instruction) -> Option<Vec<Reach>> {
        let function = &self.kernel.function;
        let access = function.site_of(instruction)?.1.access()?;
        let Target::Variable(variable) = access.target else { return None };
        let (selector, operands) = instruction.args.split_first()?;
        let addresses = match &function.variable(variable).storage {
            Storage::Shared { bytes, .. } => {
                vec![self.in_memory(Address::new(None, bytes.clone()), access, operands)?]
            }
            _ => {
                let descriptors = self.launch.bindings.get(self.resource(variable)?)?;
                self.in_descriptors(descriptors, *selector, access, operands)?
            }
        };
        if self.patterns.guarded.0 != block {
            let guards = self.guards(block).into_iter();
            self.patterns.guarded = (block, guards.filter_map(|guard| self.fact(guard)).collect());
        }
        Some(addresses.into_iter().filter_map(|address| self.reach(address)).collect())
    }

    fn in_descriptors(
        &mut self,
        descriptors: &[Descriptor],
        selector: Value,
        access: &Access,
        operands: &[Value],
    ) -> Option<Vec<Address>> {
        let (bound, selector) =
            (Bounds::new(0, descriptors.len() as i128 - 1), self.form(selector));
        let selector = self.symbols.exact(&selector, bound)?;
        let elements = self.symbols.bounds(&selector).within(bound);
        (elements.most - elements.least < MOST_ELEMENTS).then_some(())?;
        let in_element = |element: i128| {
            let descriptor = &descriptors[element as usize];
            let mut address = match access.shape {
                Shape::Texel => self.in_image(descriptor, operands)?,
                _ => self.in_memory(Address::of(descriptor.buffer()?), access, operands)?,
            };
            address.facts.push(Fact::Within(selector.clone(), Bounds::new(element, element)));
            Some(address)
        };
        (elements.least..=elements.most).map(in_element).collect()
    }

    fn in_memory(
        &mut self,
        mut at: Address,
        access: &Access,
        indices: &[Value],
    ) -> Option<Address> {
        let shape = access.memory()?;
        let first = shape.parts.iter().map(|part| part.offset).min()?;
        at.form.constant += i128::from(shape.offset) + i128::from(first);
        at.span = shape.span() - first;
        for (index, &value) in shape.indices.iter().zip(indices) {
            self.add_index(&mut at, value, index.stride.into(), index.bound)?;
        }
        Some(at)
    }

    fn in_image(&mut self, descriptor: &Descriptor, coordinates: &[Value]) -> Option<Address> {
        let view = descriptor.image()?;
        let level = view.levels.get(self.word(coordinates[3])? as usize)?;
        let mut at = Address { span: view.format.bytes(), ..Address::of(&level.bytes) };
        let mut stride = i128::from(at.span);
        for (&value, size) in coordinates.iter().zip(level.size) {
            self.add_index(&mut at, value, stride, Some(size))?;
            stride *= i128::from(size);
        }
        Some(at)
    }

    /// Only an index that is in bounds touches anything, which rules out most wrapping.
    fn add_index(
        &mut self,
        at: &mut Address,
        index: Value,
        stride: i128,
        bound: Option<u32>,
    ) -> Option<()> {
        let fitting = (at.bytes.len() as i128).checked_div(stride)?;
        let inside = Bounds::new(UNSIGNED, bound.map_or(fitting, |it| i128::from(it) - 1));
        let index = self.form(index);
        let index = self.symbols.exact(&index, inside)?;
        at.form = std::mem::take(&mut at.form).plus(stride, &index);
        at.facts.extend(bound.map(|_| Fact::Within(index, inside)));
        Some(())
    }

    pub(super) fn fact(&mut self, Guard { op, operands, holds }: Guard) -> Option<Fact> {
        let order = ordering(op);
        (order.is_some() || matches!(op, Op::Eq | Op::Ne)).then_some(())?;
        let [a, b] = operands.map(|operand| self.form(operand));
        let Some((least, holding)) = order else {
            let form = self.symbols.inequality(&a, &b)?;
            let are_equal = holds == (op == Op::Eq);
            return Some(if are_equal {
                Fact::Within(form, Bounds::ZERO)
            } else {
                Fact::NotZero(form)
            });
        };
        let failing = Bounds { least: holding.most + 1, ..Bounds::ALL };
        let difference = self.symbols.difference(&a, &b, least)?;
        Some(Fact::Within(difference, if holds { holding } else { failing }))
    }

    /// Adds a form's symbols, and those that its digits are tied to.
    fn gather(&self, form: &Linear, symbols: &mut BTreeSet<Symbol>) {
        let mut pending: Vec<_> = form.symbols().collect();
        while let Some(symbol) = pending.pop() {
            if symbols.insert(symbol)
                && let Meaning::Digit { tie, .. } = self.symbols.meaning(symbol)
            {
                pending.extend(tie.symbols());
            }
        }
    }

    /// Whether a fact narrows anything that an address and the invocation's identity are made of.
    fn bears_on(&self, fact: &Fact, known: &BTreeSet<Symbol>) -> bool {
        let all = self.symbols.bounds(fact.form());
        let is_implied = match fact {
            Fact::Within(_, bounds) => all.within(*bounds) == all,
            Fact::NotZero(_) => !all.contains(0),
        };
        !is_implied && {
            let mut own = BTreeSet::new();
            self.gather(fact.form(), &mut own);
            own.difference(known)
                .all(|&it| matches!(self.symbols.meaning(it), Meaning::Digit { .. }))
        }
    }

    /// `None` if it touches nothing.
    fn reach(&mut self, at: Address) -> Option<Reach> {
        let mut symbols = BTreeSet::new();
        self.identity.iter().chain([&at.form]).for_each(|form| self.gather(form, &mut symbols));
        let facts = at.facts.iter().chain(&self.patterns.guarded.1);
        let facts = facts.filter(|fact| self.bears_on(fact, &symbols)).cloned().collect();
        let key = (at.form.terms, at.span, facts);
        let pattern = self.patterns.numbers.get(&key).copied().unwrap_or_else(|| {
            let pattern = self.pattern(&key, symbols);
            let number = pattern.is_some().then_some(self.patterns.all.len());
            self.patterns.all.extend(pattern);
            self.patterns.numbers.insert(key, number);
            number
        })?;
        Some(Reach { allocation: at.allocation, bytes: at.bytes, pattern, start: at.form.constant })
    }

    /// New names for an address's laps, so that two loops with one stride can be compared as one.
    fn name_laps(&self, address: &Terms) -> BTreeMap<Symbol, Symbol> {
        let laps = address.iter().filter(|it| *self.symbols.meaning(it.0) == Meaning::Lap);
        let by_stride: BTreeMap<u32, Symbol> =
            laps.filter_map(|&(lap, stride)| Some((stride.try_into().ok()?, lap))).collect();
        by_stride.into_iter().map(|(stride, lap)| (lap, Symbol::LapWithStride(stride))).collect()
    }

    /// `symbols` are those of the terms and of the invocation's identity.
    fn pattern(
        &self,
        (terms, span, facts): &(Terms, u32, Vec<Fact>),
        mut symbols: BTreeSet<Symbol>,
    ) -> Option<Pattern> {
        facts.iter().for_each(|fact| self.gather(fact.form(), &mut symbols));
        let names = self.name_laps(terms);
        let name = |symbol| names.get(&symbol).copied().unwrap_or(symbol);
        let renamed = |terms: &Terms| {
            let mut terms: Terms = terms.iter().map(|&(it, factor)| (name(it), factor)).collect();
            terms.sort_unstable();
            terms
        };
        let alone = symbols.iter().map(|&it| (vec![(name(it), 1)], self.symbols.range(it)));
        let mut limits = Limits(alone.collect());
        let ties = symbols.iter().filter_map(|&symbol| match self.symbols.meaning(symbol) {
            Meaning::Digit { tie, .. } => Some(Fact::Within(tie.clone(), Bounds::ZERO)),
            _ => None,
        });
        for fact in ties.chain(facts.iter().cloned()) {
            limits.add(&fact, renamed(&fact.form().terms)).then_some(())?;
        }
        let (terms, span) = (renamed(terms), i128::from(*span));
        let extent = limits.of(&terms).plus(Bounds::new(0, span - 1));
        Some(Pattern { terms, span, limits, extent })
    }

    /// Whether two different invocations may touch one byte, one by each access.
    pub fn may_meet(&mut self, a: &Reach, b: &Reach, among: Among) -> bool {
        if a.allocation != b.allocation
            || a.bytes.end <= b.bytes.start
            || b.bytes.end <= a.bytes.start
        {
            return false;
        }
        let Patterns { all, verdicts, steps, .. } = &mut self.patterns;
        let distance = b.start - a.start;
        if all[a.pattern].extent.within(all[b.pattern].extent.moved(distance)).is_empty() {
            return false;
        }
        *verdicts.entry((a.pattern, b.pattern, distance, among)).or_insert_with(|| {
            let pair = Pair::new([&all[a.pattern], &all[b.pattern]]);
            let allowed = STEPS_PER_PAIR.min(STEPS_IN_ALL - *steps);
            let mut left = allowed;
            let verdict = left == 0 || pair.may_meet(distance, &self.identity, among, &mut left);
            *steps += allowed - left;
            verdict
        })
    }
}

/// Two invocations' accesses, as a system for the solver.
struct Pair<'p> {
    patterns: [&'p Pattern; 2],
    system: System,
    /// For each symbol that both have: the variable for its value in the first less the second's.
    differences: BTreeMap<Symbol, usize>,
}

impl<'p> Pair<'p> {
    fn new(patterns: [&'p Pattern; 2]) -> Self {
        let (mut system, mut differences) = (System::default(), BTreeMap::new());
        let [a, b] = patterns.map(|pattern| &pattern.limits);
        for (terms, own) in &a.0 {
            if let [(symbol, _)] = terms[..]
                && let Some(other) = b.of_symbol(symbol)
            {
                differences.insert(symbol, system.add_variable(own.minus(other)));
            }
        }
        let sums = a.0.keys().chain(b.0.keys().filter(|&terms| !a.0.contains_key(terms)));
        for terms in sums.filter(|terms| terms.len() > 1) {
            let row =
                terms.iter().map(|(symbol, factor)| Some((*differences.get(symbol)?, *factor)));
            if let Some(row) = row.collect() {
                system.require(row, a.of(terms).minus(b.of(terms)));
            }
        }
        Self { patterns, system, differences }
    }

    /// The terms of the first address less those of the second.
    fn gap(&mut self) -> Vec<(usize, i128)> {
        let all = self.patterns.iter().flat_map(|pattern| &pattern.terms);
        let mut row = Vec::new();
        for symbol in all.map(|term| term.0).collect::<BTreeSet<_>>() {
            let [a, b] = self.patterns.map(|pattern| factor_of(&pattern.terms, symbol));
            if a == b {
                row.push((self.differences[&symbol], a));
                continue;
            }
            let bounds = self.patterns.map(|pattern| pattern.limits.of_symbol(symbol));
            let [first, second] =
                bounds.map(|it| self.system.add_variable(it.unwrap_or(Bounds::ZERO)));
            row.extend([(first, a), (second, -b)].into_iter().filter(|term| term.1 != 0));
            if let Some(&difference) = self.differences.get(&symbol) {
                self.system.require(vec![(first, 1), (second, -1), (difference, -1)], Bounds::ZERO);
            }
        }
        row
    }

    /// The second access starts `distance` bytes further on than the first.
    fn may_meet(
        mut self,
        distance: i128,
        identity: &[Linear; 4],
        among: Among,
        steps_left: &mut u32,
    ) -> bool {
        let ([a, b], gap) = (self.patterns, self.gap());
        self.system.require(gap, Bounds::new(1 - a.span, b.span - 1).moved(distance));
        let variables = |forms: &[Linear]| -> Vec<_> {
            forms.iter().flat_map(Linear::symbols).map(|it| self.differences[&it]).collect()
        };
        if among == Among::Workgroup {
            for axis in variables(&identity[1..]) {
                self.system.require(vec![(axis, 1)], Bounds::ZERO);
            }
        }
        self.system.may_solve(&variables(identity), steps_left)
    }
}
