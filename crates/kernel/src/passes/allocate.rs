//! Gives values registers, by linear scan over the order in which blocks run.
//!
//! Instructions write whole chunks of lanes, active or not. That is safe because a register is
//! reserved for as long as any lane needs it. Only moves along edges and `Keep` write under a mask.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::flow::{Flow, Loop};
use crate::*;

#[derive(Clone, Copy, Default)]
struct LiveRange {
    /// When the register is first written, and until when it must stay reserved.
    start: u32,
    end: u32,
    /// The last read, and the last within the loop that defines the value. Lanes that carry the
    /// value out of that loop count as reading it at the last exit.
    last_read: u32,
    last_read_in_loop: u32,
    read: bool,
    /// Other lanes are overwritten after `start` too.
    overwrites: bool,
}

struct Allocator<'f> {
    function: &'f Function,
    flow: &'f Flow,
    varies: &'f [bool],
    homes: Vec<usize>,
    /// By block: the positions of its start and of its terminator.
    spans: Vec<(u32, u32)>,
    lives: Vec<LiveRange>,
    /// Values that share a register, to save the moves between them.
    groups: Vec<Vec<Value>>,
    group_of: Vec<Option<usize>>,
}

pub(super) fn allocate(function: &Function, flow: &Flow, varies: &[bool]) -> Vec<Option<Register>> {
    let mut next = 0;
    let spans = function.blocks.iter().map(|block| {
        let start = next;
        next += 2 * (block.instructions.len() as u32 + 2);
        (start, next - 2)
    });
    let count = function.values.count();
    let mut allocator = Allocator {
        function,
        flow,
        varies,
        homes: function.defining_blocks(),
        spans: spans.collect(),
        lives: vec![LiveRange::default(); count],
        groups: Vec::new(),
        group_of: vec![None; count],
    };
    allocator.measure_lives();
    allocator.form_groups();
    allocator.scan()
}

impl Allocator<'_> {
    fn positions(&self, block: usize) -> impl Iterator<Item = u32> + use<> {
        (self.spans[block].0 + 2..).step_by(2)
    }

    fn measure_lives(&mut self) {
        let mut last_exit = vec![0; self.spans.len()];
        for (index, block) in self.function.blocks.iter().enumerate() {
            for edge in block.terminator.edges() {
                for left in self.flow.loops_left(index, edge.target.index()) {
                    last_exit[left.header] = self.spans[index].1;
                }
            }
        }
        for (index, block) in self.function.blocks.iter().enumerate() {
            for param in &block.params {
                let first_edge = self.flow.incoming[index][0].block;
                // Lanes that leave a loop early hold their value while it goes round again.
                let left = self.flow.loops_left(first_edge, index).last();
                let start = left.map_or(self.spans[first_edge].1, |l| self.spans[l.header].0);
                let headed = self.flow.loop_at(index);
                let end = headed.map_or(self.spans[index].0, |l| self.spans[l.latch].1);
                self.lives[param.index()] =
                    LiveRange { start, end, overwrites: headed.is_some(), ..LiveRange::default() };
            }
            for (i, position) in block.instructions.iter().zip(self.positions(index)) {
                i.args.iter().for_each(|&arg| self.read(arg, index, position, &last_exit));
                // Only an operation may write over its operands.
                let start = position + u32::from(matches!(i.kind, Kind::Op(_)));
                let kept = self.flow.loops_around(index).last().filter(|_| i.kind == Kind::Keep);
                let life = LiveRange {
                    start: kept.map_or(start, |l| self.spans[l.header].0),
                    end: start,
                    overwrites: true,
                    ..LiveRange::default()
                };
                i.results.iter().for_each(|result| self.lives[result.index()] = life);
            }
            block
                .terminator
                .uses()
                .for_each(|v| self.read(v, index, self.spans[index].1, &last_exit));
        }
    }

    fn read(&mut self, value: Value, block: usize, position: u32, last_exit: &[u32]) {
        let home = self.homes[value.index()];
        let entered = self.flow.loops_left(block, home).last();
        let position = match entered {
            // Constants and the prologue's results serve every workgroup.
            _ if home == 0 && block != 0 => u32::MAX,
            _ if self.function.values.source(value) != Source::Computed => u32::MAX,
            Some(entered) => self.spans[entered.latch].1 + 1,
            None => position,
        };
        let left = self.flow.loops_left(home, block).next();
        let life = &mut self.lives[value.index()];
        life.read = true;
        life.end = life.end.max(position);
        life.last_read = life.last_read.max(position);
        life.last_read_in_loop =
            life.last_read_in_loop.max(left.map_or(position, |l| last_exit[l.header]));
    }

    /// Whether no lane reads any value of a group from `position` in `block` on.
    fn is_dead(&self, group: usize, block: usize, position: u32) -> bool {
        self.groups[group].iter().rev().all(|member| {
            let life = self.lives[member.index()];
            let around = self.flow.innermost_loop(self.homes[member.index()]);
            let inside = around.is_some_and(|around| around.contains(block));
            position > if inside { life.last_read_in_loop } else { life.last_read }
        })
    }

    fn same_class(&self, a: Value, b: Value) -> bool {
        self.varies[a.index()] == self.varies[b.index()]
    }

    fn join(&mut self, value: Value, group: Option<usize>) {
        let group = group.unwrap_or_else(|| {
            self.groups.push(Vec::new());
            self.groups.len() - 1
        });
        self.groups[group].push(value);
        self.group_of[value.index()] = Some(group);
    }

    fn form_groups(&mut self) {
        for value in (0..self.lives.len() as u32).map(Value) {
            if self.lives[value.index()].read
                && self.function.values.source(value) != Source::Computed
            {
                self.join(value, None);
            }
        }
        for (index, block) in self.function.blocks.iter().enumerate() {
            for (position, &param) in block.params.iter().enumerate() {
                self.join(param, self.group_of_argument(index, position));
            }
            for &result in block.instructions.iter().flat_map(|i| &i.results) {
                if self.lives[result.index()].read {
                    let around = self.flow.innermost_loop(index);
                    self.join(result, around.and_then(|l| self.group_of_carrier(l, index, result)));
                }
            }
        }
    }

    /// A parameter takes over the register of its first edge's argument, if that is dead by then.
    fn group_of_argument(&self, block: usize, position: usize) -> Option<usize> {
        let first = self.flow.incoming[block][0];
        let arg = self.function.blocks[first.block].terminator.edges()[first.edge].args[position];
        let param = self.function.blocks[block].params[position];
        let group = self.group_of[arg.index()]?;
        let edge_position = self.spans[first.block].1;
        let spares_waiting_lanes = self.groups[group].iter().all(|member| {
            let life = self.lives[member.index()];
            let home = self.homes[member.index()];
            home != block && !(life.overwrites && life.start >= edge_position)
        });
        (self.varies[param.index()]
            && self.same_class(arg, param)
            && self.flow.loops_left(first.block, block).next().is_none()
            && spares_waiting_lanes
            && self.is_dead(group, block, self.spans[block].0))
        .then_some(group)
    }

    /// The next value of a loop's parameter is computed in place, if the last is dead by then.
    fn group_of_carrier(&self, around: Loop, block: usize, value: Value) -> Option<usize> {
        let back = self.flow.incoming[around.header].last()?;
        let args = &self.function.blocks[back.block].terminator.edges()[back.edge].args;
        let param =
            self.function.blocks[around.header].params[args.iter().position(|&a| a == value)?];
        let group = self.group_of[param.index()]?;
        (self.same_class(param, value)
            && self.is_dead(group, block, self.lives[value.index()].start))
        .then_some(group)
    }

    fn scan(&self) -> Vec<Option<Register>> {
        let span = |group: &[Value]| {
            let lives = group.iter().map(|member| self.lives[member.index()]);
            lives.fold((u32::MAX, 0), |(start, end), life| {
                (start.min(life.start), end.max(life.end))
            })
        };
        let mut order: Vec<_> = self.groups.iter().map(|group| (span(group), group)).collect();
        order.sort_by_key(|&((start, _), _)| start);

        let mut registers = vec![None; self.lives.len()];
        let mut pools: [Pool; 6] = Default::default();
        for ((start, end), group) in order {
            let uniform = !self.varies[group[0].index()];
            let pool = self.function.values.type_of(group[0]) as usize * 2 + usize::from(uniform);
            let register = Register { uniform, number: pools[pool].take(start, end) };
            group.iter().for_each(|member| registers[member.index()] = Some(register));
        }
        registers
    }
}

#[derive(Default)]
struct Pool {
    count: u32,
    /// The most recently freed is last, and likeliest to be in the cache.
    free: Vec<u32>,
    busy: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Pool {
    fn take(&mut self, start: u32, end: u32) -> u32 {
        while let Some(&Reverse((_, number))) =
            self.busy.peek().filter(|Reverse((end, _))| *end < start)
        {
            self.busy.pop();
            self.free.push(number);
        }
        let number = self.free.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        });
        self.busy.push(Reverse((end, number)));
        number
    }
}
