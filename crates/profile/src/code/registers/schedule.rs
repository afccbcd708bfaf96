//! Putting instructions late, to save registers.

use rustc_hash::FxHashMap;

use super::habits::Habits;
use super::pressure::Liveness;
use super::program::{File, Id, Node, Program, Unit};

/// Whether an instruction has at most one input that is not a constant. Putting it off then keeps
/// one value alive in place of another.
fn is_free_to_delay(program: &Program, node: &Node) -> bool {
    let mut held = node.args.iter().filter(|&&arg| program.value(arg).file != File::Operand);
    let first = held.next();
    node.unit == Unit::Pure && held.all(|arg| Some(arg) == first)
}

/// Moves such instructions down to the block that needs them, but never into a loop.
pub(super) fn sink(program: &mut Program) {
    // By value: the last block through which every way to a use of it leads.
    let mut needed_in: Vec<Option<usize>> = vec![None; program.values.len()];
    let mut arrived: Vec<Vec<Node>> = vec![Vec::new(); program.blocks.len()];
    for index in (0..program.blocks.len()).rev() {
        let need = |needed_in: &mut [Option<usize>], program: &Program, id: Id, block| {
            if program.value(id).bits.is_none() {
                let place = &mut needed_in[id as usize];
                *place = Some(place.map_or(block, |other| program.common_dominator(other, block)));
            }
        };
        program.blocks[index].last_uses().for_each(|id| need(&mut needed_in, program, id, index));
        let mut kept = Vec::new();
        for node in std::mem::take(&mut program.blocks[index].nodes).into_iter().rev() {
            let uses = node.results.iter().filter_map(|&id| needed_in[id as usize]);
            let target = uses.reduce(|a, b| program.common_dominator(a, b));
            let mut target = target.filter(|_| is_free_to_delay(program, &node)).unwrap_or(index);
            while target > index && program.blocks[target].header != program.blocks[index].header {
                target = program.blocks[target].dominator;
            }
            let target = target.max(index);
            node.args.iter().for_each(|&id| need(&mut needed_in, program, id, target));
            if target == index { kept.push(node) } else { arrived[target].push(node) }
        }
        program.blocks[index].nodes = kept;
    }
    for (block, arrived) in program.blocks.iter_mut().zip(arrived) {
        block.nodes.extend(arrived);
        block.nodes.reverse();
    }
}

/// Puts instructions just before their first use, in the blocks where that saves registers.
pub(super) fn for_few_registers(program: &mut Program, liveness: &Liveness, habits: &Habits) {
    for index in 0..program.blocks.len() {
        let nodes = &program.blocks[index].nodes;
        let mut orders = vec![delayed(nodes, |node| is_free_to_delay(program, node))];
        if habits.reorders {
            orders.push(delayed(nodes, |node| node.unit == Unit::Pure));
            orders.push(delayed(nodes, |node| !node.unit.has_effect()));
        }
        let most =
            |order: &Vec<usize>| liveness.most(program, index, order.iter().map(|&at| &nodes[at]));
        let best = orders.into_iter().min_by_key(most).unwrap_or_default();
        program.blocks[index].nodes = best.into_iter().map(|at| nodes[at].clone()).collect();
    }
}

fn producers(nodes: &[Node]) -> FxHashMap<Id, usize> {
    let all = nodes.iter().enumerate();
    all.flat_map(|(at, node)| node.results.iter().map(move |&id| (id, at))).collect()
}

/// The order in which each instruction that may wait does so until another needs it. Loads wait no
/// longer than their memory stays as it is.
fn delayed(nodes: &[Node], may_wait: impl Fn(&Node) -> bool) -> Vec<usize> {
    let producers = producers(nodes);
    let (mut order, mut is_placed) = (Vec::new(), vec![false; nodes.len()]);
    let mut place = |root: usize| {
        let mut path = vec![root];
        while let Some(&at) = path.last() {
            let inputs = nodes[at].args.iter().filter_map(|id| producers.get(id).copied());
            match inputs.filter(|&input| input < at && !is_placed[input]).min() {
                Some(input) => path.push(input),
                None if std::mem::replace(&mut is_placed[at], true) => drop(path.pop()),
                None => order.extend(path.pop()),
            }
        }
    };
    let mut loads: Vec<usize> = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        if !may_wait(node) {
            if node.unit.has_effect() {
                let overtaken =
                    loads.extract_if(.., |load| node.unit.keeps_order_with(nodes[*load].unit));
                overtaken.for_each(&mut place);
            }
            place(at);
        } else if node.unit != Unit::Pure {
            loads.push(at);
        }
    }
    (0..nodes.len()).for_each(place);
    order
}
