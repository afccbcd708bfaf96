//! Why a race's accesses are unordered, and a fix that would work, in the shader's own language.

use warpscope_kernel::{AccessKind, Atomic, Class, Scope, SiteId};
use warpscope_shader::Span;

use super::Describer;
use crate::dispatch::race::model::rules::{AccessRule, Domain};
use crate::dispatch::race::model::tally::{RaceCause, Witness};

impl Describer<'_> {
    pub(super) fn rule(&self, site: SiteId) -> &AccessRule {
        self.rules.access(site).expect("only accesses race")
    }

    /// The statements that order a domain for a workgroup.
    pub(super) fn barrier_for(&self, domain: Domain) -> &'static str {
        self.dialect().vocabulary().barriers[domain as usize]
    }

    pub(super) fn race_reasons(&self, witness: &Witness) -> Vec<String> {
        let (earlier, later) = (witness.earlier.site, witness.later.site);
        let words = self.dialect().vocabulary();
        let memory = words.memories[self.rule(earlier).domain as usize];
        let mut notes = Vec::new();
        if self.access(earlier).target != self.access(later).target {
            let (a, b) = (self.variable(earlier), self.variable(later));
            notes.extend((a != b).then(|| format!("{a} and {b} are the same memory here")));
        }
        let reason = match (witness.cause, witness.distance) {
            _ if self.stores_components(witness) => {
                "in WGSL a store to one component may read and write the whole vector".into()
            }
            (RaceCause::SameValue, _) => {
                "GPUs store the value correctly, but the memory model leaves it undefined".into()
            }
            (RaceCause::NotCoherent, _) => format!(
                "the accesses are ordered, but without `{}` a write may stay in a cache, and a read \
                 may use a stale one",
                words.coherent
            ),
            (RaceCause::NarrowAtomic, _) => "an atomic is atomic only within its scope".into(),
            (_, Scope::Device) => {
                "no barrier can order two workgroups: they run in any order, or at once".into()
            }
            (RaceCause::Unfenced | RaceCause::UnfencedRead, _) => {
                format!("a barrier lies between them, but it does not order {memory}")
            }
            _ if witness.released => "a memory barrier alone makes no other invocation wait".into(),
            (_, Scope::Subgroup) => {
                "the invocations share a subgroup, but nothing promises that it runs in lockstep"
                    .into()
            }
            _ => return notes,
        };
        notes.push(reason);
        notes
    }

    fn stores_components(&self, witness: &Witness) -> bool {
        let racers = [witness.earlier, witness.later];
        witness.cause == RaceCause::Unordered
            && racers.iter().all(|racer| self.rule(racer.site).whole_vector.is_some())
    }

    pub(super) fn race_help(&self, witness: &Witness) -> String {
        let help = self.ordering_help(witness);
        let earlier = self.rule(witness.earlier.site);
        let reach = earlier.available.min(self.rule(witness.later.site).visible);
        let adds_barrier = help.contains(self.barrier_for(earlier.domain));
        if adds_barrier && earlier.mode.writes() && reach < witness.distance {
            return format!("{help}; and {}", self.coherence_help(witness));
        }
        help
    }

    fn ordering_help(&self, witness: &Witness) -> String {
        let (earlier, later) = (witness.earlier.site, witness.later.site);
        let domain = self.rule(earlier).domain;
        let barrier = self.barrier_for(domain);
        let class_of = |site| self.access(site).class;
        let read_only = [earlier, later]
            .into_iter()
            .any(|site| matches!(class_of(site), Class::Uniform | Class::Texture));
        match witness.cause {
            _ if self.stores_components(witness) => {
                "let one invocation store the whole vector, or use an array instead of a vector"
                    .into()
            }
            _ if read_only => {
                "write to another resource, or read this one in a second dispatch: a \
                 uniform or a sampled texture does not see its own dispatch's writes"
                    .into()
            }
            RaceCause::SameValue => "let one invocation store it, or store it atomically".into(),
            RaceCause::NotCoherent => self.coherence_help(witness),
            RaceCause::NarrowAtomic => {
                "give both atomics a scope that holds both invocations".into()
            }
            RaceCause::Unfenced | RaceCause::UnfencedRead => format!("make that barrier {barrier}"),
            RaceCause::Unordered if self.seeds_compare_exchange(witness) => format!(
                "read the first value for the compare-and-swap atomically too, such as by adding \
                 0 with `{}`",
                self.dialect().vocabulary().atomic_adds[domain as usize]
            ),
            RaceCause::Unordered
                if self.is_lost_update(witness) && !self.may_be_locked(witness) =>
            {
                format!(
                    "update it with an atomic such as `{}`, or give each invocation an element of its \
                 own",
                    self.dialect().vocabulary().atomic_adds[domain as usize]
                )
            }
            RaceCause::Unordered
                if self.is_one_store(witness) && witness.distance == Scope::Device =>
            {
                "let one invocation write each element, or use an atomic".into()
            }
            RaceCause::Unordered if witness.distance == Scope::Device => {
                self.dispatch_help(witness)
            }
            RaceCause::Unordered if self.is_one_store(witness) => format!(
                "let one invocation write each element, or use an atomic; if they are meant to \
                 take turns, put {barrier} between the turns"
            ),
            RaceCause::Unordered => self.barrier_help(witness, barrier),
        }
    }

    /// The kernel acts on what its atomics read, so it may have meant them to guard the data.
    fn may_be_locked(&self, witness: &Witness) -> bool {
        witness.distance == Scope::Device && self.kernel.facts.result_used.contains(&true)
    }

    /// A plain load, and a compare-and-swap that comes after it in the code.
    fn seeds_compare_exchange(&self, witness: &Witness) -> bool {
        let mut sites = [witness.earlier.site, witness.later.site];
        sites.sort_by_key(|&site| self.kernel.function.site(site).word);
        sites.map(|site| self.access(site).kind)
            == [AccessKind::Load, AccessKind::Atomic(Atomic::CompareExchange)]
    }

    fn is_one_store(&self, witness: &Witness) -> bool {
        let word = |site| self.kernel.function.site(site).word;
        word(witness.earlier.site) == word(witness.later.site)
    }

    /// Something like `total += x`: a load and a store of one spelling in one statement.
    fn is_lost_update(&self, witness: &Witness) -> bool {
        let [a, b] = [witness.earlier.site, witness.later.site];
        let (Some(first), Some(second)) = (self.locate(a).span, self.locate(b).span) else {
            return false;
        };
        let kinds = [self.access(a).kind, self.access(b).kind];
        let element = |span: &Span| {
            let text = span.text()?;
            let arguments = text.strip_prefix("imageLoad(").or(text.strip_prefix("imageStore("));
            let Some(arguments) = arguments else { return Some(text.to_owned()) };
            let mut depth = 0;
            let mut pieces = arguments.split(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth < 0 || depth == 0 && c == ','
            });
            Some(format!("{},{}", pieces.next()?, pieces.next()?))
        };
        kinds.contains(&AccessKind::Load)
            && kinds.contains(&AccessKind::Store)
            && first.line == second.line
            && element(&first).is_some_and(|text| Some(text) == element(&second))
    }

    fn barrier_help(&self, witness: &Witness, barrier: &str) -> String {
        let line = |site| self.locate(site).span.map(|span| span.line);
        let word = |site| self.kernel.function.site(site).word;
        let (earlier, later) = (witness.earlier.site, witness.later.site);
        let place = match (line(earlier), line(later)) {
            (Some(a), Some(b)) if a == b => {
                format!("between the accesses of line {a}, and between its repeats")
            }
            (Some(a), Some(b)) if a > b && word(earlier) > word(later) => {
                format!("after line {a} and before line {b} runs next")
            }
            (Some(a), Some(b)) => format!("between line {a} and line {b}"),
            _ => "between the two accesses".into(),
        };
        let mut help = format!("put {barrier} {place}, where the whole workgroup reaches it");
        if witness.distance == Scope::Subgroup
            && self.kernel.function.sees_subgroups
            && let Some(barrier) = self.dialect().subgroup_barrier()
        {
            help += &format!("; {barrier} is enough if they share a subgroup at every size");
        }
        help
    }

    fn dispatch_help(&self, witness: &Witness) -> String {
        let sites = [witness.earlier.site, witness.later.site];
        let help = String::from(if sites.iter().all(|&site| self.rule(site).mode.writes()) {
            "let one workgroup write each element, or move one of the writes to a second dispatch"
        } else {
            "move one of the accesses to a second dispatch, or write to another resource than the \
             one that is read"
        });
        if !self.may_be_locked(witness) {
            return help;
        }
        let words = self.dialect().vocabulary();
        let Some(fences) = words.fences else {
            return format!(
                "{help}; WGSL's atomics cannot hand off other memory between workgroups"
            );
        };
        let fence = fences[self.rule(sites[0]).domain as usize];
        let barrier = words.barriers[Domain::Shared as usize];
        format!(
            "{help}\nto hand off through an atomic instead, put {fence} both before the atomic that \
             announces the data\nand after the one that learns of it, with {barrier} between those \
             and the workgroup's other invocations"
        )
    }

    fn coherence_help(&self, witness: &Witness) -> String {
        let (earlier, later) = (witness.earlier.site, witness.later.site);
        let lacking = [
            (earlier, self.rule(earlier).available < witness.distance),
            (later, self.rule(later).visible < witness.distance),
        ];
        let lacking = lacking.into_iter().filter(|(_, lacks)| *lacks);
        let mut names: Vec<_> = lacking.map(|(site, _)| self.variable(site)).collect();
        names.dedup();
        format!("declare {} `{}`", names.join(" and "), self.dialect().vocabulary().coherent)
    }
}
