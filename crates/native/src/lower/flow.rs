//! Takes a strip from block to block, with a mask for the lanes that wait at each.

use super::routes::{Routes, Waiting};
use super::*;

/// Past this many instructions, the moves for lanes that leave a loop are worth a branch.
const MOST_MOVES_AT_EXIT: usize = 8;

/// What is known of one block of the region.
struct BlockState {
    label: Label,
    /// Where a header's back edge goes.
    again: Label,
    /// Its lanes, if it keeps its own mask.
    lanes: Lanes,
    /// Its lanes as bits, if that is how the block before has left them.
    given: Option<Value>,
    /// The scope at its end.
    scope: Scope,
}

struct Walk {
    routes: Routes,
    first: usize,
    /// With one more, for the end of the strip.
    blocks: Vec<BlockState>,
    steps: Value,
}

impl Walk {
    fn block(&self, block: usize) -> &BlockState {
        &self.blocks[block - self.first]
    }

    fn lanes(&self, block: usize) -> Lanes {
        self.block(self.routes[block].owner).lanes
    }
}

impl Lowering<'_> {
    pub fn blocks(&mut self) {
        let (first, last) = (self.extent.start.block, self.extent.end.block);
        let mut walk = self.plan();
        let (zero, strip_scope) = (self.g.immediate(0), self.g.scope());
        let survivors = self.g.variable(Class::Scalar, 1);
        self.g.assign(walk.steps, zero);
        self.g.assign(survivors, zero);
        for (block, range) in self.pieces() {
            if block > first {
                self.enter(&mut walk, block);
            }
            self.straight(block, range);
            if block == last {
                break;
            }
            let condition = self.analysis.function.blocks[block].terminator.condition();
            condition.into_iter().for_each(|condition| self.require_defined(condition));
            self.test_checks();
            walk.blocks[block - first].scope = self.g.scope();
            walk.blocks[block + 1 - first].given = self.bits_for_next(block);
            self.leave(&walk, block);
        }
        self.finish_strip();
        let bits = self.active_bits();
        self.g.assign(survivors, bits);
        self.g.place(walk.block(last + 1).label);
        self.g.return_to(strip_scope);
        if self.interface.has_returns {
            let (form, address) = self.bits_in(Base::Frame, frame::LANES);
            self.g.store(form, address, survivors);
        }
        if last > first {
            self.note_steps(walk.steps);
        }
    }

    /// Makes the variables for each block's lanes and parameters.
    fn plan(&mut self) -> Walk {
        let (analysis, first, last) =
            (self.analysis, self.extent.start.block, self.extent.end.block);
        let (routes, maybe_undefined) = (Routes::of(analysis, self.extent), self.maybe_undefined());
        let mut blocks = Vec::new();
        for block in first..=last + 1 {
            let mut lanes = self.active;
            if block > first && block <= last {
                let depth = self.depth_of(block);
                lanes = Lanes { vectors: self.wide_variable(depth), bits: None };
                for &param in &analysis.function.blocks[block].params {
                    let variable = self.new_variable(param, depth);
                    self.values.insert(param, variable);
                    if maybe_undefined.contains(&param) {
                        let lanes = self.wide_variable(depth);
                        self.undefined.insert(param, lanes);
                    }
                }
            }
            let (label, again) = (self.g.flow_label(), self.g.flow_label());
            blocks.push(BlockState { label, again, lanes, given: None, scope: self.g.scope() });
        }
        Walk { routes, first, blocks, steps: self.g.variable(Class::Scalar, 1) }
    }

    fn note_steps(&mut self, steps: Value) {
        let address = self.field(frame::STEPS);
        let known = self.g.load(Form::Scalar(8), address);
        let larger = Kind::Scalar(ScalarOp::Choose(Condition::NotBelow64));
        let most = self.g.pinned(larger, Class::Scalar, &[known, steps]);
        self.g.store(Form::Scalar(8), address, most);
    }

    /// What it computes is not reused, since the mask may be a variable that is about to change.
    fn branch_if_any(&mut self, lanes: Wide, label: Label) {
        let mut any = lanes[0];
        for &next in &lanes[1..self.count] {
            any = self.g.pinned(Kind::Lanewise(P::Or), Class::Vector, &[any, next]);
        }
        self.g.branch(Condition::Meet, [any, any], label);
    }

    /// Goes to the earliest waiting block unless there are lanes.
    fn go_on_if_any(&mut self, walk: &Walk, lanes: Wide, waiting: &Waiting) {
        let stay = self.g.flow_label();
        self.branch_if_any(lanes, stay);
        self.go(walk, waiting);
        self.g.place(stay);
    }

    fn enter(&mut self, walk: &mut Walk, block: usize) {
        let (route, analysis) = (&walk.routes[block], self.analysis);
        self.g.place(walk.block(block).label);
        self.g.open_scope(walk.block(analysis.flow.dominator[block]).scope);
        if let Some(bits) = walk.block(block).given.filter(|_| route.owner == block) {
            let stay = self.g.flow_label();
            self.g.branch_on(bits, true, stay);
            self.go(walk, &route.waiting);
            self.g.place(stay);
            walk.blocks[block - walk.first].lanes =
                Lanes { vectors: self.spread(bits), bits: Some(bits) };
        } else if route.may_be_empty {
            self.go_on_if_any(walk, walk.lanes(block).vectors, &route.waiting);
        }
        self.active = walk.lanes(block);
        let contents = &analysis.function.blocks[block];
        if contents.instructions.iter().any(|it| matches!(it.kind, ir::Kind::Site(_))) {
            let (flag, one) = (self.field(frame::REACHED).plus(block), self.g.immediate(1));
            self.g.store(Form::Scalar(1), flag, one);
        }
        if analysis.flow.loop_at(block).is_some() {
            route
                .carried
                .difference(&route.waiting)
                .for_each(|&later| self.clear_lanes(walk, later));
            self.g.open_loop();
            self.g.place(walk.block(block).again);
        }
        let steps = self.g.immediate(contents.instructions.len() as u32 + 1);
        self.g.push(Kind::Scalar(ScalarOp::Add64), walk.steps, &[walk.steps, steps]);
    }

    /// The lanes that a branch sends to the next block, if only it leads there and bits are at hand.
    /// A strip then skips that block with no vector work.
    fn bits_for_next(&mut self, block: usize) -> Option<Value> {
        let (analysis, active) = (self.analysis, self.active.bits?);
        let ([from], ir::Terminator::Branch { condition, .. }) =
            (&analysis.flow.incoming[block + 1][..], &analysis.function.blocks[block].terminator)
        else {
            return None;
        };
        if from.block != block
            || !analysis.varies(*condition)
            || analysis.flow.loops_left(block, block + 1).next().is_some()
        {
            return None;
        }
        let condition = self.words(*condition);
        let holds = *self.bit_forms.get(&condition)?;
        let taken = self.g.scalar_with(ScalarOp::Xor, holds, (from.edge as u32).wrapping_neg());
        Some(self.g.scalar(ScalarOp::And, &[taken, active]))
    }

    fn clear_lanes(&mut self, walk: &Walk, block: usize) {
        if walk.routes[block].owner == block {
            let none = self.splat(0);
            self.assign_words(walk.block(block).lanes.vectors, none, None);
        }
    }

    /// Goes to the earliest waiting block. That expects a mask for every block at which lanes may
    /// wait, whichever way the strip has come.
    fn go(&mut self, walk: &Walk, waiting: &Waiting) {
        let next = walk.routes.next(waiting);
        walk.routes[next]
            .waiting
            .difference(waiting)
            .for_each(|&later| self.clear_lanes(walk, later));
        self.g.jump(walk.block(next).label);
    }

    fn leave(&mut self, walk: &Walk, block: usize) {
        let mut waiting = &walk.routes[block].waiting | &walk.routes[block].carried;
        let exit = &self.analysis.function.blocks[block].terminator;
        match exit {
            ir::Terminator::Return => self.go(walk, &waiting),
            ir::Terminator::Jump(edge) => self.follow(walk, block, edge, waiting),
            ir::Terminator::Branch { condition, edges } if !self.analysis.varies(*condition) => {
                // The earlier block comes last, so that the strip may fall into it.
                let (first, other) =
                    (usize::from(edges[0].target < edges[1].target), self.g.flow_label());
                let condition = self.scalar(*condition);
                self.g.branch_on(condition, first == 1, other);
                self.follow(walk, block, &edges[first], waiting.clone());
                self.g.place(other);
                self.follow(walk, block, &edges[1 - first], waiting);
            }
            ir::Terminator::Branch { condition, edges } => {
                let (condition, active) = (self.words(*condition), self.active.vectors);
                let mut sides = [(&edges[0], P::And), (&edges[1], P::AndNot)]
                    .map(|(edge, op)| (edge, self.apply(op, [condition, active])));
                sides.sort_by_key(|(edge, _)| std::cmp::Reverse(edge.target));
                for (edge, lanes) in
                    sides.into_iter().filter(|(edge, _)| edge.target.index() > block)
                {
                    self.park(walk, block, edge, lanes, &mut waiting);
                }
                let (edge, lanes) = sides[1];
                if edge.target.index() > block {
                    self.go(walk, &waiting);
                } else {
                    self.go_on_if_any(walk, lanes, &waiting);
                    self.g.open_scope(self.g.scope());
                    self.go_back(walk, block, edge, lanes);
                }
            }
        }
        if exit.edges().iter().any(|edge| edge.target.index() <= block) {
            self.g.close_loop();
        }
    }

    /// All the active lanes take an edge.
    fn follow(&mut self, walk: &Walk, block: usize, edge: &ir::Edge, mut waiting: Waiting) {
        let scope = self.g.scope();
        self.g.open_scope(scope);
        if edge.target.index() <= block {
            self.go_back(walk, block, edge, self.active.vectors);
        } else {
            self.park(walk, block, edge, self.active.vectors, &mut waiting);
            self.go(walk, &waiting);
        }
        self.g.return_to(scope);
    }

    /// Each parameter's variable with its new value, and the same for where those are undefined.
    fn moves(&mut self, edge: &ir::Edge) -> Vec<(Lowered, Lowered)> {
        let (mut moves, params) =
            (Vec::new(), &self.analysis.function.blocks[edge.target.index()].params);
        for (param, &arg) in params.iter().zip(&edge.args) {
            moves.push((self.values[param], self.lowered(arg)));
            if let Some(variable) = self.undefined.get(param).copied() {
                let lanes = self.undefined_lanes(arg).unwrap_or_else(|| self.splat(0));
                moves.push((Lowered::Words(variable), Lowered::Words(lanes)));
            }
        }
        moves
    }

    /// Leaves lanes at a later block.
    fn park(
        &mut self,
        walk: &Walk,
        block: usize,
        edge: &ir::Edge,
        lanes: Wide,
        waiting: &mut Waiting,
    ) {
        let target = edge.target.index();
        let (joins, moves) = (!waiting.insert(target), self.moves(edge));
        let (mask, is_owner) =
            (walk.block(target).lanes.vectors, walk.routes[target].owner == target);
        let is_rare = joins
            && self.analysis.flow.loops_left(block, target).next().is_some()
            && lanes != self.active.vectors
            && moves.len() * self.count > MOST_MOVES_AT_EXIT;
        let work = |this: &mut Self| {
            moves
                .into_iter()
                .for_each(|(variable, value)| this.assign(variable, value, joins.then_some(lanes)));
            for vector in (0..this.count).filter(|_| is_owner) {
                match joins {
                    true => this.g.push(
                        Kind::Lanewise(P::Or),
                        mask[vector],
                        &[mask[vector], lanes[vector]],
                    ),
                    false => this.g.assign(mask[vector], lanes[vector]),
                }
            }
        };
        if is_rare {
            let some = self.g.label();
            self.branch_if_any(lanes, some);
            self.aside(some, work);
        } else {
            work(self);
        }
    }

    fn go_back(&mut self, walk: &Walk, block: usize, edge: &ir::Edge, lanes: Wide) {
        let header = edge.target.index();
        let mut moves = self.moves(edge);
        if walk.routes[header].is_uneven {
            moves.push((Lowered::Words(walk.block(header).lanes.vectors), Lowered::Words(lanes)));
        }
        // The moves happen at once, so each value is settled before any variable changes.
        moves.retain(|(variable, value)| variable != value);
        for (variable, value) in &mut moves {
            let settled = match *variable {
                Lowered::Scalar(_) => Lowered::Scalar(self.as_scalar(*value)),
                Lowered::Words(_) => Lowered::Words(self.as_words(*value)),
                Lowered::Doubles(_) => *value,
            };
            *value = self.detached(settled);
        }
        moves.into_iter().for_each(|(variable, value)| self.assign(variable, value, None));

        let allowed = self.g.given(Class::Scalar, Source::Resident(Base::Frame, frame::ALLOWED));
        let again = walk.block(header).again;
        self.g.branch(Condition::Below64, [walk.steps, allowed], again);
        self.note_steps(walk.steps);
        let code = self.g.immediate(frame::YIELDED + block as u32);
        self.g.push(Kind::Yield, Value::NONE, &[code]);
        self.g.jump(again);
    }
}
