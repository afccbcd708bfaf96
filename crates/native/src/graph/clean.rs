//! Removes dead nodes, needless copies and needless jumps from a finished graph.

use super::*;

impl Graph {
    pub(super) fn clean(&mut self) {
        self.remove_dead_nodes();
        self.compute_in_place();
        self.shorten_jumps();
    }

    fn remove_dead_nodes(&mut self) {
        let is_root = |(_, source): &_| matches!(source, Source::Absent | Source::Base(_));
        let mut is_live: Vec<_> = self.values.iter().map(is_root).collect();
        let mut again = true;
        while std::mem::take(&mut again) {
            for node in self.nodes.iter().rev() {
                if is_live[node.result.index()] {
                    node.args.into_iter().for_each(|arg| again |= self.revive(&mut is_live, arg));
                }
            }
        }
        self.nodes.retain(|node| is_live[node.result.index()]);
    }

    /// Returns whether the walk may have passed a node that this makes live.
    fn revive(&self, is_live: &mut [bool], value: Value) -> bool {
        !std::mem::replace(&mut is_live[value.index()], true)
            && self.source(value) == Source::Variable
    }

    /// A value whose last use is to be copied to a variable is computed in that variable, if
    /// nothing can see the variable in between.
    fn compute_in_place(&mut self) {
        let mut last_use = vec![0; self.values.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            node.args.into_iter().for_each(|arg| last_use[arg.index()] = position);
        }
        let mut names: Vec<_> = (0..self.values.len() as u32).map(Value).collect();
        // By value: where it was last named, and where it was defined, in which section.
        let (mut seen, mut defined) = (vec![0; names.len()], vec![(0, 0); names.len()]);
        let (mut sections, mut straight_from) = (vec![0], 0);
        for (position, &Node { kind, result, args }) in self.nodes.iter().enumerate() {
            let section = sections[sections.len() - 1];
            match kind {
                Kind::Enter(_) => sections.push(position + 1),
                Kind::Leave(_) => _ = sections.pop(),
                Kind::Label(label) | Kind::Jump(label) | Kind::Branch(_, label)
                    if self.is_flow[label.0 as usize] =>
                {
                    straight_from = position;
                }
                Kind::Copy if self.source(result) == Source::Variable => {
                    let (at, within) = defined[args[0].index()];
                    if self.source(args[0]) == Source::Node
                        && last_use[args[0].index()] == position
                        && within == section
                        && at >= straight_from.max(seen[result.index()])
                    {
                        names[args[0].index()] = result;
                    }
                }
                _ => {}
            }
            args.into_iter().chain([result]).for_each(|value| seen[value.index()] = position);
            defined[result.index()] = (position, section);
        }
        self.nodes.retain_mut(|node| {
            node.result = names[node.result.index()];
            node.args = node.args.map(|arg| names[arg.index()]);
            node.kind != Kind::Copy || node.result != node.args[0]
        });
    }

    fn shorten_jumps(&mut self) {
        let mut kept: Vec<Node> = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.drain(..) {
            if let Kind::Label(label) = node.kind {
                let is_code =
                    |node: &Node| !matches!(node.kind, Kind::Label(_) | Kind::Leave(Section::Loop));
                let last = kept.iter().rposition(is_code).unwrap_or(0);
                match kept.get_mut(last.saturating_sub(1)..=last) {
                    Some([_, jump]) if jump.kind == Kind::Jump(label) => _ = kept.remove(last),
                    Some([branch, jump]) => {
                        if let (Kind::Branch(condition, over), Kind::Jump(to)) =
                            (branch.kind, jump.kind)
                            && over == label
                        {
                            branch.kind = Kind::Branch(condition.inverse(), to);
                            kept.remove(last);
                        }
                    }
                    _ => {}
                }
            }
            kept.push(node);
        }
        self.nodes = kept;
    }
}
