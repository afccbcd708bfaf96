//! Advice on accesses. Each fix is replayed on every access to its variable, since what frees one
//! of conflicts can give another some.

use std::collections::BTreeMap;

use warpscope_kernel::flow::Flow;
use warpscope_kernel::{AccessKind, Atomic, Block, SiteId, VariableId};

use super::effect::Effect;
use super::{Adviser, figure};
use crate::cost::Unit;
use crate::counts::{Traffic, ratio};
use crate::replay::{Array, Order, Rearrangement, Usage};
use crate::watch::Port;
use crate::{Advice, Memory, Operation, Topic};

/// Ways, or sectors against the ideal, below this are left alone.
const WASTEFUL: f64 = 1.5;
/// A fix must take away this share of what the accesses cost.
const REMOVED: f64 = 0.25;
/// Fixes are tried from the easiest on, and a later one must save this many times as much.
const BETTER: f64 = 1.15;
/// Loads that come back to the same words this often are worth a compiler's registers.
const REPEATED: f64 = 3.0;
const MOST_STAGED_BYTES: u64 = 16 << 10;
/// The workgroups that become one, where nothing else relieves atomics.
const MERGED: f64 = 4.0;

/// The recorded sites of one variable.
struct Accesses {
    name: String,
    array: Option<Array>,
    sites: Vec<usize>,
}

struct Fix {
    help: String,
    saving: f64,
}

/// Of a fix that moves so many requests' data through shared memory, with the usage before and after.
fn through_shared_memory(
    sites: &[usize],
    [before, after]: [Usage; 2],
    requests: f64,
    shared_bytes: u64,
) -> Effect<'_> {
    Effect {
        sites,
        before,
        after,
        instructions: 4.0 * requests,
        shared_bytes,
        spares_memory: false,
    }
}

impl Adviser<'_> {
    pub(super) fn on_memory(&self) -> Vec<Advice> {
        let mut by_variable = BTreeMap::<Option<VariableId>, Vec<usize>>::new();
        for site in self.recorded_sites() {
            by_variable.entry(self.replay.variable(site)).or_default().push(site);
        }
        let mut advice = Vec::new();
        for (variable, sites) in by_variable {
            if self.potential(&sites) <= self.least_saving {
                continue;
            }
            let variable = variable.map(|it| self.subject.kernel.function.variable(it));
            let array = variable.and_then(|it| Array::of(it.layout.as_ref()?));
            let name = variable.map_or("a pointer".to_owned(), |it| it.name.clone());
            let accesses = Accesses { name, array, sites };
            advice.extend(match self.port(accesses.sites[0]).memory {
                Memory::Shared => [self.bank_conflicts(&accesses), self.contention(&accesses)],
                _ => [self.wasted_sectors(&accesses), self.queued_atomics(&accesses)],
            });
        }
        advice.into_iter().flatten().collect()
    }

    fn bank_conflicts(&self, accesses: &Accesses) -> Option<Advice> {
        let (site, traffic) = self.worst(accesses, |port, traffic| {
            let is_wasteful = traffic.ways >= WASTEFUL * traffic.requests;
            (port.operation != Operation::Atomic && is_wasteful).then_some(traffic.conflict_cycles)
        })?;
        let ways = figure(traffic.ways / traffic.requests);
        let layouts = accesses.array.as_ref().map_or(Vec::new(), |it| self.bank_layouts(it, site));
        let fixes = self.rearranged(accesses, site, layouts).into_iter().chain(self.transposed());
        let message = format!("`{}` has {ways}-way bank conflicts", self.name(accesses, site));
        let mut fix = best(fixes)?;
        if self.may_stay_in_registers(site) {
            fix.help += "\nmeasure first: this loop loads the same few words again, and if the compiler keeps them in registers, the fix only costs time";
        }
        self.advise_at(site, message, Some(fix))
    }

    /// Whether a load repeats its addresses in loops that neither store to its variable nor wait.
    fn may_stay_in_registers(&self, site: usize) -> bool {
        let function = &self.subject.kernel.function;
        let sites = |blocks: &'_ [Block]| -> Vec<SiteId> {
            let instructions = blocks.iter().flat_map(|block| &block.instructions);
            instructions.filter_map(|it| Some(function.site_of(it)?.0)).collect()
        };
        let changes_it = |other: &SiteId| {
            let stores = function.site(*other).access().is_some_and(|it| it.kind.may_write());
            function.site(*other).barrier().is_some()
                || (stores && self.replay.variable(other.index()) == self.replay.variable(site))
        };
        self.replay.repetition(site) >= REPEATED
            && Flow::of(function).loops().all(|around| {
                let inside = sites(&function.blocks[around.header..=around.latch]);
                !inside.contains(&SiteId(site as u32)) || !inside.iter().any(changes_it)
            })
    }

    fn bank_layouts(&self, array: &Array, site: usize) -> Vec<Rearrangement> {
        let banks = u64::from(self.subject.calculator.multiprocessor.shared_banks);
        // The elements in one round of the banks.
        let round = (4 * banks / array.element_bytes.next_power_of_two()).max(2);
        let (row, mut all) = (array.row.unwrap_or(0), Vec::new());
        // An exclusive or with a number below this stays inside a row.
        let n = round.min(1 << row.trailing_zeros().min(31));
        all.extend([1, 2, 4].map(Rearrangement::PadRows).into_iter().filter(|_| array.has_rows()));
        all.extend((array.members.len() > 1).then_some(Rearrangement::Split));
        let periods = [round, 2 * round, 4 * round, round / 2].into_iter();
        let periods = periods.filter(|period| (2..row).contains(period));
        all.extend(periods.clone().map(Rearrangement::PadEvery));
        all.extend((array.has_rows() && n > 1).then_some(Rearrangement::SwizzleByRow(n)));
        let swizzles = periods.filter(|period| n > 1 && *period >= n);
        all.extend(swizzles.map(|period| Rearrangement::Swizzle { period, n }));
        all.extend(self.interleaving(array, site));
        all
    }

    fn interleaving(&self, array: &Array, site: usize) -> Option<Rearrangement> {
        let step = self.replay.step(site).filter(|step| step % array.element_bytes == 0)?;
        let n = step / array.element_bytes;
        let fits = n > 1 && array.row.is_none_or(|row| row > n && row % n == 0);
        fits.then_some(Rearrangement::Interleave(n))
    }

    fn wasted_sectors(&self, accesses: &Accesses) -> Option<Advice> {
        let (site, traffic) = self.worst(accesses, |port, traffic| {
            let is_wasteful = traffic.units >= WASTEFUL * traffic.ideal_units;
            let wasted = traffic.units - traffic.ideal_units;
            (port.operation != Operation::Atomic && is_wasteful).then_some(wasted)
        })?;
        let port = self.port(site);
        let layouts = accesses.array.iter().flat_map(|array| {
            let split = (array.members.len() > 1).then_some(Rearrangement::Split);
            split.into_iter().chain(self.interleaving(array, site))
        });
        let fixes = (self.transposed().into_iter())
            .chain(self.staged(accesses, port))
            .chain(self.rearranged(accesses, site, layouts.collect()));
        let message = format!(
            "each {} of `{}` touches {} sectors, where {} would hold the data",
            port.operation.name(),
            self.name(accesses, site),
            figure(traffic.units / traffic.requests),
            figure(traffic.ideal_units / traffic.requests),
        );
        self.advise_at(site, message, best(fixes))
    }

    fn contention(&self, accesses: &Accesses) -> Option<Advice> {
        let (site, traffic) = self.worst(accesses, |port, traffic| {
            let is_wasteful = traffic.contention >= WASTEFUL * traffic.requests;
            (port.operation == Operation::Atomic && is_wasteful).then_some(traffic.port_cycles)
        })?;
        let kernel = &self.subject.kernel;
        let only_updates = |site: usize| {
            let kind = kernel.function.sites[site].access().map(|access| access.kind);
            matches!(kind, Some(AccessKind::Atomic(Atomic::Update(_))))
                && !kernel.facts.result_used[site]
        };
        self.sites_that(accesses, Operation::Atomic).into_iter().all(only_updates).then_some(())?;
        let fixes =
            self.rearranged(accesses, site, [2, 4, 8, 16].map(Rearrangement::Copies).into());
        let lanes = figure(traffic.contention / traffic.requests);
        let name = self.name(accesses, site);
        let message = format!("{lanes} lanes of a subgroup update one element of `{name}`");
        self.advise_at(site, message, best(fixes))
    }

    fn queued_atomics(&self, accesses: &Accesses) -> Option<Advice> {
        let is_atomic = |port: Port| port.operation == Operation::Atomic;
        let (site, _) = self.worst(accesses, |port, it| is_atomic(port).then_some(it.units))?;
        let sites = self.sites_that(accesses, Operation::Atomic);
        let before = self.replay.usage(&sites, &Order::AsRun, None);
        let (once, shared_bytes) = self.replay.once_each(&sites);
        // The shared atomics take the place of these at the ports.
        let after = Usage { port_cycles: before.port_cycles + once.port_cycles, ..once };
        let effect = through_shared_memory(&sites, [before, after], once.requests, shared_bytes);
        let message =
            format!("atomics on `{}` queue up for the same memory", self.name(accesses, site));
        if after.turns <= (1.0 - REMOVED) * before.turns {
            let help =
                "combine each workgroup's values in shared memory, and update each element once"
                    .to_owned();
            return self.advise_at(
                site,
                message,
                Some(Fix { help, saving: self.saving_of(&effect) }),
            );
        }
        let saving = self.saving(|bounds| bounds.busy[Unit::Atomics as usize] /= MERGED);
        let help = format!("let each workgroup combine the values of {MERGED} times as much work");
        let advice = self.advise_at(site, message, Some(Fix { help, saving }))?;
        Some(Advice { is_replayed: false, ..advice })
    }

    fn rearranged(
        &self,
        accesses: &Accesses,
        site: usize,
        layouts: Vec<Rearrangement>,
    ) -> Vec<Fix> {
        let (Some(array), sites) = (&accesses.array, &accesses.sites[..]) else {
            return Vec::new();
        };
        let before = self.replay.usage(sites, &Order::AsRun, None);
        let fix = |how: Rearrangement| {
            let after = self.replay.usage(sites, &Order::AsRun, Some((array, how)));
            let is_shared = self.port(sites[0]).memory == Memory::Shared;
            let effect = Effect {
                sites,
                before,
                after,
                spares_memory: how == Rearrangement::Split,
                instructions: how.instructions() * after.requests + after.requests
                    - before.requests,
                shared_bytes: if is_shared { array.growth(how) } else { 0 },
            };
            self.fix(&effect, wording(&self.name(accesses, site), array, how))
        };
        layouts.into_iter().filter_map(fix).collect()
    }

    /// Exchanging the axes changes every access of the shader.
    fn transposed(&self) -> Option<Fix> {
        let [x, y, _] = self.subject.map().workgroup_size;
        if x == 1 || y == 1 {
            return None;
        }
        let sites: Vec<_> = self.recorded_sites().collect();
        let [before, after] =
            [Order::AsRun, Order::Transposed].map(|order| self.replay.usage(&sites, &order, None));
        let help = "exchange x and y in the ids, the workgroup size and the dispatch, so that lanes run along the other axis";
        self.fix(&Effect { sites: &sites, before, after, ..Effect::default() }, help.to_owned())
    }

    /// Each line is copied once, and the accesses become conflict-free ones to shared memory.
    fn staged(&self, accesses: &Accesses, port: Port) -> Option<Fix> {
        let sites = self.sites_that(accesses, port.operation);
        let before = self.replay.usage(&sites, &Order::AsRun, None);
        let (once, shared_bytes) = self.replay.once_each(&sites);
        if port.memory == Memory::Image || shared_bytes > MOST_STAGED_BYTES {
            return None;
        }
        let counts = &self.tally.counts.sites;
        let passes: f64 = sites.iter().map(|&site| counts[site].traffic.ideal_units / 4.0).sum();
        let port_cycles = once.port_cycles + once.requests + passes.max(before.requests);
        let after = Usage { port_cycles, cache_bytes: once.cache_bytes, ..before };
        let effect = through_shared_memory(&sites, [before, after], once.requests, shared_bytes);
        let (operation, name) = (port.operation.name(), self.name(accesses, sites[0]));
        let help = format!(
            "stage each workgroup's part of `{name}` in shared memory, and {operation} it with neighbouring lanes on neighbouring words"
        );
        self.fix(&effect, help)
    }

    /// `None` unless the change takes a good part of the cost away.
    fn fix(&self, effect: &Effect<'_>, help: String) -> Option<Fix> {
        let Effect { before, after, .. } = effect;
        let figures = |it: &Usage| [it.port_cycles, it.texture_cycles, it.cache_bytes];
        let mut pairs = figures(before).into_iter().zip(figures(after));
        pairs
            .any(|(old, new)| old > 0.0 && ratio(new, old) <= 1.0 - REMOVED)
            .then(|| Fix { help, saving: self.saving_of(effect) })
    }

    fn advise_at(&self, site: usize, message: String, fix: Option<Fix>) -> Option<Advice> {
        let Fix { help, saving } = fix?;
        let word = self.subject.kernel.function.sites[site].word;
        Some(Advice {
            topic: Topic::Memory,
            message,
            help,
            location: Some(self.subject.shader.locate(word)),
            saving_seconds: saving,
            is_replayed: true,
        })
    }

    /// The site with the largest figure, of those that have one.
    fn worst(
        &self,
        accesses: &Accesses,
        figure: impl Fn(Port, &Traffic) -> Option<f64>,
    ) -> Option<(usize, &Traffic)> {
        let figures = accesses.sites.iter().filter_map(|&site| {
            let traffic = &self.tally.counts.sites[site].traffic;
            Some((figure(self.port(site), traffic)?, (site, traffic)))
        });
        figures.rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, worst)| worst)
    }

    fn sites_that(&self, accesses: &Accesses, operation: Operation) -> Vec<usize> {
        let sites = accesses.sites.iter().copied();
        sites.filter(|&site| self.port(site).operation == operation).collect()
    }

    fn port(&self, site: usize) -> Port {
        self.subject.ports[site].expect("only sites with a port are recorded")
    }

    /// What the source calls the array, which may be a member of the variable.
    fn name(&self, accesses: &Accesses, site: usize) -> String {
        let memory = self.subject.kernel.function.sites[site].access().and_then(|it| it.memory());
        let path = memory.and_then(|memory| memory.path.split('[').next());
        path.filter(|path| !path.is_empty()).unwrap_or(&accesses.name).to_owned()
    }
}

fn best(fixes: impl IntoIterator<Item = Fix>) -> Option<Fix> {
    let useful = fixes.into_iter().filter(|fix| fix.saving > 0.0);
    useful
        .reduce(|easier, other| if other.saving > BETTER * easier.saving { other } else { easier })
}

fn wording(name: &str, array: &Array, how: Rearrangement) -> String {
    let row = array.row.unwrap_or(0);
    let index = if array.has_rows() { "last index" } else { "index" };
    let rewrite = |to: String| format!("write every {index} `i` of `{name}` as `{to}`");
    match how {
        Rearrangement::PadRows(more) => {
            format!("pad each row of `{name}` from {row} to {} elements", row + more)
        }
        Rearrangement::PadEvery(n) => {
            format!("{}, and make its length {}", rewrite(format!("i + i / {n}")), row + row / n)
        }
        Rearrangement::SwizzleByRow(n) => rewrite(format!("i ^ (row % {n})")),
        Rearrangement::Swizzle { period, n } => rewrite(format!("i ^ (i / {period} % {n})")),
        Rearrangement::Interleave(n) if row > 0 => {
            rewrite(format!("i % {n} * {} + i / {n}", row / n))
        }
        Rearrangement::Interleave(n) => format!(
            "lay `{name}` out by columns, with element `i` at `i % {n} * rows + i / {n}`, here and wherever else it is used"
        ),
        Rearrangement::Split => {
            let members = array.members.iter().map(|member| format!("`{}`", member.name));
            let members = warpscope_findings::listed(members);
            format!("split `{name}` into one array for each member: {members}")
        }
        Rearrangement::Copies(n) => format!(
            "keep {n} copies of each element of `{name}`: update `i * {n} + lane % {n}`, and combine them afterwards"
        ),
    }
}
