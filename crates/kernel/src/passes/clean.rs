//! Removes parameters, instructions and blocks that do nothing.

use super::ssa::Aliases;
use crate::flow::Flow;
use crate::*;

fn retain_params(function: &mut Function, keep: impl Fn(Value) -> bool) {
    let kept: Vec<Vec<bool>> =
        function.blocks.iter().map(|b| b.params.iter().map(|&p| keep(p)).collect()).collect();
    for block in &mut function.blocks {
        block.params.retain(|&param| keep(param));
        for edge in block.terminator.edges_mut() {
            let mut kept = kept[edge.target.index()].iter();
            edge.args.retain(|_| kept.next() == Some(&true));
        }
    }
}

/// Replaces parameters that only ever take one value. Returns whether that was news to the code.
pub(super) fn remove_redundant_params(function: &mut Function) -> bool {
    let flow = Flow::of(function);
    let mut aliases = Aliases::new(function);
    let mut redundant = vec![false; function.values.count()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, incoming) in function.blocks.iter().zip(&flow.incoming) {
            for (position, &param) in block.params.iter().enumerate() {
                let edges =
                    incoming.iter().map(|i| &function.blocks[i.block].terminator.edges()[i.edge]);
                let mut others =
                    edges.map(|e| aliases.get(e.args[position])).filter(|&arg| arg != param);
                let only = others.next().filter(|&first| others.all(|other| other == first));
                if let Some(only) = only.filter(|_| !redundant[param.index()]) {
                    aliases.set(param, only);
                    (redundant[param.index()], changed) = (true, true);
                }
            }
        }
    }
    retain_params(function, |param| !redundant[param.index()]);
    let used = function.blocks.iter().flat_map(Block::uses).any(|value| redundant[value.index()]);
    aliases.apply(function);
    used
}

pub(super) fn remove_dead_code(function: &mut Function) {
    let removable = |i: &Instruction| i.kind.is_pure() || matches!(i.kind, Kind::Recall(_));
    let mut inputs = vec![Values::new(); function.values.count()];
    let mut pending = Vec::new();
    for block in &function.blocks {
        for instruction in &block.instructions {
            if removable(instruction) {
                instruction
                    .results
                    .iter()
                    .for_each(|r| inputs[r.index()] = instruction.args.clone());
            } else {
                pending.extend_from_slice(&instruction.args);
            }
        }
        pending.extend(block.terminator.condition());
        for edge in block.terminator.edges() {
            let params = &function.blocks[edge.target.index()].params;
            params.iter().zip(&edge.args).for_each(|(param, &arg)| inputs[param.index()].push(arg));
        }
    }
    let mut live = vec![false; function.values.count()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            pending.extend_from_slice(&inputs[value.index()]);
        }
    }
    retain_params(function, |param| live[param.index()]);
    for block in &mut function.blocks {
        block.instructions.retain(|i| !removable(i) || i.results.iter().any(|r| live[r.index()]));
    }
}

/// Skips empty blocks, and joins a block to the one before it where nothing else leads there.
/// A loop keeps the block before it, and if it `keeps_exits` the one after it, so that it can be
/// compiled apart from the code around it.
pub(super) fn shorten_jumps(function: &mut Function, keeps_exits: bool) {
    let flow = Flow::of(function);
    for index in (0..function.blocks.len()).rev() {
        let (earlier, later) = function.blocks.split_at_mut(index + 1);
        for edge in earlier[index].terminator.edges_mut() {
            let next = edge.target.index().checked_sub(index + 1).map(|ahead| &later[ahead]);
            if let Some(Block {
                params, instructions, terminator: Terminator::Jump(onward), ..
            }) = next
                && params.is_empty()
                && instructions.is_empty()
                && flow.loop_at(edge.target.index()).is_none()
                && flow.loop_at(onward.target.index()).is_none()
                && !(keeps_exits && flow.loops_left(index, edge.target.index()).next().is_some())
            {
                *edge = onward.clone();
            }
        }
    }
    function.remove_unreachable_blocks();

    let flow = Flow::of(function);
    let mut aliases = Aliases::new(function);
    let mut keep = vec![true; function.blocks.len()];
    let mut host = 0;
    for (index, kept) in keep.iter_mut().enumerate().skip(1) {
        match &function.blocks[host].terminator {
            Terminator::Jump(edge)
                if edge.target.index() == index && flow.incoming[index].len() == 1 =>
            {
                let params = &function.blocks[index].params;
                params.iter().zip(&edge.args).for_each(|(&param, &arg)| aliases.set(param, arg));
                let joined = std::mem::take(&mut function.blocks[index]);
                let host = &mut function.blocks[host];
                host.instructions.extend(joined.instructions);
                (host.terminator, host.word) = (joined.terminator, joined.word);
                *kept = false;
            }
            _ => host = index,
        }
    }
    function.retain_blocks(&keep);
    aliases.apply(function);
}
