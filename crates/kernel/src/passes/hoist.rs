//! Moves pure instructions out of loops, and into a prologue that runs once per dispatch.

use crate::flow::Flow;
use crate::*;

/// Each result stays in a register for good, so many of them would crowd the cache.
const PROLOGUE_SIZE: usize = 256;

pub(super) fn hoist(function: &mut Function, fill_prologue: bool) {
    for edge in function.blocks.iter_mut().flat_map(|block| block.terminator.edges_mut()) {
        edge.target.0 += 1;
    }
    let terminator = Terminator::Jump(Edge { target: BlockId(1), args: Vec::new() });
    function
        .blocks
        .insert(0, Block { terminator, word: function.blocks[0].word, ..Block::default() });

    let flow = Flow::of(function);
    let mut homes = function.defining_blocks();
    let mut prologue = rustc_hash::FxHashMap::default();
    let mut aliases = super::ssa::Aliases::new(function);
    for index in 1..function.blocks.len() {
        for mut instruction in std::mem::take(&mut function.blocks[index].instructions) {
            instruction.args.iter_mut().for_each(|arg| *arg = aliases.get(*arg));
            let latest_input =
                instruction.args.iter().map(|arg| homes[arg.index()]).max().unwrap_or(0);
            // An undefined value must be seen by every workgroup, so its uses are not hoisted.
            let undefined = |arg: &Value| function.values.source(*arg) == Source::Undefined;
            let invariant = fill_prologue
                && latest_input == 0
                && !matches!(instruction.kind, Kind::Builtin(Builtin::WorkgroupId(_)))
                && !instruction.args.iter().any(undefined);
            let key = (instruction.kind, instruction.args.clone());
            let home = if !instruction.kind.is_pure() {
                index
            } else if let Some(known) = prologue.get(&key) {
                instruction
                    .results
                    .iter()
                    .zip(known)
                    .for_each(|(&new, &old)| aliases.set(new, old));
                continue;
            } else if invariant && prologue.len() < PROLOGUE_SIZE {
                prologue.insert(key, instruction.results.clone());
                0
            } else {
                outside_loops(&flow, index, latest_input)
            };
            instruction.results.iter().for_each(|result| homes[result.index()] = home);
            function.blocks[home].instructions.push(instruction);
        }
    }
    aliases.apply(function);
}

/// The block above as many loops as run `block` on every pass and hold none of its inputs.
fn outside_loops(flow: &Flow, mut block: usize, latest_input: usize) -> usize {
    while let Some(around) = flow.innermost_loop(block) {
        let above = flow.dominator[around.header];
        let enters_a_loop = flow.loops_left(above, around.header).next().is_some();
        if latest_input > above
            || above == 0
            || enters_a_loop
            || !flow.dominates(block, around.latch)
        {
            break;
        }
        block = above;
    }
    block
}
