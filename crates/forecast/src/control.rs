//! Which blocks can run in the dispatch, the comparisons that guard them, and the laps of loops.

use smallvec::SmallVec;
use warpscope_kernel::flow::{Incoming, Loop};
use warpscope_kernel::{Class, Kind, Op, Value};

use super::linear::{Bounds, Linear, Symbol, UNSIGNED, factor_of};
use super::operations::ordering;
use super::symbols::Meaning;
use super::{Definition, Forecast, is_copy};

/// How many blocks and values one search for guards may visit. Missing a guard is safe.
const GUARD_STEPS: u32 = 256;
/// How many operations deep a counter's update is followed.
const UPDATE_DEPTH: u32 = 6;

/// A comparison, and the result that it is known to have had.
#[derive(Clone, Copy)]
pub struct Guard {
    pub op: Op,
    pub operands: [Value; 2],
    pub holds: bool,
}

struct GuardSearch {
    found: Vec<Guard>,
    steps_left: u32,
}

impl GuardSearch {
    fn new() -> Self {
        Self { found: Vec::new(), steps_left: GUARD_STEPS }
    }

    fn take_step(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }
}

/// A condition with the result that selects something, unless that is chosen anyway.
type Choice = Option<(Value, bool)>;

impl Forecast<'_> {
    /// Closes the edges that no invocation takes. Those of later blocks count as open until then.
    pub(super) fn follow_control(&mut self) {
        for (index, block) in self.kernel.function.blocks.iter().enumerate() {
            self.is_live[index] = index == 0 || !self.entries(index).is_empty();
            if !self.is_live[index] {
                self.open_edges[index] = [false; 2];
                continue;
            }
            if let Some(around) = self.flow.loop_at(index) {
                self.lap(around);
            }
            if let Some(holds) = block.terminator.condition().and_then(|it| self.truth(it)) {
                self.open_edges[index] = [holds, !holds];
            }
        }
    }

    /// The open edges to a block, less its back edge.
    fn entries(&self, block: usize) -> SmallVec<[Incoming; 4]> {
        let is_open = |it: &&Incoming| it.block < block && self.open_edges[it.block][it.edge];
        self.flow.incoming[block].iter().filter(is_open).copied().collect()
    }

    fn argument(&self, from: Incoming, position: usize) -> Value {
        self.kernel.function.blocks[from.block].terminator.edges()[from.edge].args[position]
    }

    fn choice(&self, edge: Incoming) -> Choice {
        Some((self.kernel.function.blocks[edge.block].terminator.condition()?, edge.edge == 0))
    }

    fn back_edge(&self, around: Loop) -> Incoming {
        *self.flow.incoming[around.header].last().expect("a loop has a back edge")
    }

    /// Of a loop's parameters, only those that grow by a constant in each lap have a form.
    pub(super) fn parameter(&mut self, block: usize, position: usize) -> Option<Linear> {
        let mut growth = Linear::default();
        if let Some(around) = self.flow.loop_at(block) {
            let own = self.kernel.function.blocks[block].params[position];
            let next = self.argument(self.back_edge(around), position);
            let step = self.step(around, own, next, UPDATE_DEPTH)?;
            growth = growth.plus(step, &self.lap(around).into());
        }
        let entries = self.entries(block).into_iter();
        let forms: Vec<_> = entries.map(|from| self.form(self.argument(from, position))).collect();
        Some(self.symbols.either(&forms)?.plus(1, &growth).wrapped())
    }

    /// How far `value` is past the loop's parameter `own`, if that is a constant.
    fn step(&mut self, around: Loop, own: Value, value: Value, depth: u32) -> Option<i128> {
        if value == own {
            return Some(0);
        }
        let Definition::Result { instruction, .. } = self.definitions[value.index()] else {
            return None;
        };
        let (args, depth) = (&instruction.args, depth.checked_sub(1)?);
        let (counter, amount, sign) = match instruction.kind {
            kind if is_copy(kind) => return self.step(around, own, args[0], depth),
            Kind::Op(Op::Add) if self.is_invariant(around, args[0], depth) => (args[1], args[0], 1),
            Kind::Op(Op::Add) => (args[0], args[1], 1),
            Kind::Op(Op::Sub) => (args[0], args[1], -1),
            _ => return None,
        };
        // Asking for the form of any other amount could lead back to the parameter.
        self.is_invariant(around, amount, depth).then_some(())?;
        Some(self.step(around, own, counter, depth)? + sign * i128::from(self.word(amount)?))
    }

    fn is_invariant(&self, around: Loop, value: Value, depth: u32) -> bool {
        match self.definitions[value.index()] {
            Definition::None => true,
            Definition::Parameter { block, .. } => block < around.header,
            Definition::Result { block, .. } if block < around.header => true,
            Definition::Result { instruction, .. } => {
                let access = self.kernel.function.site_of(instruction).and_then(|it| it.1.access());
                (instruction.kind.is_pure() || access.is_some_and(|it| it.class == Class::Uniform))
                    && depth > 0
                    && instruction.args.iter().all(|&it| self.is_invariant(around, it, depth - 1))
            }
        }
    }

    /// The loop's count of laps. With nothing to end it, the count wraps as its counters do.
    fn lap(&mut self, around: Loop) -> Symbol {
        if let Some(&lap) = self.laps.get(&around.header) {
            return lap;
        }
        let lap = self.symbols.add(Meaning::Lap, Bounds::of_word(UNSIGNED));
        self.laps.insert(around.header, lap);
        let mut search = GuardSearch::new();
        self.assume_edge(self.back_edge(around), around.header, &mut search);
        for guard in search.found {
            if let Some(last) = self.failing_lap(guard, lap) {
                self.symbols.narrow(lap, Bounds::new(0, last));
            }
        }
        lap
    }

    /// A lap in which a guard of the back edge is bound to fail, so that no lap follows it.
    fn failing_lap(&mut self, guard: Guard, lap: Symbol) -> Option<i128> {
        let (least, holding) = ordering(guard.op)?;
        let [a, b] = guard.operands.map(|operand| self.form(operand));
        // The guard says that `low - high` is at most `slack`.
        let (low, high, slack) =
            if guard.holds { (a, b, holding.most) } else { (b, a, -holding.most - 1) };
        let is_rising = factor_of(&low.terms, lap) > 0;
        let (counter, limit) = if is_rising { (low, high) } else { (high, low) };
        let step = Some(factor_of(&counter.terms, lap)).filter(|&it| is_rising || it < 0)?;
        let word = Bounds::of_word(least);
        let start = self.symbols.exact(&counter.plus(-step, &lap.into()), word)?;
        let (start, limit) = (self.symbols.bounds(&start), self.symbols.word_bounds(&limit, least));
        let room = if is_rising { limit.most - start.least } else { start.most - limit.least };
        let last = ((room + slack).div_euclid(step.abs()) + 1).max(0);
        let end = start.moved(step * last);
        (end.within(word) == end).then_some(last)
    }

    /// Comparisons that an invocation has passed whenever it runs a block.
    pub(super) fn guards(&mut self, block: usize) -> Vec<Guard> {
        let mut search = GuardSearch::new();
        self.assume_block(block, 0, &mut search);
        search.found
    }

    /// Goes back from a block as far as its dominator `top`.
    fn assume_block(&mut self, mut block: usize, top: usize, search: &mut GuardSearch) {
        while block > top && search.take_step() {
            block = match self.entries(block)[..] {
                [only] => {
                    // A branch that all take the same way tells nothing.
                    if self.open_edges[only.block] == [true; 2] {
                        self.assume_choice(self.choice(only), search);
                    }
                    only.block
                }
                _ => self.flow.dominator[block],
            };
        }
    }

    fn assume_edge(&mut self, edge: Incoming, top: usize, search: &mut GuardSearch) {
        self.assume_choice(self.choice(edge), search);
        self.assume_block(edge.block, top, search);
    }

    fn assume_choice(&mut self, choice: Choice, search: &mut GuardSearch) {
        if let Some((condition, holds)) = choice {
            self.assume(condition, holds, search);
        }
    }

    /// Takes apart a condition whose result is known.
    fn assume(&mut self, condition: Value, holds: bool, search: &mut GuardSearch) {
        let instruction = match self.definitions[condition.index()] {
            _ if !search.take_step() => return,
            Definition::None => return,
            Definition::Parameter { block, position } => {
                return self.assume_parameter(block, position, holds, search);
            }
            Definition::Result { instruction, .. } => instruction,
        };
        let (selector, arms) = match (instruction.kind, &instruction.args[..]) {
            (kind, &[source, ..]) if is_copy(kind) => return self.assume(source, holds, search),
            (Kind::Op(Op::BoolNot), &[a]) => return self.assume(a, !holds, search),
            (Kind::Op(Op::BoolAnd), &[a, b]) => (a, [b, a]),
            (Kind::Op(Op::BoolOr), &[a, b]) => (a, [a, b]),
            (Kind::Op(Op::SelectBool), &[selector, a, b]) => (selector, [a, b]),
            (Kind::Op(op), &[a, b]) => {
                return search.found.push(Guard { op, operands: [a, b], holds });
            }
            _ => return,
        };
        let sides = [(true, arms[0]), (false, arms[1])].into_iter();
        let possible =
            sides.filter(|&(side, arm)| self.may_give(Some((selector, side)), arm, holds));
        if let [(side, arm)] = possible.collect::<Vec<_>>()[..] {
            self.assume(selector, side, search);
            if arm != selector {
                self.assume(arm, holds, search);
            }
        }
    }

    /// This is what `&&` and `||` become when their right side loads something.
    fn assume_parameter(
        &mut self,
        block: usize,
        position: usize,
        holds: bool,
        search: &mut GuardSearch,
    ) {
        if self.flow.loop_at(block).is_some() {
            return;
        }
        let mut possible = self.entries(block);
        possible
            .retain(|&mut it| self.may_give(self.choice(it), self.argument(it, position), holds));
        if let [only] = possible[..] {
            self.assume(self.argument(only, position), holds, search);
            self.assume_edge(only, self.flow.dominator[block], search);
        }
    }

    /// The same claim about a condition, with its negations and copies taken off.
    fn bare(&self, (mut condition, mut holds): (Value, bool)) -> (Value, bool) {
        while let Definition::Result { instruction, .. } = self.definitions[condition.index()]
            && let negates = instruction.kind == Kind::Op(Op::BoolNot)
            && (negates || is_copy(instruction.kind))
        {
            (condition, holds) = (instruction.args[0], holds != negates);
        }
        (condition, holds)
    }

    /// Whether a choice may be made, and its value then be `result`.
    fn may_give(&mut self, choice: Choice, value: Value, result: bool) -> bool {
        choice.is_none_or(|choice| self.bare(choice) != self.bare((value, !result)))
            && choice.is_none_or(|(condition, side)| self.truth(condition) != Some(!side))
            && self.truth(value) != Some(!result)
    }
}
