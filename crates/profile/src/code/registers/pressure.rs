//! How many values are alive at once.

use rustc_hash::FxHashSet;

use super::program::{Id, Node, Program};

/// The values that are alive at the end of each block, which no order within blocks changes.
pub(super) struct Liveness(Vec<Vec<Id>>);

/// The place in a program that needs the most registers.
#[derive(Clone, Debug, Default)]
pub(super) struct Peak {
    halves: u32,
    block: usize,
    /// What is alive there.
    pub values: Vec<Id>,
}

impl Peak {
    pub fn words(&self) -> u32 {
        self.halves.div_ceil(2)
    }
}

impl Liveness {
    /// Goes back from each use of a value until it comes to its definition.
    pub fn new(program: &Program) -> Self {
        let mut homes = vec![0; program.values.len()];
        let mut sources = vec![Vec::new(); program.blocks.len()];
        let mut uses = Vec::new();
        for (index, block) in program.blocks.iter().enumerate() {
            let results = block.nodes.iter().flat_map(|node| &node.results);
            results.chain(&block.params).for_each(|&id| homes[id as usize] = index);
            block.edges.iter().for_each(|edge| sources[edge.target].push(index));
            let args = block.nodes.iter().flat_map(|node| &node.args).copied();
            uses.extend(args.chain(block.last_uses()).map(|id| (id, index)));
        }
        uses.retain(|&(id, block)| program.vector_halves(id) > 0 && homes[id as usize] < block);
        uses.sort_unstable();
        uses.dedup();
        let mut at_end: Vec<Vec<Id>> = vec![Vec::new(); program.blocks.len()];
        for (id, block) in uses {
            let (home, mut pending) = (homes[id as usize], sources[block].clone());
            while let Some(block) = pending.pop() {
                if block >= home && at_end[block].last() != Some(&id) {
                    at_end[block].push(id);
                    pending.extend(sources[block].iter().filter(|_| block != home));
                }
            }
        }
        Self(at_end)
    }

    pub fn peak(&self, program: &Program) -> Peak {
        let (mut peak, mut position) = (Peak::default(), 0);
        for (index, block) in program.blocks.iter().enumerate() {
            let live = self.through(program, index, block.nodes.iter());
            if live.most > peak.halves {
                (peak.halves, peak.block, position) = (live.most, index, live.steps_to_most);
            }
        }
        let nodes = &program.blocks[peak.block].nodes;
        let live = self.through(program, peak.block, nodes[nodes.len() - position..].iter());
        peak.values = live.values.into_iter().collect();
        peak.values.sort_unstable();
        peak
    }

    /// The most halves that a block needs, with its instructions in this order.
    pub fn most<'a>(
        &self,
        program: &Program,
        block: usize,
        nodes: impl DoubleEndedIterator<Item = &'a Node>,
    ) -> u32 {
        self.through(program, block, nodes).most
    }

    fn through<'a, 'p>(
        &self,
        program: &'p Program,
        block: usize,
        nodes: impl DoubleEndedIterator<Item = &'a Node>,
    ) -> Live<'p> {
        let mut live =
            Live { program, values: FxHashSet::default(), halves: 0, most: 0, steps_to_most: 0 };
        self.0[block]
            .iter()
            .copied()
            .chain(program.blocks[block].last_uses())
            .for_each(|id| live.add(id));
        live.note(0, 0);
        for (step, node) in nodes.rev().enumerate() {
            node.results.iter().for_each(|&id| live.remove(id));
            node.args.iter().for_each(|&id| live.add(id));
            live.note(node.temporaries.into(), step + 1);
        }
        live
    }
}

/// A walk backwards through a block. Sizes are in halves of a register.
struct Live<'a> {
    program: &'a Program,
    values: FxHashSet<Id>,
    halves: u32,
    most: u32,
    steps_to_most: usize,
}

impl Live<'_> {
    fn add(&mut self, id: Id) {
        if self.program.vector_halves(id) > 0 && self.values.insert(id) {
            self.halves += self.program.vector_halves(id);
        }
    }

    fn remove(&mut self, id: Id) {
        if self.values.remove(&id) {
            self.halves -= self.program.vector_halves(id);
        }
    }

    fn note(&mut self, temporaries: u32, steps: usize) {
        if self.halves + 2 * temporaries > self.most {
            (self.most, self.steps_to_most) = (self.halves + 2 * temporaries, steps);
        }
    }
}
