//! What depends, through data or control, on a chosen set of instructions. With those that differ
//! between lanes it finds the uniform values; other passes ask about workgroups and about polls.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::flow::{Flow, Loop};
use crate::*;

pub(super) struct Divergence {
    /// By value.
    pub varies: Vec<bool>,
    /// By block: whether it runs depends on a branch that varies.
    pub conditional: Vec<bool>,
    /// By header: the loop's number of passes varies.
    pub uneven: Vec<bool>,
    homes: Vec<usize>,
    /// By block: how the last walk stood when it got there. Without this, each of a loop's
    /// `break`s would walk the rest of the loop.
    walked: Vec<Option<Standing>>,
}

/// The loop around a walk's branch, and the places of a frontier whose labels all differ.
type Standing = (Option<Loop>, SmallVec<[Place; 2]>);

/// A block, or with a header the back edge from that block.
type Place = (usize, Option<usize>);

/// The longest frontier that is remembered.
const MOST_PLACES: usize = 8;

impl Divergence {
    /// `is_seed` is told whether the instruction's block is conditional.
    pub fn analyse(
        function: &Function,
        flow: &Flow,
        is_seed: impl Fn(&Instruction, bool) -> bool,
    ) -> Self {
        Self::analyse_except(function, flow, is_seed, |_| false)
    }

    /// The same, where some results are known not to vary.
    pub fn analyse_except(
        function: &Function,
        flow: &Flow,
        is_seed: impl Fn(&Instruction, bool) -> bool,
        is_exempt: impl Fn(Value) -> bool,
    ) -> Self {
        let blocks = function.blocks.len();
        let mut this = Self {
            varies: vec![false; function.values.count()],
            conditional: vec![false; blocks],
            uneven: vec![false; blocks],
            homes: function.defining_blocks(),
            walked: vec![None; blocks],
        };
        let mut followed = vec![false; blocks];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, block) in function.blocks.iter().enumerate() {
                for i in &block.instructions {
                    if i.results
                        .first()
                        .is_some_and(|&result| !this.varies[result.index()] && !is_exempt(result))
                        && (is_seed(i, this.conditional[index])
                            || i.args.iter().any(|&arg| this.varies_in(flow, arg, index)))
                    {
                        i.results.iter().for_each(|result| this.varies[result.index()] = true);
                    }
                }
                for edge in block.terminator.edges() {
                    for (&arg, param) in
                        edge.args.iter().zip(&function.blocks[edge.target.index()].params)
                    {
                        if !this.varies[param.index()] && this.varies_in(flow, arg, index) {
                            this.varies[param.index()] = true;
                            changed |= edge.target.index() <= index;
                        }
                    }
                }
                let condition = block.terminator.condition();
                if !followed[index] && condition.is_some_and(|c| this.varies_in(flow, c, index)) {
                    (followed[index], changed) = (true, true);
                    this.follow_branch(function, flow, index);
                }
            }
        }
        this
    }

    /// Whether a value varies as `block` sees it.
    pub fn varies_in(&self, flow: &Flow, value: Value, block: usize) -> bool {
        self.varies[value.index()] || self.escapes(flow, value, block)
    }

    /// Whether an instruction of `block` runs, or with what arguments, depends on what varies.
    pub fn steers(&self, flow: &Flow, instruction: &Instruction, block: usize) -> bool {
        self.conditional[block] || instruction.args.iter().any(|&a| self.varies_in(flow, a, block))
    }

    fn escapes(&self, flow: &Flow, value: Value, block: usize) -> bool {
        flow.loops_left(self.homes[value.index()], block).any(|left| self.uneven[left.header])
    }

    /// Walks from a branch, labelling each path, until one path is left. Where labels meet, which
    /// edge was taken varies, and so do the parameters.
    fn follow_branch(&mut self, function: &Function, flow: &Flow, branch: usize) {
        let mut walk = Walk { function, frontier: BTreeMap::new(), labels: 0, branch };
        for edge in function.blocks[branch].terminator.edges() {
            let label = walk.fresh_label();
            walk.take(&mut self.varies, branch, edge, label);
        }
        while walk.frontier.len() > 1 {
            if let Some(places) = walk.distinct_places() {
                let (next, standing) = (places[0].0, Some((flow.innermost_loop(branch), places)));
                if self.walked[next] == standing {
                    return;
                }
                self.walked[next] = standing;
            }
            match walk.frontier.pop_first().expect("the frontier is not empty") {
                ((block, None), label) => {
                    self.conditional[block] = true;
                    let edges = function.blocks[block].terminator.edges();
                    edges.iter().for_each(|edge| walk.take(&mut self.varies, block, edge, label));
                    if edges.is_empty() {
                        walk.end_at((function.blocks.len(), None));
                    }
                }
                ((_, Some(header)), _) if self.uneven[header] => return,
                ((_, Some(header)), _) => {
                    let around = flow.loop_at(header).expect("a back edge leads to a header");
                    self.leave_unevenly(&mut walk, around);
                }
            }
        }
    }

    /// Some go round again while others leave, so any exit can be taken on any pass.
    fn leave_unevenly(&mut self, walk: &mut Walk<'_>, around: Loop) {
        self.uneven[around.header] = true;
        for block in around.header..=around.latch {
            self.conditional[block] = true;
            let edges = walk.function.blocks[block].terminator.edges();
            for edge in edges.iter().filter(|edge| !around.contains(edge.target.index())) {
                let params = &walk.function.blocks[edge.target.index()].params;
                params.iter().for_each(|param| self.varies[param.index()] = true);
                let label = walk.fresh_label();
                walk.take(&mut self.varies, block, edge, label);
            }
            if edges.is_empty() {
                walk.end_at((walk.function.blocks.len(), None));
            }
        }
    }

    /// Gives each value that is read after an uneven loop a copy that later passes leave alone.
    pub fn keep_escaping_values(&mut self, function: &mut Function, flow: &Flow) {
        let mut kept = vec![None; function.values.count()];
        for (index, block) in function.blocks.iter_mut().enumerate() {
            block.map_uses(|value| match self.escapes(flow, value, index) {
                true => *kept[value.index()].get_or_insert_with(|| {
                    function.values.computed(function.values.type_of(value))
                }),
                false => value,
            });
        }
        self.varies.resize(function.values.count(), true);
        for block in &mut function.blocks {
            let keep = |value: &Value, word| {
                let (args, results) = ([*value][..].into(), [kept[value.index()]?][..].into());
                Some(Instruction { kind: Kind::Keep, args, results, word })
            };
            let mut code: Vec<_> =
                block.params.iter().filter_map(|p| keep(p, block.word)).collect();
            for instruction in block.instructions.drain(..) {
                let (results, word) = (instruction.results.clone(), instruction.word);
                code.push(instruction);
                code.extend(results.iter().filter_map(|result| keep(result, word)));
            }
            block.instructions = code;
        }
    }
}

struct Walk<'f> {
    function: &'f Function,
    /// The label of each block still to visit. A back edge stands after its latch, with its
    /// header; the end of the invocation stands after the last block.
    frontier: BTreeMap<Place, u32>,
    labels: u32,
    branch: usize,
}

impl Walk<'_> {
    /// Where no two labels are the same, the rest of the walk depends on the places alone.
    fn distinct_places(&self) -> Option<SmallVec<[Place; 2]>> {
        let labels = || self.frontier.values();
        let is_new = |(index, label)| labels().take(index).all(|earlier| earlier != label);
        (self.frontier.len() <= MOST_PLACES && labels().enumerate().all(is_new))
            .then(|| self.frontier.keys().copied().collect())
    }

    fn fresh_label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    /// A path's label does not go on past a back edge or the end of the invocation.
    fn end_at(&mut self, place: Place) {
        let label = self.fresh_label();
        self.frontier.insert(place, label);
    }

    fn take(&mut self, varies: &mut [bool], from: usize, edge: &Edge, label: u32) {
        let target = edge.target.index();
        if target <= from {
            // A loop that starts after the branch is entered by one label alone.
            if target <= self.branch {
                self.end_at((from, Some(target)));
            }
        } else if *self.frontier.entry((target, None)).or_insert(label) != label {
            self.function.blocks[target]
                .params
                .iter()
                .for_each(|param| varies[param.index()] = true);
            let joined = self.fresh_label();
            self.frontier.insert((target, None), joined);
        }
    }
}
