//! Which chosen values reach a fault.

use warpscope_check::{Identity, causes};
use warpscope_findings::{Finding, Kind, Severity, Site};
use warpscope_kernel::dependence::{Accessing, Depth};
use warpscope_kernel::{self as kernel, AccessKind, Class, Op, Target};

use super::{Judge, Verdict};
use crate::runner::{Trial, TrialId};
use crate::subject::{Node, Root, Subject};
use crate::variable::{Input, VariableId};

/// An access, with its dispatch step.
pub type Located<'a> = (usize, Accessing<'a>);

pub struct Charge<'s, 'a> {
    pub subject: &'s Subject<'a>,
    pub finding: Finding,
    pub witness: TrialId,
    /// The variables that may be changed to avoid it.
    pub suspects: Vec<VariableId>,
    /// Some of them, other than the workgroup count, reach its address.
    pub is_reached: bool,
    /// The fault's own accesses, as far as the witness ran them.
    pub accesses: Vec<Located<'a>>,
    /// The blocks of all its sites, each with its dispatch step.
    pub blocks: Vec<(usize, usize)>,
    /// In the witness, two plain stores to the same variable race too.
    pub collides: bool,
    /// Guards whose author expected them to turn some invocations away, so that they must go on doing
    /// so: those on one axis of the id, on a ticket, or by the size of the resource that is overrun.
    pub expected_guards: Vec<Node>,
}

fn is_store(accessing: &Accessing<'_>) -> bool {
    accessing.access.kind == AccessKind::Store
}

impl<'a> Subject<'a> {
    /// The instructions at a finding's site that a trial ran, each with its dispatch step and block.
    pub(super) fn instructions_at(
        &self,
        site: &Site,
        trial: &Trial,
    ) -> Vec<(usize, usize, &'a kernel::Instruction)> {
        let mut all = Vec::new();
        for (dispatch, code) in self.codes.iter().enumerate() {
            let (function, shader) = (&code.kernel.function, &code.written.shader);
            let blocks = function.blocks.iter().enumerate();
            let ran = blocks.filter(|(at, _)| trial.traces[dispatch].blocks[*at].lanes > 0);
            for (block, contents) in ran.filter(|_| shader.name == site.location.shader) {
                let is_there = |it: &&kernel::Instruction| {
                    let word = match it.kind {
                        kernel::Kind::Site(id) | kernel::Kind::Recall(id) => function.site(id).word,
                        kernel::Kind::Op(_) => it.word,
                        _ => return false,
                    };
                    shader.sources.span(word) == site.location.span.as_ref()
                        && shader.locate(word) == site.location
                };
                all.extend(
                    contents.instructions.iter().filter(is_there).map(|it| (dispatch, block, it)),
                );
            }
        }
        all
    }

    pub(super) fn accesses_at(&self, site: &Site, trial: &Trial) -> Vec<Located<'a>> {
        let all = self.instructions_at(site, trial).into_iter().filter_map(
            |(dispatch, block, instruction)| {
                let access =
                    self.codes[dispatch].kernel.function.site_of(instruction)?.1.access()?;
                Some((dispatch, Accessing { block, instruction, access }))
            },
        );
        all.collect()
    }

    /// Whether a store adds a constant to what was loaded from the same variable, and its index serves
    /// no other store. Counting makes sense only where indices repeat, so distinct ones are no excuse.
    fn counts(&self, (dispatch, accessing): &Located<'_>) -> bool {
        let graph = &self.codes[*dispatch].graph;
        let tables = |it: &Accessing<'_>| {
            let mut all = self.slice(*dispatch, it.address().to_vec(), Depth::Operands).variables;
            all.retain(|&id| self.variables[id].is_many);
            all
        };
        let own = tables(accessing);
        let others = graph
            .accesses
            .iter()
            .filter(|it| is_store(it) && !std::ptr::eq(it.instruction, accessing.instruction));
        is_store(accessing)
            && (accessing.access.class == Class::Shared
                || !others.flat_map(tables).any(|id| own.contains(&id)))
            && accessing.data().iter().filter_map(|&value| graph.operation(value)).any(
                |(op, terms)| {
                    let is_old = |&term: &kernel::Value| {
                        graph
                            .load(graph.original(term))
                            .is_some_and(|it| it.access.target == accessing.access.target)
                    };
                    matches!(op, Op::Add | Op::FAdd | Op::Sub)
                        && terms.iter().any(is_old)
                        && terms.iter().any(|&term| graph.function.values.bits(term).is_some())
                },
            )
    }
}

impl<'s, 'a> Charge<'s, 'a> {
    pub fn new(judge: &Judge<'_, 's, 'a>, finding: &Finding, witness: TrialId) -> Self {
        let (subject, trial) = (judge.runner.subject, &judge.runner.trials[witness]);
        let own = causes(finding);
        let accesses: Vec<_> =
            own.iter().flat_map(|site| subject.accesses_at(site, trial)).collect();
        let blocks = own.iter().flat_map(|site| subject.instructions_at(site, trial));
        let races =
            trial.checked.iter().flat_map(|it| &it.findings).filter(|it| it.kind == Kind::Race);
        let collides = races.into_iter().any(|race| {
            let racers: Vec<_> =
                race.sites.iter().flat_map(|site| subject.accesses_at(site, trial)).collect();
            let is_same = |(at, it): &Located<'_>| {
                accesses
                    .iter()
                    .any(|(dispatch, own)| at == dispatch && own.access.target == it.access.target)
            };
            !racers.is_empty() && racers.iter().all(|racer| is_store(&racer.1) && is_same(racer))
        });
        let mut charge = Self {
            subject,
            finding: finding.clone(),
            witness,
            suspects: Vec::new(),
            is_reached: false,
            blocks: blocks.map(|(dispatch, block, _)| (dispatch, block)).collect(),
            accesses,
            collides,
            expected_guards: Vec::new(),
        };
        match finding.kind {
            Kind::DivergentBarrier => {}
            Kind::WorkgroupWait => charge.suspect_capacities(),
            Kind::UndefinedResult | Kind::Nan => charge.suspect_operands(trial),
            Kind::NonUniformIndex => charge.suspect_selectors(trial),
            _ => {
                charge.suspect_addresses();
                charge.suspect_guards();
            }
        }
        charge.is_reached = charge.suspects.iter().any(|&id| !subject.variables[id].is_groups());
        if super::is_numeric(finding) && !charge.is_reached {
            return charge;
        }
        for id in judge.changed(witness) {
            charge.suspect(
                Some(id).filter(|&id| subject.variables[id].is_degenerate(&trial.values[id])),
            );
        }
        if finding.kind == Kind::Uninitialized {
            charge.suspect_lagging(&judge.changed(witness));
            let modes =
                subject.variables.iter().enumerate().filter(|(_, it)| it.role.cases.len() > 1);
            charge.suspect(
                modes.filter(|(id, it)| it.is_degenerate(&trial.values[*id])).map(|(id, _)| id),
            );
        }
        charge.suspect_causes(judge);
        charge
    }

    pub(super) fn suspect(&mut self, variables: impl IntoIterator<Item = VariableId>) {
        for id in variables {
            if !self.suspects.contains(&id) && !self.subject.variables[id].is_room() {
                self.suspects.push(id);
            }
        }
    }

    fn suspect_addresses(&mut self) {
        let (subject, kind) = (self.subject, self.finding.kind);
        for (dispatch, accessing) in self.accesses.clone() {
            let mut values = accessing.address().to_vec();
            let mut guards = subject.limiting(dispatch, &accessing);
            // A guard on a global id expects a last workgroup whose tile is only partly filled.
            guards.retain(|&guard| {
                let roots = || subject.slice(dispatch, [guard], Depth::Operands).roots;
                kind != Kind::Uninitialized
                    || !roots().iter().any(|it| matches!(it, Root::Group(_)))
            });
            // Data that a guard only tests have led there, and no more.
            guards.retain(|&guard| {
                let tested = subject.slice(dispatch, [guard], Depth::Operands).variables;
                !tested
                    .iter()
                    .map(|&id| &subject.variables[id])
                    .any(|it| it.is_many && !it.is_size())
            });
            values.extend(&guards);
            let is_expected = |guard: &&kernel::Value| {
                let roots = subject.slice(dispatch, [**guard], Depth::Operands).roots;
                roots.iter().filter(|it| matches!(it, Root::Group(_))).count() == 1
                    || roots.iter().any(|it| matches!(it, Root::Ticket(_)))
            };
            self.expected_guards
                .extend(guards.iter().filter(is_expected).map(|it| (dispatch, *it)));
            if kind == Kind::Uninitialized {
                let others = subject.codes[dispatch].graph.accesses.iter();
                let writes = others.filter(|it| {
                    it.access.target == accessing.access.target && it.access.kind.may_write()
                });
                values.extend(writes.flat_map(|write| write.address()));
            }
            // The workgroup count is no suspect if it only says which data are looked at.
            let direct = subject.slice(dispatch, accessing.address().to_vec(), Depth::Operands);
            let is_counted =
                direct.roots.iter().any(|it| matches!(it, Root::Ticket(_) | Root::Counter(_)));
            // But all the device addresses in a table lead to the same made-up buffer.
            let mut tables = direct.variables.iter().map(|&id| &subject.variables[id]);
            let is_aliased = tables.any(|it| it.is_many && it.role.points_to.is_some());
            let mut reaching = subject.slice(dispatch, values, Depth::Bounds).variables;
            reaching.retain(|id| {
                !subject.variables[*id].is_groups()
                    || is_counted
                    || is_aliased
                    || direct.variables.contains(id)
            });
            self.suspect(reaching);
            let (Kind::OutOfBounds, Target::Variable(variable)) = (kind, accessing.access.target)
            else {
                continue;
            };
            let is_own = |id: &VariableId| match subject.variables[*id].input {
                Input::Extent { resource, .. } => {
                    subject.bound(dispatch, variable).iter().any(|it| it.0 == resource)
                }
                _ => false,
            };
            let by_size = |it: &kernel::Value| {
                subject.slice(dispatch, [*it], Depth::Operands).variables.iter().any(is_own)
            };
            self.expected_guards
                .extend(guards.into_iter().filter(by_size).map(|guard| (dispatch, guard)));
        }
        // An atomic shows that its author expects invocations to meet there.
        let is_atomic = self.accesses.iter().any(|(_, it)| it.access.kind.is_atomic());
        let counts = match kind {
            Kind::Race if is_atomic && self.is_in_workgroup() => true,
            Kind::Race => self.accesses.iter().any(|it| subject.counts(it)),
            _ => kind == Kind::OrderDependent && is_atomic,
        };
        let has_shape = matches!(kind, Kind::Race | Kind::OutOfBounds | Kind::SubgroupSize);
        self.suspects.retain(|&id| {
            let variable = &subject.variables[id];
            !(counts && variable.is_many) && (has_shape || !variable.is_groups())
        });
    }

    /// A loop that probes a table round and round ends only if the table has room.
    fn suspect_capacities(&mut self) {
        let subject = self.subject;
        for (dispatch, accessing) in self.accesses.clone() {
            let address = accessing.address().iter().copied();
            let reaching = subject.slice(dispatch, address, Depth::Operands).variables.into_iter();
            self.suspect(reaching.filter(|&id| {
                let (variable, role) = (&subject.variables[id], &subject.variables[id].role);
                variable.is_parameter() && !role.synchronises && role.is_index
            }));
        }
    }

    /// One size may bound what is written, and another what is read. If the search changed a size
    /// that guards the read, the fault may be that the sizes which guard the writes did not follow.
    fn suspect_lagging(&mut self, changed: &[VariableId]) {
        let subject = self.subject;
        for (dispatch, read) in self.accesses.clone() {
            let graph = &subject.codes[dispatch].graph;
            let guarding = |accessing: &Accessing<'_>| {
                let guards = graph.all_guards(accessing.block).into_iter();
                let conditions = guards.filter_map(|guard| graph.condition(guard.block));
                let mut all = subject.slice(dispatch, conditions, Depth::Choices).variables;
                all.retain(|&id| {
                    subject.variables[id].is_parameter() && subject.variables[id].is_size()
                });
                all
            };
            let of_read = guarding(&read);
            if of_read.iter().any(|id| changed.contains(id)) {
                let writes = graph.accesses.iter();
                let writes = writes.filter(|it| {
                    it.access.target == read.access.target && it.access.kind.may_write()
                });
                let of_writes = writes.flat_map(guarding);
                self.suspect(of_writes.filter(|id| !of_read.contains(id) && !changed.contains(id)));
            }
        }
    }

    /// Only the caller knows how many workgroups count themselves in, and along which axes they
    /// repeat each other's work.
    fn suspect_guards(&mut self) {
        let subject = self.subject;
        for (dispatch, block) in self.blocks.clone() {
            let code = &subject.codes[dispatch];
            let guards = code.graph.all_guards(block).into_iter();
            let conditions = guards.filter_map(|guard| code.graph.condition(guard.block));
            let deciding = subject.slice(dispatch, conditions, Depth::Choices).variables;
            self.suspect(deciding.into_iter().filter(|&id| subject.variables[id].role.is_quorum));
            if self.collides && self.finding.severity < Severity::Error {
                self.suspect(code.groups.into_iter().flatten());
            }
        }
    }

    /// A fault may only follow from an assumption that the witness breaks. Then the values which
    /// break that one reach this one too.
    fn suspect_causes(&mut self, judge: &Judge<'_, 's, 'a>) {
        let (subject, trial) = (self.subject, &judge.runner.trials[self.witness]);
        let is_about_results = match self.finding.kind {
            Kind::SubgroupSize => self.accesses.is_empty(),
            kind => kind == Kind::OrderDependent,
        };
        let mut loaded = Vec::new();
        for &(dispatch, block) in &self.blocks {
            let graph = &subject.codes[dispatch].graph;
            let conditions =
                graph.all_guards(block).into_iter().filter_map(|it| graph.condition(it.block));
            let own = self.accesses.iter().filter(|it| it.0 == dispatch);
            let values = conditions.chain(own.flat_map(|(_, it)| it.address()).copied());
            loaded.extend(subject.slice(dispatch, values, Depth::Choices).nodes);
        }
        let own = Identity::of_cause(&self.finding);
        let excused = judge
            .judgements
            .all
            .iter()
            .filter(|it| !matches!(it.verdict, Verdict::Shader) && it.fault != own);
        for cause in excused {
            let Some(broken) = trial.finding(&cause.fault) else { continue };
            let mut accesses =
                broken.sites.iter().flat_map(|site| subject.accesses_at(site, trial));
            let feeds = |(dispatch, it): Located<'_>| {
                it.instruction.results.iter().any(|&result| loaded.contains(&(dispatch, result)))
                    || self
                        .accesses
                        .iter()
                        .any(|own| own.0 == dispatch && own.1.access.target == it.access.target)
            };
            if is_about_results || accesses.any(feeds) {
                self.suspect(
                    cause.suspects.iter().copied().filter(|&id| !subject.variables[id].is_groups()),
                );
            }
        }
    }
}
