//! The accesses and barriers that no checked run reached, and the conditions that kept them out.

use std::collections::{BTreeMap, BTreeSet};

use warpscope_check::describe_site;
use warpscope_findings::{NeverRan, Unreached};
use warpscope_kernel::dependence::{Depth, Guard};
use warpscope_kernel::{Kind, SiteId, Value};
use warpscope_shader::Location;

use crate::runner::{Runner, TrialId};
use crate::subject::{Code, Root};
use crate::variable::VariableId;

/// An edge that no invocation took, of a branch that some reached.
pub struct Obstacle {
    pub dispatch: usize,
    pub guard: Guard,
    /// The open inputs on which its condition depends. With none, only constants and given inputs
    /// switch the code off.
    pub variables: Vec<VariableId>,
    pub sites: BTreeSet<SiteId>,
}

impl Runner<'_, '_> {
    /// The sites of a step that have not been checked, each with its block.
    fn unchecked(&self, dispatch: usize) -> Vec<(usize, SiteId)> {
        let Code { written, kernel, .. } = &self.subject.codes[dispatch];
        let (function, reached) = (&kernel.function, self.coverage.of(&written.origin));
        let blocks = function.blocks.iter().enumerate();
        let instructions =
            blocks.flat_map(|(at, block)| block.instructions.iter().map(move |it| (at, it)));
        let sites = instructions.filter_map(|(block, instruction)| {
            let (id, site) = function.site_of(instruction)?;
            let is_left = reached.is_none_or(|words| !words.contains(&site.word));
            (is_left && describe_site(function, site).is_some()).then_some((block, id))
        });
        sites.collect()
    }

    pub fn has_unchecked(&self) -> bool {
        (0..self.subject.codes.len()).any(|dispatch| !self.unchecked(dispatch).is_empty())
    }

    /// What keeps these trials from the sites that have not been checked.
    pub fn obstacles(&self, trials: &[TrialId]) -> Vec<Obstacle> {
        let mut all = Vec::new();
        for (dispatch, Code { graph, .. }) in self.subject.codes.iter().enumerate() {
            let traces = || trials.iter().map(|&id| &self.trials[id].traces[dispatch]);
            let is_reached = |block: usize| traces().any(|trace| trace.blocks[block].lanes > 0);
            let mut by_guard = BTreeMap::<_, BTreeSet<_>>::new();
            for (block, site) in self.unchecked(dispatch) {
                let (mut pending, mut seen) = (vec![block], BTreeSet::new());
                while let Some(block) = pending.pop() {
                    for &guard in graph.guards(block).iter().filter(|it| seen.insert(**it)) {
                        match is_reached(guard.block) {
                            true => drop(by_guard.entry(guard).or_default().insert(site)),
                            false => pending.push(guard.block),
                        }
                    }
                }
            }
            all.extend(by_guard.into_iter().map(|(guard, sites)| {
                let condition = graph.condition(guard.block);
                let variables = condition.map_or(Vec::new(), |it| self.deciding(dispatch, it));
                Obstacle { dispatch, guard, variables, sites }
            }));
        }
        all
    }

    /// The open inputs on which a condition depends. A workgroup count that only says which of the
    /// given data are looked at is not one.
    fn deciding(&self, dispatch: usize, condition: Value) -> Vec<VariableId> {
        let subject = self.subject;
        let mut variables = subject.slice(dispatch, [condition], Depth::Choices).variables;
        variables.retain(|&id| !subject.variables[id].is_room());
        if variables.iter().all(|&id| subject.variables[id].is_groups()) {
            let compared = subject.comparisons(dispatch, condition);
            let direct = subject.slice(dispatch, compared, Depth::Operands);
            let is_counted =
                direct.roots.iter().any(|it| matches!(it, Root::Ticket(_) | Root::Counter(_)));
            variables.retain(|id| is_counted || direct.variables.contains(id));
        }
        variables
    }

    /// What other inputs might reach. Each site is named once, under the first such obstacle.
    pub fn unreached(&self, trials: &[TrialId]) -> Vec<Unreached> {
        let (mut all, mut named) = (Vec::new(), BTreeSet::new());
        let mut add = |dispatch: usize, condition, variables: &[VariableId], sites: Vec<SiteId>| {
            let Code { written, kernel, .. } = &self.subject.codes[dispatch];
            let sites =
                sites.into_iter().map(|site| kernel.function.site(site)).filter_map(|site| {
                    let (location, what) =
                        (written.shader.locate(site.word), describe_site(&kernel.function, site)?);
                    named
                        .insert((dispatch, location.to_string()))
                        .then_some(NeverRan { location, what })
                });
            let sites: Vec<_> = sites.collect();
            let inputs =
                variables.iter().map(|&id| self.subject.variables[id].name.clone()).collect();
            let step = (self.subject.codes.len() > 1).then(|| written.origin.label.clone());
            all.extend((!sites.is_empty()).then_some(Unreached { step, condition, inputs, sites }));
        };
        for Obstacle { dispatch, guard, variables, sites } in self.obstacles(trials) {
            if !variables.is_empty() {
                add(
                    dispatch,
                    Some(self.locate_condition(dispatch, guard)),
                    &variables,
                    Vec::from_iter(sites),
                );
            }
        }
        for (dispatch, code) in self.subject.codes.iter().enumerate() {
            let has_run = trials.iter().any(|&id| self.trials[id].traces[dispatch].invocations > 0);
            let has_started = self.coverage.of(&code.written.origin).is_some();
            if code.written.is_indirect && has_started && !has_run {
                add(
                    dispatch,
                    None,
                    &[],
                    self.unchecked(dispatch).into_iter().map(|it| it.1).collect(),
                );
            }
        }
        all
    }

    /// A comparison has a more telling span than the branch on it.
    fn locate_condition(&self, dispatch: usize, guard: Guard) -> Location {
        let Code { written, graph, .. } = &self.subject.codes[dispatch];
        let branch = &graph.function.blocks[guard.block];
        let is_condition = |it: &&warpscope_kernel::Instruction| {
            matches!(it.kind, Kind::Op(_))
                && it.results.first().copied() == branch.terminator.condition()
        };
        let [comparison, branch] = [
            graph.function.instructions().find(is_condition).map_or(branch.word, |it| it.word),
            branch.word,
        ]
        .map(|word| written.shader.locate(word));
        let line = |location: &Location| location.span.as_ref().map(|span| span.line);
        if line(&branch).is_none() || line(&comparison) == line(&branch) {
            comparison
        } else {
            branch
        }
    }
}
