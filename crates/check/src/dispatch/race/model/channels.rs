//! Finds whether a kernel can hand data off through atomics at all. Most cannot, and pay nothing.
//!
//! A hand-off starts with a release and then an atomic write, and ends with an atomic whose result
//! is used and then an acquire. The control flow must have a path for each, at one scope.

use smallvec::SmallVec;
use warpscope_engine::Launch;
use warpscope_kernel::{Function, Kernel, Scope, SiteId};

use super::rules::{Domain, Fence, Rules};
use crate::dispatch::race::shadow::regions::spans;

pub struct Channels {
    /// By domain: the scopes at which it may be handed off.
    pub scopes: [SmallVec<[Scope; 3]>; 3],
    /// By site: an atomic on memory that some atomic with a used result reads.
    carriers: Vec<bool>,
    /// By domain: some memory barrier or atomic orders only other domains.
    pub has_relays: [bool; 3],
}

impl Channels {
    /// Only the `watched` domains are followed.
    pub fn new(kernel: &Kernel, rules: &Rules, watched: &[Domain], launch: &Launch<'_>) -> Self {
        let function = &kernel.function;
        let is_used = |site: SiteId| kernel.facts.result_used[site.index()];
        let atomics = (0..).map(SiteId).zip(&function.sites).filter_map(|(id, site)| {
            let rule = rules.access(id).filter(|rule| rule.mode.is_atomic())?;
            Some((id, rule, spans(function, site.access()?, rule, launch)))
        });
        let atomics: Vec<_> = atomics.collect();
        let polled = atomics.iter().filter(|(id, ..)| is_used(*id)).flat_map(|(.., spans)| spans);
        let polled: Vec<_> = polled.collect();
        let mut carriers = vec![false; function.sites.len()];
        for (id, _, spans) in &atomics {
            carriers[id.index()] =
                spans.iter().any(|span| polled.iter().any(|other| span.meets(other)));
        }
        let carried = |site: SiteId| {
            let rule = rules.access(site).filter(|_| carriers[site.index()])?;
            Some(rule.atomicity.min(rule.domain.reach()))
        };

        let scopes = Domain::ALL.map(|domain| {
            let works_at = |scope: Scope| {
                let fence = |site, side: fn(&Fence) -> bool| {
                    rules.fence(site).is_some_and(|f| side(f) && f.scope(domain) >= Some(scope))
                };
                // Within a workgroup, such a barrier orders more than a hand-off could.
                let supersedes = |site: SiteId| {
                    scope < Scope::Device
                        && function.site(site).barrier().is_some_and(|b| b.stops_workgroup())
                        && rules.fence(site).and_then(|f| f.scope(domain)) >= Some(Scope::Workgroup)
                };
                let carries = |site| carried(site) >= Some(scope);
                let sends = |s| carries(s) && rules.access(s).is_some_and(|r| r.mode.writes());
                let receives = |site| carries(site) && is_used(site);
                leads_to(function, |site| fence(site, |f| f.releases), sends, supersedes)
                    && leads_to(function, receives, |site| fence(site, |f| f.acquires), supersedes)
            };
            let fenced = rules.fences().filter_map(|fence| fence.scope(domain));
            let mut scopes: SmallVec<[Scope; 3]> = SmallVec::new();
            if !polled.is_empty() && watched.contains(&domain) {
                scopes.extend(fenced.chain(atomics.iter().filter_map(|(id, ..)| carried(*id))));
                scopes.sort();
                scopes.dedup();
                scopes.retain(|&mut scope| scope > Scope::Invocation && works_at(scope));
            }
            scopes
        });
        if scopes.iter().all(SmallVec::is_empty) {
            carriers.fill(false);
        }
        let has_relays = Domain::ALL.map(|domain| {
            (0..).map(SiteId).zip(&function.sites).any(|(id, site)| {
                rules.fence(id).is_some_and(|fence| fence.scope(domain).is_none())
                    && !site.barrier().is_some_and(|barrier| barrier.stops_workgroup())
            })
        });
        Self { scopes, carriers, has_relays }
    }

    /// Whether a site is an atomic that could carry a hand-off.
    #[inline]
    pub fn carries(&self, site: SiteId) -> bool {
        self.carriers[site.index()]
    }

    pub fn exist(&self, domain: Domain) -> bool {
        !self.scopes[domain as usize].is_empty()
    }

    pub fn cross_workgroups(&self) -> bool {
        self.scopes.iter().any(|scopes| scopes.contains(&Scope::Device))
    }
}

/// Whether some path leads from a `from` site to a `to` site, which may be the same one, with no
/// `blocks` site on it.
fn leads_to(
    function: &Function,
    from: impl Fn(SiteId) -> bool,
    to: impl Fn(SiteId) -> bool,
    blocks: impl Fn(SiteId) -> bool,
) -> bool {
    let mut open_at_start = vec![false; function.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in function.blocks.iter().enumerate() {
            let mut open = open_at_start[index];
            for (site, _) in block.instructions.iter().filter_map(|i| function.site_of(i)) {
                open = (open || from(site)) && !blocks(site);
                if open && to(site) {
                    return true;
                }
            }
            for next in block.terminator.edges().iter().map(|edge| edge.target.index()) {
                changed |= open && !open_at_start[next] && next <= index;
                open_at_start[next] |= open;
            }
        }
    }
    false
}
