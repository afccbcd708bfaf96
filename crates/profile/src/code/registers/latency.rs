//! Putting work between each load and the first use of its result, as a scheduler would if
//! registers were free.

use warpscope_kernel::Class;

use super::habits::{Habits, Reach};
use super::program::{Id, Node, Program, Unit};

pub(super) fn hide(program: &mut Program, habits: &Habits) {
    let mut marks = Marks { rounds: vec![0; program.values.len()], round: 0 };
    for block in &mut program.blocks {
        let mut order: Vec<&Node> = block.nodes.iter().collect();
        let mut at = 0;
        for node in &block.nodes {
            let Unit::Load { class, .. } = node.unit else { continue };
            let reach = habits.reach(class);
            let mut nearest_first = (at..order.len()).chain((0..at).rev());
            at = nearest_first.find(|&at| std::ptr::eq(order[at], node)).expect("it has a place");
            let moves = raise(&mut order[..=at], reach, &mut marks);
            at -= moves;
            fill_shadow(
                &mut order[at..],
                Reach { moves: reach.moves - moves, ..reach },
                &mut marks,
            );
        }
        block.nodes = order.into_iter().cloned().collect();
    }
}

/// A set of values that is emptied often.
struct Marks {
    rounds: Vec<u32>,
    round: u32,
}

impl Marks {
    fn restart(&mut self, ids: &[Id]) {
        self.round += 1;
        self.add(ids);
    }

    fn add(&mut self, ids: &[Id]) {
        ids.iter().for_each(|&id| self.rounds[id as usize] = self.round);
    }

    fn has_any(&self, ids: &[Id]) -> bool {
        ids.iter().any(|&id| self.rounds[id as usize] == self.round)
    }
}

/// Whether a load's search for independent work ends at an instruction. A load of shared memory
/// leaves the work around a slower load where it is.
fn ends_search(node: &Node, load: &Node) -> bool {
    let is_shared = |node: &Node| matches!(node.unit, Unit::Load { class: Class::Shared, .. });
    let is_slower = matches!(node.unit, Unit::Load { .. }) && !is_shared(node) && is_shared(load);
    is_slower || node.unit.keeps_order_with(load.unit)
}

/// The last node is a load. Moves the work before it that it does not need to after it, and the
/// loads of its kind to just before it. Gives how many nodes passed it.
fn raise(order: &mut [&Node], reach: Reach, needed: &mut Marks) -> usize {
    let (load, before) = (order[order.len() - 1], &order[..order.len() - 1]);
    let (mut passed, mut clause, mut stayed) = (Vec::new(), vec![load], Vec::new());
    let mut is_clause_open = true;
    needed.restart(&load.args);
    for &node in before.iter().rev().take(reach.window) {
        if passed.len() == reach.moves || ends_search(node, load) {
            break;
        }
        let is_free = !needed.has_any(&node.results);
        if is_free && matches!(node.unit, Unit::Pure | Unit::Write(_)) {
            passed.push(node);
            continue;
        }
        needed.add(&node.args);
        let is_alike = node.unit == load.unit;
        is_clause_open &= !is_alike || is_free && stayed.len() < reach.clause + passed.len();
        if is_alike && is_clause_open { clause.push(node) } else { stayed.push(node) }
    }
    let count = passed.len();
    let backwards = passed.into_iter().chain(clause).chain(stayed);
    order.iter_mut().rev().zip(backwards).for_each(|(place, node)| *place = node);
    count
}

/// The first node is a load. Moves later work that needs no load to before its result's first use.
fn fill_shadow(order: &mut [&Node], reach: Reach, late: &mut Marks) {
    let (load, end) = (order[0], order.len().min(reach.window));
    late.restart(&load.results);
    let mut first_use = 1;
    while first_use < end && !late.has_any(&order[first_use].args) {
        if order[first_use].unit != Unit::Pure {
            late.add(&order[first_use].results);
        }
        first_use += 1;
    }
    let (mut moved, mut stayed) = (Vec::new(), Vec::new());
    for &node in &order[first_use..end] {
        if first_use + moved.len() > reach.moves || ends_search(node, load) {
            break;
        }
        if node.unit.has_effect() || late.has_any(&node.args) {
            late.add(&node.results);
            stayed.push(node);
        } else {
            moved.push(node);
        }
    }
    let forwards = moved.into_iter().chain(stayed);
    order[first_use..].iter_mut().zip(forwards).for_each(|(place, node)| *place = node);
}
